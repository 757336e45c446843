//! The files that Flux leaves out of a source: those that `.sourceignore` files and the source's `ignore` match.

use std::path::PathBuf;

use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use rustc_hash::FxHashMap;

use crate::render::context::Context;
use crate::source::file::File;
use crate::source::walk::Found;

pub struct SourceIgnore<'a> {
    top: &'a Found,
    context: &'a Context<'a>,
    of_source: Gitignore,
    of_folders: FxHashMap<PathBuf, Gitignore>,
}

impl<'a> SourceIgnore<'a> {
    /// `patterns` are the source's own, which outrank every file's.
    pub fn new(top: &'a Found, patterns: &str, context: &'a Context<'a>) -> Self {
        Self {
            top,
            context,
            of_source: matcher(top, patterns),
            of_folders: FxHashMap::default(),
        }
    }

    pub fn leaves_out(&mut self, file: &Found) -> bool {
        if !file.real.starts_with(&self.top.real) {
            return false;
        }
        let mut verdict = says(&self.of_source, file);
        // The nearest file that has a say decides.
        for folder in file.folders_above() {
            let is_above = file.real.starts_with(&folder.real);
            if verdict.is_some() || !is_above || !folder.real.starts_with(&self.top.real) {
                break;
            }
            let patterns = self
                .of_folders
                .entry(folder.real.clone())
                .or_insert_with(|| {
                    let found = self.context.repositories.open(&folder, ".sourceignore");
                    let file = found.ok().and_then(|found| File::open(&found).ok());
                    matcher(&folder, file.as_ref().map_or("", |file| &file.text))
                });
            verdict = says(patterns, file);
        }
        verdict == Some(true)
    }
}

fn says(patterns: &Gitignore, file: &Found) -> Option<bool> {
    match patterns.matched_path_or_any_parents(&file.real, false) {
        Match::None => None,
        verdict => Some(verdict.is_ignore()),
    }
}

/// A line that is no pattern matches nothing, as in git.
fn matcher(folder: &Found, patterns: &str) -> Gitignore {
    let mut builder = GitignoreBuilder::new(&folder.real);
    for line in patterns.lines() {
        builder.add_line(None, line).ok();
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}
