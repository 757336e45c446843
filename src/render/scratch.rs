//! A temporary folder for one run of a tool.

use std::ffi::OsStr;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use super::failure::Failure;
use crate::interrupt::{self, Guarded};
use crate::paths;

pub struct Scratch {
    path: PathBuf,
    /// For the tool's own temporary files, which then go with ours even if it is killed.
    temporary: PathBuf,
    _folder: Guarded<tempfile::TempDir>,
}

impl Scratch {
    pub fn new() -> io::Result<Self> {
        let folder = interrupt::temp_dir()?;
        let top = dunce::canonicalize(folder.value.path())?;
        let scratch = Self {
            path: top.join("stage"),
            temporary: top.join("tmp"),
            _folder: folder,
        };
        fs::create_dir(&scratch.path)?;
        fs::create_dir(&scratch.temporary)?;
        Ok(scratch)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env("TMPDIR", &self.temporary);
        command
    }

    pub fn write(&self, name: &Path, bytes: &[u8]) -> io::Result<PathBuf> {
        let file = paths::absolute(&self.path.join(name));
        if !file.starts_with(&self.path) {
            let message = format!("{} leads outside the repository", name.display());
            return Err(io::Error::other(message));
        }
        fs::create_dir_all(paths::folder_of(&file))?;
        fs::write(&file, bytes)?;
        Ok(file)
    }

    /// Replaces the folder's random name in a tool's complaint, which then reads the same in every run.
    pub fn renamed_in(&self, failure: Failure, name: &str) -> Failure {
        let own = self.path.display().to_string();
        let message = failure
            .message
            .replace(&format!("{own}{MAIN_SEPARATOR}"), name)
            .replace(&own, name);
        Failure { message, ..failure }
    }
}

/// A path for a tool's command line. Helm and kustomize misread the verbatim prefix of Windows.
pub fn argument(path: &Path) -> &OsStr {
    dunce::simplified(path).as_os_str()
}
