//! What a command has to say besides its findings. It is plain text throughout: each format escapes it.

use super::Table;

#[derive(Default)]
pub struct Section {
    pub title: String,
    pub lines: Vec<String>,
    /// The names of the table's columns; the first is that of the workloads.
    pub header: Vec<String>,
    /// The worst come first, as some formats show only so many.
    pub rows: Vec<Row>,
}

/// What becomes of one workload.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Row {
    /// "Deployment shop/web".
    pub title: String,
    /// "Deployment/shop/web".
    pub workload: String,
    pub cells: Vec<(String, Option<Tone>)>,
}

/// From worst to best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tone {
    Stuck,
    Unsure,
    Sound,
}

impl Tone {
    pub fn name(self) -> &'static str {
        match self {
            Self::Stuck => "stuck",
            Self::Unsure => "unsure",
            Self::Sound => "sound",
        }
    }
}

impl Row {
    pub fn worst(&self) -> Option<Tone> {
        self.cells.iter().filter_map(|(_, outcome)| *outcome).min()
    }

    pub fn texts(&self) -> Vec<String> {
        std::iter::once(&self.title)
            .chain(self.cells.iter().map(|(text, _)| text))
            .cloned()
            .collect()
    }
}

impl Section {
    /// Its first `most` rows, if it has any.
    pub(super) fn table(&self, most: usize) -> Option<Table> {
        if self.rows.is_empty() {
            return None;
        }
        Some(Table {
            header: self.header.clone(),
            rows: self.rows.iter().take(most).map(Row::texts).collect(),
        })
    }
}
