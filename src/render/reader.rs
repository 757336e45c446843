//! Turns a file, or the output of a render, into modelled objects.

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};

use super::gitops::{self, Object};
use super::roots::Roots;
use super::{Options, UnitSource};
use crate::source::documents::{self, Parsed, Trust};
use crate::source::encoding::read_text;
use crate::source::file::File;
use crate::source::walk::Found;
use crate::source::{Document, Field, Origin, Problem, ProblemKind, kinds, limits, reason};
use crate::text::Str;

const STANDARD_INPUT: &str = "<stdin>";

/// What one file, or the output of one render, held.
pub struct Read<T> {
    pub name: String,
    pub parsed_items: Vec<Parsed<T>>,
    /// Those that deploy more, and those that they may refer to.
    pub objects: Vec<Object>,
    pub is_helmfile: bool,
}

pub struct Reader<'a, T> {
    pub options: &'a Options,
    pub all_roots: &'a Roots,
    pub model: &'a (dyn Fn(Document, &UnitSource) -> T + Sync),
}

impl<T: Send> Reader<'_, T> {
    pub fn file(&self, found: &Found, unit: &UnitSource) -> Read<T> {
        self.file_without(None, found, unit)
    }

    /// `unseen` is what may make the deployed file differ from this one.
    pub fn file_without(&self, unseen: Option<&Str>, found: &Found, unit: &UnitSource) -> Read<T> {
        let without_objects = |parsed_items, is_helmfile| Read {
            name: found.name(),
            parsed_items,
            objects: Vec::new(),
            is_helmfile,
        };
        let mut file = match File::open(found) {
            Ok(file) => file,
            Err(error) => return without_objects(vec![unreadable(found, &error)], false),
        };
        if let Some(file) = Arc::get_mut(&mut file) {
            file.unseen = unseen.cloned();
        }
        let trust = if self.all_roots.is_under_kustomization(&found.real) {
            Trust::PerhapsPatches
        } else {
            Trust::Unknown
        };
        let read = self.text(&file, trust, unit);
        let is_no_manifest = read
            .parsed_items
            .iter()
            .all(|parsed_item| matches!(parsed_item, Parsed::Skipped(_)));
        if is_no_manifest && gitops::is_helmfile(&found.real, &file.text) {
            without_objects(Vec::new(), true)
        } else {
            read
        }
    }

    pub fn text(&self, file: &Arc<File>, trust: Trust, unit: &UnitSource) -> Read<T> {
        let objects = Mutex::new(Vec::new());
        let parsed_items = documents::parsed_items(file, trust, &|document| {
            if let Some(object) = Object::of(&document, unit) {
                objects
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .push(object);
            }
            (self.model)(document, unit)
        });
        let mut objects = objects.into_inner().unwrap_or_else(PoisonError::into_inner);
        objects.sort_by_key(|object| object.origin.range().start);
        Read {
            name: file.name.clone(),
            parsed_items,
            objects,
            is_helmfile: false,
        }
    }

    pub fn standard_input(&self) -> Result<Read<T>> {
        let text = read_text(std::io::stdin().lock(), 0).context("cannot read standard input")?;
        let name = self
            .options
            .stdin_name
            .as_ref()
            .map_or(STANDARD_INPUT.into(), |path| {
                Found::new(path, &self.options.files).name()
            });
        Ok(self.text(
            &Arc::new(File::new(name, text)),
            Trust::Manifests,
            &UnitSource::default(),
        ))
    }
}

/// A file that cannot be read is a problem, unless its beginning shows that it is something else.
fn unreadable<T>(found: &Found, error: &anyhow::Error) -> Parsed<T> {
    if !found.named && File::head(found).is_ok_and(|head| !kinds::is_manifest(&head)) {
        let is_too_long = found
            .real
            .metadata()
            .is_ok_and(|it| it.len() > limits::FILE_BYTES);
        return Parsed::Skipped(if is_too_long {
            reason::PAST_LIMIT
        } else {
            reason::NOT_KUBERNETES
        });
    }
    let at =
        Origin::spot(&Arc::new(File::new(found.name(), String::new())), 0..0).at(Field::default());
    Parsed::Problem(Problem::new(ProblemKind::Parse, at, format!("{error:#}")))
}
