//! The files of a git revision, in a temporary folder. The working tree and its index are only read.
//!
//! What has not changed is copied from the working tree. What has is an empty file until it is asked for, since in a
//! partial clone git must download it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use tempfile::TempDir;

use super::links;
use super::revision::Revision;
use crate::cli::say;
use crate::interrupt::{self, Guarded};
use crate::source::Access;
use crate::{git, paths};

const LINK: &str = "120000";
const SUBMODULE: &str = "160000";

pub struct Checkout {
    /// The top of the working tree.
    pub work_tree: PathBuf,
    /// The top of the revision's files.
    pub folder: PathBuf,
    /// What the revision's name stands for.
    pub commit: String,
    /// The repository, and then its submodules.
    modules: Vec<Module>,
    scratch: PathBuf,
    _temporary: Guarded<TempDir>,
}

struct Module {
    /// Its path from the top.
    path: PathBuf,
    /// An index of our own that holds its commit.
    index: PathBuf,
    /// The files that are still empty.
    pending: Vec<Entry>,
}

struct Entry {
    /// As git spells it, from the top of its module.
    name: String,
    blob: String,
}

impl Checkout {
    pub fn of(revision: &Revision, access: &Access) -> Result<Self> {
        let Revision {
            name,
            work_tree,
            commit,
        } = revision;

        let temporary = interrupt::temp_dir().context("cannot make a temporary folder")?;
        let scratch = dunce::canonicalize(temporary.value.path())?;
        // It lies as deep as the working tree, so that a path which leaves it has somewhere to go.
        let depth = work_tree
            .components()
            .filter(|part| matches!(part, Component::Normal(_)));
        let mut checkout = Self {
            work_tree: work_tree.into(),
            folder: scratch.join("root").join(depth.collect::<PathBuf>()),
            commit: commit.clone(),
            modules: Vec::new(),
            scratch,
            _temporary: temporary,
        };
        // Walking and rendering look no further up than this.
        fs::create_dir_all(checkout.folder.join(".git"))?;
        links::surround(&checkout.work_tree, &checkout.folder, access)?;
        checkout
            .add_module(Path::new(""), commit)
            .with_context(|| format!("cannot read the files of {name}"))?;
        Ok(checkout)
    }

    fn add_module(&mut self, path: &Path, commit: &str) -> Result<()> {
        let from = self.work_tree.join(path);
        let to = self.folder.join(path);
        fs::create_dir_all(&to)?;
        let mut module = Module {
            path: path.into(),
            index: self.scratch.join(format!("index-{}", self.modules.len())),
            pending: Vec::new(),
        };
        let git = || module.git(&self.work_tree);
        git::output(git().args(["read-tree", commit]))?;
        let listing = git::output(git().args(["ls-files", "--stage", "-z"]))?;
        let arguments = [
            "diff-index",
            "--name-only",
            "--no-renames",
            "--ignore-submodules",
            "-z",
            commit,
        ];
        let changed = git::output(git::command(&from).args(arguments))?;
        let changed: FxHashSet<_> = changed.split_terminator('\0').collect();

        let mut links = Vec::new();
        let mut submodules = Vec::new();
        let mut unchanged = Vec::new();
        let mut folders = FxHashSet::default();
        for line in listing.split_terminator('\0') {
            let (facts, name) = line.split_once('\t').unwrap_or_default();
            let [mode, blob, _] = facts.split(' ').collect::<Vec<_>>()[..] else {
                continue;
            };
            let entry = Entry {
                name: name.into(),
                blob: blob.into(),
            };
            if let Some((folder, _)) = name.rsplit_once('/')
                && folders.insert(folder)
            {
                fs::create_dir_all(to.join(folder))?;
            }
            match mode {
                SUBMODULE => submodules.push(entry),
                LINK => links.push(entry),
                _ if changed.contains(name) => {
                    fs::write(to.join(name), "")?;
                    module.pending.push(entry);
                }
                _ => unchanged.push(name),
            }
        }
        // A sparse checkout lacks some, and so is compared with a revision that lacks them too.
        let present = unchanged
            .into_par_iter()
            .filter(|name| from.join(name).is_file());
        present.try_for_each(|name| fs::copy(from.join(name), to.join(name)).map(drop))?;
        // Links come last, so that nothing is written through one.
        module.write(&links, &self.work_tree, &self.folder)?;
        for link in &links {
            links::redirect(&path.join(&link.name), &self.work_tree, &self.folder)?;
        }
        self.modules.push(module);
        for Entry { name, blob: commit } in submodules {
            let path = path.join(name);
            if self.work_tree.join(&path).join(".git").exists()
                && let Err(error) = self.add_module(&path, &commit)
            {
                let path = path.display();
                say(&format!(
                    "warning: all findings in {path} count as new, as its earlier commit cannot be read: {error:#}"
                ));
            }
        }
        Ok(())
    }

