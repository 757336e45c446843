//! The files of a git revision, in a temporary folder. The working tree and its index are only read.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, anyhow, ensure};
use tempfile::TempDir;

use crate::cli::say;
use crate::interrupt::{self, Guarded};
use crate::paths;

pub struct Checkout {
    /// The top of the working tree.
    pub work_tree: PathBuf,
    /// The top of the revision's files.
    pub folder: PathBuf,
    _temporary: Guarded<TempDir>,
}

impl Checkout {
    /// Of the repository that holds `path`.
    pub fn of(revision: &str, path: &Path) -> Result<Self> {
        let start = if path.is_dir() {
            path
        } else {
            paths::folder_of(path)
        };
        let top = output(git(start).args(["rev-parse", "--show-toplevel"])).with_context(|| {
            format!("--base needs {} to be in a git repository", path.display())
        })?;
        let work_tree = dunce::canonicalize(top.trim_end_matches(['\r', '\n']))?;
        let peeled = format!("{revision}^{{commit}}");
        let commit = output(git(&work_tree).args([
            "rev-parse",
            "--verify",
            "--quiet",
            "--end-of-options",
            &peeled,
        ]));
        let commit = commit.map_err(|_| {
            anyhow!("--base: git knows no revision `{revision}`\nhelp: a shallow clone may lack it; fetch it first")
        })?;

        let temporary = interrupt::temp_dir().context("cannot make a temporary folder")?;
        let scratch = dunce::canonicalize(temporary.value.path())?;
        let folder = scratch.join("tree");
        export(&work_tree, commit.trim(), &folder, &scratch.join("index"))
            .and_then(|()| copy_chart_dependencies(&work_tree, &folder))
            .with_context(|| format!("cannot read the files of {revision}"))?;
        // Walking and rendering look no further up than this.
        fs::create_dir_all(folder.join(".git"))?;
        Ok(Self {
            work_tree,
            folder,
            _temporary: temporary,
        })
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

/// Goes through an index of its own. `git archive` would leave out what is marked `export-ignore`.
fn export(work_tree: &Path, commit: &str, folder: &Path, index: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    let with_index = || {
        let mut command = git(work_tree);
        command.env("GIT_INDEX_FILE", index).args([
            "-c",
            "core.splitIndex=false",
            "-c",
            "core.sparseCheckout=false",
        ]);
        command
    };
    output(with_index().args(["read-tree", commit]))?;
    output(
        with_index()
            .args(["checkout-index", "--all", "--prefix"])
            .arg(folder.join("")),
    )?;
    let listing = output(with_index().args(["ls-files", "--stage", "-z"]))?;
    fs::remove_file(index)?;
    for submodule in listing
        .split('\0')
        .filter_map(|entry| entry.strip_prefix("160000 "))
    {
        let Some((commit, path)) = submodule.split_once(" 0\t") else {
            continue;
        };
        if work_tree.join(path).join(".git").exists()
            && let Err(error) = export(&work_tree.join(path), commit, &folder.join(path), index)
        {
            say(&format!(
                "warning: all findings in {path} count as new, as its earlier commit cannot be read: {error:#}"
            ));
        }
    }
    Ok(())
}

/// `helm dependency build` writes archives that are seldom committed. They serve if the revision asks for the same ones.
fn copy_chart_dependencies(work_tree: &Path, folder: &Path) -> Result<()> {
    let archives = output(git(work_tree).args([
        "ls-files",
        "--others",
        "-z",
        "--",
        ":(glob)**/charts/*.tgz",
    ]))?;
    for archive in archives.split_terminator('\0').map(Path::new) {
        let charts = paths::folder_of(archive);
        let chart = paths::folder_of(charts);
        let pins = if work_tree.join(chart).join("Chart.lock").exists() {
            "Chart.lock"
        } else {
            "Chart.yaml"
        };
        if have_same_bytes(
            &work_tree.join(chart).join(pins),
            &folder.join(chart).join(pins),
        ) {
            fs::create_dir_all(folder.join(charts))?;
            ensure_within(&folder.join(charts), folder)?;
            fs::remove_file(folder.join(archive)).ok();
            fs::copy(work_tree.join(archive), folder.join(archive))?;
        }
    }
    Ok(())
}

/// A link in the revision must not lead a write out of the temporary folder.
pub fn ensure_within(inner: &Path, folder: &Path) -> Result<()> {
    ensure!(
        dunce::canonicalize(inner)?.starts_with(folder),
        "a link leads {} out of the repository",
        inner.display()
    );
    Ok(())
}

pub fn have_same_bytes(left: &Path, right: &Path) -> bool {
    fs::read(left).is_ok_and(|left| fs::read(right).is_ok_and(|right| left == right))
}

fn git(folder: &Path) -> Command {
    let mut command = Command::new("git");
    // A git hook sets the first three, for a repository that may not be this one.
    command
        .env_remove("GIT_DIR")
        .env_remove("GIT_WORK_TREE")
        .env_remove("GIT_INDEX_FILE");
    command
        .env("GIT_TERMINAL_PROMPT", "0")
        .arg("-C")
        .arg(folder);
    command
}

fn output(command: &mut Command) -> Result<String> {
    command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let child = interrupt::spawn(command).context("cannot run git")?;
    let output = child.value.wait_with_output()?;
    ensure!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(String::from_utf8_lossy(&output.stdout).into())
}
