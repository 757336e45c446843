//! InterPodAffinity: the pod's preferences, and those of placed pods towards it.

use super::{Cells, FULL_SCORE};
use crate::cluster::{Pod, Slot, Stance};
use crate::schedule::census::Query;
use crate::schedule::filter::Scene;
use crate::schedule::tally::Tally;

const WEIGHT: i64 = 2;

struct Pull<'a> {
    tally: Tally<'a>,
    /// What one count is worth.
    weight: i64,
    /// What each of the pod's own replicas adds to the count.
    per_replica: i64,
}

pub struct AffinityScore<'a>(Vec<Pull<'a>>);

/// A placed pod's required affinity draws its targets too, a little.
fn weight_when_placed(stance: Stance) -> i64 {
    match stance {
        Stance::Prefers(weight) => weight,
        Stance::Requires => 1,
        Stance::Forbids => 0,
    }
}

impl<'a> AffinityScore<'a> {
    pub fn new(scene: &mut Scene<'_, 'a>, pod: &Pod) -> Self {
        let held = scene.held_against(pod, weight_when_placed).into_iter();
        let mut pulls: Vec<_> = held.map(|(_, tally)| Pull { tally, weight: 1, per_replica: 0 }).collect();
        for (stance, term) in &pod.terms {
            let matches_self = term.matches(pod, scene.context.namespaces()).certain();
            match stance {
                // Between two replicas the preference holds in both directions.
                Stance::Prefers(weight) => {
                    let tally = scene.tally(&term.key, &Query::for_affinity([term]), None);
                    pulls.push(Pull { tally, weight: *weight, per_replica: 2 * i64::from(matches_self) });
                }
                Stance::Requires if matches_self => {
                    let tally = Tally::new(scene.context.nodes().topology(&term.key), |_| {});
                    pulls.push(Pull { tally, weight: weight_when_placed(*stance), per_replica: 1 });
                }
                Stance::Requires | Stance::Forbids => {}
            }
        }
        Self(pulls)
    }

    pub(super) fn score(&self, cells: &mut Cells) {
        if self.0.is_empty() {
            return;
        }
        for pull in &self.0 {
            pull.tally.levels().iter().for_each(|(count, nodes)| cells.add(nodes, (count * pull.weight) as f64));
        }
        cells.settle(WEIGHT, |raw, low, high| {
            (FULL_SCORE as f64 * ((raw - low) as f64 / (high - low).max(1) as f64)) as i64
        });
    }

    pub fn placed(&mut self, slot: Slot) {
        self.0.iter_mut().for_each(|pull| pull.tally.add(slot, pull.per_replica));
    }
}
