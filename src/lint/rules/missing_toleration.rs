//! Every node that would do carries a taint that the pod does not tolerate.

use std::cmp::Reverse;
use std::sync::Arc;

use itertools::Itertools;

use super::deprecated_node_label;
use crate::cluster::NodeSet;
use crate::diagnostic::{Edit, Finding, Impact, Rule, Safety, Scalar, rule};
use crate::grouping::grouped;
use crate::lint::case::{Case, node_preference, node_term};
use crate::model::{Pool, Taint, Toleration, is_extended_resource, tables};
use crate::scheduler::Transient;
use crate::scheduler::selector::{matching, matching_term};
use crate::source::{At, Field};
use crate::text::{Str, count, nearest, some_of};

pub const RULE: Rule = rule! {
    name: "missing-toleration",
    severity: Error,
    needs: Snapshot,
    webhook: MayDeny,
    summary: "Every node that would do has a taint that is not tolerated",
};

/// Some clusters give each node a taint of its own.
const MOST_TAINTS: usize = 32;

type Entries = Vec<Vec<(&'static str, Str)>>;

/// The taints that are easiest to tolerate, and how many of the nodes and pools that would open.
pub fn cheapest<'a>(
    case: &Case<'a>,
    nodes: &NodeSet,
    pools: &'a [Arc<Pool>],
) -> (Vec<&'a Taint>, usize) {
    let mut sizes = Vec::new();
    for (taints, nodes) in by_untolerated_taints(case, nodes) {
        sizes.push((taints, nodes.len()));
    }
    for pool in pools {
        let taints = pool.taints.iter().filter(|taint| keeps_it_off(case, taint));
        sizes.push((taints.collect(), 1));
    }
    let cost = |(taints, size): &(Vec<&Taint>, usize)| {
        let is_unrelated = taints.iter().all(|taint| near_miss(case, taint).is_none());
        let is_a_role = taints
            .iter()
            .any(|taint| taint.key.starts_with("node-role."));
        (is_unrelated, is_a_role, taints.len(), Reverse(*size))
    };
    grouped(sizes)
        .into_iter()
        .filter(|(taints, _)| !taints.is_empty())
        .map(|(taints, sizes)| (taints, sizes.iter().sum()))
        .min_by_key(cost)
        .unwrap_or_default()
}

fn keeps_it_off(case: &Case, taint: &Taint) -> bool {
    case.admitted.minds(taint, Transient::Overlooked)
        && !taint.tolerated_by(&case.admitted.tolerations).possible()
}

/// Divides the nodes into sets that keep the pod off by the same taints.
fn by_untolerated_taints<'a>(case: &Case<'a>, nodes: &NodeSet) -> Vec<(Vec<&'a Taint>, NodeSet)> {
    let taints = case
        .nodes()
        .taints()
        .filter(|(taint, carriers)| carriers.intersects(nodes) && keeps_it_off(case, taint));
    let mut sets = vec![(Vec::new(), nodes.clone())];
    for (taint, carriers) in taints.take(MOST_TAINTS) {
        for (taints, nodes) in std::mem::take(&mut sets) {
            sets.push(([&taints[..], &[taint]].concat(), nodes.and(carriers)));
            sets.push((taints, nodes.without(carriers)));
        }
        sets.retain(|(_, nodes)| !nodes.is_empty());
    }
    sets
}

/// A toleration that all but matches a taint.
struct Slip {
    index: usize,
    /// The field that is off.
    field: &'static str,
    label: String,
}

fn near_miss(case: &Case, taint: &Taint) -> Option<Slip> {
    for (index, own) in case.spec().tolerations.iter().enumerate() {
        let slip = |field, label| {
            Some(Slip {
                index,
                field,
                label,
            })
        };
        let accepts_value = own.accepts_value(taint).possible();
        let is_renamed =
            tables::deprecated_taint(&own.key).is_some_and(|old| taint.key == *old.successor);
        let is_misspelt = accepts_value && nearest(&own.key, [taint.key.as_str()]).is_some();
        if is_renamed || is_misspelt {
            return slip("key", format!("the taint's key is {}", taint.key));
        }
        if own.key != taint.key || serves_a_taint(case, own) {
            continue;
        }
        if accepts_value {
            return slip(
                "effect",
                format!("the key matches, the effect is {}", taint.effect),
            );
        }
        return slip(
            "value",
            format!("the key matches, the value is {:?}", taint.value),
        );
    }
    None
}