    /// Fills in the changed files that are wanted, each given by its path from the top. Returns whether there were any.
    pub fn fill(&mut self, is_wanted: impl Fn(&Path) -> bool) -> Result<bool> {
        let mut has_filled = false;
        for module in &mut self.modules {
            let is_wanted = |entry: &mut Entry| is_wanted(&module.path.join(&entry.name));
            let wanted: Vec<_> = module.pending.extract_if(.., is_wanted).collect();
            has_filled |= !wanted.is_empty();
            module.write(&wanted, &self.work_tree, &self.folder)?;
        }
        Ok(has_filled)
    }

    /// Copies in those of the files that git ignores, such as local values. They are no part of any change.
    pub fn add_ignored(&self, files: &BTreeSet<PathBuf>) -> Result<()> {
        let lacks = |file: &&PathBuf| self.folder.join(file).symlink_metadata().is_err();
        for file in files.iter().filter(lacks) {
            let from = self.work_tree.join(file);
            let to = self.folder.join(file);
            let is_shared = match chart_of_dependency(file) {
                Some(chart) => self.pins_the_same(chart),
                None => git::ignores(&from),
            };
            if is_shared && from.is_file() {
                self.make_room_for(&to)?;
                fs::copy(from, to)?;
            }
        }
        Ok(())
    }

    /// `helm dependency build` writes archives that are seldom committed. They serve if the revision asks for the same ones.
    fn pins_the_same(&self, chart: &Path) -> bool {
        let lock = chart.join("Chart.lock");
        let pins = if self.work_tree.join(&lock).exists() {
            lock
        } else {
            chart.join("Chart.yaml")
        };
        have_same_bytes(&self.work_tree.join(&pins), &self.folder.join(&pins))
    }

    /// A link in the revision must not lead a write out of the temporary folder.
    pub fn make_room_for(&self, file: &Path) -> Result<()> {
        let folder = paths::folder_of(file);
        let nearest = folder.ancestors().find(|it| it.exists()).unwrap_or(folder);
        ensure!(
            paths::real(nearest).starts_with(&self.folder),
            "a link leads {} out of the repository",
            file.display()
        );
        fs::create_dir_all(folder)?;
        fs::remove_file(file).ok();
        Ok(())
    }

    /// The path from the top of each file that the revision has and the working tree lacks.
    pub fn deleted(&self) -> Vec<PathBuf> {
        let mut deleted = Vec::new();
        for module in &self.modules {
            let changed = module
                .pending
                .iter()
                .map(|entry| module.path.join(&entry.name));
            deleted.extend(changed.filter(|file| !self.work_tree.join(file).exists()));
        }
        deleted
    }

    /// Where the revision has this path of the working tree. Any other path stays as it is.
    pub fn path_of(&self, path: &Path) -> PathBuf {
        match paths::strip_folder(path, &self.work_tree) {
            Some(inner) if !paths::is_standard_stream(path) && !self.holds(path) => {
                self.folder.join(inner)
            }
            _ => path.into(),
        }
    }

    pub fn holds(&self, path: &Path) -> bool {
        paths::is_within(path, &self.folder)
    }
}

impl Module {
    fn git(&self, work_tree: &Path) -> std::process::Command {
        let mut git = git::command(&work_tree.join(&self.path));
        git.env("GIT_INDEX_FILE", &self.index);
        git
    }

    /// Writes files as a checkout would, through the user's filters. `git archive` would leave out `export-ignore`.
    fn write(&self, entries: &[Entry], work_tree: &Path, folder: &Path) -> Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        // This makes a partial clone download what it lacks in one request. Checking out would make one for each file.
        let blobs: String = entries
            .iter()
            .map(|entry| format!("{}\n", entry.blob))
            .collect();
        let arguments = [
            "pack-objects",
            "--stdout",
            "--quiet",
            "--window=0",
            "--compression=0",
        ];
        git::output_for(self.git(work_tree).args(arguments), &blobs)?;
        let names: String = entries
            .iter()
            .map(|entry| format!("{}\0", entry.name))
            .collect();
        let mut git = self.git(work_tree);
        git.args(["checkout-index", "--force", "-z", "--stdin", "--prefix"]);
        git::output_for(git.arg(folder.join(&self.path).join("")), &names)?;
        Ok(())
    }
}

/// The chart whose `charts/` holds this archive.
fn chart_of_dependency(file: &Path) -> Option<&Path> {
    let charts = file.parent()?;
    if charts.ends_with("charts") && file.extension()? == "tgz" {
        charts.parent()
    } else {
        None
    }
}

pub fn have_same_bytes(left: &Path, right: &Path) -> bool {
    fs::read(left).is_ok_and(|left| fs::read(right).is_ok_and(|right| left == right))
}
