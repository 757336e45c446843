//! Runs git so that neither a repository's files nor a hook's environment can steer it.

use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::{interrupt, paths};

/// git sets these for a hook. They would point any git that we start, or that a tool does, at the user's repository.
const OF_A_REPOSITORY: [&str; 12] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

const SETTINGS: [&str; 5] = [
    "safe.bareRepository=explicit",
    "core.fsmonitor=false",
    "core.hooksPath=/dev/null",
    "core.splitIndex=false",
    "core.sparseCheckout=false",
];

/// The top of the working tree that holds a real path.
///
/// git is not asked, since it would take any folder with `HEAD`, `objects` and `config` for a repository, and a pull
/// request can add those. It cannot add a `.git`.
pub fn top_of(real: &Path) -> Option<&Path> {
    real.ancestors().find(|folder| folder.join(".git").exists())
}

/// Prepares a program that may run git itself.
pub fn isolate(command: &mut Command) -> &mut Command {
    for variable in OF_A_REPOSITORY {
        command.env_remove(variable);
    }
    command
        .env("GIT_TERMINAL_PROMPT", "0")
        // A repository names its own LFS server.
        .env("GIT_LFS_SKIP_SMUDGE", "1")
}

/// git, for the working tree at `top`.
pub fn command(top: &Path) -> Command {
    let mut git = Command::new("git");
    isolate(&mut git).arg("-C").arg(top);
    for setting in SETTINGS {
        git.args(["-c", setting]);
    }
    git
}

pub fn output(git: &mut Command) -> Result<String> {
    output_for(git, "")
}

/// The output of a command that reads `input`.
pub fn output_for(git: &mut Command, input: &str) -> Result<String> {
    // A file, unlike a pipe, cannot fill up while git waits for its output to be read.
    let mut file = tempfile::tempfile()?;
    file.write_all(input.as_bytes())?;
    file.rewind()?;
    git.stdin(file)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let child = interrupt::spawn(git).context("cannot run git")?;
    let output = child.value.wait_with_output()?;
    ensure!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

/// The files and folders of a working tree that are neither in its index nor ignored.
pub fn untracked(top: &Path) -> Result<Vec<PathBuf>> {
    let arguments = [
        "ls-files",
        "--others",
        "--exclude-standard",
        "--directory",
        "-z",
    ];
    let listing = output(command(top).args(arguments))?;
    Ok(listing
        .split_terminator('\0')
        .map(|name| top.join(name))
        .collect())
}

/// Whether the index has this file or link, or a submodule at this folder.
pub fn tracks(path: &Path) -> bool {
    let Some(top) = path.parent().and_then(top_of) else {
        return false;
    };
    let name = paths::portable(path, top);
    let listing = output(command(top).args(["--literal-pathspecs", "ls-files", "-z", "--", &name]));
    listing.is_ok_and(|listing| listing.split('\0').any(|listed| listed == name))
}

pub fn ignores(path: &Path) -> bool {
    top_of(path).is_some_and(|top| {
        let name = paths::portable(path, top);
        output(command(top).args(["check-ignore", "--quiet", "--", &name])).is_ok()
    })
}

/// Whether a path that is missing here may be there for whoever deploys: git ignores it, or has not checked it out.
pub fn may_hold_back(path: &Path) -> bool {
    let Some(top) = top_of(path) else {
        return false;
    };
    let name = paths::portable(path, top);
    let sparse = output(command(top).args(["--literal-pathspecs", "ls-files", "-t", "--", &name]));
    let nearest = path.ancestors().find(|folder| folder.is_dir());
    ignores(path)
        || sparse.is_ok_and(|listing| listing.starts_with("S "))
        || nearest.is_some_and(tracks)
}
