//! Works out what an unknown field was meant to be.

use super::checker::Checker;
use super::shape::{Shape, Type};
use super::spot::Spot;
use crate::diagnostic::{Edit, Impact, Safety};
use crate::model::{PREFERRED, REQUIRED};
use crate::project::rules::UNKNOWN_FIELD;
use crate::source::Field;
use crate::text::nearest;

/// Names that people reach for, which no edit distance finds: what is written, then what is meant.
const HABITS: [(&str, &str); 19] = [
    ("affinities", "affinity"),
    ("labelSelector", "selector"),
    ("node", "nodeName"),
    ("nodeLabels", "nodeSelector"),
    ("podAffinityTerm", "preference"),
    ("preference", "podAffinityTerm"),
    ("preferred", PREFERRED),
    ("priorityClass", "priorityClassName"),
    ("replicaCount", "replicas"),
    ("required", REQUIRED),
    ("runtimeClass", "runtimeClassName"),
    ("scheduler", "schedulerName"),
    ("selector", "labelSelector"),
    ("storageClass", "storageClassName"),
    ("strategy", "updateStrategy"),
    ("taints", "tolerations"),
    ("tolerances", "tolerations"),
    ("topologySpread", "topologySpreadConstraints"),
    ("updateStrategy", "strategy"),
];

const OF_OTHER_KINDS: [&str; 7] = [
    "completions",
    "parallelism",
    "podManagementPolicy",
    "replicas",
    "strategy",
    "updateStrategy",
    "volumeClaimTemplates",
];

/// A shorter word is too easily near some name, somewhere in the object.
const DISTINCTIVE: usize = 8;

/// A field that the object may have.
struct Candidate {
    name: &'static str,
    parent: Field,
    /// The objects to pass on the way there from the unknown field's own.
    distance: usize,
    bears_on_scheduling: bool,
}

pub fn repeated(checker: &mut Checker, spot: Spot) {
    let fault = checker.report(
        UNKNOWN_FIELD,
        spot,
        format!("`{}` is written more than once here", spot.name()),
    );
    fault.lower(Impact::Flaw, "a repeated key hides the earlier one");
    fault.help(
        "kubectl keeps only the last, and stricter tools refuse the file: merge them into one",
    );
}

pub fn report(checker: &mut Checker, spot: Spot, parent: Spot, of: &'static Type) {
    if checker.is_swamped() {
        return;
    }
    let key = spot.name();
    let label = format!("`{key}` is not a field of {}", parent.title());
    if let Some(help) = misunderstanding(spot, parent, of) {
        checker.stray(spot, key, label).help(help);
        return;
    }
    let candidates = candidates(&parent, of);

    let Some(meant) = likeliest(key, &candidates) else {
        // Operators extend Kubernetes' types, as Argo Workflows does a container.
        let is_custom = checker.is_custom_resource();
        if is_custom && of.grows && !OF_OTHER_KINDS.contains(&key) {
            return;
        }
        checker.opaque |= is_custom && !of.grows;
        let fault = checker.stray(spot, key, label);
        match of.grows {
            true if OF_OTHER_KINDS.contains(&key) => {
                fault.help("remove it: only other kinds of workload have this field")
            }
            true => fault.lower(
                Impact::Advice,
                "has a field that Kubernetes 1.37 and earlier do not know",
            ),
            false if is_custom => fault.lower(
                Impact::Advice,
                "has a field of its operator's own, so nothing about it is proved",
            ),
            false => fault.help(format!(
                "the fields here are {}",
                of.names().collect::<Vec<_>>().join(", ")
            )),
        };
        return;
    };
    let fault = checker.stray(spot, meant.name, label);
    if of.grows && !meant.bears_on_scheduling {
        fault.lower(Impact::Flaw, "has a field that is refused or dropped");
    }
    let place = if meant.parent.steps().is_empty() {
        "the top level".to_owned()
    } else {
        format!("`{}`", meant.parent)
    };
    match (meant.distance, meant.name == key) {
        (0, _) if parent.get(meant.name).is_set() => {
            fault.help(format!("merge it into `{}`", meant.name))
        }
        (0, _) => fault
            .help(format!("did you mean `{}`?", meant.name))
            .fix(Safety::Unsafe, Edit::RenameKey(meant.name.into())),
        (_, true) => fault.help(format!("move it under {place}")),
        (_, false) => fault.help(format!("did you mean `{}`, under {place}?", meant.name)),
    };
}

