//! An edited pool is judged against what runs on it.

use serde_json::{Value, json};

use crate::base::commit;
use crate::common::{Run, Sandbox, deployment, node, snapshot};

const ZONE: &str = "topology.kubernetes.io/zone";
const REPLACED: [&str; 1] = ["warning[nodes-unavailable]"];
const FINE: [&str; 0] = [];

/// Two m6i.xlarge with this label, each with a pod of 3 cpu that no manifest describes and that must stay in its zone.
fn cluster(key: &str, more: impl IntoIterator<Item = Value>) -> String {
    let mut objects = Vec::from_iter(more);
    for (name, zone) in [("a", "eu-west-1a"), ("b", "eu-west-1b")] {
        let node = node(name)
            .zone(zone)
            .label(key, "main")
            .label("node.kubernetes.io/instance-type", "m6i.xlarge");
        objects.push(node.into());
        let owner = json!({"kind": "StatefulSet", "name": name, "controller": true});
        let container = json!({"name": "main", "resources": {"requests": {"cpu": 3}}});
        objects.push(json!({
            "apiVersion": "v1", "kind": "Pod",
            "metadata": {"name": format!("{name}-0"), "namespace": "shop", "labels": {"app": name}, "ownerReferences": [owner]},
            "spec": {"nodeName": name, "nodeSelector": {ZONE: zone}, "containers": [container]},
        }));
    }
    snapshot(objects)
}

fn sandbox(cluster: String) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("cluster.json", cluster);
    sandbox.write("k8s/idle.yaml", deployment("idle").replicas(0));
    sandbox
}

fn harmed(run: &Run) -> Vec<String> {
    let findings = run
        .findings()
        .into_iter()
        .filter(|one| one.severity != "note");
    let describe = |one: crate::common::Finding| {
        assert_eq!(
            (&*one.rule, &*one.severity),
            ("nodes-unavailable", "warning")
        );
        format!("{} {}:{}", one.workload.unwrap(), one.file, one.line)
    };
    findings.map(describe).collect()
}

#[test]
fn a_group_in_eksctl_is_judged_by_its_type_taints_zones_and_maximum() {
    let sandbox = sandbox(cluster("alpha.eksctl.io/nodegroup-name", []));
    let harmed_by = |fields: &str| {
        let header = "apiVersion: eksctl.io/v1alpha5\nkind: ClusterConfig\nnodeGroups:";
        sandbox.write(
            "eksctl.yaml",
            format!("{header}\n- {{name: main, minSize: 0, {fields}}}"),
        );
        harmed(&sandbox.json("k8s --nodes cluster.json --nodes eksctl.yaml"))
    };
    let both = [
        "StatefulSet/shop/a eksctl.yaml:4",
        "StatefulSet/shop/b eksctl.yaml:4",
    ];
    assert_eq!(harmed_by("instanceType: m6i.xlarge, maxSize: 2"), FINE);
    assert_eq!(
        harmed_by(
            "instanceType: m7i.2xlarge, maxSize: 2, availabilityZones: [eu-west-1a, eu-west-1b]"
        ),
        FINE
    );
    assert_eq!(harmed_by("instanceType: m6i.large, maxSize: 9"), both);
    assert_eq!(
        harmed_by("instanceType: m6i.xlarge, maxSize: 2, taints: {team: NoSchedule}"),
        both
    );
    assert_eq!(
        harmed_by("instanceType: m6i.xlarge, maxSize: 2, availabilityZones: [eu-west-1a]"),
        both[1..]
    );
    assert!(!harmed_by("instanceType: m6i.xlarge, maxSize: 1").is_empty());
}

#[test]
fn a_group_that_a_plan_destroys_takes_its_nodes_with_it() {
    let sandbox = sandbox(cluster("eks.amazonaws.com/nodegroup", []));
    let before = json!({"node_group_name": "main", "instance_types": ["m6i.xlarge"]});
    let change = json!({"address": "aws_eks_node_group.main", "type": "aws_eks_node_group", "change": {"before": before}});
    sandbox.write(
        "plan.json",
        json!({"format_version": "1.2", "resource_changes": [change]}),
    );
    let run = sandbox.json("k8s --nodes cluster.json --nodes plan.json");
    assert_eq!(
        harmed(&run),
        [
            "StatefulSet/shop/a plan.json:1",
            "StatefulSet/shop/b plan.json:1"
        ]
    );
}

