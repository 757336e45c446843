//! What an edited quota, limit range or budget does to the workloads that only run, which another pipeline deploys.

use std::borrow::Cow;
use std::collections::BTreeMap;

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::Engine;
use super::comparison::{FindingMatcher, Run};
use super::in_snapshot::is_written;
use crate::cluster::{Cluster, Key, Pod};
use crate::diagnostic::{Assumption, Finding};
use crate::model::Object;
use crate::outcome::{Event, WorkloadName, simulate};
use crate::project::{Project, Unit};
use crate::source::{At, Field};

impl Engine<'_> {
    /// The outcome with the edits, against the one without. Each finding stands at the object that was edited.
    pub(super) fn harm_to_bystanders(&self, project: &Project, cluster: &Cluster) -> Vec<Finding> {
        let mut findings = Vec::new();
        for unit in &project.units {
            let bystanders = bystanders(unit, project, cluster);
            if !bystanders.is_empty() {
                findings.extend(self.harm_by(unit, &bystanders, project, cluster));
            }
        }
        findings
    }

    fn harm_by(
        &self,
        unit: &Unit,
        bystanders: &BTreeMap<WorkloadName, At>,
        project: &Project,
        cluster: &Cluster,
    ) -> Vec<Finding> {
        let settings = self.settings_for_running_workloads();
        let engine = Engine {
            settings: &settings,
            policies: &[],
            ..*self
        };
        // The manifests' workloads in the same namespaces share the quotas and the budgets.
        let namespaces: FxHashSet<_> = bystanders.keys().map(|name| &name.namespace).collect();
        let mut neighbours = unit.clone();
        neighbours
            .workloads
            .retain(|workload| namespaces.contains(&workload.namespace));
        let events = [
            Event::Apply(Cow::Owned(project.with_units(vec![neighbours]))),
            Event::Reconcile(bystanders.keys().cloned().collect()),
        ];
        let after = simulate(Cow::Borrowed(cluster), events, &settings);
        // This project now includes the bystanders, so the same workloads take part in both outcomes.
        let mut unedited = after.project().clone();
        unedited.units[0]
            .objects
            .retain(|(object, _)| edit(object, cluster).is_none());
        let before = engine.apply(&unedited, cluster);

        let earlier = engine.findings(&before);
        let mut matcher = FindingMatcher::new(
            Run::of(&earlier, &before.workloads),
            Run::of(&[], &after.workloads),
        );
        let places: BTreeMap<_, _> = bystanders
            .iter()
            .map(|(name, at)| (name.id(), (name, at)))
            .collect();
        let mut findings = Vec::new();
        for finding in engine.findings(&after) {
            let Some((name, at)) = finding.workload.as_ref().and_then(|id| places.get(id)) else {
                continue;
            };
            if matcher.match_and_is_new_fault(&finding) {
                let finding = at_the_edit(finding, at);
                findings.push(
                    finding.assuming_if(name.namespace == "default", Assumption::DefaultNamespace),
                );
            }
        }
        findings
    }
}

/// No manifest has the workload, so the line to change is the edit's, and the cause becomes a note.
fn at_the_edit(mut finding: Finding, edit: &At) -> Finding {
    if !is_written(&finding.at) {
        finding.at = edit.clone();
        let cause = std::mem::replace(&mut finding.label, "this applies to its pods".into());
        finding.notes.insert(0, format!("in its spec, {cause}"));
    }
    finding.related.clear();
    finding.fix = None;
    finding.note("it runs in the cluster, and is not among these manifests")
}

/// The running workloads that the unit's edits bear on and that no manifest describes, each with such an edit.
fn bystanders(unit: &Unit, project: &Project, cluster: &Cluster) -> BTreeMap<WorkloadName, At> {
    let mut bystanders = BTreeMap::new();
    if cluster.pod_count() == 0 {
        return bystanders;
    }
    for (object, origin) in &unit.objects {
        let Some((field, pods)) = edit(object, cluster) else {
            continue;
        };
        for pod in pods
            .into_iter()
            .filter(|pod| pod.owner.is_some() && !pod.is_passing())
        {
            bystanders
                .entry(WorkloadName::of_pod(pod))
                .or_insert_with(|| origin.at(Field::of(field)));
        }
    }
    if !bystanders.is_empty() {
        for workload in project.workloads() {
            bystanders.remove(&WorkloadName::of(workload));
        }
    }
    bystanders
}

/// If applying the object changes what the cluster has: the field that matters, and the pods that it bears on.
fn edit<'a>(object: &Object, cluster: &'a Cluster) -> Option<(&'static str, Vec<&'a Pod>)> {
    let stored = &cluster.catalog;
    let pods_in = |namespace: &str| {
        let near = cluster
            .pods
            .under(Key::namespace(namespace))
            .map(|(_, running)| &running.pod);
        near.filter(|pod| pod.namespace == namespace).collect_vec()
    };
    match object {
        Object::Quota(new) => {
            let old = stored
                .quotas
                .get(&(new.namespace.clone(), new.name.clone()));
            let is_same = old.is_some_and(|old| old.hard == new.hard && old.scopes == new.scopes);
            (!is_same).then(|| ("spec.hard", pods_in(&new.namespace)))
        }
        Object::LimitRange(new) => {
            let old = stored
                .limit_ranges
                .get(&(new.namespace.clone(), new.name.clone()));
            let is_same = old.is_some_and(|old| old.limits == new.limits);
            (!is_same).then(|| ("spec.limits", pods_in(&new.namespace)))
        }
        Object::DisruptionBudget(new) => {
            let old = stored
                .disruption_budgets
                .get(&(new.namespace.clone(), new.name.clone()));
            if old.is_some_and(|old| {
                old.selector == new.selector
                    && old.min_available == new.min_available
                    && old.max_unavailable == new.max_unavailable
            }) {
                return None;
            }
            let near = cluster
                .pods
                .near(new.selector.as_ref()?, Some(&new.namespace));
            let pods = near.map(|(_, running)| &running.pod);
            Some((
                "spec",
                pods.filter(|pod| {
                    pod.namespace == new.namespace && new.selects(&pod.labels).certain()
                })
                .collect(),
            ))
        }
        _ => None,
    }
}
