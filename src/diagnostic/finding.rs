//! What a rule reports.

use super::{Edit, Fix, Gravity, ReplicaCount, Rule, Safety, Severity};
use crate::model::Workload;
use crate::source::At;

/// Every text may hold users' words; formats escape them.
#[derive(Clone, Debug)]
pub struct Finding {
    pub rule: Rule,
    pub severity: Severity,
    /// The id of the workload, or of the other object, that is at fault.
    pub workload: Option<String>,
    /// One line: "Deployment ml/trainer: 0 of 2 replicas can run".
    pub headline: String,
    /// The field to change.
    pub at: At,
    /// One line that stands under that field: the cause, with its arithmetic.
    pub label: String,
    /// The change to make; may have several lines.
    pub help: Option<String>,
    /// The part of the help that is untried, and gives way to remedies where some are found.
    pub advice: Option<String>,
    pub related: Vec<(At, String)>,
    pub fix: Option<Fix>,
    /// Neither less load, another order of applying nor the cluster's own scaling can cure it.
    pub lasting: bool,
    /// It says why replicas of its workload are left without a node.
    pub strands: bool,
    /// Set for such a finding once its rule has run.
    pub counts: Option<ReplicaCount>,
    /// It says why its workload cannot scale to this maximum of its autoscaler.
    pub autoscaler_maximum: Option<u64>,
}

impl Finding {
    pub fn new(rule: Rule, severity: Severity, at: At, headline: String, label: String) -> Self {
        let (workload, help, related, fix) = (None, None, Vec::new(), None);
        Self {
            rule,
            severity,
            workload,
            headline,
            at,
            label,
            help,
            related,
            fix,
            lasting: true,
            strands: false,
            counts: None,
            advice: None,
            autoscaler_maximum: None,
        }
    }

    /// A finding whose headline begins with the workload's name.
    pub fn about(
        workload: &Workload,
        rule: Rule,
        severity: Severity,
        at: At,
        problem: &str,
        label: String,
    ) -> Self {
        let headline = format!("{}: {problem}", workload.title());
        Self {
            workload: Some(workload.id()),
            ..Self::new(rule, severity, at, headline, label)
        }
    }

    pub fn gravity(&self) -> Gravity {
        Gravity {
            severity: self.severity,
            counts: self.counts,
        }
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(match self.help.take() {
            Some(earlier) => format!("{earlier}\n{}", help.into()),
            None => help.into(),
        });
        self
    }

    pub fn advise(self, advice: impl Into<String>) -> Self {
        let advice = advice.into();
        Self {
            advice: Some(advice.clone()),
            ..self.help(advice)
        }
    }

    pub fn related(mut self, at: At, label: impl Into<String>) -> Self {
        self.related.push((at, label.into()));
        self
    }

    pub fn fix(self, safety: Safety, at: At, edit: Edit) -> Self {
        Self {
            fix: Some(Fix { safety, at, edit }),
            ..self
        }
    }
}
