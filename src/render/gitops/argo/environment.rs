//! Argo CD's build environment: the variables that it puts into parameters, paths, images and labels.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::application::Application;
use super::source::AppSource;
use crate::model::UNKNOWN;

static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$(?:\{(\w+)\}|(\w+|\$))").expect("the pattern is valid"));

impl Application<'_> {
    pub fn with_variables(&self, text: &str, source: &AppSource) -> String {
        if !text.contains('$') {
            return text.to_owned();
        }
        let spec = self.deployer.spec();
        let value = |found: &Captures| {
            let name = found.get(1).or(found.get(2)).map_or("", |it| it.as_str());
            let value = match name {
                "$" => "$",
                "ARGOCD_APP_NAME" => &self.deployer.name,
                "ARGOCD_APP_NAMESPACE" => spec.get("destination.namespace").spelling(),
                "ARGOCD_APP_PROJECT_NAME" => spec.get("project").spelling(),
                "ARGOCD_APP_SOURCE_REPO_URL" => source.written.get("repoURL").spelling(),
                "ARGOCD_APP_SOURCE_PATH" => source.written.get("path").spelling(),
                "ARGOCD_APP_SOURCE_TARGET_REVISION" => {
                    source.written.get("targetRevision").spelling()
                }
                // The commit does not exist until the change is merged.
                _ if name.starts_with("ARGOCD_APP_REVISION") => UNKNOWN,
                // Argo CD would drop it, so it is likely meant for a tool that fills it in before.
                _ if found.get(1).is_some() => &found[0],
                _ => "",
            };
            value.to_owned()
        };
        VARIABLE.replace_all(text, value).into_owned()
    }
}
