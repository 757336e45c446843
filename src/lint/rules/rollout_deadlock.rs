//! It installs, and its updates hang: the new pod has no place until an old one stops, and none may.

use std::sync::Arc;

use itertools::Itertools;

use crate::diagnostic::{Assumption, Edit, Finding, Impact, Rule, Safety, Scalar, rule};
use crate::lint::case::Case;
use crate::lint::shortfall::{blocker, diagnose, with_assumptions};
use crate::model::{IntOrPercent, KARPENTER_POOL, Pool, PoolKind, Strategy};
use crate::proof::{Cause, Shortfall};
use crate::simulation::Template;
use crate::simulation::contested_volume;
use crate::simulation::rollout::surges_first;
use crate::source::{At, Field};
use crate::text::{count, some_of};

pub const RULE: Rule = rule! {
    name: "rollout-deadlock",
    severity: Error,
    needs: Snapshot,
    webhook: OnlyWarns,
    summary: "It installs, and every update hangs",
};

pub fn at_strategy(case: &Case, field: &str) -> At {
    let strategy = if case.admitted.daemon_nodes.is_some() {
        "spec.updateStrategy"
    } else {
        "spec.strategy"
    };
    case.workload()
        .at(Field::of(strategy).then("rollingUpdate").then(field))
}

pub fn why_it_surges(case: &Case) -> String {
    let max_unavailable = match case.workload().strategy {
        Strategy::RollingUpdate(update) => Some(update.max_unavailable),
        _ => None,
    };
    match max_unavailable {
        _ if case.admitted.daemon_nodes.is_some() => {
            "with maxSurge, the new pod must start beside the old one".into()
        }
        _ if case.workload().strategy == Strategy::BlueGreen => {
            "a blue-green update runs a whole second set of pods".into()
        }
        Some(IntOrPercent::Percent(percent)) if percent > 0 => {
            format!(
                "maxUnavailable {percent}% of {} rounds down to 0, so an update needs one pod more",
                case.admitted.replicas
            )
        }
        _ => "maxUnavailable is 0, so an update needs one pod more".into(),
    }
}

/// The help for the cause itself stays only where that is a quota, which is as easy to raise.
pub fn with_cure(case: &Case, mut finding: Finding, cause: &Cause) -> Finding {
    finding.fix = None;
    if !matches!(cause, Cause::Quota(_)) {
        finding.help = None;
        return let_an_old_pod_stop(case, finding);
    }
    finding = let_an_old_pod_stop(case, finding);
    finding.advice = finding.help.clone();
    finding
}

fn let_an_old_pod_stop(case: &Case, finding: Finding) -> Finding {
    if case.admitted.daemon_nodes.is_some() {
        return finding
            .advise("stop the old pod first:\n  updateStrategy:\n    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}");
    }
    if case.workload().controller.is_operator() {
        return finding.help(
            "let an old pod stop first, with a canary whose maxUnavailable is 1; or leave room for the new pods",
        );
    }
    let help = "let an old pod stop first:\n  strategy:\n    rollingUpdate: {maxUnavailable: 1}";
    finding.advise(help).fix(
        Safety::Unsafe,
        at_strategy(case, "maxUnavailable"),
        Edit::Set(Scalar::Number(1)),
    )
}

pub fn check(case: &Case, findings: &mut Vec<Finding>) {
    let Some(verdict) = case.verdict else { return };
    if let Some(shortfall) = &verdict.next_update {
        return findings.push(next_update_hangs(case, shortfall));
    }
    if verdict.shortfall.is_some() {
        return;
    }
    if let Some(mount) = contested_volume(case.admitted) {
        let label = format!(
            "a new pod on another node cannot attach ReadWriteOnce claim {}",
            mount.claim
        );
        let at = case.at_mount(mount.source);
        let finding = case
            .finding(RULE, Impact::Flaw, at, "an update may hang", label)
            .note(why_it_surges(case));
        findings.push(let_an_old_pod_stop(case, finding));
    } else if let Some(pools) = &verdict.next_update_needs
        && !pools.is_empty()
        && verdict.new_nodes.is_none()
    {
        findings.push(awaits_a_node(case, pools));
    }
}

fn next_update_hangs(case: &Case, shortfall: &Shortfall) -> Finding {
    let mut finding = with_assumptions(hang(case, shortfall), shortfall);
    let now = match case.apply().template {
        Template::New => "installs",
        _ => "runs",
    };
    let later = if finding.is_proved() {
        "every update hangs"
    } else {
        "an update may hang"
    };
    finding.headline = format!("{}: {now}, and {later}", case.workload().title());
    finding
}

fn hang(case: &Case, shortfall: &Shortfall) -> Finding {
    let (cause, mut finding) = match &shortfall.cause {
        Cause::Stuck(stuck) => {
            let mut finding = blocker(case, stuck);
            if stuck.updated > 0 {
                finding = finding.note(format!(
                    "this happens after replacing {}",
                    count(stuck.updated, "pod")
                ));
            }
            (&stuck.blocker, finding)
        }
        cause => {
            let want = case.admitted.replicas + 1 - shortfall.staying;
            (cause, diagnose(case, cause, want))
        }
    };
    let surges = surges_first(case.admitted);
    if surges {
        finding.notes.insert(0, why_it_surges(case));
    }
    if matches!(cause, Cause::Unavailable(_)) {
        return finding;
    }
    finding.rule = RULE;
    if surges {
        finding = with_cure(case, finding, cause);
    }
    finding
}

/// A pool from elsewhere in the repository may be meant for another cluster, if this one shows no sign of Karpenter.
fn awaits_a_node(case: &Case, pools: &[Arc<Pool>]) -> Finding {
    let is_of_this_cluster = |pool: &Arc<Pool>| {
        !matches!(pool.kind, PoolKind::Karpenter(_))
            || case
                .context
                .applied()
                .iter()
                .any(|catalog| catalog.pools.contains_key(&pool.name))
            || !case.nodes().topology(KARPENTER_POOL).labelled().is_empty()
    };
    let names = some_of(
        pools
            .iter()
            .map(|pool| &pool.name)
            .sorted()
            .dedup()
            .collect_vec(),
        3,
    );
    let need = if surges_first(case.admitted) {
        why_it_surges(case)
    } else {
        "an update makes each pod anew".into()
    };
    let finding = |impact, problem| {
        let label = "no node has a place for the new pod".into();
        case.finding(RULE, impact, case.at_replicas(), problem, label)
            .note(need)
            .note(format!("pool {names} would have to make one"))
    };
    if pools.iter().any(is_of_this_cluster) {
        return finding(Impact::Advice, "each update waits for a new node");
    }
    let finding = finding(Impact::Failure, "installs, and an update may hang");
    let_an_old_pod_stop(case, finding).assuming(Assumption::ForeignPool)
}
