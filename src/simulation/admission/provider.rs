//! What a provider's own webhooks and admission settings do, as `rules/tables/providers.yaml` has it.

use super::pod::IncomingPod;
use crate::cluster::NodeSet;
use crate::cluster::in_namespace;
use crate::model::tables::{self, ImpliedToleration, Provider, Serves};
use crate::model::{
    Controller, Kind, NO_SCHEDULE, Operator, Requirement, ScopeRequirement, Toleration,
};
use crate::scheduler::{Clause, ClauseSource, Refusal};
use crate::text::is_placeholder;

pub fn admit(pod: &mut IncomingPod) {
    for (provider, marked) in pod.context.world.providers.iter() {
        for implied in &provider.tolerations {
            tolerate_selected(pod, implied);
        }
        hand_to_profile(pod, provider, marked);
        require_quota(pod, provider);
    }
}

fn tolerate_selected(pod: &mut IncomingPod, implied: &ImpliedToleration) {
    let terms = pod
        .workload
        .spec
        .affinity
        .node_affinity
        .required
        .terms
        .iter();
    let selector = pod.clauses.iter().map(|clause| &clause.requirement);
    for requirement in selector.chain(terms.flat_map(|term| term.match_expressions.iter())) {
        if requirement.operator != Operator::In
            || implied.label != tables::stable_label(&requirement.key)
        {
            continue;
        }
        for value in requirement.values.iter() {
            if implied
                .value
                .as_ref()
                .is_none_or(|own| own == value || is_placeholder(value))
            {
                let key = implied.taint.as_ref().unwrap_or(&implied.label).clone();
                let effect = NO_SCHEDULE.into();
                pod.tolerations.push(Toleration {
                    key,
                    value: value.clone(),
                    effect,
                    ..Toleration::default()
                });
            }
        }
    }
}

/// A pod that a profile takes gets a node of its own, and goes on no other.
fn hand_to_profile(pod: &mut IncomingPod, provider: &'static Provider, marked: &NodeSet) {
    let Some(provisioner) = &provider.provisioner else {
        return;
    };
    let Serves::Profile {
        scheduler,
        pod_label,
    } = &provisioner.serves
    else {
        return;
    };
    let workload = pod.workload;
    let mut running = pod.context.world.cluster.pods.of_workload(
        &workload.kind,
        &workload.namespace,
        &workload.name,
    );
    let is_taken = pod.spec.scheduler_name == *scheduler
        || workload.pod_labels.has(pod_label)
        || running.any(|(_, running)| marked.contains(running.node_id));
    if is_taken && workload.controller != Controller::DaemonSet && !workload.is_pinned() {
        pod.taken_by_profile = true;
        pod.clauses.extend(mark(provider, Operator::In));
    }
}

/// Keeps a DaemonSet's pods off the nodes that never start them, though its controller makes them.
pub fn keep_daemons_off(pod: &mut IncomingPod, daemon_nodes: &NodeSet) {
    for (provider, marked) in pod.context.world.providers.iter() {
        if provider.refuses_daemon_sets && marked.intersects(daemon_nodes) {
            pod.clauses.extend(mark(provider, Operator::NotIn));
        }
    }
}

fn mark(provider: &'static Provider, operator: Operator) -> Option<Clause> {
    let label = provider.nodes.label.as_ref()?;
    let value = provider.nodes.value.as_ref()?;
    let requirement = Requirement::new(&label.0, operator, [value.0.as_str().into()]);
    Some(Clause {
        requirement,
        source: ClauseSource::Provider(provider.name.clone()),
    })
}

fn require_quota(pod: &mut IncomingPod, provider: &Provider) {
    let context = pod.context;
    let workload = pod.workload;
    let class = &workload.spec.priority_class_name;
    let namespace = &workload.namespace;
    if !provider.priority_classes_needing_quota.contains(class) {
        return;
    }
    let may_be_kube_system =
        namespace == "kube-system" || workload.namespace_assumed || is_placeholder(namespace);
    if may_be_kube_system || !context.world.cluster.knows(Kind::ResourceQuota, namespace) {
        return;
    }
    let covers = |scope: &ScopeRequirement| {
        let requirement = Requirement::new("", scope.operator, scope.values.iter().cloned());
        scope.scope_name == "PriorityClass" && requirement.admits(Some(class)).possible()
    };
    let mut quotas = context
        .catalogs()
        .into_iter()
        .flat_map(|catalog| in_namespace(&catalog.quotas, namespace));
    if !quotas.any(|quota| quota.scopes.iter().any(covers)) {
        pod.refuse(Refusal::NoQuotaForPriority {
            provider: provider.name.clone(),
        });
    }
}
