//! The objects that deploy, and those that they refer to: sources, ConfigMaps and Secrets.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rustc_hash::FxHashMap;

use super::deployer::Kind;
use crate::render::UnitSource;
use crate::render::files::is_encrypted;
use crate::render::setting::Setting;
use crate::source::{At, Document, Field, Origin};
use crate::text::Str;

/// A handle on a document, which is parsed again only if something refers to it.
#[derive(Clone)]
pub struct Object {
    pub(super) deploys: Option<Kind>,
    pub(super) kind: Str,
    /// Empty where nothing says.
    pub(super) namespace: Str,
    pub(super) name: Str,
    pub origin: Origin,
}

impl Object {
    pub fn of(document: &Document, unit: &UnitSource) -> Option<Self> {
        let value = &document.value;
        let kind = value.str_at("kind");
        let group = value.str_at("apiVersion").split('/').next()?;
        let deploys = Kind::of(group, kind);
        let is_source = matches!(
            group,
            "source.toolkit.fluxcd.io" | "source.extensions.fluxcd.io"
        );
        if deploys.is_none()
            && !is_source
            && !matches!((group, kind), ("v1", "ConfigMap" | "Secret"))
        {
            return None;
        }
        let namespace = match (&unit.namespace, value.str_at("metadata.namespace")) {
            (Some(given), written) if unit.overrides_namespace || written.is_empty() => {
                given.clone()
            }
            (_, written) => written.into(),
        };
        let name = value.str_at("metadata.name").into();
        Some(Self {
            deploys,
            kind: kind.into(),
            namespace,
            name,
            origin: document.origin.clone(),
        })
    }

    pub fn is_deployer(&self) -> bool {
        self.deploys.is_some()
    }

    pub fn is_called(&self, (kind, name): &(Str, Str)) -> bool {
        self.kind == *kind && self.name == *name
    }

    pub fn holds_data(&self) -> bool {
        self.kind == "ConfigMap" || self.kind == "Secret"
    }

    pub(super) fn setting(&self) -> Setting<'_> {
        Setting {
            value: self.origin.object().unwrap_or(self.origin.tree()),
            at: self.origin.at(Field::default()),
        }
    }

    /// The entries of a ConfigMap or a Secret, each with the place where it is written.
    pub(super) fn data(&self) -> Vec<(String, String, At)> {
        let mut data = Vec::new();
        for field in ["data", "stringData"] {
            for (key, value) in self.setting().get(field).entries() {
                let mut text = value.spelling().to_owned();
                if self.kind == "Secret" && field == "data" {
                    text.retain(|c| !c.is_whitespace());
                    text = String::from_utf8_lossy(&STANDARD.decode(&text).unwrap_or_default())
                        .into_owned();
                }
                data.push((key.to_owned(), text, value.at));
            }
        }
        data
    }

    fn is_encrypted(&self) -> bool {
        self.data().iter().any(|(_, text, _)| is_encrypted(text))
    }
}

/// An object that another names.
pub struct Reference {
    pub kind: Str,
    pub namespace: Str,
    pub name: Str,
}

impl Reference {
    /// `namespace` is that of the object that refers.
    pub(super) fn of(setting: &Setting, namespace: &Str) -> Self {
        let namespace = setting
            .get("namespace")
            .given()
            .unwrap_or(namespace.clone());
        Self {
            kind: setting.get("kind").text().into(),
            namespace,
            name: setting.get("name").text().into(),
        }
    }
}

impl std::fmt::Display for Reference {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let separator = if self.namespace.is_empty() { "" } else { "/" };
        write!(
            f,
            "{} {}{separator}{}",
            self.kind, self.namespace, self.name
        )
    }
}

#[derive(Default)]
pub struct Inventory(FxHashMap<(Str, Str), Vec<Object>>);

impl Inventory {
    pub fn add(&mut self, object: &Object) {
        let mut names = vec![(object.kind.clone(), object.name.clone())];
        if object.kind == "ArtifactGenerator" {
            // It is known by the artifacts that it makes.
            let artifacts = object.setting().get("spec.artifacts").items();
            names = artifacts
                .iter()
                .map(|it| ("ExternalArtifact".into(), it.get("name").text().into()))
                .collect();
        }
        for name in names {
            self.0.entry(name).or_default().push(object.clone());
        }
    }

    /// The object that a reference means, unless several differ and it could mean any.
    pub fn find(&self, reference: &Reference) -> Option<&Object> {
        let named = self
            .0
            .get(&(reference.kind.clone(), reference.name.clone()))?;
        let mut candidates: Vec<_> = named
            .iter()
            .filter(|it| it.namespace == reference.namespace)
            .collect();
        if candidates.is_empty() {
            candidates.extend(
                named
                    .iter()
                    .filter(|it| it.namespace.is_empty() || reference.namespace.is_empty()),
            );
        }
        let content = |object: &Object| {
            ["spec", "data", "stringData"].map(|key| object.setting().get(key).json())
        };
        let (first, others) = candidates.split_first()?;
        if first.is_encrypted() || others.iter().any(|other| content(other) != content(first)) {
            return None;
        }
        Some(first)
    }
}
