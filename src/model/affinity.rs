//! Node affinity, pod affinity and topology spread, as written.

use serde::Deserialize;

use super::{List, Number, Requirement, Selector, nullable};
use crate::text::Str;

pub const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
pub const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Affinity {
    #[serde(deserialize_with = "nullable")]
    pub node_affinity: NodeAffinity,
    #[serde(deserialize_with = "nullable")]
    pub pod_affinity: PodAffinity,
    #[serde(deserialize_with = "nullable")]
    pub pod_anti_affinity: PodAffinity,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct NodeAffinity {
    #[serde(
        rename = "requiredDuringSchedulingIgnoredDuringExecution",
        deserialize_with = "nullable"
    )]
    pub required: NodeTerms,
    #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
    pub preferred: List<NodePreference>,
}

impl NodeAffinity {
    /// The preference and expression that make the scheduler give up on the pod whenever it has nodes to compare.
    pub fn malformed_preference(&self) -> Option<(usize, usize)> {
        let is_malformed = |one: &Requirement| {
            one.is_malformed()
                || !one.has_placeholder()
                    && one
                        .values
                        .iter()
                        .any(|value| super::label_value(value).is_err())
        };
        let mut preferences = self.preferred.iter().enumerate();
        preferences.find_map(|(index, one)| {
            Some((
                index,
                one.preference
                    .match_expressions
                    .iter()
                    .position(is_malformed)?,
            ))
        })
    }
}

/// Alternatives. With no terms nothing is required.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct NodeTerms {
    #[serde(rename = "nodeSelectorTerms")]
    pub terms: List<NodeTerm>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeTerm {
    pub match_expressions: List<Requirement>,
    pub match_fields: List<Requirement>,
}

impl NodeTerm {
    /// An empty term matches no node.
    pub fn is_empty(&self) -> bool {
        self.match_expressions.is_empty() && self.match_fields.is_empty()
    }
}

impl std::fmt::Display for NodeTerm {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let requirements = self
            .match_expressions
            .iter()
            .chain(self.match_fields.iter());
        let requirements: Vec<_> = requirements.map(ToString::to_string).collect();
        f.write_str(&if self.is_empty() {
            "(an empty term)".into()
        } else {
            requirements.join(", ")
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct NodePreference {
    pub weight: Number,
    #[serde(deserialize_with = "nullable")]
    pub preference: NodeTerm,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct PodAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    pub required: List<PodTerm>,
    #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
    pub preferred: List<PodPreference>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodPreference {
    pub weight: Number,
    #[serde(deserialize_with = "nullable")]
    pub pod_affinity_term: PodTerm,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodTerm {
    pub label_selector: Option<Selector>,
    pub namespaces: List<Str>,
    pub namespace_selector: Option<Selector>,
    pub topology_key: Str,
    pub match_label_keys: List<Str>,
    pub mismatch_label_keys: List<Str>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spread {
    pub max_skew: Number,
    pub min_domains: Number,
    pub topology_key: Str,
    pub when_unsatisfiable: Str,
    pub label_selector: Option<Selector>,
    pub match_label_keys: List<Str>,
    pub node_affinity_policy: Str,
    pub node_taints_policy: Str,
}

impl Spread {
    pub fn is_hard(&self) -> bool {
        self.when_unsatisfiable == "DoNotSchedule"
    }

    pub fn honors_selectors(&self) -> bool {
        self.node_affinity_policy != "Ignore"
    }

    pub fn honors_taints(&self) -> bool {
        !self.node_taints_policy.is_empty() && self.node_taints_policy != "Ignore"
    }

    /// A placeholder restricts nothing.
    pub fn skew(&self) -> i64 {
        self.max_skew.known().unwrap_or(i32::MAX.into())
    }
}
