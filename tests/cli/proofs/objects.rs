//! A `World` as Kubernetes objects.

use serde_json::{Value, json};

use super::random::GROWING_POOL;
use super::volumes;
use super::world::*;
use crate::common::{self, ZONE};

pub const HOSTNAME: &str = "kubernetes.io/hostname";
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

#[derive(Clone, Copy, PartialEq)]
pub enum View {
    WithControllers,
    PodsOnly,
}

pub fn node_name(index: usize) -> String {
    format!("node-{index}")
}

pub fn object(version: &str, kind: &str, name: &str, spec: Value) -> Value {
    let mut object =
        json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec});
    if !["PersistentVolume", "PriorityClass"].contains(&kind) {
        object["metadata"]["namespace"] = "default".into();
    }
    object
}

pub fn snapshot(world: &World, view: View) -> String {
    let mut items: Vec<_> = (0..world.start.nodes)
        .map(|index| node(&world.nodes[index], index))
        .collect();
    items.extend(
        world
            .start
            .pods
            .iter()
            .enumerate()
            .map(|(index, one)| pod(world, *one, index)),
    );
    // A pod in kube-system shows that all pods are listed; a finished one holds nothing.
    let mut witness = object(
        "v1",
        "Pod",
        "witness",
        json!({"containers": [{"name": "main"}]}),
    );
    witness["metadata"]["namespace"] = "kube-system".into();
    witness["status"]["phase"] = "Succeeded".into();
    items.push(witness);
    for value in [100, 200] {
        let mut class = object(
            "scheduling.k8s.io/v1",
            "PriorityClass",
            &format!("class-{value}"),
            Value::Null,
        );
        class["value"] = value.into();
        items.push(class);
    }
    items.extend(world.quota.map(quota));
    items.extend(volumes::objects(world));
    if view == View::WithControllers {
        items.extend(world.workloads.iter().flat_map(running_controllers));
    }
    common::snapshot(items)
}

/// It declares the pool that can add nodes, if there is one.
pub fn config(world: &World) -> String {
    let spare = &world.nodes[world.start.nodes..];
    let pool = spare.first().map(|node| {
        json!({
            "name": "growing",
            "labels": {"pool": format!("pool-{GROWING_POOL}")},
            "zones": Vec::from_iter(node.zone.map(|zone| format!("zone-{zone}"))),
            "taints": if node.tainted { vec!["reserved=true:NoSchedule"] } else { Vec::new() },
            "allocatable": {"cpu": node.cpu, "memory": "16Gi", "pods": node.slots},
            "maxNodes": spare.len(),
        })
    });
    json!({"nodePools": Vec::from_iter(pool)}).to_string()
}

pub fn manifest(workload: &Workload) -> String {
    format!("{:#}", controller(workload, &workload.applied))
}

fn node(node: &Node, index: usize) -> Value {
    let mut object = common::node(&node_name(index)).label("pool", &format!("pool-{}", node.pool));
    object = object
        .allocatable("cpu", &node.cpu.to_string())
        .allocatable("pods", &node.slots.to_string());
    if let Some(zone) = node.zone {
        object = object.zone(&format!("zone-{zone}"));
    }
    if node.tainted {
        object = object.taint("reserved", "true", "NoSchedule");
    }
    if node.cordoned {
        object = object.taint("node.kubernetes.io/unschedulable", "", "NoSchedule");
        object.0["spec"]["unschedulable"] = true.into();
    }
    object.0
}

fn quota(quota: Quota) -> Value {
    let hard = match quota {
        Quota::Cpu(cpu) => json!({"requests.cpu": cpu.to_string()}),
        Quota::Pods(pods) => json!({"pods": pods.to_string()}),
    };
    object("v1", "ResourceQuota", "team", json!({"hard": hard}))
}

/// Of the revision that runs.
fn hash(workload: &Workload) -> String {
    format!("5d{}", workload.applied.pod.app)
}

fn owner(kind: &str, name: &str) -> Value {
    json!([{"apiVersion": "apps/v1", "kind": kind, "name": name, "controller": true}])
}

fn pod(world: &World, one: Pod, index: usize) -> Value {
    let (workload, template) = (&world.workloads[one.app], world.template(one));
    let Value::Object(mut parts) = pod_template(workload, template) else {
        unreachable!()
    };
    let suffix = if matches!(workload.kind, Kind::StatefulSet(_)) {
        one.identity.to_string()
    } else {
        format!("x{index}")
    };
    let name = format!("{}-{suffix}", workload.name());
    let mut pod = object("v1", "Pod", &name, parts["spec"].take());
    pod["metadata"]["labels"] = parts["metadata"]["labels"].take();
    pod["spec"]["priority"] = template.priority.into();
    match workload.kind {
        Kind::Deployment => {
            pod["metadata"]["labels"]["pod-template-hash"] = hash(workload).into();
            pod["metadata"]["ownerReferences"] = owner(
                "ReplicaSet",
                &format!("{}-{}", workload.name(), hash(workload)),
            );
        }
        Kind::StatefulSet(_) | Kind::DaemonSet => {
            pod["metadata"]["labels"]["controller-revision-hash"] = hash(workload).into();
            pod["metadata"]["ownerReferences"] = owner(workload.kind_name(), &workload.name());
        }
        Kind::Bystander => {}
    }
    if workload.kind == Kind::DaemonSet {
        let field =
            json!({"key": "metadata.name", "operator": "In", "values": [node_name(one.identity)]});
        pod["spec"]["affinity"]["nodeAffinity"][REQUIRED] =
            json!({"nodeSelectorTerms": [{"matchFields": [field]}]});
    }
    if workload.storage == Storage::Local {
        pod["spec"]["volumes"] = mount(&format!("data-{name}"));
    }
    if let Some(node) = one.node {
        pod["spec"]["nodeName"] = node_name(node).into();
    }
    pod["status"]["phase"] = if one.node.is_some() {
        "Running"
    } else {
        "Pending"
    }
    .into();
    pod
}

