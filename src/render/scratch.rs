//! A temporary folder, for what a tool must see otherwise than the repository has it.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::tool::Failure;
use crate::interrupt::{self, Guarded};
use crate::paths;
use crate::source::Drafts;

pub struct Scratch {
    path: PathBuf,
    drafts: Drafts,
    _folder: Guarded<tempfile::TempDir>,
}

impl Scratch {
    /// A file that has a draft is copied as drafted.
    pub fn new(drafts: &Drafts) -> io::Result<Self> {
        let folder = interrupt::temp_dir()?;
        Ok(Self {
            path: dunce::canonicalize(folder.value.path())?,
            drafts: drafts.clone(),
            _folder: folder,
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn write(&self, name: &Path, text: &str) -> io::Result<PathBuf> {
        let file = self.room_for(name)?;
        fs::write(&file, text)?;
        Ok(file)
    }

    pub fn copy(&self, from: &Path, name: &Path) -> io::Result<()> {
        let file = self.room_for(name)?;
        if let Some(draft) = self.drafts.get(from) {
            fs::write(file, draft)?;
        } else if !file.exists() {
            fs::copy(from, file)?;
        }
        Ok(())
    }

    fn room_for(&self, name: &Path) -> io::Result<PathBuf> {
        let file = paths::absolute(&self.path.join(name));
        if !file.starts_with(&self.path) {
            return Err(io::Error::other(format!(
                "{} leads outside the repository",
                name.display()
            )));
        }
        fs::create_dir_all(paths::folder_of(&file))?;
        Ok(file)
    }

    /// Takes the folder's random name out of a tool's complaint, which then reads the same in every run.
    pub fn unnamed_in(&self, failure: Failure) -> Failure {
        let name = self.path.display().to_string();
        let message = failure
            .message
            .replace(&format!("{name}{}", std::path::MAIN_SEPARATOR), "")
            .replace(&name, "");
        Failure { message, ..failure }
    }
}

/// A path for a tool's command line. Helm and kustomize misread the verbatim prefix of Windows.
pub fn argument(path: &Path) -> &OsStr {
    dunce::simplified(path).as_os_str()
}
