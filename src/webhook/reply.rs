//! Findings as the lines that kubectl shows.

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
        let words = |findings: &[Finding]| {
            findings
                .iter()
                .map(|finding| Words::of(finding, redact))
                .collect::<Vec<_>>()
        };
        let record =
            |finding: &Finding| (finding.rule.to_string(), Words::of(finding, false).cause);
        Self {
            verdict: match (denials, others) {
                ([], []) => Verdict::Allowed,
                ([], _) => Verdict::Warned,
                _ => Verdict::Denied,
            },
            denial: (!denials.is_empty()).then(|| denial(&words(denials))),
            warnings: warnings(&words(others)),
            findings: denials.iter().chain(others).map(record).collect(),
        }
    }
}

struct Words {
    rule: String,
    cause: String,
    field: String,
    help: String,
}

impl Words {
    /// Redacted words are built from the rule's fixed text and the object's name, so nothing of a node can be in them.
    fn of(finding: &Finding, redact: bool) -> Self {
        let rule = finding.rule.to_string();
        if !redact {
            let cause = match finding.cause() {
                cause if cause.is_empty() => finding.headline.clone(),
                cause => format!("{}: {cause}", finding.headline),
            };
            let field = finding.at.field.to_string();
            let help = finding.full_help();
            return Self {
                rule,
                cause,
                field,
                help,
            };
        }
        let (summary, help) = match registry::find(&rule) {
            Some(known) => (known.summary, format!("see `afflint rules {rule}`")),
            None => ("It breaks a policy of this cluster", String::new()),
        };
        let subject = finding
            .workload
            .as_ref()
            .map(|id| format!("{id}: "))
            .unwrap_or_default();
        Self {
            rule,
            cause: format!("{subject}{summary}"),
            field: String::new(),
            help,
        }
    }
}

fn denial(all: &[Words]) -> String {
    let mut lines = Vec::new();
    for Words {
        rule,
        cause,
        field,
        help,
    } in all.iter().take(MOST_DENIALS)
    {
        lines.push(format!("[{rule}] {cause}"));
        lines.extend((!field.is_empty()).then(|| format!("  at: {field}")));
        let leads = std::iter::once("  help: ").chain(std::iter::repeat("        "));
        lines.extend(
            help.lines()
                .take(MOST_HELP_LINES)
                .zip(leads)
                .map(|(line, lead)| format!("{lead}{line}")),
        );
    }
    if all.len() > MOST_DENIALS {
        lines.push(format!(
            "and {}",
            count(all.len() - MOST_DENIALS, "more error")
        ));
    }
    lines
        .iter()
        .map(|line| clip(line, LONGEST_DENIAL_LINE))
        .collect::<Vec<_>>()
        .join("\n")
}

fn warnings(all: &[Words]) -> Vec<String> {
    let (mut lines, mut room) = (Vec::new(), ALL_WARNINGS - LONGEST_WARNING);
    for (shown, words) in all.iter().enumerate() {
        let warning = warning(words);
        let Some(left) = room.checked_sub(warning.iter().map(String::len).sum()) else {
            lines.push(format!(
                "afflint has {}; run it on the manifest",
                count(all.len() - shown, "more finding")
            ));
            break;
        };
        room = left;
        lines.extend(warning);
    }
    lines
}

/// One line, or two where the fix does not fit after the cause.
fn warning(
    Words {
        rule, cause, help, ..
    }: &Words,
) -> Vec<String> {
    let (cause, help) = (
        format!("[{rule}] {cause}"),
        help.split_whitespace().collect::<Vec<_>>().join(" "),
    );
    let both = format!("{cause}; help: {help}");
    let lines = match (help.is_empty(), both.len() <= LONGEST_WARNING) {
        (true, _) => vec![cause],
        (false, true) => vec![both],
        (false, false) => vec![cause, format!("[{rule}] help: {help}")],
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
