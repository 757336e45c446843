//! Flux's `postBuild`: variables put into the text that kustomize has built.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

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
        let (mut text, mut documents) = (String::new(), BTreeMap::new());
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

    fn expand(&self, mut rest: &str) -> String {
        let mut text = String::with_capacity(rest.len());
        while let Some((before, opened)) = rest.split_once("${") {
            let (inner, after) = split_at_closing(opened);
            // `$${name}` stands for the text `${name}`.
            let escaped = before.strip_suffix('$');
            text.push_str(escaped.unwrap_or(before));
            match inner.and_then(|inner| self.value_of(inner)) {
                Some(value) if escaped.is_none() => {
                    text.push_str(&value);
                    rest = after;
                }
                _ => {
                    text.push_str("${");
                    rest = opened;
                }
            }
        }
        text + rest
    }

    /// `None` leaves the expression as it is, which the rules take as an unknown value.
    fn value_of(&self, expression: &str) -> Option<String> {
        let name = name_in(expression);
        let operation = &expression[name.len()..];
        let default = [":=", ":-", "=", "-"]
            .iter()
            .find_map(|operator| operation.strip_prefix(operator));
        if name.is_empty() || !(operation.is_empty() || default.is_some()) {
            return None;
        }
        match self.known.get(name) {
            Some((value, _)) if !value.is_empty() => Some(value.clone()),
            None if self.is_partial => None,
            _ => Some(self.expand(default.unwrap_or_default())),
        }
    }
}

fn name_in(expression: &str) -> &str {
    expression
        .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .next()
        .unwrap_or_default()
}

/// The text up to the brace that closes an expression, if that is near, and the text after it.
fn split_at_closing(opened: &str) -> (Option<&str>, &str) {
    const LONGEST: usize = 1000;
    let mut depth = 0;
    for (at, c) in opened.char_indices().take(LONGEST) {
        match c {
            '{' => depth += 1,
            '}' if depth == 0 => return (Some(&opened[..at]), &opened[at + 1..]),
            '}' => depth -= 1,
            _ => {}
        }
    }
    (None, opened)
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::Field;

    fn expanded(text: &str, is_partial: bool) -> String {
        let known = [("POOL", "gpu"), ("EMPTY", "")].map(|(name, value)| {
            (
                name.into(),
                (value.into(), Origin::default().at(Field::default())),
            )
        });
        Variables {
            known: known.into_iter().collect(),
            is_partial,
        }
        .expand(text)
    }

    #[test]
    fn expands_as_flux_does() {
        for (text, wanted) in [
            ("a-${POOL}-b", "a-gpu-b"),
            (
                "${POOL:=x} ${OTHER:=x} ${EMPTY:-x} ${OTHER:=${POOL}}",
                "gpu x x gpu",
            ),
            ("[${OTHER}]", "[]"),
            ("$POOL $${POOL} ${POOL", "$POOL ${POOL} ${POOL"),
            ("${POOL:0:1}", "${POOL:0:1}"),
        ] {
            assert_eq!(expanded(text, false), wanted);
        }
    }

    #[test]
    fn a_name_that_an_unseen_secret_may_hold_stays_unknown() {
        assert_eq!(
            expanded("${POOL} ${OTHER} ${OTHER:=x}", true),
            "gpu ${OTHER} ${OTHER:=x}"
        );
    }
}
