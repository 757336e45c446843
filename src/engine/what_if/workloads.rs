//! The workloads that an event may concern: those of the manifests, and others that run on its nodes.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::judged::Judged;
use super::running::{self, holder_id, is_movable};
use crate::cluster::{Cluster, NodeSet, Pod, PodId};
use crate::diagnostic::Finding;
use crate::engine::Engine;
use crate::engine::in_snapshot::is_written;
use crate::grouping::grouped;
use crate::model::{Controller, Object, Workload};
use crate::project::{Project, Unit};
use crate::simulation::{OwnPods, Placement, Settings};
use crate::source::Origin;

/// A workload's place among the [`Workloads`].
pub type EntryId = usize;

pub struct Entry {
    pub workload: Arc<Workload>,
    /// Its pods in the snapshot that have a node.
    pub pods: Vec<PodId>,
    /// The units that it is judged in.
    units: Vec<usize>,
}

impl Entry {
    /// It wants pods, and those could go to other nodes.
    pub fn moves(&self) -> bool {
        let workload = &self.workload;
        workload.controller != Controller::DaemonSet
            && !workload.is_suspended()
            && !workload.refused
    }
}

/// Which of the snapshot's workloads count, besides those that a controller runs on the nodes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Besides {
    None,
    PendingAndBarePods,
}

/// Whatever runs competes for the one cluster, so it shares a unit, with every object of the manifests.
const RUNNING: usize = 0;
/// Nothing recreates a bare pod, so it takes no room from the others.
const BARE: usize = 1;
/// Where the manifests have several units, what does not run yet is judged in its own, from this one on.
const WRITTEN: usize = 2;

pub struct Workloads<'a> {
    pub manifests: Option<&'a Project>,
    /// Those of the manifests come first.
    pub entries: Vec<Entry>,
    written: usize,
    owners: FxHashMap<PodId, EntryId>,
    /// For each unit.
    objects: Vec<Vec<(Object, Origin)>>,
}

impl<'a> Workloads<'a> {
    pub fn on(
        nodes: &NodeSet,
        besides: Besides,
        cluster: &Cluster,
        manifests: Option<&'a Project>,
    ) -> Self {
        let units = manifests.map_or(&[][..], |project| &project.units);
        let mut objects = vec![
            units
                .iter()
                .flat_map(|unit| unit.objects.iter().cloned())
                .collect(),
            Vec::new(),
        ];
        if units.len() > 1 {
            objects.extend(units.iter().map(|unit| unit.objects.clone()));
        }
        let mut workloads = Self {
            manifests,
            entries: Vec::new(),
            written: 0,
            owners: FxHashMap::default(),
            objects,
        };
        workloads.add_written(cluster, units);
        workloads.written = workloads.entries.len();
        workloads.add_running(cluster, nodes, besides);
        workloads
    }

    fn add_written(&mut self, cluster: &Cluster, units: &[Unit]) {
        let mut known = FxHashMap::default();
        for (unit, own) in (WRITTEN..).zip(units) {
            for workload in &own.workloads {
                let id = *known
                    .entry(Arc::as_ptr(workload))
                    .or_insert(self.entries.len());
                if id == self.entries.len() {
                    let mut pods = if workload.refused {
                        Vec::new()
                    } else {
                        OwnPods::of(cluster, workload).running
                    };
                    pods.retain(|pod| !cluster.pods[*pod].pod.terminating);
                    let is_first_to_run =
                        !pods.is_empty() && pods.iter().all(|pod| !self.owners.contains_key(pod));
                    let units = if is_first_to_run || units.len() == 1 {
                        vec![RUNNING]
                    } else {
                        Vec::new()
                    };
                    self.push(Entry {
                        workload: workload.clone(),
                        pods,
                        units,
                    });
                }
                if self.entries[id].units != [RUNNING] {
                    self.entries[id].units.push(unit);
                }
            }
        }
    }

