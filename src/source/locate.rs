//! How a field path becomes a place in the user's file, also through kustomize and Helm.

use std::ops::Range;

use super::excerpt::Subject;
use super::file::File;
use super::{At, Entry, Excerpt, Place, Step, Value, comments, yaml};
use crate::text::Str;

impl At {
    pub fn locate(&self) -> Place {
        let file = self.origin.source();
        let here = file.place_of(self.trail().pop().unwrap_or_default(), self.subject());
        let Some(tracer) = &file.tracer else {
            return here;
        };
        if let Some(written) = tracer.written_at(self).first() {
            return written.locate();
        }
        Place {
            excerpt: Excerpt {
                rendered: true,
                ..here.excerpt
            },
            ..tracer
                .template_line(self)
                .unwrap_or_else(|| tracer.root().locate())
        }
    }

    fn subject(&self) -> Subject {
        let is_shown = match self.origin.object() {
            Some(object) if !object.is_null() => {
                !self.field.steps().is_empty() && object.str_at("kind") != "Secret"
            }
            // It is a syntax error, which may be on any line of any document.
            _ => self.origin.source().holds_no_data(),
        };
        if is_shown {
            Subject::Shown
        } else {
            Subject::Guarded
        }
    }

    /// The line of the Helm template that printed the field, wherever its value came from.
    pub fn template_line(&self) -> Option<Place> {
        let tracer = self.origin.source().tracer.as_ref()?;
        tracer
            .template_line(self)
            .or_else(|| tracer.written_at(self).last()?.template_line())
    }

    /// The rules that `# afflint: ignore[..]` comments switch off here.
    pub fn ignored_rules(&self) -> Vec<Str> {
        let file = self.origin.source();
        let written = file
            .tracer
            .as_ref()
            .map(|tracer| tracer.written_at(self))
            .unwrap_or_default();
        let mut rules: Vec<_> = written.iter().flat_map(Self::ignored_rules).collect();
        // Helm keeps YAML comments in its output, so templates need no search of their own.
        if comments::any_in(file) {
            let lines = self
                .trail()
                .into_iter()
                .map(|span| file.line_of(span.start));
            rules.extend(comments::ignored(file, self.origin.range().start, lines));
        }
        rules.sort();
        rules.dedup();
        rules
    }

    /// What to underline for the document and for each step of the path that is written.
    pub fn trail(&self) -> Vec<Range<usize>> {
        let file = self.origin.source();
        let value = self.origin.tree();
        let mut trail = vec![head(file, value)];
        follow(file, value, self.in_document().steps(), &mut trail);
        trail
    }
}

fn follow(file: &File, value: &Value, steps: &[Step], trail: &mut Vec<Range<usize>>) {
    let Some((step, rest)) = steps.split_first() else {
        return;
    };
    let embedded = embedded(file, value);
    let value = embedded.as_ref().unwrap_or(value);
    let found = match step {
        Step::Key(key) => value
            .entry(key)
            .map(|entry| (&entry.value, entry_span(file, entry))),
        Step::Index(index) => value
            .items()
            .get(*index)
            .map(|item| (item, head(file, item))),
    };
    if let Some((child, span)) = found.filter(|(_, span)| span.end > 0) {
        trail.push(span);
        follow(file, child, rest, trail);
    }
}

/// The YAML in a block scalar, read where it stands.
fn embedded(file: &File, scalar: &Value) -> Option<Value> {
    scalar.text()?;
    let span = scalar.span.range();
    let start = file.line_range(file.line_of(span.start)).start;
    if !file.text.get(start..span.start)?.trim().is_empty() {
        return None;
    }
    yaml::parse(file.text.get(start..span.end)?, start).ok()
}

fn on_one_line(file: &File, span: &Range<usize>) -> bool {
    span.start <= span.end && file.line_of(span.start) == file.line_of(span.end)
}

/// The key, with its value if that stays on the key's line.
fn entry_span(file: &File, entry: &Entry) -> Range<usize> {
    let whole = entry.key_span.range().start..entry.value.span.range().end;
    if on_one_line(file, &whole) {
        whole
    } else {
        entry.key_span.range()
    }
}

/// A value without a key: all of it if it is short, otherwise its first entry.
fn head(file: &File, value: &Value) -> Range<usize> {
    let whole = value.span.range();
    match value.entries().first() {
        Some(first)
            if !on_one_line(file, &whole) && whole.contains(&first.key_span.range().start) =>
        {
            entry_span(file, first)
        }
        _ => whole,
    }
}
