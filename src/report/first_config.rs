//! The config to start from, where a run without targets has met several environments.

use std::path::{Path, PathBuf};

use super::Report;
use crate::paths;
use crate::render::Environment;
use crate::text::count;

/// Lines to print. There are none where nothing is to be suggested.
pub fn lines(report: &Report) -> Vec<String> {
    if report.environments.is_empty() {
        return Vec::new();
    }
    let environments = count(report.environments.len(), "environment");
    let mut lines = vec![
        format!(
            "These files seem to be for {environments}. To check each by itself, start .afflint.yaml with this,"
        ),
        "and give each target its cluster's snapshot as `nodes`:".into(),
        String::new(),
        "targets:".into(),
    ];
    lines.extend(report.environments.iter().map(target));
    lines
}

fn target(environment: &Environment) -> String {
    let path = |path: &PathBuf| scalar(&paths::portable(path, Path::new(".")));
    let mut fields = vec![format!("name: {}", scalar(&environment.name))];
    match &environment.paths.iter().map(path).collect::<Vec<_>>()[..] {
        [] => {}
        [only] => fields.push(format!("paths: {only}")),
        several => fields.push(format!("paths: [{}]", several.join(", "))),
    }
    fields.extend(
        environment
            .values
            .iter()
            .map(|file| format!("values: {}", path(file))),
    );
    fields.extend(
        environment
            .cluster
            .iter()
            .map(|name| format!("cluster: {}", scalar(name))),
    );
    format!("- {{{}}}", fields.join(", "))
}

/// Quoted, unless it is plainly a string in YAML.
fn scalar(text: &str) -> String {
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c))
        && !["y", "n", "yes", "no", "on", "off", "true", "false", "null"]
            .contains(&text.to_lowercase().as_str());
    if is_plain {
        text.into()
    } else {
        serde_json::Value::from(text).to_string()
    }
}
