//! What the text of a chart's templates says about their output: whether it varies, and what asks the cluster.

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use regex::Regex;
use rustc_hash::FxHashMap;

use super::Package;
use crate::source::file::File;

/// What a template asks the cluster for. `helm template` answers with nothing.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lookup {
    #[default]
    Nothing,
    /// Only Secrets, whose values reach a pod template as a checksum at most.
    Secrets,
    Anything,
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// The templates of a chart and of those of its subcharts that are not in archives.
pub struct Sources {
    /// Each with its path within `templates/`.
    files: Vec<(String, Arc<File>)>,
}

impl Sources {
    pub fn of(package: &Package) -> Self {
        let mut files = Vec::new();
        for (name, found) in package.named_files() {
            if let Some((_, name)) = name
                .to_string_lossy()
                .replace('\\', "/")
                .split_once("/templates/")
                && let Ok(file) = File::open(found)
            {
                files.push((name.to_owned(), file));
            }
        }
        Self { files }
    }

    /// Whether a second render, or an upgrade, may give something else.
    pub fn may_vary(&self) -> bool {
        static WORDS: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"\bIs(Upgrade|Install)\b|\.Release\.Revision|\{\{[^}]*\b(rand[A-Z]|gen[A-Z]|uuidv4|now\b|htpasswd|bcrypt|shuffle)",
            )
        });
        self.files
            .iter()
            .any(|(_, file)| WORDS.is_match(&file.text))
    }

    pub fn mention(&self, text: &str) -> bool {
        self.files.iter().any(|(_, file)| file.text.contains(text))
    }

    /// For each file that calls `lookup`, itself or through what it includes, by its path within `templates/`.
    pub fn lookups(&self) -> FxHashMap<&str, Lookup> {
        static CALL: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r#"(?:\{\{-?|[(=]|\bif|\bwith|\bnot)\s*lookup\s+(\S+\s+"Secret")?"#)
        });
        static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r#""/?([^"\s]+)""#));
        let mut found = FxHashMap::default();
        if !self.mention("lookup") {
            return found;
        }
        let mut users = FxHashMap::<&str, Vec<&str>>::default();
        let mut pending = Vec::new();
        for (name, text) in self
            .files
            .iter()
            .flat_map(|(name, file)| parts(name, &file.text))
        {
            for call in CALL.captures_iter(text) {
                let is_for_a_secret = call.get(1).is_some();
                pending.push((
                    name,
                    if is_for_a_secret {
                        Lookup::Secrets
                    } else {
                        Lookup::Anything
                    },
                ));
            }
            for used in NAME.captures_iter(text).filter_map(|it| it.get(1)) {
                users.entry(used.as_str()).or_default().push(name);
            }
        }
        while let Some((name, lookup)) = pending.pop() {
            let known = found.entry(name).or_default();
            if *known < lookup {
                *known = lookup;
                pending.extend(
                    users
                        .get(name)
                        .into_iter()
                        .flatten()
                        .map(|user| (*user, lookup)),
                );
            }
        }
        found
    }
}

/// `helm template` always says revision 1. These are the templates that ask, changed to count on from there.
pub fn with_later_revision(package: &Package, upgrades: usize) -> Vec<(PathBuf, String)> {
    static REVISION: LazyLock<Regex> = LazyLock::new(|| pattern(r"[$\w.]*\.Release\.Revision\b"));
    let later = format!("(add $0 {upgrades} | int)");
    let mut changed = Vec::new();
    for (name, found) in package.named_files() {
        if name.iter().any(|part| part == "templates")
            && let Ok(file) = File::open(found)
            && let Cow::Owned(text) = REVISION.replace_all(&file.text, &later)
        {
            changed.push((name.clone(), text));
        }
    }
    changed
}

/// The named templates of a file of helpers, or else the file itself.
fn parts<'a>(file: &'a str, text: &'a str) -> Vec<(&'a str, &'a str)> {
    let mut pieces = text.split("define \"");
    let is_helpers = file
        .rsplit('/')
        .next()
        .is_some_and(|name| name.starts_with('_'));
    let mut parts = vec![(file, if is_helpers { "" } else { text })];
    pieces.next();
    parts.extend(pieces.filter_map(|piece| piece.split_once('"')));
    parts
}
