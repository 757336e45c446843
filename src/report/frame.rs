//! A finding as miette draws it: its heading, its source lines in frames, and labels under the fields.

use std::fmt;

use miette::{
    GraphicalReportHandler, LabeledSpan, MietteError, MietteSpanContents, SourceSpan, SpanContents,
};
use unicode_width::UnicodeWidthStr;

use super::style::{BOLD, position};
use super::{Diagnostic, Style, escape};
use crate::source::{Excerpt, Place};

/// The columns that line numbers and the label's pointer take.
const GUTTER: usize = 12;

pub fn draw(diagnostic: &Diagnostic, style: Style) -> Result<String, fmt::Error> {
    let handler = GraphicalReportHandler::new_themed(style.theme(diagnostic.severity))
        .with_wrap_lines(false)
        .without_primary_span_start();
    let mut drawn = String::new();
    handler.render_report(
        &mut drawn,
        &Drawn {
            diagnostic,
            style,
            frames: Frames::of(diagnostic, style),
        },
    )?;
    // miette always indents the heading, where problem matchers and `grep ^error` want it at the margin.
    Ok(drawn.trim_start_matches(' ').to_owned())
}

#[derive(Debug)]
struct Drawn<'a> {
    diagnostic: &'a Diagnostic,
    style: Style,
    frames: Frames<'a>,
}

impl fmt::Display for Drawn<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let title = self
            .style
            .paint(BOLD, escape::line(&self.diagnostic.title()));
        write!(f, "{}: {title}", self.style.tag(self.diagnostic))
    }
}

impl std::error::Error for Drawn<'_> {}

impl miette::Diagnostic for Drawn<'_> {
    fn source_code(&self) -> Option<&dyn miette::SourceCode> {
        Some(&self.frames)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        let labels = self
            .frames
            .with_offsets()
            .flat_map(|(offset, frame)| frame.labels_from(offset));
        Some(Box::new(labels))
    }
}

/// Excerpts of one or more files, which miette sees as one source.
#[derive(Debug)]
struct Frames<'a>(Vec<Frame<'a>>);

impl<'a> Frames<'a> {
    /// The finding's own place, then the related ones; places on neighbouring lines share a frame.
    fn of(diagnostic: &'a Diagnostic, style: Style) -> Self {
        let mut frames = vec![Frame::of(&diagnostic.place, &diagnostic.label, style)];
        for (place, label) in &diagnostic.related {
            let frame = Frame::of(place, label, style);
            if !frames.iter_mut().any(|earlier| earlier.absorb(&frame)) {
                frames.push(frame);
            }
        }
        Self(frames)
    }

    /// A byte lies between two frames, so that no label touches both.
    fn with_offsets(&self) -> impl Iterator<Item = (usize, &Frame<'a>)> {
        self.0.iter().scan(0, |next, frame| {
            Some((std::mem::replace(next, *next + frame.text.len() + 1), frame))
        })
    }
}

impl miette::SourceCode for Frames<'_> {
    /// An excerpt is already the wanted context, so a span gets all of its frame.
    fn read_span<'a>(
        &'a self,
        span: &SourceSpan,
        _: usize,
        _: usize,
    ) -> Result<Box<dyn SpanContents<'a> + 'a>, MietteError> {
        let holds = |(offset, frame): &(usize, &Frame)| {
            *offset <= span.offset() && span.offset() + span.len() <= offset + frame.text.len()
        };
        let (
            offset,
            Frame {
                place,
                text,
                first_line,
                ..
            },
        ) = self
            .with_offsets()
            .find(holds)
            .ok_or(MietteError::OutOfBounds)?;
        let name = format!(
            "{}{}",
            position(place),
            if place.excerpt.rendered {
                ", shown as rendered"
            } else {
                ""
            }
        );
        let whole = (offset, text.len()).into();
        let lines = text.lines().count();
        Ok(Box::new(MietteSpanContents::new_named(
            name,
            text.as_bytes(),
            whole,
            first_line - 1,
            0,
            lines,
        )))
    }
}

/// A label starts under the middle of its highlight.
fn wrapped(label: String, excerpt: &Excerpt, style: Style) -> String {
    let before = excerpt.text[..excerpt.highlight.start]
        .rsplit('\n')
        .next()
        .unwrap_or_default();
    let taken = GUTTER + before.width() + excerpt.text[excerpt.highlight.clone()].width() / 2;
    style.wrap(&label, taken).join("\n")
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
        let label = Some(wrapped(escape::line(label), &place.excerpt, style))
            .filter(|label| !label.is_empty());
        let labels = vec![LabeledSpan::new_with_span(
            label,
            place.excerpt.highlight.clone(),
        )];
        Self {
            place,
            text: place.excerpt.text.clone(),
            first_line: place.excerpt.first_line.max(1) as usize,
            labels,
        }
    }

    fn absorb(&mut self, other: &Self) -> bool {
        let same_text = self.place.file == other.place.file
            && self.place.excerpt.rendered == other.place.excerpt.rendered;
        if !same_text {
            return false;
        }
        let (upper, lower) = if self.first_line <= other.first_line {
            (&*self, other)
        } else {
            (other, &*self)
        };
        let Some(joined) = upper.followed_by(lower) else {
            return false;
        };
        *self = Self {
            place: self.place,
            ..joined
        };
        true
    }

    /// Both as one, if `lower` starts within or right after these lines and the shared lines are cut alike.
    fn followed_by(&self, lower: &Self) -> Option<Self> {
        let mut line_starts =
            std::iter::once(0).chain(self.text.match_indices('\n').map(|(at, _)| at + 1));
        let offset = line_starts.nth(lower.first_line - self.first_line)?;
        let shared = &self.text[offset..];
        let more = lower
            .text
            .strip_prefix(shared)
            .or(shared.starts_with(&lower.text).then_some(""))?;
        let mut joined = self.clone();
        joined.text.push_str(more);
        joined.labels.extend(lower.labels_from(offset));
        Some(joined)
    }

    /// The labels, where the text starts at `offset`.
    fn labels_from(&self, offset: usize) -> impl Iterator<Item = LabeledSpan> {
        self.labels.iter().map(move |it| {
            LabeledSpan::new(it.label().map(String::from), offset + it.offset(), it.len())
        })
    }
}
