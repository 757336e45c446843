//! A rule, and the severities of its findings.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize, Serializer};

use crate::text::Str;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Note,
    Warning,
    Error,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}

/// A built-in rule, or a user's policy. Two rules are the same if their names are.
#[derive(Clone, Debug)]
pub struct Rule {
    pub name: Str,
    /// What its findings usually come to. Each has its own, by `Finding::severity`.
    pub severity: Severity,
    pub needs: Needs,
    #[cfg_attr(
        not(feature = "live"),
        expect(dead_code, reason = "only the webhook reads it")
    )]
    pub webhook: Webhook,
    pub summary: &'static str,
    /// Markdown. A policy has none.
    pub page: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Needs {
    Manifests,
    Snapshot,
}

/// What the webhook's `enforce` mode does with one of the rule's lasting errors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Webhook {
    MayDeny,
    OnlyWarns,
}

/// A built-in rule, with its page from `rules/`.
macro_rules! rule {
    (name: $name:literal, severity: $severity:ident, needs: $needs:ident, webhook: $webhook:ident, summary: $summary:literal,) => {
        $crate::diagnostic::Rule {
            name: $crate::text::Str::constant($name),
            severity: $crate::diagnostic::Severity::$severity,
            needs: $crate::diagnostic::Needs::$needs,
            webhook: $crate::diagnostic::Webhook::$webhook,
            summary: $summary,
            page: Some(include_str!(concat!(
                env!("CARGO_MANIFEST_DIR"),
                "/rules/",
                $name,
                ".md"
            ))),
        }
    };
}
pub(crate) use rule;

impl Rule {
    pub fn of_policy(name: &Str, severity: Severity) -> Self {
        let summary = "A policy from the project's afflint configuration";
        Self {
            name: name.clone(),
            severity,
            needs: Needs::Manifests,
            webhook: Webhook::MayDeny,
            summary,
            page: None,
        }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.fmt(f)
    }
}

impl Serialize for Rule {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.name.serialize(serializer)
    }
}

impl PartialEq for Rule {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Rule {}

impl Ord for Rule {
    fn cmp(&self, other: &Self) -> Ordering {
        self.name.cmp(&other.name)
    }
}

impl PartialOrd for Rule {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Rule {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}
