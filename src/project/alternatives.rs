//! Two definitions of one object are alternatives: this sorts documents into sets that are applied together.
//!
//! A file that holds such a definition belongs to the variant that tells its path from those of the other
//! definitions, such as `dev` or `prod`. Any other file joins the variants that it lies among.

use crate::grouping::grouped;
use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};

/// How many times the input the sets may hold together, before shared documents stop joining each of theirs.
const GROWTH: usize = 8;
const SMALL_INPUT: usize = 20_000;

/// A document's file, and the number of the object that it defines, if another document defines that differently.
#[derive(Clone, Copy)]
pub struct Definition<'a> {
    pub file: &'a str,
    pub contested: Option<usize>,
}

/// Hashes of which object a document defines, and of what it says.
#[derive(Clone, Copy)]
pub struct Defined {
    pub object: u64,
    pub content: u64,
}

/// For each definition, the position of the first of its object, if that object is defined in more than one way.
pub fn contested(definitions: &[Defined]) -> Vec<Option<usize>> {
    let mut first = FxHashMap::with_capacity_and_hasher(definitions.len(), Default::default());
    let mut differing = FxHashSet::default();
    for (position, definition) in definitions.iter().enumerate() {
        let earlier = *first.entry(definition.object).or_insert(position);
        if definitions[earlier].content != definition.content {
            differing.insert(definition.object);
        }
    }
    definitions
        .iter()
        .map(|one| differing.get(&one.object).map(|object| first[object]))
        .collect()
}

/// Documents that stay together: a file, less the objects that it repeats itself.
#[derive(Default)]
struct Atom<'a> {
    folders: Vec<&'a str>,
    file_name: &'a str,
    documents: Vec<usize>,
    contested: Vec<usize>,
}

type Variants = BTreeSet<usize>;

/// The positions of the documents in each set, in order.
pub fn split(definitions: &[Definition]) -> Vec<Vec<usize>> {
    if definitions
        .iter()
        .all(|definition| definition.contested.is_none())
    {
        return vec![(0..definitions.len()).collect()];
    }
    let (contested, others): (Vec<_>, Vec<_>) = atoms(definitions)
        .into_iter()
        .partition(|atom| !atom.contested.is_empty());
    let mut layout = Layout::default();
    for (atom, name) in contested.iter().zip(variant_names(&contested)) {
        layout.add(atom, name);
    }
    let homes: Vec<_> = others
        .iter()
        .map(|atom| layout.variants_around(atom))
        .collect();
    let copies: usize = others
        .iter()
        .zip(&homes)
        .map(|(atom, home)| atom.documents.len() * home.len())
        .sum();
    let affordable = copies <= SMALL_INPUT.max(definitions.len() * GROWTH);
    let mut sets = layout.sets.clone();
    let mut shared = Vec::new();
    for (atom, home) in others.iter().zip(homes) {
        if home.len() == 1 || affordable && !home.is_empty() {
            home.iter()
                .for_each(|variant| sets[*variant].extend(&atom.documents));
        } else {
            shared.extend(&atom.documents);
        }
    }
    sets.extend(Some(shared).filter(|shared| !shared.is_empty()));
    sets.iter_mut().for_each(|set| set.sort());
    sets
}

fn atoms<'a>(definitions: &[Definition<'a>]) -> Vec<Atom<'a>> {
    let mut totals = FxHashMap::<_, usize>::default();
    for definition in definitions {
        *totals
            .entry((definition.file, definition.contested))
            .or_default() += 1;
    }
    let mut atoms = BTreeMap::new();
    let mut seen = FxHashMap::<_, usize>::default();
    for (position, &Definition { file, contested }) in definitions.iter().enumerate() {
        let repeat = seen.entry((file, contested)).or_default();
        *repeat += usize::from(contested.is_some() && totals[&(file, contested)] > 1);
        let atom = atoms.entry((file, *repeat)).or_insert_with(|| {
            let mut folders: Vec<_> = file
                .split(['/', '\\'])
                .filter(|folder| *folder != ".")
                .collect();
            Atom {
                file_name: folders.pop().unwrap_or_default(),
                folders,
                ..Atom::default()
            }
        });
        atom.documents.push(position);
        atom.contested.extend(contested);
    }
    atoms.into_values().collect()
}

fn words(name: &str) -> impl Iterator<Item = &str> {
    name.split(['-', '_', '.'])
}

/// For each atom, the folders or else the words of its file name that tell it from its rivals.
fn variant_names(atoms: &[Atom]) -> Vec<String> {
    let mut definers = Vec::new();
    for (position, atom) in atoms.iter().enumerate() {
        definers.extend(atom.contested.iter().map(|object| (*object, position)));
    }
    // The object with the most definitions shows the most of what differs.
    let mut rivals = Vec::from_iter(grouped(definers));
    rivals.sort_by_key(|(_, positions)| std::cmp::Reverse(positions.len()));
    let mut names = vec![None; atoms.len()];
    for (_, positions) in rivals {
        let mut paths: Vec<_> = positions
            .iter()
            .map(|position| atoms[*position].folders.clone())
            .collect();
        if paths.iter().all(|folders| *folders == paths[0]) {
            paths = positions
                .iter()
                .map(|position| words(atoms[*position].file_name).collect())
                .collect();
        }
        for (position, name) in positions.into_iter().zip(differences(&paths)) {
            names[position].get_or_insert(name);
        }
    }
    names.into_iter().map(Option::unwrap_or_default).collect()
}

