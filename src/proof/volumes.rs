//! The bounds that replicas' own volumes set.

use rustc_hash::FxHashMap;

use super::capacity::{Capacity, Narrowed};
use super::sites::{Host, UNLIMITED};
use super::{Cause, FunnelStep, Limit, nowhere};
use crate::cluster::NodeSet;
use crate::scheduler::plugins::node_volume_limits::Attachments;
use crate::scheduler::{Binding, Mount, Transient, storage};
use crate::simulation::MOST_PODS;

/// Above this, each set of replicas is judged alone, and not with those whose nodes lie within its own.
const SETS_COMPARED: usize = 64;

/// Replicas whose volumes leave them the same nodes.
struct LikeReplicas<'a> {
    nodes: NodeSet,
    mounts: &'a [Mount],
    count: u64,
}

/// Claims that each need one of the same free volumes.
pub struct Demand<'a> {
    /// By their places among all the free volumes.
    pub volumes: &'a [usize],
    /// One of the claims.
    pub mount: &'a Mount,
    pub claims: u64,
}

/// The free volumes that an unbound claim could take.
fn choice_of(mount: &Mount) -> Option<&[usize]> {
    match &mount.binding {
        Binding::Choice { volumes, .. } => Some(&volumes.all),
        _ => None,
    }
}

/// Takes each list of a replica's claims with the number of replicas that have it.
pub fn demands<'a>(replicas: impl Iterator<Item = (&'a [Mount], u64)>) -> Vec<Demand<'a>> {
    let mut demands: Vec<Demand> = Vec::new();
    for (mounts, claims) in replicas {
        for mount in mounts {
            let Some(volumes) = choice_of(mount) else {
                continue;
            };
            match demands.iter_mut().find(|demand| demand.volumes == volumes) {
                Some(demand) => demand.claims = demand.claims.saturating_add(claims),
                None => demands.push(Demand {
                    volumes,
                    mount,
                    claims,
                }),
            }
        }
    }
    demands
}

