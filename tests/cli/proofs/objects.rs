//! A `World` as Kubernetes objects.

use serde_json::{Value, json};

use super::search::Bound;
use super::world::{Key, Kind, Spread, Target, Template, Term, Workload, World};
use crate::common::{self, ZONE};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

pub fn node_name(index: usize) -> String {
    format!("node-{index}")
}

/// The cluster, with `deployed` of the workloads' own pods running.
pub fn snapshot(world: &World, deployed: &[Bound]) -> String {
    let nodes = world.nodes.iter().enumerate().map(|(index, node)| {
        let mut object = common::node(&node_name(index)).label("pool", &format!("pool-{}", node.pool));
        object = object.allocatable("cpu", &node.cpu.to_string()).allocatable("pods", &node.slots.to_string());
        if let Some(zone) = node.zone {
            object = object.zone(&format!("zone-{zone}"));
        }
        if node.tainted { object.taint("reserved", "true", "NoSchedule") } else { object }.0
    });
    let others = world.running.iter().map(|(template, node)| (template, *node));
    let own = deployed.iter().map(|bound| (&world.workloads[bound.workload].pod, bound.node));
    let pods = others.chain(own).enumerate().map(|(index, (template, node))| running_pod(index, template, node));
    // A pod in kube-system shows that all pods are listed; a finished one holds nothing.
    let mut witness = running_pod(0, &Template::default(), 0);
    witness["metadata"]["namespace"] = "kube-system".into();
    witness["status"]["phase"] = "Succeeded".into();
    common::snapshot(nodes.chain(pods).chain([witness]))
}

fn running_pod(index: usize, template: &Template, node: usize) -> Value {
    let mut pod = pod_template(template);
    pod["apiVersion"] = "v1".into();
    pod["kind"] = "Pod".into();
    pod["metadata"]["name"] = format!("app-{}-{index}", template.app).into();
    pod["metadata"]["namespace"] = "default".into();
    pod["spec"]["nodeName"] = node_name(node).into();
    pod["status"] = json!({"phase": "Running"});
    pod
}

pub fn manifest(workload: &Workload) -> String {
    let name = format!("app-{}", workload.pod.app);
    let strategy = json!({"rollingUpdate": {"maxSurge": workload.surge, "maxUnavailable": workload.unavailable}});
    let mut spec = match workload.kind {
        Kind::Deployment => json!({"replicas": workload.replicas, "strategy": strategy}),
        Kind::StatefulSet => json!({"replicas": workload.replicas, "podManagementPolicy": "Parallel"}),
        Kind::DaemonSet => json!({"updateStrategy": strategy}),
    };
    spec["selector"] = json!({"matchLabels": {"app": name}});
    spec["template"] = pod_template(&workload.pod);
    let kind = format!("{:?}", workload.kind);
    format!("{:#}", json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}))
}

fn pod_template(pod: &Template) -> Value {
    let mut container = json!({"name": "main", "image": "example/main", "resources": {"requests": {"cpu": pod.cpu}}});
    if pod.host_port {
        container["ports"] = json!([{"containerPort": 80, "hostPort": 80}]);
    }
    let mut spec = json!({"containers": [container]});
    if pod.tolerant {
        spec["tolerations"] = json!([{"key": "reserved", "operator": "Exists"}]);
    }
    if let Some(pool) = pod.pool {
        spec["nodeSelector"] = json!({"pool": format!("pool-{pool}")});
    }
    if let Some(zone) = pod.avoids_zone {
        let expression = json!({"key": ZONE, "operator": "NotIn", "values": [format!("zone-{zone}")]});
        spec["affinity"]["nodeAffinity"][REQUIRED] = json!({"nodeSelectorTerms": [{"matchExpressions": [expression]}]});
    }
    for (field, terms) in [("podAffinity", &pod.affinity), ("podAntiAffinity", &pod.anti_affinity)] {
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
    let key = if term.key == Key::Host { "kubernetes.io/hostname" } else { ZONE };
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
