//! Where a fix is to be written: in its own document, or in the base, patch or values that a rendered field came from.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::diagnostic::{Edit, Fix};
use crate::source::file::File;
use crate::source::{At, Field, Step, document_ranges};

/// A field, named in a way that outlasts edits to its file.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Site {
    /// Absolute, with no symbolic links.
    pub file: PathBuf,
    pub document: usize,
    pub field: Field,
}

/// Finds sites, and keeps the files that they are in.
#[derive(Default)]
pub struct Sites(FxHashMap<PathBuf, (Arc<File>, Vec<Range<usize>>)>);

impl Sites {
    /// `None` for a field that is in no file of the user's.
    pub fn of(&mut self, at: &At) -> Option<Site> {
        let source = at.origin.source();
        let file = source.real.clone()?;
        let (_, ranges) = self
            .0
            .entry(file.clone())
            .or_insert_with(|| (source.clone(), document_ranges(&source.text)));
        let document = ranges
            .binary_search_by_key(&at.origin.range().start, |range| range.start)
            .ok()?;
        Some(Site {
            file,
            document,
            field: at.in_document(),
        })
    }

    pub fn file(&self, site: &Site) -> &Arc<File> {
        &self.0[&site.file].0
    }

    /// None where a template or a transformer wrote the field.
    pub fn of_fix(&mut self, fix: &Fix) -> Vec<Site> {
        let At { origin, field } = &fix.at;
        if origin.source().tracer.is_none() {
            return Vec::from_iter(self.of(&fix.at));
        }
        let steps = field.steps();
        let exists = |length: &usize| {
            origin
                .object()
                .and_then(|it| it.at(&Field::default().join(&steps[..*length])))
                .is_some()
        };
        let (written, missing) = steps.split_at((1..=steps.len()).take_while(exists).count());
        let is_rename = matches!(fix.edit, Edit::RenameKey(_));
        let mut places = Vec::new();
        sources_of(origin.at(Field::default().join(written)), &mut places);
        // Tracing gives the nearest place in each source, which is of use only if it is that very field.
        let needs_its_key = is_rename || !missing.is_empty();
        places
            .retain(|place| !needs_its_key || is_like(place.field.steps().last(), written.last()));
        // Mappings are merged, so a key that is renamed only in the topmost source would come back from the next.
        places.truncate(if is_rename { usize::MAX } else { 1 });
        places
            .iter()
            .filter_map(|place| self.of(&place.origin.at(place.field.clone().join(missing))))
            .collect()
    }
}

/// Follows a field through each tool that rendered it. The last source to set it comes first.
fn sources_of(at: At, found: &mut Vec<At>) {
    let Some(tracer) = &at.origin.source().tracer else {
        return found.push(at);
    };
    for written in tracer.written_at(&at) {
        sources_of(written, found);
    }
}

/// Merging reorders lists, so any index is like any other.
fn is_like(left: Option<&Step>, right: Option<&Step>) -> bool {
    left == right || matches!((left, right), (Some(Step::Index(_)), Some(Step::Index(_))))
}
