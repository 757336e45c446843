//! A source of an Application that is a kustomization. Argo CD runs `kustomize edit` on the folder's own.

use serde_json::{Map, Value as Json, json};

use super::application::Application;
use super::source::AppSource;
use crate::render::failure::Failure;
use crate::render::kustomize::Edits;
use crate::render::root::{Root, Source};
use crate::source::walk::Found;

impl Application<'_> {
    pub fn kustomization(&self, folder: &Found, source: &AppSource) -> Result<Root, Failure> {
        let option = |key: &str| source.get(&format!("kustomize.{key}"));
        let mut edits = Edits::default();
        for key in ["namePrefix", "nameSuffix", "namespace"] {
            edits.set(key, &option(key));
        }
        for image in option("images").items() {
            let edit = image_edit(&self.with_variables(image.text(), source));
            edits.update("images", edit, &image.at);
        }
        for entry in option("replicas").items() {
            let count: Option<u64> = entry.get("count").spelling().parse().ok();
            let edit = json!({"name": entry.get("name").text(), "count": count});
            edits.update("replicas", edit, &entry.at);
        }
        let labels = self.pairs("kustomize.commonLabels", true, source);
        if !option("labelWithoutSelector").is_true() {
            edits.insert_all("commonLabels", labels);
        } else if !labels.is_empty() {
            let templates = option("labelIncludeTemplates").is_true();
            let edit = json!({"pairs": labels, "includeTemplates": templates});
            edits.append("labels", edit, &option("commonLabels").at);
        }
        let expands = option("commonAnnotationsEnvsubst").is_true();
        let annotations = self.pairs("kustomize.commonAnnotations", expands, source);
        edits.insert_all("commonAnnotations", annotations);
        edits.append_all("patches", &option("patches"));
        for component in option("components").items() {
            let name = component.text();
            if folder.join(name).real.exists() || !option("ignoreMissingComponents").is_true() {
                self.scope.context.repositories.open(folder, name)?;
                edits.append("components", component.json(), &component.at);
            }
        }
        let options = source.get("kustomize").at;
        let layer = self.scope.all_roots.edited_layer(folder, &edits, &options);
        let at = if edits.is_empty() {
            layer.at.clone()
        } else {
            options
        };
        let unit = self.deployer.unit(self.namespace.clone());
        Ok(self.deployer.root(Source::Kustomization(layer), &at, unit))
    }

    fn pairs(&self, path: &str, expands: bool, source: &AppSource) -> Map<String, Json> {
        let mut pairs = Map::new();
        for (key, value) in source.layers(path).iter().flat_map(|it| it.entries()) {
            if value.value.is_null() {
                pairs.remove(key);
            } else if expands {
                pairs.insert(
                    key.into(),
                    self.with_variables(value.spelling(), source).into(),
                );
            } else {
                pairs.insert(key.into(), value.spelling().into());
            }
        }
        pairs
    }
}

/// `[old=]name[:tag][@digest]`, as `kustomize edit set image` takes it. A `*` keeps what the kustomization says.
fn image_edit(text: &str) -> Json {
    let (old, new) = match text.split_once('=') {
        Some((old, new)) => (Some(old), new),
        None => (None, text),
    };
    let (new, digest) = new.split_once('@').unwrap_or((new, ""));
    let (name, tag) = match new.rsplit_once(':') {
        Some((name, tag)) if !tag.contains('/') => (name, tag),
        _ => (new, ""),
    };
    let new_name = if old.is_some() { name } else { "" };
    let mut edit = json!({"name": old.unwrap_or(name)});
    for (key, value) in [("newName", new_name), ("newTag", tag), ("digest", digest)] {
        if value != "*" {
            edit[key] = value.into();
        }
    }
    edit
}
