//! What applying a workload means for the pods that it already has.

use std::cmp::Reverse;
use std::sync::{Arc, OnceLock};

use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::admission::admit_workload;
use super::controllers::horizontal_pod_autoscaler::scale;
use super::likeness::looks_made_from;
use super::workload_pods::BoundPod;
use super::{Context, MOST_PODS, OwnPods, WorkloadPods, World, controller};
use crate::cluster::{Cluster, Pod, PodId, PodRef, Running};
use crate::model::{Controller, Match, PodSpec, REVISION_HASH, Strategy, TEMPLATE_HASH, Workload};
use crate::scheduler::AdmittedWorkload;
use crate::text::Str;

/// How a manifest's pod template compares with the one that runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Template {
    /// It has no pods, or none that can be followed: they are a Job's, or which are its own is a guess.
    #[default]
    New,
    Unchanged,
    /// The snapshot lacks its controller, and its pods look like the template. The loop leaves them alone.
    SeemsUnchanged,
    /// The snapshot lacks its controller, and its pods have other requests. The loop replaces them.
    SeemsChanged,
    Changed,
}

#[derive(Default)]
pub struct Apply {
    pub own: OwnPods,
    pub template: Template,
    /// Its pods when the loop starts. Any other pod of its own is deleted at once.
    pub pods: WorkloadPods,
    /// Where its namespace is assumed: another in which a workload of its name runs another template.
    pub changes_namesake_in: Option<Str>,
    /// A pod that the controller makes more of while it is old.
    old_sample: Option<Box<(Pod, Arc<PodSpec>)>>,
    old: OnceLock<Option<Box<AdmittedWorkload>>>,
}

/// The workloads of all units, in order, as admission leaves them, and what applying each means.
pub fn apply(world: &World) -> (Vec<AdmittedWorkload>, Vec<Apply>) {
    let units = world.project.units.iter().enumerate();
    let workloads = units.flat_map(|(unit, own)| own.workloads.iter().map(move |one| (unit, one)));
    let apply_one = |(unit, workload): (usize, &Arc<Workload>)| {
        let context = world.unit(unit);
        let scale = scale(context, workload);
        let mut admitted = AdmittedWorkload {
            least_replicas: scale.least,
            most_replicas: scale.most,
            ..admit_workload(context, workload, scale.replicas)
        };
        let mut apply = Apply::of(world.cluster, &mut admitted);
        if world.settings.trusts_likeness && apply.template == Template::SeemsUnchanged {
            apply.template = Template::Unchanged;
        }
        (admitted, apply)
    };
    Vec::from_iter(workloads)
        .into_par_iter()
        .map(apply_one)
        .unzip()
}

/// A pod of the snapshot as a workload of its own, for a controller that makes another like it.
pub fn admit_like(
    context: Context,
    base: &Workload,
    pod: &Pod,
    spec: &PodSpec,
) -> AdmittedWorkload {
    let workload = Arc::new(Workload {
        pod_labels: pod.labels.clone(),
        spec: spec.clone(),
        ..base.clone()
    });
    let mut admitted = admit_workload(context, &workload, base.replicas.max(1));
    admitted.replica = controller::replica(
        &workload,
        Pod {
            owner: pod.owner.clone(),
            ends: false,
            ..bare(pod)
        },
    );
    admitted
}

fn bare(pod: &Pod) -> Pod {
    Pod {
        ports: Vec::new(),
        disks: Vec::new(),
        claims: Vec::new(),
        terms: Vec::new(),
        ..pod.clone()
    }
}

impl Apply {
    /// It also gives the workload's pods the revision label of those that they join.
    fn of(cluster: &Cluster, admitted: &mut AdmittedWorkload) -> Self {
        let workload = admitted.workload.clone();
        let mut apply = Self {
            own: OwnPods::of(cluster, &workload),
            ..Self::default()
        };
        let running: Vec<_> = apply
            .own
            .running
            .iter()
            .map(|id| (*id, &cluster.pods[*id]))
            .collect();
        let pending: Vec<_> = cluster
            .pending
            .of_workload(&workload.kind, &workload.namespace, &workload.name)
            .collect();
        let is_a_guess = running
            .iter()
            .any(|(_, one)| !is_surely_of(&one.pod, &workload));
        if is_a_guess && workload.namespace_assumed && !workload.is_batch() {
            apply.changes_namesake_in = changed_namesake(cluster, &workload, &running);
        }
        let has_no_pods = running.is_empty() && pending.is_empty();
        if has_no_pods || is_a_guess || workload.is_batch() || admitted.replicas == 0 {
            return apply;
        }
        let running: Vec<_> = running
            .into_iter()
            .filter(|(id, one)| lives_on(cluster, *id, one))
            .collect();
        let pods = || {
            let running = running.iter().map(|(_, one)| (&one.pod, &one.spec));
            pending
                .iter()
                .map(|one| (&one.pod, &one.spec))
                .chain(running)
        };
        let (template, revision) = compare(cluster, &workload, pods());
        apply.template = template;
        if let Some(revision) = revision {
            admitted.replica = controller::with_revision(&workload, admitted.pod(), revision);
        }
        let is_old = |pod: &Pod| match (revision, revision_of(pod)) {
            _ if !replaces(&workload, pod) => false,
            (Some(current), Some(own)) => current != own,
            _ => matches!(apply.template, Template::Changed | Template::SeemsChanged),
        };
        apply.old_sample = pods()
            .find(|(pod, _)| is_old(pod))
            .map(|(pod, spec)| Box::new((pod.clone(), spec.clone())));
        let old_pending: Vec<_> = pending
            .iter()
            .map(|one| &one.pod)
            .filter(|pod| is_old(pod))
            .collect();
        apply.pods = match workload.controller {
            Controller::StatefulSet(_) | Controller::DaemonSet => {
                by_identity(admitted, &running, &old_pending, is_old)
            }
            _ => by_rank(admitted, running.clone(), old_pending.len() as u64, is_old),
        };
        apply
    }

