//! Where granit-parser and kubectl's YAML library disagree.

use std::ops::Range;

use granit_parser::{ErrorKind, Event, ScanError, StructureStyle};

use super::offset;

/// Stands in for `\'`, which kubectl takes and granit-parser does not.
pub const QUOTE_STAND_IN: (&str, char) = ("\\a", '\u{7}');

/// kubectl reads YAML 1.1, in which the last three also end a line.
pub const LINE_BREAKS: [char; 5] = ['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];

/// Respells, at the same length, the line breaks that granit-parser does not know. JSON has none of them.
pub fn respell_line_breaks(text: &str) -> Option<String> {
    let unknown = &LINE_BREAKS[2..];
    if text.is_ascii() || text.trim_start().starts_with('{') || !text.contains(unknown) {
        return None;
    }
    Some(text.replace('\u{85}', " \n").replace(unknown, "  \n"))
}

/// Respells, at the same length, what granit-parser refuses and kubectl or a later `envsubst` takes.
pub fn repair(text: &str, error: &ScanError) -> Option<String> {
    let (before, rest) = text.split_at_checked(offset(error.marker()))?;
    match error.kind() {
        _ if rest.starts_with('#')
            && before.ends_with(['"', '\'', ']', '}', ',', '[', '{', '|', '>', '-', '+']) =>
        {
            let comment = rest.find(['\n', '\r']).unwrap_or(rest.len());
            Some([before, &" ".repeat(comment), &rest[comment..]].concat())
        }
        ErrorKind::PlainScalarStartsWithDashFlowIndicator => rest
            .strip_prefix('-')
            .map(|rest| [before, "_", rest].concat()),
        ErrorKind::UnknownQuotedScalarEscape => {
            respell_quotes(rest).map(|rest| [before, &rest].concat())
        }
        ErrorKind::InvalidTagTerminator => respell_tag(rest).map(|rest| [before, &rest].concat()),
        _ => respell_placeholders(text),
    }
}

/// Replaces each `\'` in the double-quoted scalar that `text` starts with.
fn respell_quotes(text: &str) -> Option<String> {
    let mut respelt = text.to_owned();
    let mut bytes = text
        .bytes()
        .enumerate()
        .skip(usize::from(text.starts_with('"')));
    while let Some((at, byte)) = bytes.next() {
        match byte {
            b'"' => break,
            b'\\' if bytes.next()?.1 == b'\'' => {
                respelt.replace_range(at..at + 2, QUOTE_STAND_IN.0)
            }
            _ => {}
        }
    }
    (respelt != text).then_some(respelt)
}

/// YAML 1.1 allows `!` within the name of a tag, as in the placeholder `!!FILLME!!`.
fn respell_tag(text: &str) -> Option<String> {
    let (tag, rest) = text.split_at(text.find(char::is_whitespace).unwrap_or(text.len()));
    let name = tag.strip_prefix("!!").filter(|name| name.contains('!'))?;
    Some(["!!", &name.replace('!', "_"), rest].concat())
}

/// `[${ZONE}]` is YAML only once it is filled in. `[$(ZONE)]` is YAML as it is.
fn respell_placeholders(text: &str) -> Option<String> {
    let mut pieces = text.split("${");
    let mut respelt = pieces.next()?.to_owned();
    for piece in pieces {
        match piece
            .split_once('}')
            .filter(|(name, _)| !name.contains(['\n', '{']))
        {
            Some((name, rest)) => respelt.extend(["$(", name, ")", rest]),
            None => respelt.extend(["${", piece]),
        }
    }
    (respelt != text).then_some(respelt)
}

/// Finds the tabs that only kubectl refuses: at the start of a blank line or a comment, and after a list's dash.
#[derive(Default)]
pub struct Tabs {
    checked: usize,
    flow_depth: usize,
}

impl Tabs {
    /// Checks the text between the last token and this event's.
    pub fn check(&mut self, text: &str, event: &Event, span: Range<usize>) -> Option<usize> {
        let in_flow = self.flow_depth > 0;
        match event {
            Event::MappingStart {
                style: StructureStyle::Flow,
                ..
            }
            | Event::SequenceStart {
                style: StructureStyle::Flow,
                ..
            } => {
                self.flow_depth += 1;
            }
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } if in_flow => self.flow_depth -= 1,
            Event::Scalar { .. } | Event::Alias { .. } | Event::DocumentEnd { .. } if !in_flow => {}
            _ => return None,
        }
        let from = std::mem::replace(&mut self.checked, span.end);
        if in_flow {
            return None;
        }
        let gap = text.get(from..span.start)?;
        let mut starts = (from == 0)
            .then_some(0)
            .into_iter()
            .chain(gap.match_indices('\n').map(|(at, _)| at + 1));
        starts.find_map(|start| {
            let lead = gap[start..]
                .find(|c| c != ' ' && c != '-')
                .map(|length| &gap[start..start + length])?;
            let tab = start + lead.len();
            (gap[tab..].starts_with('\t') && (lead.is_empty() || lead.contains('-')))
                .then_some(from + tab)
        })
    }
}
