//! The generators of an ApplicationSet that need nothing but the repository and the config.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::parameters::Parameters;
use super::template::{Syntax, normalized};
use super::{GENERATE_THEM, LOCAL_NAME, LOCAL_SERVER, bad_pattern, is_local};
use crate::model::{Labels, Selector};
use crate::render::context::Context;
use crate::render::failure::Failure;
use crate::render::files::{first_document, parse_text};
use crate::render::setting::{Setting, json};
use crate::source::walk::Found;

const MOST_APPLICATIONS: usize = 10_000;

pub struct Generators<'a> {
    pub syntax: Syntax,
    pub context: &'a Context<'a>,
    pub home: &'a Found,
    /// In the second generator of a matrix, the parameters of the first.
    pub outer: &'a Parameters,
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
            "clusters" => self.clusters(&settings)?,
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
        let outers = self.parameters(first)?;
        let seconds = self.syntax.fill(second.value, &outers, self.context)?;
        for (outer, filled) in outers.iter().zip(&seconds) {
            let filled = Setting {
                value: filled,
                at: second.at.clone(),
            };
            for inner in (Generators { outer, ..*self }).parameters(&filled)? {
                all.push(inner.overridden_by(outer));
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

    /// Adds a generator's `values`, which may use its other parameters.
    fn with_values(
        &self,
        sets: Vec<Parameters>,
        settings: &Setting,
    ) -> Result<Vec<Parameters>, Failure> {
        let seen = |set: &Parameters| set.clone().overridden_by(self.outer);
        let seen: Vec<_> = sets.iter().map(seen).collect();
        let values = self
            .syntax
            .fill(settings.get("values").value, &seen, self.context)?;
        let pairs = sets.into_iter().zip(&values);
        Ok(pairs
            .map(|(set, values)| set.with("values", json(values), ""))
            .collect())
    }

    fn clusters(&self, settings: &Setting) -> Result<Vec<Parameters>, Failure> {
        let known = &self.context.options.argo_clusters;
        if known.is_empty() {
            return Err(Failure::new(
                "its clusters generator asks Argo CD for its clusters",
                "list them under `argoClusters` in the config",
            ));
        }
        let selector = Selector::deserialize(settings.get("selector").value).unwrap_or_default();
        let mut all = Vec::new();
        for cluster in known {
            let mut labels = cluster.labels.clone();
            labels.insert("argocd.argoproj.io/secret-type".into(), "cluster".into());
            if selector.matches(&labels).possible() {
                let metadata = json!({"labels": labels, "annotations": cluster.annotations});
                all.push(
                    cluster_parameters(&cluster.name, &cluster.server)
                        .with("metadata", metadata, ""),
                );
            }
        }
        // Argo CD's own cluster needs no Secret, and then has no labels to select it by.
        if selector.0.is_empty() && !known.iter().any(|cluster| is_local(&cluster.server)) {
            all.push(cluster_parameters(LOCAL_NAME, LOCAL_SERVER));
        }
        let all = self.with_values(all, settings)?;
        if !settings.get("flatList").is_true() {
            return Ok(all);
        }
        let clusters: Vec<_> = all.into_iter().map(|cluster| cluster.all).collect();
        Ok(vec![json!({ "clusters": clusters }).into()])
    }

    fn git(&self, settings: &Setting) -> Result<Vec<Parameters>, Failure> {
        let url = settings.get("repoURL").text();
        for top in self.context.repositories.tops(Some(url), self.home)? {
            let all = self.paths_in(&top, settings)?;
            if !all.is_empty() {
                return self.with_values(all, settings);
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
        let prefix = settings.get("pathParamPrefix").text();
        let mut all = Vec::new();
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

fn cluster_parameters(name: &str, server: &str) -> Parameters {
    json!({"name": name, "nameNormalized": normalized(name), "server": server, "project": ""})
        .into()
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
    let mut included = Vec::new();
    let mut excluded = FxHashSet::default();
    for entry in entries.items() {
        let pattern = entry
            .get("path")
            .text()
            .trim_start_matches("./")
            .trim_end_matches('/');
        let found = top.matching(&pattern_of(pattern)).map_err(bad_pattern)?;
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
