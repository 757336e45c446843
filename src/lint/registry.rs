//! Every built-in rule, with its page from `rules/`.

use super::Severity;

pub struct Rule {
    pub name: &'static str,
    /// The default, which is lowered to a warning wherever the proof is missing.
    pub severity: Severity,
    pub needs_snapshot: bool,
    pub summary: &'static str,
    /// Markdown.
    pub page: &'static str,
}

const MANIFESTS: bool = false;
const SNAPSHOT: bool = true;

macro_rules! rules {
    ($($name:literal $severity:ident $needs_snapshot:ident $summary:literal)*) => {
        [$(Rule {
            name: $name,
            severity: Severity::$severity,
            needs_snapshot: $needs_snapshot,
            summary: $summary,
            page: include_str!(concat!("../../rules/", $name, ".md")),
        }),*]
    };
}

pub static RULES: [Rule; 28] = rules! {
    "parse-error"                 Error   MANIFESTS "A manifest that kubectl cannot read"
    "render-failed"               Warning MANIFESTS "A kustomization or chart that could not be rendered"
    "invalid-constraint"          Error   MANIFESTS "A value that the API server refuses, or a wrong apiVersion"
    "unknown-field"               Error   MANIFESTS "A misspelt, misplaced or repeated field"
    "selector-affinity-conflict"  Error   MANIFESTS "nodeSelector contradicts the required node affinity"
    "contradictory-affinity"      Error   MANIFESTS "Required rules that no cluster could satisfy"
    "deprecated-topology-key"     Warning MANIFESTS "A beta topologyKey, or a Service's topologyKeys"
    "deprecated-node-label"       Warning MANIFESTS "An old label or taint name without its successor"
    "ineffective-constraint"      Warning MANIFESTS "A rule that does nothing"
    "unsatisfiable-node-selector" Error   SNAPSHOT  "No node matches nodeSelector"
    "unsatisfiable-node-affinity" Error   SNAPSHOT  "No node matches the required node affinity"
    "unusable-node-name"          Error   SNAPSHOT  "nodeName names no node, or one whose kubelet would refuse the pod"
    "missing-toleration"          Error   SNAPSHOT  "Every node that would do has a taint that is not tolerated"
    "unpinned-toleration"         Warning SNAPSHOT  "Tolerates a dedicated taint, yet may land elsewhere"
    "eviction-loop"               Warning SNAPSHOT  "A lasting NoExecute taint is tolerated for a limited time"
    "nodes-unavailable"           Warning SNAPSHOT  "Blocked only by a cordon or a transient taint"
    "mixed-platform"              Warning SNAPSHOT  "May land on more than one operating system or architecture"
    "unknown-topology-key"        Error   SNAPSHOT  "No eligible node has the topologyKey"
    "unsatisfiable-pod-affinity"  Error   SNAPSHOT  "The pods to run beside are absent or out of reach"
    "unsatisfiable-anti-affinity" Error   SNAPSHOT  "Too few hosts or zones to keep the pods apart"
    "unsatisfiable-spread"        Error   SNAPSHOT  "The replicas cannot be spread within maxSkew"
    "insufficient-resources"      Error   SNAPSHOT  "The eligible nodes lack room for the requests"
    "host-port-conflict"          Error   SNAPSHOT  "Too few nodes have the host port free"
    "volume-conflict"             Error   SNAPSHOT  "A volume cannot be had where the pod may run"
    "missing-reference"           Error   SNAPSHOT  "A RuntimeClass, PriorityClass, claim or StorageClass does not exist"
    "rollout-deadlock"            Error   SNAPSHOT  "It installs, and every update hangs"
    "uncertain-placement"         Warning SNAPSHOT  "The simulation leaves pods out, without a proof"
    "daemonset-coverage"          Note    SNAPSHOT  "Nodes that a DaemonSet skips"
};

pub fn find(name: &str) -> Option<&'static Rule> {
    RULES.iter().find(|rule| rule.name == name)
}
