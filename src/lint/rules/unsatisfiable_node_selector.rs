//! No node matches the node selector.

use crate::diagnostic::{Finding, Impact, Rule, rule};
use crate::lint::case::{Case, have};
use crate::lint::{near_miss, pools};
use crate::model::{Requirement, Selector};
use crate::proof::Conflict;
use crate::scheduler::{Clause, ClauseSource, selector};
use crate::simulation::{AssumedGrowth, possible_namespace_selector};
use crate::source::Field;
use crate::text::{count, some_of};

pub const RULE: Rule = rule! {
    name: "unsatisfiable-node-selector",
    severity: Error,
    needs: Snapshot,
    webhook: MayDeny,
    summary: "No node matches nodeSelector",
};

pub fn diagnose(case: &Case, conflicts: &[Conflict]) -> Option<Finding> {
    let is_selector = |(clause, _): &(Clause, usize)| {
        !matches!(
            clause.source,
            ClauseSource::Expression { .. } | ClauseSource::Field { .. }
        )
    };
    describe(
        case,
        RULE,
        conflicts
            .first()
            .filter(|conflict| conflict.clauses.iter().all(is_selector))?,
    )
}

fn with_source(clause: &Clause) -> String {
    match &clause.source {
        ClauseSource::RuntimeClass(name) => {
            format!("{} (from RuntimeClass {name})", clause.requirement)
        }
        ClauseSource::Namespace => format!("{} (from the namespace)", clause.requirement),
        ClauseSource::RunningPods => format!(
            "{} (which the cluster added to its running pods)",
            clause.requirement
        ),
        ClauseSource::Injection => {
            format!("{} (from `injections` in the config)", clause.requirement)
        }
        ClauseSource::Provider(name) => {
            format!("{} (as {name} takes its pods)", clause.requirement)
        }
        _ => clause.requirement.to_string(),
    }
}

pub fn describe(case: &Case, rule: Rule, conflict: &Conflict) -> Option<Finding> {
    let ((last, alone), earlier) = conflict.clauses.split_last()?;
    let nodes = case.nodes();
    if let ClauseSource::Provider(provider) = &last.source
        && case.admitted.daemon_nodes.is_some()
    {
        return Some(takes_no_daemons(case, last, provider));
    }
    if let Some(node_id) = case
        .verdict
        .and_then(|verdict| verdict.node)
        .or(nodes.named(&case.spec().node_name))
    {
        let label = format!(
            "node {} does not have {}",
            nodes.get(node_id).name,
            with_source(last)
        );
        return Some(
            case.fault(rule, case.at_clause(last), label)
                .help("select only the nodes that have it"),
        );
    }
    let miss = match last.source {
        ClauseSource::Field { .. } => None,
        _ => {
            let on_nodes = near_miss::of(nodes, &last.requirement, &conflict.nearest);
            pools::near_miss(case, &last.requirement, on_nodes)
        }
    };
    let has_pools = case
        .context
        .world
        .supply
        .pools(AssumedGrowth::Known)
        .next()
        .is_some();
    let sources = if has_pools { "node or pool" } else { "node" };
    let at = case.at_clause(last);
    let wanted = with_source(last);
    let mut finding;
    if earlier.is_empty() {
        finding = case.fault(rule, at, format!("no {sources} has {wanted}"));
        finding
            .notes
            .extend(miss.iter().map(|miss| miss.fact.clone()));
    } else {
        let others = some_of(earlier.iter().map(|(clause, _)| with_source(clause)), 3);
        finding = case
            .fault(rule, at, format!("no {sources} has both this and {others}"))
            .note(format!(
                "{} {others}, and {} {wanted}",
                have(conflict.nearest.len()),
                have(*alone)
            ));
    }
    for (clause, alone) in earlier.iter().take(3) {
        let label = format!("leaves {alone} of {}", count(nodes.all().len(), "node"));
        finding = finding.related(case.at_clause(clause), label);
    }
    Some(finding.help(match miss.and_then(|miss| miss.meant) {
        Some(meant) if last.source == ClauseSource::NodeSelector && meant.values.len() == 1 => {
            format!(
                "if that is what you meant, write:\n  {}: {:?}",
                meant.key, meant.values[0]
            )
        }
        Some(meant) => format!("if that is what you meant, require {meant}"),
        None => format!(
            "label a node so that it has {}, or drop the requirement",
            last.requirement
        ),
    }))
}

fn takes_no_daemons(case: &Case, clause: &Clause, provider: &str) -> Finding {
    let Requirement { key, values, .. } = &clause.requirement;
    let label = format!("no DaemonSet's pod starts on a {provider} node");
    case.fault(RULE, case.at_clause(clause), label)
        .note("its controller still makes a pod for each one that it tolerates")
        .help(format!(
            "leave those nodes out, with this in its required node affinity:\n  \
         - {{key: {key}, operator: NotIn, values: [{}]}}",
            some_of(values.iter(), 1)
        ))
}

/// A namespace's selector that would strand pods, where nothing shows whether the plugin that adds it is on.
pub fn check(case: &Case, findings: &mut Vec<Finding>) {
    let admitted = case.admitted;
    let nodes = case.nodes();
    let wanted = possible_namespace_selector(case.context, &case.workload().namespace);
    if wanted.is_empty()
        || admitted.has_evidence
        || admitted.is_idle()
        || findings.iter().any(|one| one.explains_missing_replicas)
    {
        return;
    }
    let matching = selector::matching_all(nodes, wanted.iter());
    let offers = admitted.offers(case.context, AssumedGrowth::Suggested);
    let could_be_made = offers
        .iter()
        .any(|offer| offer.clone().meeting(&wanted).is_some());
    let (problem, help) = match &admitted.daemon_nodes {
        Some(covered) if !covered.is_subset(&matching) => (
            format!(
                "its pod may stay Pending on {} of {}",
                covered.without(&matching).len(),
                count(covered.len(), "node")
            ),
            "repeat the namespace's selector in its nodeSelector",
        ),
        None if !admitted.reachable.intersects(&matching) && !could_be_made => (
            "its pods may stay Pending".into(),
            "let it use the nodes that the namespace selects",
        ),
        _ => return,
    };
    let label = format!(
        "where PodNodeSelector is on, its namespace adds {} to each pod",
        Selector(wanted)
    );
    let at = case.workload().at(Field::of("metadata.namespace"));
    let finding = case
        .finding(RULE, Impact::Flaw, at, &problem, label)
        .help(help);
    findings.push(
        finding.help("or say under `admissionPlugins` in .afflint.yaml which plugins are on"),
    );
}
