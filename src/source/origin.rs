//! Where an object came from, and how a field path becomes a place in a file.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::file::File;
use super::{Data, Field, Step, Value, comments, lists, yaml};
use crate::text::Str;

/// A cheap handle on the text that an object was read from. Its tree is parsed again when needed.
#[derive(Clone, Default)]
pub struct Origin {
    piece: Arc<Piece>,
    /// The path of the object within the document, where that is a List.
    item: Field,
}

/// One document of a file.
#[derive(Default)]
struct Piece {
    file: Arc<File>,
    range: Range<usize>,
    /// Kept once something is located, so that a long List is not parsed again for each finding.
    tree: OnceLock<Value>,
}

impl Origin {
    pub(super) fn new(file: &Arc<File>, range: Range<usize>) -> Self {
        Self { piece: Arc::new(Piece { file: file.clone(), range, tree: OnceLock::new() }), item: Field::default() }
    }

    /// Stands for a span that is no object, such as a syntax error.
    pub(super) fn spot(file: &Arc<File>, range: Range<usize>) -> Self {
        let tree = Value { data: Data::Null, span: super::Span::of(range.clone()) }.into();
        Self { piece: Arc::new(Piece { file: file.clone(), range, tree }), item: Field::default() }
    }

    pub(super) fn item(&self, index: usize) -> Self {
        Self { piece: self.piece.clone(), item: self.item.clone().key("items").index(index) }
    }

    pub fn at(&self, field: Field) -> At {
        At { origin: self.clone(), field }
    }

    pub fn file(&self) -> &str {
        &self.piece.file.name
    }

    /// The object, parsed again.
    pub fn value(&self) -> Value {
        let Some((list_path, _)) = self.item.steps().split_last_chunk::<2>() else {
            return self.piece.tree.get().cloned().unwrap_or_else(|| self.parse());
        };
        let mut value = self.tree().at(&self.item).cloned().unwrap_or_default();
        if let Some(list) = self.tree().at(&Field::default().join(list_path)) {
            lists::inherit_type(&mut value, list);
        }
        value
    }

    fn parse(&self) -> Value {
        let Piece { file, range, .. } = &*self.piece;
        yaml::parse(&file.text[range.clone()], range.start).unwrap_or_default()
    }

    fn tree(&self) -> &Value {
        self.piece.tree.get_or_init(|| self.parse())
    }

    fn identity(&self) -> (usize, &Field, &str) {
        (self.piece.range.start, &self.item, self.file())
    }
}

impl PartialEq for Origin {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.piece.file, &other.piece.file) && self.identity() == other.identity()
    }
}

impl Eq for Origin {}

impl Hash for Origin {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl fmt::Debug for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.identity().fmt(f)
    }
}

/// A field of an object. A field that is not written stands for its nearest written parent.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct At {
    pub origin: Origin,
    pub field: Field,
}

/// A place in a user's file. Lines and columns count from 1, columns in characters; the end is exclusive.
#[derive(Clone, Debug)]
pub struct Place {
    pub file: String,
    pub line: u32,
    pub column: u32,
    pub end_line: u32,
    pub end_column: u32,
    pub excerpt: Excerpt,
}

/// A few whole lines around a place, with `\n` line ends.
#[derive(Clone, Debug)]
pub struct Excerpt {
    pub text: String,
    pub first_line: u32,
    /// The bytes of `text` to underline.
    pub highlight: std::ops::Range<usize>,
    /// The lines are a tool's output, and not those of `Place::file`.
    pub rendered: bool,
}

impl At {
    pub fn locate(&self) -> Place {
        self.origin.piece.file.place(self.trail().pop().unwrap_or_default())
    }

    /// The rules that `# afflint: ignore[..]` comments switch off here.
    pub fn ignored_rules(&self) -> Vec<Str> {
        let Piece { file, range, .. } = &*self.origin.piece;
        if !comments::any_in(file) {
            return Vec::new();
        }
        let lines = self.trail().into_iter().map(|span| file.line_of(span.start));
        comments::ignored(file, range.start, lines)
    }

    /// What to underline for the document and for each step of the path that is written.
    fn trail(&self) -> Vec<Range<usize>> {
        let (file, mut value) = (&self.origin.piece.file, self.origin.tree());
        let mut trail = vec![head(file, value)];
        for step in self.origin.item.steps().iter().chain(self.field.steps()) {
            let found = match step {
                Step::Key(key) => value.entry(key).map(|entry| (&entry.value, entry_span(file, entry))),
                Step::Index(index) => value.items().get(*index).map(|item| (item, head(file, item))),
            };
            let Some((child, span)) = found else { break };
            trail.push(span);
            value = child;
        }
        trail
    }
}

fn on_one_line(file: &File, span: &Range<usize>) -> bool {
    span.start <= span.end && file.line_of(span.start) == file.line_of(span.end)
}

/// The key, with its value if that stays on the key's line.
fn entry_span(file: &File, entry: &super::Entry) -> Range<usize> {
    let whole = entry.key_span.range().start..entry.value.span.range().end;
    if on_one_line(file, &whole) { whole } else { entry.key_span.range() }
}

/// A value without a key: all of it if it is short, otherwise its first entry.
fn head(file: &File, value: &Value) -> Range<usize> {
    let whole = value.span.range();
    match value.entries().first() {
        Some(first) if !on_one_line(file, &whole) && whole.contains(&first.key_span.range().start) => {
            entry_span(file, first)
        }
        _ => whole,
    }
}
