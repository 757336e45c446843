//! `--nodes` with a Terraform plan or state, or an eksctl file.

use std::fmt::Display;

use serde_json::{Value, json};

use crate::common::{Run, Sandbox, Workload, workload};

const SECRET: &str = "hunter2";
const NO_ROOM: [&str; 1] = ["error[insufficient-resources]"];
const NO_MATCH: [&str; 1] = ["error[unsatisfiable-node-selector]"];
const TAINTED: [&str; 1] = ["error[missing-toleration]"];
const FINE: [&str; 0] = [];

fn resource(kind: &str, name: &str, values: Value) -> Value {
    json!({"address": format!("{kind}.{name}"), "mode": "managed", "type": kind, "name": name, "values": values})
}

fn state(resources: impl IntoIterator<Item = Value>) -> Value {
    let password = resource("aws_db_instance", "main", json!({"password": SECRET}));
    let module = json!({"address": "module.cluster", "resources": Value::from_iter(resources)});
    let root = json!({"resources": [password], "child_modules": [module]});
    json!({"format_version": "1.0", "terraform_version": "1.11.5", "values": {"root_module": root}})
}

/// Each of `changes` is the `change` of a node group.
fn plan(changes: impl IntoIterator<Item = Value>) -> Value {
    let changes = changes.into_iter().enumerate().map(|(index, change)| {
        let mut resource = resource("aws_eks_node_group", &format!("g{index}"), Value::Null);
        resource["change"] = change;
        resource
    });
    json!({"format_version": "1.2", "resource_changes": Value::from_iter(changes)})
}

fn eks_group(name: &str, instance_type: &str) -> Value {
    json!({
        "cluster_name": "shop", "node_group_name": name, "instance_types": [instance_type], "labels": {"pool": name},
        "scaling_config": [{"min_size": 0, "max_size": 3}],
    })
}

fn with(mut value: Value, more: Value) -> Value {
    for (key, field) in more.as_object().unwrap() {
        value[key] = field.clone();
    }
    value
}

fn sandbox(pools: impl Display, manifests: impl Display) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("pools", pools).write("app.yaml", manifests);
    sandbox
}

fn check(pools: impl Display, manifests: impl Display) -> Run {
    let run = sandbox(pools, manifests).json("app.yaml --nodes pools -n shop");
    assert!(!run.stdout.contains(SECRET) && !run.stderr.contains(SECRET));
    run
}

fn database() -> Workload {
    workload("StatefulSet", "db")
}

fn selecting(labels: &str) -> Workload {
    database().spec(&format!("nodeSelector: {{{labels}}}"))
}

#[test]
fn an_eks_group_has_the_zones_of_its_subnets_and_the_disk_of_its_launch_template() {
    let template = json!({"id": "lt-1", "user_data": "", "block_device_mappings": [{"ebs": [{"volume_size": 100}]}]});
    let more = json!({"subnet_ids": ["subnet-1"], "launch_template": [{"id": "lt-1"}]});
    let state = state([
        resource(
            "aws_subnet",
            "a",
            json!({"id": "subnet-1", "availability_zone": "eu-west-1a"}),
        ),
        resource("aws_launch_template", "this", template),
        resource(
            "aws_eks_node_group",
            "this",
            with(eks_group("store", "m6i.large"), more),
        ),
    ]);
    let verdicts = |manifest: Workload| check(&state, manifest).verdicts();
    assert_eq!(
        verdicts(selecting("topology.kubernetes.io/zone: eu-west-1a")),
        FINE
    );
    assert_eq!(
        verdicts(selecting("topology.kubernetes.io/zone: eu-west-1b")),
        NO_MATCH
    );
    assert_eq!(verdicts(selecting("kubernetes.io/arch: arm64")), NO_MATCH);
    assert_eq!(
        verdicts(database().requests("ephemeral-storage: 70Gi")),
        FINE
    );
    assert_eq!(
        verdicts(database().requests("ephemeral-storage: 95Gi")),
        NO_ROOM
    );
}

#[test]
fn what_is_unknown_until_apply_or_sensitive_proves_nothing_and_is_not_printed() {
    let group = eks_group("store", "m6i.large");
    let created =
        |after: &Value, unknown: Value| plan([json!({"after": after, "after_unknown": unknown})]);
    let large = || database().requests("memory: 20Gi");
    assert_eq!(
        check(created(&group, json!({})), large()).verdicts(),
        NO_ROOM
    );
    check(created(&group, json!({"instance_types": [true]})), large()).exits(0);
    assert_eq!(
        check(created(&group, json!({})), selecting("team: a")).verdicts(),
        NO_MATCH
    );
    check(
        created(&group, json!({"labels": true})),
        selecting("team: a"),
    )
    .exits(0);

    let secret = with(group, json!({"labels": {"token": SECRET}}));
    let plan = plan([json!({"after": secret, "after_sensitive": {"labels": {"token": true}}})]);
    check(&plan, selecting("token: other")).exits(0);
    assert_eq!(check(&plan, selecting("team: a")).verdicts(), NO_MATCH);
}

