//! Reads the spec of a built-in controller, from a manifest or from a snapshot.

use std::sync::Arc;

use super::{
    Controller, IntOrPercent, Labels, List, Number, PER_REPLICA, PodManagementPolicy, PodSecurity,
    ReplicasSource, RollingUpdate, Selector, StatefulSetSpec, Strategy, TemplateDigest, Workload,
    read,
};
use crate::source::Value;
use crate::text::{Str, is_placeholder};

const COMPLETION_INDEX: &str = "batch.kubernetes.io/job-completion-index";

impl Workload {
    pub fn set_template(&mut self, template: &Value) {
        self.pod_labels = read(template.dig("metadata.labels"));
        self.spec = read(template.get("spec"));
        self.spec.security = Some(Arc::new(PodSecurity::of(template)));
        // `kubectl apply` drops these, so no proof may rest on them.
        for entry in template
            .dig("spec.nodeSelector")
            .map_or(&[][..], Value::entries)
        {
            if entry.value.is_null() {
                self.spec.node_selector.remove(&entry.key);
            }
        }
    }

    /// Says that the pods will have no security settings but the template's.
    pub fn set_security_is_whole(&mut self) {
        if let Some(security) = &mut self.spec.security {
            Arc::make_mut(security).is_whole = true;
        }
    }

    pub fn set_replicas(&mut self, written: Number) {
        self.replicas = written
            .known()
            .map_or(1, |count| count.max(0).unsigned_abs());
        self.replicas_source = match written {
            Number::Absent => ReplicasSource::Absent,
            Number::Known(_) => ReplicasSource::Written,
            Number::Unknown => ReplicasSource::Placeholder,
        };
    }

    /// Takes all that the spec says. For a CronJob, that is the spec of its Jobs.
    pub fn set_controller_spec(&mut self, spec: &Value) {
        if let Some(template) = spec.get("template") {
            self.set_template(template);
            self.template_digest = Some(TemplateDigest::of(template));
        }
        self.set_replicas(read(spec.get(self.controller.count_field())));
        self.selector = self.selector_in(spec);
        match self.controller {
            Controller::Deployment { .. } => {
                let quarter = IntOrPercent::Percent(25);
                self.strategy = strategy(spec.get("strategy"), quarter, quarter);
                self.controller = Controller::Deployment {
                    paused: is_true(spec.get("paused")),
                };
            }
            Controller::DaemonSet => self.strategy = update_strategy(spec),
            Controller::StatefulSet(_) => self.set_stateful_set_spec(spec),
            Controller::Job { .. } | Controller::CronJob { .. } => self.set_job_spec(spec),
            Controller::Pod | Controller::ReplicaSet | Controller::Operator { .. } => {}
        }
    }

    /// Suspends a Job or a CronJob whose spec says so.
    pub fn set_suspend(&mut self, spec: &Value) {
        if let Controller::Job { suspended } | Controller::CronJob { suspended } =
            &mut self.controller
        {
            *suspended |= is_true(spec.get("suspend"));
        }
    }

    fn selector_in(&self, spec: &Value) -> Option<Selector> {
        if self.kind != "ReplicationController" {
            return read(
                spec.get("selector")
                    .filter(|selector| selector.text().is_none()),
            );
        }
        let written: Labels = read(spec.get("selector"));
        Some(Selector::of_labels(if written.is_empty() {
            &self.pod_labels
        } else {
            &written
        }))
    }

    fn set_stateful_set_spec(&mut self, spec: &Value) {
        let ordinal = |number: Number| number.known().unwrap_or(0).max(0).unsigned_abs();
        let partition = read(spec.dig("updateStrategy.rollingUpdate.partition"));
        self.strategy = match partition {
            Number::Unknown => Strategy::Unknown,
            _ => update_strategy(spec),
        };
        let pod_management_policy = match read::<Str>(spec.get("podManagementPolicy")).as_str() {
            "Parallel" => PodManagementPolicy::Parallel,
            policy if is_placeholder(policy) => PodManagementPolicy::Unknown,
            _ => PodManagementPolicy::OrderedReady,
        };
        self.controller = Controller::StatefulSet(Box::new(StatefulSetSpec {
            service_name: read(spec.get("serviceName")),
            pod_management_policy,
            first_ordinal: ordinal(read(spec.dig("ordinals.start"))),
            partition: ordinal(partition),
            claim_templates: read::<List<_>>(spec.get("volumeClaimTemplates")).0,
        }));
    }

    fn set_job_spec(&mut self, spec: &Value) {
        match read(spec.get("completions")) {
            Number::Known(completions) => {
                self.replicas = self.replicas.min(completions.max(0).unsigned_abs())
            }
            Number::Unknown => self.set_replicas(Number::Unknown),
            Number::Absent => {}
        }
        self.set_suspend(spec);
        if read::<Str>(spec.get("completionMode")) == "Indexed" {
            self.pod_labels
                .insert(COMPLETION_INDEX.into(), PER_REPLICA.into());
        }
    }
}

fn is_true(value: Option<&Value>) -> bool {
    read::<Str>(value) == "true"
}

/// A DaemonSet's or a StatefulSet's.
fn update_strategy(spec: &Value) -> Strategy {
    strategy(
        spec.get("updateStrategy"),
        IntOrPercent::Int(0),
        IntOrPercent::Int(1),
    )
}

fn strategy(
    written: Option<&Value>,
    default_surge: IntOrPercent,
    default_unavailable: IntOrPercent,
) -> Strategy {
    if written.is_some_and(|strategy| strategy.text().is_some()) {
        return Strategy::Unknown;
    }
    let field = |path| written.and_then(|strategy| strategy.dig(path));
    let portion = |path| read::<Option<IntOrPercent>>(field(path));
    match read::<Str>(field("type")).as_str() {
        "" | "RollingUpdate" => Strategy::RollingUpdate(RollingUpdate {
            max_surge: portion("rollingUpdate.maxSurge").unwrap_or(default_surge),
            max_unavailable: portion("rollingUpdate.maxUnavailable").unwrap_or(default_unavailable),
        }),
        "Recreate" => Strategy::Recreate,
        "OnDelete" => Strategy::OnDelete,
        _ => Strategy::Unknown,
    }
}

/// The Job controller leaves alone a Job that names another, such as one that sends it to a second cluster.
pub fn is_managed_elsewhere(job_spec: &Value) -> bool {
    !matches!(
        job_spec.str_at("managedBy"),
        "" | "kubernetes.io/job-controller"
    )
}
