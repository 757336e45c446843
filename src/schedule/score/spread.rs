//! PodTopologySpread, for `ScheduleAnyway` and for the defaults that pods without constraints get.

use std::sync::Arc;

use super::{Cells, FULL_SCORE};
use crate::cluster::{NodeSet, Pod, Slot, Term};
use crate::model::{Controller, HOSTNAME, Number, Operator, Selector, Spread, ZONE};
use crate::schedule::census::Query;
use crate::schedule::controller::TEMPLATE_HASH;
use crate::schedule::filter::Scene;
use crate::schedule::filter::spread::included;
use crate::schedule::subject::{Replica, SpreadRule};
use crate::schedule::tally::Tally;
use crate::schedule::{Context, Subject};
use crate::text::Str;

const WEIGHT: i64 = 2;
const DEFAULT_SKEWS: [(&str, i64); 2] = [(HOSTNAME, 3), (ZONE, 5)];

struct Constraint<'a> {
    tally: Tally<'a>,
    skew: i64,
    by_host: bool,
    counts_self: bool,
}

pub struct SpreadScore<'a> {
    constraints: Vec<Constraint<'a>>,
    /// Nodes that lack a key score nothing, unless the constraints are the defaults.
    ignored: NodeSet,
}

impl<'a> SpreadScore<'a> {
    pub fn new(scene: &mut Scene<'_, 'a>, subject: &Subject, replica: &Replica) -> Self {
        let nodes = scene.context.nodes();
        let is_default = subject.workload.spec.topology_spread_constraints.is_empty();
        let rules = match is_default {
            true => defaults(scene.context, subject, &replica.pod),
            false => replica.spreads.iter().filter(|rule| !rule.written.is_hard()).cloned().collect(),
        };
        let mut ignored = NodeSet::default();
        for rule in rules.iter().filter(|_| !is_default) {
            ignored.add(&nodes.all().without(nodes.topology(&rule.term.key).holders()));
        }
        let constraint = |rule: &SpreadRule| {
            let counted = included(scene.context, subject, rule, false).without(&ignored);
            Constraint {
                tally: scene.tally(&rule.term.key, &Query::for_spread(&rule.term), Some(&counted)),
                skew: rule.written.max_skew.known().unwrap_or(1),
                by_host: rule.term.key == HOSTNAME,
                counts_self: rule.counts_self && rule.term.selector.is_some(),
            }
        };
        Self { constraints: rules.iter().map(constraint).collect(), ignored }
    }

    pub(super) fn score(&self, cells: &mut Cells, feasible: &NodeSet) {
        // With nothing counted yet and no key missing, every node scores alike.
        let is_even =
            |one: &Constraint| one.tally.levels().is_empty() && feasible.is_within(one.tally.topology.holders());
        if self.constraints.iter().all(is_even) {
            return;
        }
        cells.cut(&self.ignored, |raw| *raw = None);
        let scored = feasible.without(&self.ignored);
        for Constraint { tally, skew, by_host, .. } in &self.constraints {
            let topology = tally.topology;
            if *skew > 1 {
                cells.add(topology.holders(), (skew - 1) as f64);
            }
            if tally.levels().is_empty() {
                continue;
            }
            let unlabelled = usize::from(!scored.is_within(topology.holders()));
            let domains = if *by_host { scored.len() } else { topology.domains_among(&scored) + unlabelled };
            let weight = ((domains + 2) as f64).ln();
            tally.levels().iter().for_each(|(count, nodes)| cells.add(nodes, *count as f64 * weight));
        }
        cells.settle(
            WEIGHT,
            |raw, low, high| if high == 0 { FULL_SCORE } else { FULL_SCORE * (high + low - raw) / high },
        );
    }

    pub fn placed(&mut self, slot: Slot) {
        if !self.ignored.contains(slot) {
            self.constraints.iter_mut().for_each(|one| one.tally.add(slot, one.counts_self.into()));
        }
    }
}

/// Pods are spread by default among those that share their Services and their controller.
fn defaults(context: Context, subject: &Subject, pod: &Pod) -> Vec<SpreadRule> {
    let workload = &subject.workload;
    let mut selector = match workload.controller {
        Controller::Deployment | Controller::ReplicaSet | Controller::StatefulSet => {
            workload.selector.clone().unwrap_or_default()
        }
        _ => Selector::default(),
    };
    if workload.controller == Controller::Deployment {
        selector = selector.narrowed(Operator::In, &[Str::constant(TEMPLATE_HASH)], &pod.labels);
    }
    for service in context.applied().into_iter().flat_map(|catalog| catalog.services_selecting(pod)) {
        let keys: Vec<Str> = service.selector.iter().map(|(key, _)| key.clone()).collect();
        selector = selector.narrowed(Operator::In, &keys, &pod.labels);
    }
    let rule = |(key, skew): (&'static str, i64)| SpreadRule {
        index: 0,
        written: Spread { max_skew: Number::Known(skew), ..Spread::default() },
        term: Arc::new(Term::in_namespace_of(pod, Some(selector.clone()), &Str::constant(key))),
        counts_self: true,
    };
    if selector.0.is_empty() { Vec::new() } else { DEFAULT_SKEWS.map(rule).into() }
}
