//! The scheduler's filters. Each is worked out once for a workload, and kept current as its replicas land.

pub mod exclusive;
pub mod pod_affinity;
pub mod resources;
pub mod selector;
pub mod spread;
pub mod taints;
pub mod volumes;

use std::sync::Arc;

use super::census::{Census, Query};
use super::subject::Replica;
use super::tally::Tally;
use super::{Context, Subject};
use crate::cluster::{NodeSet, Overlay, Pod, Slot, Stance};
use crate::text::Str;

/// The state of the cluster at a workload's turn.
pub struct Scene<'s, 'a> {
    pub context: Context<'a>,
    pub overlay: &'s Overlay<'a>,
    pub census: &'s mut Census<'a>,
}

impl<'a> Scene<'_, 'a> {
    /// The matching pods by domain, counting only those on `within`.
    pub fn tally(&mut self, key: &Str, query: &Query, within: Option<&NodeSet>) -> Tally<'a> {
        self.census.matching((self.overlay, self.context.namespaces()), key, query, within)
    }

    /// For each key, the summed weights of placed pods' terms that match this pod.
    pub fn held_against(&mut self, pod: &Pod, weight: impl Fn(Stance) -> i64) -> Vec<(Str, Tally<'a>)> {
        self.census.holding((self.overlay, self.context.namespaces()), pod, weight)
    }
}

/// The filters that depend on other pods, but for resources and volumes, which have state of their own.
pub struct Filters<'a> {
    open: NodeSet,
    pub exclusive: exclusive::Exclusive,
    pub spreads: Vec<spread::SpreadFilter<'a>>,
    pub affinity: pod_affinity::AffinityFilter<'a>,
}

impl<'a> Filters<'a> {
    /// `visitors` are the nodes where other units' pods meet its required affinity.
    pub fn new(scene: &mut Scene<'_, 'a>, subject: &Subject, replica: &Replica, visitors: &NodeSet) -> Self {
        let pod: &Arc<_> = &replica.pod;
        Self {
            open: subject.open.clone(),
            exclusive: exclusive::Exclusive::new(scene.overlay, subject),
            spreads: replica
                .hard_spreads()
                .map(|rule| spread::SpreadFilter::new(scene, subject, replica, rule))
                .collect(),
            affinity: match subject.is_pinned() {
                true => pod_affinity::AffinityFilter::default(),
                false => pod_affinity::AffinityFilter::new(scene, pod, visitors),
            },
        }
    }

    pub fn passing(&self) -> NodeSet {
        let mut passing = self.open.clone();
        self.exclusive.restrict(&mut passing);
        self.spreads.iter().for_each(|spread| spread.restrict(&mut passing));
        self.affinity.restrict(&mut passing);
        passing
    }

    /// Takes note of one more replica.
    pub fn placed(&mut self, slot: Slot) {
        self.exclusive.placed(slot);
        self.spreads.iter_mut().for_each(|spread| spread.placed(slot));
        self.affinity.placed(slot);
    }
}
