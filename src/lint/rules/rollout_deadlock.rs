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

fn at_strategy(case: &Case, field: &str) -> At {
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
pub fn with_cure(case: &Case, finding: Finding, cause: &Cause) -> Finding {
    let finding = Finding {
        fix: None,
        ..finding
    };
    if !matches!(cause, Cause::Quota(_)) {
        return let_an_old_pod_stop(
            case,
            Finding {
                help: None,
                ..finding
            },
        );
    }
    let finding = let_an_old_pod_stop(case, finding);
    Finding {
        advice: finding.help.clone(),
        ..finding
    }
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
    let (admitted, title) = (case.admitted, case.workload().title());
    let Some(verdict) = case.verdict else { return };
    let awaited = verdict
        .next_update
        .as_ref()
        .and_then(|shortfall| match &shortfall.cause {
            Cause::AwaitsNodes(pools) => Some(pools),
            _ => None,
        });
    if let Some(shortfall) = verdict.next_update.as_ref().filter(|_| awaited.is_none()) {
        let mut finding = hang(case, shortfall);
        let is_certain = finding.is_proved() && shortfall.assumptions.is_empty();
        let now = if case.apply().template == Template::New {
            "installs"
        } else {
            "runs"
        };
        finding.headline = format!(
            "{title}: {now}, and {}",
            if is_certain {
                "every update hangs"
            } else {
                "an update may hang"
            }
        );
        findings.push(with_assumptions(finding, shortfall));
    } else if let Some(mount) = contested_volume(admitted).filter(|_| verdict.shortfall.is_none()) {
        let label = format!(
            "{}; on another node it cannot attach ReadWriteOnce claim {}",
            why_it_surges(case),
            mount.claim
        );
        findings.push(let_an_old_pod_stop(
            case,
            case.finding(
                RULE,
                Impact::Flaw,
                case.at_mount(mount.source),
                "an update may hang",
                label,
            ),
        ));
    } else if let Some(pools) =
        awaited.filter(|pools| !pools.is_empty() && verdict.shortfall.is_none())
    {
        findings.push(awaits_a_node(case, pools));
    }
}

fn hang(case: &Case, shortfall: &Shortfall) -> Finding {
    let (cause, mut finding) = match &shortfall.cause {
        Cause::Stuck(stuck) => {
            let mut finding = blocker(case, stuck);
            if stuck.updated > 0 {
                finding.label = format!(
                    "after replacing {}, {}",
                    count(stuck.updated, "pod"),
                    finding.label
                );
            }
            (&stuck.blocker, finding)
        }
        cause => (
            cause,
            diagnose(case, cause, case.admitted.replicas + 1 - shortfall.staying),
        ),
    };
    let surges = surges_first(case.admitted);
    if surges {
        finding.label = format!("{}; {}", why_it_surges(case), finding.label);
    }
    match cause {
        Cause::Unavailable(_) => finding,
        _ if surges => with_cure(
            case,
            Finding {
                rule: RULE,
                ..finding
            },
            cause,
        ),
        _ => Finding {
            rule: RULE,
            ..finding
        },
    }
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
    let label =
        format!("{need}; no node has a place for it, and pool {names} would have to make one");
    if pools.iter().any(is_of_this_cluster) {
        return case.finding(
            RULE,
            Impact::Advice,
            case.at_replicas(),
            "each update waits for a new node",
            label,
        );
    }
    let finding = case.finding(
        RULE,
        Impact::Failure,
        case.at_replicas(),
        "installs, and an update may hang",
        label,
    );
    let_an_old_pod_stop(case, finding).assuming(Assumption::ForeignPool)
}