#[test]
fn a_node_pool_is_judged_by_its_limits_and_its_node_class() {
    let pool = |cpu: u32| {
        let class =
            json!({"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default"});
        let only = json!({"key": "node.kubernetes.io/instance-type", "operator": "In", "values": ["m6i.xlarge"]});
        let spec = json!({"limits": {"cpu": cpu}, "template": {"spec": {"nodeClassRef": class, "requirements": [only]}}});
        json!({"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": "main"}, "spec": spec})
    };
    let class = |kubelet: Value| json!({"apiVersion": "karpenter.k8s.aws/v1", "kind": "EC2NodeClass", "metadata": {"name": "default"}, "spec": {"kubelet": kubelet}});
    let sandbox = sandbox(cluster(
        "karpenter.sh/nodepool",
        [pool(16), class(json!({}))],
    ));
    let harmed_by = |object: Value| {
        sandbox.write("k8s/edit.json", object);
        harmed(&sandbox.json("k8s --nodes cluster.json")).len()
    };
    assert_eq!(harmed_by(pool(8)), 0);
    assert_eq!(harmed_by(pool(3)), 2);
    assert_eq!(
        harmed_by(class(json!({"kubeReserved": {"cpu": "500m"}}))),
        0
    );
    assert_eq!(
        harmed_by(class(json!({"kubeReserved": {"cpu": "1500m"}}))),
        2
    );
}

#[test]
fn under_base_only_the_change_to_the_configs_pool_counts() {
    let sandbox = sandbox(cluster("pool", []));
    let declare = |zones: &str| {
        let pool = format!("{{name: main, labels: {{pool: main}}, zones: [{zones}]}}");
        sandbox.write(".afflint.yaml", format!("nodePools:\n- {pool}"));
    };
    declare("eu-west-1a");
    commit(&sandbox);
    assert_eq!(
        sandbox.json("k8s --nodes cluster.json").verdicts(),
        REPLACED
    );
    assert_eq!(
        sandbox
            .json("k8s --nodes cluster.json --base main")
            .verdicts(),
        FINE
    );
    declare("eu-west-1c");
    let run = sandbox.json("k8s --nodes cluster.json --base main");
    assert_eq!(harmed(&run), ["StatefulSet/shop/a .afflint.yaml:2"]);
}

#[test]
fn under_base_a_changed_tf_file_with_node_groups_is_said_to_be_unread() {
    let sandbox = sandbox(cluster("eks.amazonaws.com/nodegroup", []));
    let group = |size: &str| {
        format!(
            "# Nodes\nresource \"aws_eks_node_group\" \"main\" {{\n  token = \"hunter2\"\n  disk_size = {size}\n}}\n"
        )
    };
    sandbox
        .write("infra/nodes.tf", group("50"))
        .write("infra/dns.tf", "");
    commit(&sandbox);
    let check = "k8s --nodes cluster.json --base main";
    sandbox
        .write("infra/nodes.tf", group("50"))
        .write("infra/dns.tf", "resource \"aws_route53_zone\" \"shop\" {}");
    assert_eq!(sandbox.json(check).verdicts(), FINE);

    sandbox.write("infra/nodes.tf", group("20"));
    let finding = sandbox.json(check).finding("not-checked");
    assert_eq!((&*finding.file, finding.line), ("infra/nodes.tf", 2));
    assert!(finding.help.unwrap().contains("terraform show -json"));
    assert!(!sandbox.run(check).stdout.contains("hunter2"));

    let resources = json!([{"type": "aws_eks_node_group", "values": {"node_group_name": "main", "instance_types": ["m6i.xlarge"]}}]);
    sandbox.write(
        "state.json",
        json!({"format_version": "1.0", "values": {"root_module": {"resources": resources}}}),
    );
    assert_eq!(
        sandbox
            .json(&format!("{check} --nodes state.json"))
            .verdicts(),
        FINE
    );
}
