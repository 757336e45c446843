//! A class or claim that is in neither the snapshot nor the manifests.

use crate::diagnostic::{Assumption, Finding, Impact, Rule, rule};
use crate::lint::case::Case;
use crate::model::{Hook, HookPhase, Kind, Lifecycle};
use crate::scheduler::MountSource;
use crate::source::{At, Field};
use crate::text::{Str, nearest, some_of};

pub const RULE: Rule = rule! {
    name: "missing-reference",
    severity: Error,
    needs: Snapshot,
    webhook: MayDeny,
    summary: "A class, a claim or a ServiceAccount does not exist",
};

fn finding(case: &Case, at: At, kind: Kind, name: &Str) -> Finding {
    let all = case
        .context
        .catalogs()
        .into_iter()
        .flat_map(|catalog| catalog.names(kind));
    let mut known: Vec<Str> = all
        .filter(|(namespace, _)| namespace.is_empty() || *namespace == case.workload().namespace)
        .map(|(_, name)| name)
        .collect();
    known.sort();
    known.dedup();
    let label = format!("{kind:?} {name} is in neither the snapshot nor the manifests");
    let finding = case.fault(RULE, at, label).help(format!(
        "add the {kind:?} to the manifests, or name one that exists"
    ));
    match nearest(name, known.iter().map(Str::as_str)) {
        Some(near) => finding.note(format!("the nearest is {near}")),
        None if known.is_empty() => finding,
        None => finding.note(format!("they have {}", some_of(&known, 4))),
    }
}

pub fn class(case: &Case, kind: Kind, name: &Str) -> Finding {
    let field = match kind {
        Kind::RuntimeClass => "runtimeClassName",
        Kind::DeviceClass => "resourceClaims",
        Kind::ServiceAccount => "serviceAccountName",
        _ => "priorityClassName",
    };
    finding(case, case.at(Field::of(field)), kind, name)
}

pub fn quota(case: &Case, provider: &str) -> Finding {
    let class = &case.spec().priority_class_name;
    let namespace = &case.workload().namespace;
    let label = format!("{provider} refuses pods of {class} in this namespace");
    let finding = case
        .fault(RULE, case.at(Field::of("priorityClassName")), label)
        .note(format!(
            "it needs a ResourceQuota with that scope, and {namespace} has none"
        ));
    finding.help(format!(
        "use a PriorityClass of your own, or add a ResourceQuota with:\n  hard: {{pods: 100}}\n  scopeSelector:\n    \
         matchExpressions: [{{scopeName: PriorityClass, operator: In, values: [{class}]}}]"
    ))
}

pub fn volume(case: &Case, source: MountSource, kind: Kind, name: &Str) -> Finding {
    let At { origin, field } = case.at_mount(source);
    let field = field.then(match source {
        MountSource::Volume(_) => "persistentVolumeClaim.claimName",
        MountSource::Template(_) => "spec.storageClassName",
    });
    finding(case, At { origin, field }, kind, name)
}

/// A hook that runs before the install mounts a claim that the install makes.
pub fn check(case: &Case, findings: &mut Vec<Finding>) {
    let workload = case.workload();
    let cluster = case.context.cluster();
    let Lifecycle::Hook(hook) = &workload.lifecycle else {
        return;
    };
    if !hook.phases.contains(&HookPhase::PreInstall)
        || findings
            .iter()
            .any(|finding| finding.explains_missing_replicas)
    {
        return;
    }
    let [written, _] = case.context.applied();
    for mount in &case.admitted.storage.shared {
        let name = (workload.namespace.clone(), mount.claim.clone());
        let Some(claim) = written.claims.get(&name) else {
            continue;
        };
        if cluster.catalog.claims.contains_key(&name) {
            continue;
        }
        let is_earlier =
            |own: Hook| own.phases.contains(&HookPhase::PreInstall) && own.weight <= hook.weight;
        if Hook::of(&claim.metadata.annotations).is_some_and(is_earlier) {
            continue;
        }
        let is_new = cluster.knows(Kind::PersistentVolumeClaim, &workload.namespace)
            && !workload.namespace_assumed
            && workload.assumed_release.is_none();

        let label = format!(
            "the hook must finish before claim {} is created",
            mount.claim
        );
        let finding = case
            .finding(
                RULE,
                Impact::Failure,
                case.at_mount(mount.source),
                "a first install waits for it for ever",
                label,
            )
            .assuming_if(!is_new, Assumption::FirstInstall);
        findings.push(
            Finding { is_permanent: false, ..finding }
                .help("make the claim a hook of the same phase with a lower weight, or run this hook later"),
        );
    }
}
