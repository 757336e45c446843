//! A rule that does nothing.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::cluster::{Pod, Term};
use crate::diagnostic::{Finding, Impact};
use crate::lint::case::{Case, PodRule, RuleKind, node_preference, node_term};
use crate::model::{HOSTNAME, NodeTerm, Operator, Requirement, Selector, tables};
use crate::project::rules::INEFFECTIVE_CONSTRAINT as RULE;
use crate::scheduler::selector::matching_term;
use crate::simulation::{AssumedGrowth, WorkloadId};
use crate::text::{Str, nearest};

pub fn check(case: &Case, findings: &mut Vec<Finding>) {
    findings.extend(ored_exclusions(case));
    if case.admitted.is_pinned() || case.workload().opaque {
        return;
    }
    for (position, rule) in case.pod_rules().enumerate() {
        if rule.kind != RuleKind::Affinity
            && let Some(term) = admitted_term(case, &rule, position)
        {
            findings.extend(matches_no_pod(case, &rule, term));
        }
    }
    for finding in keys_with_one_value(case) {
        // The successor of a deprecated key would have one value too.
        findings.retain(|other| other.at != finding.at);
        findings.push(finding);
    }
    if case.verdict.is_some() && case.admitted.daemon_nodes.is_none() {
        findings.extend(unmet_preferences(case));
    }
}

/// The rule as the scheduler has it. `position` is its place among all the pod's rules.
fn admitted_term<'a>(case: &Case<'a>, rule: &PodRule, position: usize) -> Option<&'a Arc<Term>> {
    if rule.term.is_some() {
        let (_, term) = case.admitted.pod().terms.get(position)?;
        return Some(term);
    }
    let spreads = &case.admitted.replica.spreads;
    Some(
        &spreads
            .iter()
            .find(|spread| spread.index == rule.index)?
            .term,
    )
}

/// A preferred anti-affinity lowers the score of a whole domain. Where all nodes are in one, it lowers all alike.
fn keys_with_one_value(case: &Case) -> Vec<Finding> {
    let admitted = case.admitted;
    if admitted.daemon_nodes.is_some() || admitted.most_replicas.unwrap_or(admitted.replicas) < 2 {
        return Vec::new();
    }
    let keeps_apart =
        |rule: &PodRule| !matches!(rule.kind, RuleKind::Affinity | RuleKind::PreferNear);
    let mut keys: Vec<_> = case
        .pod_rules()
        .filter(keeps_apart)
        .map(|rule| rule.key)
        .collect();
    keys.sort();
    keys.dedup();
    let causes: FxHashMap<_, _> = keys
        .iter()
        .filter_map(|key| Some((*key, why_one_value(case, key)?)))
        .collect();
    // Charts name both hosts and zones, so as to serve every cluster. That is no slip.
    let impact = if causes.len() < keys.len() {
        Impact::Advice
    } else {
        Impact::Flaw
    };
    let mut findings = Vec::new();
    for rule in case.pod_rules() {
        if rule.kind == RuleKind::PreferApart
            && let Some(cause) = causes.get(rule.key)
        {
            let at = case.at(rule.field("topologyKey"));
            let problem = "its preferred anti-affinity does nothing";
            let label = "this key tells no node from another".into();
            let help =
                format!("to keep the pods on different nodes, write:\n  topologyKey: {HOSTNAME}");
            findings.push(
                case.finding(RULE, impact, at, problem, label)
                    .note(cause)
                    .help(help),
            );
        }
    }
    findings
}

fn why_one_value(case: &Case, key: &str) -> Option<String> {
    if tables::stable_label(key) == "kubernetes.io/os" {
        return Some(format!(
            "{key} is the same on every node that can run the pod"
        ));
    }
    let nodes = case.nodes().all();
    let topology = case.nodes().topology(key);
    let only = &topology.domain(topology.domain_of(nodes.first()?)?).value;
    if nodes.len() < 2 || topology.labelled() != nodes || topology.domains().nth(1).is_some() {
        return None;
    }
    let offers = case.admitted.offers(case.context, AssumedGrowth::Known);
    let is_alike = offers
        .iter()
        .all(|offer| offer.values(key).listed() == Some(std::slice::from_ref(only)));
    if !is_alike {
        return None;
    }
    Some(format!("all {} nodes have {key}={only}", nodes.len()))
}

fn matches_no_pod(case: &Case, rule: &PodRule, term: &Arc<Term>) -> Option<Finding> {
    let context = case.context;
    let pod = case.admitted.pod();
    // Operators fill in selectors, and give their pods labels, that the manifest does not show.
    if case.workload().controller.is_operator()
        || term.matches(pod, context.namespaces()).possible()
    {
        return None;
    }
    let finding = |field, label| {
        let finding = case.finding(
            RULE,
            Impact::Flaw,
            case.at(rule.field(field)),
            &format!("its {} does nothing", rule.kind.name()),
            label,
        );
        finding.help(own_labels_help(case))
    };
    let Some(selector) = rule.selector else {
        return Some(finding("", "with no labelSelector it counts no pod".into()));
    };
    if term.selector.is_none() {
        return Some(finding(
            "labelSelector",
            "an empty labelSelector counts no pod here".into(),
        ));
    }
    let looks_ahead = rule
        .term
        .is_some_and(|term| !term.mismatch_label_keys.is_empty())
        || selector.0.iter().all(Requirement::is_exclusion);
    let is_meant_for_itself = rule.term.is_none() || seems_own(case, selector);
    let sees_all = context.world.knows_pods() && !context.world.project.incomplete;
    if looks_ahead || !is_meant_for_itself && !sees_all {
        return None;
    }
    let targets = case.directory.targets(context, std::slice::from_ref(term));
    let is_telling = |id: WorkloadId, certain| {
        !is_meant_for_itself || certain && case.directory.workloads[id].unit == context.unit
    };
    if targets
        .iter()
        .any(|target| is_telling(target.id, target.certain))
        || case.directory.matches_running(context, term, case.admitted)
    {
        return None;
    }
    let label = format!("no pod matches {selector}");
    Some(finding("labelSelector", label).note(how_own_pods_differ(pod, selector)))
}

