//! Cuts a stream into documents where kubectl cuts it, before any YAML is parsed.

use std::ops::Range;

use memchr::memmem;
use serde::de::IgnoredAny;

use super::yaml::SyntaxError;

pub type Piece = Result<Range<usize>, SyntaxError>;

pub fn split(text: &str) -> Vec<Piece> {
    if !text.trim_start().starts_with('{') {
        return yaml_stream(text);
    }
    let values = json_stream(text);
    // kubectl tries JSON first, and then YAML, of which a flow mapping also starts with a brace.
    match values.as_slice() {
        [Err(_)] | [_, Err(_)] if is_yaml(text, values.len() == 2) => yaml_stream(text),
        _ => values,
    }
}

pub fn document_ranges(text: &str) -> Vec<Range<usize>> {
    split(text).into_iter().flatten().collect()
}

fn is_yaml(text: &str, starts_as_json: bool) -> bool {
    let pieces = yaml_stream(text);
    pieces.len() > 1
        || (!starts_as_json && super::yaml::parse(text, 0).is_ok())
        || ends_in_comment(text)
}

fn ends_in_comment(text: &str) -> bool {
    text.trim_end()
        .lines()
        .next_back()
        .is_some_and(|line| line.trim_start().starts_with('#'))
}

fn json_stream(text: &str) -> Vec<Piece> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let mut pieces = Vec::new();
    let mut end = 0;
    while let Some(value) = values.next() {
        if let Err(error) = value {
            pieces.push(Err(json_error(text, &error)));
            break;
        }
        let start = text.len() - text[end..].trim_start().len();
        end = values.byte_offset();
        pieces.push(Ok(start..end));
    }
    pieces
}

fn json_error(text: &str, error: &serde_json::Error) -> SyntaxError {
    let line_start: usize = text
        .split_inclusive('\n')
        .take(error.line().saturating_sub(1))
        .map(str::len)
        .sum();
    let described = error.to_string();
    let cause = described.split(" at line ").next().unwrap_or_default();
    SyntaxError::new(
        line_start + error.column().saturating_sub(1),
        format!("invalid JSON: {cause}"),
    )
}

fn yaml_stream(text: &str) -> Vec<Piece> {
    let later = memmem::find_iter(text.as_bytes(), b"\n---").map(|at| at + 1);
    let mut pieces = Vec::new();
    let mut start = 0;
    for separator in text
        .starts_with("---")
        .then_some(0)
        .into_iter()
        .chain(later)
    {
        if separator > start {
            pieces.push(Ok(start..separator));
        }
        let line = text[separator..]
            .split_inclusive(['\n', '\r'])
            .next()
            .unwrap_or_default();
        let rest = line[3..].trim();
        if !rest.is_empty() && !rest.starts_with('#') {
            pieces.push(Err(SyntaxError::new(
                separator,
                "only a comment may follow the separator `---`",
            )));
        }
        start = separator + line.len();
    }
    pieces.push(Ok(start..text.len()));
    pieces
}
