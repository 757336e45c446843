//! The smallest set of selector clauses that leaves no node, and that no node could ever meet.

use rustc_hash::FxHashMap;

use super::Conflict;
use super::goal::Goal;
use crate::cluster::{NodeSet, Nodes};
use crate::model::{NodeTerm, Requirement, ValueSet};
use crate::scheduler::{Clause, ClauseSource, selector};
use crate::simulation::Context;

/// More alternatives than this tell the reader nothing new.
const TERMS_EXPLAINED: usize = 16;
/// Past a screenful, a conflict that is not the smallest is as good, and much cheaper.
const CLAUSES_TRIED_WITHOUT: usize = 64;

/// `term` is the place of the written term among the required ones.
pub fn clauses_of(term: usize, written: &NodeTerm) -> impl Iterator<Item = Clause> {
    let clause = |requirement: &Requirement, source| Clause {
        requirement: requirement.clone(),
        source,
    };
    let mut clauses = Vec::new();
    for (index, requirement) in written.match_expressions.iter().enumerate() {
        clauses.push(clause(
            requirement,
            ClauseSource::Expression { term, index },
        ));
    }
    for (index, requirement) in written.match_fields.iter().enumerate() {
        clauses.push(clause(requirement, ClauseSource::Field { term, index }));
    }
    clauses.into_iter()
}

fn is_about_the_name(clause: &Clause) -> bool {
    matches!(clause.source, ClauseSource::Field { .. })
}

fn matching(nodes: &Nodes, clauses: &[Clause]) -> NodeSet {
    let mut matching = nodes.all().clone();
    for clause in clauses {
        if is_about_the_name(clause) {
            matching.intersect_with(&selector::matching_name(nodes, &clause.requirement));
        } else {
            matching.intersect_with(&selector::matching(nodes, &clause.requirement));
        }
    }
    matching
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
    let lengths: Vec<_> = (1..=clauses.len()).collect();
    let longest_met = lengths.partition_point(|length| can_be_met(&clauses[..*length]));
    clauses.truncate(longest_met + 1);
    for index in (0..longest_met.min(CLAUSES_TRIED_WITHOUT)).rev() {
        let dropped = clauses.remove(index);
        if can_be_met(&clauses) {
            clauses.insert(index, dropped);
        }
    }
    Some(clauses)
}

/// The conflict within the node selector, or else one for each required term together with it.
pub fn on_this_cluster(context: Context, goal: &Goal) -> Vec<Conflict> {
    let admitted = goal.admitted;
    if let Some(conflict) = conflict_among(context, goal, admitted.clauses.clone()) {
        return vec![conflict];
    }
    let mut conflicts = Vec::new();
    for (index, term) in admitted
        .required_terms()
        .iter()
        .enumerate()
        .take(TERMS_EXPLAINED)
    {
        let mut clauses = admitted.clauses.clone();
        clauses.extend(clauses_of(index, term));
        conflicts.extend(conflict_among(context, goal, clauses));
    }
    conflicts
}

fn conflict_among(context: Context, goal: &Goal, clauses: Vec<Clause>) -> Option<Conflict> {
    let nodes = context.nodes();
    let clauses = minimal(clauses, |clauses| can_be_met(context, goal, clauses))?;
    let (_, all_but_the_last) = clauses.split_last()?;
    let with_count = |alone: &[Clause]| (alone[0].clone(), matching(nodes, alone).len());
    Some(Conflict {
        nearest: matching(nodes, all_but_the_last),
        clauses: clauses.chunks(1).map(with_count).collect(),
    })
}

/// By a node, or by one that a pool could make.
fn can_be_met(context: Context, goal: &Goal, clauses: &[Clause]) -> bool {
    let nodes = context.nodes();
    let matching = matching(nodes, clauses);
    if let Some(node_id) = goal
        .node
        .or(nodes.named(&goal.admitted.workload.spec.node_name))
    {
        return matching.contains(node_id);
    }
    if !matching.is_empty() {
        return true;
    }
    let requirements = || clauses.iter().map(|clause| &clause.requirement);
    let mut pools = goal.admitted.pools(context, goal.premises.growth);
    !clauses.iter().any(is_about_the_name)
        && pools.any(|pool| pool.meeting(requirements()).is_some())
}

/// The clauses among these that no node of any cluster could meet together.
pub fn contradiction(clauses: Vec<Clause>) -> Option<Vec<Clause>> {
    minimal(clauses, |clauses| {
        let mut labels = FxHashMap::default();
        clauses.iter().all(|clause| {
            let key = (is_about_the_name(clause), &clause.requirement.key);
            let values = labels.entry(key).or_insert_with(ValueSet::anything);
            values.narrow(&clause.requirement);
            !values.is_empty()
        })
    })
}
