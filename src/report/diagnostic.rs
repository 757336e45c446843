//! A finding whose field paths have become places in files.

use std::cmp::Reverse;
use std::hash::Hasher;
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use rayon::prelude::*;

use super::excerpt;
use crate::lint::{Finding, Safety, Severity};
use crate::source::{At, Place};
use crate::text::Str;

#[derive(Clone, Debug)]
pub struct Diagnostic {
    pub rule: Str,
    pub severity: Severity,
    pub workload: Option<String>,
    pub headline: String,
    pub label: String,
    pub help: Option<String>,
    /// Its excerpt, like those of `related`, is already short and printable.
    pub place: Place,
    pub related: Vec<(Place, String)>,
    /// The path of the field within its object.
    pub field: String,
    /// Names the finding across runs: it holds no line number and no arithmetic.
    pub fingerprint: String,
    pub fix: Option<Safety>,
    /// The config's target that it was found in, where there are several.
    pub target: Option<String>,
}

impl Diagnostic {
    pub fn of(finding: &Finding) -> Self {
        let place = locate(&finding.at);
        let field = finding.at.field.to_string();
        let workload = finding.workload.as_deref().unwrap_or_default();
        Self {
            rule: finding.rule.clone(),
            severity: finding.severity,
            workload: finding.workload.clone(),
            headline: finding.headline.clone(),
            label: finding.label.clone(),
            help: finding.help.clone(),
            related: finding.related.iter().map(|(at, label)| (locate(at), label.clone())).collect(),
            fingerprint: stable_hash(&[&finding.rule, &portable_path(&place.file), workload, &field]),
            fix: finding.fix.as_ref().map(|fix| fix.safety),
            target: None,
            place,
            field,
        }
    }

    pub fn all(findings: &[Finding]) -> Vec<Self> {
        let mut diagnostics: Vec<_> = findings.par_iter().map(Self::of).collect();
        sort(&mut diagnostics);
        diagnostics
    }

    /// The headline, with the target where there is one.
    pub fn title(&self) -> String {
        match &self.target {
            Some(target) => format!("{} (in {target})", self.headline),
            None => self.headline.clone(),
        }
    }

    /// The headline and the cause, as one sentence.
    pub fn message(&self) -> String {
        if self.label.is_empty() { self.title() } else { format!("{}: {}", self.title(), self.label) }
    }
}

/// By place, the gravest first; the remaining keys make the order independent of the order found.
pub fn sort(diagnostics: &mut [Diagnostic]) {
    fn key(diagnostic: &Diagnostic) -> impl Ord {
        let Diagnostic { place, severity, rule, workload, target, headline, label, .. } = diagnostic;
        (&place.file, place.line, place.column, Reverse(severity), rule, workload, target, headline, label)
    }
    diagnostics.sort_by(|left, right| key(left).cmp(&key(right)));
}

fn locate(at: &At) -> Place {
    let mut place = at.locate();
    place.excerpt = excerpt::tidy(&place.excerpt);
    place
}

/// FNV-1a, which unlike the standard hasher is the same in every version and on every machine.
pub(super) fn stable_hash(parts: &[&str]) -> String {
    let mut hasher = fnv::FnvHasher::default();
    for part in parts {
        hasher.write(part.as_bytes());
        hasher.write(&[0xff]);
    }
    format!("{:016x}", hasher.finish())
}

/// A path as a code host wants it: relative to the working directory where it lies within, with `/` and no `./`.
pub(super) fn portable_path(file: &str) -> String {
    static HERE: LazyLock<PathBuf> = LazyLock::new(|| std::env::current_dir().unwrap_or_default());
    let path = Path::new(file);
    let mut plain = PathBuf::new();
    for part in path.strip_prefix(&*HERE).unwrap_or(path).components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if plain.file_name().is_some() => _ = plain.pop(),
            _ => plain.push(part),
        }
    }
    plain.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_path_is_one_path() {
        let absolute = std::env::current_dir().unwrap().join("k8s/web.yaml");
        for spelling in ["k8s/web.yaml", "./k8s//web.yaml", "k8s/prod/../web.yaml", absolute.to_str().unwrap()] {
            assert_eq!(portable_path(spelling), "k8s/web.yaml");
        }
        assert_eq!(portable_path("../../web.yaml"), "../../web.yaml");
    }

    #[test]
    fn parts_of_a_hash_do_not_run_together() {
        assert_ne!(stable_hash(&["ab", "c"]), stable_hash(&["a", "bc"]));
    }
}
