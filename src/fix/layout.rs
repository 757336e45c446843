//! Where and how new text goes into a document, so that it looks as if its author had written it.

use std::ops::Range;

use super::spelling::{self, Node, Syntax};
use crate::source::{Entry, Value};

pub struct Splice {
    pub range: Range<usize>,
    pub text: String,
}

impl Splice {
    fn insert(at: usize, text: String) -> Self {
        Self {
            range: at..at,
            text,
        }
    }
}

pub struct Layout<'a> {
    pub text: &'a str,
    pub syntax: Syntax,
}

impl<'a> Layout<'a> {
    pub fn of(text: &'a str) -> Self {
        let is_json = text
            .trim_start()
            .strip_prefix('{')
            .is_some_and(|rest| rest.trim_start().starts_with('"'));
        Self {
            text,
            syntax: if is_json { Syntax::Json } else { Syntax::Yaml },
        }
    }

    /// Ways to add an entry to a mapping, the neatest first.
    pub fn add_entry(&self, map: &Value, key: &str, value: &Node) -> Vec<Splice> {
        // Merged entries are written elsewhere.
        let own = map
            .entries()
            .iter()
            .filter(|entry| map.span.range().contains(&entry.key_span.range().start));
        let last_key = own.map(|entry| entry.key_span.range().start).max();
        if self.is_flow(map) {
            let end = map
                .entries()
                .iter()
                .map(|entry| entry.value.span.range().end)
                .max();
            return vec![self.extend_flow(
                map,
                last_key.zip(end),
                spelling::entry(key, value, self.syntax),
            )];
        }
        let anchor = last_key.unwrap_or(map.span.range().start);
        let lines = Node::Map(vec![(key.to_owned(), value.clone())]).block();
        let column = self.column(anchor);
        // Nothing can follow a block scalar that ends the file without changing it.
        let above = self.line_start(anchor);
        vec![
            self.lines_after(map.span.range().end, column, &lines),
            self.lines_after(above, column, &lines),
        ]
    }

    pub fn add_items(&self, list: &Value, items: &[Node]) -> Vec<Splice> {
        let last = list
            .items()
            .last()
            .map(|item| (item.span.range().start, item.span.range().end));
        if self.is_flow(list) {
            let spelt: Vec<_> = items.iter().map(|item| item.flow(self.syntax)).collect();
            return vec![self.extend_flow(list, last, spelt.join(", "))];
        }
        let lines = match list.items().last() {
            Some(item) if self.is_flow(item) => items
                .iter()
                .map(|it| format!("- {}", it.flow(self.syntax)))
                .collect(),
            _ => Node::List(items.to_vec()).block(),
        };
        let first = list
            .items()
            .first()
            .map_or(0, |item| item.span.range().start);
        let mut above = self.text[..first].lines().rev();
        let dash = above
            .find(|line| line.trim_start().starts_with('-'))
            .and_then(|line| line.find('-'));
        vec![self.lines_after(list.span.range().end, dash.unwrap_or(0), &lines)]
    }

    /// Ways to give a value to a key that has none.
    pub fn fill(&self, entry: &Entry, value: &Node) -> Vec<Splice> {
        let key = entry.key_span.range();
        let Some(colon) = self.text[key.end..].find(':').map(|at| key.end + at + 1) else {
            return Vec::new();
        };
        let inline = Splice::insert(colon, format!(" {}", value.flow(self.syntax)));
        let column = self.column(key.start) + if matches!(value, Node::Map(_)) { 2 } else { 0 };
        match value {
            Node::Scalar(_) => vec![inline],
            _ => vec![self.lines_after(colon, column, &value.block()), inline],
        }
    }

    fn is_flow(&self, value: &Value) -> bool {
        self.text[value.span.range()].starts_with(['{', '['])
    }

    /// `last` is where the last member starts and ends.
    fn extend_flow(
        &self,
        collection: &Value,
        last: Option<(usize, usize)>,
        member: String,
    ) -> Splice {
        let Some((start, end)) = last else {
            return Splice::insert(collection.span.range().start + 1, member);
        };
        let indent = &self.text[self.line_start(start)..start];
        let gap = if indent.trim().is_empty() {
            format!("{}{indent}", self.line_end())
        } else {
            " ".to_owned()
        };
        Splice::insert(end, format!(",{gap}{member}"))
    }

    /// New lines below the last line that has anything before `offset`.
    fn lines_after(&self, offset: usize, column: usize, lines: &[String]) -> Splice {
        let content = self.text[..offset].trim_end().len();
        let at = self.text[content..]
            .find(['\r', '\n'])
            .map_or(self.text.len(), |length| content + length);
        Splice::insert(
            at,
            lines
                .iter()
                .map(|line| format!("{}{:column$}{line}", self.line_end(), ""))
                .collect(),
        )
    }

    fn line_end(&self) -> &'static str {
        match self.text.find(['\r', '\n']).map(|at| &self.text[at..]) {
            Some(rest) if rest.starts_with("\r\n") => "\r\n",
            Some(rest) if rest.starts_with('\r') => "\r",
            _ => "\n",
        }
    }

    pub fn line_start(&self, offset: usize) -> usize {
        self.text[..offset]
            .rfind(['\r', '\n'])
            .map_or(0, |at| at + 1)
    }

    fn column(&self, offset: usize) -> usize {
        offset - self.line_start(offset)
    }
}
