//! The specs of the kinds that make pods from a template.

use super::checker::Checker;
use super::pod::{METADATA, TEMPLATE};
use super::selector::{LABELS, SELECTOR};
use super::shape::Shape::{self, *};
use super::shape::Type;
use super::spot::Spot;
use super::storage::CLAIM;
use super::update::{DAEMON_SET_STRATEGY, DEPLOYMENT_STRATEGY, STATEFUL_SET_STRATEGY};
use crate::model::Requirement;

pub const COUNT: Shape = Int(0, i32::MAX as i64);
const REPLICAS: (&str, Shape) = ("replicas", COUNT);
const OWN_PODS: (&str, Shape) = ("selector", Object(&SELECTOR));
const PODS: (&str, Shape) = ("template", Object(&TEMPLATE));

const SELECTING: Type = Type {
    required: &["selector", "template"],
    grows: true,
    check: selector,
    ..Type::PLAIN
};

pub static DEPLOYMENT: Type = Type {
    fields: &[
        REPLICAS,
        OWN_PODS,
        PODS,
        ("strategy", Object(&DEPLOYMENT_STRATEGY)),
    ],
    others: "minReadySeconds paused progressDeadlineSeconds revisionHistoryLimit",
    ..SELECTING
};

pub static REPLICA_SET: Type = Type {
    fields: &[REPLICAS, OWN_PODS, PODS],
    others: "minReadySeconds",
    ..SELECTING
};

pub static REPLICATION_CONTROLLER: Type = Type {
    fields: &[REPLICAS, ("selector", LABELS), PODS],
    required: &["template"],
    others: "minReadySeconds",
    ..SELECTING
};

pub static DAEMON_SET: Type = Type {
    fields: &[
        OWN_PODS,
        PODS,
        ("updateStrategy", Object(&DAEMON_SET_STRATEGY)),
    ],
    others: "minReadySeconds revisionHistoryLimit",
    ..SELECTING
};

pub static STATEFUL_SET: Type = Type {
    fields: &[
        REPLICAS,
        OWN_PODS,
        PODS,
        ("updateStrategy", Object(&STATEFUL_SET_STRATEGY)),
        (
            "podManagementPolicy",
            Choice(&["", "OrderedReady", "Parallel"]),
        ),
        ("ordinals", Object(&ORDINALS)),
        ("volumeClaimTemplates", List(&Object(&CLAIM))),
    ],
    others: "serviceName minReadySeconds persistentVolumeClaimRetentionPolicy revisionHistoryLimit",
    ..SELECTING
};

static ORDINALS: Type = Type {
    fields: &[("start", COUNT)],
    grows: true,
    ..Type::PLAIN
};

pub static JOB: Type = Type {
    fields: &[
        PODS,
        OWN_PODS,
        ("parallelism", COUNT),
        ("completions", COUNT),
        ("completionMode", Choice(&["NonIndexed", "Indexed"])),
        ("manualSelector", Flag),
        ("suspend", Flag),
    ],
    required: &["template"],
    others: "backoffLimit activeDeadlineSeconds backoffLimitPerIndex managedBy maxFailedIndexes podFailurePolicy \
        podReplacementPolicy scheduling successPolicy ttlSecondsAfterFinished",
    grows: true,
    check: job,
};

pub static CRON_JOB: Type = Type {
    fields: &[("jobTemplate", Object(&JOB_TEMPLATE)), ("suspend", Flag)],
    required: &["jobTemplate"],
    others: "schedule concurrencyPolicy failedJobsHistoryLimit startingDeadlineSeconds successfulJobsHistoryLimit \
        timeZone",
    grows: true,
    ..Type::PLAIN
};

static JOB_TEMPLATE: Type = Type {
    fields: &[("metadata", Object(&METADATA)), ("spec", Object(&JOB))],
    required: &["spec"],
    grows: true,
    ..Type::PLAIN
};

fn selector(checker: &mut Checker, spec: Spot) {
    let spot = spec.get("selector");
    let template = spec.get("template");
    if !template.is_map() {
        return;
    }
    let Some(workload) = checker.workload else {
        return;
    };
    let Some(selector) = &workload.selector else {
        return;
    };
    if selector.0.is_empty() && !checker.has_fault_within(spot) && !checker.opaque {
        checker
            .missing(spot, "`selector` may not be empty".into())
            .help("select the labels of the pod template");
    }
    let Some(unmet) = selector
        .0
        .iter()
        .find(|one| !one.matches(&workload.pod_labels).possible())
    else {
        return;
    };
    let metadata = template.get("metadata");
    let labels = metadata.get("labels");
    if checker.opaque || checker.has_fault_within(spot) || checker.has_fault_within(metadata) {
        return;
    }
    let found = match workload.pod_labels.get(&unmet.key) {
        Some(value) => format!("has {}={value}", unmet.key),
        None => format!("has no label {}", unmet.key),
    };
    let label = format!("the selector asks for {unmet}, and the pod template {found}");
    let fault = match labels.is_set() {
        true => checker.refuse(spot, label),
        false => checker.missing(labels, label),
    };
    fault.help("make `selector` and the template's `metadata.labels` agree");
}

fn job(checker: &mut Checker, spec: Spot) {
    let spot = spec.get("selector");
    let manual = spec.get("manualSelector");
    let completions = spec.get("completions");
    if spec.get("completionMode").text() == Some("Indexed")
        && spec.get("parallelism").is_set()
        && !completions.is_set()
    {
        checker.missing(completions, "an Indexed Job needs `completions`".into());
    }
    let Some(workload) = checker.workload else {
        return;
    };
    let is_generated =
        |one: &Requirement| one.key.ends_with("controller-uid") || one.key.ends_with("job-name");
    let is_foreign = |one: &Requirement| !is_generated(one) && !one.is_exclusion();
    let selects_others = workload
        .selector
        .as_ref()
        .is_some_and(|selector| selector.0.iter().any(is_foreign));
    if workload.kind == "CronJob" {
        if let Some(spot) = Some(spot)
            .filter(Spot::is_map)
            .or(Some(manual).filter(Spot::is_true))
        {
            checker
                .refuse(spot, "the selector of a CronJob's Jobs is generated".into())
                .help("remove this field");
        }
    } else if manual.is_true() && !spot.is_set() {
        checker.missing(spot, "`manualSelector` needs a `selector`".into());
    } else if manual.is_true() && selects_others {
        selector(checker, spec);
    } else if selects_others && manual.value.text().is_none() {
        let fault = checker.refuse(spot, "a Job's selector is generated".into());
        fault.help("remove `selector`, or set `manualSelector: true`");
    }
}
