//! Users' text, made safe to show.

use std::borrow::Cow;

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
    printable(&clip(text, LONGEST_LINE)).into_owned()
}

/// Likewise, for a text whose line breaks are meant.
pub fn lines(text: &str) -> impl Iterator<Item = String> {
    text.lines().map(line)
}

/// One line as the content or the quoted attribute of an XML or HTML element.
pub fn markup(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    line(text).chars().for_each(|c| push_markup(&mut escaped, c));
    escaped
}

pub fn push_markup(out: &mut String, c: char) {
    match c {
        '<' => out.push_str("&lt;"),
        '>' => out.push_str("&gt;"),
        '&' => out.push_str("&amp;"),
        '"' => out.push_str("&quot;"),
        // XML has no way to write these two.
        '\u{fffe}' | '\u{ffff}' => out.push(char::REPLACEMENT_CHARACTER),
        _ => out.push(c),
    }
}
