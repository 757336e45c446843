//! The kinds that are checked, and the API versions that serve them.

use super::checker::Checker;
use super::controller::*;
use super::pod::{METADATA, POD_SPEC, PREEMPTION};
use super::resources::AMOUNTS;
use super::selector::LABELS;
use super::shape::Shape::*;
use super::shape::{Type, distinct};
use super::spot::Spot;
use super::storage::{CLAIM, STORAGE_CLASS, VOLUME_SPEC};
use super::taint::{TAINT, TOLERATION};
use crate::diagnostic::{Edit, Safety, Scalar};
use crate::project::rules::INVALID_CONSTRAINT;
use crate::text::{is_placeholder, nearest};

pub struct Kind {
    pub name: &'static str,
    pub api_version: &'static str,
    pub root: &'static Type,
}

macro_rules! with_spec {
    ($spec:ident) => {
        &Type {
            fields: &[("metadata", Object(&METADATA)), ("spec", Object(&$spec))],
            others: "apiVersion kind status",
            grows: true,
            ..Type::PLAIN
        }
    };
}

static KINDS: [Kind; 14] = [
    Kind {
        name: "Deployment",
        api_version: "apps/v1",
        root: with_spec!(DEPLOYMENT),
    },
    Kind {
        name: "StatefulSet",
        api_version: "apps/v1",
        root: with_spec!(STATEFUL_SET),
    },
    Kind {
        name: "DaemonSet",
        api_version: "apps/v1",
        root: with_spec!(DAEMON_SET),
    },
    Kind {
        name: "ReplicaSet",
        api_version: "apps/v1",
        root: with_spec!(REPLICA_SET),
    },
    Kind {
        name: "Job",
        api_version: "batch/v1",
        root: with_spec!(JOB),
    },
    Kind {
        name: "CronJob",
        api_version: "batch/v1",
        root: with_spec!(CRON_JOB),
    },
    Kind {
        name: "Pod",
        api_version: "v1",
        root: with_spec!(POD_SPEC),
    },
    Kind {
        name: "ReplicationController",
        api_version: "v1",
        root: with_spec!(REPLICATION_CONTROLLER),
    },
    Kind {
        name: "Node",
        api_version: "v1",
        root: with_spec!(NODE_SPEC),
    },
    Kind {
        name: "PersistentVolume",
        api_version: "v1",
        root: with_spec!(VOLUME_SPEC),
    },
    Kind {
        name: "PersistentVolumeClaim",
        api_version: "v1",
        root: &CLAIM,
    },
    Kind {
        name: "StorageClass",
        api_version: "storage.k8s.io/v1",
        root: &STORAGE_CLASS,
    },
    Kind {
        name: "RuntimeClass",
        api_version: "node.k8s.io/v1",
        root: &RUNTIME_CLASS,
    },
    Kind {
        name: "PriorityClass",
        api_version: "scheduling.k8s.io/v1",
        root: &PRIORITY_CLASS,
    },
];

/// The other kinds of `v1` that people write, which are only checked for their spelling.
const CORE_KINDS: [&str; 10] = [
    "ConfigMap",
    "Endpoints",
    "Event",
    "LimitRange",
    "Namespace",
    "PodTemplate",
    "ResourceQuota",
    "Secret",
    "Service",
    "ServiceAccount",
];

/// Each version with the release that removed it.
const REMOVED: [(&str, &str); 7] = [
    ("extensions/v1beta1", "1.16"),
    ("apps/v1beta1", "1.16"),
    ("apps/v1beta2", "1.16"),
    ("batch/v1beta1", "1.25"),
    ("node.k8s.io/v1beta1", "1.25"),
    ("scheduling.k8s.io/v1beta1", "1.22"),
    ("storage.k8s.io/v1beta1", "1.22"),
];

static NODE_SPEC: Type = Type {
    fields: &[("taints", List(&Object(&TAINT))), ("unschedulable", Flag)],
    others: "configSource externalID podCIDR podCIDRs podPreemptionPolicy providerID",
    grows: true,
    check: |checker, spec| distinct(checker, spec.get("taints"), &["key", "effect"]),
    ..Type::PLAIN
};

static RUNTIME_CLASS: Type = Type {
    fields: &[
        ("scheduling", Object(&RUNTIME_SCHEDULING)),
        ("overhead", Object(&OVERHEAD)),
    ],
    others: "apiVersion kind metadata handler",
    grows: true,
    ..Type::PLAIN
};

static RUNTIME_SCHEDULING: Type = Type {
    fields: &[
        ("nodeSelector", LABELS),
        ("tolerations", List(&Object(&TOLERATION))),
    ],
    ..Type::PLAIN
};

