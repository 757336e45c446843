//! The nodes that autoscalers add in the loop, and what holds whichever they pick.

use serde_json::{Value, json};

use crate::common::{Run, Sandbox, Workload, deployment, node, snapshot, workload};

const APART_BY_ZONE: &str = "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: \
                             [{topologyKey: topology.kubernetes.io/zone, labelSelector: {matchLabels: {app: web}}}]}}";

/// One node of 4 CPUs in zone a, of a group that may have so many.
fn group(most_nodes: u64, zones: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let member = node("n1")
        .label("pool", "main")
        .zone("a")
        .allocatable("cpu", "4");
    let size = "{cpu: 4, memory: 16Gi, pods: 110}";
    let pool = format!(
        "{{name: main, labels: {{pool: main}}, zones: [{zones}], allocatable: {size}, maxNodes: {most_nodes}}}"
    );
    sandbox
        .write("nodes.json", snapshot([member]))
        .write(".afflint.yaml", format!("nodePools: [{pool}]"));
    sandbox
}

fn check(sandbox: &Sandbox, workloads: &[Workload]) -> Run {
    let documents: Vec<_> = workloads.iter().map(ToString::to_string).collect();
    sandbox
        .write("app.yaml", documents.join("\n---\n"))
        .json("app.yaml --nodes nodes.json")
}

fn sized(name: &str, replicas: u64, cpu: &str) -> Workload {
    deployment(name)
        .replicas(replicas)
        .requests(&format!("cpu: {cpu}"))
}

fn added(run: &Run) -> Value {
    run.report()["plan"]["addedNodes"].clone()
}

#[test]
fn added_nodes_get_pods_and_count_in_their_pool() {
    let sandbox = group(10, "a");
    let run = check(&sandbox, &[sized("web", 5, "2")]).exits(0);
    assert_eq!(
        added(&run),
        json!([{"pool": "main", "instanceType": null, "zone": "a", "count": 2}])
    );
    assert_eq!(run.workload("Deployment/default/web")["placed"], 5);
    let pool = &run.report()["plan"]["pools"][0];
    assert_eq!(pool["nodes"], json!({"before": 1, "after": 3}));
    assert_eq!(pool["requested"]["after"]["cpu"], 10_000);
    sandbox
        .run("explain app.yaml --nodes nodes.json")
        .prints("main (new 2)");
}

#[test]
fn a_new_node_gets_its_daemon_pods_first() {
    let agent = workload("DaemonSet", "agent").requests("cpu: 500m");
    let run = check(&group(10, "a"), &[agent, sized("web", 5, "2")]).exits(0);
    assert_eq!(added(&run)[0]["count"], 4);
    assert_eq!(
        run.report()["plan"]["pools"][0]["requested"]["after"]["cpu"],
        12_500
    );
}

#[test]
fn pods_that_keep_apart_get_a_zone_each() {
    let web = |replicas| sized("web", replicas, "1").spec(APART_BY_ZONE);
    let run = check(&group(10, "a, b, c, d"), &[web(3)]);
    let zones: Vec<_> = added(&run)
        .as_array()
        .unwrap()
        .iter()
        .map(|nodes| nodes["zone"].clone())
        .collect();
    assert_eq!(zones, ["b", "c"]);
    let run = check(&group(10, "a, b"), &[web(3)]).exits(1);
    assert_eq!(run.finding("unsatisfiable-anti-affinity").severity, "error");
}

#[test]
fn a_drain_uses_the_nodes_that_the_pool_adds() {
    let sandbox = group(5, "a");
    sandbox.write("app.yaml", sized("web", 4, "3"));
    let run = sandbox.json("what-if app.yaml --nodes nodes.json --drain n1");
    assert_eq!(added(&run.exits(0))[0]["count"], 4);
}
