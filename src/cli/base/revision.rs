//! The commit that `--base` names.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::cli::invocation::Invocation;
use crate::{git, paths};

pub struct Revision {
    /// What the user calls it.
    pub name: String,
    /// The top of the working tree.
    pub work_tree: PathBuf,
    pub commit: String,
}

impl Revision {
    /// In the repository that holds the run's first path.
    pub fn find(name: &str, invocation: &Invocation) -> Result<Self> {
        ensure!(
            !invocation.reads_standard_input(),
            "--base compares the files of a repository, and cannot do that for standard input"
        );
        let mut paths = invocation.targets.iter().flat_map(|target| &target.paths);
        let start = paths
            .find(|path| path.exists())
            .map_or(Path::new("."), PathBuf::as_path);
        let real = paths::real(start);
        let work_tree = git::top_of(&real).with_context(|| {
            format!("--base needs {} to be in a git repository", start.display())
        })?;
        git::output(git::command(work_tree).args(["rev-parse", "--git-dir"]))
            .context("--base cannot use git")?;
        Ok(Self {
            name: name.into(),
            work_tree: work_tree.into(),
            commit: resolve(name, work_tree)?.trim().into(),
        })
    }

    /// A commit's hash is shortened as git does it.
    pub fn short_name(&self) -> &str {
        let name = &self.name;
        let is_hash = name.len() >= 40 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
        if is_hash { &name[..7] } else { name }
    }
}

/// Before the first commit, `HEAD` stands for the empty tree, so that a hook can check that commit too.
fn resolve(revision: &str, work_tree: &Path) -> Result<String> {
    let peeled = format!("{revision}^{{commit}}");
    let arguments = [
        "rev-parse",
        "--verify",
        "--quiet",
        "--end-of-options",
        &peeled,
    ];
    match git::output(git::command(work_tree).args(arguments)) {
        Ok(commit) => Ok(commit),
        Err(_) if revision == "HEAD" => {
            git::output(git::command(work_tree).args(["hash-object", "-t", "tree", "--stdin"]))
        }
        Err(_) => bail!(
            "--base: git knows no revision `{revision}`\nhelp: a shallow clone may lack it; fetch it first"
        ),
    }
}