static OVERHEAD: Type = Type {
    fields: &[("podFixed", AMOUNTS)],
    ..Type::PLAIN
};

static PRIORITY_CLASS: Type = Type {
    fields: &[
        ("value", Int(i32::MIN as i64, i32::MAX as i64)),
        ("globalDefault", Flag),
        ("preemptionPolicy", PREEMPTION),
    ],
    others: "apiVersion kind metadata description",
    grows: true,
    check: user_priority,
    ..Type::PLAIN
};

fn user_priority(checker: &mut Checker, class: Spot) {
    const HIGHEST: i64 = 1_000_000_000;
    let value = class.get("value");
    let is_system = class.value.str_at("metadata.name").starts_with("system-");
    if !is_system && value.int().is_some_and(|value| value > HIGHEST) {
        checker.refuse(
            value,
            format!("a priority above {HIGHEST} is reserved for the system"),
        );
    }
}

fn group(api_version: &str) -> &str {
    api_version.rsplit_once('/').map_or("", |(group, _)| group)
}

/// The built-in kind that an object is, or was meant to be. Other projects reuse these names in groups of their own.
pub fn find(api_version: &str, name: &str) -> Option<&'static Kind> {
    let written = group(api_version);
    let is_ours = |kind: &&Kind| {
        let own = group(kind.api_version);
        !written.contains('.') || written == own || written.strip_suffix(".k8s.io") == Some(own)
    };
    KINDS.iter().find(|kind| kind.name == name).filter(is_ours)
}

/// Says whether the version is a removed one, whose schema was not today's.
pub fn check_version(checker: &mut Checker, object: Spot, kind: &Kind) -> bool {
    let spot = object.get("apiVersion");
    let served = kind.api_version;
    let Some(written) = spot.text().filter(|written| *written != served) else {
        return false;
    };
    let removed = REMOVED.iter().find(|(version, _)| *version == written);
    let label = match removed {
        Some((_, release)) => format!("`{written}` was removed in Kubernetes {release}"),
        None => format!("`{written}` has no kind {}", kind.name),
    };
    let needs_selector = served == "apps/v1" && object.value.dig("spec.selector").is_none();
    let addition = if needs_selector {
        ", and add a `spec.selector` that matches the template's labels"
    } else {
        ""
    };
    let fault = checker
        .refuse(spot, label)
        .help(format!("use `apiVersion: {served}`{addition}"));
    if !needs_selector {
        fault.fix(Safety::Unsafe, Edit::Set(Scalar::Text(served.into())));
    }
    removed.is_some() || needs_selector
}

pub fn check_name(checker: &mut Checker, object: Spot) {
    let metadata = object.get("metadata");
    // Metadata that is not a mapping is a placeholder, or has a fault of its own.
    let is_legible = metadata.is_map() || !metadata.is_set();
    let is_absent = |name: Spot| !name.is_set() || name.text() == Some("");
    if is_legible && is_absent(metadata.get("name")) && is_absent(metadata.get("generateName")) {
        checker
            .missing(metadata.get("name"), "it has no name".into())
            .help("set `metadata.name`");
    }
}

pub fn check_spelling(checker: &mut Checker, object: Spot) {
    let spot = object.get("kind");
    let api_version = object.value.str_at("apiVersion");
    let name = spot.written();
    let core = if api_version == "v1" {
        &CORE_KINDS[..]
    } else {
        &[]
    };
    let served = core.iter().copied().chain(
        KINDS
            .iter()
            .filter(|kind| kind.api_version == api_version)
            .map(|kind| kind.name),
    );
    if is_placeholder(name) || served.clone().any(|known| known == name) {
        return;
    }
    if let Some(meant) = nearest(name, served) {
        let fault = checker.report(
            INVALID_CONSTRAINT,
            spot,
            format!("`{api_version}` has no kind `{name}`"),
        );
        fault
            .help(format!("did you mean `{meant}`?"))
            .fix(Safety::Unsafe, Edit::Set(Scalar::Text(meant.into())));
    }
}

pub fn check_service(checker: &mut Checker, service: Spot) {
    let spec = service.get("spec");
    let keys = spec.get("topologyKeys");
    if !keys.is_set() {
        return;
    }
    let label = "`topologyKeys` was removed in Kubernetes 1.22".to_owned();
    let fault = checker.report(crate::project::rules::DEPRECATED_TOPOLOGY_KEY, keys, label);
    fault.help(
        "remove it, and say what it did with one of:\n\
         \x20 trafficDistribution: PreferClose (prefer the same zone; PreferSameZone or PreferSameNode from 1.34)\n\
         \x20 internalTrafficPolicy: Local (only the same node)\n\
         \x20 the annotation service.kubernetes.io/topology-mode: Auto",
    );
}
