//! Tells Kubernetes from other YAML, where it can by the text alone, which need not parse or be worth parsing.

use memchr::memmem;
use serde::Deserialize;

use super::{Value, lookalike, yaml};

const BUILT_IN: &str = "APIService CSIDriver ClusterRole ClusterRoleBinding ConfigMap CronJob \
    CustomResourceDefinition DaemonSet Deployment EndpointSlice Endpoints HorizontalPodAutoscaler Ingress IngressClass \
    Job LimitRange List MutatingWebhookConfiguration Namespace NetworkPolicy Node PersistentVolume \
    PersistentVolumeClaim Pod PodDisruptionBudget PodTemplate PriorityClass ReplicaSet ReplicationController \
    ResourceQuota Role RoleBinding RuntimeClass Secret Service ServiceAccount StatefulSet StorageClass \
    ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration";

pub const DEFINITION: &str = "CustomResourceDefinition";

pub fn is_built_in(kind: &str) -> bool {
    let single = kind
        .strip_suffix("List")
        .filter(|single| !single.is_empty())
        .unwrap_or(kind);
    BUILT_IN.split(' ').any(|known| known == single)
}

/// Whether a text, which need not parse, names a built-in kind at its top level.
pub fn names_built_in(text: &str) -> bool {
    let text = lookalike::plain(text);
    top_level_values(&text, "kind").any(is_built_in)
}

/// Whether a text, which need not parse, has only built-in kinds that are no place for a password.
pub fn holds_no_data(text: &str) -> bool {
    let text = lookalike::plain(text);
    let kinds: Vec<_> = top_level_values(&text, "kind").collect();
    let is_harmless =
        |kind: &&str| is_built_in(kind) && !["Secret", "ConfigMap", "List"].contains(kind);
    !kinds.is_empty() && kinds.iter().all(is_harmless)
}

/// Whether a text, which need not parse, was meant for Kubernetes: a built-in kind or a custom resource.
pub fn is_manifest(text: &str) -> bool {
    let text = lookalike::plain(text);
    let has_group = top_level_values(&text, "apiVersion").any(|version| version.contains('/'));
    top_level_values(&text, "kind").any(|kind| has_group || is_built_in(kind))
}

/// Whether a YAML text, which need not parse, has an `apiVersion` and a built-in kind at its top level.
pub fn has_typed_document(text: &str) -> bool {
    // In JSON text, a nested key cannot be told from one at the top.
    !is_json(text) && names_built_in(text) && top_level_values(text, "apiVersion").next().is_some()
}

fn first_content(text: &str) -> Option<&str> {
    let is_preamble = |line: &str| {
        line.is_empty()
            || ["#", "//", "---", "```"]
                .iter()
                .any(|it| line.starts_with(it))
    };
    text.lines().find(|line| !is_preamble(line.trim_start()))
}

/// Whether a text is meant as a JSON object, though a comment before it may make it invalid.
fn is_json(text: &str) -> bool {
    first_content(text).is_some_and(|line| {
        line.trim_start().starts_with('{') && !line.trim_start().starts_with("{{")
    })
}

/// The words that follow `key:`, where it starts a line of YAML or stands anywhere in JSON.
fn top_level_values<'a>(text: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    let is_json = is_json(text);
    let content = first_content(text);
    // One stray space or tab is a mistake at the top level; two are nesting.
    let margin = content.map_or(0, |line| line.len() - line.trim_start().len()) + 1;
    text.match_indices(key).filter_map(move |(at, _)| {
        let before = text[..at].trim_end_matches(['"', '\'']);
        let line = before.trim_end_matches([' ', '\t']);
        let starts_line = (line.is_empty() || line.ends_with(['\n', '\r']))
            && before.len() - line.len() <= margin;
        let rest = text[at + key.len()..]
            .trim_start_matches(['"', '\'', ' '])
            .strip_prefix(':')?;
        let word = rest.trim_start_matches([' ', '\t', '"', '\'']);
        let word = word
            .split(|c: char| c.is_whitespace() || "\"',}".contains(c))
            .next()?;
        (starts_line || is_json).then_some(word)
    })
}

/// Whether a YAML document is a CRD, and nothing else. Those are most of a repository's bytes, and never matter.
pub fn is_definition(document: &str) -> bool {
    const SMALL: usize = 1024;
    if document.len() <= SMALL || memmem::find(document.as_bytes(), DEFINITION.as_bytes()).is_none()
    {
        return false;
    }
    // A second `kind` at the top comes from a forgotten `---`, and the last one counts.
    let starts_line = |at: &usize| {
        let before = document[..*at].trim_end_matches(['"', '\'']);
        before.is_empty() || before.ends_with(yaml::LINE_BREAKS)
    };
    let mut keys = memmem::find_iter(document.as_bytes(), "kind").filter(starts_line);
    let (Some(only), None) = (keys.next(), keys.next()) else {
        return false;
    };
    let line = document[only..].lines().next().unwrap_or_default();
    yaml::parse(line, 0).is_ok_and(|entry| entry.str_at("kind") == DEFINITION)
}

/// Whether a long JSON document is a List that holds a Node. Reading only the kinds is far cheaper than a whole tree.
pub fn is_long_snapshot(document: &str) -> bool {
    #[derive(Deserialize)]
    struct Typed {
        #[serde(default)]
        kind: String,
        #[serde(default)]
        items: Vec<Typed>,
    }
    const LONG: usize = 1 << 20;
    let is_snapshot = |list: Typed| {
        list.kind == "NodeList"
            || (list.kind == "List" && list.items.iter().any(|item| item.kind == "Node"))
    };
    document.len() > LONG && serde_json::from_str(document).is_ok_and(is_snapshot)
}

/// Whether a value has all that makes a Kubernetes object, where a reference to one has no `metadata`.
pub fn is_object(value: &Value) -> bool {
    !value.str_at("apiVersion").is_empty()
        && !value.str_at("kind").is_empty()
        && value.get("metadata").is_some()
}

/// Whether a document has a workload's kind and too little to be one.
pub fn is_patch(value: &Value) -> bool {
    let (pod, needs_selector) = match value.str_at("kind") {
        "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet" => ("spec.template.spec", true),
        "Job" | "ReplicationController" => ("spec.template.spec", false),
        "CronJob" => ("spec.jobTemplate.spec.template.spec", false),
        "Pod" => ("spec", false),
        _ => return value.get("$patch").is_some(),
    };
    let containers = value
        .dig(pod)
        .and_then(|pod| pod.get("containers"))
        .map_or(&[][..], Value::items);
    containers
        .iter()
        .all(|container| container.get("image").is_none())
        || (needs_selector && value.dig("spec.selector").is_none())
}
