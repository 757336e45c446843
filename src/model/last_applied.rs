//! What its deployer last wrote to a running controller. The rest of the object is others' work, and an apply keeps it.

use serde::{Deserialize, Serialize};

use super::managed_fields::{named_part, owned_part};
use super::{Labels, PodSpec, TemplateDigest, read, tables};
use crate::source::{Data, Value};

/// On a controller in a snapshot: its `LastApplied`, as JSON.
pub const LAST_APPLIED: &str = "afflint/last-applied";
const KUBECTL_LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// `T` is the pod template: as it was written, as a snapshot stores it, or modelled.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LastApplied<T = Box<PodTemplate>> {
    pub basis: Basis,
    pub digest: TemplateDigest,
    /// The deployer set the number of replicas, so an apply that leaves it out resets it.
    pub has_replicas: bool,
    /// `None` where it is the running one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub template: Option<T>,
}

#[derive(Clone, Debug)]
pub struct PodTemplate {
    pub labels: Labels,
    pub spec: PodSpec,
}

/// What it means where a field that the deployer wrote runs with another value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Basis {
    /// Admission changed it, and will again.
    Intact,
    /// Someone has overwritten it since, and an apply writes it back.
    Overwritten,
    /// Either of those.
    Unverified,
    /// No such field is known: these are the running values of the fields that the deployer owns.
    Ownership,
}

impl LastApplied {
    /// From the annotation that a snapshot keeps it in.
    pub fn stored(metadata: &Value) -> Option<Self> {
        let stored = annotation(metadata, LAST_APPLIED)?;
        Some(
            serde_json::from_str::<LastApplied<Value>>(stored)
                .ok()?
                .modelled(),
        )
    }
}

impl<T> LastApplied<T> {
    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> LastApplied<U> {
        LastApplied {
            basis: self.basis,
            digest: self.digest,
            has_replicas: self.has_replicas,
            template: self.template.map(change),
        }
    }
}

impl LastApplied<Value> {
    pub fn modelled(self) -> LastApplied {
        self.map(|template| {
            Box::new(PodTemplate {
                labels: read(template.dig("metadata.labels")),
                spec: read(template.get("spec")),
            })
        })
    }

    /// From an object as the API server returns it, whose template has the digest `running`.
    /// `None` where it gives no evidence.
    pub fn find(metadata: &Value, spec: &Value, running: TemplateDigest) -> Option<Self> {
        // What a controller made is in no manifest.
        if !items_at(metadata, "ownerReferences").is_empty() {
            return None;
        }
        let live = spec.get("template")?;
        let managers = Managers::of(metadata);
        let configuration: Value = match annotation(metadata, KUBECTL_LAST_APPLIED) {
            Some(text) if managers.keep_the_annotation_true() => {
                serde_json::from_str(text).unwrap_or_default()
            }
            _ => Value::default(),
        };

        let (basis, template, has_replicas) = match configuration.dig("spec.template") {
            Some(written) => {
                let replicas = configuration.dig("spec.replicas");
                let has_replicas = replicas.is_some_and(|count| !count.is_null());
                (managers.basis(written, live), written.clone(), has_replicas)
            }
            None if managers.deployers.is_empty() => {
                (Basis::Intact, without_known_additions(live)?, false)
            }
            None => (
                Basis::Ownership,
                managers.owned_by_deployers(live),
                managers.only_deployers_own_replicas(),
            ),
        };
        let digest = TemplateDigest::of(&template);
        let is_running = digest.is_same_as(running).certain();
        Some(Self {
            basis,
            digest,
            has_replicas,
            template: if is_running { None } else { Some(template) },
        })
    }
}

fn annotation<'a>(metadata: &'a Value, key: &str) -> Option<&'a str> {
    Some(metadata.get("annotations")?.get(key)?.text()?)
}

fn items_at<'a>(value: &'a Value, path: &str) -> &'a [Value] {
    value.dig(path).map_or(&[], Value::items)
}