fn running_controllers(workload: &Workload) -> Vec<Value> {
    let Some(running) = &workload.running else {
        return Vec::new();
    };
    let controller = controller(workload, running);
    if workload.kind != Kind::Deployment {
        return vec![controller];
    }
    let name = format!("{}-{}", workload.name(), hash(workload));
    let mut set = object("apps/v1", "ReplicaSet", &name, controller["spec"].clone());
    set["metadata"]["ownerReferences"] = owner("Deployment", &workload.name());
    set["spec"]["template"]["metadata"]["labels"]["pod-template-hash"] = hash(workload).into();
    vec![controller, set]
}

fn controller(workload: &Workload, written: &Spec) -> Value {
    let strategy = match written.strategy {
        Strategy::Rolling { surge, unavailable } => {
            json!({"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}})
        }
        Strategy::Recreate => json!({"type": "Recreate"}),
        Strategy::Partition(partition) => json!({"rollingUpdate": {"partition": partition}}),
    };
    let mut spec = match workload.kind {
        Kind::StatefulSet(management) => {
            json!({"replicas": written.replicas, "updateStrategy": strategy, "podManagementPolicy": format!("{management:?}")})
        }
        Kind::DaemonSet => json!({"updateStrategy": strategy}),
        _ => json!({"replicas": written.replicas, "strategy": strategy}),
    };
    spec["selector"] = json!({"matchLabels": {"app": workload.name()}});
    spec["template"] = pod_template(workload, &written.pod);
    if workload.storage == Storage::Local {
        spec["volumeClaimTemplates"] =
            json!([{"metadata": {"name": "data"}, "spec": volumes::local_claim_spec()}]);
    }
    object("apps/v1", workload.kind_name(), &workload.name(), spec)
}

fn mount(claim: &str) -> Value {
    json!([{"name": "data", "persistentVolumeClaim": {"claimName": claim}}])
}

fn pod_template(workload: &Workload, pod: &Template) -> Value {
    let mut container = json!({"name": "main", "image": format!("example/main:{}", pod.image), "resources": {"requests": {"cpu": pod.cpu}}});
    if pod.host_port {
        container["ports"] = json!([{"containerPort": 80, "hostPort": 80}]);
    }
    let mut spec = json!({"containers": [container]});
    if pod.priority > 0 {
        spec["priorityClassName"] = format!("class-{}", pod.priority).into();
    }
    if matches!(
        workload.storage,
        Storage::Zonal(_) | Storage::ReadWriteOncePod
    ) {
        spec["volumes"] = mount(&workload.name());
    }
    if pod.tolerant {
        spec["tolerations"] = json!([{"key": "reserved", "operator": "Exists"}]);
    }
    if let Some(pool) = pod.pool {
        spec["nodeSelector"] = json!({"pool": format!("pool-{pool}")});
    }
    if let Some(zone) = pod.avoids_zone {
        let expression =
            json!({"key": ZONE, "operator": "NotIn", "values": [format!("zone-{zone}")]});
        spec["affinity"]["nodeAffinity"][REQUIRED] =
            json!({"nodeSelectorTerms": [{"matchExpressions": [expression]}]});
    }
    for (field, terms) in [
        ("podAffinity", &pod.affinity),
        ("podAntiAffinity", &pod.anti_affinity),
    ] {
        if !terms.is_empty() {
            spec["affinity"][field][REQUIRED] = terms.iter().map(term).collect();
        }
    }
    if !pod.spread.is_empty() {
        spec["topologySpreadConstraints"] = pod.spread.iter().map(spread).collect();
    }
    let labels = json!({"app": format!("app-{}", pod.app), "tier": format!("tier-{}", pod.tier)});
    json!({"metadata": {"labels": labels}, "spec": spec})
}

fn term(term: &Term) -> Value {
    let labels = match term.target {
        Target::App(app) => json!({"app": format!("app-{app}")}),
        Target::Tier(tier) => json!({"tier": format!("tier-{tier}")}),
    };
    let key = if term.key == Key::Host {
        HOSTNAME
    } else {
        ZONE
    };
    let mut object = json!({"topologyKey": key, "labelSelector": {"matchLabels": labels}});
    if term.own_revision {
        object["matchLabelKeys"] = json!(["pod-template-hash"]);
    }
    object
}

fn spread(spread: &Spread) -> Value {
    let policy = |honours| if honours { "Honor" } else { "Ignore" };
    let mut object = term(&spread.term);
    object["whenUnsatisfiable"] = "DoNotSchedule".into();
    object["maxSkew"] = spread.max_skew.into();
    object["minDomains"] = spread.min_domains.into();
    object["nodeTaintsPolicy"] = policy(spread.honours_taints).into();
    object["nodeAffinityPolicy"] = policy(spread.honours_affinity).into();
    object
}
