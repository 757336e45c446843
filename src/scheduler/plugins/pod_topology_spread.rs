//! PodTopologySpread, for `DoNotSchedule`: no domain gets more than `maxSkew` ahead of the emptiest.

use super::taint_toleration;
use crate::cluster::{NodeSet, Nodes};
use crate::model::Taint;
use crate::scheduler::framework::{CycleState, Filter, PodEvent, PodInfo};
use crate::scheduler::trace::{Candidates, Constraint};
use crate::scheduler::{AdmittedWorkload, Query, Replica, SpreadRule, TopologyCounts, Transient};

const REASON: &str = "node(s) didn't match pod topology spread constraints";
const REASON_NO_LABEL: &str =
    "node(s) didn't match pod topology spread constraints (missing required label)";

struct PodTopologySpread<'a>(Vec<Spread<'a>>);

struct Spread<'a> {
    query: Query,
    counts: TopologyCounts<'a>,
    eligible: NodeSet,
    /// How far a domain may be ahead of the emptiest before this pod joins it.
    most_ahead: i64,
    /// With fewer domains than `minDomains`, the lowest count is taken to be zero.
    too_few_domains: bool,
}

pub fn pre_filter<'a>(
    state: &mut CycleState<'_, 'a>,
    info: &PodInfo<'a>,
) -> Option<Box<dyn Filter + 'a>> {
    let spreads: Vec<_> = info
        .replica
        .hard_spreads()
        .map(|rule| Spread::new(state, info, rule))
        .collect();
    if spreads.is_empty() {
        None
    } else {
        Some(Box::new(PodTopologySpread(spreads)))
    }
}

impl Filter for PodTopologySpread<'_> {
    fn filter(&self, _: &CycleState, candidates: &mut Candidates) {
        for spread in &self.0 {
            let labelled = spread.counts.topology.labelled();
            candidates.blame(labelled, REASON_NO_LABEL);
            candidates.nodes.intersect_with(labelled);
            let least = if spread.too_few_domains {
                0
            } else {
                spread.counts.least(&spread.eligible)
            };
            let passing = labelled.without(&spread.counts.above(least + spread.most_ahead));
            candidates.keep(&passing, REASON, || {
                Constraint::Spread(spread.query.terms[0].key.clone())
            });
        }
    }

    fn follow(&mut self, event: &PodEvent) {
        for spread in &mut self.0 {
            if spread.eligible.contains(event.node_id)
                && spread.query.matches(event.pod, event.namespaces)
            {
                spread.counts.add(event.node_id, event.by);
            }
        }
    }
}

impl<'a> Spread<'a> {
    fn new(state: &mut CycleState<'_, 'a>, info: &PodInfo, rule: &SpreadRule) -> Self {
        let eligible = match is_vacuous(info.admitted, rule) {
            true => NodeSet::default(),
            false => eligible(
                state.nodes(),
                info.admitted,
                &info.replica,
                rule,
                Transient::Counts,
            ),
        };
        let query = Query::for_spread(&rule.term);
        let counts = state.count(&rule.term.key, &query, Some(&eligible));
        let min_domains = rule.written.min_domains.known().unwrap_or(1);
        let too_few_domains =
            min_domains > 1 && (counts.topology.domains_among(&eligible) as i64) < min_domains;
        Self {
            query,
            counts,
            eligible,
            too_few_domains,
            most_ahead: rule.written.skew() - i64::from(rule.counts_self),
        }
    }
}

/// The nodes that the constraint's two policies include.
pub fn included(
    nodes: &Nodes,
    admitted: &AdmittedWorkload,
    rule: &SpreadRule,
    transient: Transient,
) -> NodeSet {
    let mut included = if rule.written.honors_selectors() {
        &admitted.selected
    } else {
        nodes.all()
    }
    .clone();
    if rule.written.honors_taints() {
        let counts = |taint: &Taint| {
            taint.blocks() && !(transient == Transient::Overlooked && taint.is_transient())
        };
        included = taint_toleration::tolerated(nodes, &included, &admitted.tolerations, counts);
    }
    included
}

/// The nodes whose domains count: those included that have the key of every hard constraint.
pub fn eligible(
    nodes: &Nodes,
    admitted: &AdmittedWorkload,
    replica: &Replica,
    rule: &SpreadRule,
    transient: Transient,
) -> NodeSet {
    let mut eligible = included(nodes, admitted, rule, transient);
    replica
        .hard_spreads()
        .for_each(|rule| eligible.intersect_with(nodes.topology(&rule.term.key).labelled()));
    eligible
}

/// A DaemonSet's pod selects only its own node, which then is the only domain.
fn is_vacuous(admitted: &AdmittedWorkload, rule: &SpreadRule) -> bool {
    admitted.daemon_nodes.is_some() && rule.written.honors_selectors()
}

#[cfg(test)]
mod tests {
    use crate::fixture::{assert_filters, node, running};

    fn spread(app: &str, fields: &str) -> String {
        let counted = format!("labelSelector: {{matchLabels: {{app: {app}}}}}");
        format!(
            "topologySpreadConstraints: [{{topologyKey: zone, whenUnsatisfiable: DoNotSchedule, {counted}, {fields}}}]"
        )
    }

    #[test]
    fn no_domain_gets_too_far_ahead() {
        let cluster = [
            node("a", "zone: east, pool: main", ""),
            node("b", "zone: west, pool: main", ""),
            node(
                "c",
                "zone: north",
                "taints: [{key: reserved, effect: NoSchedule}]",
            ),
            node("d", "", ""),
            running("web-1", "a", "app: web", ""),
            running("web-2", "a", "app: web", ""),
            running("web-3", "b", "app: web", ""),
            running("db", "a", "app: db", ""),
        ];
        let nowhere = "1 node(s) didn't match pod topology spread constraints (missing required label), \
                       1 node(s) had untolerated taint(s), 2 node(s) didn't match pod topology spread constraints";
        assert_filters(
            &cluster,
            &[
                // The tainted zone holds the minimum at zero.
                (&spread("web", "maxSkew: 1"), nowhere),
                (&spread("web", "maxSkew: 2"), "b"),
                (&spread("web", "maxSkew: 1, nodeTaintsPolicy: Honor"), "b"),
                (
                    &spread("web", "maxSkew: 1, nodeTaintsPolicy: Honor, minDomains: 3"),
                    nowhere,
                ),
                (
                    &format!(
                        "nodeSelector: {{pool: main}}, {}",
                        spread("web", "maxSkew: 2")
                    ),
                    "a b",
                ),
                (
                    &format!(
                        "nodeSelector: {{pool: main}}, {}",
                        spread("web", "maxSkew: 2, nodeAffinityPolicy: Ignore")
                    ),
                    "b",
                ),
                (
                    &spread("web", "maxSkew: 1, matchLabelKeys: [pod-template-hash]"),
                    "a b",
                ),
                // A pod that the selector does not match adds nothing to its domain.
                (&spread("db", "maxSkew: 1"), "a b"),
            ],
        );
    }
}
