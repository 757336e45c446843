//! The controllers that run in the cluster, and which of their pods are up to date.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Cluster, Name, Pod};
use crate::model::{
    GENERATION, Kind, Match, REVISION_HASH, RunningController, TEMPLATE_HASH, Workload,
};
use crate::text::Str;

#[derive(Clone, Default)]
pub struct Controllers {
    all: BTreeMap<(Kind, Str, Str), Arc<RunningController>>,
    /// The ReplicaSets of each Deployment, in the order of their names.
    replica_sets: FxHashMap<Name, Vec<Arc<RunningController>>>,
}

impl Controllers {
    /// `kind` is as a manifest or an owner reference writes it.
    pub fn get(&self, kind: &str, namespace: &str, name: &str) -> Option<&Arc<RunningController>> {
        self.all
            .get(&(Kind::of("", kind)?, namespace.into(), name.into()))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<RunningController>> {
        self.all.values()
    }

    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Arc<RunningController>> {
        let from_its_first = self.all.range((kind, Str::default(), Str::default())..);
        from_its_first
            .take_while(move |((own, ..), _)| *own == kind)
            .map(|(_, controller)| controller)
    }

    /// The ReplicaSets of a Deployment that want any replicas.
    pub fn replica_sets(
        &self,
        namespace: &str,
        deployment: &str,
    ) -> impl Iterator<Item = &Arc<RunningController>> + use<'_> {
        self.replica_sets
            .get(&(namespace.into(), deployment.into()))
            .into_iter()
            .flatten()
    }

    pub(super) fn any_in(&self, kind: Kind, namespace: &Str) -> bool {
        let next = self
            .all
            .range((kind, namespace.clone(), Str::default())..)
            .next();
        next.is_some_and(|((own_kind, own_namespace, _), _)| {
            *own_kind == kind && own_namespace == namespace
        })
    }

    /// Adds the controller, or replaces the one of its name.
    pub(super) fn put(&mut self, controller: Arc<RunningController>) {
        let namespace = controller.workload.namespace.clone();
        let name = controller.workload.name.clone();
        self.remove(controller.kind, &namespace, &name);
        if let Some(deployment) = deployment_of(&controller) {
            let siblings = self.replica_sets.entry(deployment).or_default();
            let position = siblings.partition_point(|sibling| sibling.workload.name < name);
            siblings.insert(position, controller.clone());
        }
        self.all
            .insert((controller.kind, namespace, name), controller);
    }

    pub(super) fn remove(&mut self, kind: Kind, namespace: &str, name: &str) {
        let removed = self.all.remove(&(kind, namespace.into(), name.into()));
        let Some(deployment) = removed.as_deref().and_then(deployment_of) else {
            return;
        };
        let siblings = self.replica_sets.entry(deployment.clone()).or_default();
        siblings.retain(|sibling| sibling.workload.name != name);
        if siblings.is_empty() {
            self.replica_sets.remove(&deployment);
        }
    }
}

fn deployment_of(replica_set: &RunningController) -> Option<Name> {
    let owner = replica_set
        .owner
        .as_ref()
        .filter(|owner| owner.kind == "Deployment")?;
    Some((replica_set.workload.namespace.clone(), owner.name.clone()))
}

impl Cluster {
    /// The controller that applying the workload would update.
    pub fn controller_of(&self, workload: &Workload) -> Option<&Arc<RunningController>> {
        self.controllers
            .get(&workload.kind, &workload.namespace, &workload.name)
    }

    /// Whether applying the workload leaves the pod template of its running controller as it is.
    pub fn runs_template_of(&self, workload: &Workload) -> Match {
        let running = self
            .controller_of(workload)
            .and_then(|controller| controller.workload.template_digest);
        let (Some(new), Some(running)) = (workload.template_digest, running) else {
            return Match::Unknown;
        };
        match new.is_same_as(running) {
            // The release's name is in most charts' labels, and this one is a guess.
            Match::No if workload.assumed_release.is_some() => Match::Unknown,
            answer => answer,
        }
    }

    /// The `pod-template-hash` or `controller-revision-hash` of the pods made from the controller's present template.
    /// `None` where no pod is known to be.
    pub fn up_to_date_revision<'a>(&'a self, controller: &'a RunningController) -> Option<&'a Str> {
        let Workload {
            kind,
            namespace,
            name,
            template_digest,
            ..
        } = &controller.workload;
        let running = self
            .pods
            .of_workload(kind, namespace, name)
            .map(|(_, running)| &running.pod);
        let mut pods = running.chain(
            self.pending
                .of_workload(kind, namespace, name)
                .map(|pending| &pending.pod),
        );
        let mut replica_sets = self.controllers.replica_sets(namespace, name).peekable();
        match (controller.kind, &controller.template_generation) {
            (Kind::Deployment, _) if replica_sets.peek().is_some() => {
                let newest =
                    replica_sets.find(|set| set.workload.template_digest == *template_digest)?;
                newest.workload.pod_labels.get(TEMPLATE_HASH)
            }
            (Kind::Deployment, _) => only_value(pods, TEMPLATE_HASH),
            (Kind::DaemonSet, Some(generation)) => pods
                .find(|pod| pod.labels.get(GENERATION) == Some(generation))?
                .labels
                .get(REVISION_HASH),
            _ => controller
                .update_revision
                .as_ref()
                .or_else(|| only_value(pods, REVISION_HASH)),
        }
    }
}

/// Where the snapshot says no more, pods that are all of one revision are taken to be up to date.
fn only_value<'a>(mut pods: impl Iterator<Item = &'a Pod>, label: &str) -> Option<&'a Str> {
    let first = pods.next()?.labels.get(label)?;
    let is_the_only = pods.all(|pod| pod.labels.get(label) == Some(first));
    is_the_only.then_some(first)
}
