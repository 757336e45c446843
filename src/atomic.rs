//! Writes files so that a failure part-way, such as a full disk, leaves what was there.

use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use crate::{interrupt, paths};

/// As many as Linux follows.
const MOST_LINKS: usize = 40;
/// Names for streams that the process already has open, which may lead to a regular file.
const OPEN_STREAMS: [&str; 4] = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"];

/// Writes a report, a baseline or a snapshot. What cannot be replaced is written in place: a pipe, a device, a file
/// that is mounted on its own, or one in a folder that takes no new file.
pub fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    write_pieces(path, &[bytes])
}

/// The same for a text that is too large to join.
pub fn write_pieces(path: &Path, pieces: &[impl AsRef<[u8]>]) -> io::Result<()> {
    let in_place = || fill(&File::create(path)?, pieces);
    if OPEN_STREAMS.iter().any(|stream| path.starts_with(stream))
        || (path.exists() && !path.is_file())
    {
        return in_place();
    }
    let irreplaceable = [
        ErrorKind::ResourceBusy,
        ErrorKind::ReadOnlyFilesystem,
        ErrorKind::PermissionDenied,
    ];
    match replace_with(path, pieces) {
        Err(error) if irreplaceable.contains(&error.kind()) => in_place(),
        result => result,
    }
}

/// Replaces a file in one step. It keeps its mode and owner, and a symbolic link to it stays a link.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    replace_with(path, &[bytes])
}

fn replace_with(path: &Path, pieces: &[impl AsRef<[u8]>]) -> io::Result<()> {
    let path = behind_links(path)?;
    let earlier = fs::metadata(&path).ok();
    if earlier
        .as_ref()
        .is_some_and(|earlier| earlier.permissions().readonly())
    {
        return Err(io::Error::other("it is read-only"));
    }
    // Unlike tempfile's own, a file that is made this way has the usual mode.
    let create = || {
        tempfile::Builder::new()
            .prefix(".afflint-")
            .make_in(paths::folder_of(&path), |it| File::create_new(it))
    };
    let draft = interrupt::temporary(create)?;
    let file = draft.value.as_file();
    if let Some(earlier) = earlier {
        keep_owner_and_mode(file, &earlier)?;
    }
    fill(file, pieces)?;
    file.sync_all()?;
    draft.value.persist(path)?;
    Ok(())
}

pub fn fill(out: impl Write, pieces: &[impl AsRef<[u8]>]) -> io::Result<()> {
    let mut out = BufWriter::new(out);
    for piece in pieces {
        out.write_all(piece.as_ref())?;
    }
    out.flush()
}

/// Where a chain of symbolic links ends, even if no file is there yet.
fn behind_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        let Ok(target) = fs::read_link(&path) else {
            return Ok(path);
        };
        path = paths::folder_of(&path).join(target);
    }
    Err(io::Error::other("its symbolic links form a loop"))
}

fn keep_owner_and_mode(file: &File, earlier: &Metadata) -> io::Result<()> {
    // Only root may give a file away, and only root needs to.
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        fchown(file, Some(earlier.uid()), Some(earlier.gid())).ok();
    }
    file.set_permissions(earlier.permissions())
}
