//! Only a cordon or a transient taint is in the way, or the nodes that would do are about to go.

use std::sync::Arc;

use crate::cluster::NodeSet;
use crate::diagnostic::{Assumption, Finding, Impact, Rule, rule};
use crate::lint::case::{Case, node_terms};
use crate::lint::pools;
use crate::model::{CORDON, Pool, Taint};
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

/// A pool that will replace these nodes, as it no longer describes them or may not have so many.
pub struct PoolEdit {
    pub pool: Arc<Pool>,
    pub replaced: NodeSet,
    pub at: At,
}

/// `cause` says why `missing` replicas get no node once the edit has taken effect.
pub fn after_edit(case: &Case, edit: &PoolEdit, missing: u64, cause: Finding) -> Finding {
    let workload = case.workload();
    let pool = pools::title(&edit.pool);
    let problem = format!(
        "{} will have no node once {pool} replaces its nodes",
        count(missing, "replica")
    );
    let label = format!(
        "{pool} no longer allows {} that it has",
        count(edit.replaced.len(), "node")
    );
    let mut finding = if workload.origin.file().is_empty() {
        Finding::about(
            workload,
            RULE,
            Impact::Failure,
            edit.at.clone(),
            &problem,
            label,
        )
        .note("it runs in the cluster, and is not among these manifests")
    } else {
        Finding::about(
            workload,
            RULE,
            Impact::Failure,
            narrowing_field(case),
            &problem,
            label,
        )
        .related(edit.at.clone(), "this is the pool")
    };
    finding.notes.push(format!("then {}", cause.label));
    finding.notes.extend(cause.notes);
    finding.assumptions = cause.assumptions;
    finding.is_permanent = false;
    finding
        .assuming(Assumption::NodesReplaced)
        .help("keep room for it in the pool, or change the workload first")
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
