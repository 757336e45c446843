//! Kinds that no table describes, read by the shape of their fields.
//!
//! How many pods such a resource makes is not known, so its workloads have no replicas and take no room. It is still
//! worth knowing that no node would take one.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::path::Path;
use super::table::{Factor, OneOrMore, PodGroup};
use crate::diagnostic::{Finding, Impact};
use crate::model::{Number, OperatorSpec, REQUIRED, STORAGE, Toleration, Workload, read};
use crate::project::header::Header;
use crate::project::rules::NOT_CHECKED;
use crate::render;
use crate::source::{Data, Entry, Field, Step, Value};
use crate::text::Str;

/// The groups of policy engines, whose objects hold patterns for pods and make none.
const POLICY_GROUPS: [&str; 3] = ["kyverno.io", "gatekeeper.sh", "kubewarden.io"];

/// By convention, a kind whose name ends so holds settings for nodes, or for the pods of other resources.
const SETTINGS: [&str; 11] = [
    "Binding",
    "Class",
    "Constraint",
    "Default",
    "Flavor",
    "Policy",
    "Preference",
    "Profile",
    "Quota",
    "Rule",
    "Runtime",
];

#[derive(Default)]
pub struct Guess {
    pub workloads: Vec<Arc<Workload>>,
    /// The resource has more than a guess can check.
    pub not_checked: Option<Finding>,
}

pub fn guess(header: &Header, object: &Value) -> Guess {
    let mut guess = Guess::default();
    let Some(spec) = object.get("spec") else {
        return guess;
    };
    if !may_make_pods(header.group(), &header.kind) {
        return guess;
    }
    let mut pods = Vec::new();
    find_pods(spec, &Field::of("spec"), None, &mut pods);
    let operator = OperatorSpec {
        unknown_group: Some(header.group().into()),
        ..OperatorSpec::default()
    };
    let common = super::common(header, object, operator);
    for pod in &pods {
        let part = (pods.len() > 1).then(|| pod.name());
        // The kind may mean something else by a field, so what a pod could not have is no fault.
        for mut workload in pod.group(part).workloads(&common, object, &mut Vec::new()) {
            if let Some((field, what)) = pod.beyond_a_guess(&workload) {
                let finding = || not_checked(header, field, what);
                guess.not_checked.get_or_insert_with(finding);
            }
            if workload.refused || !pod.narrows_the_nodes() {
                continue;
            }
            if !pod.shows_its_tolerations() {
                workload.spec.tolerations.push(Toleration::of_key("", ""));
            }
            guess.workloads.push(Arc::new(workload));
        }
    }
    guess
}

fn may_make_pods(group: &str, kind: &str) -> bool {
    group.contains('.')
        && !render::is_followed(group, kind)
        && !POLICY_GROUPS.iter().any(|engine| group.ends_with(engine))
        && !SETTINGS.iter().any(|ending| kind.ends_with(ending))
}

fn not_checked(header: &Header, field: Field, what: &str) -> Finding {
    let Header {
        kind,
        namespace,
        name,
        ..
    } = header;
    let finding = Finding::new(
        NOT_CHECKED,
        Impact::Flaw,
        header.origin.at(field),
        format!("{kind} {namespace}/{name} was not checked"),
        format!("this is {what}, and afflint does not know what a {kind} makes of it"),
    );
    Finding {
        workload: Some(format!("{kind}/{namespace}/{name}")),
        ..finding.help(how_to_declare(kind, header.group()))
    }
}

pub fn how_to_declare(kind: &str, group: &str) -> String {
    format!("describe the kind {kind} of {group} under `customResources` in the config")
}

/// A map that has some of a pod's scheduling fields.
struct Pod<'a> {
    value: &'a Value,
    field: Field,
    /// Its own, or else those of the nearest map around it that has any.
    tolerations: Option<Field>,
}

fn find_pods<'a>(
    value: &'a Value,
    field: &Field,
    tolerations: Option<&Field>,
    pods: &mut Vec<Pod<'a>>,
) {
    let is_switched_off = read::<Str>(value.get("enabled")) == "false"
        || read::<Number>(value.get("replicas")) == Number::Known(0);
    if is_switched_off {
        return;
    }
    let own_tolerations = has_tolerations(value).then(|| field.clone().key("tolerations"));
    let tolerations = own_tolerations.as_ref().or(tolerations);
    let is_pod = selects_nodes(value)
        || asks_for_room(value)
        || own_tolerations.is_some()
        || constraint_on_pods(value).is_some()
        || is_pod_template(value, field);
    if is_pod {
        pods.push(Pod {
            value,
            field: field.clone(),
            tolerations: tolerations.cloned(),
        });
    }
    for entry in value.entries() {
        let is_part_of_pod = matches!(
            entry.key.as_str(),
            "containers" | "initContainers" | "affinity" | "tolerations" | "volumes"
        );
        if entry.value.text().is_none() && !(is_pod && is_part_of_pod) {
            let inner = field.clone().key(&entry.key);
            find_pods(&entry.value, &inner, tolerations, pods);
        }
    }
    for (index, item) in value.items().iter().enumerate() {
        find_pods(item, &field.clone().index(index), tolerations, pods);
    }
}

fn items<'a>(value: &'a Value, key: &str) -> &'a [Value] {
    value.get(key).map_or(&[], Value::items)
}