/// A toleration that opens some of the selected nodes is no slip.
fn serves_a_taint(case: &Case, toleration: &Toleration) -> bool {
    case.nodes().taints().any(|(taint, carriers)| {
        toleration.tolerates(taint).certain() && carriers.intersects(&case.admitted.selected)
    })
}

fn entries(taints: &[&Taint]) -> Entries {
    let entry = |taint: &&Taint| {
        let matching = if taint.value.is_empty() {
            ("operator", "Exists".into())
        } else {
            ("value", taint.value.clone())
        };
        vec![
            ("key", taint.key.clone()),
            matching,
            ("effect", taint.effect.clone()),
        ]
    };
    taints.iter().map(entry).collect()
}

pub fn yaml_help(case: &Case, entries: &Entries) -> String {
    // Quotes keep `true`, `no` and `16` from being read as something else.
    let is_word = |text: &str| {
        text.len() > 1
            && text.starts_with(|c: char| c.is_ascii_alphabetic())
            && !["true", "false", "yes", "no", "on", "off", "null"]
                .contains(&text.to_lowercase().as_str())
    };
    let field = |(name, text): &(&str, Str)| {
        if is_word(text) {
            format!("{name}: {text}")
        } else {
            format!("{name}: {text:?}")
        }
    };
    let mut lines = String::new();
    for entry in entries {
        lines += &format!("\n  - {{{}}}", entry.iter().map(field).join(", "));
    }
    if case.spec().tolerations.is_empty() {
        format!("add to the pod spec:\n  tolerations:{lines}")
    } else {
        format!("add to its tolerations:{lines}")
    }
}

pub fn with_tolerations(case: &Case, finding: Finding, taints: &[&Taint]) -> Finding {
    let entries = entries(taints);
    finding.advise(yaml_help(case, &entries)).fix(
        Safety::Unsafe,
        case.at(Field::of("tolerations")),
        Edit::Append(entries),
    )
}

/// The field that draws the pod to the tainted nodes, and what it does.
fn attraction(case: &Case, nodes: &NodeSet) -> Option<(At, String)> {
    let admitted = case.admitted;
    let all = case.nodes().all();
    let selects = format!("selects {} of {}", nodes.len(), count(all.len(), "node"));
    let tolerated = admitted.tolerated(case.context.cluster(), Transient::Overlooked);
    if admitted.selected.intersects(&tolerated) {
        let leaves = format!("leaves {} of {}", nodes.len(), count(all.len(), "node"));
        return Some((other_need(case)?, leaves));
    }
    let narrowest = admitted
        .clauses
        .iter()
        .map(|clause| (matching(case.nodes(), &clause.requirement).len(), clause))
        .min_by_key(|(left, _)| *left);
    let term = admitted
        .required_terms()
        .iter()
        .position(|term| matching_term(case.nodes(), term).intersects(nodes) || nodes.is_empty());
    match (narrowest, term) {
        (Some((left, clause)), _) if left == admitted.selected.len() || term.is_none() => {
            Some((case.at_clause(clause), selects))
        }
        (_, Some(term)) => Some((case.at(node_term(term)), selects)),
        _ => None,
    }
}

/// What keeps the pod off the untainted nodes, where its selectors do not: a request, a volume or a topology key.
fn other_need(case: &Case) -> Option<At> {
    let nodes = case.nodes();
    let is_scarce = |(resource, units): &(&str, i64)| {
        let mut all = nodes.all().iter();
        all.any(|node_id| nodes.allocatable()[node_id].get(resource) < *units)
    };
    let scarce = case.admitted.pod().requests.iter().filter(is_scarce);
    if let Some((resource, _)) = scarce.max_by_key(|(resource, _)| is_extended_resource(resource)) {
        return Some(case.at_request(resource));
    }
    if let Some(mount) = case
        .admitted
        .storage
        .mounts()
        .find(|mount| mount.nodes.is_some())
    {
        return Some(case.at_mount(mount.source));
    }
    let rule = case.pod_rules().find(|rule| rule.kind.needs_key())?;
    Some(case.at(rule.field("topologyKey")))
}

