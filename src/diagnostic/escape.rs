//! Users' text, made safe to show.

use std::borrow::Cow;

use crate::source::Excerpt;
use crate::text::printable;

/// Far above any real message; it only keeps an absurd name from flooding the screen.
const LONGEST_LINE: usize = 2000;

/// The first `most` characters, with an ellipsis where there were more.
pub fn clip(text: &str, most: usize) -> Cow<'_, str> {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}

/// One line that cannot steer a terminal.
pub fn line(text: &str) -> String {
    // XML has no way to write these two.
    printable(&clip(text, LONGEST_LINE)).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

/// Likewise, for a text whose line breaks are meant.
pub fn lines(text: &str) -> impl Iterator<Item = String> {
    text.lines().map(line)
}

/// Source lines made printable, with the highlight still on its text. Tabs stay: JSON is often indented with them.
pub fn excerpt(excerpt: &Excerpt) -> Excerpt {
    let Excerpt {
        text, highlight, ..
    } = excerpt;
    let shown = |part: &str| -> String {
        let pieces = part.split_inclusive(['\n', '\t']);
        pieces
            .map(|piece| piece.split_at(piece.trim_end_matches(['\n', '\t']).len()))
            .map(|(body, end)| printable(body) + end)
            .collect()
    };
    let moved = |offset: usize| shown(&text[..text.floor_char_boundary(offset)]).len();
    Excerpt {
        text: shown(text),
        highlight: moved(highlight.start)..moved(highlight.end),
        ..*excerpt
    }
}

/// One line as the content or the quoted attribute of an HTML element.
pub fn markup(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    line(text)
        .chars()
        .for_each(|c| push_markup(&mut escaped, c));
    escaped
}

pub fn push_markup(out: &mut String, c: char) {
    match c {
        '<' => out.push_str("&lt;"),
        '>' => out.push_str("&gt;"),
        '&' => out.push_str("&amp;"),
        '"' => out.push_str("&quot;"),
        _ => out.push(c),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_highlight_follows_its_text_through_escapes() {
        let text = "a\x1b\n\x07:\té\n".into();
        let shown = excerpt(&Excerpt {
            text,
            first_line: 1,
            highlight: 6..8,
            rendered: false,
        });
        assert_eq!(
            (shown.text.as_str(), &shown.text[shown.highlight]),
            ("a\\u{1b}\n\\u{7}:\té\n", "é")
        );
    }
}
