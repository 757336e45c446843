//! The parts of a finding, run together for the formats that have one field for its cause and one for its help.

use itertools::Itertools;

use super::{Assumption, Severity};

/// The label and then the notes, as one sentence.
pub fn cause(label: &str, notes: &[String]) -> String {
    std::iter::once(label)
        .chain(notes.iter().map(String::as_str))
        .filter(|part| !part.is_empty())
        .join("; ")
}

/// A line for each assumption.
pub fn doubts(severity: Severity, assumptions: &[Assumption]) -> Vec<String> {
    // The config may make an error of what is not proved.
    let lead = match severity {
        Severity::Error => "not certain",
        Severity::Warning | Severity::Note => "not an error",
    };
    assumptions
        .iter()
        .map(|assumption| format!("{lead}, as {}", assumption.caveat().message))
        .collect()
}

/// The help, and then the doubts.
pub fn help(help: Option<&str>, doubts: &[String]) -> String {
    help.into_iter()
        .chain(doubts.iter().map(String::as_str))
        .join("\n")
}
