//! A workload: some number of like pods, and the controller's part in how they come and go.

use std::path::Path;
use std::sync::Arc;

use super::{
    ApplyRules, ClaimTemplate, Controller, Gang, GangSource, Labels, Lifecycle, OperatorSpec,
    PER_REPLICA, PodSpec, Selector, StatefulSetSpec, Strategy, TemplateDigest,
};
use crate::source::{At, Field, Origin};
use crate::text::Str;

#[derive(Clone, Debug, Default)]
pub struct Workload {
    pub origin: Origin,
    /// The kustomization or chart that it was rendered from.
    pub root: Option<Arc<Path>>,
    /// The object's `kind`, as written.
    pub kind: Str,
    pub namespace: Str,
    /// Neither the manifest nor the user named the namespace, so it is only taken to be `default`.
    pub namespace_assumed: bool,
    /// The release name that its chart was rendered with, where that is only a guess.
    pub assumed_release: Option<Str>,
    /// `metadata.name`, with `/part` appended where one custom resource makes several groups of pods.
    pub name: Str,
    /// The object's own labels.
    pub labels: Labels,
    /// The rules named in its `afflint/ignore` annotation.
    pub ignored_rules: Vec<Str>,
    pub controller: Controller,
    /// For a Job, the least of parallelism and completions; 1 where it is a placeholder; unused for a DaemonSet.
    pub replicas: u64,
    pub replicas_source: ReplicasSource,
    pub lifecycle: Lifecycle,
    pub gang: Option<Gang>,
    /// Argo CD applies the lower waves first, and waits for them to be healthy.
    pub sync_wave: i64,
    pub selector: Option<Selector>,
    pub pod_labels: Labels,
    pub spec: PodSpec,
    /// `None` for a bare Pod and a custom resource.
    pub template_digest: Option<TemplateDigest>,
    pub strategy: Strategy,
    pub apply: ApplyRules,
    /// Argo CD or Flux is told to delete and create it where an update is refused.
    pub recreated_on_change: bool,
    /// The API server would refuse it, so it makes no pods.
    pub refused: bool,
    /// A placeholder stands where a list or map of the pod spec belongs, so nothing about it is proved.
    pub opaque: bool,
    pub fields: WorkloadFields,
}

/// What the manifest says of the number of replicas.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ReplicasSource {
    /// Applying it keeps the running number.
    #[default]
    Absent,
    Written,
    Placeholder,
}

/// Where a workload's parts are written within its object.
#[derive(Clone, Debug, Default)]
pub struct WorkloadFields {
    pub pod_spec: Field,
    pub replicas: Field,
    /// Parts of the pod spec that a custom resource keeps elsewhere: the path in a pod spec, then the real one.
    pub moved: Vec<(Field, Field)>,
    /// Where a custom resource asks for each of its claims.
    pub claim_templates: Vec<Field>,
}

impl Workload {
    /// `Deployment/ml/trainer`.
    pub fn id(&self) -> String {
        format!("{}/{}/{}", self.kind, self.namespace, self.name)
    }

    /// `Deployment ml/trainer`.
    pub fn title(&self) -> String {
        format!("{} {}/{}", self.kind, self.namespace, self.name)
    }

    pub fn at(&self, field: Field) -> At {
        At {
            origin: self.origin.clone(),
            field,
        }
    }

    /// The place of a field of the pod spec.
    pub fn at_spec(&self, field: Field) -> At {
        let moved = self.fields.moved.iter().find_map(|(usual, real)| {
            field
                .steps()
                .strip_prefix(usual.steps())
                .map(|rest| real.clone().join(rest))
        });
        self.at(moved.unwrap_or_else(|| self.fields.pod_spec.clone().join(field.steps())))
    }

    /// Whether a field of its pod spec comes from the running object, so that no edit to the manifest can change it.
    pub fn is_added_by_others(&self, at: &At) -> bool {
        let steps = at.field.steps();
        at.origin == self.origin
            && self
                .apply
                .added
                .iter()
                .any(|added| steps.starts_with(added.steps()))
    }

    /// It names its node, so only that node's kubelet judges it.
    pub fn is_pinned(&self) -> bool {
        let name = &self.spec.node_name;
        !name.is_empty()
            && !crate::text::is_placeholder(name)
            && self.controller != Controller::DaemonSet
    }

    /// Its pods run to completion, and so may take turns.
    pub fn is_batch(&self) -> bool {
        self.lifecycle != Lifecycle::LongRunning
    }

    /// It makes no pods until someone resumes it, or its release.
    pub fn is_suspended(&self) -> bool {
        if self.apply.is_suspended() {
            return true;
        }
        match &self.controller {
            Controller::Job { suspended } | Controller::CronJob { suspended } => *suspended,
            Controller::Operator(operator) => operator.suspended,
            _ => false,
        }
    }

    pub fn is_paused(&self) -> bool {
        matches!(self.controller, Controller::Deployment { paused: true })
    }

    /// How many of its pods must run at once for it to work.
    pub fn min_count(&self, replicas: u64) -> u64 {
        match &self.gang {
            _ if !self.is_batch() => replicas,
            Some(gang) => gang.min_count.min(replicas).max(1),
            None => 1,
        }
    }

    /// Whether the scheduler binds none of a Job's pods, where it has room for only so many.
    pub fn holds_back(&self, room: u64) -> bool {
        let source = self.gang.as_ref().map(|gang| &gang.source);
        let is_gang = source.is_some_and(|source| *source != GangSource::Operator);
        is_gang && self.is_batch() && room < self.min_count(self.replicas)
    }

    pub fn needs_all_replicas(&self) -> bool {
        self.replicas > 1 && self.min_count(self.replicas) == self.replicas
    }

    pub fn operator(&self) -> Option<&OperatorSpec> {
        match &self.controller {
            Controller::Operator(spec) => Some(spec),
            _ => None,
        }
    }

    /// The API group of a kind that no table describes, whose pod is a guess.
    pub fn unknown_group(&self) -> Option<&Str> {
        self.operator()?.unknown_group.as_ref()
    }

    pub fn is_of_unknown_kind(&self) -> bool {
        self.unknown_group().is_some()
    }

    pub fn has_unknown_replicas(&self) -> bool {
        self.replicas_source == ReplicasSource::Placeholder
    }

    pub fn stateful_set(&self) -> Option<&StatefulSetSpec> {
        match &self.controller {
            Controller::StatefulSet(spec) => Some(spec),
            _ => None,
        }
    }

    pub fn claim_templates(&self) -> &[ClaimTemplate] {
        match &self.controller {
            Controller::StatefulSet(set) => &set.claim_templates,
            Controller::Operator(operator) => &operator.claim_templates,
            _ => &[],
        }
    }

    /// The claim that the template makes for the pod with this number in its name.
    pub fn claim_name(&self, template: &ClaimTemplate, number: u64) -> Str {
        let name = &template.metadata.name;
        if self.controller.is_operator() {
            name.replace(PER_REPLICA, &number.to_string()).into()
        } else {
            format!("{name}-{}-{number}", self.name).into()
        }
    }

    pub fn at_claim_template(&self, index: usize) -> At {
        self.at(match self.fields.claim_templates.get(index) {
            Some(field) => field.clone(),
            None => Field::of("spec.volumeClaimTemplates").index(index),
        })
    }

    pub fn first_ordinal(&self) -> u64 {
        self.stateful_set().map_or(0, |set| set.first_ordinal)
    }

    /// The lowest ordinal that an update reaches.
    pub fn partition(&self) -> u64 {
        self.stateful_set().map_or(0, |set| set.partition)
    }
}
