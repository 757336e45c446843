//! PodSecurity: refuses a pod that falls short of the standard which its namespace enforces.

use super::pod::IncomingPod;
use super::pod_security_standards::{Level, Violation, violations};
use crate::diagnostic::Assumption;
use crate::model::tables::AdmissionPlugin;
use crate::model::{KubeVersion, Match, Workload};
use crate::scheduler::Refusal;
use crate::simulation::Context;
use crate::text::{Str, is_placeholder};

pub const ENFORCE: &str = "pod-security.kubernetes.io/enforce";
const ENFORCE_VERSION: &str = "pod-security.kubernetes.io/enforce-version";
/// The first version in which the plugin is stable.
const OLDEST: KubeVersion = KubeVersion(25);

/// What the plugin would say to a workload's pods.
pub struct Denial {
    pub level: Level,
    /// Where the namespace pins the standard to a version.
    pub pinned_version: Option<KubeVersion>,
    /// Never empty.
    pub violations: Vec<Violation>,
    /// What may let the pods in after all.
    pub assumptions: Vec<Assumption>,
}

/// Pods that may yet be admitted go on to the scheduler, so that their other faults are found too.
pub fn admit(pod: &mut IncomingPod) {
    if denial(pod.context, pod.workload).is_some_and(|denial| denial.assumptions.is_empty()) {
        pod.refuse(Refusal::PodSecurity);
    }
}

pub fn denial(context: Context, workload: &Workload) -> Option<Denial> {
    let security = workload.spec.security.as_ref()?;
    let namespace = &workload.namespace;
    let level = Level::named(label(context, namespace, ENFORCE)?)?;
    let version_label = label(context, namespace, ENFORCE_VERSION);
    let pinned_version = version_label.and_then(|text| {
        let minor = text.strip_prefix("v1.")?.parse().ok()?;
        Some(KubeVersion(minor))
    });
    let server = context
        .world
        .project
        .kube_version
        .or(context.cluster().version());
    // A standard both gains checks and relaxes them, so without a version only what every one refuses counts.
    let (oldest, newest) = match (pinned_version, server) {
        _ if version_label.is_some_and(|text| is_placeholder(text)) => {
            (OLDEST, KubeVersion::NEWEST)
        }
        (Some(pinned), Some(server)) => (pinned.min(server), pinned.min(server)),
        (Some(version), None) | (None, Some(version)) => (version, version),
        (None, None) => (OLDEST, KubeVersion::NEWEST),
    };
    let mut found = violations(&workload.spec, level, newest);
    if oldest != newest {
        let also = violations(&workload.spec, level, oldest);
        found.retain(|violation| also.contains(violation));
    }
    // OpenShift's security context constraints fill in what a pod leaves unset.
    let is_openshift = context
        .world
        .providers
        .runs(AdmissionPlugin::OriginPodNodeEnvironment);
    if !security.is_whole || security.is_opaque || workload.opaque || is_openshift.certain() {
        found.retain(|violation| !violation.is_omission);
    }
    if found.is_empty() {
        return None;
    }
    let mut denial = Denial {
        level,
        pinned_version,
        violations: found,
        assumptions: Vec::new(),
    };
    denial.assumptions = assumptions(context, workload, &denial, newest);
    Some(denial)
}

/// An apply keeps a label that something else put on the namespace.
fn label<'a>(context: Context<'a>, namespace: &str, key: &str) -> Option<&'a Str> {
    let mut catalogs = context.applied().into_iter();
    catalogs.find_map(|catalog| catalog.namespaces.get(namespace)?.labels.get(key))
}

fn assumptions(
    context: Context,
    workload: &Workload,
    denial: &Denial,
    version: KubeVersion,
) -> Vec<Assumption> {
    let namespace = &workload.namespace;
    let [written, stored] = context
        .applied()
        .map(|catalog| catalog.namespaces.get(namespace));
    let mut assumptions = Vec::new();
    if workload.namespace_assumed {
        assumptions.push(Assumption::DefaultNamespace);
    }
    if written.is_some_and(|written| !written.labels.has(ENFORCE)) {
        assumptions.push(Assumption::NamespaceLabelKept);
    }
    let stored_level = stored.and_then(|stored| Level::named(stored.labels.get(ENFORCE)?));
    let was_enforced = stored_level >= Some(denial.level);
    let runtime_class = &workload.spec.runtime_class_name;
    if was_enforced && runs_all_the_same(context, workload, denial, version) {
        assumptions.push(Assumption::AdmittedBefore);
    } else if namespace == "kube-system" {
        assumptions.push(Assumption::Exemption(format!("namespace {namespace}")));
    } else if !runtime_class.is_empty() {
        assumptions.push(Assumption::Exemption(format!(
            "RuntimeClass {runtime_class}"
        )));
    }
    assumptions
}

/// Whether its pods run now from a template that has every one of the violations.
fn runs_all_the_same(
    context: Context,
    workload: &Workload,
    denial: &Denial,
    version: KubeVersion,
) -> bool {
    let cluster = context.cluster();
    let Workload {
        kind,
        namespace,
        name,
        ..
    } = workload;
    if cluster
        .pods
        .of_workload(kind, namespace, name)
        .next()
        .is_none()
    {
        return false;
    }
    let Some(running) = cluster.controller_of(workload) else {
        return true;
    };
    let before = violations(&running.workload.spec, denial.level, version);
    let was_there = |new: &Violation| before.iter().any(|old| old.is_like(new));
    cluster.runs_template_of(workload) == Match::Yes || denial.violations.iter().all(was_there)
}
