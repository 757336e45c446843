//! Every built-in rule, in the order that `afflint rules` lists them.

use super::rules::*;
use crate::diagnostic::Rule;
use crate::project::rules as reading;

pub static RULES: &[Rule] = &[
    reading::PARSE_ERROR,
    reading::RENDER_FAILED,
    reading::NOT_CHECKED,
    reading::INVALID_CONSTRAINT,
    reading::UNKNOWN_FIELD,
    selector_affinity_conflict::RULE,
    contradictory_affinity::RULE,
    reading::DEPRECATED_TOPOLOGY_KEY,
    deprecated_node_label::RULE,
    reading::INEFFECTIVE_CONSTRAINT,
    blocked_eviction::RULE,
    pod_security::RULE,
    unsatisfiable_node_selector::RULE,
    unsatisfiable_node_affinity::RULE,
    unusable_node_name::RULE,
    missing_toleration::RULE,
    unpinned_toleration::RULE,
    eviction_loop::RULE,
    nodes_unavailable::RULE,
    mixed_platform::RULE,
    unknown_topology_key::RULE,
    unsatisfiable_pod_affinity::RULE,
    unsatisfiable_anti_affinity::RULE,
    unsatisfiable_spread::RULE,
    insufficient_resources::RULE,
    host_port_conflict::RULE,
    volume_conflict::RULE,
    missing_reference::RULE,
    immutable_field::RULE,
    quota_exceeded::RULE,
    update_stuck::RULE,
    rollout_deadlock::RULE,
    uncertain_placement::RULE,
    daemonset_coverage::RULE,
];

pub fn find(name: &str) -> Option<&'static Rule> {
    RULES.iter().find(|rule| rule.name == name)
}
