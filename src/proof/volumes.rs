//! The bounds that replicas' own volumes set.

use super::capacity::{Capacity, Refuted};
use super::sites::{Host, UNLIMITED};
use super::{Cause, FunnelStep, Limit, nowhere};
use crate::cluster::NodeSet;
use crate::scheduler::Transient;
use crate::scheduler::plugins::node_volume_limits::Attachments;
use crate::scheduler::{Binding, Mount, storage};
use crate::simulation::MOST_PODS;

/// Above this, groups of replicas are judged singly, and not with those whose nodes lie within theirs.
const GROUPS_COMPARED: usize = 64;

/// Replicas whose volumes leave them the same nodes.
struct Group<'a> {
    nodes: NodeSet,
    mounts: &'a [Mount],
    replicas: u64,
}

/// The free volumes that each unbound claim could take.
fn free_lists(mounts: &[Mount]) -> impl Iterator<Item = &[usize]> {
    mounts.iter().filter_map(|mount| {
        if let Binding::Choice { volumes, .. } = &mount.binding {
            Some(&volumes.all[..])
        } else {
            None
        }
    })
}

/// For each list of free volumes, a claim that needs one and how many claims do.
pub fn choices<'a>(
    kinds: impl Iterator<Item = (&'a [Mount], u64)>,
) -> Vec<(&'a [usize], &'a Mount, u64)> {
    let mut choices: Vec<(&[usize], &Mount, u64)> = Vec::new();
    for (mounts, count) in kinds {
        for mount in mounts {
            let Binding::Choice { volumes, .. } = &mount.binding else {
                continue;
            };
            match choices.iter_mut().find(|(own, ..)| *own == volumes.all) {
                Some((.., needed)) => *needed = needed.saturating_add(count),
                None => choices.push((&volumes.all, mount, count)),
            }
        }
    }
    choices
}

