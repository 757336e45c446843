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
