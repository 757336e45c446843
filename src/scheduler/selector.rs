//! The nodes that selectors match. A node that may match, as a placeholder leaves it, is kept.

use crate::cluster::{NodeSet, Nodes};
use crate::model::{NodeTerm, Operator, PodSpec, Requirement};
use crate::scheduler::admitted::Clause;
use crate::text::is_placeholder;

pub fn matching(nodes: &Nodes, requirement: &Requirement) -> NodeSet {
    if requirement.operator == Operator::Unknown || is_placeholder(&requirement.key) {
        return nodes.all().clone();
    }
    let topology = nodes.topology(&requirement.key);
    let mut found = NodeSet::default();
    match requirement.operator {
        Operator::Exists => return topology.labelled().clone(),
        Operator::DoesNotExist => return nodes.all().without(topology.labelled()),
        Operator::In if requirement.has_placeholder() => return topology.labelled().clone(),
        Operator::In | Operator::NotIn => {
            let listed = requirement
                .values
                .iter()
                .filter_map(|value| topology.id_of(value));
            listed.for_each(|id| topology.domain(id).add_to(&mut found));
        }
        _ => {
            let admitted = topology
                .domains()
                .filter(|domain| requirement.admits(Some(&domain.value)).possible());
            admitted.for_each(|domain| domain.add_to(&mut found));
        }
    }
    if requirement.operator == Operator::NotIn {
        nodes.all().without(&found)
    } else {
        found
    }
}

pub fn matching_all<'a>(
    nodes: &Nodes,
    requirements: impl Iterator<Item = &'a Requirement>,
) -> NodeSet {
    requirements.fold(nodes.all().clone(), |mut kept, requirement| {
        kept.intersect_with(&matching(nodes, requirement));
        kept
    })
}

/// For `matchFields`, whose only key is the node's name.
pub fn matching_name(nodes: &Nodes, requirement: &Requirement) -> NodeSet {
    let named = requirement
        .values
        .iter()
        .filter_map(|name| nodes.named(name))
        .collect();
    match requirement.operator {
        _ if requirement.has_placeholder() => nodes.all().clone(),
        Operator::NotIn => nodes.all().without(&named),
        _ => named,
    }
}

pub fn matching_term(nodes: &Nodes, term: &NodeTerm) -> NodeSet {
    if term.is_empty() {
        return NodeSet::default();
    }
    let by_label = matching_all(nodes, term.match_expressions.iter());
    term.match_fields
        .iter()
        .fold(by_label, |kept, requirement| {
            kept.and(&matching_name(nodes, requirement))
        })
}

pub fn matching_any(nodes: &Nodes, terms: &[NodeTerm]) -> NodeSet {
    let mut found = NodeSet::default();
    terms
        .iter()
        .for_each(|term| found.union_with(&matching_term(nodes, term)));
    found
}

pub fn selected(nodes: &Nodes, clauses: &[Clause], spec: &PodSpec) -> NodeSet {
    let mut selected = matching_all(nodes, clauses.iter().map(|clause| &clause.requirement));
    let terms = &spec.affinity.node_affinity.required.terms;
    if !terms.is_empty() {
        selected.intersect_with(&matching_any(nodes, terms));
    }
    if !spec.node_name.is_empty() && !is_placeholder(&spec.node_name) {
        selected.intersect_with(&nodes.named(&spec.node_name).into_iter().collect());
    }
    selected
}
