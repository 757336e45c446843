//! A file's text to Kubernetes objects: what is one, what is clutter, and what is broken.

use std::sync::{Arc, OnceLock};

use anyhow::anyhow;
use rayon::prelude::*;

use super::file::File;
use super::mistakes::{likely_mistake, syntax_problem};
use super::split::{Piece, split};
use super::yaml::{self, SyntaxError};
use super::{
    Document, Field, Origin, Problem, ProblemKind, Value, kinds, lists, lookalike, reason,
};

/// The documents of a longer file are parsed in parallel.
const PARALLEL_FROM_BYTES: usize = 64 << 10;

pub enum Parsed<T> {
    Object(T),
    Problem(Problem),
    Skipped(&'static str),
}

/// Every document of a text that is meant for Kubernetes.
#[cfg(any(feature = "live", test, fuzzing))]
pub fn documents_of(name: &str, text: String) -> Vec<Result<Document, Problem>> {
    let parsed_items = parsed_items(
        &Arc::new(File::new(name, text)),
        Trust::Manifests,
        &|document| document,
    );
    let results = parsed_items
        .into_iter()
        .filter_map(|parsed_item| match parsed_item {
            Parsed::Object(document) => Some(Ok(document)),
            Parsed::Problem(problem) => Some(Err(problem)),
            Parsed::Skipped(_) => None,
        });
    results.collect()
}

/// The documents of a YAML or JSON stream, whatever they hold. Lists are not expanded.
pub fn parse_values(text: &str) -> anyhow::Result<Vec<Value>> {
    let parse =
        |piece: Piece| piece.and_then(|range| yaml::parse(&text[range.clone()], range.start));
    let parsed: Vec<_> = split(text).into_par_iter().map(parse).collect();
    let values = parsed
        .into_iter()
        .filter(|value| !value.as_ref().is_ok_and(Value::is_null));
    values.collect::<Result<_, _>>().map_err(|error| {
        let line = text
            .bytes()
            .take(error.offset)
            .filter(|byte| *byte == b'\n')
            .count()
            + 1;
        let mistake = likely_mistake(text, error.offset).map(|mistake| format!(" ({mistake})"));
        anyhow!(
            "line {line}: {}{}",
            error.message,
            mistake.unwrap_or_default()
        )
    })
}

/// What is known of a text before it is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Trust {
    /// It was handed over as manifests, so whatever does not parse is a problem.
    Manifests,
    /// It may be anything.
    Unknown,
    /// It may be anything, and lies in the folder of a kustomization.
    PerhapsPatches,
}

/// Reads a file, handing each object to `model` as soon as it is parsed.
pub fn parsed_items<T: Send>(
    file: &Arc<File>,
    trust: Trust,
    model: &(impl Fn(Document) -> T + Sync),
) -> Vec<Parsed<T>> {
    let is_json = file.text.trim_start().starts_with(['{', '[']);
    if trust != Trust::Manifests
        && is_json
        && !file.text.contains("apiVersion")
        && !kinds::names_built_in(&file.text)
    {
        return vec![Parsed::Skipped(reason::NOT_KUBERNETES)];
    }
    let reader = Reader {
        file,
        trust,
        is_manifest: Default::default(),
        among_manifests: Default::default(),
    };
    let read = |piece| {
        let mut parsed_items = Vec::new();
        reader.piece(piece, &mut |parsed_item| {
            parsed_items.push(match parsed_item {
                Parsed::Object(document) => Parsed::Object(model(document)),
                Parsed::Problem(problem) => Parsed::Problem(problem),
                Parsed::Skipped(reason) => Parsed::Skipped(reason),
            });
        });
        parsed_items
    };
    let pieces = split(&file.text);
    if file.text.len() < PARALLEL_FROM_BYTES {
        return pieces.into_iter().flat_map(read).collect();
    }
    pieces.into_par_iter().flat_map_iter(read).collect()
}

struct Reader<'a> {
    file: &'a Arc<File>,
    trust: Trust,
    is_manifest: OnceLock<bool>,
    among_manifests: OnceLock<bool>,
}

type Sink<'a> = &'a mut dyn FnMut(Parsed<Document>);

