//! The lines that a report shows of a place, with `…` for the values that are not its concern.

use std::ops::Range;

use super::Excerpt;
use super::file::File;
use super::secrecy::{Private, private_in, private_in_line};

/// In bytes. Of a longer line, such as minified JSON, only the start of the span is shown.
const WIDEST: usize = 160;
const WIDEST_SPAN: usize = 60;

/// What a span's own value is to a report.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    /// The finding is about it, so it is shown unless its key says that it is a secret.
    Shown,
    /// It is shown only if it is a scheduling field.
    Guarded,
}

/// The line that holds a span, after the line before it.
pub fn of(file: &File, line: usize, span: Range<usize>, subject: Subject) -> Excerpt {
    let mut excerpt = Excerpt {
        text: String::new(),
        first_line: line as u32 + 1,
        highlight: 0..0,
        rendered: false,
    };
    if line > 0 && file.line(line - 1).len() <= WIDEST {
        excerpt.text = masked(
            file.line(line - 1),
            &private_in_line(file, line - 1),
            &mut (0..0),
        );
        excerpt.text.push('\n');
        excerpt.first_line -= 1;
    }
    let bounds = file.line_range(line);
    let (shown, mut private) = if bounds.len() <= WIDEST {
        (bounds.clone(), private_in_line(file, line))
    } else {
        let end = span.end.min(span.start + WIDEST_SPAN);
        let shown = span.start..file.text.floor_char_boundary(end);
        (shown.clone(), private_in(&file.text[shown], false))
    };
    let mut highlight = span.start - shown.start..span.end.min(shown.end) - shown.start;
    let is_one_value = !file.text[span].contains(['{', '[', '\\']);
    if subject == Subject::Shown && is_one_value {
        let is_beside =
            |range: &Range<usize>| range.end <= highlight.start || highlight.end <= range.start;
        private.retain(|it| it.is_secret || is_beside(&it.range));
    }
    if shown.start > bounds.start {
        excerpt.text.push('…');
    }
    let text = masked(&file.text[shown.clone()], &private, &mut highlight);
    let shift = excerpt.text.len();
    excerpt.highlight = shift + highlight.start..shift + highlight.end;
    excerpt.text += &text;
    if shown.end < bounds.end && !text.ends_with('…') {
        excerpt.text.push('…');
    }
    excerpt.text.push('\n');
    excerpt
}

/// The highlight moves with the text, and covers any `…` that stands for a part of it.
fn masked(line: &str, private: &[Private], highlight: &mut Range<usize>) -> String {
    const MASK: &str = "…";
    let mut text = line.to_owned();
    for Private { range, .. } in private.iter().rev() {
        text.replace_range(range.clone(), MASK);
        let moved = |offset: usize, if_within: usize| match offset {
            _ if offset <= range.start => offset,
            _ if offset < range.end => if_within,
            _ => offset - range.len() + MASK.len(),
        };
        *highlight =
            moved(highlight.start, range.start)..moved(highlight.end, range.start + MASK.len());
    }
    text
}
