//! The dependencies that a chart is rendered without, or with a copy of that may have another version.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde_json::json;

use super::chart::{Chart, Dependency, MANIFEST};
use crate::render::failure::Failure;
use crate::render::files::first_document;
use crate::render::setting::{self, Setting};
use crate::source::document_ranges;
use crate::text::{Str, some_of};

/// The one object of a stand-in is `MARK: name`.
const MARK: &str = "afflintLacksDependency";

/// The files of a chart that stands in for one which cannot be had. Helm itself then decides whether it is enabled.
pub fn stand_in(dependency: &Dependency, place: &Path) -> [(PathBuf, String); 2] {
    let name = json!(dependency.name);
    let manifest = json!({"apiVersion": "v2", "name": name, "version": "0.0.0"});
    [
        (place.join(MANIFEST), manifest.to_string()),
        (
            place.join("templates/mark.yaml"),
            format!("{MARK}: {{{{ .Chart.Name }}}}\n"),
        ),
    ]
}

/// A chart's list of dependencies, changed to take any version of these. Helm gives a subchart of another version
/// neither its alias nor its condition.
pub fn accepting_any_version(chart: &Chart, names: &[&str]) -> Vec<(&'static str, String)> {
    let mut files = Vec::new();
    for file in [MANIFEST, "requirements.yaml"] {
        let document = first_document(&chart.folder.join(file));
        let mut manifest = setting::json(&document.value);
        let Some(listed) = manifest
            .get_mut("dependencies")
            .and_then(|it| it.as_array_mut())
        else {
            continue;
        };
        for dependency in listed {
            if names.iter().any(|name| dependency["name"] == *name) {
                dependency["version"] = ">=0.0.0-0".into();
            }
        }
        // JSON would turn the version 1.10 into 1.1.
        for key in ["version", "appVersion"] {
            if let Some(version) = Setting::of(&document).get(key).given() {
                manifest[key] = version.as_str().into();
            }
        }
        files.push((file, manifest.to_string()));
    }
    files
}

/// Helm's output without the stand-ins' marks, and the names of those that were enabled.
pub fn without_marks(output: String) -> (String, Vec<Str>) {
    let mut names = Vec::new();
    if !output.contains(MARK) {
        return (output, names);
    }
    let mut rest = String::new();
    for document in document_ranges(&output)
        .into_iter()
        .map(|range| &output[range])
    {
        match document.lines().find_map(|line| line.strip_prefix(MARK)) {
            Some(name) => names.push(name.trim_start_matches([':', ' ']).into()),
            None => rest += &format!("---\n{document}"),
        }
    }
    (rest, names)
}

pub fn lacking(names: impl IntoIterator<Item = Str>) -> Failure {
    let names = names.into_iter().sorted().dedup().collect_vec();
    let noun = if names.len() == 1 {
        "dependency"
    } else {
        "dependencies"
    };
    Failure::new(
        format!("charts/ lacks the {noun} {}", some_of(names, 3)),
        "pass --allow-network to pull it, or run `helm dependency build` in the chart's folder",
    )
}
