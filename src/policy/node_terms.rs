//! The terms of an expression that read only `placement.nodes`.
//!
//! Such a term has one value for all the workloads that can land on the same nodes, so it is worked out once for them
//! all, even where the rest of the expression reads `object`.

use cel::common::ast::operators::CONDITIONAL;
use cel::common::ast::{Expr, IdedExpr};
use rustc_hash::FxHashSet;

use super::reads::{KINDS, SUSPECTS, VARIABLES};
use super::tree::{call, children, take, variable};

/// With a term's number: whether its value is known. No user can write these names.
pub const IS_KNOWN: &str = "@is_known";
/// With a term's number: its value.
pub const VALUE: &str = "@value";

const NODES: &str = "placement.nodes";

pub struct NodeTerm {
    pub tree: IdedExpr,
    /// Its value changes while the nodes at fault are searched for.
    pub has_suspects: bool,
}

/// Rewrites each largest such term to `@is_known0 ? @value0 : TERM`. So a term that fails does so in its own place.
pub fn extract(tree: &mut IdedExpr) -> Vec<NodeTerm> {
    let mut terms = Vec::new();
    extract_within(tree, &[], &mut terms);
    terms
}

fn extract_within(tree: &mut IdedExpr, locals: &[String], terms: &mut Vec<NodeTerm>) {
    let names = free_names(tree);
    let reads_nodes = [NODES, KINDS, SUSPECTS]
        .iter()
        .any(|name| names.contains(*name));
    let varies = names
        .iter()
        .any(|name| is_among(name, locals) || VARIABLES.contains(&name.trim_start_matches('.')));
    if reads_nodes && !varies && matches!(tree.expr, Expr::Call(_) | Expr::Comprehension(_)) {
        let [is_known, value] =
            [IS_KNOWN, VALUE].map(|prefix| variable(format!("{prefix}{}", terms.len())));
        terms.push(NodeTerm {
            tree: tree.clone(),
            has_suspects: names.contains(SUSPECTS),
        });
        *tree = call(CONDITIONAL, vec![is_known, value, take(tree)]);
        return;
    }
    for (child, bound) in scoped_children(tree) {
        extract_within(child, &[locals, &bound].concat(), terms);
    }
}

/// The variables and libraries that a subtree names and does not bind.
fn free_names(tree: &mut IdedExpr) -> FxHashSet<String> {
    let is_placement =
        |tree: &IdedExpr| matches!(&tree.expr, Expr::Ident(name) if name == "placement");
    match &tree.expr {
        Expr::Ident(name) => return FxHashSet::from_iter([name.clone()]),
        Expr::Select(it) if it.field == "nodes" && is_placement(&it.operand) => {
            return FxHashSet::from_iter([NODES.to_owned()]);
        }
        _ => {}
    }
    let mut names = FxHashSet::default();
    for (child, bound) in scoped_children(tree) {
        names.extend(
            free_names(child)
                .into_iter()
                .filter(|name| !is_among(name, &bound)),
        );
    }
    names
}

/// A loop variable named `placement` also hides `placement.nodes`.
fn is_among(name: &str, locals: &[String]) -> bool {
    locals
        .iter()
        .any(|local| name.split('.').next() == Some(local))
}

/// Each direct subtree, with the variables that this node binds for it.
fn scoped_children(tree: &mut IdedExpr) -> Vec<(&mut IdedExpr, Vec<String>)> {
    let bound = match &tree.expr {
        Expr::Comprehension(it) => [&it.accu_var, &it.iter_var]
            .into_iter()
            .chain(&it.iter_var2)
            .cloned()
            .collect(),
        _ => Vec::new(),
    };
    let scope = |position: usize| {
        if position < 2 {
            Vec::new()
        } else {
            bound.clone()
        }
    };
    children(tree)
        .into_iter()
        .enumerate()
        .map(|(position, child)| (child, scope(position)))
        .collect()
}