    /// The workload with the template of its old pods.
    pub fn old(&self, context: Context, admitted: &AdmittedWorkload) -> Option<&AdmittedWorkload> {
        let admit = || {
            let (pod, spec) = self.old_sample.as_deref()?;
            let base = Workload {
                replicas: admitted.replicas,
                ..Workload::clone(&admitted.workload)
            };
            Some(Box::new(admit_like(context, &base, pod, spec)))
        };
        self.old.get_or_init(admit).as_deref()
    }

    /// The pods that are certain to stay where they are, unless one of higher priority evicts them.
    pub fn staying(&self) -> impl Iterator<Item = PodId> {
        let is_known = matches!(self.template, Template::Unchanged | Template::Changed)
            && !self.is_scaled_down();
        let members = if is_known {
            self.pods.new.iter()
        } else {
            [].iter()
        };
        members.filter_map(|member| member.pod.running())
    }

    /// The controller deletes some of its pods for good, and no proof can know which.
    pub fn is_scaled_down(&self) -> bool {
        self.pods.has_surplus
    }
}

fn is_surely_of(pod: &Pod, workload: &Workload) -> bool {
    let has_its_name = match workload.controller {
        Controller::Operator { .. } | Controller::Pod => true,
        _ => pod.owner.is_some() && pod.workload_kind_and_name().1 == &*workload.name,
    };
    pod.namespace == workload.namespace && has_its_name
}

fn changed_namesake(
    cluster: &Cluster,
    workload: &Workload,
    running: &[(PodId, &Running)],
) -> Option<Str> {
    let namespaces = running
        .iter()
        .map(|(_, one)| &one.pod.namespace)
        .sorted()
        .dedup()
        .collect_vec();
    let mut changed = None;
    for namespace in namespaces {
        let there = Workload {
            namespace: namespace.clone(),
            ..workload.clone()
        };
        let pods = cluster
            .pods
            .of_workload(&there.kind, namespace, &there.name);
        let mut pods = pods.map(|(_, one)| (&one.pod, &one.spec)).peekable();
        if pods.peek().is_none() {
            continue;
        }
        // One that already runs this template is likely the one that is meant.
        if compare(cluster, &there, pods).0 != Template::Changed {
            return None;
        }
        changed.get_or_insert(namespace);
    }
    changed.cloned()
}

fn lives_on(cluster: &Cluster, id: PodId, running: &Running) -> bool {
    !running.pod.terminating
        && !cluster.evicted.contains(&id)
        && cluster.nodes.all().contains(running.node_id)
}

fn revision_of(pod: &Pod) -> Option<&Str> {
    pod.labels
        .get(TEMPLATE_HASH)
        .or(pod.labels.get(REVISION_HASH))
}

/// Whether the controller replaces this pod once it is out of date. A bare Pod is deleted and made anew.
fn replaces(workload: &Workload, pod: &Pod) -> bool {
    let is_below_partition = workload.partition() > 0
        && ordinal_of(workload, pod).is_some_and(|own| own < workload.partition());
    let waits = workload.strategy == Strategy::OnDelete
        && !matches!(
            workload.controller,
            Controller::Pod | Controller::Operator { .. }
        );
    !(workload.is_paused() || waits || is_below_partition)
}

fn ordinal_of(workload: &Workload, pod: &Pod) -> Option<u64> {
    pod.name
        .rsplit('-')
        .next()?
        .parse::<u64>()
        .ok()?
        .checked_sub(workload.first_ordinal())
}

