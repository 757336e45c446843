//! Cuts an excerpt down to what can be read: few lines, none very long, no control characters.

use std::ops::Range;

use crate::source::Excerpt;
use crate::text::printable;

/// In characters. A longer line (minified JSON, a certificate) is cut to a window around the highlight.
const LONGEST_LINE: usize = 160;
const BEFORE_HIGHLIGHT: usize = 40;
const LONGEST_HIGHLIGHT: usize = 80;
const MOST_HIGHLIGHTED_LINES: usize = 10;

pub fn tidy(excerpt: &Excerpt) -> Excerpt {
    let (source, highlight) = shortened(excerpt);
    let mut tidy = Excerpt { text: String::new(), highlight: 0..0, ..*excerpt };
    let mut offset = 0;
    for line in source.split('\n') {
        let within = |position: usize| position.checked_sub(offset).filter(|position| *position <= line.len());
        let (start, end) = (within(highlight.start), within(highlight.end));
        let shown = window(line, start);
        let marked = |position: usize| position.clamp(shown.start, shown.end);
        let (from, to) = (marked(start.unwrap_or(0)), marked(end.unwrap_or(line.len())));
        tidy.text.push_str(if shown.start > 0 { "…" } else { "" });
        push_printable(&mut tidy.text, &line[shown.start..from]);
        tidy.highlight.start = start.map_or(tidy.highlight.start, |_| tidy.text.len());
        push_printable(&mut tidy.text, &line[from..to]);
        tidy.highlight.end = end.map_or(tidy.highlight.end, |_| tidy.text.len());
        push_printable(&mut tidy.text, &line[to..shown.end]);
        tidy.text.push_str(if shown.end < line.len() { "…\n" } else { "\n" });
        offset += line.len() + 1;
    }
    tidy
}

/// The text without its last line end, and a highlight within it. A tall highlight keeps only its first line.
fn shortened(excerpt: &Excerpt) -> (&str, Range<usize>) {
    let text = excerpt.text.strip_suffix('\n').unwrap_or(&excerpt.text);
    let start = text.floor_char_boundary(excerpt.highlight.start);
    let end = text.floor_char_boundary(excerpt.highlight.end).max(start);
    let end = start + text[start..end].trim_end().len();
    let breaks: Vec<_> = text[start..end].match_indices('\n').take(MOST_HIGHLIGHTED_LINES).map(|(at, _)| at).collect();
    match breaks[..] {
        [first, _, third, ..] if breaks.len() == MOST_HIGHLIGHTED_LINES => {
            (&text[..start + third], start..start + first)
        }
        _ => (text, start..end),
    }
}

/// The bytes of a line to show, given where in it the highlight starts.
fn window(line: &str, highlight: Option<usize>) -> Range<usize> {
    let advance = |from: usize, by: usize| line[from..].char_indices().nth(by).map_or(line.len(), |(at, _)| from + at);
    let plain_end = advance(0, LONGEST_LINE);
    match highlight {
        _ if plain_end == line.len() => 0..plain_end,
        Some(start) => {
            let from = line[..start].char_indices().nth_back(BEFORE_HIGHLIGHT - 1).map_or(0, |(at, _)| at);
            from..advance(start, LONGEST_HIGHLIGHT)
        }
        None => 0..advance(0, BEFORE_HIGHLIGHT + LONGEST_HIGHLIGHT),
    }
}

/// Tabs stay, since JSON is often indented with them.
fn push_printable(out: &mut String, text: &str) {
    for (position, part) in text.split('\t').enumerate() {
        out.push_str(if position > 0 { "\t" } else { "" });
        out.push_str(&printable(part));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tidied(text: &str, highlight: Range<usize>) -> (String, String) {
        let tidy = tidy(&Excerpt { text: text.into(), first_line: 1, highlight, rendered: false });
        (tidy.text.clone(), tidy.text[tidy.highlight].into())
    }

    #[test]
    fn the_highlight_follows_its_text_through_escapes() {
        assert_eq!(tidied("a\x1b\n\x07: é\nz\n", 6..8), ("a\\u{1b}\n\\u{7}: é\nz\n".into(), "é".into()));
    }

    #[test]
    fn a_long_line_is_cut_around_the_highlight() {
        let (text, marked) = tidied(&format!("{}pool{}", "é".repeat(9000), "x".repeat(9000)), 18000..18004);
        assert_eq!(text, format!("…{}pool{}…\n", "é".repeat(40), "x".repeat(76)));
        assert_eq!(marked, "pool");
    }

    #[test]
    fn a_tall_highlight_keeps_its_first_line() {
        let text = format!("spec:\n{}", "- a\n".repeat(50));
        assert_eq!(tidied(&text, 0..text.len()), ("spec:\n- a\n- a\n".into(), "spec:".into()));
    }

    #[test]
    fn any_range_gives_a_valid_highlight() {
        let text = format!("é\n\n{}\n", "ü".repeat(200));
        for start in (0..12).chain(395..410) {
            for end in (0..12).chain(395..410) {
                let (whole, marked) = tidied(&text, start..end);
                assert!(whole.contains(&marked) && whole.lines().count() == 3);
            }
        }
    }
}
