//! The workloads that take part in a trial.
//!
//! In a small unit all do. In a large one, those that meet the subject only over room are left where the loop
//! put them, as room that their nodes lack, so that a trial does not grow with the unit.

use std::borrow::Cow;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Diagnosis;
use crate::cluster::{Cluster, Namespaces, NodeId, Pod, Term, TermKind, in_namespace};
use crate::model::{Controller, Object};
use crate::outcome::WorkloadOutcome;
use crate::project::{Project, Unit};
use crate::scheduler::SpreadRule;
use crate::text::Str;

/// The most workloads and replicas, together, of a unit that takes part whole.
const SMALL_UNIT: u64 = 400;
/// With more replicas, the default strategy stops an old pod first, and an update needs no room.
const SURGING_REPLICAS: u64 = 3;

pub struct Participants<'a> {
    pub cluster: Cow<'a, Cluster>,
    /// Those that take part, in their unit; and a second unit with the objects that other units may supply.
    pub project: Project,
    pub members: Vec<&'a WorkloadOutcome>,
    /// The subject's position among them.
    pub subject: usize,
    /// The DaemonSets of the unit that do not take part.
    pub other_daemon_sets: Vec<&'a WorkloadOutcome>,
    /// The namespace of the subject has a ResourceQuota.
    pub has_quota: bool,
}

impl<'a> Participants<'a> {
    pub fn around(subject: &'a WorkloadOutcome, diagnosis: Diagnosis<'a>) -> Self {
        let Diagnosis {
            project,
            cluster,
            workloads,
            ..
        } = diagnosis;
        let position = subject.unit;
        let unit = &project.units[position];
        let mut members = outcomes_of(unit, workloads);
        let mut objects = unit.objects.clone();
        let mut rest = Vec::new();
        let has_quota = has_quota(&subject.pod.namespace, unit, cluster);
        if members
            .iter()
            .fold(0, |size: u64, one| size.saturating_add(one.replicas + 1))
            > SMALL_UNIT
        {
            let ties = Ties::of(subject, has_quota, cluster);
            let largest_neighbours = largest_neighbours(subject, &members);
            let takes_part = |one: &&WorkloadOutcome| {
                ties.include(one) || largest_neighbours.iter().any(|it| std::ptr::eq(*it, *one))
            };
            (members, rest) = members.into_iter().partition(takes_part);
            // A Service only sways a score, and there is one for nearly every workload.
            objects.retain(|(object, _)| !matches!(object, Object::Service(_)));
        }
        let other_units = project
            .units
            .iter()
            .enumerate()
            .filter(|(index, _)| *index != position);
        let supplied = other_units.flat_map(|(_, other)| &other.objects);
        let supplied = supplied
            .filter(|(object, _)| !matches!(object, Object::Service(_)))
            .cloned()
            .collect();
        let applied = members.iter().map(|one| one.workload.clone()).collect();
        let units = vec![
            Unit {
                source: unit.source.clone(),
                workloads: applied,
                objects,
                ..Unit::default()
            },
            Unit {
                objects: supplied,
                ..Unit::default()
            },
        ];
        let cluster = if rest.is_empty() {
            Cow::Borrowed(cluster)
        } else {
            Cow::Owned(with_room_held(cluster, &rest))
        };
        rest.retain(|one| one.workload.controller == Controller::DaemonSet);
        let project = project.with_units(units);
        Self {
            subject: members
                .iter()
                .take_while(|one| one.id != subject.id)
                .count(),
            cluster,
            project,
            members,
            other_daemon_sets: rest,
            has_quota,
        }
    }
}

fn outcomes_of<'a>(unit: &Unit, workloads: &'a [WorkloadOutcome]) -> Vec<&'a WorkloadOutcome> {
    let by_address: FxHashMap<_, _> = workloads
        .iter()
        .map(|one| (Arc::as_ptr(&one.workload), one))
        .collect();
    unit.workloads
        .iter()
        .filter_map(|workload| by_address.get(&Arc::as_ptr(workload)).copied())
        .collect()
}

fn has_quota(namespace: &Str, unit: &Unit, cluster: &Cluster) -> bool {
    unit.objects
        .iter()
        .any(|(object, _)| matches!(object, Object::Quota(quota) if quota.namespace == *namespace))
        || in_namespace(&cluster.catalog.quotas, namespace)
            .next()
            .is_some()
}