/// The entries of an object's `managedFields`.
struct Managers<'a> {
    deployers: Vec<&'a Value>,
    others: Vec<&'a Value>,
}

impl<'a> Managers<'a> {
    fn of(metadata: &'a Value) -> Self {
        let all = items_at(metadata, "managedFields");
        let deploys = |entry: &Value| {
            let name = entry.str_at("manager");
            tables::is_deployer(name)
                || entry.dig("fieldsV1.f:spec.f:selector").is_some()
                || all
                    .iter()
                    .any(|other| tables::undoes(other.str_at("manager"), name))
        };
        // `kubectl scale` goes by the name of `kubectl apply --server-side`, through a subresource.
        let (deployers, others) = all
            .iter()
            .filter(|entry| entry.dig("fieldsV1.f:spec").is_some())
            .partition(|entry| entry.str_at("subresource").is_empty() && deploys(entry));
        Self { deployers, others }
    }

    /// A tool that takes over from `kubectl apply` may leave its annotation behind.
    fn keep_the_annotation_true(&self) -> bool {
        self.deployers.iter().all(|entry| {
            let annotations = entry.dig("fieldsV1.f:metadata.f:annotations");
            let owns_it = annotations
                .is_some_and(|owned| owned.get(&format!("f:{KUBECTL_LAST_APPLIED}")).is_some());
            owns_it || entry.str_at("manager") == "kubectl-create"
        })
    }

    fn owned_by_deployers(&self, template: &Value) -> Value {
        let sets: Vec<_> = self
            .deployers
            .iter()
            .filter_map(|entry| entry.dig("fieldsV1.f:spec.f:template"))
            .collect();
        owned_part("template", template, &sets)
    }

    fn only_deployers_own_replicas(&self) -> bool {
        let owns = |entry: &&Value| entry.dig("fieldsV1.f:spec.f:replicas").is_some();
        self.deployers.iter().any(owns) && !self.others.iter().any(owns)
    }

    /// Admission changes a value and leaves its owner. Anyone else who changes it takes it over.
    fn basis(&self, written: &Value, live: &Value) -> Basis {
        let digest = TemplateDigest::of(written);
        let is_as_written = |template: Value| TemplateDigest::of(&template) == digest;
        if is_as_written(named_part("template", live, written)) {
            Basis::Intact
        } else if self.deployers.is_empty() {
            Basis::Unverified
        } else if is_as_written(self.owned_by_deployers(written)) {
            Basis::Intact
        } else {
            Basis::Overwritten
        }
    }
}

/// `None` where the template holds nothing that a well-known controller adds.
fn without_known_additions(template: &Value) -> Option<Value> {
    let is_added_variable = |variable: &Value| tables::is_added_variable(variable.str_at("name"));
    let annotations = template.dig("metadata.annotations");
    let mut annotations = annotations.map_or(&[][..], Value::entries).iter();
    let mut variables = ["spec.containers", "spec.initContainers"]
        .into_iter()
        .flat_map(|list| items_at(template, list))
        .flat_map(|container| items_at(container, "env"));
    if !annotations.any(|entry| tables::is_added_annotation(&entry.key))
        && !variables.any(is_added_variable)
    {
        return None;
    }
    let mut template = template.clone();
    let mut pending = vec![("", &mut template)];
    while let Some((name, value)) = pending.pop() {
        match (name, &mut value.data) {
            ("annotations", Data::Map(entries)) => {
                entries.retain(|entry| !tables::is_added_annotation(&entry.key));
            }
            ("env", Data::List(variables)) => variables.retain(|one| !is_added_variable(one)),
            (_, Data::Map(entries)) => {
                let fields = entries.iter_mut();
                pending.extend(fields.map(|entry| (entry.key.as_str(), &mut entry.value)));
            }
            (_, Data::List(items)) => pending.extend(items.iter_mut().map(|item| ("", item))),
            _ => {}
        }
    }
    Some(template)
}
