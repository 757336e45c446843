//! Finds the targets whose releases use the files that are named, such as a values file or a patch.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::invocation::Invocation;
use crate::config::Target;
use crate::render::Release;
use crate::source::access::repository_of;
use crate::{paths, render};

/// Each of `candidates` that uses a named file. `fallback` takes the files that none uses.
pub fn targets(
    invocation: &Invocation,
    named: &[PathBuf],
    candidates: Vec<Target>,
    mut fallback: Target,
) -> Result<Vec<Target>> {
    let mut targets = Vec::new();
    let mut unused = named.to_vec();
    for mut target in candidates {
        target.named = named.to_vec();
        let name = target.name.as_deref().unwrap_or_default();
        let releases =
            releases_of(invocation, &target).with_context(|| format!("target {name}"))?;
        let used = releases.iter().flat_map(|release| &release.files);
        for path in named {
            let real = paths::real(path);
            // A file that holds only deployers may be in no release itself.
            if used.clone().any(|file| file.starts_with(&real))
                || (named.len() == 1 && !releases.is_empty())
            {
                unused.retain(|other| other != path);
            }
        }
        if !releases.is_empty() {
            targets.push(target);
        }
    }
    if !unused.is_empty() {
        // A walk may pass over a named file, as hidden, ignored or not YAML.
        fallback.paths.clone_from(&unused);
        for path in &unused {
            let top = paths::relative(&repository_of(&paths::real(path)), Path::new("."));
            // A file's own folder, such as the temporary one, is not worth searching for its users.
            let is_repository =
                top == Path::new(".") || top.join(".git").exists() || render::is_root_folder(&top);
            if is_repository && !fallback.paths.contains(&top) {
                fallback.paths.push(top);
            }
        }
        fallback.named = unused;
        targets.push(fallback);
    }
    Ok(targets)
}

/// Those of the target's releases that use a named file.
fn releases_of(invocation: &Invocation, target: &Target) -> Result<Vec<Release>> {
    let options = render::Options {
        only_lists: true,
        ..invocation.source_options(target)
    };
    Ok(render::read(
        &options,
        || invocation.capabilities(target, None),
        |_, _| (),
    )?
    .releases)
}
