//! A pod on its way through admission.

use std::borrow::Cow;

use crate::model::{Labels, PodSpec, Quantities, Requirement, Toleration, Workload};
use crate::scheduler::{Clause, ClauseSource, Refusal};
use crate::simulation::controller;
use crate::simulation::world::Context;
use crate::text::Str;

pub struct IncomingPod<'a> {
    pub context: Context<'a>,
    pub workload: &'a Workload,
    /// Copied only when a step changes it. Its node selector and tolerations stay as written.
    pub spec: Cow<'a, PodSpec>,
    /// The node selector, with who added each part.
    pub clauses: Vec<Clause>,
    pub tolerations: Vec<Toleration>,
    pub priority: i64,
    pub preempts_below: i64,
    /// The first step to refuse the pod gives the reason.
    pub refusal: Option<Refusal>,
    pub runtime_class_unknown: bool,
    pub taken_by_profile: bool,
    /// The LimitRange that supplied a request.
    pub defaulted_by: Option<Str>,
    /// The containers that a webhook adds.
    pub injected: Vec<Str>,
}

impl<'a> IncomingPod<'a> {
    pub fn new(context: Context<'a>, workload: &'a Workload) -> Self {
        let mut pod = Self {
            context,
            workload,
            spec: Cow::Borrowed(&workload.spec),
            clauses: Vec::new(),
            tolerations: controller::tolerations(workload),
            priority: 0,
            preempts_below: 0,
            refusal: None,
            runtime_class_unknown: false,
            taken_by_profile: false,
            defaulted_by: None,
            injected: Vec::new(),
        };
        pod.select(&workload.spec.node_selector, &ClauseSource::NodeSelector);
        pod
    }

    pub fn select(&mut self, labels: &Labels, source: &ClauseSource) {
        for (key, value) in labels.iter() {
            self.clauses.push(Clause {
                requirement: Requirement::equals(key, value),
                source: source.clone(),
            });
        }
    }

    pub fn selects_on(&self, key: &str) -> bool {
        self.clauses
            .iter()
            .any(|clause| clause.requirement.key == key)
    }

    pub fn refuse(&mut self, refusal: Refusal) {
        self.refusal.get_or_insert(refusal);
    }

    /// The requests and limits of each container, and of the pod.
    pub fn quantities(&self) -> impl Iterator<Item = &Quantities> {
        let containers = self
            .spec
            .all_containers()
            .map(|(_, _, container)| &container.resources);
        containers
            .chain([&self.spec.resources])
            .flat_map(|resources| [&resources.requests, &resources.limits])
    }
}
