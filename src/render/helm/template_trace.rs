//! Finds the template line behind a field of Helm's output.
//!
//! A template is not YAML, but the keys that it spells out keep their indentation.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::source::file::File;
use crate::source::{At, Place};

/// A template file, cut into its documents.
pub struct Template {
    file: Arc<File>,
    /// The lines of each document.
    documents: Vec<Range<usize>>,
    /// The documents by the kind and the name that they spell out.
    by_name: FxHashMap<(String, String), usize>,
    /// The others, with the text that stands for their kind and their name.
    unnamed: Vec<(usize, String, String)>,
}

impl Template {
    pub fn new(file: Arc<File>) -> Self {
        let count = file.line_of(file.text.len()) + 1;
        let ends = (0..count)
            .filter(|&line| file.line(line).starts_with("---"))
            .chain([count])
            .collect::<Vec<_>>();
        let mut template = Self {
            file,
            documents: Vec::new(),
            by_name: FxHashMap::default(),
            unnamed: Vec::new(),
        };
        let mut start = 0;
        for end in ends {
            let index = template.documents.len();
            let lines = (start..end).map(|line| template.file.line(line));
            let (kind, name) = identity(lines);
            if kind.contains("{{") || name.contains("{{") || name.is_empty() {
                template.unnamed.push((index, kind, name));
            } else {
                template.by_name.entry((kind, name)).or_insert(index);
            }
            template.documents.push(start..end);
            start = (end + 1).min(count);
        }
        template
    }

    /// The lines that printed a document.
    fn lines_for(&self, rendered: &str) -> Range<usize> {
        let wanted = identity(rendered.lines());
        let likeness = |(_, kind, name): &&(usize, String, String)| {
            let literal = name
                .split("{{")
                .map(|piece| piece.rsplit("}}").next().unwrap_or_default());
            let (present, absent): (Vec<_>, Vec<_>) =
                literal.partition(|piece| wanted.1.contains(piece));
            std::cmp::Reverse((
                *kind == wanted.0,
                !kind.is_empty(),
                absent.is_empty(),
                present.concat().len(),
            ))
        };
        let likeliest = || {
            self.unnamed
                .iter()
                .min_by_key(likeness)
                .map(|(index, ..)| *index)
        };
        let index = self.by_name.get(&wanted).copied().or_else(likeliest);
        self.documents
            .get(index.unwrap_or(0))
            .cloned()
            .unwrap_or_default()
    }

    fn text_of(&self, lines: &Range<usize>) -> &str {
        &self.file.text
            [self.file.line_range(lines.start).start..self.file.line_range(lines.end).start]
    }
}

/// The line of a template that comes nearest to printing a field.
pub struct Printed {
    template: Arc<Template>,
    document: Range<usize>,
    line: usize,
    /// The line spells the field out, with its value.
    pub is_literal: bool,
}

impl Printed {
    /// `open` gives the template that a `# Source:` comment names.
    pub fn of(at: &At, open: impl FnOnce(&str) -> Option<Arc<Template>>) -> Option<Self> {
        let output = at.origin.source();
        let text = &output.text[at.origin.range()];
        let template = open(
            text.lines()
                .find_map(|line| line.strip_prefix("# Source: "))?
                .trim(),
        )?;
        let document = template.lines_for(text);
        let file = &template.file;
        let kind_line = document
            .clone()
            .find(|&line| key_of(file.line(line)).is_some_and(|(_, key)| key == "kind"));
        let mut found = kind_line.unwrap_or(document.start);
        let mut parent = None;
        let mut start = document.start;
        let rendered: Vec<_> = at
            .trail()
            .iter()
            .skip(1)
            .map(|span| output.line(output.line_of(span.start)))
            .collect();
        for line in &rendered {
            let Some(wanted) = key_of(line) else { continue };
            if parent.is_some_and(|(indent, _)| wanted.0 < indent) || parent == Some(wanted) {
                continue;
            }
            // The parent may be spelt twice, in both arms of an `if`.
            let is_inside = |key: (usize, &str)| parent.is_none_or(|parent| key.0 >= parent.0);
            let block =
                (start..document.end).take_while(|&at| key_of(file.line(at)).is_none_or(is_inside));
            let matching = block.filter(|&at| key_of(file.line(at)) == Some(wanted));
            let Some(at) = matching.min_by_key(|&at| file.line(at).trim_end() != line.trim_end())
            else {
                break;
            };
            (found, start, parent) = (at, at + 1, Some(wanted));
        }
        let is_literal = rendered
            .last()
            .is_some_and(|line| line.trim_end() == file.line(found).trim_end());
        Some(Self {
            document,
            line: found,
            is_literal,
            template,
        })
    }

    pub fn place(&self) -> Place {
        let file = &self.template.file;
        let bounds = file.line_range(self.line);
        let content = file.text[bounds.clone()].trim_start_matches([' ', '-']);
        file.place(bounds.end - content.len()..bounds.end)
    }

    /// The line, with the lines of pure template code around it, which say where its content comes from.
    pub fn near(&self) -> &str {
        let is_code = |line: &usize| {
            self.template
                .file
                .line(*line)
                .trim_start()
                .starts_with("{{")
        };
        let before = (self.document.start..self.line)
            .rev()
            .take(1)
            .filter(is_code)
            .count();
        let after = (self.line + 1..self.document.end)
            .take_while(is_code)
            .count();
        self.template
            .text_of(&(self.line - before..self.line + 1 + after))
    }

    pub fn document(&self) -> &str {
        self.template.text_of(&self.document)
    }
}

/// What follows the first `kind:` and the first `name:`.
fn identity<'a>(lines: impl Iterator<Item = &'a str> + Clone) -> (String, String) {
    let after = |wanted: &str| {
        let line = lines
            .clone()
            .find(|line| key_of(line).is_some_and(|(_, key)| key == wanted));
        let value = line
            .and_then(|line| line.split_once(':'))
            .map_or("", |(_, value)| value);
        value.trim_matches([' ', '"', '\'', ',']).to_owned()
    };
    (after("kind"), after("name"))
}

/// The column and text of the key that starts a line, after any list dashes.
fn key_of(line: &str) -> Option<(usize, &str)> {
    let content = line.trim_start_matches([' ', '-']);
    let (key, _) = content.split_once(':')?;
    if key.is_empty() || key.contains([' ', '{', '#']) {
        return None;
    }
    Some((line.len() - content.len(), key.trim_matches('"')))
}
