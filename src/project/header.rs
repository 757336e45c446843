//! Which object a document defines, and which others it names.

use std::path::Path;
use std::sync::Arc;

use super::Options;
use crate::model::{ApplyRules, ObjectHead, Tool, read};
use crate::render::UnitSource;
use crate::source::{Origin, Value};
use crate::text::{Str, is_placeholder};

const IGNORE: &str = "afflint/ignore";
const DEFAULT_NAMESPACE: Str = Str::constant("default");

#[derive(Default)]
pub struct Header {
    pub origin: Origin,
    pub root: Option<Arc<Path>>,
    pub api_version: Str,
    pub kind: Str,
    pub namespace: Str,
    pub namespace_assumed: bool,
    pub assumed_release: Option<Str>,
    pub name: Str,
    /// The server completes the name, so no other document defines the same object.
    pub generated: bool,
    /// Argo CD or Flux deletes it and creates it again where it cannot be updated.
    pub is_forced: bool,
    pub apply: ApplyRules,
}

/// The kind and name of an object in the same namespace.
pub type Reference = (Str, Str);

impl Header {
    pub fn of(object: &Value, origin: Origin, unit: &UnitSource, options: &Options) -> Self {
        let text = |path| Some(read::<Str>(object.dig(path))).filter(|text| !text.is_empty());
        let given = unit.namespace.as_ref().or(options.namespace.as_ref());
        // Flux's `targetNamespace` overrides what a document says; a release's namespace does not.
        let imposed = if unit.overrides_namespace {
            unit.namespace.clone()
        } else {
            None
        };
        // A chart that is told no namespace writes `default` by itself.
        let written = text("metadata.namespace")
            .filter(|name| !unit.is_chart || given.is_some() || name != "default");
        let namespace = imposed.or(written).or(given.cloned());
        let name = text("metadata.name");
        let mut header = Self {
            origin,
            apply: ApplyRules::default(),
            root: unit.root.as_deref().map(Arc::from),
            api_version: read(object.get("apiVersion")),
            kind: read(object.get("kind")),
            namespace_assumed: namespace.as_deref().is_none_or(is_placeholder),
            namespace: namespace.unwrap_or(DEFAULT_NAMESPACE),
            assumed_release: unit.assumed_release.clone(),
            generated: name.is_none(),
            is_forced: unit.policy.as_ref().is_some_and(|it| it.is_forced)
                || ["metadata.annotations", "metadata.labels"]
                    .iter()
                    .filter_map(|path| object.dig(path))
                    .any(asks_for_force),
            name: name
                .or_else(|| text("metadata.generateName"))
                .unwrap_or_default(),
        };
        if let Some(policy) = &unit.policy {
            let head = ObjectHead {
                group: header.group(),
                kind: &header.kind,
                namespace: &header.namespace,
                name: &header.name,
                labels: &read(object.dig("metadata.labels")),
                annotations: &read(object.dig("metadata.annotations")),
            };
            header.apply = ApplyRules::of(policy, &head);
        }
        header.apply.may_drop_unknown_fields |=
            unit.is_chart && header.apply.tool() != Tool::ArgoCd;
        header
    }

    pub fn group(&self) -> &str {
        self.api_version
            .rsplit_once('/')
            .map_or("", |(group, _)| group)
    }
}

pub fn reference(value: &Value) -> Reference {
    (read(value.get("kind")), read(value.get("name")))
}

fn asks_for_force(marks: &Value) -> bool {
    let text = |key| marks.get(key).and_then(Value::text).map_or("", Str::as_str);
    text("argocd.argoproj.io/sync-options").contains("Force=true")
        || text("kustomize.toolkit.fluxcd.io/force").eq_ignore_ascii_case("enabled")
}

/// The rules named in the annotation of an object or of a pod template.
pub fn ignored_rules(object: &Value) -> Vec<Str> {
    let written: Str = read(
        object
            .dig("metadata.annotations")
            .and_then(|all| all.get(IGNORE)),
    );
    written
        .split([',', ' ', '\n'])
        .filter(|rule| !rule.is_empty())
        .map(Str::from)
        .collect()
}