/// Each path, less the start and the end that all have in common.
fn differences(paths: &[Vec<&str>]) -> Vec<String> {
    let shortest = paths.iter().map(Vec::len).min().unwrap_or(0);
    let start = (0..shortest)
        .take_while(|at| paths.iter().all(|path| path[*at] == paths[0][*at]))
        .count();
    let same_from_end = |back: &usize| {
        paths
            .iter()
            .all(|path| path[path.len() - back] == paths[0][paths[0].len() - back])
    };
    let end = (1..=shortest - start).take_while(same_from_end).count();
    paths
        .iter()
        .map(|path| path[start..path.len() - end].join("/"))
        .collect()
}

#[derive(Default)]
struct Layout<'a> {
    sets: Vec<Vec<usize>>,
    defined: FxHashSet<(usize, usize)>,
    by_name: FxHashMap<String, Variants>,
    folders: FxHashMap<&'a [&'a str], Folder>,
}

#[derive(Default)]
struct Folder {
    /// The variants of its own files.
    own: Variants,
    /// Those of its files at any depth.
    below: Variants,
}

impl<'a> Layout<'a> {
    fn add(&mut self, atom: &'a Atom, name: String) {
        let namesakes = self.by_name.entry(name).or_default();
        let is_free = |variant: &usize| {
            atom.contested
                .iter()
                .all(|object| !self.defined.contains(&(*variant, *object)))
        };
        // Only a few are tried, so that an object with thousands of definitions costs no more than others.
        let variant = namesakes
            .iter()
            .copied()
            .take(GROWTH)
            .find(is_free)
            .unwrap_or(self.sets.len());
        self.sets
            .resize_with(self.sets.len().max(variant + 1), Vec::new);
        self.sets[variant].extend(&atom.documents);
        self.defined
            .extend(atom.contested.iter().map(|object| (variant, *object)));
        namesakes.insert(variant);
        for depth in 0..=atom.folders.len() {
            self.folders
                .entry(&atom.folders[..depth])
                .or_default()
                .below
                .insert(variant);
        }
        self.folders
            .entry(&atom.folders)
            .or_default()
            .own
            .insert(variant);
    }

    /// The variant that the file's path names, or else those of the nearest folder that holds any.
    fn variants_around(&self, atom: &'a Atom) -> &Variants {
        static NONE: Variants = Variants::new();
        let mut ancestors = (0..=atom.folders.len()).rev();
        let nearest =
            ancestors.find_map(|depth| Some((depth, self.folders.get(&atom.folders[..depth])?)));
        let Some((depth, folder)) = nearest else {
            return &NONE;
        };
        let around = if folder.own.is_empty() {
            &folder.below
        } else {
            &folder.own
        };
        if around.len() <= 1 {
            return around;
        }
        let names = atom.folders[depth..].iter().chain([&atom.file_name]);
        let mut names = names
            .flat_map(|name| std::iter::once(*name).chain(words(name)))
            .filter(|name| !name.is_empty());
        names
            .find_map(|name| self.by_name.get(name))
            .unwrap_or(around)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each document is `FILE` or `FILE:OBJECT`; the result has a string of documents for each set.
    fn sets(documents: &str) -> Vec<String> {
        let documents: Vec<_> = documents.split_whitespace().collect();
        let definitions = documents
            .iter()
            .map(|document| match document.split_once(':') {
                Some((file, object)) => Definition {
                    file,
                    contested: object.parse().ok(),
                },
                None => Definition {
                    file: document,
                    contested: None,
                },
            });
        let name = |set: Vec<usize>| {
            set.iter()
                .map(|position| documents[*position])
                .collect::<Vec<_>>()
                .join(" ")
        };
        split(&definitions.collect::<Vec<_>>())
            .into_iter()
            .map(name)
            .collect()
    }

    #[test]
    fn a_folder_keeps_its_files_and_the_rest_are_shared() {
        assert_eq!(
            sets("common/db dev/web:1 dev/debug dev/tools/shell prod/web:1"),
            [
                "common/db dev/web:1 dev/debug dev/tools/shell",
                "common/db prod/web:1"
            ]
        );
    }

    #[test]
    fn environments_never_mix() {
        assert_eq!(
            sets("dev/a:1 prod/a:1 prod/b:2 qa/b:2"),
            ["dev/a:1", "prod/a:1 prod/b:2", "qa/b:2"]
        );
    }

    #[test]
    fn one_environment_spans_applications() {
        assert_eq!(
            sets("api/dev/x:1 api/prod/x:1 cache/prod/x web/dev/x:2 web/prod/x:2"),
            [
                "api/dev/x:1 web/dev/x:2",
                "api/prod/x:1 cache/prod/x web/prod/x:2"
            ]
        );
    }

    #[test]
    fn file_names_tell_environments_in_one_folder() {
        assert_eq!(
            sets("a-dev.yaml:1 a-prod.yaml:1 b-prod.yaml:2 b-qa.yaml:2 c-qa.yaml db.yaml"),
            [
                "a-dev.yaml:1 db.yaml",
                "a-prod.yaml:1 b-prod.yaml:2 db.yaml",
                "b-qa.yaml:2 c-qa.yaml db.yaml"
            ]
        );
    }

    #[test]
    fn a_file_may_repeat_an_object() {
        assert_eq!(sets("all:1 all all:1"), ["all:1 all", "all all:1"]);
    }

    #[test]
    fn many_variants_do_not_multiply_the_shared_files() {
        let documents: String = (0..2000)
            .map(|number| format!("v{number}/web:1 shared/{number} "))
            .collect();
        let sets = sets(&documents);
        assert_eq!(sets.len(), 2001);
        assert_eq!(
            sets.iter().map(|set| set.split(' ').count()).sum::<usize>(),
            4000
        );
    }
}
