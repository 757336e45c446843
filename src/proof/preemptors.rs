//! Which workloads may preempt in some order, and so which running pods no proof can count on.

use itertools::Itertools;

use crate::cluster::{NodeId, Overlay, Pod, TermKind};
use crate::scheduler::AdmittedWorkload;
use crate::scheduler::plugins::node_resources_fit;
use crate::simulation::rollout::surges_first;
use crate::simulation::{Context, Directory, Simulation, WorkloadId, ordinal_on};

/// Beyond so many pairs of a workload and a node, a workload that could preempt is taken to.
const MOST_PAIRS_LOOKED_AT: usize = 1_000_000;

pub struct Preemptors {
    pub workloads: Vec<WorkloadId>,
    /// Pods of a lower priority than this may be their victims.
    pub possible: i64,
    /// The same for those that preempted in the simulation.
    pub simulated: i64,
    /// No pod that a proof counts on has a lower priority.
    lowest_priority: i64,
}

impl Preemptors {
    /// Where no proof will be asked for, it looks no further than the simulation.
    pub fn of(context: Context, simulation: &Simulation, may_need_proofs: bool) -> Self {
        let state = &simulation.state;
        let directory = state.directory;
        let unit = &directory.workloads[state.unit.indices()];
        let daemon_sets = unit.iter().filter(|one| one.daemon_nodes.is_some());
        let priorities = daemon_sets.map(|one| one.pod().priority);
        let lowest_running = context.cluster().pods.lowest_priority();
        let lowest_priority = priorities.chain(lowest_running).min().unwrap_or(i64::MAX);

        let mut workloads: Vec<_> = state
            .preempted
            .iter()
            .map(|(_, id)| *id)
            .sorted()
            .dedup()
            .collect();
        let highest_of = |workloads: &[WorkloadId]| {
            let priorities = workloads
                .iter()
                .map(|id| directory.workloads[*id].preempts_below);
            priorities.max().unwrap_or(i64::MIN)
        };
        let simulated = highest_of(&workloads);
        // A workload's own proofs allow for its own victims, so that it takes two to matter here.
        let moving: Vec<_> = state
            .unit
            .clone()
            .filter(|id| has_pods_to_place(directory, *id))
            .collect();
        let outranks_some = |id: &&WorkloadId| {
            let admitted = &directory.workloads[**id];
            admitted.preempts_below > lowest_priority.max(simulated) && !admitted.is_pinned()
        };
        let candidates: Vec<_> = moving.iter().filter(outranks_some).copied().collect();
        if moving.len() > 1 && !candidates.is_empty() && may_need_proofs {
            let room = Room::new(context, directory, &moving);
            let pairs = candidates.len() * moving.len() * context.nodes().all().len();
            for id in candidates {
                if pairs > MOST_PAIRS_LOOKED_AT || !room.is_certain_for(id) {
                    workloads.push(id);
                }
            }
        }
        Self {
            possible: highest_of(&workloads),
            workloads,
            simulated,
            lowest_priority,
        }
    }

    /// The priority below which no pod is certain to stay while this workload is placed.
    pub fn victims_below(&self, admitted: &AdmittedWorkload) -> i64 {
        self.own_victims_below(admitted).max(self.possible)
    }

    /// The same if others preempt only as they did in the simulation.
    pub fn simulated_victims_below(&self, admitted: &AdmittedWorkload) -> i64 {
        self.own_victims_below(admitted).max(self.simulated)
    }

    fn own_victims_below(&self, admitted: &AdmittedWorkload) -> i64 {
        if admitted.preempts_below > self.lowest_priority && !admitted.is_pinned() {
            admitted.preempts_below
        } else {
            i64::MIN
        }
    }

    /// Every value of `victims_below` that a proof about these workloads may have.
    pub fn thresholds(&self, workloads: &[AdmittedWorkload]) -> Vec<i64> {
        let own = workloads.iter().map(|one| self.own_victims_below(one));
        let all = own.chain([i64::MIN, self.possible, self.simulated]);
        all.sorted().dedup().collect()
    }
}

fn has_pods_to_place(directory: &Directory, id: WorkloadId) -> bool {
    let admitted = &directory.workloads[id];
    let pods = &directory.applies[id].pods;
    admitted.takes_part() && (pods.has_old() || pods.new.len() < admitted.replicas)
}