impl<'q> Capacity<'q, '_> {
    pub fn volumes(&mut self) -> Narrowed {
        if self.goal.admitted.storage.fresh.is_empty() {
            return Ok(());
        }
        let Some(wanted) = self.claims_wanted() else {
            return Ok(());
        };
        if !self.goal.premises.ignores_load {
            self.free_volumes(&wanted)?;
            self.attach_limits()?;
        }
        let mut mounts = wanted.iter().flat_map(|(mounts, _)| *mounts);
        let Some(restricting) = mounts.find(|mount| mount.nodes.is_some()) else {
            return Ok(());
        };
        let sets = self.like_replicas(&wanted);
        self.cap_by_volumes(&sets);
        for set in &sets {
            let mut replicas = set.count;
            if sets.len() <= SETS_COMPARED {
                let others = sets.iter().filter(|other| !std::ptr::eq(*other, set));
                replicas += others
                    .filter(|other| other.is_within(set))
                    .map(|other| other.count)
                    .sum::<u64>();
            }
            self.check_reach(set, replicas)?;
        }
        let most = self.sites.most();
        self.check(most, || Limit::VolumeReach {
            mount: restricting.clone(),
            replicas: self.goal.want,
            nodes: self.sites.nodes_left().len(),
            hold: most,
        })?;
        self.end_step(FunnelStep::Volumes);
        Ok(())
    }

    /// The claims of the pods that the goal wants, each list with how many have it. `None` where any ordinals may be meant.
    fn claims_wanted(&self) -> Option<Vec<(&'q [Mount], u64)>> {
        let goal = self.goal;
        let storage = &goal.admitted.storage;
        if storage.existing.is_empty() || goal.want >= goal.admitted.replicas {
            return Some(storage.kinds_of_replica(goal.want).collect());
        }
        let own_pods = &self.prover.directory.applies[goal.id].pods.new;
        let mut wanted = Vec::new();
        for ordinal in 0..goal.admitted.replicas.min(MOST_PODS) {
            let running = own_pods.get(ordinal).and_then(|bound| bound.pod.running());
            if !running.is_some_and(|pod| self.pods.holds_running(pod)) {
                wanted.push((storage.own(ordinal), 1));
            }
        }
        (wanted.len() as u64 == goal.want).then_some(wanted)
    }

    fn like_replicas(&self, wanted: &[(&'q [Mount], u64)]) -> Vec<LikeReplicas<'q>> {
        let mut positions = FxHashMap::default();
        let mut sets: Vec<LikeReplicas> = Vec::new();
        for (mounts, count) in wanted.iter().copied() {
            let nodes = storage::reaching(mounts, self.context.nodes().all());
            let choices: Vec<_> = mounts.iter().filter_map(choice_of).collect();
            let position = *positions
                .entry((nodes.clone(), choices))
                .or_insert(sets.len());
            match sets.get_mut(position) {
                Some(set) => set.count += count,
                None => sets.push(LikeReplicas {
                    nodes,
                    mounts,
                    count,
                }),
            }
        }
        sets
    }

    fn free_volumes(&self, wanted: &[(&[Mount], u64)]) -> Narrowed {
        let want = self.goal.want;
        let nodes_left = self.sites.nodes_left();
        let may_grow = self.sites.future().next().is_some();
        let is_usable = |index: &&usize| {
            let free = &self.context.world.free_volumes()[**index];
            free.nodes.intersects(&nodes_left) || may_grow && !free.volume.is_local()
        };
        for demand in demands(wanted.iter().copied()) {
            let usable = demand.volumes.iter().filter(is_usable).count();
            let lacking = demand.claims.saturating_sub(usable as u64);
            let per_replica = demand.claims.div_ceil(want).max(1);
            self.check(want.saturating_sub(lacking.div_ceil(per_replica)), || {
                Limit::FreeVolumes {
                    mount: demand.mount.clone(),
                    needed: demand.claims,
                    usable,
                }
            })?;
        }
        Ok(())
    }

    fn attach_limits(&mut self) -> Narrowed {
        let pods = self.pods;
        let catalog = &*self.context.cluster().catalog;
        let want = self.goal.want;
        for attachments in Attachments::of(self.goal.admitted) {
            let nodes = self.sites.nodes_left();
            self.sites.cap_each(|host| {
                let Host::Node(node_id) = host else {
                    return UNLIMITED;
                };
                let most = attachments.replicas_on(pods, catalog, *node_id, want);
                if most < want { most } else { UNLIMITED }
            });
            self.check(self.sites.most(), || Limit::Attachments {
                mount: attachments.mount.clone(),
                per_pod: attachments.per_pod(),
                nodes,
            })?;
            self.end_step(FunnelStep::Volumes);
        }
        Ok(())
    }

    /// A node takes no more replicas than have volumes there.
    fn cap_by_volumes(&mut self, sets: &[LikeReplicas]) {
        let mut most = vec![0_u64; self.context.nodes().allocatable().len()];
        for set in sets {
            let mut supplies = Vec::new();
            for demand in demands([(set.mounts, 1)].into_iter()) {
                supplies.push((self.count_by_node(demand.volumes), demand.claims));
            }
            for node_id in set.nodes.iter() {
                let served = supplies
                    .iter()
                    .map(|(volumes, claims)| volumes[node_id] / claims);
                most[node_id] = most[node_id].saturating_add(served.fold(set.count, u64::min));
            }
        }
        self.sites.cap_each(|host| match host {
            Host::Node(node_id) => most[*node_id],
            _ if sets.iter().any(|set| set.may_use(host)) => UNLIMITED,
            _ => 0,
        });
    }

    /// How many of these free volumes each node reaches.
    fn count_by_node(&self, volumes: &[usize]) -> Vec<u64> {
        let mut counts = vec![0; self.context.nodes().allocatable().len()];
        for index in volumes {
            for node_id in self.context.world.free_volumes()[*index].nodes.iter() {
                counts[node_id] += 1;
            }
        }
        counts
    }

    /// Whether the sites that reach the set's volumes can hold so many replicas.
    fn check_reach(&self, set: &LikeReplicas, replicas: u64) -> Narrowed {
        let Some(mount) = set.mounts.iter().find(|mount| mount.nodes.is_some()) else {
            return Ok(());
        };
        let sites = &self.sites.list;
        let reaching: Vec<_> = (0..sites.len())
            .filter(|index| set.may_use(&sites[*index].host))
            .collect();
        if reaching.is_empty() {
            let tolerated = self
                .goal
                .admitted
                .tolerated(self.context.cluster(), Transient::Overlooked);
            let mounts = nowhere::out_of_reach(set.mounts.to_vec(), &tolerated);
            if storage::reaching(&mounts, &tolerated).is_empty() {
                let among = tolerated.len();
                return Err(Box::new(Cause::VolumesOutOfReach { mounts, among }));
            }
        }
        let hold = self.sites.most_of(reaching.iter().copied());
        let left_out = replicas.saturating_sub(hold);
        self.check(self.goal.want.saturating_sub(left_out), || {
            Limit::VolumeReach {
                mount: mount.clone(),
                replicas,
                nodes: set.nodes.len(),
                hold,
            }
        })
    }
}

impl LikeReplicas<'_> {
    fn may_use(&self, host: &Host) -> bool {
        self.mounts.iter().all(|mount| match host {
            Host::Node(node_id) => mount
                .nodes
                .as_ref()
                .is_none_or(|nodes| nodes.contains(*node_id)),
            Host::Like(node_id) => mount.reaches_a_copy_of(*node_id),
            Host::Pool(pool) => !mount.narrow(pool.offer.clone()).is_empty(),
        })
    }

    /// Whether they can run only on the other's nodes.
    fn is_within(&self, other: &Self) -> bool {
        self.nodes.is_subset(&other.nodes) && !self.mounts.iter().all(Mount::admits_new_nodes)
    }
}
