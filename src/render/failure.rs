//! Why something gave no manifests, in words that hold no secret.

use std::io;
use std::path::PathBuf;

use crate::git;
use crate::source::{At, Problem};

const LONGEST_MESSAGE: usize = 400;

#[derive(Clone, Default)]
pub struct Failure {
    pub message: String,
    pub help: Option<String>,
    /// The files themselves are at fault, so it fails for whoever deploys them too.
    pub is_certain: bool,
    /// It would be certain, were its missing path sure to be meant for this repository.
    pub may_be_elsewhere: bool,
    /// The line to change, where that is known.
    pub at: Option<Box<At>>,
    /// The syntax error of a manifest, if that is all that there is to it.
    pub in_manifest: Option<Box<Problem>>,
    /// The real path that it is for want of.
    pub missing: Option<PathBuf>,
}

impl Failure {
    /// A failure that may come of something that only this run lacks.
    pub fn new(message: impl Into<String>, help: &str) -> Self {
        Self {
            help: Some(help.to_owned()),
            ..Self::saying(message)
        }
    }

    pub fn certain(message: impl Into<String>, help: &str) -> Self {
        Self {
            is_certain: true,
            ..Self::new(message, help)
        }
    }

    pub fn saying(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            ..Self::default()
        }
    }

    pub fn not_installed(tools: &str) -> Self {
        Self::new(
            format!("{tools} is not on the PATH"),
            "install it, or pass --no-render to skip what needs it",
        )
    }

    pub fn at(self, at: &At) -> Self {
        Self {
            at: Some(Box::new(at.clone())),
            ..self
        }
    }

    /// Whether it is a tool's own complaint, and holds any of these.
    pub fn complains_of(&self, signs: &[&str]) -> bool {
        self.help.is_none() && signs.iter().any(|sign| self.message.contains(sign))
    }

    /// Takes out of a tool's complaint the objects that it dumps, and each of these values.
    pub fn hiding(mut self, mut values: Vec<String>) -> Self {
        const DUMPS: [(&str, &str); 6] = [
            ("map[", "]"),
            ("[patch: ", "]"),
            ("{\"", "}"),
            ("!!str `", "`"),
            ("!!int `", "`"),
            ("': '", "'"),
        ];
        for (opening, closing) in DUMPS {
            self.message = self
                .message
                .lines()
                .map(|line| without_dump(line, opening, closing) + "\n")
                .collect();
        }
        values.sort_by_key(|value| std::cmp::Reverse(value.len()));
        for value in values.iter().filter(|value| !value.trim().is_empty()) {
            self.message = without_value(&self.message, value);
        }
        self
    }

    /// A missing file proves nothing if it may be missing only from this checkout. Finding that out takes git.
    pub fn in_this_checkout(self) -> Self {
        let Some(path) = &self.missing else {
            return self;
        };
        let help = if self.message.contains('$') {
            "a variable in a path is not filled in; name the file itself"
        } else if git::may_hold_back(path) {
            "git ignores it or has not checked it out; put it in place before the check"
        } else {
            return self;
        };
        Self {
            help: Some(help.into()),
            is_certain: false,
            ..self
        }
    }

    /// The message on one line. Both tools chain their causes, so the end says most.
    pub fn cause(&self) -> String {
        let text = self
            .message
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        match text.ceil_char_boundary(text.len().saturating_sub(LONGEST_MESSAGE)) {
            0 => text,
            cut => format!("…{}", &text[cut..]),
        }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::saying(error.to_string())
    }
}

/// No tool can read a file that does not parse.
impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Self {
            message: format!(
                "{} does not parse: {}",
                problem.at.origin.file(),
                problem.message
            ),
            help: problem.help,
            is_certain: true,
            at: Some(Box::new(problem.at)),
            ..Self::default()
        }
    }
}

/// Hides all from the first `opening` to the last `closing`, since a dump may hold either.
fn without_dump(line: &str, opening: &str, closing: &str) -> String {
    let Some((before, rest)) = line.split_once(opening) else {
        return line.into();
    };
    // A schema's complaint goes on to quote its pattern, which is no secret.
    let end = rest.rfind("' does not match").or(rest.rfind(closing));
    format!("{before}{opening}…{}", &rest[end.unwrap_or(rest.len())..])
}

/// A short or plain word is hidden only in quotes, since the tool's own sentences use such words too.
fn without_value(message: &str, value: &str) -> String {
    let is_word =
        value.len() < 6 || (value.len() < 12 && value.chars().all(|c| c.is_ascii_lowercase()));
    let is_quote = |c: char| "'\"`".contains(c);
    let continues = |c: char| c.is_alphanumeric() || "/-_".contains(c);
    let mut hidden = String::new();
    let mut done = 0;
    for (start, _) in message.match_indices(value) {
        let before = &message[..start];
        let after = &message[start + value.len()..];
        let stands_alone = if is_word {
            before.ends_with(is_quote) && after.starts_with(is_quote)
        } else {
            !before.ends_with(continues) && !after.starts_with(continues)
        };
        if stands_alone {
            hidden += &message[done..start];
            hidden.push('…');
            done = start + value.len();
        }
    }
    hidden + &message[done..]
}
