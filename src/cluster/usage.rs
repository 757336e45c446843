//! What the pods on each node have requested.

use super::Slot;
use crate::model::{CPU, Demand, MEMORY, PODS};
use crate::text::Str;

#[derive(Clone, Copy, Debug, Default)]
pub struct Load {
    pub cpu: i64,
    pub memory: i64,
    pub scored_cpu: i64,
    pub scored_memory: i64,
    pub pods: i64,
}

#[derive(Clone, Default)]
pub struct Usage {
    loads: Vec<Load>,
    others: Vec<(Str, Vec<i64>)>,
}

impl Usage {
    pub fn load(&self, slot: Slot) -> Load {
        self.loads.get(slot).copied().unwrap_or_default()
    }

    pub fn of(&self, slot: Slot, resource: &str) -> i64 {
        match resource {
            CPU => self.load(slot).cpu,
            MEMORY => self.load(slot).memory,
            PODS => self.load(slot).pods,
            _ => {
                let column = self.others.iter().find(|(name, _)| name == resource);
                column.and_then(|(_, column)| column.get(slot)).copied().unwrap_or(0)
            }
        }
    }

    /// `change` is 1 for a pod that comes and -1 for one that goes.
    pub fn count(&mut self, demand: &Demand, slot: Slot, change: i64) {
        // Wrapping keeps a removal the exact inverse of its addition, however absurd the request.
        let apply = |total: &mut i64, units: i64| *total = total.wrapping_add(units.min(1 << 52) * change);
        let load = grown(&mut self.loads, slot);
        apply(&mut load.cpu, demand.cpu);
        apply(&mut load.memory, demand.memory);
        apply(&mut load.scored_cpu, demand.scored_cpu);
        apply(&mut load.scored_memory, demand.scored_memory);
        apply(&mut load.pods, 1);
        for (name, units) in &demand.others {
            let column = self.others.iter().position(|(own, _)| own == name).unwrap_or_else(|| {
                self.others.push((name.clone(), Vec::new()));
                self.others.len() - 1
            });
            apply(grown(&mut self.others[column].1, slot), *units);
        }
    }
}

fn grown<T: Default + Clone>(column: &mut Vec<T>, slot: Slot) -> &mut T {
    if column.len() <= slot {
        column.resize(slot + 1, T::default());
    }
    &mut column[slot]
}
