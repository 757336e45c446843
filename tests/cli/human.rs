//! Holds the output that people read, word for word. `INSTA_UPDATE=always cargo test --test cli human::` rewrites
//! `testdata/output`; read the diff before you commit it.

use crate::common::{Run, Sandbox};
use crate::pages;

fn assert_output(name: &str, output: &str) {
    insta::with_settings!({
        snapshot_path => "../../testdata/output",
        prepend_module_to_snapshot => false,
        omit_expression => true,
    }, {
        insta::assert_snapshot!(name, output);
    });
}

/// A run as a terminal shows it.
fn transcript(sandbox: &Sandbox, arguments: &str) -> String {
    let Run {
        code,
        stdout,
        stderr,
    } = sandbox.run(arguments);
    format!("$ afflint {arguments}\n{stdout}{stderr}exit code {code}\n\n")
}

#[test]
fn the_demo() {
    let sandbox = Sandbox::new();
    sandbox.copy("testdata/demo", ".");
    let runs = [
        ("demo-without-nodes", "k8s"),
        ("demo", "k8s --nodes nodes.json"),
        ("demo-running", "k8s --nodes cluster.json"),
        ("demo-plan", "plan --nodes cluster.json"),
        ("demo-change", "change --nodes cluster.json"),
        (
            "demo-policies",
            "k8s --nodes nodes.json --config policies.yaml",
        ),
        (
            "demo-explain",
            "explain k8s/trainer.yaml k8s/gateway.yaml --nodes nodes.json",
        ),
        (
            "demo-what-if",
            "what-if k8s --nodes cluster.json --lose-each topology.kubernetes.io/zone",
        ),
        ("demo-diff", "k8s --nodes nodes.json --diff --unsafe-fixes"),
    ];
    for (name, arguments) in runs {
        assert_output(name, &transcript(&sandbox, arguments));
    }
}

#[test]
fn the_examples_of_each_rule() {
    for (rule, _) in pages::rules() {
        // What a renderer says of a fault differs between its versions.
        if rule == pages::NEEDS_KUSTOMIZE {
            continue;
        }
        let outputs = ["Bad", "Good"].map(|heading| {
            let (sandbox, arguments) = pages::example(&rule, heading);
            format!("# {heading}\n{}", transcript(&sandbox, &arguments))
        });
        assert_output(&format!("rule-{rule}"), &outputs.concat());
    }
}

/// Each filter and each kind of proof, with a few that pass.
const SCENARIOS: &[&str] = &[
    "affinity-expressions-are-anded",
    "affinity-one-key-two-values",
    "anti-affinity-across-workloads",
    "anti-affinity-key-typo",
    "anti-affinity-of-running-pod",
    "anti-affinity-too-few-hosts",
    "combined-gpus-of-two-workloads",
    "combined-pool-room",
    "combined-ports-of-two-workloads",
    "combined-spread-and-disks",
    "combined-spread-and-hosts",
    "daemonset-port-held",
    "daemonset-too-big-for-one-node",
    "deprecated-label-master-gone",
    "hpa-maximum-too-many",
    "hpa-minimum-too-many",
    "limit-range-max-is-default",
    "node-name-unknown",
    "pod-affinity-cycle",
    "pod-affinity-no-room-beside-target",
    "pod-affinity-wrong-namespace",
    "pool-scales-from-zero",
    "pool-taint-missing",
    "pool-unknown-karpenter",
    "preemption-could-help",
    "preemption-never",
    "priority-class-missing",
    "resources-daemonset-overhead",
    "resources-fragmented",
    "resources-missing-milli",
    "rollout-anti-affinity",
    "rollout-daemonset-surge",
    "rollout-only-gpu",
    "rollout-spread-full-zone",
    "runtime-class-against-selector",
    "selector-value-typo",
    "spread-counts-tainted-node",
    "spread-even",
    "spread-min-domains",
    "taint-master-renamed",
    "taint-wrong-effect",
    "volume-once-pod-two-replicas",
    "volume-ordinal-zone-gone",
    "volume-too-few-local",
];

#[test]
fn a_spread_of_scenarios() {
    for scenario in SCENARIOS {
        let sandbox = Sandbox::new();
        sandbox.copy(&format!("testdata/conformance/scenarios/{scenario}"), ".");
        assert_output(
            &format!("scenario-{scenario}"),
            &transcript(&sandbox, "k8s --nodes nodes.json"),
        );
    }
}
