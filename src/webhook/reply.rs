//! Findings as the lines that kubectl shows.

use itertools::Itertools;

use crate::diagnostic::Finding;
use crate::lint::registry;
use crate::text::{count, printable};

/// The API server cuts longer warnings, and drops those beyond the total.
const LONGEST_WARNING: usize = 256;
const ALL_WARNINGS: usize = 4096;
const LONGEST_DENIAL_LINE: usize = 1000;
const MOST_HELP_LINES: usize = 16;
const MOST_DENIALS: usize = 5;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Allowed,
    Warned,
    Denied,
    /// Admitted without a look, because nothing in it could be denied.
    Exempt,
    /// Admitted without a look, because none was possible.
    Unchecked,
}

impl Verdict {
    pub const ALL: [Self; 5] = [
        Self::Allowed,
        Self::Warned,
        Self::Denied,
        Self::Exempt,
        Self::Unchecked,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Allowed => "allowed",
            Self::Warned => "warned",
            Self::Denied => "denied",
            Self::Exempt => "exempt",
            Self::Unchecked => "unchecked",
        }
    }
}

pub struct Reply {
    pub verdict: Verdict,
    pub denial: Option<String>,
    pub warnings: Vec<String>,
    /// Each finding's rule and its whole cause, for the log and the metrics.
    pub findings: Vec<(String, String)>,
}

impl Reply {
    pub fn exempt() -> Self {
        Self {
            verdict: Verdict::Exempt,
            denial: None,
            warnings: Vec::new(),
            findings: Vec::new(),
        }
    }

    pub fn unchecked(why: &str) -> Self {
        let warnings = vec![format!("afflint admitted this unchecked: {why}")];
        Self {
            verdict: Verdict::Unchecked,
            warnings,
            ..Self::exempt()
        }
    }

    pub fn late() -> Self {
        Self::unchecked("the check did not finish in time")
    }

    pub fn of(denials: &[Finding], others: &[Finding], redact: bool) -> Self {
        let word = if redact {
            Message::redacted
        } else {
            Message::of
        };
        let mut reply = Self {
            verdict: Verdict::Allowed,
            denial: None,
            warnings: warnings(&others.iter().map(word).collect_vec()),
            findings: Vec::new(),
        };
        if !denials.is_empty() {
            reply.verdict = Verdict::Denied;
            reply.denial = Some(denial(&denials.iter().map(word).collect_vec()));
        } else if !others.is_empty() {
            reply.verdict = Verdict::Warned;
        }
        for finding in denials.iter().chain(others) {
            let Message { rule, cause, .. } = Message::of(finding);
            reply.findings.push((rule, cause));
        }
        reply
    }
}

/// What is said of one finding.
struct Message {
    rule: String,
    cause: String,
    field: String,
    help: String,
}

impl Message {
    fn of(finding: &Finding) -> Self {
        let parts = [finding.headline.clone(), finding.cause()];
        Self {
            rule: finding.rule.to_string(),
            cause: parts.iter().filter(|part| !part.is_empty()).join(": "),
            field: finding.at.field.to_string(),
            help: finding.full_help(),
        }
    }

    /// Built from the rule's fixed text and the object's name, so nothing of a node can be in it.
    fn redacted(finding: &Finding) -> Self {
        let rule = finding.rule.to_string();
        let (summary, help) = match registry::find(&rule) {
            Some(known) => (known.summary, format!("see `afflint rules {rule}`")),
            None => ("It breaks a policy of this cluster", String::new()),
        };
        let cause = match &finding.workload {
            Some(id) => format!("{id}: {summary}"),
            None => summary.to_owned(),
        };
        Self {
            rule,
            cause,
            field: String::new(),
            help,
        }
    }
}

fn denial(messages: &[Message]) -> String {
    let mut lines = Vec::new();
    for message in messages.iter().take(MOST_DENIALS) {
        lines.push(format!("[{}] {}", message.rule, message.cause));
        if !message.field.is_empty() {
            lines.push(format!("  at: {}", message.field));
        }
        for (index, line) in message.help.lines().take(MOST_HELP_LINES).enumerate() {
            let lead = if index == 0 { "help:" } else { "" };
            lines.push(format!("  {lead:5} {line}"));
        }
    }
    if messages.len() > MOST_DENIALS {
        let more = count(messages.len() - MOST_DENIALS, "more error");
        lines.push(format!("and {more}"));
    }
    lines
        .iter()
        .map(|line| clip(line, LONGEST_DENIAL_LINE))
        .join("\n")
}

fn warnings(messages: &[Message]) -> Vec<String> {
    let mut lines = Vec::new();
    // One line is kept free, to say what was left out.
    let mut room = ALL_WARNINGS - LONGEST_WARNING;
    for (shown, message) in messages.iter().enumerate() {
        let warning = warning(message);
        let length: usize = warning.iter().map(String::len).sum();
        if length > room {
            let more = count(messages.len() - shown, "more finding");
            lines.push(format!("afflint has {more}; run it on the manifest"));
            break;
        }
        room -= length;
        lines.extend(warning);
    }
    lines
}

/// One line, or two where the fix does not fit after the cause.
fn warning(message: &Message) -> Vec<String> {
    let rule = &message.rule;
    let cause = format!("[{rule}] {}", message.cause);
    let help = message.help.split_whitespace().join(" ");
    let both = format!("{cause}; help: {help}");
    let lines = if help.is_empty() {
        vec![cause]
    } else if both.len() <= LONGEST_WARNING {
        vec![both]
    } else {
        vec![cause, format!("[{rule}] help: {help}")]
    };
    lines
        .iter()
        .map(|line| clip(line, LONGEST_WARNING))
        .collect()
}

/// The API server drops a warning that holds a control character.
fn clip(line: &str, bytes: usize) -> String {
    let line = printable(line);
    if line.len() <= bytes {
        line.into_owned()
    } else {
        format!("{}...", &line[..line.floor_char_boundary(bytes - 3)])
    }
}
