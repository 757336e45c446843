//! The scheduling fields that only some versions of Kubernetes honour.
//!
//! Manifests are read while the cluster is, so this runs afterwards, on the modelled workloads.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Project;
use super::rules::{INEFFECTIVE_CONSTRAINT, INVALID_CONSTRAINT, UNKNOWN_FIELD};
use crate::diagnostic::{Finding, Impact};
use crate::model::{
    Controller, IntOrPercent, KubeVersion, PREFERRED, PodTerm, REQUIRED, Strategy, Workload,
};
use crate::source::{At, Field, Origin, Step};

/// A row of Kubernetes' `pkg/features/kube_features.go`.
struct Feature {
    gate: &'static str,
    /// How a message names what the manifest uses.
    title: &'static str,
    /// The minor version whose API first has it.
    introduced: u16,
    /// The one from which the gate is on by default.
    enabled: Option<u16>,
    /// The first whose API no longer has it.
    removed: Option<u16>,
    /// Where the workload uses it.
    find: fn(&Workload) -> Option<At>,
    /// With the gate off the API server drops a field, which this does to the model. A value, it refuses.
    drop: Option<fn(&mut Workload)>,
}

const FEATURES: &[Feature] = &[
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
        find: |workload| {
            let index = workload
                .spec
                .topology_spread_constraints
                .iter()
                .position(|spread| {
                    let mut selected = spread
                        .label_selector
                        .iter()
                        .flat_map(|selector| &selector.0);
                    selected.any(|requirement| spread.match_label_keys.contains(&requirement.key))
                })?;
            Some(
                workload.at_spec(
                    Field::of("topologySpreadConstraints")
                        .index(index)
                        .key("matchLabelKeys"),
                ),
            )
        },
        drop: None,
    },
    Feature {
        gate: "PodLevelResources",
        title: "pod-level `resources`",
        introduced: 32,
        enabled: Some(34),
        removed: None,
        find: |workload| {
            (workload.spec.resources != Default::default())
                .then(|| workload.at_spec(Field::of("resources")))
        },
        drop: Some(|workload| workload.spec.resources = Default::default()),
    },
    Feature {
        gate: "DynamicResourceAllocation",
        title: "`resourceClaims` with a `source`",
        introduced: 26,
        enabled: None,
        removed: Some(31),
        find: |workload| {
            let index = workload
                .spec
                .resource_claims
                .iter()
                .position(|claim| claim.source.is_some())?;
            Some(workload.at_spec(Field::of("resourceClaims").index(index).key("source")))
        },
        drop: Some(|workload| workload.spec.resource_claims.clear()),
    },
    Feature {
        gate: "DynamicResourceAllocation",
        title: "`resourceClaims` that name a claim directly",
        introduced: 31,
        enabled: Some(34),
        removed: None,
        find: |workload| {
            let index = workload
                .spec
                .resource_claims
                .iter()
                .position(|claim| claim.source.is_none())?;
            Some(workload.at_spec(Field::of("resourceClaims").index(index)))
        },
        drop: Some(|workload| workload.spec.resource_claims.clear()),
    },
    Feature {
        gate: "MaxUnavailableStatefulSet",
        title: "`maxUnavailable` in a StatefulSet",
        introduced: 24,
        enabled: Some(37),
        removed: None,
        find: |workload| match (&workload.controller, workload.strategy) {
            (Controller::StatefulSet(_), Strategy::RollingUpdate(update))
                if update.max_unavailable != IntOrPercent::Int(1) =>
            {
                Some(workload.at(Field::of(
                    "spec.updateStrategy.rollingUpdate.maxUnavailable",
                )))
            }
            _ => None,
        },
        drop: Some(|workload| {
            if let Strategy::RollingUpdate(update) = &mut workload.strategy {
                update.max_unavailable = IntOrPercent::Int(1);
            }
        }),
    },
    Feature {
        gate: "TaintTolerationComparisonOperators",
        title: "the toleration operators Gt and Lt",
        introduced: 35,
        enabled: None,
        removed: None,
        find: |workload| {
            let index = workload
                .spec
                .tolerations
                .iter()
                .position(|one| one.operator == "Gt" || one.operator == "Lt")?;
            Some(workload.at_spec(Field::of("tolerations").index(index).key("operator")))
        },
        drop: None,
    },
    Feature {
        gate: "StatefulSetRecreateStrategy",
        title: "the strategy Recreate in a StatefulSet",
        introduced: 37,
        enabled: None,
        removed: None,
        find: |workload| match (&workload.controller, workload.strategy) {
            (Controller::StatefulSet(_), Strategy::Recreate) => {
                Some(workload.at(Field::of("spec.updateStrategy.type")))
            }
            _ => None,
        },
        drop: None,
    },
];

/// The newest version that the table knows.
const NEWEST: KubeVersion = KubeVersion(37);

