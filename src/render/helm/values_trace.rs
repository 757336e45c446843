//! Finds the value that set a field of Helm's output.
//!
//! Helm records no such thing. Of the values in force that equal the field, the one that set it is taken to be
//! the one that the template names there, or else the one whose path ends most like the field's.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::OnceLock;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;

use super::template_trace::Printed;
use super::values::Values;
use crate::render::files::{is_scaffolding, keys, last_key, parse_text, values_along};
use crate::source::{At, Data, Field, Step, Value};
use crate::text::Str;

/// How many of a mapping's scalars are tried, to learn where the mapping came from.
const SAMPLE: usize = 16;
/// Of this many leaves with one value, or with one value and one word, each is looked at.
const FEW: usize = 64;
/// Of more, only the first are.
const OF_MANY: usize = 4;

/// The scalars of a release's values that nothing overrides.
pub struct Leaves {
    by_value: FxHashMap<Str, EqualLeaves>,
    /// Where each source is written, and its path among the values. Later ones win.
    sources: Vec<(At, Field)>,
    /// How many of the sources are the chart's own.
    defaults: usize,
}

struct Leaf {
    source: usize,
    path: Field,
    /// The `name` of each list item on its path.
    names: Vec<Str>,
}

impl Leaf {
    fn words(&self) -> impl Iterator<Item = &str> {
        keys(self.path.steps()).chain(self.names.iter().map(Str::as_str))
    }
}

/// The leaves that have one value.
#[derive(Default)]
struct EqualLeaves {
    all: Vec<Leaf>,
    /// The positions of those that have each word in their path.
    by_word: OnceLock<FxHashMap<Str, Vec<usize>>>,
}

impl EqualLeaves {
    /// Those that could be the likeliest. Only a word that the object or its template has too can set one apart.
    fn shortlist(&self, wanted: &Wanted) -> Vec<&Leaf> {
        if self.all.len() <= FEW {
            return self.all.iter().collect();
        }
        let by_word = self.by_word.get_or_init(|| {
            let mut by_word = FxHashMap::<Str, Vec<usize>>::default();
            for (position, leaf) in self.all.iter().enumerate() {
                for word in leaf.words() {
                    by_word.entry(word.into()).or_default().push(position);
                }
            }
            by_word
        });
        let name = wanted.object_name();
        let template = wanted.printed.map_or("", Printed::document);
        let words = [name.as_str()]
            .into_iter()
            .chain(name.split('-'))
            .chain(keys(wanted.path))
            .chain(template.split(|c: char| !c.is_alphanumeric() && c != '_'));
        let mut positions = BTreeSet::from_iter(0..OF_MANY);
        for with_word in words.filter_map(|word| by_word.get(word)) {
            let most = if with_word.len() <= FEW { FEW } else { OF_MANY };
            positions.extend(with_word.iter().take(most));
        }
        positions.into_iter().map(|it| &self.all[it]).collect()
    }
}

/// A scalar of the output.
struct Wanted<'a> {
    path: &'a [Step],
    /// The values on that path, the object first.
    along: &'a [Value],
    printed: Option<&'a Printed>,
}

impl Leaves {
    pub fn of(defaults: Option<&Values>, given: &[Values]) -> Self {
        let all: Vec<_> = defaults.into_iter().chain(given).collect();
        let mut leaves = Self {
            by_value: FxHashMap::default(),
            sources: Vec::new(),
            defaults: all.len() - given.len(),
        };
        let mut overridden = FxHashSet::default();
        for (source, values) in all.iter().enumerate().rev() {
            let (path, value) = values.written();
            leaves.sources.insert(0, (values.at.clone(), path.clone()));
            if !value.is_null() {
                leaves.add(
                    &value,
                    Leaf {
                        source,
                        path,
                        names: Vec::new(),
                    },
                    &mut overridden,
                );
            }
        }
        leaves
    }

