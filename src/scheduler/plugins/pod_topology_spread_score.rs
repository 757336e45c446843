//! PodTopologySpread, for `ScheduleAnyway` and for the defaults that pods without constraints get.

use super::pod_topology_spread::included;
use crate::cluster::{NodeSet, Pod, Term};
use crate::model::{self, Controller, HOSTNAME, Number, Operator, Selector, TEMPLATE_HASH, ZONE};
use crate::scheduler::cells::{Cells, FULL_SCORE};
use crate::scheduler::framework::{CycleState, Handle, PodEvent, PodInfo, Score};
use crate::scheduler::{AdmittedWorkload, Query, SpreadRule, TopologyCounts, Transient};
use crate::text::Str;
use std::sync::Arc;

const DEFAULT_SKEWS: [(&str, i64); 2] = [(HOSTNAME, 3), (ZONE, 5)];

struct SpreadScore<'a> {
    constraints: Vec<Spread<'a>>,
    /// Nodes that lack a key score nothing, unless the constraints are the defaults.
    ignored: NodeSet,
}

struct Spread<'a> {
    query: Query,
    counts: TopologyCounts<'a>,
    /// The nodes whose pods count.
    counted: NodeSet,
    skew: i64,
    by_host: bool,
}

pub fn pre_score<'a>(
    state: &mut CycleState<'_, 'a>,
    info: &PodInfo<'a>,
) -> Option<Box<dyn Score + 'a>> {
    let nodes = state.nodes();
    let admitted = info.admitted;
    let mut ignored = NodeSet::default();
    let rules = if admitted
        .workload
        .spec
        .topology_spread_constraints
        .is_empty()
    {
        defaults(state.handle, admitted, &info.replica.pod)
    } else {
        let soft: Vec<_> = info
            .replica
            .spreads
            .iter()
            .filter(|rule| !rule.written.is_hard())
            .cloned()
            .collect();
        for rule in &soft {
            ignored.union_with(
                &nodes
                    .all()
                    .without(nodes.topology(&rule.term.key).labelled()),
            );
        }
        soft
    };
    if rules.is_empty() {
        return None;
    }
    let spread = |rule: &SpreadRule| {
        let query = Query::for_spread(&rule.term);
        let counted = included(nodes, admitted, rule, Transient::Counts).without(&ignored);
        let counts = state.count(&rule.term.key, &query, Some(&counted));
        Spread {
            query,
            counts,
            counted,
            skew: rule.written.max_skew.known().unwrap_or(1),
            by_host: rule.term.key == HOSTNAME,
        }
    };
    Some(Box::new(SpreadScore {
        constraints: rules.iter().map(spread).collect(),
        ignored,
    }))
}

impl Score for SpreadScore<'_> {
    fn score(&self, cells: &mut Cells, feasible: &NodeSet) {
        // With nothing counted yet and no key missing, every node scores alike.
        let is_even = |one: &Spread| {
            one.counts.levels().is_empty() && feasible.is_subset(one.counts.topology.labelled())
        };
        if self.constraints.iter().all(is_even) {
            return;
        }
        cells.cut(&self.ignored, |raw| *raw = None);
        let scored = feasible.without(&self.ignored);
        for Spread {
            counts,
            skew,
            by_host,
            ..
        } in &self.constraints
        {
            let topology = counts.topology;
            if *skew > 1 {
                cells.add(topology.labelled(), (skew - 1) as f64);
            }
            if counts.levels().is_empty() {
                continue;
            }
            let unlabelled = || usize::from(!scored.is_subset(topology.labelled()));
            let domains = if *by_host {
                scored.len()
            } else {
                topology.domains_among(&scored) + unlabelled()
            };
            let weight = ((domains + 2) as f64).ln();
            counts
                .levels()
                .iter()
                .for_each(|(count, nodes)| cells.add(nodes, *count as f64 * weight));
        }
        cells.normalise(|raw, low, high| {
            if high == 0 {
                FULL_SCORE
            } else {
                FULL_SCORE * (high + low - raw) / high
            }
        });
    }

    fn follow(&mut self, event: &PodEvent) {
        for spread in &mut self.constraints {
            if spread.counted.contains(event.node_id)
                && spread.query.matches(event.pod, event.namespaces)
            {
                spread.counts.add(event.node_id, event.by);
            }
        }
    }
}

/// Pods are spread by default among those that share their Services and their controller.
fn defaults(handle: Handle, admitted: &AdmittedWorkload, pod: &Pod) -> Vec<SpreadRule> {
    let workload = &admitted.workload;
    let mut selector = match workload.controller {
        Controller::Deployment { .. } | Controller::ReplicaSet | Controller::StatefulSet(_) => {
            workload.selector.clone().unwrap_or_default()
        }
        _ => Selector::default(),
    };
    if workload.controller.is_deployment() {
        selector = selector.narrowed(Operator::In, &[Str::constant(TEMPLATE_HASH)], &pod.labels);
    }
    for service in handle
        .catalogs
        .into_iter()
        .flat_map(|catalog| catalog.services_selecting(pod))
    {
        let keys: Vec<Str> = service
            .selector
            .iter()
            .map(|(key, _)| key.clone())
            .collect();
        selector = selector.narrowed(Operator::In, &keys, &pod.labels);
    }
    let rule = |(key, skew): (&'static str, i64)| SpreadRule {
        index: 0,
        written: model::Spread {
            max_skew: Number::Known(skew),
            ..Default::default()
        },
        term: Arc::new(Term::in_namespace_of(
            pod,
            Some(selector.clone()),
            &Str::constant(key),
        )),
        counts_self: true,
    };
    if selector.0.is_empty() {
        Vec::new()
    } else {
        DEFAULT_SKEWS.map(rule).into()
    }
}

#[cfg(test)]
mod tests {
    use crate::fixture::{assert_scores, node, running};

    fn spread(key: &str, app: &str) -> String {
        let counted = format!("labelSelector: {{matchLabels: {{app: {app}}}}}");
        format!(
            "topologySpreadConstraints: [{{topologyKey: {key}, whenUnsatisfiable: ScheduleAnyway, maxSkew: 1, {counted}}}]"
        )
    }

    #[test]
    fn the_emptiest_domain_wins() {
        let cluster = [
            node("a", "zone: east", ""),
            node("b", "zone: east", ""),
            node("c", "zone: west", ""),
            node("d", "", ""),
            running("web", "a", "app: web", ""),
            running("other-1", "b", "", ""),
            running("db", "c", "app: db", ""),
            running("other-2", "d", "", ""),
        ];
        assert_scores(
            &cluster,
            &[
                (&spread("zone", "web"), "c"),
                (&spread("zone", "db"), "a b"),
                (&spread("kubernetes.io/hostname", "web"), "b c d"),
                // A node without the key scores nothing.
                (&spread("zone", "queue"), "a b c"),
                // The defaults count only the pods of its own ReplicaSet.
                ("", "a b c d"),
            ],
        );
    }
}