/// What is left on the nodes, however the workloads that move may fill them.
struct Room<'a> {
    directory: &'a Directory<'a>,
    moving: &'a [WorkloadId],
    /// Every pod that runs now.
    fullest: Overlay<'a>,
    /// The same without the old pods of those workloads.
    emptiest: Overlay<'a>,
}

impl<'a> Room<'a> {
    fn new(context: Context<'a>, directory: &'a Directory<'a>, moving: &'a [WorkloadId]) -> Self {
        let old = moving
            .iter()
            .flat_map(|id| directory.applies[*id].pods.old.iter());
        Self {
            directory,
            moving,
            fullest: Overlay::new(context.cluster(), []),
            emptiest: Overlay::new(
                context.cluster(),
                old.filter_map(|bound| bound.pod.running()),
            ),
        }
    }

    /// Whether each pod of the workload finds a node without preempting, wherever the others' pods have gone.
    fn is_certain_for(&self, id: WorkloadId) -> bool {
        let admitted = &self.directory.workloads[id];
        let pod = admitted.pod();
        let shares_a_port = |other: &AdmittedWorkload| {
            let mut pairs = pod.ports.iter().cartesian_product(&other.pod().ports);
            pairs.any(|(own, theirs)| own.clashes(theirs))
        };
        let depends_on_other_pods = admitted.replica.required_keys().next().is_some()
            || pod.terms(TermKind::RequiredAntiAffinity).next().is_some()
            || self.others(id).any(shares_a_port);
        if depends_on_other_pods {
            return false;
        }
        let mut nodes = admitted.open.and(&admitted.reachable);
        if admitted.daemon_nodes.is_some() {
            for bound in self.directory.applies[id].pods.new.iter() {
                nodes.remove(bound.node_id);
            }
        }
        let mut copies = nodes.iter().map(|node_id| self.copies_on(id, node_id));
        match admitted.daemon_nodes {
            Some(_) => copies.all(|copies| copies > 0),
            None => copies.fold(0, u64::saturating_add) >= admitted.replicas,
        }
    }

    fn others(&self, id: WorkloadId) -> impl Iterator<Item = &AdmittedWorkload> {
        let others = self.moving.iter().filter(move |other| **other != id);
        others.map(|other| &self.directory.workloads[*other])
    }

    /// How many of the workload's new pods fit on the node once the others have taken all that they can.
    fn copies_on(&self, id: WorkloadId, node_id: NodeId) -> u64 {
        let asked: Vec<_> = self.directory.workloads[id].pod().requests.iter().collect();
        let mut taken = vec![0_i64; asked.len()];
        for other in self
            .others(id)
            .filter(|other| other.reachable.contains(node_id))
        {
            let requests = &other.pod().requests;
            let theirs: Vec<_> = requests.iter().collect();
            let (fitting, _) =
                node_resources_fit::copies(&theirs, |name| self.emptiest.free(node_id, name));
            let most = if other.daemon_nodes.is_some() {
                1
            } else {
                other.replicas
            };
            for ((resource, _), taken) in asked.iter().zip(&mut taken) {
                let units = requests
                    .get(resource)
                    .saturating_mul(fitting.min(most) as i64);
                *taken = taken.saturating_add(units);
            }
        }
        let replaced = self.replaced_first(id, node_id);
        let free = |name: &str| {
            let position = asked.iter().position(|(resource, _)| *resource == name);
            let given_back = replaced.map_or(0, |pod| pod.requests.get(name));
            let free = self.fullest.free(node_id, name).saturating_add(given_back);
            free.saturating_sub(position.map_or(0, |position| taken[position]))
        };
        node_resources_fit::copies(&asked, free).0
    }

    /// A DaemonSet's old pod on the node, where it stops before the new one starts.
    fn replaced_first(&self, id: WorkloadId, node_id: NodeId) -> Option<&Pod> {
        let admitted = &self.directory.workloads[id];
        if admitted.daemon_nodes.is_none() || surges_first(admitted) {
            return None;
        }
        let old = self.directory.applies[id]
            .pods
            .old
            .get(ordinal_on(node_id))?;
        Some(self.fullest.pod(old.pod))
    }
}