/// The ways, other than room, in which a workload's pods bear on others.
struct Ties<'a> {
    subject: &'a WorkloadOutcome,
    terms: Vec<Arc<Term>>,
    has_quota: bool,
    namespaces: Namespaces<'a>,
}

impl<'a> Ties<'a> {
    fn of(subject: &'a WorkloadOutcome, has_quota: bool, cluster: &'a Cluster) -> Self {
        let spreads = SpreadRule::all_of(&subject.workload, &subject.pod).into_iter();
        let spreads = spreads
            .filter(|rule| rule.written.is_hard())
            .map(|rule| rule.term);
        let terms = required_terms(&subject.pod)
            .cloned()
            .chain(spreads)
            .collect();
        Self {
            subject,
            terms,
            has_quota,
            namespaces: Namespaces([&cluster.catalog, &cluster.catalog]),
        }
    }

    fn include(&self, other: &WorkloadOutcome) -> bool {
        let own = &*self.subject.pod;
        let theirs = &*other.pod;
        let shares_a_claim = || own.claims.iter().any(|claim| theirs.claims.contains(claim));
        let shares_a_port = || {
            own.ports
                .iter()
                .any(|port| theirs.ports.iter().any(|it| it.clashes(port)))
        };
        let shares_a_disk = || {
            own.disks
                .iter()
                .any(|disk| theirs.disks.iter().any(|it| it.clashes(disk)))
        };
        let counts_it = || {
            let spreads = other
                .workload
                .spec
                .topology_spread_constraints
                .iter()
                .filter(|spread| spread.is_hard());
            spreads
                .filter_map(|spread| spread.label_selector.as_ref())
                .any(|it| it.matches(&own.labels).possible())
        };
        std::ptr::eq(self.subject, other)
            || own.namespace == theirs.namespace
                && (self.has_quota || shares_a_claim() || counts_it())
            || shares_a_port()
            || shares_a_disk()
            || self
                .terms
                .iter()
                .any(|term| term.matches(theirs, self.namespaces).possible())
            || required_terms(theirs).any(|term| term.matches(own, self.namespaces).possible())
    }
}

fn required_terms(pod: &Pod) -> impl Iterator<Item = &Arc<Term>> {
    pod.terms
        .iter()
        .filter(|(kind, _)| !matches!(kind, TermKind::Preferred(_)))
        .map(|(_, term)| term)
}

/// The neighbours whose next update is the first to hang if a remedy takes the last room: those with the largest pods.
fn largest_neighbours<'a>(
    subject: &WorkloadOutcome,
    unit: &[&'a WorkloadOutcome],
) -> Vec<&'a WorkloadOutcome> {
    let is_at_risk = |one: &&WorkloadOutcome| {
        let runs = (1..=SURGING_REPLICAS).contains(&one.replicas)
            && one.placed.len() as u64 == one.replicas;
        let is_near = |(node_id, _): &(NodeId, u32)| {
            subject.reachable.is_empty() || subject.reachable.contains(*node_id)
        };
        runs && one.placed.iter().any(is_near) && one.workload.controller.is_deployment()
    };
    let at_risk: Vec<_> = unit.iter().copied().filter(is_at_risk).collect();
    let by_cpu = at_risk.iter().max_by_key(|one| one.pod.requests.cpu);
    let by_memory = at_risk.iter().max_by_key(|one| one.pod.requests.memory);
    by_cpu.into_iter().chain(by_memory).copied().collect()
}

/// Each workload's pods hold room where the loop left them, and no longer where they run now.
fn with_room_held(cluster: &Cluster, workloads: &[&WorkloadOutcome]) -> Cluster {
    let mut held = cluster.clone();
    let lasting = || workloads.iter().filter(|one| !one.workload.is_batch());
    for WorkloadOutcome { workload, .. } in lasting() {
        for (_, running) in
            cluster
                .pods
                .of_workload(&workload.kind, &workload.namespace, &workload.name)
        {
            for (resource, units) in running.pod.requests.iter() {
                held.nodes.withhold(running.node_id, resource, -units);
            }
        }
    }
    for placement in lasting() {
        for (resource, units) in placement.pod.requests.iter() {
            for (node_id, _) in &placement.placed {
                if cluster.nodes.all().contains(*node_id) {
                    held.nodes.withhold(*node_id, resource, units);
                }
            }
        }
    }
    held
}
