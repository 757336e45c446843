//! The simulation leaves pods out, and nothing proves that the scheduler must.

use itertools::Itertools;

use crate::diagnostic::{Assumption, Finding, Impact, Rule, rule};
use crate::lint::case::Case;

use crate::model::{PodSpec, Workload};
use crate::scheduler::ExternalScheduler;
use crate::source::{At, Field};
use crate::text::{count, some_of};

pub const RULE: Rule = rule! {
    name: "uncertain-placement",
    severity: Warning,
    needs: Snapshot,
    webhook: MayDeny,
    summary: "The simulation leaves pods out, without a proof",
};

const ONLY_BY_EVICTING: &str = "it can run only by evicting pods of lower priority";
const MAKE_ROOM: &str = "make room, unless those pods are meant to give way";

fn finding(case: &Case, impact: Impact, at: At, label: String) -> Finding {
    Finding {
        impact,
        ..case.fault(RULE, at, label)
    }
}

pub fn unexplained(case: &Case, message: &str) -> Finding {
    let mut finding = case
        .fault(RULE, case.at_replicas(), "no node is left for it in the order simulated".into())
        .assuming(Assumption::Order)
        .help("another order, or pods that finish, may leave a node; `afflint explain` shows what is in the way");
    if !message.is_empty() {
        finding = finding.note(format!("the scheduler says: {message}"));
    }
    if case.context.world.supply.groups_unknown {
        finding = finding.help("if the cluster adds nodes by itself, pass --autoscaled");
    }
    finding
}

pub fn preempts(case: &Case, without_evictions: Finding) -> Finding {
    let Finding {
        at, label, notes, ..
    } = without_evictions;
    Finding {
        notes,
        ..finding(case, Impact::Flaw, at, label)
    }
    .relabel(ONLY_BY_EVICTING)
    .advise(MAKE_ROOM)
}

pub fn waves(case: &Case) -> Finding {
    finding(
        case,
        Impact::Advice,
        case.at_replicas(),
        "the rest wait until pods finish".into(),
    )
    .help("lower parallelism, or add room, if the wait matters")
}

pub fn handed_over(case: &Case, external_scheduler: &ExternalScheduler) -> Finding {
    let (field, label, help) = match external_scheduler {
        ExternalScheduler::Scheduler(name) => (
            "schedulerName",
            format!("the snapshot shows no pod that the scheduler {name} placed"),
            "if it runs in this cluster, list it under `schedulers` in .afflint.yaml",
        ),
        ExternalScheduler::Gates => (
            "schedulingGates",
            "it is not scheduled until a controller lifts its gates".into(),
            "make sure that controller runs",
        ),
        ExternalScheduler::DeviceClaims => (
            "resourceClaims",
            "it needs devices, whose allocation afflint does not simulate".into(),
            "make sure that its nodes offer them",
        ),
    };
    finding(case, Impact::Flaw, case.at(Field::of(field)), label).help(help)
}

/// Pods that hold room only so that it is there when others need it.
fn is_placeholder(spec: &PodSpec, priority: i64) -> bool {
    let is_pause = |image: &str| {
        image.is_empty()
            || image
                .rsplit('/')
                .next()
                .is_some_and(|name| name.starts_with("pause"))
    };
    priority < 0
        && spec
            .containers
            .iter()
            .all(|container| is_pause(&container.image))
}

/// Adds to the finding about a workload that it was left out because another evicted its pods.
pub fn preempted(case: &Case, finding: Finding, preemptor: &Workload) -> Finding {
    let mut finding = finding
        .relabel(format!("{} preempts its pods", preemptor.title()))
        .related(
            preemptor.at_spec(Field::of("priorityClassName")),
            "outranks it",
        );
    if is_placeholder(case.spec(), case.admitted.pod().priority) {
        finding.impact = Impact::Advice;
        finding.help = Some("nothing to change, as these pods are there to give way".into());
    }
    finding
}

/// The same where the scheduler could as well pick another victim, so that only the preemptor is certain.
pub fn one_of_its_victims(case: &Case, finding: Finding, preemptor: &Workload) -> Finding {
    let victim = preempted(case, finding, preemptor);
    let at = preemptor.at_spec(Field::of("priorityClassName"));
    let problem = "preempts pods that cannot all run again";
    let label = format!("{} may be the one left out", case.workload().title());
    let finding = Finding {
        assumptions: victim.assumptions,
        notes: victim.notes,
        ..Finding::about(preemptor, victim.rule, victim.impact, at, problem, label)
    };
    finding
        .related(victim.at, "finds no node again")
        .help("request less, or add nodes")
}

/// It runs by evicting other workloads' pods, which then have no node.
pub fn check(case: &Case, findings: &mut Vec<Finding>) {
    let pods = &case.context.cluster().pods;
    let victims: Vec<_> = case
        .verdict
        .iter()
        .flat_map(|verdict| &verdict.victims)
        .map(|id| &pods[*id])
        .collect();
    if victims.is_empty() {
        return;
    }
    let give_way = victims
        .iter()
        .all(|victim| is_placeholder(&victim.spec, victim.pod.priority));
    let owners = victims
        .iter()
        .map(|victim| victim.pod.workload_title())
        .sorted()
        .dedup();
    let impact = if give_way {
        Impact::Advice
    } else {
        Impact::Flaw
    };
    let problem = format!("preempts {}", count(victims.len(), "running pod"));
    let at = case.at(Field::of("priorityClassName"));
    findings.push(
        case.finding(RULE, impact, at, &problem, ONLY_BY_EVICTING.into())
            .note(format!("they do not come back: {}", some_of(owners, 3)))
            .help(MAKE_ROOM),
    );
}
