//! ResourceQuota.

use serde::Deserialize;

use super::{Labels, List, Operator, Quantities, Quantity, nullable};
use crate::text::Str;

#[derive(Clone, Debug, Default)]
pub struct ResourceQuota {
    pub name: Str,
    pub namespace: Str,
    /// By the names that a quota uses: `cpu`, `requests.cpu`, `limits.memory`, `pods`. A placeholder is left out.
    pub hard: Quantities,
    /// What the quota controller last counted. Empty in a manifest.
    pub used: Quantities,
    /// The quota covers the pods that meet all of these. An entry of `scopes` is one with the operator `Exists`.
    pub scopes: Vec<ScopeRequirement>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ScopeRequirement {
    pub scope_name: Str,
    pub operator: Operator,
    pub values: List<Str>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct QuotaSpec {
    hard: Labels,
    scopes: List<Str>,
    #[serde(deserialize_with = "nullable")]
    scope_selector: ScopeSelector,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ScopeSelector {
    match_expressions: List<ScopeRequirement>,
}

impl ResourceQuota {
    pub(super) fn new(name: Str, namespace: Str, spec: QuotaSpec, used: Labels) -> Self {
        let exists = |scope_name| ScopeRequirement {
            scope_name,
            operator: Operator::Exists,
            values: List::default(),
        };
        let scopes = spec
            .scopes
            .0
            .into_iter()
            .map(exists)
            .chain(spec.scope_selector.match_expressions.0)
            .collect();
        // A placeholder would read as zero, and a limit of zero refuses every pod.
        let known = spec
            .hard
            .iter()
            .filter(|(_, text)| text.parse::<Quantity>().is_ok());
        let hard: Labels = known
            .map(|(resource, text)| (resource.clone(), text.clone()))
            .collect();
        Self {
            name,
            namespace,
            hard: hard.into(),
            used: used.into(),
            scopes,
        }
    }
}
