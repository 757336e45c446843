//! What makes two findings the same one: in a run, across runs, and before and after a change.

use super::{Finding, Rule, fingerprint, paths};

/// It holds no line number and no arithmetic, so it outlasts edits elsewhere and changes in the cluster.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Identity {
    pub rule: Rule,
    /// The file that is at fault, as the user named it.
    pub file: String,
    pub workload: Option<String>,
    /// The path of the field within its object.
    pub field: String,
}

impl Identity {
    /// A finding that has not been located yet is taken to be in the file of its object.
    pub fn of(finding: &Finding) -> Self {
        Self {
            rule: finding.rule.clone(),
            file: finding.at.origin.file().into(),
            workload: finding.workload.clone(),
            field: finding.at.field.to_string(),
        }
    }

    /// Code hosts store this, so it must stay the same from one release to the next.
    pub fn fingerprint(&self) -> String {
        let workload = self.workload.as_deref().unwrap_or_default();
        fingerprint::of(&[
            &self.rule.name,
            &paths::from_here(&self.file),
            workload,
            &self.field,
        ])
    }

    /// The field with `tolerations[2].key` as `tolerations[].key`, which holds when a patch or an edit moves an item.
    pub fn field_without_positions(&self) -> String {
        let mut parts = self.field.split_inclusive('[');
        let first = parts.next().unwrap_or_default();
        let rest = parts.map(|part| part.trim_start_matches(|c: char| c.is_ascii_digit()));
        [first].into_iter().chain(rest).collect()
    }
}
