//! From a workload as it is written to its pods as the scheduler meets them.

mod default_toleration_seconds;
mod dynamic_resources;
mod evidence;
mod extended_resource_toleration;
mod limit_ranger;
mod mutating_webhook;
mod pod;
mod pod_node_selector;
pub mod pod_security;
pub mod pod_security_standards;
mod pod_toleration_restriction;
mod priority;
mod provider;
pub mod resource_quota;
mod runtime_class;
pub mod service_account;

use std::borrow::Cow;
use std::sync::Arc;

use self::pod::IncomingPod;
pub use self::pod_node_selector::possible_namespace_selector;
pub use self::pod_toleration_restriction::namespace_tolerations;
use super::controller;
use super::world::{Context, World};
use crate::cluster::NodeSet;
use crate::model::{
    Controller, Mutation, Quantities, Requests, Taint, Workload, is_extended_resource,
};
use crate::scheduler::AdmittedWorkload;
use crate::scheduler::Storage;
use crate::scheduler::plugins::taint_toleration;
use crate::scheduler::{ExternalScheduler, Transient, selector};
use crate::text::{Str, is_placeholder};

/// A controller in the cluster that the manifests do not hold, as it would fare once the unit is applied.
pub fn admit_running(context: Context, workload: &Workload) -> AdmittedWorkload {
    admit_workload(context, &Arc::new(workload.clone()), workload.replicas)
}

/// The API server runs its own plugins again after a webhook, so they see what webhooks add.
fn run_steps(pod: &mut IncomingPod, evidence: Option<&Mutation>) {
    mutating_webhook::admit(pod, evidence);
    limit_ranger::admit(pod);
    service_account::admit(pod);
    pod_security::admit(pod);
    pod_node_selector::admit(pod);
    priority::admit(pod);
    default_toleration_seconds::admit(pod);
    pod_toleration_restriction::admit(pod);
    extended_resource_toleration::admit(pod);
    runtime_class::admit(pod);
    provider::admit(pod);
    dynamic_resources::admit(pod);
}

/// What the cluster did to the workload's running pods that no step explains. `None` where no pod shows it.
fn evidence_for(world: &World, workload: &Workload) -> Option<Mutation> {
    let controller = world.cluster.controller_of(workload)?;
    let sample = evidence::sample(world.cluster, controller)?;
    let mut explained = IncomingPod::new(world.before_change(), &controller.workload);
    run_steps(&mut explained, None);
    Some(evidence::unexplained(sample, &explained, workload))
}

pub fn admit_workload(
    context: Context,
    workload: &Arc<Workload>,
    replicas: u64,
) -> AdmittedWorkload {
    let nodes = context.nodes();
    let mut incoming = IncomingPod::new(context, workload);
    // A DaemonSet's controller chooses nodes by the template, before admission.
    let daemon_nodes = (workload.controller == Controller::DaemonSet).then(|| {
        let selected = selector::selected(nodes, &incoming.clauses, &workload.spec);
        taint_toleration::tolerated(nodes, &selected, &incoming.tolerations, Taint::blocks)
    });
    let evidence = evidence_for(context.world, workload);
    run_steps(&mut incoming, evidence.as_ref());
    if let Some(daemon_nodes) = &daemon_nodes {
        provider::keep_daemons_off(&mut incoming, daemon_nodes);
    }
    let mut pod = controller::pod(workload, controller::Revision::Current, None);
    pod.requests = requests(&incoming);
    pod.priority = incoming.priority;
    let storage = Storage::of(context, workload, replicas);
    pod.own_volumes = storage.own_volumes();
    let mut admitted = AdmittedWorkload {
        replica: controller::replica(workload, pod),
        replicas: daemon_nodes
            .as_ref()
            .map_or(replicas, |nodes| nodes.len() as u64),
        storage,
        least_replicas: None,
        most_replicas: None,
        external_scheduler: external_scheduler(&incoming),
        refusal: incoming.refusal,
        runtime_class_unknown: incoming.runtime_class_unknown,
        defaulted_by: incoming.defaulted_by,
        changed_spec: if let Cow::Owned(spec) = incoming.spec {
            Some(Box::new(spec))
        } else {
            None
        },
        injected: incoming.injected,
        has_evidence: evidence.is_some(),
        taken_by_profile: incoming.taken_by_profile,
        preempts_below: incoming.preempts_below,
        selected: selector::selected(nodes, &incoming.clauses, &workload.spec),
        open: NodeSet::default(),
        reachable: NodeSet::default(),
        workload: workload.clone(),
        unit: context.unit,
        clauses: incoming.clauses,
        tolerations: incoming.tolerations,
        daemon_nodes,
    };
    admitted.open = admitted.tolerated(context.cluster(), Transient::Counts);
    admitted.reachable = admitted.usable(
        context,
        &admitted.tolerated(context.cluster(), Transient::Overlooked),
    );
    admitted
}

fn requests(pod: &IncomingPod) -> Requests {
    let nodes = pod.context.nodes();
    let mut requests = Requests::of(&pod.spec, &Quantities::default(), &pod.spec.overhead);
    if let Some(node_id) = nodes.named(&pod.spec.node_name) {
        // The kubelet overlooks the extended resources that it does not have.
        let listed = &nodes.get(node_id).allocatable;
        requests
            .others
            .retain(|(name, _)| !is_extended_resource(name) || listed.get(name).is_some());
    }
    requests
}

fn external_scheduler(pod: &IncomingPod) -> Option<ExternalScheduler> {
    let spec = &pod.spec;
    let world = pod.context.world;
    let is_served = |name: &Str| {
        is_placeholder(name)
            || world.settings.schedulers.contains(name)
            || world.cluster.pods.shows_scheduler(name)
    };
    if pod.workload.is_pinned() {
        None
    } else if let Some(name) = spec.other_scheduler()
        && !is_served(name)
        && !pod.taken_by_profile
    {
        Some(ExternalScheduler::Scheduler(name.clone()))
    } else if !spec.scheduling_gates.is_empty() {
        Some(ExternalScheduler::Gates)
    } else if !spec.resource_claims.is_empty() {
        Some(ExternalScheduler::DeviceClaims)
    } else {
        None
    }
}

impl AdmittedWorkload {
    /// Those of the nodes that have its topology keys, reach its volumes and are large enough.
    pub fn usable(&self, context: Context, nodes: &NodeSet) -> NodeSet {
        let mut usable = context.world.large_enough(nodes, &self.pod().requests);
        self.replica
            .required_keys()
            .for_each(|key| usable.intersect_with(context.nodes().topology(key).labelled()));
        self.storage.restrict_to_any_replica(&mut usable);
        usable
    }
}
