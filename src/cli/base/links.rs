//! Makes links, and paths that leave the repository, lead from a revision's copy where they lead from the working tree.

use std::path::Path;
use std::{fs, io};

use crate::paths;
use crate::source::Access;

/// Puts beside `copy`, and beside each folder above it, a link to what the run may read beside the working tree.
pub fn surround(work_tree: &Path, copy: &Path, access: &Access) -> io::Result<()> {
    let above = work_tree.ancestors().zip(copy.ancestors()).skip(1);
    for (folder, copy) in above {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let path = entry.path();
            if !work_tree.starts_with(&path) && access.reaches_into(&path) {
                make(&path, &copy.join(entry.file_name()))?;
            }
        }
    }
    Ok(())
}

/// A link into the working tree, even an absolute one, then stays within the copy. Any other leads where it did.
pub fn redirect(name: &Path, work_tree: &Path, copy: &Path) -> io::Result<()> {
    let link = copy.join(name);
    // git writes a plain file where the system has no links.
    let Ok(target) = fs::read_link(&link) else {
        return Ok(());
    };
    let target = paths::absolute(&paths::folder_of(&work_tree.join(name)).join(target));
    fs::remove_file(&link)?;
    match paths::strip_folder(&target, work_tree) {
        Some(inside) => make(&copy.join(inside), &link),
        None => make(&target, &link),
    }
}

#[cfg(unix)]
fn make(target: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

#[cfg(windows)]
fn make(target: &Path, link: &Path) -> io::Result<()> {
    if target.is_dir() {
        std::os::windows::fs::symlink_dir(target, link)
    } else {
        std::os::windows::fs::symlink_file(target, link)
    }
}