    fn add(&mut self, value: &Value, leaf: Leaf, overridden: &mut FxHashSet<Field>) {
        // Mappings are merged, and everything else replaces what an earlier source says.
        let is_mapping = matches!(value.data, Data::Map(_));
        if overridden.contains(&leaf.path) || (!is_mapping && !overridden.insert(leaf.path.clone()))
        {
            return;
        }
        let embedded = value
            .text()
            .filter(|text| text.contains('\n'))
            .and_then(|text| parse_text(text).into_iter().next());
        let holder = embedded.as_ref().unwrap_or(value);
        for entry in holder.entries() {
            let inner = Leaf {
                path: leaf.path.clone().key(&entry.key),
                names: leaf.names.clone(),
                ..leaf
            };
            self.add(&entry.value, inner, overridden);
        }
        for (index, item) in holder.items().iter().enumerate() {
            let names = leaf
                .names
                .iter()
                .chain(item.get("name").and_then(Value::text))
                .cloned()
                .collect();
            self.add(
                item,
                Leaf {
                    path: leaf.path.clone().index(index),
                    names,
                    ..leaf
                },
                overridden,
            );
        }
        if let Some(scalar) = scalar(value) {
            self.by_value.entry(scalar).or_default().all.push(leaf);
        }
    }

    /// Where a field of the output was set, unless the template spells it out or no value is like it.
    pub fn source_of(&self, at: &At, printed: Option<&Printed>) -> Option<At> {
        let along = values_along(at.origin.object()?, at.field.steps());
        let path = &at.field.steps()[..along.len() - 1];
        let value = along.last()?;
        if is_scaffolding(path) {
            return None;
        }
        let wanted = Wanted {
            path,
            along: &along,
            printed,
        };
        if scalar(value).is_none() {
            return self.source_of_collection(&wanted);
        }
        if printed.is_some_and(|printed| printed.is_literal) {
            return None;
        }
        self.likeliest(&wanted).map(|leaf| self.place(leaf, 0))
    }

    /// A mapping or a list was set where its scalars were, if they came as a whole or it has only one.
    fn source_of_collection(&self, whole: &Wanted) -> Option<At> {
        let value = whole.along.last()?;
        let mut inner_paths = Vec::new();
        scalar_paths(value, Field::default(), &mut inner_paths);
        let mut found = Vec::new();
        for inner in inner_paths.iter().map(Field::steps) {
            let path = [whole.path, inner].concat();
            let along = [whole.along, &values_along(value, inner)[1..]].concat();
            let Some(leaf) = self.likeliest(&Wanted {
                path: &path,
                along: &along,
                printed: whole.printed,
            }) else {
                continue;
            };
            let holder = &leaf.path.steps()[..leaf.path.steps().len().saturating_sub(inner.len())];
            if common_ending(leaf.path.steps(), &path) >= inner.len() && whole.is_like(holder) {
                found.push((leaf, inner.len()));
            } else if inner_paths.len() == 1 {
                found.push((leaf, 0));
            }
        }
        found
            .into_iter()
            .min_by_key(|(leaf, _)| Reverse(leaf.source))
            .map(|(leaf, up)| self.place(leaf, up))
    }

    fn likeliest(&self, wanted: &Wanted) -> Option<&Leaf> {
        let value = wanted.along.last()?;
        let equal = self.by_value.get(&scalar(value)?)?;
        let alike = equal
            .shortlist(wanted)
            .into_iter()
            .filter(|leaf| wanted.is_like(leaf.path.steps()));
        let best = alike.min_by_key(|leaf| Reverse(wanted.likelihood(leaf)));
        // A word that the user gave just once is unlikely to have come from anywhere else.
        let is_word = value
            .text()
            .is_some_and(|text| text.len() > 3 && text.starts_with(char::is_lowercase));
        match &equal.all[..] {
            [only] if is_word && only.source >= self.defaults => Some(only),
            _ => best,
        }
    }

