//! The usual mistakes behind a syntax error, which a parser's own message seldom names.

use std::sync::Arc;

use super::file::File;
use super::yaml::SyntaxError;
use super::{Field, Origin, Problem, ProblemKind, lookalike};

pub fn syntax_problem(file: &Arc<File>, error: SyntaxError) -> Problem {
    // An error at the very end is about the last thing written.
    let last = file
        .text
        .trim_end_matches(['\n', '\r'])
        .len()
        .saturating_sub(1);
    let start = file.text.floor_char_boundary(error.offset.min(last));
    let at = Origin::spot(file, start..start + 1).at(Field::default());
    let problem = Problem::new(ProblemKind::Parse, at, error.message);
    if error.past_limit {
        return problem;
    }
    let advised = || Problem {
        help: advice(file, start).map(String::from),
        ..problem
    };
    lookalike::near(file, error.offset).unwrap_or_else(advised)
}

/// The same in a few words, for a text whose errors are no findings, such as a snapshot or the config.
pub fn likely_mistake(text: &str, offset: usize) -> Option<String> {
    let file = Arc::new(File::new("", text.to_owned()));
    let Problem {
        kind,
        at,
        message,
        help,
    } = syntax_problem(&file, SyntaxError::new(offset, ""));
    match kind {
        ProblemKind::Lookalike => Some(format!(
            "on line {}, {message}; {}",
            at.locate().line,
            help?
        )),
        _ => help,
    }
}

fn advice(file: &File, offset: usize) -> Option<&'static str> {
    let line = file.line(file.line_of(offset));
    if line.starts_with("```") {
        Some("delete the lines of backticks, which are Markdown")
    } else if file.text.trim_start().starts_with("//") || line.trim_start().starts_with("//") {
        Some("delete the `//` comment; JSON has none, and those of YAML start with `#`")
    } else if line.contains("{{") {
        Some(
            "quote a value that starts with `{{`; if this is a template, render it first or exclude it",
        )
    } else if line.trim_start_matches([' ', '-']).starts_with('\t') {
        Some("indent with spaces, not tabs")
    } else {
        None
    }
}
