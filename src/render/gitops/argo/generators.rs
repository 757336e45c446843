//! The generators of an ApplicationSet that need nothing but the repository: list, git, matrix and merge.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::parameters::Parameters;
use super::template::{Syntax, normalized};
use super::{GENERATE_THEM, bad_pattern};
use crate::model::{Labels, Selector};
use crate::paths;
use crate::render::context::Context;
use crate::render::files::{first_document, parse_text};
use crate::render::setting::{Setting, json};
use crate::render::tool::Failure;
use crate::source::walk::Found;

const MOST_APPLICATIONS: usize = 10_000;

pub struct Generators<'a> {
    pub syntax: Syntax,
    pub context: &'a Context<'a>,
    pub home: &'a Found,
}

impl Generators<'_> {
    /// One set for each Application.
    pub fn parameters(&self, generator: &Setting) -> Result<Vec<Parameters>, Failure> {
        let Some((kind, settings)) = generator
            .entries()
            .into_iter()
            .find(|(key, _)| *key != "selector")
        else {
            return Ok(Vec::new());
        };
        let mut all = match kind {
            "list" => list(&settings),
            "git" => self.git(&settings)?,
            "matrix" => self.matrix(&settings)?,
            "merge" => self.merge(&settings)?,
            other => {
                return Err(Failure::new(
                    format!("its {other} generator asks a server"),
                    GENERATE_THEM,
                ));
            }
        };
        if let Some(Ok(selector)) = generator.value.get("selector").map(Selector::deserialize) {
            all.retain(|parameters| {
                let labels: Labels = parameters
                    .flat()
                    .into_iter()
                    .map(|(name, text)| (name.into(), text.into()))
                    .collect();
                selector.matches(&labels).possible()
            });
        }
        Ok(all)
    }

    /// Each pair. The second generator may use the parameters of the first.
    fn matrix(&self, settings: &Setting) -> Result<Vec<Parameters>, Failure> {
        let [first, second] = &settings.get("generators").items()[..] else {
            return Err(Failure::new(
                "its matrix generator does not have two generators",
                "give it two",
            ));
        };
        let mut all = Vec::new();
        for outer in self.parameters(first)? {
            let filled = self.syntax.fill_known(second.value, &outer);
            for inner in self.parameters(&Setting {
                value: &filled,
                at: second.at.clone(),
            })? {
                all.push(inner.overridden_by(&outer));
            }
            if all.len() > MOST_APPLICATIONS {
                let message = format!("it makes more than {MOST_APPLICATIONS} Applications");
                return Err(Failure::new(message, GENERATE_THEM));
            }
        }
        Ok(all)
    }

    /// The sets of the first generator, overridden by those of later ones that agree on the merge keys.
    fn merge(&self, settings: &Setting) -> Result<Vec<Parameters>, Failure> {
        let generators = settings.get("generators").items();
        let Some((first, others)) = generators.split_first() else {
            return Ok(Vec::new());
        };
        let keys: Vec<_> = settings
            .get("mergeKeys")
            .items()
            .iter()
            .map(Setting::text)
            .collect();
        let mut all = self.parameters(first)?;
        for other in others {
            for over in self.parameters(other)? {
                for base in all
                    .iter_mut()
                    .filter(|base| keys.iter().all(|key| base.get(key) == over.get(key)))
                {
                    *base = base.clone().overridden_by(&over);
                }
            }
        }
        Ok(all)
    }

    fn git(&self, settings: &Setting) -> Result<Vec<Parameters>, Failure> {
        let url = settings.get("repoURL").text();
        for top in self.context.repositories.tops(Some(url), self.home)? {
            let mut all = Vec::new();
            for own in self.paths_in(&top, settings)? {
                let values = self.syntax.fill(settings.get("values").value, &own)?;
                all.push(own.with("values", json(&values), ""));
            }
            if !all.is_empty() {
                return Ok(all);
            }
        }
        let help = "correct the paths, or map that URL to a checkout under `sources` in the config";
        Err(Failure::new(
            format!("its git generator matches nothing of {url} in this checkout"),
            help,
        ))
    }

    /// A set for each folder that a git generator matches, and for each entry of each file.
    fn paths_in(&self, top: &Found, settings: &Setting) -> Result<Vec<Parameters>, Failure> {
        let (prefix, mut all) = (settings.get("pathParamPrefix").text(), Vec::new());
        for path in matching(top, &settings.get("directories"), str::to_owned)? {
            if top.join(&path).real.is_dir() {
                all.push(Parameters::default().with("path", path_parameters(&path, None), prefix));
            }
        }
        // For files, Argo CD lets `*` match across folders.
        let widened = |pattern: &str| pattern.replace("/*/", "/**/").replace("/*.", "/**/*.");
        for path in matching(top, &settings.get("files"), widened)? {
            let file = self.context.repositories.open(top, &path)?;
            if !file.real.is_file() {
                continue;
            }
            let (folder, name) = path.rsplit_once('/').unwrap_or((".", &path));
            let document = first_document(&file);
            let content = Setting::of(&document);
            for entry in if content.value.items().is_empty() {
                vec![content]
            } else {
                content.items()
            } {
                all.push(Parameters::of(&entry).with(
                    "path",
                    path_parameters(folder, Some(name)),
                    prefix,
                ));
            }
        }
        Ok(all)
    }
}

fn list(settings: &Setting) -> Vec<Parameters> {
    let embedded = settings.get("elementsYaml");
    let parsed = parse_text(embedded.text()).pop().unwrap_or_default();
    let elements = [
        settings.get("elements"),
        Setting {
            value: &parsed,
            at: embedded.at,
        },
    ];
    elements
        .iter()
        .flat_map(Setting::items)
        .map(|element| Parameters::of(&element))
        .collect()
}

/// The paths that some entry includes and none excludes.
fn matching(
    top: &Found,
    entries: &Setting,
    pattern_of: impl Fn(&str) -> String,
) -> Result<Vec<String>, Failure> {
    let (mut included, mut excluded) = (Vec::new(), FxHashSet::default());
    for entry in entries.items() {
        let pattern = entry
            .get("path")
            .text()
            .trim_start_matches("./")
            .trim_end_matches('/');
        let found = paths::matching(&top.real, &pattern_of(pattern)).map_err(bad_pattern)?;
        if entry.get("exclude").is_true() {
            excluded.extend(found);
        } else {
            included.extend(found);
        }
    }
    included.retain(|path| !excluded.contains(path));
    Ok(included.into_iter().sorted().dedup().collect_vec())
}

fn path_parameters(folder: &str, file: Option<&str>) -> Json {
    let segments: Vec<_> = folder.split('/').collect();
    let basename = segments.last().copied().unwrap_or_default();
    json!({
        "path": folder,
        "segments": segments,
        "basename": basename,
        "basenameNormalized": normalized(basename),
        "filename": file,
        "filenameNormalized": file.map(normalized),
    })
}
