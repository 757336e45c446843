//! Where a path that the change has renamed used to be. git cannot say, as the new one need not be committed.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use crate::paths;

/// The folder, or the file, from which most of what is now at `path` has gone. `deleted` lead from the same top.
pub fn earlier_path(path: &Path, top: &Path, deleted: &[PathBuf]) -> Option<PathBuf> {
    if top.join(path).is_file() {
        // A file keeps either its name or its folder.
        let namesake = deleted
            .iter()
            .filter(|old| old.file_name() == path.file_name());
        let sibling = deleted
            .iter()
            .filter(|old| old.parent() == path.parent() && old.extension() == path.extension());
        return namesake
            .exactly_one()
            .or_else(|_| sibling.exactly_one())
            .ok()
            .cloned();
    }
    let by_name = deleted.iter().into_group_map_by(|old| old.file_name());
    let mut votes = Vec::new();
    for inside in paths::matching(&top.join(path), "**").ok()? {
        let inside = Path::new(&inside);
        for old in by_name.get(&inside.file_name()).into_iter().flatten() {
            if old.ends_with(inside) {
                votes.extend(old.ancestors().nth(inside.components().count()));
            }
        }
    }
    // A folder that is still there was not renamed, and may hold much else.
    votes.retain(|folder| {
        paths::matching(&top.join(folder), "**/*.{yaml,yml,json}").is_ok_and(|it| it.is_empty())
    });
    let counts = votes.into_iter().counts();
    let (folder, _) = counts
        .into_iter()
        .max_by_key(|&(folder, count)| (count, folder))?;
    Some(folder.into())
}
