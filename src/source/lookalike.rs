//! Characters that pass for others, as web pages, word processors and input methods produce them.

use std::borrow::Cow;
use std::sync::Arc;

use super::file::File;
use super::{Data, Document, Field, Origin, Problem, ProblemKind, Value};

const LETTERS: (&str, &str) = (
    "аеорсухіјѕАВЕКМНОРСТХοΑΒΕΚΜΝΟΡΤ",
    "aeopcyxijsABEKMHOPCTXoABEKMNOPT",
);

/// The ASCII that `c` passes for, and what `c` really is.
fn meant(c: char) -> Option<(Option<char>, &'static str)> {
    Some(match c {
        '\0'..='\x7f' => return None,
        '：' => (Some(':'), "a full-width colon"),
        '\u{ff01}'..='\u{ff5e}' => (char::from_u32(c as u32 - 0xfee0), "a full-width character"),
        '\u{a0}' | '\u{202f}' => (Some(' '), "a no-break space"),
        '\u{2000}'..='\u{200a}' | '\u{3000}' => (Some(' '), "a wide space"),
        '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' | '\u{ad}' => {
            (None, "an invisible character")
        }
        '\u{2010}'..='\u{2015}' | '\u{2212}' => (Some('-'), "a typographic dash"),
        '‘' | '’' => (Some('\''), "a curly quote"),
        '“' | '”' => (Some('"'), "a curly quote"),
        _ => (
            LETTERS
                .1
                .chars()
                .nth(LETTERS.0.chars().position(|letter| letter == c)?),
            "a non-Latin letter",
        ),
    })
}

/// The text as its author probably saw it.
pub fn plain(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.into();
    }
    text.chars()
        .filter_map(|c| meant(c).map_or(Some(c), |(ascii, _)| ascii))
        .collect()
}

/// Points at the first lookalike in `range` of the file.
fn first_in(file: &Arc<File>, range: std::ops::Range<usize>) -> Option<Problem> {
    let mut chars = file.text.get(range.clone())?.char_indices();
    let (offset, c, (ascii, name)) =
        chars.find_map(|(offset, c)| Some((range.start + offset, c, meant(c)?)))?;
    let at = Origin::spot(file, offset..offset + c.len_utf8()).at(Field::default());
    let problem = Problem::new(
        ProblemKind::Lookalike,
        at,
        format!("this is {name} (U+{:04X})", c as u32),
    );
    Some(problem.help(match ascii {
        Some(' ') => "replace it with an ordinary space".to_owned(),
        Some(':') => "replace it with `:` and a space".to_owned(),
        Some(ascii) => format!("replace it with the ASCII `{ascii}`"),
        None => "delete it".to_owned(),
    }))
}

/// A lookalike where YAML's own punctuation belongs, on the line of a syntax error or just before it.
pub fn near(file: &Arc<File>, offset: usize) -> Option<Problem> {
    let line = file.line_of(offset);
    (line.saturating_sub(2)..=line).find_map(|line| {
        let start = file.line_range(line).start;
        let text = file.line(line);
        let code = text.split('#').next().unwrap_or_default();
        let key_end = code.find(": ").unwrap_or(code.len());
        let is_prose = code[..key_end]
            .chars()
            .any(|c| !c.is_ascii() && meant(c).is_none())
            && !is_keyed(code);
        if is_prose {
            None
        } else {
            first_in(file, start..start + key_end)
        }
    })
}

/// Whether a text starts as `key：`, with a colon or a space after it that YAML does not know.
fn is_keyed(text: &str) -> bool {
    let text = text.trim_start_matches([' ', '-']);
    let rest = text.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "./-_".contains(c));
    let odd_space = |rest: &str| {
        rest.chars()
            .next()
            .and_then(meant)
            .is_some_and(|(ascii, _)| ascii == Some(' '))
    };
    rest.len() < text.len()
        && (rest.starts_with('：') || rest.strip_prefix(':').is_some_and(odd_space))
}

/// A lookalike that leaves the document valid YAML, but changes what it says.
pub fn in_document(file: &Arc<File>, document: &Document) -> Option<Problem> {
    let value = &document.value;
    let version = misread_version(document);
    if version.is_some() || file.text.get(value.span.range()).is_none_or(str::is_ascii) {
        return version;
    }
    let mut types = ["apiVersion", "kind"]
        .into_iter()
        .filter_map(|key| value.get(key));
    types
        .find_map(|value| first_in(file, value.span.range()))
        .or_else(|| in_structure(file, value))
}

/// `vl` or `apps/vI` for `v1`.
fn misread_version(document: &Document) -> Option<Problem> {
    let written = document.value.str_at("apiVersion");
    let (group, version) = written.split_at(written.rfind('/').map_or(0, |slash| slash + 1));
    let letter = version
        .strip_prefix('v')?
        .chars()
        .next()
        .filter(|c| matches!(c, 'l' | 'I'))?;
    let message = format!("`{written}` has the letter `{letter}` where the digit `1` belongs");
    let problem = Problem::new(
        ProblemKind::Lookalike,
        document.origin.at(Field::of("apiVersion")),
        message,
    );
    Some(problem.help(format!(
        "write `apiVersion: {group}{}`",
        version.replace(letter, "1")
    )))
}

/// Fields whose keys or items are the user's own prose.
const FREE_TEXT: [&str; 6] = [
    "annotations",
    "args",
    "command",
    "data",
    "stringData",
    "value",
];

fn in_structure(file: &Arc<File>, value: &Value) -> Option<Problem> {
    match &value.data {
        Data::Map(entries) => entries.iter().find_map(|entry| {
            let is_free = FREE_TEXT.contains(&entry.key.as_str());
            let inline = entry.value.text().is_some()
                && file.line_of(entry.key_span.range().start)
                    == file.line_of(entry.value.span.range().start);
            let in_value = || {
                (!is_free && !inline)
                    .then(|| in_structure(file, &entry.value))
                    .flatten()
            };
            first_in(file, entry.key_span.range()).or_else(in_value)
        }),
        Data::List(items) => items.iter().find_map(|item| in_structure(file, item)),
        Data::Text(text)
            if is_keyed(text) && file.text.get(value.span.range()).is_some_and(is_keyed) =>
        {
            first_in(file, value.span.range())
        }
        _ => None,
    }
}
