//! Where an object came from, and how a field path becomes a place in a file.

use super::Field;

/// A cheap handle on the text that an object was read from. Its tree is parsed again when needed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Origin {}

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
