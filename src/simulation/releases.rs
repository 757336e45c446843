//! What each release of a unit waits for, and whether it is installed or upgraded.

use std::path::Path;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::controllers::job::{self, Release, Timing};
use super::directory::{Directory, WorkloadIds};
use crate::model::{Stage, Workload};
use crate::text::Str;

/// Deployers refuse a circle of dependencies. This bound ends one.
const LONGEST_CHAIN: usize = 32;

pub struct Releases {
    /// Those that have long-running workloads, each with whether any of these has pods.
    runs: FxHashMap<Arc<Path>, bool>,
    /// Likewise the namespaces with pods, which stand in for a release where that tells nothing.
    running_namespaces: FxHashSet<Str>,
    /// The last stage of each release that has a long-running workload. `None` is that of the plain manifests.
    last_stages: FxHashMap<Option<Arc<Path>>, Stage>,
    /// By id, how many releases must be ready one after another before this one is applied.
    depths: FxHashMap<Str, usize>,
    depended_on: FxHashSet<Str>,
}

impl Releases {
    pub fn of(directory: &Directory, unit: WorkloadIds) -> Self {
        let mut releases = Self {
            runs: FxHashMap::default(),
            running_namespaces: FxHashSet::default(),
            last_stages: FxHashMap::default(),
            depths: FxHashMap::default(),
            depended_on: FxHashSet::default(),
        };
        let mut dependencies = FxHashMap::default();
        for id in unit {
            let workload = &directory.workloads[id].workload;
            if let Some(policy) = &workload.apply.release {
                dependencies.insert(&policy.id, &policy.depends_on);
            }
            if workload.is_batch() {
                continue;
            }
            let has_pods = !directory.applies[id].own.running.is_empty();
            if has_pods {
                releases
                    .running_namespaces
                    .insert(workload.namespace.clone());
            }
            if let Some(root) = &workload.root {
                *releases.runs.entry(root.clone()).or_default() |= has_pods;
            }
            let last = releases.last_stages.entry(workload.root.clone());
            let last = last.or_insert(workload.stage());
            *last = workload.stage().max(*last);
        }
        releases.rank(&dependencies);
        releases
    }

    fn rank(&mut self, dependencies: &FxHashMap<&Str, &Vec<Str>>) {
        self.depended_on
            .extend(dependencies.values().copied().flatten().cloned());
        for _ in 0..LONGEST_CHAIN {
            let depth_of = |id| self.depths.get(id).copied().unwrap_or(0);
            let deeper = dependencies.iter().filter_map(|(id, earlier)| {
                Some((Str::clone(id), earlier.iter().map(depth_of).max()? + 1))
            });
            let deeper: FxHashMap<_, _> = deeper.collect();
            if deeper == self.depths {
                break;
            }
            self.depths = deeper;
        }
    }

    pub fn depth(&self, workload: &Workload) -> usize {
        let policy = workload.apply.release.as_ref();
        policy
            .and_then(|it| self.depths.get(&it.id))
            .map_or(0, |depth| *depth)
    }

    pub fn timing(&self, workload: &Workload) -> Timing {
        if !workload.is_batch() {
            return Timing::With;
        }
        let runs = match workload.root.as_ref().and_then(|root| self.runs.get(root)) {
            Some(runs) => *runs,
            None => self.running_namespaces.contains(&workload.namespace),
        };
        match job::timing(
            workload,
            if runs {
                Release::Upgrade
            } else {
                Release::Install
            },
        ) {
            Timing::With if self.is_awaited(workload) => Timing::Awaited,
            timing => timing,
        }
    }

    /// Whether long-running workloads are applied only after it has ended.
    fn is_awaited(&self, job: &Workload) -> bool {
        match (self.last_stages.get(&job.root), &job.apply.release) {
            (Some(last), _) => job.stage() < *last,
            (None, Some(policy)) => self.depended_on.contains(&policy.id),
            (None, None) => false,
        }
    }
}