impl Reader<'_> {
    fn piece(&self, piece: Piece, sink: Sink) {
        let range = match piece {
            Ok(range) => range,
            Err(error) => return sink(self.broken(error)),
        };
        let text = &self.file.text[range.clone()];
        if kinds::is_definition(text) {
            return sink(Parsed::Skipped(reason::DEFINITIONS));
        }
        if kinds::is_long_snapshot(text) {
            return sink(Parsed::Skipped(reason::SNAPSHOTS));
        }
        match yaml::parse(text, range.start) {
            Ok(value) => self.document(
                Document {
                    value,
                    origin: Origin::new(self.file, range),
                },
                sink,
            ),
            Err(error) => sink(self.broken(error)),
        }
    }

    fn broken(&self, error: SyntaxError) -> Parsed<Document> {
        if self.trust != Trust::Manifests
            && !self
                .is_manifest
                .get_or_init(|| kinds::is_manifest(&self.file.text))
        {
            return Parsed::Skipped(if error.past_limit {
                reason::PAST_LIMIT
            } else {
                reason::NOT_KUBERNETES
            });
        }
        Parsed::Problem(syntax_problem(self.file, error))
    }

    fn document(&self, document: Document, sink: Sink) {
        let value = &document.value;
        if value.is_null() {
            return;
        }
        if !lists::is_list(value) {
            return sink(self.object(document));
        }
        let items = lists::items(document);
        if items.iter().any(|item| item.value.str_at("kind") == "Node") {
            return sink(Parsed::Skipped(reason::SNAPSHOTS));
        }
        items.into_iter().for_each(|item| self.document(item, sink));
    }

    fn object(&self, document: Document) -> Parsed<Document> {
        let value = &document.value;
        let version = value.str_at("apiVersion");
        let kind = value.str_at("kind");
        if value.dig("sops.mac").is_some() {
            return Parsed::Skipped(reason::SOPS);
        }
        if self.trust == Trust::PerhapsPatches && kinds::is_patch(value) {
            return Parsed::Skipped(reason::UNUSED);
        }
        if version.is_empty() || kind.is_empty() {
            return self.untyped(&document);
        }
        if kind == kinds::DEFINITION {
            return definition(&document);
        }
        match lookalike::in_document(self.file, &document) {
            Some(problem) if kinds::is_built_in(&lookalike::plain(kind)) => {
                Parsed::Problem(problem)
            }
            _ => Parsed::Object(document),
        }
    }

    /// kubectl refuses a document without `apiVersion` or `kind`, but only if it is ever given the file.
    fn untyped(&self, document: &Document) -> Parsed<Document> {
        let value = &document.value;
        if value.items().iter().any(kinds::is_object) {
            let at = document.origin.at(Field::default());
            let problem = Problem::new(
                ProblemKind::Parse,
                at,
                "this document is an array, where an object belongs",
            );
            return Parsed::Problem(problem.help(
                "make the array the `items` of an object with `apiVersion: v1` and `kind: List`",
            ));
        }
        let has_version = !value.str_at("apiVersion").is_empty();
        let has = |key| value.get(key).is_some();
        let lost_its_kind = has_version && has("metadata") && has("spec");
        let is_built_in = kinds::is_built_in(&lookalike::plain(value.str_at("kind")));
        // A chart's values often choose a `kind`, beside keys that no object has.
        let is_settings =
            value.entries().len() > 1 && !["apiVersion", "metadata", "spec"].into_iter().any(has);
        let lost_its_version = is_built_in && !is_settings;
        let among_manifests = || {
            *self
                .among_manifests
                .get_or_init(|| kinds::has_typed_document(&self.file.text))
        };
        if !lost_its_kind && !lost_its_version && !among_manifests() {
            let is_values = self.file.name.to_lowercase().contains("values");
            return Parsed::Skipped(if is_values {
                reason::VALUES
            } else {
                reason::NOT_KUBERNETES
            });
        }
        let missing = if has_version { "kind" } else { "apiVersion" };
        let keys = value.entries().iter().map(|entry| entry.key.as_str());
        let misspelt = crate::text::nearest(missing, keys);
        let at = document
            .origin
            .at(Field::default().key(misspelt.unwrap_or(missing)));
        let problem = Problem::new(
            ProblemKind::Parse,
            at,
            format!("this document has no `{missing}`"),
        );
        Parsed::Problem(lookalike::in_document(self.file, document).unwrap_or_else(
            || {
                match misspelt {
                    Some(key) => problem.help(format!("rename `{key}` to `{missing}`")),
                    None => problem
                        .help("kubectl needs `apiVersion` and `kind` in every document of a file"),
                }
            },
        ))
    }
}

/// What keeps the documents of a file from parsing.
pub fn syntax_problems(file: &Arc<File>) -> Vec<Problem> {
    let parse =
        |piece: Piece| piece.and_then(|range| yaml::parse(&file.text[range.clone()], range.start));
    split(&file.text)
        .into_iter()
        .filter_map(|piece| parse(piece).err())
        .map(|it| syntax_problem(file, it))
        .collect()
}

/// A CRD is skipped, unless its keys have replaced those of an object above it.
fn definition(document: &Document) -> Parsed<Document> {
    if !document
        .value
        .entry("kind")
        .is_some_and(|kind| kind.repeated)
    {
        return Parsed::Skipped(reason::DEFINITIONS);
    }
    let at = document.origin.at(Field::of("kind"));
    let problem = Problem::new(
        ProblemKind::Parse,
        at,
        "this second `kind` hides the object above it",
    );
    Parsed::Problem(problem.help("put `---` between the two objects"))
}
