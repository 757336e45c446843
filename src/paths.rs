//! Paths, compared and rewritten. Links are followed only where a function says so.

use std::path::{Path, PathBuf};

use globset::GlobBuilder;
use walkdir::WalkDir;

/// From the root, with no `.` or `..`.
pub fn absolute(path: &Path) -> PathBuf {
    path_clean::clean(std::path::absolute(path).unwrap_or_else(|_| path.into()))
}

/// With no symbolic links. What has no such path, such as a pipe or a missing file, is only made absolute.
pub fn real(path: &Path) -> PathBuf {
    dunce::canonicalize(path).unwrap_or_else(|_| absolute(path))
}

pub fn is_within(path: &Path, folder: &Path) -> bool {
    absolute(path).starts_with(absolute(folder))
}

/// The rest of a path that lies in `folder`, even if it gets there through a link.
pub fn strip_folder(path: &Path, folder: &Path) -> Option<PathBuf> {
    let folder = absolute(folder);
    let rest = |path: PathBuf| path.strip_prefix(&folder).map(Path::to_owned).ok();
    rest(absolute(path)).or_else(|| rest(dunce::canonicalize(path).ok()?))
}

/// The way to `path` from `folder`.
pub fn relative(path: &Path, folder: &Path) -> PathBuf {
    let path = absolute(path);
    match pathdiff::diff_paths(&path, absolute(folder)) {
        Some(way) => path_clean::clean(way),
        None => path,
    }
}

/// Like [`relative`], spelt the same on every system.
pub fn portable(path: &Path, folder: &Path) -> String {
    relative(path, folder)
        .to_string_lossy()
        .replace(std::path::MAIN_SEPARATOR, "/")
}

/// The folder that holds a file.
pub fn folder_of(file: &Path) -> &Path {
    file.parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

pub fn is_pattern(text: &str) -> bool {
    text.contains(['*', '?', '[', '{'])
}

/// The files and folders that a pattern matches, in order, as paths from `folder` with `/`.
/// `*` stays within a folder and `**` does not. Neither matches a hidden name.
pub fn matching(folder: &Path, pattern: &str) -> Result<Vec<String>, globset::Error> {
    let parts: Vec<_> = pattern.trim_end_matches('/').split('/').collect();
    let (fixed, open) = parts.split_at(parts.iter().take_while(|part| !is_pattern(part)).count());
    let glob = GlobBuilder::new(&open.join("/"))
        .literal_separator(true)
        .build()?
        .compile_matcher();
    let start = folder.join(fixed.join("/"));
    let depth = if open.contains(&"**") {
        usize::MAX
    } else {
        open.len()
    };
    let walk = WalkDir::new(&start)
        .min_depth(open.len().min(1))
        .max_depth(depth)
        .sort_by_file_name()
        .into_iter();
    let mut found = Vec::new();
    for entry in walk
        .filter_entry(|it| it.depth() == 0 || !it.file_name().as_encoded_bytes().starts_with(b"."))
        .flatten()
    {
        let inside = portable(entry.path(), &start);
        if open.is_empty() {
            found.push(fixed.join("/"));
        } else if glob.is_match(&inside) {
            found.push([fixed, &[&inside]].concat().join("/"));
        }
    }
    Ok(found)
}

pub fn is_standard_stream(path: &Path) -> bool {
    path == Path::new("-")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_way_between_two_paths() {
        for (path, folder, way) in [
            ("a/b", ".", "a/b"),
            ("a/../b", "c/d", "../../b"),
            ("./a", "a/", "."),
            ("ab", "a", "../ab"),
        ] {
            assert_eq!(portable(Path::new(path), Path::new(folder)), way);
        }
    }
}
