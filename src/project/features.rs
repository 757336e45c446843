//! The scheduling fields that only some versions of Kubernetes honour.

use super::gang;
use crate::model::{
    Controller, GENERIC_WORKLOAD, GangSource, IntOrPercent, PREFERRED, PodTerm, REQUIRED, Strategy,
    WORKLOAD_WITH_JOB, Workload,
};
use crate::source::{At, Field};

/// A row of Kubernetes' `pkg/features/kube_features.go`.
pub struct Feature {
    pub gate: &'static str,
    /// How a message names what the manifest uses.
    pub title: &'static str,
    /// The minor version whose API first has it.
    pub introduced: u16,
    /// The one from which the gate is on by default.
    pub enabled: Option<u16>,
    /// The first whose API no longer has it, and what to write there.
    pub removed: Option<(u16, &'static str)>,
    /// Where the workload uses it.
    pub find: fn(&Workload) -> Option<At>,
    /// With the gate off the API server drops a field, which this does to the model. A value, it refuses.
    pub drop: Option<fn(&mut Workload)>,
}

pub const FEATURES: &[Feature] = &[
    Feature {
        gate: "MatchLabelKeysInPodAffinity",
        title: "`matchLabelKeys` or `mismatchLabelKeys` in pod affinity",
        introduced: 29,
        enabled: Some(31),
        removed: None,
        find: find_label_keys,
        drop: Some(drop_label_keys),
    },
    Feature {
        gate: "MatchLabelKeysInPodTopologySpreadSelectorMerge",
        title: "spread constraints with one key in both `matchLabelKeys` and `labelSelector`",
        introduced: 34,
        enabled: Some(34),
        removed: None,
        find: find_key_in_both,
        drop: None,
    },
    Feature {
        gate: "PodLevelResources",
        title: "pod-level `resources`",
        introduced: 32,
        enabled: Some(34),
        removed: None,
        find: find_pod_resources,
        drop: Some(|workload| workload.spec.resources = Default::default()),
    },
    Feature {
        gate: "DynamicResourceAllocation",
        title: "`resourceClaims` with a `source`",
        introduced: 26,
        enabled: None,
        removed: Some((31, "move what it holds up one level")),
        find: find_claim_with_source,
        drop: Some(|workload| workload.spec.resource_claims.clear()),
    },
    Feature {
        gate: "DynamicResourceAllocation",
        title: "`resourceClaims` that name a claim directly",
        introduced: 31,
        enabled: Some(34),
        removed: None,
        find: find_direct_claim,
        drop: Some(|workload| workload.spec.resource_claims.clear()),
    },
    Feature {
        gate: "MaxUnavailableStatefulSet",
        title: "`maxUnavailable` in a StatefulSet",
        introduced: 24,
        enabled: Some(37),
        removed: None,
        find: find_max_unavailable,
        drop: Some(drop_max_unavailable),
    },
    Feature {
        gate: "TaintTolerationComparisonOperators",
        title: "the toleration operators Gt and Lt",
        introduced: 35,
        enabled: None,
        removed: None,
        find: find_comparison,
        drop: None,
    },
    Feature {
        gate: "StatefulSetRecreateStrategy",
        title: "the strategy Recreate in a StatefulSet",
        introduced: 37,
        enabled: None,
        removed: None,
        find: find_recreate,
        drop: None,
    },
    Feature {
        gate: GENERIC_WORKLOAD,
        title: "`workloadRef` in a pod",
        introduced: 35,
        enabled: None,
        removed: Some((36, "name a PodGroup in `schedulingGroup`")),
        find: |workload| find_gang(workload, |it| matches!(it, GangSource::WorkloadRef { .. })),
        drop: Some(keep_gang),
    },
    Feature {
        gate: GENERIC_WORKLOAD,
        title: "`schedulingGroup`",
        introduced: 36,
        enabled: None,
        removed: None,
        find: |workload| find_gang(workload, |it| matches!(it, GangSource::SchedulingGroup(_))),
        drop: Some(keep_gang),
    },
    Feature {
        gate: WORKLOAD_WITH_JOB,
        title: "`scheduling` in a Job",
        introduced: 37,
        enabled: None,
        removed: None,
        find: |workload| find_gang(workload, |it| *it == GangSource::Job),
        drop: Some(keep_gang),
    },
];

fn find_key_in_both(workload: &Workload) -> Option<At> {
    for (index, spread) in workload.spec.topology_spread_constraints.iter().enumerate() {
        let mut selected = spread
            .label_selector
            .iter()
            .flat_map(|selector| &selector.0);
        if selected.any(|requirement| spread.match_label_keys.contains(&requirement.key)) {
            let field = Field::of("topologySpreadConstraints").index(index);
            return Some(workload.at_spec(field.key("matchLabelKeys")));
        }
    }
    None
}

fn find_pod_resources(workload: &Workload) -> Option<At> {
    let is_set = workload.spec.resources != Default::default();
    is_set.then(|| workload.at_spec(Field::of("resources")))
}

fn find_claim_with_source(workload: &Workload) -> Option<At> {
    let claims = &workload.spec.resource_claims;
    let index = claims.iter().position(|claim| claim.source.is_some())?;
    Some(workload.at_spec(Field::of("resourceClaims").index(index).key("source")))
}

fn find_direct_claim(workload: &Workload) -> Option<At> {
    let claims = &workload.spec.resource_claims;
    let index = claims.iter().position(|claim| claim.source.is_none())?;
    Some(workload.at_spec(Field::of("resourceClaims").index(index)))
}

fn find_max_unavailable(workload: &Workload) -> Option<At> {
    match (&workload.controller, workload.strategy) {
        (Controller::StatefulSet(_), Strategy::RollingUpdate(update))
            if update.max_unavailable != IntOrPercent::Int(1) =>
        {
            Some(workload.at(Field::of(
                "spec.updateStrategy.rollingUpdate.maxUnavailable",
            )))
        }
        _ => None,
    }
}

fn drop_max_unavailable(workload: &mut Workload) {
    if let Strategy::RollingUpdate(update) = &mut workload.strategy {
        update.max_unavailable = IntOrPercent::Int(1);
    }
}

fn find_comparison(workload: &Workload) -> Option<At> {
    let mut tolerations = workload.spec.tolerations.iter();
    let index = tolerations.position(|one| one.operator == "Gt" || one.operator == "Lt")?;
    Some(workload.at_spec(Field::of("tolerations").index(index).key("operator")))
}

fn find_recreate(workload: &Workload) -> Option<At> {
    let recreates =
        workload.controller.is_stateful_set() && workload.strategy == Strategy::Recreate;
    recreates.then(|| workload.at(Field::of("spec.updateStrategy.type")))
}

fn find_gang(workload: &Workload, is_meant: fn(&GangSource) -> bool) -> Option<At> {
    let source = &workload.gang.as_ref()?.source;
    is_meant(source).then(|| gang::place(workload, source))
}

/// Whoever asks for a gang most likely has the gate on. A finding about the gang names that as its assumption.
fn keep_gang(_: &mut Workload) {}

pub fn find_label_keys(workload: &Workload) -> Option<At> {
    let key_in = |term: &PodTerm| {
        if !term.match_label_keys.is_empty() {
            Some("matchLabelKeys")
        } else if !term.mismatch_label_keys.is_empty() {
            Some("mismatchLabelKeys")
        } else {
            None
        }
    };
    let affinity = &workload.spec.affinity;
    for (name, terms) in [
        ("podAffinity", &affinity.pod_affinity),
        ("podAntiAffinity", &affinity.pod_anti_affinity),
    ] {
        let list = |list| Field::of("affinity").key(name).key(list);
        for (index, term) in terms.required.iter().enumerate() {
            if let Some(key) = key_in(term) {
                return Some(workload.at_spec(list(REQUIRED).index(index).key(key)));
            }
        }
        for (index, preference) in terms.preferred.iter().enumerate() {
            if let Some(key) = key_in(&preference.pod_affinity_term) {
                return Some(
                    workload.at_spec(list(PREFERRED).index(index).key("podAffinityTerm").key(key)),
                );
            }
        }
    }
    None
}

fn drop_label_keys(workload: &mut Workload) {
    let affinity = &mut workload.spec.affinity;
    for terms in [&mut affinity.pod_affinity, &mut affinity.pod_anti_affinity] {
        let preferred = terms
            .preferred
            .iter_mut()
            .map(|preference| &mut preference.pod_affinity_term);
        for term in terms.required.iter_mut().chain(preferred) {
            term.match_label_keys.clear();
            term.mismatch_label_keys.clear();
        }
    }
}