/// Mistakes that no new name or place would mend.
fn misunderstanding(spot: Spot, parent: Spot, of: &Type) -> Option<String> {
    let has = |name| of.shape_of(name).is_some();
    let is_label = !spot.written().is_empty() && nearest(spot.name(), of.names()).is_none();
    Some(match spot.name() {
        "nodeAntiAffinity" => {
            "there is no such rule: use `nodeAffinity` with the operator NotIn or DoesNotExist"
                .into()
        }
        "antiAffinity" if has("affinity") || has("podAntiAffinity") => {
            "use `affinity.podAntiAffinity`".into()
        }
        key if key.ends_with("RequiredDuringExecution") => {
            format!(
                "Kubernetes never implemented it: use `{}`",
                key.replace("RequiredDuring", "IgnoredDuring")
            )
        }
        "weight" | "podAffinityTerm" | "preference"
            if (has("namespaces") || has("matchFields")) && parent.is_item() =>
        {
            format!("only the items of `{PREFERRED}` have a weight and a nested term")
        }
        "matchLabels" if has("matchFields") => {
            "a node term takes only `matchExpressions` and `matchFields`".into()
        }
        "cpu" | "memory" | "ephemeral-storage" if has("requests") => {
            "move it under `requests` or `limits`".into()
        }
        key if key.contains('/') && has("requests") => "move it under `limits`".into(),
        "topologyKey" | "key" | "operator" => return None,
        _ if has("matchLabels") && is_label => "put labels under `matchLabels`".into(),
        _ => return None,
    })
}

fn likeliest<'a>(key: &str, candidates: &'a [Candidate]) -> Option<&'a Candidate> {
    let within = |most: usize| {
        candidates
            .iter()
            .filter(move |candidate| candidate.distance <= most)
    };
    let named = |name: &str, most: usize| within(most).find(|candidate| candidate.name == name);
    let near = |most| {
        nearest(key, within(most).map(|candidate| candidate.name))
            .and_then(|name| named(name, most))
    };
    let habit = |most| {
        HABITS
            .iter()
            .filter(|(written, _)| *written == key)
            .find_map(|(_, name)| named(name, most))
    };
    let anywhere = if key.len() < DISTINCTIVE {
        1
    } else {
        usize::MAX
    };
    (habit(0).or_else(|| named(key, 1)).or_else(|| near(0)))
        .or_else(|| named(key, usize::MAX))
        .or_else(|| {
            habit(anywhere)
                .or_else(|| near(anywhere))
                .filter(|candidate| candidate.bears_on_scheduling)
        })
}

/// Every field within reach of an object, the nearest first.
fn candidates(object: &Spot, own: &Type) -> Vec<Candidate> {
    let mut found = Vec::new();
    let enclosing = object
        .ancestors()
        .filter_map(|ancestor| Some((ancestor.of?, ancestor.field())));
    for (distance, (of, field)) in enclosing.enumerate() {
        collect(of, &field, distance, &mut found);
    }
    // Within one rule, a field of some other rule is a confusion, and no slip of the indentation.
    let here = object.field();
    let is_in_line = |there: &Field| {
        here.steps().starts_with(there.steps()) || there.steps().starts_with(here.steps())
    };
    found.retain(|candidate| own.grows || candidate.distance < 3 || is_in_line(&candidate.parent));
    found.sort_by_key(|candidate| candidate.distance);
    found
}

fn collect(of: &Type, parent: &Field, distance: usize, found: &mut Vec<Candidate>) {
    found.extend(of.names().map(|name| Candidate {
        name,
        parent: parent.clone(),
        distance,
        bears_on_scheduling: of.shape_of(name).is_some(),
    }));
    for (name, shape) in of.fields {
        match shape {
            Shape::Object(inner) => collect(inner, &parent.clone().key(name), distance + 1, found),
            // A volume has names as common as `image` and `secret`, which would claim too much.
            Shape::List(Shape::Object(inner)) if *name != "volumes" => {
                collect(
                    inner,
                    &parent.clone().key(name).index(0),
                    distance + 1,
                    found,
                );
            }
            _ => {}
        }
    }
}