#[test]
fn an_argument_that_is_left_out_is_not_unknown() {
    let after = json!({"name": "general", "node_config": [{"machine_type": "n2-standard-4"}]});
    let mut pool = resource("google_container_node_pool", "this", Value::Null);
    pool["module_address"] = json!("module.pools[\"a.b\"]");
    pool["change"] = json!({"after": after, "after_unknown": {"node_config": [{"labels": true}]}});
    let plan = |node_config: Value| {
        let block = with(
            pool.clone(),
            json!({"expressions": {"node_config": [node_config]}}),
        );
        let root = json!({"module_calls": {"pools": {"module": {"resources": [block]}}}});
        json!({"format_version": "1.2", "resource_changes": [pool], "configuration": {"root_module": root}})
    };
    assert_eq!(
        check(plan(json!({})), selecting("team: a")).verdicts(),
        NO_MATCH
    );
    check(
        plan(json!({"labels": {"references": ["var.labels"]}})),
        selecting("team: a"),
    )
    .exits(0);
}

#[test]
fn a_group_that_the_plan_destroys_makes_no_nodes() {
    let plan = plan([
        json!({"before": eks_group("store", "m6i.large"), "after": null}),
        json!({"after": eks_group("general", "m6i.large")}),
    ]);
    check(&plan, selecting("pool: general")).exits(0);
    check(&plan, selecting("pool: store")).exits(1);
}

#[test]
fn gke_counts_nodes_for_each_zone_and_taints_arm() {
    let pool = |name: &str, machine_type: &str| {
        let scaling = json!([{"min_node_count": 0, "max_node_count": 2}]);
        let values = json!({"name": name, "autoscaling": scaling, "node_config": [{"machine_type": machine_type}]});
        resource("google_container_node_pool", name, values)
    };
    let cluster = json!({
        "name": "shop", "location": "europe-west1-b", "node_locations": ["europe-west1-c"], "remove_default_node_pool": true,
    });
    let state = state([
        resource("google_container_cluster", "this", cluster),
        pool("general", "n2-standard-4"),
        pool("arm", "t2a-standard-16"),
    ]);
    let in_zone = |replicas| {
        selecting("topology.kubernetes.io/zone: europe-west1-c")
            .requests("cpu: 3")
            .replicas(replicas)
    };
    assert_eq!(check(&state, in_zone(2)).verdicts(), FINE);
    check(&state, in_zone(3)).exits(1);
    assert_eq!(
        check(&state, selecting("cloud.google.com/gke-nodepool: arm")).verdicts(),
        TAINTED
    );
    assert_eq!(
        check(&state, selecting("kubernetes.io/arch: arm64")).verdicts(),
        FINE
    );
    assert_eq!(
        check(&state, selecting("cloud.google.com/gke-spot: 'true'")).verdicts(),
        NO_MATCH
    );
}

#[test]
fn aks_has_a_default_pool_numbered_zones_and_a_spot_taint() {
    let system = json!({"name": "system", "vm_size": "Standard_D2s_v5", "node_count": 1, "only_critical_addons_enabled": true});
    let cluster = json!({"name": "shop", "location": "West Europe", "kubernetes_version": "1.33", "default_node_pool": [system]});
    let apps = json!({
        "name": "apps", "vm_size": "Standard_D4s_v5", "zones": ["1"], "auto_scaling_enabled": true, "max_count": 2, "max_pods": 30,
        "node_labels": {"pool": "apps"},
    });
    let spot =
        json!({"name": "spot", "vm_size": "Standard_D4s_v5", "priority": "Spot", "node_count": 1});
    let state = state([
        resource("azurerm_kubernetes_cluster", "this", cluster),
        resource("azurerm_kubernetes_cluster_node_pool", "apps", apps),
        resource("azurerm_kubernetes_cluster_node_pool", "spot", spot),
    ]);
    let verdicts = |manifest: Workload| check(&state, manifest).verdicts();
    let on_apps = |memory: &str| {
        selecting("pool: apps, topology.kubernetes.io/zone: westeurope-1").requests(memory)
    };
    assert_eq!(verdicts(on_apps("memory: 14Gi").replicas(2)), FINE);
    assert_eq!(verdicts(on_apps("memory: 14Gi").replicas(3)), NO_ROOM);
    assert_eq!(verdicts(on_apps("memory: 15.5Gi")), NO_ROOM);
    assert_eq!(
        verdicts(selecting("kubernetes.azure.com/mode: system")),
        TAINTED
    );
    assert_eq!(verdicts(selecting("agentpool: spot")), TAINTED);
}