impl<'q> Capacity<'q, '_> {
    /// The claims of the pods that the goal wants, each list with how many have it. `None` where any ordinals may be meant.
    fn claims_wanted(&self) -> Option<Vec<(&'q [Mount], u64)>> {
        let (goal, storage) = (self.goal, &self.goal.admitted.storage);
        if storage.existing.is_empty() || goal.want >= goal.admitted.replicas {
            return Some(storage.kinds_of_replica(goal.want).collect());
        }
        let pods = &self.prover.directory.applies[goal.id].pods;
        let stays = |ordinal| {
            pods.new
                .get(ordinal)
                .and_then(|member| member.pod.running())
                .is_some_and(|pod| self.held.holds_running(pod))
        };
        let lacking: Vec<_> = (0..goal.admitted.replicas.min(MOST_PODS))
            .filter(|ordinal| !stays(*ordinal))
            .collect();
        if lacking.len() as u64 != goal.want {
            return None;
        }
        Some(
            lacking
                .into_iter()
                .map(|ordinal| (storage.own(ordinal), 1))
                .collect(),
        )
    }

    pub fn volumes(&mut self) -> Refuted {
        let (admitted, want) = (self.goal.admitted, self.goal.want);
        if admitted.storage.fresh.is_empty() {
            return Ok(());
        }
        let Some(wanted) = self.claims_wanted() else {
            return Ok(());
        };
        let mut groups: rustc_hash::FxHashMap<_, usize> = Default::default();
        let mut listed: Vec<Group> = Vec::new();
        for (mounts, replicas) in wanted.iter().copied() {
            let nodes = storage::reaching(mounts, self.context.nodes().all());
            let index = *groups
                .entry((nodes.clone(), free_lists(mounts).collect::<Vec<_>>()))
                .or_insert(listed.len());
            match listed.get_mut(index) {
                Some(group) => group.replicas += replicas,
                None => listed.push(Group {
                    nodes,
                    mounts,
                    replicas,
                }),
            }
        }
        self.free_volumes(&wanted)?;
        self.attach_limits()?;
        if listed
            .iter()
            .all(|group| group.mounts.iter().all(|mount| mount.nodes.is_none()))
        {
            return Ok(());
        }
        self.cap_by_volumes(&listed);
        for group in &listed {
            let inside = |other: &&Group| {
                other.nodes.is_subset(&group.nodes)
                    && !other.mounts.iter().all(Mount::admits_new_nodes)
            };
            let others = listed
                .iter()
                .filter(|other| listed.len() <= GROUPS_COMPARED && !std::ptr::eq(*other, group));
            let replicas = group.replicas
                + others
                    .filter(inside)
                    .map(|other| other.replicas)
                    .sum::<u64>();
            self.reach(group, replicas)?;
        }
        let restricting = listed
            .iter()
            .flat_map(|group| group.mounts)
            .find(|mount| mount.nodes.is_some());
        if let Some(mount) = restricting {
            let (most, nodes) = (self.sites.most(), self.sites.nodes_left().len());
            self.hold(most, || Limit::VolumeReach {
                mount: mount.clone(),
                replicas: want,
                nodes,
                hold: most,
            })?;
        }
        self.note(FunnelStep::Volumes);
        Ok(())
    }

    fn attach_limits(&mut self) -> Refuted {
        if self.goal.assumed.unloaded {
            return Ok(());
        }
        let (held, catalog, want) = (self.held, &*self.context.cluster().catalog, self.goal.want);
        for attachments in Attachments::of(self.goal.admitted) {
            let nodes = self.sites.nodes_left();
            self.sites.cap_each(|host| {
                let Host::Node(node_id) = host else {
                    return UNLIMITED;
                };
                let most = attachments.replicas_on(held, catalog, *node_id, want);
                if most < want { most } else { UNLIMITED }
            });
            let (mount, per_pod) = (attachments.mount, attachments.per_pod());
            self.hold(self.sites.most(), || Limit::Attachments {
                mount: mount.clone(),
                per_pod,
                nodes,
            })?;
            self.note(FunnelStep::Volumes);
        }
        Ok(())
    }

    fn free_volumes(&self, wanted: &[(&[Mount], u64)]) -> Refuted {
        let (want, left, free) = (
            self.goal.want,
            self.sites.nodes_left(),
            self.context.world.free_volumes(),
        );
        let may_grow = self.sites.future().next().is_some();
        for (volumes, mount, needed) in choices(wanted.iter().copied())
            .into_iter()
            .filter(|_| !self.goal.assumed.unloaded)
        {
            let is_usable = |index: &&usize| {
                free[**index].nodes.intersects(&left)
                    || may_grow && !free[**index].volume.is_local()
            };
            let usable = volumes.iter().filter(is_usable).count();
            let per_replica = needed.div_ceil(want).max(1);
            let most =
                want.saturating_sub(needed.saturating_sub(usable as u64).div_ceil(per_replica));
            self.hold(most, || Limit::FreeVolumes {
                mount: mount.clone(),
                needed,
                usable,
            })?;
        }
        Ok(())
    }

    /// A node takes no more replicas than have volumes there.
    fn cap_by_volumes(&mut self, groups: &[Group]) {
        let node_ids = self.context.nodes().allocatable().len();
        let mut most = vec![0_u64; node_ids];
        for group in groups {
            let on_each_node = |volumes: &[usize]| {
                let mut counts = vec![0_u64; node_ids];
                let nodes = volumes
                    .iter()
                    .flat_map(|index| self.context.world.free_volumes()[*index].nodes.iter());
                nodes.for_each(|node_id| counts[node_id] += 1);
                (
                    counts,
                    free_lists(group.mounts)
                        .filter(|other| *other == volumes)
                        .count() as u64,
                )
            };
            let supplies: Vec<_> = free_lists(group.mounts).map(on_each_node).collect();
            for node_id in group.nodes.iter() {
                let served = supplies
                    .iter()
                    .map(|(counts, claims)| counts[node_id] / claims)
                    .fold(group.replicas, u64::min);
                most[node_id] = most[node_id].saturating_add(served);
            }
        }
        self.sites.cap_each(|host| match host {
            Host::Node(node_id) => most[*node_id],
            _ if groups.iter().any(|group| group.admits(host)) => UNLIMITED,
            _ => 0,
        });
    }

    fn reach(&self, group: &Group, replicas: u64) -> Refuted {
        let chosen: Vec<_> = (0..self.sites.list.len())
            .filter(|index| group.admits(&self.sites.list[*index].host))
            .collect();
        let Some(mount) = group.mounts.iter().find(|mount| mount.nodes.is_some()) else {
            return Ok(());
        };
        if chosen.is_empty() {
            let usable = self
                .goal
                .admitted
                .tolerated(self.context.cluster(), Transient::Overlooked);
            let mounts = nowhere::out_of_reach(group.mounts.to_vec(), &usable);
            if storage::reaching(&mounts, &usable).is_empty() {
                return Err(Box::new(Cause::VolumesOutOfReach {
                    mounts,
                    among: usable.len(),
                }));
            }
        }
        let hold = self.sites.most_of(chosen.iter().copied());
        let most = self.goal.want.saturating_sub(replicas.saturating_sub(hold));
        self.hold(most, || Limit::VolumeReach {
            mount: mount.clone(),
            replicas,
            nodes: group.nodes.len(),
            hold,
        })
    }
}

impl Group<'_> {
    fn admits(&self, host: &Host) -> bool {
        self.mounts.iter().all(|mount| host.reaches(mount))
    }
}

impl Host {
    pub fn reaches(&self, mount: &Mount) -> bool {
        let has = |node_id| {
            mount
                .nodes
                .as_ref()
                .is_none_or(|nodes| nodes.contains(node_id))
        };
        match self {
            Self::Node(node_id) => has(*node_id),
            Self::Like(node_id) => has(*node_id) && mount.admits_new_nodes(),
            Self::Pool(pool) => !mount.narrow(pool.offer.clone()).is_empty(),
        }
    }
}