fn how_own_pods_differ(pod: &Pod, selector: &Selector) -> String {
    for requirement in &selector.0 {
        if requirement.matches(&pod.labels).possible() {
            continue;
        }
        let key = &requirement.key;
        return match pod.labels.get(key) {
            Some(value) => format!("its own pods have {key}={value}"),
            None => format!("its own pods have no {key} label"),
        };
    }
    format!("its own pods are in {}", pod.namespace)
}

/// Every value that it asks for is one that the workload uses for itself, or a slip away from one.
fn seems_own(case: &Case, selector: &Selector) -> bool {
    let workload = case.workload();
    let own = || {
        workload
            .pod_labels
            .iter()
            .chain(workload.labels.iter())
            .map(|(_, value)| value)
            .chain([&workload.name])
    };
    let is_slip = |key: &Str, value: &Str| {
        workload
            .pod_labels
            .get(key)
            .is_some_and(|own| is_misspelling(value, own))
    };
    let mut asked = selector
        .0
        .iter()
        .filter(|requirement| requirement.operator == Operator::In)
        .peekable();
    asked.peek().is_some()
        && asked.all(|one| {
            one.values
                .iter()
                .any(|value| own().any(|own| own == value) || is_slip(&one.key, value))
        })
}

/// `db-a` and `db-b` are siblings, and neither is a slip for the other.
fn is_misspelling(asked: &str, own: &str) -> bool {
    fn stem(text: &str) -> Option<&str> {
        let (stem, _) = text
            .trim_end_matches(|c: char| c.is_ascii_digit())
            .rsplit_once('-')?;
        Some(stem)
    }
    let shares_stem = stem(own).is_some() && stem(own) == stem(asked);
    let is_numbered = own.ends_with(|c: char| c.is_ascii_digit());
    let is_sibling = own.len() == asked.len() && (shares_stem || is_numbered);
    !is_sibling
        && nearest(asked, [own]).is_some()
        && strsim::osa_distance(own, asked) <= 1 + own.len() / 12
}

fn own_labels_help(case: &Case) -> String {
    let workload = case.workload();
    let selects = |key: &Str| {
        workload
            .selector
            .as_ref()
            .is_none_or(|selector| selector.0.iter().any(|one| one.key == *key))
    };
    let labels: Vec<_> = workload
        .pod_labels
        .iter()
        .filter(|(key, _)| selects(key))
        .map(|(key, value)| format!("{key}: {value:?}"))
        .collect();
    if labels.is_empty() {
        return "give the pods a label, and select it".into();
    }
    format!(
        "to select the workload's own pods, write:\n  labelSelector:\n    matchLabels: {{{}}}",
        labels.join(", ")
    )
}

/// Terms are alternatives, so each lets back in what the others exclude.
fn ored_exclusions(case: &Case) -> Option<Finding> {
    let terms = case.admitted.required_terms();
    let first = terms.first()?;
    let second = terms.get(1)?;
    let is_shared = |one: &Requirement| {
        terms
            .iter()
            .all(|term| term.match_expressions.contains(one))
    };
    let own = |term: &NodeTerm| {
        Selector(
            term.match_expressions
                .iter()
                .filter(|one| !is_shared(one))
                .chain(term.match_fields.iter())
                .cloned()
                .collect(),
        )
    };
    let differences: Vec<_> = terms.iter().take(16).map(own).collect();
    let only_excludes = |one: &Selector| {
        !one.0.is_empty()
            && one
                .0
                .iter()
                .all(|one| one.is_exclusion() && !one.has_placeholder())
    };
    let is_widest = |one: &Selector| differences.iter().all(|other| one.is_implied_by(other));
    if !differences.iter().all(only_excludes) || differences.iter().any(is_widest) {
        return None;
    }
    let label = "terms are alternatives".into();
    let note = format!(
        "a node that fails {} still passes by {}",
        own(first),
        own(second)
    );
    let finding = case.finding(
        RULE,
        Impact::Flaw,
        case.at(node_term(1)),
        "its exclusions cancel each other",
        label,
    );
    Some(
        finding
            .related(case.at(node_term(0)), "the other term")
            .note(note)
            .help("to exclude both, put the expressions in one term"),
    )
}

fn unmet_preferences(case: &Case) -> Vec<Finding> {
    let affinity = &case.spec().affinity.node_affinity;
    let selected = &case.admitted.selected;
    let mut findings = Vec::new();
    if selected.is_empty() || affinity.malformed_preference().is_some() {
        return findings;
    }
    for (index, weighted) in affinity.preferred.iter().enumerate() {
        let term = &weighted.preference;
        if matching_term(case.nodes(), term).intersects(selected)
            || case.admitted.pool_could_meet(case.context, term)
        {
            continue;
        }
        let at = case.at(node_preference(index));
        let label = format!("no node that it may use has {term}");
        findings.push(
            case.finding(
                RULE,
                Impact::Advice,
                at,
                "a preference has no effect here",
                label,
            )
            .help("label the nodes to prefer, or remove it"),
        );
    }
    findings
}
