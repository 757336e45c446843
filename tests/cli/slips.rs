//! Slips that Kubernetes takes without complaint.

use crate::common::{Sandbox, deployment, node, snapshot};

const WARNED: [&str; 1] = ["warning[ineffective-constraint]"];
const ZONE: &str = "topology.kubernetes.io/zone";

#[test]
fn bytes_in_thousandths_are_a_slip_unless_the_api_server_wrote_them() {
    let sandbox = Sandbox::new();
    let check = |requests| {
        sandbox
            .write("web.yaml", deployment("web").requests(requests))
            .json("web.yaml")
    };
    assert_eq!(check("ephemeral-storage: 100m").verdicts(), WARNED);
    assert!(
        check("cpu: 512m, memory: 1181116006400m")
            .verdicts()
            .is_empty()
    );
    assert_eq!(check("memory: 512m").verdicts(), WARNED);
    sandbox.run("web.yaml --fix --unsafe-fixes").exits(0);
    assert!(sandbox.read("web.yaml").contains("512Mi"));
}

#[test]
fn an_anti_affinity_needs_a_key_that_tells_nodes_apart() {
    let apart = |keys: &[&str]| {
        let term = |key| {
            format!(
                "{{weight: 1, podAffinityTerm: {{topologyKey: {key}, labelSelector: {{matchLabels: {{app: web}}}}}}}}"
            )
        };
        let terms = keys.iter().map(term).collect::<Vec<_>>().join(", ");
        deployment("web").replicas(2).spec(&format!(
            "affinity: {{podAntiAffinity: {{preferredDuringSchedulingIgnoredDuringExecution: [{terms}]}}}}"
        ))
    };
    let sandbox = Sandbox::new();
    sandbox.write(
        "one.json",
        snapshot([node("a").zone("x"), node("b").zone("x")]),
    );
    sandbox.write(
        "two.json",
        snapshot([node("a").zone("x"), node("b").zone("y")]),
    );
    let check = |keys: &[&str], arguments: &str| {
        sandbox
            .write("web.yaml", apart(keys))
            .json(&format!("web.yaml {arguments}"))
            .verdicts()
    };
    assert_eq!(check(&["beta.kubernetes.io/os"], ""), WARNED);
    assert_eq!(check(&[ZONE], "--nodes one.json"), WARNED);
    assert!(check(&[ZONE], "--nodes two.json").is_empty());
    assert!(check(&[ZONE], "").is_empty());
    assert!(check(&[ZONE, "kubernetes.io/hostname"], "--nodes one.json").is_empty());
}
