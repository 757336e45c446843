//! NodeVolumeLimits: a node attaches only so many volumes of each CSI driver.

use rustc_hash::FxHashSet;

use crate::cluster::{Catalog, NodeId, NodeSet, Overlay};
use crate::scheduler::AdmittedWorkload;
use crate::scheduler::framework::{CycleState, Filter, PodEvent, PodInfo};
use crate::scheduler::storage::Mount;
use crate::scheduler::trace::{Candidates, Constraint};
use crate::text::Str;

const REASON: &str = "node(s) exceed max volume count";

/// What each replica needs of one driver that has a limit on some node.
pub struct Attachments<'a> {
    pub driver: &'a Str,
    /// One of the mounts that need it.
    pub mount: &'a Mount,
    namespace: &'a Str,
    /// The claims that all replicas mount, which a node attaches once.
    shared: Vec<&'a Str>,
    /// The number of volumes that each replica has to itself.
    own: u64,
    /// The lowest limit of any node.
    least_limit: u64,
}

impl<'a> Attachments<'a> {
    pub fn of(admitted: &'a AdmittedWorkload) -> Vec<Self> {
        let pod = admitted.pod();
        let mut all = Vec::<Self>::new();
        for mount in admitted
            .storage
            .shared
            .iter()
            .chain(&admitted.storage.fresh)
        {
            let (Some(driver), Some(least_limit)) = (&mount.driver, mount.least_attach_limit)
            else {
                continue;
            };
            if admitted.is_pinned() || all.iter().any(|known| known.driver == driver) {
                continue;
            }
            let shared = admitted
                .storage
                .shared
                .iter()
                .filter(|other| other.driver == mount.driver);
            let mut shared: Vec<_> = shared.map(|other| &other.claim).collect();
            shared.sort();
            shared.dedup();
            let own = pod.own_volumes.iter().filter(|own| *own == driver).count() as u64;
            all.push(Self {
                driver,
                mount,
                namespace: &pod.namespace,
                shared,
                own,
                least_limit,
            });
        }
        all
    }

    /// The volumes of one pod.
    pub fn per_pod(&self) -> u64 {
        self.shared.len() as u64 + self.own
    }

    /// How many more replicas the node can take, up to `most`.
    pub fn replicas_on(
        &self,
        overlay: &Overlay,
        catalog: &Catalog,
        node_id: NodeId,
        most: u64,
    ) -> u64 {
        // Counting every volume of every driver is quick, and usually shows that there is room.
        let mounted = overlay.usage().requested(node_id).volumes as u64 + self.shared.len() as u64;
        if mounted.saturating_add(self.own.saturating_mul(most)) <= self.least_limit {
            return most;
        }
        let Some(limit) = catalog.attach_limit(&overlay.nodes().get(node_id).name, self.driver)
        else {
            return most;
        };
        let mut claims = FxHashSet::default();
        let mut own_volumes = 0;
        for pod in overlay.on(node_id) {
            let is_shared =
                |claim: &Str| pod.namespace == *self.namespace && self.shared.contains(&claim);
            let counts = |claim: &&Str| {
                is_shared(claim) || catalog.driver_of(&pod.namespace, claim) == Some(self.driver)
            };
            claims.extend(
                pod.claims
                    .iter()
                    .filter(counts)
                    .map(|claim| (&pod.namespace, claim)),
            );
            own_volumes += pod
                .own_volumes
                .iter()
                .filter(|driver| *driver == self.driver)
                .count() as u64;
        }
        let free = limit.saturating_sub(claims.len() as u64 + own_volumes);
        let to_attach = self
            .shared
            .iter()
            .filter(|claim| !claims.contains(&(self.namespace, **claim)))
            .count() as u64;
        match free.checked_sub(to_attach) {
            Some(left) => left.checked_div(self.own).unwrap_or(most).min(most),
            None => 0,
        }
    }
}

struct NodeVolumeLimits<'a> {
    catalog: &'a Catalog,
    /// Each with the nodes that cannot attach them.
    needs: Vec<(Attachments<'a>, NodeSet)>,
}

pub fn pre_filter<'a>(
    state: &mut CycleState<'_, 'a>,
    info: &PodInfo<'a>,
) -> Option<Box<dyn Filter + 'a>> {
    let catalog = &*state.handle.cluster.catalog;
    let mut needs = Vec::new();
    for attachments in Attachments::of(info.admitted) {
        let full = state
            .nodes()
            .all()
            .filter(|node_id| attachments.replicas_on(state.overlay, catalog, node_id, 1) == 0);
        needs.push((attachments, full));
    }
    if needs.is_empty() {
        None
    } else {
        Some(Box::new(NodeVolumeLimits { catalog, needs }))
    }
}

impl Filter for NodeVolumeLimits<'_> {
    fn filter(&self, _: &CycleState, candidates: &mut Candidates) {
        for (attachments, full) in &self.needs {
            candidates.reject(full, REASON, || {
                Constraint::AttachLimit(attachments.driver.clone())
            });
        }
    }

    fn follow(&mut self, event: &PodEvent) {
        if event.pod.volume_count() == 0 {
            return;
        }
        for (attachments, full) in &mut self.needs {
            full.set(
                event.node_id,
                attachments.replicas_on(event.overlay, self.catalog, event.node_id, 1) == 0,
            );
        }
    }
}
