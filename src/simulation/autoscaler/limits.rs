//! What is left of each pool's limits, as the loop adds nodes.

use rustc_hash::FxHashMap;

use crate::simulation::Offer;
use crate::simulation::pools::PoolId;
use crate::text::Str;

#[derive(Clone, Default)]
pub struct Limits(FxHashMap<PoolId, Remaining>);

#[derive(Clone)]
pub struct Remaining {
    pub nodes: u64,
    /// The capacity that a NodePool's `limits` still allow.
    pub capacity: Vec<(Str, i64)>,
    added_by_zone: FxHashMap<Str, u64>,
}

impl Limits {
    pub fn of(&mut self, offer: &Offer) -> &mut Remaining {
        let status = &offer.status;
        self.0.entry(status.id).or_insert_with(|| Remaining {
            nodes: status.nodes_left,
            capacity: status.limits_now().to_vec(),
            added_by_zone: FxHashMap::default(),
        })
    }
}

impl Remaining {
    pub fn allows(&self, capacity: impl Fn(&str) -> i64) -> bool {
        let mut limits = self.capacity.iter();
        limits.all(|(resource, left)| capacity(resource) <= *left)
    }

    /// The zones in which a pool that counts its nodes by zone may have no more.
    pub fn full_zones(&self, offer: &Offer) -> Vec<Str> {
        let mut zones = offer.zones();
        zones.retain(|zone| {
            let added = self.added_by_zone.get(zone).copied().unwrap_or(0);
            added >= offer.status.nodes_left_in(std::slice::from_ref(zone))
        });
        zones
    }

    pub fn charge(&mut self, zone: Option<Str>, capacity: impl Fn(&str) -> i64) {
        self.nodes = self.nodes.saturating_sub(1);
        for (resource, left) in &mut self.capacity {
            *left = left.saturating_sub(capacity(resource)).max(0);
        }
        if let Some(zone) = zone {
            *self.added_by_zone.entry(zone).or_default() += 1;
        }
    }
}
