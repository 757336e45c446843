//! A change to a field that the API server will not update.

use crate::cluster::{Catalog, Cluster};
use crate::diagnostic::{Assumption, Finding, Impact, Rule, rule};
use crate::lint::case::Case;
use crate::model::{
    Claim, ClaimSpec, Controller, Kind, Lifecycle, Match, Number, Object, PodManagementPolicy,
    STORAGE, Selector, Workload, amount,
};
use crate::project::Project;
use crate::source::{At, Field};
use crate::text::{Str, is_placeholder};

pub const RULE: Rule = rule! {
    name: "immutable-field",
    severity: Error,
    needs: Snapshot,
    webhook: OnlyWarns,
    summary: "A change to a selector, a claim template or another field that cannot be updated",
};

const PROBLEM: &str = "the API server would refuse this update";

/// One field that differs from the running object's.
struct Difference {
    field: Field,
    /// What the running object has there.
    running: String,
}

impl Difference {
    fn of(field: &str, running: impl ToString) -> Option<Self> {
        let running = running.to_string();
        Some(Self {
            field: Field::of(field),
            running: if running.is_empty() {
                "none".into()
            } else {
                running
            },
        })
    }

    fn under(self, parent: Field) -> Self {
        Self {
            field: parent.join(self.field.steps()),
            ..self
        }
    }

    fn finding(&self, at: At, kind: &str, title: &str) -> Finding {
        let label = format!("`{}` cannot be changed", self.field);
        Finding::new(
            RULE,
            Impact::Failure,
            at,
            format!("{title}: {PROBLEM}"),
            label,
        )
        .note(format!("the running {kind} has {}", self.running))
    }
}

pub fn check(case: &Case, findings: &mut Vec<Finding>) {
    let workload = case.workload();
    let cluster = case.context.world.cluster;
    if workload.recreated_on_change || workload.opaque {
        return;
    }
    let difference = match cluster.controller_of(workload) {
        Some(running) if workload.controller.is_job() => {
            in_job(workload, &running.workload, cluster)
        }
        Some(running) => in_controller(workload, &running.workload),
        None => in_selector_by_pods(workload, cluster),
    };
    let Some(difference) = difference else { return };
    let at = workload.at(difference.field.clone());
    let mut finding = difference.finding(at, &workload.kind, &workload.title());
    finding.workload = Some(workload.id());
    finding = finding.help(match workload.controller {
        Controller::Job { .. } => "give the Job a new name, or delete the old one first",
        Controller::StatefulSet(_) => {
            "restore the field, or first delete the StatefulSet with `kubectl delete --cascade=orphan`, which keeps its pods"
        }
        _ => "restore the selector, which need not name every label of the pods; or deploy under a new name",
    });
    findings.push(
        finding
            .assuming_if(workload.controller.is_job(), Assumption::JobKept)
            .assuming_if(workload.apply.is_suspended(), Assumption::Idle)
            .assuming_if(workload.namespace_assumed, Assumption::DefaultNamespace),
    );
}

/// Whether the manifest's value is only a stand-in for the one that will be applied.
fn is_unknown(workload: &Workload, text: &str) -> bool {
    is_placeholder(text)
        || workload
            .assumed_release
            .as_ref()
            .is_some_and(|release| text.contains(release.as_str()))
}

/// The selector without the requirements whose values are unknown, and the keys of those.
fn known_part(workload: &Workload) -> Option<(Selector, Vec<Str>)> {
    let mut known = Selector::default();
    let mut unknown_keys = Vec::new();
    for requirement in &workload.selector.as_ref()?.0 {
        if is_placeholder(&requirement.key) {
            return None;
        }
        if requirement
            .values
            .iter()
            .any(|value| is_unknown(workload, value))
        {
            unknown_keys.push(requirement.key.clone());
        } else {
            known.0.push(requirement.clone());
        }
    }
    Some((known, unknown_keys))
}

fn in_controller(new: &Workload, running: &Workload) -> Option<Difference> {
    if let (Some((known, unknown_keys)), Some(selector)) = (known_part(new), &running.selector)
        && !selector
            .0
            .iter()
            .filter(|requirement| !unknown_keys.contains(&requirement.key))
            .eq(&known.0)
    {
        return Difference::of("spec.selector", selector);
    }
    let set = new.stateful_set()?;
    let running = running.stateful_set()?;
    if set.service_name != running.service_name && !is_unknown(new, &set.service_name) {
        return Difference::of("spec.serviceName", &running.service_name);
    }
    let policy = set.pod_management_policy;
    if policy != running.pod_management_policy && policy != PodManagementPolicy::Unknown {
        return Difference::of(
            "spec.podManagementPolicy",
            format!("{:?}", running.pod_management_policy),
        );
    }
    if set.claim_templates.len() != running.claim_templates.len() {
        let names: Vec<_> = running
            .claim_templates
            .iter()
            .map(|claim| claim.metadata.name.as_str())
            .collect();
        return Difference::of("spec.volumeClaimTemplates", names.join(", "));
    }
    let mut pairs = set
        .claim_templates
        .iter()
        .zip(&running.claim_templates)
        .enumerate();
    pairs.find_map(|(index, (claim, running))| {
        Some(
            in_claim_template(new, claim, running)?
                .under(Field::of("spec.volumeClaimTemplates").index(index)),
        )
    })
}

