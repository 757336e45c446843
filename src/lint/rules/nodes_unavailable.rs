//! Only a cordon or a transient taint is in the way, or the nodes that would do are about to go.

use rustc_hash::FxHashSet;

use crate::cluster::NodeSet;
use crate::diagnostic::{Assumption, Finding, Impact, Rule, rule};
use crate::lint::case::{Case, node_terms};
use crate::model::{CORDON, KARPENTER_POOL, Kind, Object, Taint};
use crate::scheduler::AdmittedWorkload;
use crate::simulation::{AssumedGrowth, Context, World, admit_running};
use crate::source::{At, Field};
use crate::text::{count, some_of};

pub const RULE: Rule = rule! {
    name: "nodes-unavailable",
    severity: Warning,
    needs: Snapshot,
    webhook: MayDeny,
    summary: "Blocked only by a cordon or a transient taint",
};

pub fn diagnose(case: &Case, unavailable: &NodeSet) -> Finding {
    let state = |node_id| {
        let node = case.nodes().get(node_id);
        match node
            .taints
            .iter()
            .find(|taint| taint.blocks() && taint.is_transient() && taint.key != CORDON)
        {
            Some(taint) => format!("{} ({})", node.name, taint.key),
            None => format!("{} (cordoned)", node.name),
        }
    };
    let label = "it needs nodes that were unavailable when the snapshot was taken".into();
    let finding = case
        .fault(RULE, narrowing_field(case), label)
        .note(format!(
            "they are {}",
            some_of(unavailable.iter().map(state), 3)
        ))
        .assuming(Assumption::UnavailableNodes);
    match taint_of_every_node(case) {
        Some(taint) => finding
            .note(format!("every node carries {taint}"))
            .help("if this is the workload that clears that taint, it must tolerate it")
            .help("otherwise bring the nodes back, or take a new snapshot"),
        None => finding
            .help("the manifest is not at fault: bring the nodes back, or take a new snapshot"),
    }
}

/// A new cluster's nodes stay tainted until a pod, such as the cloud controller or the network plugin, has run.
fn taint_of_every_node<'a>(case: &Case<'a>) -> Option<&'a Taint> {
    let keeps_it_off = |taint: &Taint| {
        taint.blocks() && !taint.tolerated_by(&case.admitted.tolerations).possible()
    };
    let everywhere = case
        .nodes()
        .taints()
        .filter(|(_, carriers)| case.nodes().all().is_subset(carriers));
    everywhere
        .map(|(taint, _)| taint)
        .find(|taint| taint.is_transient() && taint.key != CORDON && keeps_it_off(taint))
}

/// For a what-if in which a domain has failed.
pub fn down(case: &Case, down: &NodeSet) -> Finding {
    let names = some_of(
        down.iter().map(|node_id| &case.nodes().get(node_id).name),
        3,
    );
    let label = format!("every node that would do is down: {names}");
    case.fault(RULE, narrowing_field(case), label)
        .help("give it nodes, and volumes, that do not fail together")
}

const DRIFTS: &str = "will have no node once Karpenter replaces the ones that have drifted";

const NO_OTHER: &str = "no pool makes another that would do";

/// An edit to a NodePool that takes away the only nodes which the workload can use.
pub fn check(case: &Case, findings: &mut Vec<Finding>) {
    if findings.iter().any(|finding| finding.strands) {
        return;
    }
    if let Some((at_pool, label)) = edit_that_strands(case.context, case.admitted) {
        let finding = case.finding(RULE, Impact::Flaw, narrowing_field(case), DRIFTS, label);
        let finding = finding
            .related(at_pool, "this is the pool")
            .note(NO_OTHER)
            .help("let it use the pool's new nodes, or keep its kind in the pool");
        findings.push(Finding {
            lasting: false,
            ..finding
        });
    }
}

/// The same for the workloads that run in the cluster and are not in the manifests. These point at the pool.
pub fn of_pool_edits(world: &World) -> Vec<Finding> {
    if world.supply.drifted.is_empty() {
        return Vec::new();
    }
    let written = world.project.units.iter().flat_map(|unit| &unit.workloads);
    let written: FxHashSet<_> = written.map(|workload| workload.id()).collect();
    let mut findings = Vec::new();
    for controller in world.cluster.controllers.iter() {
        let workload = &controller.workload;
        if !matches!(controller.kind, Kind::Deployment | Kind::StatefulSet)
            || written.contains(&workload.id())
        {
            continue;
        }
        let context = world.before_change();
        if let Some((at_pool, label)) =
            edit_that_strands(context, &admit_running(context, workload))
        {
            let finding = Finding::about(workload, RULE, Impact::Flaw, at_pool, DRIFTS, label);
            findings.push(Finding {
                lasting: false,
                ..finding
                    .note(NO_OTHER)
                    .help("keep its kind of node in the pool, or change the workload first")
            });
        }
    }
    findings
}

/// The place of the pool's template, and what it does to the workload.
fn edit_that_strands(context: Context, admitted: &AdmittedWorkload) -> Option<(At, String)> {
    let world = context.world;
    let reachable = &admitted.reachable;
    if world.supply.drifted.is_empty() || !reachable.is_subset(&world.supply.drifted) {
        return None;
    }
    if admitted.daemon_nodes.is_some()
        || admitted.is_idle()
        || admitted.can_grow(context, AssumedGrowth::Known)
    {
        return None;
    }
    let name = context
        .nodes()
        .get(reachable.first()?)
        .labels
        .get(KARPENTER_POOL)?;
    let mut objects = world.project.units.iter().flat_map(|unit| &unit.objects);
    let (_, origin) =
        objects.find(|(object, _)| matches!(object, Object::Pool(pool) if pool.name == *name))?;
    let label = format!(
        "it fits only {}, which NodePool {name} no longer describes",
        count(reachable.len(), "node")
    );
    Some((
        At {
            origin: origin.clone(),
            field: Field::of("spec.template"),
        },
        label,
    ))
}

fn narrowing_field(case: &Case) -> At {
    let admitted = case.admitted;
    let mount = admitted
        .storage
        .mounts()
        .find(|mount| mount.nodes.is_some());
    match (admitted.clauses.first(), mount) {
        _ if admitted.is_pinned() => case.at(Field::of("nodeName")),
        (_, Some(mount)) => case.at_mount(mount.source),
        (Some(clause), _) => case.at_clause(clause),
        _ if !admitted.required_terms().is_empty() => case.at(node_terms()),
        _ => case.at_replicas(),
    }
}
