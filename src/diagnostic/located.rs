//! A finding whose field paths have become places in files.

use std::cmp::Reverse;

use super::{
    Assumption, Finding, Gravity, Identity, Remedy, ReplicaCount, Rule, Safety, Severity, escape,
    paths, remedy, wording,
};
use crate::source::{At, Place};

const TEMPLATE: &str = "the template that uses it";

#[derive(Clone, Debug)]
pub struct Diagnostic {
    pub rule: Rule,
    pub severity: Severity,
    pub workload: Option<String>,
    pub headline: String,
    pub label: String,
    pub notes: Vec<String>,
    pub assumptions: Vec<Assumption>,
    pub help: Option<String>,
    /// See [`Finding::advice`].
    pub advice: Option<String>,
    pub remedies: Vec<Remedy>,
    /// Its excerpt, like those of `related`, is already printable.
    pub place: Place,
    pub related: Vec<(Place, String)>,
    /// The path of the field within its object.
    pub field: String,
    /// The file that holds that field.
    pub field_file: String,
    /// The file of its object: a manifest, or else what renders it, which tells one overlay from another.
    pub source: String,
    pub counts: Option<ReplicaCount>,
    pub fix: Option<Safety>,
    /// The config's target that it was found in, where there are several.
    pub target: Option<String>,
}

impl Diagnostic {
    pub fn of(finding: &Finding) -> Self {
        let at = finding.shown_at.as_ref().unwrap_or(&finding.at);
        let place = locate(at);
        let field_file = match finding.shown_at {
            Some(_) => finding.at.locate().file,
            None => place.file.clone(),
        };
        let field = finding.at.field.to_string();
        let mut related: Vec<_> = finding
            .related
            .iter()
            .map(|(at, label)| (locate(at), label.clone()))
            .collect();
        let template = at
            .template_line()
            .filter(|template| template.file != place.file);
        related.extend(template.map(|template| (printable(template), TEMPLATE.into())));
        Self {
            rule: finding.rule.clone(),
            severity: finding.severity(),
            workload: finding.workload.clone(),
            headline: finding.headline.clone(),
            label: finding.label.clone(),
            notes: finding.notes.clone(),
            assumptions: finding.assumptions.clone(),
            help: finding.help.clone(),
            advice: finding.advice.clone(),
            remedies: Vec::new(),
            related,
            fix: finding
                .fix
                .as_ref()
                .filter(|fix| fix.at.origin.text_on_disk().is_some())
                .map(|fix| fix.safety),
            target: None,
            source: finding.at.origin.file().into(),
            counts: finding.counts,
            place,
            field,
            field_file,
        }
    }

    /// Puts its remedies into its help, in place of the advice that was not tried.
    pub fn offer_remedies(&mut self) {
        let Some(remedies) = remedy::as_help(&self.remedies) else {
            return;
        };
        self.help = Some(match (self.help.take(), self.advice.take()) {
            (Some(help), Some(advice)) if help.contains(&advice) => {
                help.replacen(&advice, &remedies, 1)
            }
            (Some(help), _) if self.remedies.len() == 1 => {
                format!("{help}\nthis cures it: {remedies}")
            }
            (Some(help), _) => format!("{help}\n{remedies}"),
            (None, _) => remedies,
        });
    }

    pub fn relate(&mut self, at: &At, label: String) {
        self.related.push((locate(at), label));
    }

    /// Its present place becomes the first related one, under `label`.
    pub fn move_to(&mut self, at: &At, label: &str) {
        let former = std::mem::replace(&mut self.place, locate(at));
        self.related.insert(0, (former, label.into()));
        self.field = at.field.to_string();
        self.field_file = self.place.file.clone();
    }

    pub fn identity(&self) -> Identity {
        Identity {
            rule: self.rule.clone(),
            file: self.field_file.clone(),
            workload: self.workload.clone(),
            field: self.field.clone(),
        }
    }

    /// The file of the Helm template, where the finding stands at a value.
    pub fn template_file(&self) -> Option<&String> {
        self.related
            .iter()
            .find(|(_, label)| label == TEMPLATE)
            .map(|(place, _)| &place.file)
    }

    pub fn gravity(&self) -> Gravity {
        Gravity {
            severity: self.severity,
            counts: self.counts,
        }
    }

    /// The headline, with the target where there is one.
    pub fn title(&self) -> String {
        match &self.target {
            Some(target) => format!("{} (in {target})", self.headline),
            None => self.headline.clone(),
        }
    }

    /// The label and the notes, as one sentence.
    pub fn cause(&self) -> String {
        wording::cause(&self.label, &self.notes)
    }

    /// The headline and the cause, as one sentence.
    pub fn message(&self) -> String {
        match self.cause() {
            cause if cause.is_empty() => self.title(),
            cause => format!("{}: {cause}", self.title()),
        }
    }

    pub fn holds_in_every_order(&self) -> bool {
        !self.assumptions.contains(&Assumption::Order)
    }

    /// What stands between the source and the help: the notes, and then why it is not an error.
    pub fn footnotes(&self) -> Vec<String> {
        let doubts = wording::doubts(self.severity, &self.assumptions);
        [self.notes.clone(), doubts].concat()
    }

    /// The help, with a line for each assumption.
    pub fn full_help(&self) -> String {
        let doubts = wording::doubts(self.severity, &self.assumptions);
        wording::help(self.help.as_deref(), &doubts)
    }

    /// The message, the related places and the help, as printable lines for a format that shows no source.
    pub fn in_full(&self) -> String {
        let mut lines = vec![escape::line(&self.message())];
        for (place, label) in &self.related {
            let file = paths::from_checkout(&place.file);
            lines.push(escape::line(&format!("{file}:{}: {label}", place.line)));
        }
        let help = self.full_help();
        if !help.is_empty() {
            lines.extend(escape::lines(&format!("help: {help}")));
        }
        lines.join("\n")
    }
}

/// By place, the gravest first; the remaining keys make the order independent of the order found.
pub fn sort(diagnostics: &mut [Diagnostic]) {
    fn key(diagnostic: &Diagnostic) -> impl Ord {
        let Diagnostic {
            place,
            severity,
            rule,
            workload,
            target,
            headline,
            label,
            notes,
            ..
        } = diagnostic;
        (
            &place.file,
            place.line,
            place.column,
            Reverse(severity),
            rule,
            workload,
            target,
            headline,
            label,
            notes,
        )
    }
    diagnostics.sort_by(|left, right| key(left).cmp(&key(right)));
}

fn locate(at: &At) -> Place {
    printable(at.locate())
}

fn printable(mut place: Place) -> Place {
    place.excerpt = escape::excerpt(&place.excerpt);
    place
}