    fn add_running(&mut self, cluster: &Cluster, nodes: &NodeSet, besides: Besides) {
        let running = nodes.iter().flat_map(|node_id| cluster.pods.on(node_id));
        let mut pods: Vec<&Pod> = running
            .filter(|(id, _)| !self.owners.contains_key(id))
            .map(|(_, one)| &one.pod)
            .collect();
        if besides == Besides::PendingAndBarePods {
            let written: FxHashSet<_> = self
                .entries
                .iter()
                .map(|entry| entry.workload.id())
                .collect();
            pods.extend(
                cluster
                    .pending
                    .iter()
                    .map(|one| &one.pod)
                    .filter(|pod| !written.contains(&holder_id(pod))),
            );
        }
        let takes_bare = besides == Besides::PendingAndBarePods && self.manifests.is_none();
        pods.retain(|pod| is_movable(pod) && (pod.owner.is_some() || takes_bare));
        let by_holder = pods.into_iter().map(|pod| {
            (
                (
                    pod.workload_kind_and_name().0,
                    &pod.namespace,
                    pod.workload_kind_and_name().1,
                ),
                pod,
            )
        });
        for ((kind, namespace, name), pods) in grouped(by_holder) {
            let pod = pods[pods.len() - 1];
            let own = cluster.pods.of_workload(kind, namespace, name);
            let own = own.filter(|(id, one)| !one.pod.terminating && !self.owners.contains_key(id));
            for (mut workload, pods) in
                running::rebuild(cluster, pod, own.map(|(id, _)| id).collect())
            {
                // These get their turn first, so that a contest for room shows on the manifests.
                workload.sync_wave = i64::MIN;
                let unit = if pod.owner.is_some() { RUNNING } else { BARE };
                self.push(Entry {
                    workload: Arc::new(workload),
                    pods,
                    units: vec![unit],
                });
            }
        }
    }

    fn push(&mut self, entry: Entry) {
        for pod in &entry.pods {
            self.owners.entry(*pod).or_insert(self.entries.len());
        }
        self.entries.push(entry);
    }

    pub fn owner(&self, pod: PodId) -> Option<EntryId> {
        self.owners.get(&pod).copied()
    }

    /// With manifests, the other workloads take room, and are not listed.
    pub fn is_shown(&self, id: EntryId) -> bool {
        self.manifests.is_none() || id < self.written
    }

    pub fn shows(&self, finding: &Finding) -> bool {
        self.manifests.is_none() || is_written(&finding.at)
    }

    /// Those that are shown, in the order of the entries.
    pub fn placements(&self, judged: Judged) -> Vec<Placement> {
        let mut found: FxHashMap<_, _> = judged
            .placements
            .into_iter()
            .map(|one| (Arc::as_ptr(&one.workload), one))
            .collect();
        let shown = (0..self.entries.len()).filter(|id| self.is_shown(*id));
        shown
            .filter_map(|id| found.remove(&Arc::as_ptr(&self.entries[id].workload)))
            .collect()
    }

    pub fn judge_all(&self, engine: Engine, cluster: &Cluster) -> Judged {
        let project = self.project(0..self.entries.len(), |_| true);
        Judged::new(engine.analyse(&project, Some(cluster)))
    }

    /// The others' pods stay as they are. No policy is checked, and no cycle is traced.
    pub fn judge_some(&self, engine: Engine, cluster: &Cluster, chosen: &[EntryId]) -> Judged {
        // Services are many, and only sway the scores.
        let project = self.project(chosen.iter().copied(), |object| {
            !matches!(object, Object::Service(_))
        });
        let settings = &Settings {
            explain: false,
            ..engine.settings.clone()
        };
        Judged::new(
            Engine {
                settings,
                policies: &[],
                ..engine
            }
            .analyse(&project, Some(cluster)),
        )
    }

    /// One unit that has every entry, at the index of its id.
    pub fn together(&self) -> Project {
        let mut project = self.project([], |_| true);
        project.units[RUNNING].workloads = self
            .entries
            .iter()
            .map(|entry| entry.workload.clone())
            .collect();
        project
    }

    fn project(
        &self,
        chosen: impl IntoIterator<Item = EntryId>,
        is_needed: fn(&Object) -> bool,
    ) -> Project {
        let mut by_unit: BTreeMap<_, Vec<_>> = BTreeMap::new();
        by_unit.insert(RUNNING, Vec::new());
        for entry in chosen.into_iter().map(|id| &self.entries[id]) {
            for unit in &entry.units {
                by_unit
                    .entry(*unit)
                    .or_default()
                    .push(entry.workload.clone());
            }
        }
        let unit = |(unit, workloads): (usize, _)| {
            let objects = self.objects[unit]
                .iter()
                .filter(|(object, _)| is_needed(object))
                .cloned()
                .collect();
            Unit {
                workloads,
                objects,
                ..Unit::default()
            }
        };
        Project {
            units: by_unit.into_iter().map(unit).collect(),
            incomplete: self.manifests.is_some_and(|project| project.incomplete),
            kube_version: self.manifests.and_then(|project| project.kube_version),
            ..Project::default()
        }
    }
}