pub fn diagnose(case: &Case, nodes: &NodeSet, pools: &[Arc<Pool>]) -> Finding {
    let (taints, opened) = cheapest(case, nodes, pools);
    let listed = some_of(&taints, 3);
    let carry = match (nodes.len(), nodes.len() + pools.len()) {
        (0, _) => format!(
            "only pool {} would do, and its nodes carry {listed}",
            some_of(pools.iter().map(|pool| &pool.name), 3)
        ),
        (1, 1) => format!("it carries {listed}"),
        (2, 2) if opened == 2 => format!("both carry {listed}"),
        (size, total) if total == opened => format!("all {size} carry {listed}"),
        _ => format!("all are tainted, {opened} with {listed}"),
    };
    let attraction = attraction(case, nodes);
    let (at, selects) = attraction.clone().unwrap_or_else(|| {
        let whole = format!("the cluster has {}", count(nodes.len(), "node"));
        (case.at(Field::of("tolerations")), whole)
    });
    let facts = if nodes.is_empty() {
        carry
    } else {
        format!("{selects}; {carry}")
    };
    let Some(Slip {
        index,
        field,
        label,
    }) = taints.iter().find_map(|taint| near_miss(case, taint))
    else {
        return with_tolerations(case, case.fault(RULE, at, facts), &taints);
    };

    let toleration = &case.spec().tolerations[index];
    let is_renamed = field == "key" && tables::deprecated_taint(&toleration.key).is_some();
    let rule = if is_renamed {
        deprecated_node_label::RULE
    } else {
        RULE
    };
    let at_slip = case.at(Field::of("tolerations").index(index).then(field));
    let mut finding = case.fault(rule, at_slip.clone(), label).note(facts);
    if attraction.is_some() {
        finding = finding.related(at, selects);
    }
    match correction(case, toleration, field, &taints) {
        // Clusters of both ages are about, so the old name of a taint stays beside the new.
        Some(value) if !is_renamed => finding
            .advise(format!("correct this toleration:\n  {field}: {value:?}"))
            .fix(Safety::Unsafe, at_slip, Edit::Set(Scalar::Text(value))),
        _ => with_tolerations(case, finding, &taints),
    }
}

/// The value for one field with which the toleration meets the taint, if nothing is lost by it and no more is needed.
fn correction(case: &Case, own: &Toleration, field: &str, taints: &[&Taint]) -> Option<Str> {
    let [taint] = taints else { return None };
    let mut corrected = own.clone();
    let value = match field {
        "key" => &taint.key,
        "value" => &taint.value,
        _ => &taint.effect,
    };
    corrected.set(field, value);
    let is_in_use = case
        .nodes()
        .taints()
        .any(|(other, _)| other.key != taint.key && own.tolerates(other).possible());
    let is_valid = corrected.toleration_seconds.known().is_none() || taint.evicts();
    if corrected.tolerates(taint).certain() && is_valid && !is_in_use {
        Some(value.clone())
    } else {
        None
    }
}

/// A preference for nodes that all keep the pod off.
pub fn check_preferences(case: &Case, findings: &mut Vec<Finding>) {
    let admitted = case.admitted;
    let preferences = &case.spec().affinity.node_affinity.preferred;
    if preferences.is_empty()
        || admitted.reachable.is_empty()
        || admitted.daemon_nodes.is_some()
        || admitted.is_pinned()
    {
        return;
    }
    let tolerated = admitted.tolerated(case.context.cluster(), Transient::Overlooked);
    for (index, term) in preferences.iter().map(|one| &one.preference).enumerate() {
        let favoured = matching_term(case.nodes(), term).and(&admitted.selected);
        let only_excludes = term
            .match_expressions
            .iter()
            .chain(term.match_fields.iter())
            .all(|one| one.is_exclusion());
        if favoured.is_empty()
            || favoured.intersects(&tolerated)
            || only_excludes
            || admitted.pool_could_meet(case.context, term)
        {
            continue;
        }
        let (taints, _) = cheapest(case, &favoured, &[]);
        let label = format!("favours {}", count(favoured.len(), "tainted node"));
        let finding = case.finding(
            RULE,
            Impact::Flaw,
            case.at(node_preference(index)),
            "can never land on the nodes that it prefers",
            label,
        );
        let finding = finding.note(format!("it does not tolerate {}", some_of(&taints, 3)));
        findings.push(with_tolerations(case, finding, &taints));
    }
}
