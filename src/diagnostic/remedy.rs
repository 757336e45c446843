//! A change that was tried, and cures a finding.

use serde::Serialize;

use crate::source::{Field, Step};
use crate::text::Str;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Remedy {
    #[serde(flatten)]
    pub kind: RemedyKind,
    /// What to do, as an order. It may have several lines.
    pub message: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<FieldChange>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum RemedyKind {
    AddNodes { count: u64, nodes: Vec<NodesLike> },
    PoolLimit,
    PriorityClass,
    Quota,
    Replicas,
    Request,
    Spread,
    Strategy,
    Toleration,
}

/// So many new nodes, with the labels, taints and size of one that exists.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct NodesLike {
    pub like: Str,
    pub count: u64,
}

/// A field of an object, and its new value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct FieldChange {
    /// `Deployment/shop/web`.
    pub object: String,
    /// A JSON Pointer, whose parents may be missing.
    pub path: String,
    pub value: serde_json::Value,
}

impl FieldChange {
    pub fn new(object: String, field: &Field, value: impl Into<serde_json::Value>) -> Self {
        let token = |step: &Step| match step {
            Step::Key(key) => format!("/{}", key.replace('~', "~0").replace('/', "~1")),
            Step::Index(index) => format!("/{index}"),
        };
        Self {
            object,
            path: field.steps().iter().map(token).collect(),
            value: value.into(),
        }
    }
}

/// The remedies as lines of help. `None` where there are none.
pub fn as_help(remedies: &[Remedy]) -> Option<String> {
    match remedies {
        [] => None,
        [only] => Some(only.message.clone()),
        _ => {
            let items = remedies
                .iter()
                .map(|remedy| format!("\n- {}", remedy.message.replace('\n', "\n  ")));
            Some(format!(
                "any one of these cures it:{}",
                items.collect::<String>()
            ))
        }
    }
}