/// A controller owns only pods that its selector matches, so a selector that misses one of them is a new one.
fn in_selector_by_pods(workload: &Workload, cluster: &Cluster) -> Option<Difference> {
    if !matches!(
        workload.kind.as_str(),
        "Deployment" | "StatefulSet" | "DaemonSet"
    ) {
        return None;
    }
    let (known, _) = known_part(workload)?;
    let mut pods = cluster
        .pods
        .of_workload(&workload.kind, &workload.namespace, &workload.name)
        .map(|(_, one)| &one.pod);
    let missed = pods.find(|pod| !pod.terminating && known.matches(&pod.labels) == Match::No)?;
    Difference::of(
        "spec.selector",
        format!("another: this one misses its pod {}", missed.name),
    )
}

fn in_job(new: &Workload, running: &Workload, cluster: &Cluster) -> Option<Difference> {
    // A hook is made afresh for each deploy, and a suspended Job may still be told where to run.
    let is_exempt = matches!(new.lifecycle, Lifecycle::Hook(_)) || running.is_suspended();
    if is_exempt || cluster.runs_template_of(new) != Match::No {
        return None;
    }
    Difference::of("spec.template", "another")
}

fn in_claim_template(workload: &Workload, new: &Claim, running: &Claim) -> Option<Difference> {
    if new.metadata.name != running.metadata.name && !is_unknown(workload, &new.metadata.name) {
        return Difference::of("metadata.name", &running.metadata.name);
    }
    for (key, value) in new.metadata.labels.iter() {
        let stored = running.metadata.labels.get(key);
        if stored != Some(value) && !is_unknown(workload, value) && !is_placeholder(key) {
            let difference =
                Difference::of("metadata.labels", stored.cloned().unwrap_or_default())?;
            return Some(Difference {
                field: difference.field.key(key),
                ..difference
            });
        }
    }
    // A placeholder reads as a size of zero.
    if size(&new.spec) != 0 && size(&new.spec) != size(&running.spec) {
        return Difference::of(
            "spec.resources.requests.storage",
            amount(STORAGE, size(&running.spec)),
        );
    }
    let class = &new.spec.storage_class_name;
    if *class != running.spec.storage_class_name
        && !class
            .as_ref()
            .is_some_and(|name| is_unknown(workload, name))
    {
        return Difference::of(
            "spec.storageClassName",
            running.spec.storage_class_name.clone().unwrap_or_default(),
        );
    }
    in_modes(&new.spec, &running.spec)
}

fn size(claim: &ClaimSpec) -> i64 {
    claim.resources.requests.units(STORAGE).unwrap_or(0)
}

fn in_modes(new: &ClaimSpec, running: &ClaimSpec) -> Option<Difference> {
    if new.access_modes != running.access_modes
        && !new.access_modes.iter().any(|mode| is_placeholder(mode))
    {
        let modes: Vec<_> = running.access_modes.iter().map(Str::as_str).collect();
        return Difference::of("spec.accessModes", modes.join(", "));
    }
    if (new.volume_mode == "Block") != (running.volume_mode == "Block")
        && !is_placeholder(&new.volume_mode)
    {
        return Difference::of("spec.volumeMode", &running.volume_mode);
    }
    None
}

/// The same for claims and classes, which are not workloads.
pub fn check_objects(project: &Project, cluster: &Cluster) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (object, origin) in project.units.iter().flat_map(|unit| &unit.objects) {
        let (kind, namespace, name) = match object {
            Object::Claim(claim) => (
                Kind::PersistentVolumeClaim,
                claim.metadata.namespace.as_str(),
                &claim.metadata.name,
            ),
            Object::PriorityClass(class) => (Kind::PriorityClass, "", &class.name),
            Object::StorageClass(class) => (Kind::StorageClass, "", &class.name),
            _ => continue,
        };
        if project.forced.contains(origin) {
            continue;
        }
        let Some(difference) = in_object(object, &cluster.catalog) else {
            continue;
        };
        let kind = kind.name();
        let title = if namespace.is_empty() {
            name.to_string()
        } else {
            format!("{namespace}/{name}")
        };
        let at = origin.at(difference.field.clone());
        let finding = difference
            .finding(at, kind, &format!("{kind} {title}"))
            .assuming_if(namespace == "default", Assumption::DefaultNamespace)
            .help(format!(
                "restore the field, or make a {kind} with a new name"
            ));
        findings.push(Finding {
            workload: Some(format!("{kind}/{namespace}/{name}")),
            ..finding
        });
    }
    findings
}

fn in_object(object: &Object, catalog: &Catalog) -> Option<Difference> {
    match object {
        Object::Claim(new) => {
            let running = catalog
                .claims
                .get(&(new.metadata.namespace.clone(), new.metadata.name.clone()))?;
            // The cluster fills in a class where none is written, and lets one be added where there is none.
            if let (Some(class), Some(stored)) = (
                &new.spec.storage_class_name,
                &running.spec.storage_class_name,
            ) && Match::of_values(class, stored) == Match::No
            {
                return Difference::of("spec.storageClassName", stored);
            }
            if new.spec.access_modes.is_empty() {
                None
            } else {
                in_modes(&new.spec, &running.spec)
            }
        }
        Object::PriorityClass(new) => {
            match (new.value, catalog.priority_classes.get(&new.name)?.value) {
                (Number::Known(value), Number::Known(stored)) if value != stored => {
                    Difference::of("value", stored)
                }
                _ => None,
            }
        }
        Object::StorageClass(new) => {
            let running = catalog.storage_classes.get(&new.name)?;
            if Match::of_values(&new.provisioner, &running.provisioner) == Match::No
                && !new.provisioner.is_empty()
            {
                return Difference::of("provisioner", &running.provisioner);
            }
            // Any other value, a placeholder too, reads as Immediate.
            if new.wait_for_first_consumer && !running.wait_for_first_consumer {
                return Difference::of("volumeBindingMode", "Immediate");
            }
            None
        }
        _ => None,
    }
}
