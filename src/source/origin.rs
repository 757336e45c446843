//! Where an object came from.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::file::File;
use super::{Data, Field, Value, lists, yaml};

/// Follows the fields of a tool's output back to the user's files.
pub trait Tracer: Send + Sync {
    /// What was rendered: a kustomization, a chart, a release.
    fn root(&self) -> &At;

    /// The places that wrote a field, the last to write first.
    fn written_at(&self, at: &At) -> Vec<At>;

    /// The line of the template that printed a field.
    fn template_line(&self, _: &At) -> Option<Place> {
        None
    }

    /// Something that may change the output, and that the tool was run without.
    fn unseen(&self) -> Option<&str>;
}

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
    pub fn new(file: &Arc<File>, range: Range<usize>) -> Self {
        Self {
            piece: Arc::new(Piece {
                file: file.clone(),
                range,
                ..Piece::default()
            }),
            item: Field::default(),
        }
    }

    /// Stands for a span that is no object, such as a syntax error.
    pub fn spot(file: &Arc<File>, range: Range<usize>) -> Self {
        let tree = Value {
            data: Data::Null,
            span: super::Span::of(range.clone()),
        }
        .into();
        Self {
            piece: Arc::new(Piece {
                file: file.clone(),
                range,
                tree,
            }),
            item: Field::default(),
        }
    }

    pub fn item(&self, index: usize) -> Self {
        Self {
            piece: self.piece.clone(),
            item: self.item.clone().key("items").index(index),
        }
    }

    pub fn at(&self, field: Field) -> At {
        At {
            origin: self.clone(),
            field,
        }
    }

    /// For rendered output, the kustomization or `Chart.yaml`.
    pub fn file(&self) -> &str {
        &self.piece.file.name
    }

    /// The text of its file and the byte at which its document starts, unless it was rendered.
    pub fn text_on_disk(&self) -> Option<(&str, usize)> {
        let Piece { file, range, .. } = &*self.piece;
        file.tracer.is_none().then_some((&file.text, range.start))
    }

    /// Something that may change the object, and that it was rendered without.
    pub fn unseen(&self) -> Option<&str> {
        let file = &self.piece.file;
        match &file.tracer {
            Some(tracer) => tracer.unseen(),
            None => file.unseen.as_deref(),
        }
    }

    /// The object, parsed again.
    pub fn value(&self) -> Value {
        let Some((list_path, _)) = self.item.steps().split_last_chunk::<2>() else {
            return self
                .piece
                .tree
                .get()
                .cloned()
                .unwrap_or_else(|| self.parse());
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

    pub fn source(&self) -> &Arc<File> {
        &self.piece.file
    }

    /// Whether both are whole documents with the same text, which is quicker to tell than how they differ.
    pub fn has_same_text(&self, other: &Self) -> bool {
        let is_whole = |origin: &Self| origin.item.steps().is_empty();
        is_whole(self) && is_whole(other) && self.document() == other.document()
    }

    pub fn document(&self) -> &str {
        self.piece.file.text.get(self.range()).unwrap_or_default()
    }

    /// The bytes of its document.
    pub fn range(&self) -> Range<usize> {
        self.piece.range.clone()
    }

    pub fn object(&self) -> Option<&Value> {
        self.tree().at(&self.item)
    }

    pub fn tree(&self) -> &Value {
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
        (
            Arc::as_ptr(&self.piece.file),
            self.piece.range.start,
            &self.item,
        )
            .hash(state);
    }
}

impl fmt::Debug for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.identity().fmt(f)
    }
}

/// A field of an object. A field that is not written stands for its nearest written parent.
/// The path may go on within a string that holds YAML, such as an inline patch.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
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
    /// The path from the top of the document, which differs for an item of a List.
    pub fn in_document(&self) -> Field {
        self.origin.item.clone().join(self.field.steps())
    }
}