/// A selector of nodes for any other purpose is most often a label selector or an expression.
fn has_node_selector(value: &Value) -> bool {
    let labels = value.get("nodeSelector").map_or(&[][..], Value::entries);
    let is_label = |label: &Entry| !matches!(label.value.data, Data::Map(_) | Data::List(_));
    !labels.is_empty() && labels.iter().all(is_label)
}

fn selects_nodes(value: &Value) -> bool {
    has_node_selector(value) || value.dig("affinity.nodeAffinity").is_some()
}

fn has_tolerations(value: &Value) -> bool {
    let is_toleration = |item: &Value| item.get("key").or(item.get("operator")).is_some();
    items(value, "tolerations").iter().any(is_toleration)
}

/// A claim has `resources` too, and asks only for storage.
fn has_resources(value: &Value) -> bool {
    let lists = ["resources.requests", "resources.limits"];
    let lists = lists.into_iter().filter_map(|list| value.dig(list));
    let mut amounts = lists.flat_map(Value::entries);
    amounts.any(|amount| amount.key != STORAGE)
}

fn asks_for_room(value: &Value) -> bool {
    has_resources(value) || items(value, "containers").iter().any(has_resources)
}

/// A hard rule about other pods, which means nothing without their number and labels.
fn constraint_on_pods(value: &Value) -> Option<Field> {
    for name in ["affinity.podAffinity", "affinity.podAntiAffinity"] {
        let terms = value.dig(name);
        if terms.is_some_and(|terms| !items(terms, REQUIRED).is_empty()) {
            return Some(Field::of(name));
        }
    }
    let is_hard = |spread: &Value| spread.str_at("whenUnsatisfiable") == "DoNotSchedule";
    let spreads = "topologySpreadConstraints";
    let has_hard_spread = items(value, spreads).iter().any(is_hard);
    has_hard_spread.then(|| Field::of(spreads))
}

fn is_pod_template(value: &Value, field: &Field) -> bool {
    !items(value, "containers").is_empty() && template_around(field).is_some()
}

/// The field that is named as a pod template, and is or holds this pod spec.
fn template_around(pod_spec: &Field) -> Option<Field> {
    let steps = match pod_spec.steps() {
        [template @ .., Step::Key(last)] if last == "spec" => template,
        steps => steps,
    };
    let Some(Step::Key(name)) = steps.last() else {
        return None;
    };
    let name = name.to_lowercase();
    let is_named_so = name.contains("template") || name.ends_with("podspec");
    is_named_so.then(|| Field::default().join(steps))
}

impl Pod<'_> {
    /// `decode` for `spec.decode`.
    fn name(&self) -> Str {
        let path = self.field.to_string();
        path.strip_prefix("spec.").unwrap_or(&path).into()
    }

    /// The row that the table might have for it.
    fn group(&self, part: Option<Str>) -> PodGroup {
        let own = |name: &str| self.field.clone().then(name);
        let mut fields = BTreeMap::new();
        let mut take = |usual: Field, real: Field| {
            fields.insert(Path::from(usual), OneOrMore(vec![real.into()]));
        };
        if has_node_selector(self.value) {
            take(Field::of("nodeSelector"), own("nodeSelector"));
        }
        let node_affinity = "affinity.nodeAffinity";
        take(Field::of(node_affinity), own(node_affinity));
        if let Some(tolerations) = &self.tolerations {
            take(Field::of("tolerations"), tolerations.clone());
        }
        for (index, container) in self.containers().into_iter().enumerate() {
            for list in ["resources.requests", "resources.limits"] {
                let usual = Field::of("containers").index(index).then(list);
                take(usual, container.clone().then(list));
            }
        }
        PodGroup {
            part,
            fields,
            replicas: OneOrMore(vec![Factor::Fixed(0)]),
            on_demand: true,
            ..PodGroup::default()
        }
    }

    /// The places that ask for resources: its containers, or else itself.
    fn containers(&self) -> Vec<Field> {
        let mut containers = Vec::new();
        for (index, container) in items(self.value, "containers").iter().enumerate() {
            if has_resources(container) {
                containers.push(self.field.clone().key("containers").index(index));
            }
        }
        if containers.is_empty() && has_resources(self.value) {
            containers.push(self.field.clone());
        }
        containers
    }

    fn narrows_the_nodes(&self) -> bool {
        selects_nodes(self.value) || asks_for_room(self.value) || has_tolerations(self.value)
    }

    /// Where it does not, the operator may well tolerate every taint, as agents on nodes do.
    fn shows_its_tolerations(&self) -> bool {
        self.tolerations.is_some() || selects_nodes(self.value) && asks_for_room(self.value)
    }

    /// A field that only a row in the table could make sense of, and what it is.
    fn beyond_a_guess(&self, workload: &Workload) -> Option<(Field, &'static str)> {
        if is_pod_template(self.value, &self.field) {
            return Some((template_around(&self.field)?, "a pod template"));
        }
        if let Some(constraint) = constraint_on_pods(self.value) {
            let field = self.field.clone().join(constraint.steps());
            return Some((field, "a rule for placing pods"));
        }
        let what = "not what a pod would have";
        workload.refused.then(|| (self.field.clone(), what))
    }
}
