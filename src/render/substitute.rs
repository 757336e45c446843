//! Flux's `postBuild`: variables put into the text that kustomize has built.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::envsubst::{self, name_in};
use super::files::values_along;
use crate::source::file::File;
use crate::source::{At, Origin, Tracer, document_ranges};

const OPT_OUT: &str = "kustomize.toolkit.fluxcd.io/substitute: disabled";

#[derive(Default)]
pub struct Variables {
    /// Each value, and where it is written.
    pub known: FxHashMap<String, (String, At)>,
    /// Some come from an object that we cannot see, so a name that we lack may have any value.
    pub is_partial: bool,
}

impl Variables {
    pub fn put_into(self: &Arc<Self>, built: Arc<File>, root: &At) -> Arc<File> {
        let mut text = String::new();
        let mut documents = BTreeMap::new();
        for range in document_ranges(&built.text) {
            let before = &built.text[range.clone()];
            text.push_str("---\n");
            documents.insert(text.len(), Origin::new(&built, range));
            if before.lines().any(|line| line.trim() == OPT_OUT) {
                text.push_str(before);
            } else {
                text.push_str(&self.expand(before));
            }
        }
        Arc::new(File::rendered(
            Substitution {
                root: root.clone(),
                variables: self.clone(),
                built,
                documents,
            },
            text,
        ))
    }

    fn expand(&self, text: &str) -> String {
        envsubst::expand(text, &|name| match self.known.get(name) {
            Some((value, _)) => Some(value),
            None if self.is_partial => None,
            None => Some(""),
        })
    }
}

struct Substitution {
    root: At,
    variables: Arc<Variables>,
    built: Arc<File>,
    /// Each document as it was built, by the byte at which it now starts.
    documents: BTreeMap<usize, Origin>,
}

impl Tracer for Substitution {
    fn root(&self) -> &At {
        &self.root
    }

    fn written_at(&self, at: &At) -> Vec<At> {
        let Some(before) = self.documents.get(&at.origin.range().start) else {
            return Vec::new();
        };
        let value = values_along(before.tree(), at.field.steps())
            .pop()
            .unwrap_or_default();
        let line = value
            .text()
            .filter(|text| !text.contains('\n'))
            .map_or("", |text| text.as_str());
        let variable = line
            .split("${")
            .skip(1)
            .find_map(|opened| self.variables.known.get(name_in(opened)));
        variable
            .map(|(_, at)| at.clone())
            .into_iter()
            .chain([before.at(at.field.clone())])
            .collect()
    }

    fn unseen(&self) -> Option<&str> {
        self.built.tracer.as_ref()?.unseen()
    }
}
