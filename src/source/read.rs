//! Reads everything that the options name.

use std::fs;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use rayon::prelude::*;

use super::documents::{self, Outcome, Trust};
use super::file::File;
use super::walk::{self, Found};
use super::{Document, Field, Options, Origin, Problem, ProblemKind, Skipped, Sources, UnitSource, decode, limits};

const STANDARD_INPUT: &str = "<stdin>";

/// Hands each object to `model` on the thread that parsed it, so that no tree outlives its document.
pub fn read<T: Send>(options: &Options, model: impl Fn(Document, &UnitSource) -> T + Sync) -> Result<Sources<T>> {
    let mut walk = walk::walk(options)?;
    let snapshots: Vec<_> = options.snapshots.iter().filter_map(|path| fs::canonicalize(path).ok()).collect();
    walk.files.retain(|file| file.named || !snapshots.contains(&file.real));
    let unit = UnitSource::default();
    let model = |document| model(document, &unit);
    let mut read: Vec<_> = walk.files.par_iter().map(|found| read_file(found, &model)).collect();
    if options.paths.iter().any(|path| path == Path::new("-")) {
        let text = read_text(std::io::stdin().lock(), 0).context("cannot read standard input")?;
        let file = Arc::new(File::new(STANDARD_INPUT, text));
        read.push((file.name.clone(), documents::outcomes(&file, Trust::Manifests, &model)));
    }
    let mut sources =
        Sources { units: Vec::new(), problems: Vec::new(), skipped: walk.skipped, files: 0, incomplete: false };
    let mut objects = Vec::new();
    for (name, outcomes) in read {
        let mut checked = false;
        for outcome in outcomes {
            checked |= !matches!(outcome, Outcome::Skipped(_));
            match outcome {
                Outcome::Object(object) => objects.push(object),
                Outcome::Problem(problem) => sources.problems.push(problem),
                Outcome::Skipped(reason) => sources.skipped.push(Skipped { path: name.clone(), reason }),
            }
        }
        sources.files += usize::from(checked);
    }
    sources.units.push((unit.clone(), objects));
    Ok(sources)
}

fn read_file<T: Send>(found: &Found, model: &(impl Fn(Document) -> T + Sync)) -> (String, Vec<Outcome<T>>) {
    let name = walk::display(&found.path);
    let outcomes = match load(&found.path) {
        Ok(text) => documents::outcomes(&Arc::new(File::new(&name, text)), Trust::Unknown, model),
        Err(error) => {
            let at = Origin::spot(&Arc::new(File::new(&name, String::new())), 0..0).at(Field::default());
            vec![Outcome::Problem(Problem::new(ProblemKind::Parse, at, format!("{error:#}")))]
        }
    };
    (name, outcomes)
}

fn load(path: &Path) -> Result<String> {
    let file = fs::File::open(path)?;
    let size = file.metadata()?.len();
    read_text(file, size)
}

fn read_text(reader: impl Read, expected: u64) -> Result<String> {
    let mut bytes = Vec::new();
    if expected <= limits::FILE_BYTES {
        bytes.reserve_exact(expected as usize + 1);
        reader.take(limits::FILE_BYTES + 1).read_to_end(&mut bytes)?;
    }
    if expected.max(bytes.len() as u64) > limits::FILE_BYTES {
        bail!("larger than the limit of {} MiB", limits::FILE_BYTES >> 20);
    }
    decode(bytes)
}