impl Project {
    /// Makes the workloads what an API server of this version would store, and reports what it refuses or drops.
    pub fn apply_version(&mut self, version: Option<KubeVersion>) {
        self.kube_version = version;
        let mut errors = FxHashMap::<Origin, Vec<usize>>::default();
        for (index, finding) in self
            .findings
            .iter()
            .enumerate()
            .filter(|(_, one)| one.is_proved())
        {
            errors
                .entry(finding.at.origin.clone())
                .or_default()
                .push(index);
        }
        let minor = version.unwrap_or(NEWEST).0;
        // By address, so that alternatives go on sharing a workload. The original is kept so that no address is reused.
        let mut changed = FxHashMap::<_, (Arc<Workload>, Arc<Workload>)>::default();
        for workload in self.units.iter_mut().flat_map(|unit| &mut unit.workloads) {
            if let Some((_, stored)) = changed.get(&Arc::as_ptr(workload)) {
                *workload = stored.clone();
                continue;
            }
            let errors = errors.get(&workload.origin).map_or(&[][..], Vec::as_slice);
            let is_unchecked = |index: &usize| {
                let Finding { rule, at, .. } = &self.findings[*index];
                *rule == INVALID_CONSTRAINT && checked_from(workload, &at.field) > minor
            };
            if workload.refused && (errors.is_empty() || !errors.iter().all(is_unchecked)) {
                continue;
            }
            let off = FEATURES.iter().filter(|feature| feature.is_off_in(version));
            let used: Vec<_> = off
                .filter_map(|feature| Some((feature, (feature.find)(workload)?)))
                .collect();
            if used.is_empty() && !workload.refused {
                continue;
            }
            if workload.refused {
                for index in errors {
                    let finding = &mut self.findings[*index];
                    let from = KubeVersion(checked_from(workload, &finding.at.field));
                    finding.impact = Impact::Flaw;
                    finding.headline += &format!(" from Kubernetes {from}");
                }
            }
            let mut stored = Workload {
                refused: false,
                ..Workload::clone(workload)
            };
            self.findings.extend(
                used.into_iter()
                    .map(|(feature, at)| feature.apply(&mut stored, at, version)),
            );
            let stored = Arc::new(stored);
            changed.insert(Arc::as_ptr(workload), (workload.clone(), stored.clone()));
            *workload = stored;
        }
    }
}

/// The first minor version that refuses a fault in this field. Earlier ones drop the field, or do not look at it.
fn checked_from(workload: &Workload, field: &Field) -> u16 {
    let has = |name: &str| {
        field
            .steps()
            .iter()
            .any(|step| matches!(step, Step::Key(key) if key == name))
    };
    // The scheduler passes over a term with such a value, so the pod can run only by another.
    let has_other_terms = workload.spec.affinity.node_affinity.required.terms.len() > 1;
    let lacks_selector = matches!(field.steps(), [.., Step::Key(key)] if key == "labelSelector")
        && find_label_keys(workload).is_some();
    if has("affinity") && (has("matchLabelKeys") || has("mismatchLabelKeys") || lacks_selector) {
        31
    } else if has("nodeSelectorTerms") && is_a_value(field) && has_other_terms {
        33
    } else if has("resourceClaims") || has("claims") {
        34
    } else {
        0
    }
}

fn is_a_value(field: &Field) -> bool {
    matches!(field.steps(), [.., Step::Key(key), Step::Index(_)] if key == "values")
}

impl Feature {
    /// An unknown version may have any gate on, but is unlikely to have what only the newest does.
    fn is_off_in(&self, version: Option<KubeVersion>) -> bool {
        match version {
            Some(version) => self.enabled.is_none_or(|enabled| version.0 < enabled),
            None => self.introduced == NEWEST.0,
        }
    }

    fn apply(&self, workload: &mut Workload, at: At, version: Option<KubeVersion>) -> Finding {
        let Self { gate, title, .. } = self;
        let introduced = KubeVersion(self.introduced);
        let lacking = version.filter(|version| {
            !(self.introduced..self.removed.unwrap_or(u16::MAX)).contains(&version.0)
        });
        // An operator may leave out what its cluster does not know.
        let is_refused = lacking.is_some() && !workload.controller.is_operator();
        let (rule, problem) = match (is_refused, self.drop) {
            (true, Some(_)) => (UNKNOWN_FIELD, "the API server would refuse it"),
            (true, None) => (INVALID_CONSTRAINT, "the API server would refuse it"),
            (false, Some(_)) => (
                INEFFECTIVE_CONSTRAINT,
                "has a field that the API server drops",
            ),
            (false, None) => (INVALID_CONSTRAINT, "the API server may refuse it"),
        };
        let label = match (lacking, version) {
            (Some(version), _) => format!("Kubernetes {version} does not have {title}"),
            (None, Some(version)) => {
                format!("Kubernetes {version} has {title} only with the feature gate {gate}")
            }
            (None, None) => format!(
                "Kubernetes has {title} only with the feature gate {gate}, new in {introduced}"
            ),
        };
        let impact = if is_refused {
            Impact::Failure
        } else {
            Impact::Flaw
        };
        let mut finding = Finding::about(workload, rule, impact, at, problem, label).help(
            match (self.enabled, self.removed) {
                (_, Some(minor)) => format!(
                    "{} replaced it: move what it holds up one level",
                    KubeVersion(minor)
                ),
                (Some(minor), None) => {
                    format!(
                        "remove it, or upgrade: it works by default from {}",
                        KubeVersion(minor)
                    )
                }
                (None, None) => format!("remove it: up to {NEWEST}, no version has it by default"),
            },
        );
        if version.is_some() {
            finding =
                finding.help("if the cluster is of another version, give it with --kube-version");
        }
        workload.refused |= is_refused;
        if let Some(drop) = self.drop {
            drop(workload);
        }
        finding
    }
}

fn find_label_keys(workload: &Workload) -> Option<At> {
    let key_in = |term: &PodTerm| match (
        term.match_label_keys.first(),
        term.mismatch_label_keys.first(),
    ) {
        (Some(_), _) => Some("matchLabelKeys"),
        (None, Some(_)) => Some("mismatchLabelKeys"),
        (None, None) => None,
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
