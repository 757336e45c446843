//! What an edited pool does to the workloads on its nodes, once those are replaced.

use std::borrow::Cow;

use itertools::Itertools;

use super::Engine;
use crate::cluster::{Cluster, NodeSet};
use crate::diagnostic::Finding;
use crate::lint::Case;
use crate::lint::rules::nodes_unavailable::{self, PoolEdit};
use crate::model::{Kind, Object, Pool};
use crate::outcome::{Event, Outcome, WorkloadName, Workloads, simulate};
use crate::project::Project;
use crate::simulation::{Directory, World};
use crate::source::{At, Field};

impl Engine<'_> {
    /// The outcome without the nodes that their pools no longer describe, against the one with them.
    pub(super) fn harm_of_pool_edits(
        &self,
        applied: &Outcome,
        project: &Project,
        cluster: &Cluster,
    ) -> Vec<Finding> {
        let edits = edits(applied.world());
        if edits.is_empty() {
            return Vec::new();
        }
        let mut replaced = NodeSet::default();
        for edit in &edits {
            replaced.union_with(&edit.replaced);
        }
        let settings = self.settings_for_running_workloads();
        let engine = Engine {
            settings: &settings,
            policies: &[],
            ..*self
        };
        let pruned = project.pruned(cluster).into_iter().map(Event::Delete);
        let events = pruned.chain([
            Event::RemoveNodes(replaced),
            Event::Apply(Cow::Borrowed(project)),
            Event::Reconcile(controllers_without_pods(cluster)),
        ]);
        let after = simulate(Cow::Borrowed(cluster), events, &settings);
        if !after.workloads.iter().any(|one| one.status.is_stuck()) {
            return Vec::new();
        }
        let before = engine.apply(after.project(), cluster);
        let earlier = Workloads::of(&before.workloads);
        let harmed = after.workloads.iter().filter(|one| {
            earlier.compare(one).is_worse() && one.missing() > 0 && one.is_recreated_elsewhere()
        });

        let directory = Directory::new(before.cluster(), &before.admitted, &before.applies);
        let mut findings = Vec::new();
        for (workload, cause) in engine.causes(&after, harmed.collect_vec()) {
            let Some(then) = earlier.get(&workload.workload) else {
                continue;
            };
            let admitted = &before.admitted[then.id];
            // What is tied to its host is lost with any roll of the nodes, whatever the pool makes.
            if then.status.is_stuck() || admitted.is_tied_to_hosts() {
                continue;
            }
            let runs_there = |edit: &&PoolEdit| {
                then.placed
                    .iter()
                    .any(|(id, _)| edit.replaced.contains(*id))
            };
            let edit = edits.iter().find(runs_there).unwrap_or(&edits[0]);
            let case = Case {
                context: before.world().unit(admitted.unit),
                directory: &directory,
                id: then.id,
                admitted,
                verdict: None,
            };
            findings.push(nodes_unavailable::after_edit(
                &case,
                edit,
                workload.missing(),
                cause,
            ));
        }
        findings
    }
}

/// Where no pod is listed, nothing shows which controllers have theirs on the replaced nodes.
fn controllers_without_pods(cluster: &Cluster) -> Vec<WorkloadName> {
    if cluster.pod_count() > 0 {
        return Vec::new();
    }
    let all = cluster.controllers.iter();
    all.filter(|one| matches!(one.kind, Kind::Deployment | Kind::StatefulSet))
        .map(|one| WorkloadName::of(&one.workload))
        .collect()
}

fn edits(world: &World) -> Vec<PoolEdit> {
    let mut edits = Vec::new();
    for (pool, replaced) in &world.supply.replaced {
        if let Some(at) = definition(pool, world) {
            edits.push(PoolEdit {
                pool: pool.clone(),
                replaced: replaced.clone(),
                at,
            });
        }
    }
    edits
}

/// Where the user wrote the pool, or else its node class.
fn definition(pool: &Pool, world: &World) -> Option<At> {
    if !pool.is_karpenters() {
        let settings = world.settings;
        return match settings.pools.iter().position(|one| one.name == pool.name) {
            Some(index) => Some(
                settings
                    .pools_at
                    .origin
                    .at(settings.pools_at.field.clone().index(index)),
            ),
            None => Some(
                world
                    .cluster
                    .catalog
                    .node_groups
                    .by_name
                    .get(&pool.name)?
                    .at
                    .clone(),
            ),
        };
    }
    let stored = world.cluster.catalog.pools.get(&pool.name);
    let mut of_class = None;
    for (object, origin) in world.project.units.iter().flat_map(|unit| &unit.objects) {
        match object {
            Object::Pool(written) if written.name == pool.name && stored != Some(written) => {
                let is_only_lowered = stored.is_some_and(|old| {
                    old.labels == written.labels
                        && old.taints == written.taints
                        && old.limits != written.limits
                });
                let field = if is_only_lowered {
                    "spec.limits"
                } else {
                    "spec.template"
                };
                return Some(origin.at(Field::of(field)));
            }
            Object::NodeClass(class)
                if pool.node_class == Some((class.kind, class.name.clone())) =>
            {
                of_class = Some(origin.at(Field::of("spec")));
            }
            _ => {}
        }
    }
    of_class
}
