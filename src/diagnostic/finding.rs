//! What a rule reports, and how grave that is.

use super::{Assumption, Edit, Fix, Gravity, ReplicaCount, Rule, Safety, Severity, wording};
use crate::model::Workload;
use crate::source::At;

/// What a finding means for its subject, if all that it assumes is so.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Impact {
    /// It cannot be built or applied, some replica cannot run, or an update cannot finish.
    Failure,
    /// It does nothing, is deprecated, went unchecked, or invites trouble later.
    Flaw,
    Advice,
}

/// It reads as a compiler's diagnostic does: a headline, a label at the field, notes, and help.
/// Every text may hold users' words; formats escape them.
#[derive(Clone, Debug)]
pub struct Finding {
    pub rule: Rule,
    pub impact: Impact,
    /// All that it rests on and the input does not show.
    pub assumptions: Vec<Assumption>,
    /// The severity that the config gives its rule.
    pub configured: Option<Severity>,
    /// The id of the workload, or of the other object, that is at fault.
    pub workload: Option<String>,
    /// One line: "Deployment ml/trainer: 0 of 2 replicas can run".
    pub headline: String,
    /// The field to change.
    pub at: At,
    /// A field that is likelier to be changed than `at`, and leads the report. `at` still identifies the finding.
    pub shown_at: Option<At>,
    /// One short clause that stands under that field, and says what is wrong with it.
    pub label: String,
    /// The arithmetic and the context, one fact to a note.
    pub notes: Vec<String>,
    /// The change to make; may have several lines.
    pub help: Option<String>,
    /// The part of the help that is untried, and gives way to remedies where some are found.
    pub advice: Option<String>,
    pub related: Vec<(At, String)>,
    pub fix: Option<Fix>,
    /// Neither less load, another order of applying nor the cluster's own scaling can cure it.
    pub is_permanent: bool,
    /// It says why replicas of its workload are left without a node.
    pub explains_missing_replicas: bool,
    /// Set for such a finding once its rule has run.
    pub counts: Option<ReplicaCount>,
    /// It says why its workload cannot scale to this maximum of its autoscaler.
    pub autoscaler_maximum: Option<u64>,
}

impl Finding {
    pub fn new(rule: Rule, impact: Impact, at: At, headline: String, label: String) -> Self {
        Self {
            rule,
            impact,
            assumptions: Vec::new(),
            configured: None,
            workload: None,
            headline,
            at,
            shown_at: None,
            label,
            notes: Vec::new(),
            help: None,
            advice: None,
            related: Vec::new(),
            fix: None,
            is_permanent: true,
            explains_missing_replicas: false,
            counts: None,
            autoscaler_maximum: None,
        }
    }

    /// A finding whose headline begins with the workload's name.
    pub fn about(
        workload: &Workload,
        rule: Rule,
        impact: Impact,
        at: At,
        problem: &str,
        label: String,
    ) -> Self {
        let headline = format!("{}: {problem}", workload.title());
        Self {
            workload: Some(workload.id()),
            ..Self::new(rule, impact, at, headline, label)
        }
    }

    /// The one place where a severity is decided. An error is a failure that assumes nothing.
    pub fn severity(&self) -> Severity {
        let derived = match self.impact {
            Impact::Failure if self.assumptions.is_empty() => Severity::Error,
            Impact::Failure | Impact::Flaw => Severity::Warning,
            Impact::Advice => Severity::Note,
        };
        // Whoever sets a rule's severity means its faults, and not the advice that it gives on the side.
        let is_aside = derived == Severity::Note && self.rule.severity > Severity::Note;
        match self.configured {
            Some(configured) if !is_aside => configured,
            _ => derived,
        }
    }

    /// Whether it is a failure in every order, whatever the input does not show. The config has no say in this.
    pub fn is_proved(&self) -> bool {
        self.impact == Impact::Failure && self.assumptions.is_empty()
    }

    pub fn gravity(&self) -> Gravity {
        Gravity {
            severity: self.severity(),
            counts: self.counts,
        }
    }

    /// The label and the notes, as one sentence.
    pub fn cause(&self) -> String {
        wording::cause(&self.label, &self.notes)
    }

    /// The help, with a line for each assumption.
    #[cfg(feature = "live")]
    pub fn full_help(&self) -> String {
        let doubts = wording::doubts(self.severity(), &self.assumptions);
        wording::help(self.help.as_deref(), &doubts)
    }

    pub fn assuming(mut self, assumption: Assumption) -> Self {
        if !self.assumptions.contains(&assumption) {
            self.assumptions.push(assumption);
        }
        self
    }

    pub fn assuming_if(self, applies: bool, assumption: Assumption) -> Self {
        if applies {
            self.assuming(assumption)
        } else {
            self
        }
    }

    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    /// Puts it another way. What its label said becomes the first note.
    pub fn relabel(mut self, label: impl Into<String>) -> Self {
        let former = std::mem::replace(&mut self.label, label.into());
        self.notes.insert(0, former);
        self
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