    /// The place of a leaf, or of what holds it `up` steps above.
    fn place(&self, leaf: &Leaf, up: usize) -> At {
        let (at, prefix) = &self.sources[leaf.source];
        let steps = leaf.path.steps();
        at.origin.at(at.field.clone().join(
            steps
                .get(prefix.steps().len()..steps.len() - up)
                .unwrap_or_default(),
        ))
    }
}

impl Wanted<'_> {
    fn object_name(&self) -> String {
        let object = &self.along[0];
        [object.str_at("metadata.name"), object.str_at("name")].concat()
    }

    /// Whether the template names a value's key there, or the key resembles the field's, as `replicaCount` does.
    fn is_like(&self, values_path: &[Step]) -> bool {
        let (Some(theirs), Some(ours)) = (last_key(values_path), last_key(self.path)) else {
            return false;
        };
        let stem = |key: &str| {
            key.rsplit('/')
                .next()
                .unwrap_or(key)
                .trim_end_matches('s')
                .to_lowercase()
        };
        let left = stem(theirs);
        let right = stem(ours);
        let resemble =
            left.len().min(right.len()) >= 3 && (left.contains(&right) || right.contains(&left));
        theirs == ours
            || resemble
            || self
                .printed
                .is_some_and(|printed| mentions(printed.near(), theirs))
    }

    /// The signs that a leaf set the field, the weightiest first.
    fn likelihood(&self, leaf: &Leaf) -> impl Ord + use<> {
        let steps = leaf.path.steps();
        let (near, document) = self
            .printed
            .map_or(("", ""), |printed| (printed.near(), printed.document()));
        let is_named_in_full = mentions(near, &format!("Values.{}", leaf.path));
        let common = common_ending(steps, self.path);
        // `workers.replicas` did not set `replicas` in a mapping that has a `workers` of its own.
        let holder = &self.along[self.path.len() - common];
        let went_elsewhere =
            last_key(&steps[..steps.len() - common]).is_some_and(|key| holder.get(key).is_some());
        let name = self.object_name();
        let is_of_this_object = leaf.words().any(|word| word == name);
        let named_near = keys(steps).filter(|key| mentions(near, key)).count();
        let in_name = leaf
            .words()
            .filter(|word| name.split('-').any(|part| part == *word))
            .count();
        let is_used = keys(steps)
            .next()
            .is_some_and(|key| mentions(document, key));
        let signs = (
            is_named_in_full,
            !went_elsewhere,
            is_of_this_object,
            named_near,
            common,
            in_name,
            is_used,
        );
        (signs, leaf.source, Reverse(steps.len()))
    }
}

fn scalar(value: &Value) -> Option<Str> {
    Str::deserialize(value).ok().filter(|text| !text.is_empty())
}

fn scalar_paths(value: &Value, path: Field, found: &mut Vec<Field>) {
    if found.len() == SAMPLE {
        return;
    }
    for entry in value.entries() {
        scalar_paths(&entry.value, path.clone().key(&entry.key), found);
    }
    for (index, item) in value.items().iter().enumerate() {
        scalar_paths(item, path.clone().index(index), found);
    }
    if scalar(value).is_some() {
        found.push(path);
    }
}

/// How many last steps two paths share. Templates filter and join lists, so any index is like any other.
fn common_ending(left: &[Step], right: &[Step]) -> usize {
    let pairs = left.iter().rev().zip(right.iter().rev());
    pairs
        .take_while(|pair| matches!(pair, (Step::Index(_), Step::Index(_))) || pair.0 == pair.1)
        .count()
}

/// Whether template text reads the field `.name`.
fn mentions(template: &str, name: &str) -> bool {
    template.match_indices(name).any(|(at, _)| {
        template[..at].ends_with('.')
            && !template[at + name.len()..].starts_with(char::is_alphanumeric)
    })
}
