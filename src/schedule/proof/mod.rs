//! Proofs that replicas cannot run, whatever order the scheduler takes.
//!
//! A proof counts only on the pods that are certain to stay, lifts cordons and transient taints, and takes every
//! unknown in the workload's favour.

mod capacity;
mod cause;
mod doubt;
mod follower;
mod group;
pub mod mismatch;
pub mod nowhere;
mod peers;
mod sites;
mod spread;
mod stranded;
mod volumes;

use std::sync::{LazyLock, OnceLock};

use rustc_hash::FxHashSet;

use self::capacity::Capacity;
pub use self::cause::*;
use self::sites::Host;
use super::directory::{Directory, SubjectId};
use super::redeploy::OwnPods;
use super::simulate::Simulation;
use super::subject::Replica;
use super::supply::Offer;
use super::{Context, Outlook, Subject};
use crate::cluster::{Cluster, Key, NodeSet, Overlay, Slot};

type Ids = FxHashSet<SubjectId>;

static NO_CLUSTER: LazyLock<Cluster> = LazyLock::new(Cluster::default);

/// Can `want` replicas run at once?
#[derive(Clone, Copy)]
pub struct Question<'q> {
    pub id: SubjectId,
    pub subject: &'q Subject,
    pub replica: &'q Replica,
    pub want: u64,
    /// A DaemonSet's pod is tied to this node.
    pub only: Option<Slot>,
    /// The unit's other workloads must run too.
    pub with_others: bool,
    outlook: Outlook,
    /// Cordons and transient taints are overlooked.
    lifted: bool,
    /// A pod that the input does not show does not exist.
    trusts_absence: bool,
    /// Neither other pods nor the room on a node count.
    unloaded: bool,
    /// Pods of a lower priority may be evicted.
    floor: i64,
    /// The workloads of which no pod can start.
    stranded: &'q Ids,
}

impl Question<'_> {
    fn within(&self, nodes: &NodeSet) -> NodeSet {
        self.only.map_or_else(|| nodes.clone(), |slot| nodes.and(&NodeSet::from_iter([slot])))
    }

    fn selected_offers(&self, context: Context) -> Vec<Offer> {
        if self.only.is_some() { Vec::new() } else { self.subject.selected_offers(context, self.outlook) }
    }
}

pub struct Prover<'a> {
    context: Context<'a>,
    directory: &'a Directory<'a>,
    simulation: &'a Simulation<'a>,
    /// For the subjects of all units.
    own_pods: &'a [OwnPods],
    /// The workloads that cannot run in full even alone, and so are no part of a group's proof.
    pub doomed: Ids,
    stranded: Ids,
    lowest_priority: i64,
    /// The pods that stay, for each priority floor.
    held: Vec<(i64, OnceLock<Overlay<'a>>)>,
    empty: Overlay<'a>,
    peers: peers::PeersByPremises,
}

impl<'a> Prover<'a> {
    pub fn new(simulation: &'a Simulation<'a>, own_pods: &'a [OwnPods]) -> Self {
        let (context, directory) = (simulation.context, simulation.directory);
        let subjects = &directory.subjects[simulation.unit.clone()];
        let daemons =
            subjects.iter().filter(|subject| subject.daemon_nodes.is_some()).map(|subject| subject.pod().priority);
        let mut prover = Self {
            lowest_priority: daemons.chain(context.world.cluster.pods.lowest_priority()).min().unwrap_or(i64::MAX),
            doomed: Ids::default(),
            stranded: Ids::default(),
            held: Vec::new(),
            empty: Overlay::new(&NO_CLUSTER, []),
            peers: Default::default(),
            context,
            directory,
            simulation,
            own_pods,
        };
        let floors: std::collections::BTreeSet<_> =
            subjects.iter().map(|subject| prover.floor(subject)).chain([i64::MIN]).collect();
        prover.held = floors.into_iter().map(|floor| (floor, OnceLock::new())).collect();
        prover.stranded = prover.find_stranded();
        prover
    }

    fn floor(&self, subject: &Subject) -> i64 {
        if subject.preempts_below > self.lowest_priority && !subject.is_pinned() {
            subject.preempts_below
        } else {
            i64::MIN
        }
    }

    fn trusts_absence(&self) -> bool {
        self.context.world.knows_pods() && !self.context.world.project.incomplete
    }

    pub fn question(&self, id: SubjectId, want: u64) -> Question<'_> {
        let subject = &self.directory.subjects[id];
        Question {
            id,
            subject,
            replica: &subject.replica,
            want,
            only: None,
            with_others: false,
            outlook: Outlook::Known,
            lifted: true,
            trusts_absence: true,
            unloaded: false,
            floor: self.floor(subject),
            stranded: &self.stranded,
        }
    }

    /// The running pods that nothing replaces, finishes or evicts, and the unit's DaemonSets.
    fn held(&self, question: &Question) -> &Overlay<'a> {
        let Some((floor, held)) = self.held.iter().find(|(floor, _)| *floor == question.floor && !question.unloaded)
        else {
            return &self.empty;
        };
        held.get_or_init(|| {
            let cluster = self.context.world.cluster;
            let mut held = Overlay::new(cluster, self.own_pods.iter().flat_map(OwnPods::all));
            held.remove_running(
                cluster.pods.under(Key::passing()).filter(|(_, one)| one.pod.is_passing()).map(|(id, _)| id),
            );
            if *floor > i64::MIN {
                held.remove_running(cluster.pods.iter().filter(|(_, one)| one.pod.priority < *floor).map(|(id, _)| id));
            }
            for id in self.simulation.unit.clone() {
                let subject = &self.directory.subjects[id];
                if subject.daemon_nodes.is_some() && !subject.has_placeholder() && subject.pod().priority >= *floor {
                    let group = held.new_group(subject.replica.pod.clone());
                    self.simulation.run(id).placed.iter().for_each(|placed| held.add(group, placed.slot));
                }
            }
            held
        })
    }

    fn refute(&self, question: &Question) -> Option<Cause> {
        let alone =
            nowhere::missing(question.subject).or_else(|| Capacity::narrow(self, question).err().map(|cause| *cause));
        alone.or_else(|| question.with_others.then(|| self.together(question).map(Cause::Group)).flatten())
    }

    pub fn cannot_install_together(&self, id: SubjectId) -> bool {
        self.refute(&Question { with_others: true, ..self.question(id, self.directory.subjects[id].replicas) })
            .is_some()
    }

    /// The best account of a failure for which there is no proof.
    pub fn excuse(&self, question: &Question) -> Option<Cause> {
        if let Ok(sites) = Capacity::narrow(self, &Question { want: 1, with_others: false, ..*question })
            && sites.future().next().is_some()
        {
            let offers =
                sites.future().filter_map(|host| if let Host::Pool(pool) = host { Some(pool.0.clone()) } else { None });
            return Some(Cause::AwaitsNodes(nowhere::pools_of(offers)));
        }
        let unavailable = question.within(&question.subject.reachable).without(&question.subject.open);
        if !unavailable.is_empty() && self.refute(&Question { lifted: false, ..*question }).is_some() {
            return Some(Cause::Unavailable(unavailable));
        }
        let without_evictions =
            (question.floor > i64::MIN).then(|| self.refute(&Question { floor: i64::MIN, ..*question }));
        without_evictions.flatten().map(|cause| Cause::Preemption(Box::new(cause)))
    }
}
