//! An edited file, shown as a diff or written back.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use similar::{DiffTag, TextDiff};

use super::reason::Reason;
use crate::atomic;
use crate::source::file::File;
use crate::source::{decode, encode_like, secrecy};
use crate::text::{printable, some_of};

const USUAL_CONTEXT: usize = 3;

pub struct Diff {
    pub text: String,
    /// How many unchanged lines it shows on each side of a change.
    pub context: usize,
}

pub struct Change {
    /// Absolute, with no symbolic links.
    pub file: PathBuf,
    pub before: Arc<File>,
    pub after: String,
}

impl Change {
    /// A unified diff. Control characters, which no manifest may hold, are escaped.
    pub fn diff(&self) -> Diff {
        let name = printable(self.before.name.trim_start_matches('/'));
        let diff = TextDiff::from_lines(&self.before.text, &self.after);
        let context = self.lines_of_context(&diff);
        let text = diff
            .unified_diff()
            .context_radius(context)
            .header(&format!("a/{name}"), &format!("b/{name}"))
            .to_string();
        let layout = ['\n', '\r', '\t'];
        let tame = |piece: &str| {
            let words = piece.trim_end_matches(layout);
            format!("{}{}", printable(words), &piece[words.len()..])
        };
        Diff {
            text: text.split_inclusive(layout).map(tame).collect(),
            context,
        }
    }

    /// A patch with masked values would not apply, so its context stops short of any that may be a password.
    fn lines_of_context(&self, diff: &TextDiff<str>) -> usize {
        let is_private = |line: usize| {
            // A number as small as a port is no password, unless its key says so.
            let is_number =
                |range: Range<usize>| self.before.line(line)[range].parse::<u16>().is_ok();
            let mut values = secrecy::private_in_line(&self.before, line).into_iter();
            values.any(|value| value.is_secret || !is_number(value.range))
        };
        let shows_nothing_private = |context: &usize| {
            let parts = diff.grouped_ops(*context).into_iter().flatten();
            let unchanged = parts.filter(|part| part.tag() == DiffTag::Equal);
            !unchanged.flat_map(|part| part.old_range()).any(is_private)
        };
        (1..=USUAL_CONTEXT)
            .rev()
            .find(shows_nothing_private)
            .unwrap_or(0)
    }

    /// Replaces the file in one step, in its own encoding.
    fn write(&self) -> Result<()> {
        let original = fs::read(&self.file)?;
        ensure!(
            encode_like(&original, &self.before.text) == original,
            "it changed meanwhile"
        );
        Ok(atomic::replace(
            &self.file,
            &encode_like(&original, &self.after),
        )?)
    }
}

/// Stops at the first file that cannot be written, and says which were.
pub fn write_all(changes: &[Change]) -> Result<()> {
    for (position, change) in changes.iter().enumerate() {
        if let Err(cause) = change.write() {
            let written = changes[..position].iter().map(|change| &change.before.name);
            let written = if position == 0 {
                "no file".to_owned()
            } else {
                some_of(written, position)
            };
            bail!(
                "cannot fix {}: {cause}\nnote: changed before it: {written}",
                change.before.name
            );
        }
    }
    Ok(())
}

/// Why a file has to be left alone, if it has.
pub fn obstacle(file: &Path) -> Option<Reason> {
    let (Ok(metadata), Ok(bytes)) = (fs::metadata(file), fs::read(file)) else {
        return Some(Reason::Unreadable);
    };
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::nlink(&metadata) > 1 {
        return Some(Reason::HardLinked);
    }
    if metadata.permissions().readonly() {
        Some(Reason::ReadOnly)
    } else if !decode(bytes.clone()).is_ok_and(|text| encode_like(&bytes, &text) == bytes) {
        Some(Reason::InvalidText)
    } else {
        None
    }
}