#[test]
fn eksctl_has_its_own_defaults_and_two_ways_to_write_a_taint() {
    let config = "apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata: {name: shop, region: eu-west-1}
availabilityZones: [eu-west-1a, eu-west-1b]
managedNodeGroups:
- name: general
  preBootstrapCommands: [echo hunter2]
nodeGroups:
- name: batch
  instancesDistribution: {instanceTypes: [c6i.xlarge, c6a.xlarge]}
  labels: {pool: batch}
  taints: {dedicated: 'batch:NoSchedule'}
";
    let verdicts = |manifest: Workload| check(config, manifest).verdicts();
    let general = || selecting("eks.amazonaws.com/nodegroup: general").requests("cpu: 1500m");
    assert_eq!(verdicts(general().replicas(2)), FINE);
    assert_eq!(verdicts(general().replicas(3)), NO_ROOM);
    assert_eq!(verdicts(selecting("pool: batch")), TAINTED);
    assert_eq!(
        verdicts(selecting("eks.amazonaws.com/nodegroup: batch")),
        NO_MATCH
    );
    assert_eq!(
        verdicts(selecting("topology.kubernetes.io/zone: eu-west-1c")),
        NO_MATCH
    );
}

#[test]
fn a_type_that_the_table_lacks_is_an_assumption() {
    let state = state([resource(
        "aws_eks_node_group",
        "this",
        eks_group("store", "m99.large"),
    )]);
    let report = check(state, database().requests("memory: 20Gi"))
        .exits(0)
        .report();
    let mut findings = report["findings"].as_array().unwrap().iter();
    let finding = findings.find(|one| one["severity"] == "warning").unwrap();
    assert_eq!(finding["assumptions"][0]["kind"], "unknown-instance-type");
}

#[test]
fn nodes_from_a_source_that_is_not_read_make_an_error_a_warning() {
    let state = state([
        resource(
            "aws_eks_node_group",
            "this",
            eks_group("system", "m6i.large"),
        ),
        resource("aws_iam_role", "karpenter", json!({})),
    ]);
    let run = check(state, selecting("pool: apps"));
    assert_eq!(run.verdicts(), ["warning[unsatisfiable-node-selector]"]);
}

#[test]
fn the_configs_pools_alone_are_a_cluster_only_if_one_takes_any_pod() {
    let verdicts = |pools: &str| {
        let sandbox = sandbox("", selecting("pool: gpu"));
        sandbox.write(".afflint.yaml", format!("nodePools: [{pools}]"));
        sandbox.json("app.yaml").verdicts()
    };
    let gpu = "{name: gpu, labels: {pool: gpu}, taints: ['dedicated=gpu:NoSchedule']}";
    assert_eq!(verdicts(gpu), FINE);
    assert_eq!(
        verdicts(&format!("{gpu}, {{name: general}}")),
        ["warning[missing-toleration]"]
    );
}

#[test]
fn a_file_that_cannot_be_read_is_named_and_not_quoted() {
    let of_cluster = |name: &str| {
        let values = with(eks_group(name, "m6i.large"), json!({"cluster_name": name}));
        resource("aws_eks_node_group", name, values)
    };
    let whole = state([]).to_string();
    for (text, cause) in [
        (whole[..whole.len() - 9].to_owned(), "not valid JSON"),
        (whole.clone(), "no node group"),
        (
            state([of_cluster("dev"), of_cluster("prod")]).to_string(),
            "several clusters (dev",
        ),
        (
            format!(r#"{{"version": 4, "outputs": {{"key": "{SECRET}"}}}}"#),
            "terraform show -json",
        ),
        (
            format!("{{\"@level\": \"{SECRET}\"}}\n{{}}"),
            "the log of `terraform plan -json`",
        ),
        (format!("PK\x03\x04{SECRET}"), "a saved plan"),
        (
            with(plan([]), json!({"errored": true})).to_string(),
            "the plan failed",
        ),
    ] {
        let run = sandbox(text, database()).run("app.yaml --nodes pools");
        let run = run.exits(2);
        assert!(
            run.stderr.contains("pools") && run.stderr.contains(cause),
            "{}",
            run.stderr
        );
        assert!(!run.stderr.contains(SECRET), "{}", run.stderr);
    }
}
