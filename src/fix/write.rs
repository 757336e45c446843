//! An edited file, shown as a diff or written back.

use std::fs;
use std::io::Write;

use anyhow::{Context, Result, ensure};
use similar::TextDiff;

use crate::source::encode_like;
use crate::text::printable;

pub struct Change {
    pub name: String,
    pub before: String,
    pub after: String,
}

impl Change {
    /// A unified diff. Control characters, which no manifest may hold, are escaped.
    pub fn diff(&self) -> String {
        let name = printable(self.name.trim_start_matches('/'));
        let diff = TextDiff::from_lines(&self.before, &self.after);
        let text = diff.unified_diff().header(&format!("a/{name}"), &format!("b/{name}")).to_string();
        let layout = ['\n', '\r', '\t'];
        let tame = |piece: &str| {
            let words = piece.trim_end_matches(layout);
            format!("{}{}", printable(words), &piece[words.len()..])
        };
        text.split_inclusive(layout).map(tame).collect()
    }

    /// Replaces the file in one step, in its own encoding, keeping its mode and any link to it.
    pub fn write(&self) -> Result<()> {
        self.replace().with_context(|| format!("cannot fix {}", self.name))
    }

    fn replace(&self) -> Result<()> {
        let path = fs::canonicalize(&self.name)?;
        let (original, metadata) = (fs::read(&path)?, fs::metadata(&path)?);
        ensure!(encode_like(&original, &self.before)? == original, "it changed meanwhile, or is not valid UTF-16");
        let mut replacement = tempfile::Builder::new().prefix(".afflint-").tempfile_in(path.with_file_name(""))?;
        replacement.write_all(&encode_like(&original, &self.after)?)?;
        // Only root may give a file away, and only root needs to.
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            fchown(replacement.as_file(), Some(metadata.uid()), Some(metadata.gid())).ok();
        }
        replacement.as_file().set_permissions(metadata.permissions())?;
        replacement.as_file().sync_all()?;
        replacement.persist(path)?;
        Ok(())
    }
}
