//! How much to say, and in what colours.

use std::env;
use std::fmt::Display;
use std::io::IsTerminal;

use miette::GraphicalTheme;
use owo_colors::Style as Ink;
use textwrap::{Options, WordSeparator, WordSplitter};

use super::{Diagnostic, escape};
use crate::diagnostic::Severity;
use crate::source::Place;

pub const BOLD: Ink = Ink::new().bold();
pub const DIM: Ink = Ink::new().dimmed();
pub const GOOD: Ink = Ink::new().green().bold();
pub const HELP: Ink = Ink::new().cyan();

/// Text is never wrapped narrower than this.
const NARROWEST: usize = 30;

#[derive(Clone, Copy, Debug, Default)]
pub struct Style {
    pub colour: bool,
    pub verbose: bool,
    /// The terminal's columns. Text is wrapped only for a terminal, so that a log can be searched.
    pub width: Option<usize>,
}

impl Style {
    /// Colour goes only to a terminal that shows it, and never under `NO_COLOR`.
    pub fn for_stream(stream: &impl IsTerminal, verbose: bool) -> Self {
        let refused = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        let dumb = env::var_os("TERM").is_some_and(|value| value == "dumb");
        let size = stream
            .is_terminal()
            .then(terminal_size::terminal_size)
            .flatten();
        Self {
            colour: stream.is_terminal() && !refused && !dumb,
            verbose,
            width: size.map(|(width, _)| width.0.into()),
        }
    }

    pub(super) fn paint<T: Display>(self, ink: Ink, text: T) -> impl Display {
        (if self.colour { ink } else { Ink::new() }).style(text)
    }

    /// `error[missing-toleration]`.
    pub(super) fn tag(self, diagnostic: &Diagnostic) -> impl Display {
        let tag = format!(
            "{}[{}]",
            diagnostic.severity.name(),
            escape::line(&diagnostic.rule.name)
        );
        self.paint(ink(diagnostic.severity), tag)
    }

    pub(super) fn theme(self, severity: Severity) -> GraphicalTheme {
        let mut theme = GraphicalTheme::unicode_nocolor();
        // The heading names the severity.
        theme.characters.error.clear();
        if self.colour {
            theme.styles.highlights = vec![ink(severity)];
            theme.styles.linum = DIM;
            theme.styles.link = HELP;
        }
        theme
    }

    /// A line, broken to fit what the terminal has left beside `margin` columns. It breaks only at spaces, so that
    /// names stay whole. An indented line is YAML or a command, and stays as it is.
    pub(super) fn wrap(self, line: &str, margin: usize) -> Vec<String> {
        let Some(width) = self.width else {
            return vec![line.into()];
        };
        if line.starts_with(' ') {
            return vec![line.into()];
        }
        let options = Options::new(width.saturating_sub(margin).max(NARROWEST))
            .subsequent_indent(if line.starts_with("- ") { "  " } else { "" })
            .break_words(false)
            .word_separator(WordSeparator::AsciiSpace)
            .word_splitter(WordSplitter::NoHyphenation);
        textwrap::wrap(line, options)
            .into_iter()
            .map(String::from)
            .collect()
    }

    /// How many of something to list: `usual`, or all with `--verbose`.
    pub(super) fn limit(self, usual: usize) -> usize {
        if self.verbose { usize::MAX } else { usual }
    }
}

pub fn ink(severity: Severity) -> Ink {
    match severity {
        Severity::Error => BOLD.red(),
        Severity::Warning => BOLD.yellow(),
        Severity::Note => BOLD.cyan(),
    }
}

/// `k8s/trainer.yaml:18:9`.
pub fn position(place: &Place) -> String {
    format!(
        "{}:{}:{}",
        escape::line(&place.file),
        place.line,
        place.column
    )
}
