//! A `World`'s volumes and claims as Kubernetes objects.

use serde_json::{Value, json};

use super::objects::{HOSTNAME, node_name, object};
use super::world::{Storage, World};
use crate::common::ZONE;

pub fn objects(world: &World) -> Vec<Value> {
    let mut items = Vec::new();
    for workload in &world.workloads {
        let name = workload.name();
        let (mode, place) = match workload.storage {
            Storage::Zonal(zone) => ("ReadWriteMany", Some((ZONE, format!("zone-{zone}")))),
            Storage::ReadWriteOncePod => ("ReadWriteOncePod", None),
            Storage::None | Storage::Local => continue,
        };
        items.extend(bound(
            volume(&name, mode, "shared", place),
            &name,
            claim_spec(mode, "shared"),
        ));
    }
    if world
        .workloads
        .iter()
        .any(|workload| workload.storage == Storage::Local)
    {
        items.extend(local(world));
    }
    items
}

pub fn local_claim_spec() -> Value {
    claim_spec("ReadWriteOnce", "local")
}

fn local(world: &World) -> Vec<Value> {
    let mut items = vec![json!({
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": {"name": "local"},
        "provisioner": "kubernetes.io/no-provisioner",
        "volumeBindingMode": "WaitForFirstConsumer",
    })];
    for (index, node) in world.nodes.iter().enumerate() {
        let mut claims = world
            .start
            .claims
            .iter()
            .filter(|claim| claim.node == index);
        for disk in 0..node.local_volumes {
            let mut volume = volume(
                &format!("disk-{index}-{disk}"),
                "ReadWriteOnce",
                "local",
                Some((HOSTNAME, node_name(index))),
            );
            volume["spec"]["local"] = json!({"path": "/mnt/disk"});
            match claims.next() {
                Some(claim) => items.extend(bound(
                    volume,
                    &format!("data-app-{}-{}", claim.app, claim.ordinal),
                    local_claim_spec(),
                )),
                None => items.push(volume),
            }
        }
    }
    items
}

fn claim_spec(mode: &str, class: &str) -> Value {
    json!({"accessModes": [mode], "storageClassName": class, "resources": {"requests": {"storage": "1Gi"}}})
}

/// `place` is the label of the nodes that reach it.
fn volume(name: &str, mode: &str, class: &str, place: Option<(&str, String)>) -> Value {
    let mut spec =
        json!({"accessModes": [mode], "storageClassName": class, "capacity": {"storage": "1Gi"}});
    if let Some((key, value)) = place {
        let term = json!({"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]});
        spec["nodeAffinity"] = json!({"required": {"nodeSelectorTerms": [term]}});
    }
    let mut volume = object("v1", "PersistentVolume", name, spec);
    volume["status"]["phase"] = "Available".into();
    volume
}

fn bound(mut volume: Value, claim: &str, mut spec: Value) -> [Value; 2] {
    volume["spec"]["claimRef"] = json!({"namespace": "default", "name": claim});
    volume["status"]["phase"] = "Bound".into();
    spec["volumeName"] = volume["metadata"]["name"].clone();
    [volume, object("v1", "PersistentVolumeClaim", claim, spec)]
}
