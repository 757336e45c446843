//! The smallest set of selector clauses that leaves no node, and that no node could ever meet.

use super::{Conflict, Goal};
use crate::cluster::{NodeSet, Nodes};
use crate::model::{NodeTerm, ValueSet};
use crate::scheduler::selector;
use crate::scheduler::{Clause, ClauseSource};
use crate::simulation::Context;
use crate::simulation::Offer;

/// More alternatives than this tell the reader nothing new.
const TERMS_EXPLAINED: usize = 16;

pub fn clauses_of(term: usize, written: &NodeTerm) -> impl Iterator<Item = Clause> {
    let expressions = written
        .match_expressions
        .iter()
        .enumerate()
        .map(move |(index, one)| (one, ClauseSource::Expression { term, index }));
    let fields = written
        .match_fields
        .iter()
        .enumerate()
        .map(move |(index, one)| (one, ClauseSource::Field { term, index }));
    expressions
        .chain(fields)
        .map(|(requirement, source)| Clause {
            requirement: requirement.clone(),
            source,
        })
}

fn matching(nodes: &Nodes, clauses: &[Clause]) -> NodeSet {
    clauses
        .iter()
        .fold(nodes.all().clone(), |kept, clause| match clause.source {
            ClauseSource::Field { .. } => {
                kept.and(&selector::matching_name(nodes, &clause.requirement))
            }
            _ => kept.and(&selector::matching(nodes, &clause.requirement)),
        })
}

/// Drops every clause that the conflict can do without. `None` where there is no conflict.
fn minimal(
    mut clauses: Vec<Clause>,
    can_be_met: impl Fn(&[Clause]) -> bool,
) -> Option<Vec<Clause>> {
    if can_be_met(&clauses) {
        return None;
    }
    if let Some(alone) = clauses.chunks(1).find(|alone| !can_be_met(alone)) {
        return Some(alone.to_vec());
    }
    let shortest = (1..=clauses.len())
        .collect::<Vec<_>>()
        .partition_point(|length| can_be_met(&clauses[..*length]));
    clauses.truncate(shortest + 1);
    // Past a screenful, a conflict that is not the smallest is as good, and much cheaper.
    for index in (0..clauses.len().saturating_sub(1).min(64)).rev() {
        let dropped = clauses.remove(index);
        if can_be_met(&clauses) {
            clauses.insert(index, dropped);
        }
    }
    Some(clauses)
}

pub fn on_this_cluster(context: Context, goal: &Goal) -> Vec<Conflict> {
    let (nodes, admitted, growth) = (context.nodes(), goal.admitted, goal.assumed.growth);
    let tied_to = goal.only.or(nodes.named(&admitted.workload.spec.node_name));
    let can_be_met = |clauses: &[Clause]| {
        let names_a_node = clauses
            .iter()
            .any(|clause| matches!(clause.source, ClauseSource::Field { .. }));
        let offered = |pool: Offer| {
            pool.meeting(clauses.iter().map(|clause| &clause.requirement))
                .is_some()
        };
        match tied_to {
            Some(node_id) => matching(nodes, clauses).contains(node_id),
            None => {
                !matching(nodes, clauses).is_empty()
                    || !names_a_node && admitted.pools(context, growth).any(offered)
            }
        }
    };
    let conflict = |clauses: Vec<Clause>| Conflict {
        nearest: matching(nodes, &clauses[..clauses.len() - 1]),
        clauses: clauses
            .chunks(1)
            .map(|alone| (alone[0].clone(), matching(nodes, alone).len()))
            .collect(),
    };
    if let Some(clauses) =
        minimal(admitted.clauses.clone(), can_be_met).filter(|clauses| !clauses.is_empty())
    {
        return vec![conflict(clauses)];
    }
    let terms = admitted
        .required_terms()
        .iter()
        .enumerate()
        .take(TERMS_EXPLAINED);
    let with_selector = terms.map(|(index, term)| {
        admitted
            .clauses
            .iter()
            .cloned()
            .chain(clauses_of(index, term))
            .collect()
    });
    with_selector
        .filter_map(|clauses| minimal(clauses, can_be_met))
        .filter(|clauses| !clauses.is_empty())
        .map(conflict)
        .collect()
}

/// The clauses among these that no node of any cluster could meet together.
pub fn contradiction(clauses: Vec<Clause>) -> Option<Vec<Clause>> {
    minimal(clauses, |clauses| {
        let mut labels = rustc_hash::FxHashMap::default();
        clauses.iter().all(|clause| {
            let is_name = matches!(clause.source, ClauseSource::Field { .. });
            let values = labels
                .entry((is_name, &clause.requirement.key))
                .or_insert_with(ValueSet::anything);
            values.narrow(&clause.requirement);
            !values.is_empty()
        })
    })
}
