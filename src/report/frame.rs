//! Source lines in a frame, with labels under the fields that they speak of. miette draws it.

use std::fmt;

use miette::{GraphicalReportHandler, LabeledSpan, MietteError, MietteSpanContents, SourceSpan, SpanContents};
use textwrap::{Options, WordSeparator, WordSplitter};
use unicode_width::UnicodeWidthStr;

use super::style::position;
use super::{Diagnostic, Style, escape};
use crate::source::{Excerpt, Place};

/// The columns that line numbers and the label's pointer take.
const GUTTER: usize = 12;
const NARROWEST_LABEL: usize = 30;

/// The finding's own place, then the related ones; places on neighbouring lines share a frame.
pub fn draw(diagnostic: &Diagnostic, style: Style) -> Result<String, fmt::Error> {
    let mut frames = vec![Frame::of(&diagnostic.place, &diagnostic.label, style)];
    for (place, label) in &diagnostic.related {
        let frame = Frame::of(place, label, style);
        if !frames.iter_mut().any(|earlier| earlier.absorb(&frame)) {
            frames.push(frame);
        }
    }
    let handler = GraphicalReportHandler::new_themed(style.theme(diagnostic.severity)).without_primary_span_start();
    let mut drawn = String::new();
    for frame in &frames {
        let mut report = String::new();
        handler.render_report(&mut report, frame)?;
        // miette opens with a line for the message, which the caller writes in its own way.
        drawn.extend(report.lines().skip(1).flat_map(|line| [line.trim_end(), "\n"]));
    }
    Ok(drawn)
}

/// A label starts under the middle of its highlight. It breaks only at spaces, so that names stay whole.
fn wrapped(label: String, excerpt: &Excerpt, style: Style) -> String {
    let Some(width) = style.width else { return label };
    let before = excerpt.text[..excerpt.highlight.start].rsplit('\n').next().unwrap_or_default();
    let taken = GUTTER + before.width() + excerpt.text[excerpt.highlight.clone()].width() / 2;
    let options = Options::new(width.saturating_sub(taken).max(NARROWEST_LABEL))
        .break_words(false)
        .word_separator(WordSeparator::AsciiSpace)
        .word_splitter(WordSplitter::NoHyphenation);
    textwrap::fill(&label, options)
}

#[derive(Clone, Debug)]
struct Frame<'a> {
    place: &'a Place,
    text: String,
    first_line: usize,
    labels: Vec<LabeledSpan>,
}

impl<'a> Frame<'a> {
    fn of(place: &'a Place, label: &str, style: Style) -> Self {
        let label = Some(wrapped(escape::line(label), &place.excerpt, style)).filter(|label| !label.is_empty());
        let labels = vec![LabeledSpan::new_with_span(label, place.excerpt.highlight.clone())];
        Self { place, text: place.excerpt.text.clone(), first_line: place.excerpt.first_line.max(1) as usize, labels }
    }

    fn absorb(&mut self, other: &Self) -> bool {
        let same_text =
            self.place.file == other.place.file && self.place.excerpt.rendered == other.place.excerpt.rendered;
        let (upper, lower) = if self.first_line <= other.first_line { (&*self, other) } else { (other, &*self) };
        let Some(joined) = same_text.then(|| upper.followed_by(lower)).flatten() else { return false };
        *self = Self { place: self.place, ..joined };
        true
    }

    /// Both as one, if `lower` starts within or right after these lines and the shared lines are cut alike.
    fn followed_by(&self, lower: &Self) -> Option<Self> {
        let mut line_starts = std::iter::once(0).chain(self.text.match_indices('\n').map(|(at, _)| at + 1));
        let offset = line_starts.nth(lower.first_line - self.first_line)?;
        let shared = &self.text[offset..];
        let more = lower.text.strip_prefix(shared).or(shared.starts_with(&lower.text).then_some(""))?;
        let moved = |label: &LabeledSpan| {
            LabeledSpan::new(label.label().map(String::from), label.offset() + offset, label.len())
        };
        let mut joined = self.clone();
        joined.text.push_str(more);
        joined.labels.extend(lower.labels.iter().map(moved));
        Some(joined)
    }
}

impl miette::SourceCode for Frame<'_> {
    /// The excerpt is already the wanted context, so every span gets all of it.
    fn read_span<'a>(
        &'a self,
        _: &SourceSpan,
        _: usize,
        _: usize,
    ) -> Result<Box<dyn SpanContents<'a> + 'a>, MietteError> {
        let rendered = if self.place.excerpt.rendered { ", shown as rendered" } else { "" };
        let name = format!("{}{rendered}", position(self.place));
        let (text, whole, lines) = (self.text.as_bytes(), (0..self.text.len()).into(), self.text.lines().count());
        Ok(Box::new(MietteSpanContents::new_named(name, text, whole, self.first_line - 1, 0, lines)))
    }
}

impl miette::Diagnostic for Frame<'_> {
    fn source_code(&self) -> Option<&dyn miette::SourceCode> {
        Some(self)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        Some(Box::new(self.labels.iter().cloned()))
    }
}

impl std::error::Error for Frame<'_> {}

impl fmt::Display for Frame<'_> {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        Ok(())
    }
}