/// How the template compares, and the revision of the pods that already have it.
fn compare<'a>(
    cluster: &'a Cluster,
    workload: &Workload,
    pods: impl Iterator<Item = (&'a Pod, &'a Arc<PodSpec>)>,
) -> (Template, Option<&'a Str>) {
    let known_revision = cluster
        .controller_of(workload)
        .and_then(|controller| cluster.up_to_date_revision(controller));
    let likeliest = || {
        let mut likeliest = (Match::No, None);
        for (pod, spec) in pods {
            let likeness = looks_made_from(workload, pod, spec);
            if likeness == Match::Yes {
                return (likeness, revision_of(pod));
            }
            likeliest.0 = likeliest.0.max(likeness);
        }
        likeliest
    };
    match cluster.runs_template_of(workload) {
        Match::Yes => (
            Template::Unchanged,
            known_revision.or_else(|| likeliest().1),
        ),
        Match::No => (
            Template::Changed,
            revision_rolled_back_to(cluster, workload),
        ),
        Match::Unknown => match likeliest() {
            (Match::Yes, revision) => (Template::SeemsUnchanged, revision),
            // What an operator or a placeholder makes of the template is not known.
            (Match::No, _) if !workload.controller.is_operator() && !workload.opaque => {
                (Template::Changed, None)
            }
            _ => (Template::SeemsChanged, None),
        },
    }
}

/// A Deployment that returns to an earlier template keeps the pods that still have it.
fn revision_rolled_back_to<'a>(cluster: &'a Cluster, workload: &Workload) -> Option<&'a Str> {
    let mut sets = cluster
        .controllers
        .replica_sets(&workload.namespace, &workload.name)
        .map(|set| &set.workload);
    let has_the_template = |set: &&Workload| {
        set.template_digest
            .zip(workload.template_digest)
            .is_some_and(|(own, new)| new.is_same_as(own).certain())
    };
    sets.find(has_the_template)?.pod_labels.get(TEMPLATE_HASH)
}

fn member(id: PodId, running: &Running, ordinal: u64) -> BoundPod {
    BoundPod {
        ordinal,
        node_id: running.node_id,
        pod: PodRef::Running(id),
        turn: 0,
    }
}

/// For pods that each have a place of their own: a StatefulSet's ordinal, or a DaemonSet's node.
fn by_identity(
    admitted: &AdmittedWorkload,
    running: &[(PodId, &Running)],
    old_pending: &[&Pod],
    is_old: impl Fn(&Pod) -> bool,
) -> WorkloadPods {
    let wanted_ordinal = |pod: &Pod| {
        ordinal_of(&admitted.workload, pod).filter(|ordinal| *ordinal < admitted.replicas)
    };
    let mut pods = WorkloadPods::default();
    for (id, one) in running {
        let ordinal = match &admitted.daemon_nodes {
            // A taint that does not evict keeps off new pods only, so the pod there is none of the controller's concern.
            Some(nodes) if !nodes.contains(one.node_id) => None,
            Some(_) => Some(one.node_id.index() as u64),
            None => wanted_ordinal(&one.pod),
        };
        let members = if is_old(&one.pod) {
            &mut pods.old
        } else {
            &mut pods.new
        };
        if let Some(ordinal) = ordinal.filter(|ordinal| !members.contains(*ordinal)) {
            members.insert(member(*id, one, ordinal));
        }
    }
    if admitted.daemon_nodes.is_none() {
        pods.old_pending
            .extend(old_pending.iter().filter_map(|pod| wanted_ordinal(pod)));
    }
    pods
}

/// For pods that are alike. A ReplicaSet deletes first where it has most pods on a node, and there the youngest.
fn by_rank(
    admitted: &AdmittedWorkload,
    mut running: Vec<(PodId, &Running)>,
    old_pending: u64,
    is_old: impl Fn(&Pod) -> bool,
) -> WorkloadPods {
    let mut on_node: FxHashMap<_, usize> = FxHashMap::default();
    for (_, one) in &running {
        *on_node.entry(one.node_id).or_default() += 1;
    }
    running.sort_by_key(|(_, one)| {
        (
            one.ready,
            Reverse(on_node[&one.node_id]),
            Reverse(&one.start_time),
            &one.pod.name,
        )
    });
    let (old, current): (Vec<_>, Vec<_>) =
        running.into_iter().partition(|(_, one)| is_old(&one.pod));
    let mut pods = WorkloadPods {
        has_surplus: current.len() as u64 > admitted.replicas,
        ..WorkloadPods::default()
    };
    for (ordinal, (id, one)) in (0..admitted.replicas).zip(current.into_iter().rev()) {
        pods.new.insert(member(id, one, ordinal));
    }
    // A Deployment scales before it rolls, so the first pods that it adds have the old template.
    let unmade = admitted
        .replicas
        .min(MOST_PODS)
        .saturating_sub(old.len() as u64);
    let old_pending = if pods.new.is_empty() && !old.is_empty() {
        old_pending.max(unmade)
    } else {
        old_pending
    };
    pods.old_pending
        .extend(pods.new.len()..pods.new.len() + old_pending);
    for (ordinal, (id, one)) in (pods.existing()..).zip(old) {
        pods.old.insert(member(id, one, ordinal));
    }
    pods
}
