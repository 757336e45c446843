//! Where a fix is to be written: in its own document, or in the base, patch or values that a rendered field came from.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::diagnostic::{Edit, Fix};
use crate::source::file::File;
use crate::source::{At, Field, Origin, Step, document_ranges};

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
pub struct Sites(FxHashMap<PathBuf, Documents>);

struct Documents {
    file: Arc<File>,
    ranges: Vec<Range<usize>>,
    /// Those that hold a site and are Helm values, not Kubernetes objects.
    values: FxHashSet<usize>,
}

impl Sites {
    /// `None` for a field that is in no file of the user's.
    pub fn of(&mut self, at: &At) -> Option<Site> {
        let source = at.origin.source();
        let file = source.real.clone()?;
        let documents = self.0.entry(file.clone()).or_insert_with(|| Documents {
            file: source.clone(),
            ranges: document_ranges(&source.text),
            values: FxHashSet::default(),
        });
        let document = documents
            .ranges
            .binary_search_by_key(&at.origin.range().start, |range| range.start)
            .ok()?;
        if at.origin.tree().get("apiVersion").is_none() {
            documents.values.insert(document);
        }
        Some(Site {
            file,
            document,
            field: at.in_document(),
        })
    }

    pub fn file(&self, site: &Site) -> &Arc<File> {
        &self.0[&site.file].file
    }

    pub fn is_in_manifest(&self, site: &Site) -> bool {
        !self.0[&site.file].values.contains(&site.document)
    }

    /// There are none where a template or a transformer wrote the field.
    pub fn of_fix(&mut self, fix: &Fix) -> Vec<Site> {
        if !is_rendered(&fix.at) {
            return Vec::from_iter(self.of(&fix.at));
        }
        let written = written_part(&fix.at);
        let missing = &fix.at.field.steps()[written.field.steps().len()..];
        let mut places = trace(&written);
        places.retain(|place| !is_rendered(place));

        // Tracing gives the nearest place in each source, which is of use only if it is that very field.
        let is_rename = matches!(fix.edit, Edit::RenameKey(_));
        if is_rename || !missing.is_empty() {
            let key = written.field.steps().last();
            places.retain(|place| is_like(place.field.steps().last(), key));
        }
        // Mappings are merged, so a key that is renamed only in the topmost source would come back from the next.
        if !is_rename {
            places.truncate(1);
        }
        places
            .into_iter()
            .filter_map(|place| self.of(&place.origin.at(place.field.join(missing))))
            .collect()
    }
}

/// The rendered objects that lie between the field of a fix and the user's files.
pub fn carriers(fix: &Fix) -> Vec<Origin> {
    let places = trace(&written_part(&fix.at)).into_iter();
    places
        .filter(is_rendered)
        .map(|place| place.origin)
        .collect()
}

fn is_rendered(at: &At) -> bool {
    at.origin.source().tracer.is_some()
}

/// The field, or its nearest parent that exists.
fn written_part(at: &At) -> At {
    let mut steps = at.field.steps();
    loop {
        let field = Field::default().join(steps);
        let exists = at.origin.object().is_some_and(|it| it.at(&field).is_some());
        match steps.split_last() {
            Some((_, parent)) if !exists => steps = parent,
            _ => return at.origin.at(field),
        }
    }
}

/// Follows a field back through each tool that rendered it. The last source to set it comes first.
fn trace(at: &At) -> Vec<At> {
    let mut places = Vec::new();
    if let Some(tracer) = &at.origin.source().tracer {
        for place in tracer.written_at(at) {
            let earlier = trace(&place);
            places.push(place);
            places.extend(earlier);
        }
    }
    places
}

/// Merging reorders lists, so any index is like any other.
fn is_like(left: Option<&Step>, right: Option<&Step>) -> bool {
    left == right || matches!((left, right), (Some(Step::Index(_)), Some(Step::Index(_))))
}
