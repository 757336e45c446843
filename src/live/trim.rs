//! Cuts an object to the fields that bear on scheduling. Only what is named here reaches a snapshot.

use serde_json::{Map, Value};

use crate::model::{KEPT_ANNOTATIONS, Kind};

/// What to keep of a value. In a list, it applies to each item.
enum Keep {
    All,
    Only(&'static [(&'static str, Keep)]),
    Keys(&'static [&'static str]),
    /// These fields, and of the others what the first keeps.
    With(&'static Keep, &'static [(&'static str, Keep)]),
    /// That the field is there, and nothing of what it says.
    Presence,
    /// The items of a list that pass a test once they are cut.
    Where(fn(&Value) -> bool, &'static Keep),
}

use Keep::{All, Keys, Only, Presence, Where, With};

const ANNOTATIONS: Keep = Keys(KEPT_ANNOTATIONS);
const NAME: Keep = Only(&[("name", All), ("namespace", All)]);
const LABELLED: Keep = Only(&[
    ("name", All),
    ("namespace", All),
    ("labels", All),
    ("annotations", ANNOTATIONS),
]);
const ANNOTATED: Keep = Only(&[
    ("name", All),
    ("namespace", All),
    ("annotations", ANNOTATIONS),
]);
const PHASE: Keep = Keys(&["phase"]);
const TAINTS: Keep = Keys(&["key", "value", "effect"]);
const RESOURCES: Keep = Keys(&["requests", "limits"]);

const NODE: Keep = Only(&[
    ("metadata", LABELLED),
    ("spec", Only(&[("taints", TAINTS), ("unschedulable", All)])),
    (
        "status",
        Only(&[
            ("allocatable", All),
            ("capacity", All),
            ("nodeInfo", Keys(&["kubeletVersion"])),
        ]),
    ),
]);

const CONTAINER: Keep = Only(&[
    ("name", All),
    ("resources", RESOURCES),
    ("restartPolicy", All),
    (
        "ports",
        Keys(&["containerPort", "hostPort", "hostIP", "protocol"]),
    ),
]);

const CLAIM_SPEC: Keep = Keys(&[
    "accessModes",
    "storageClassName",
    "volumeName",
    "volumeMode",
    "selector",
    "resources",
]);

const POD_VOLUME: Keep = Only(&[
    ("name", All),
    ("persistentVolumeClaim", All),
    (
        "ephemeral",
        Only(&[("volumeClaimTemplate", Only(&[("spec", CLAIM_SPEC)]))]),
    ),
    ("gcePersistentDisk", Keys(&["pdName", "readOnly"])),
    ("awsElasticBlockStore", Keys(&["volumeID", "readOnly"])),
    ("iscsi", Keys(&["iqn", "readOnly"])),
    // The monitors are addresses, and without them two disks of one name cannot be told apart.
    ("rbd", Keys(&["image", "pool", "monitors", "readOnly"])),
]);

const POD_SPEC: Keep = Only(&[
    ("nodeName", All),
    ("nodeSelector", All),
    ("affinity", All),
    ("tolerations", All),
    ("topologySpreadConstraints", All),
    ("containers", CONTAINER),
    ("initContainers", CONTAINER),
    ("resources", RESOURCES),
    ("overhead", All),
    ("hostNetwork", All),
    ("volumes", Where(has_a_source, &POD_VOLUME)),
    ("priority", All),
    ("priorityClassName", All),
    ("preemptionPolicy", All),
    ("runtimeClassName", All),
    ("schedulerName", All),
    ("schedulingGates", All),
    ("resourceClaims", Keys(&["name"])),
    ("os", All),
    ("restartPolicy", All),
    ("activeDeadlineSeconds", All),
]);

const SECURITY_CONTEXT: Keep = Only(&[
    ("allowPrivilegeEscalation", All),
    ("appArmorProfile", Keys(&["type"])),
    ("capabilities", All),
    ("privileged", All),
    ("procMount", All),
    ("runAsNonRoot", All),
    ("runAsUser", All),
    ("seLinuxOptions", Keys(&["type", "user", "role"])),
    ("seccompProfile", Keys(&["type"])),
    ("sysctls", Keys(&["name"])),
    ("windowsOptions", Keys(&["hostProcess"])),
]);

const TEMPLATE_CONTAINER: Keep = With(&CONTAINER, &[("securityContext", SECURITY_CONTEXT)]);
const TEMPLATE_VOLUME: Keep = With(&POD_VOLUME, &[("hostPath", Presence)]);

/// The pods of a template have yet to pass admission, which reads more than the scheduler does.
const TEMPLATE_SPEC: Keep = With(
    &POD_SPEC,
    &[
        ("containers", TEMPLATE_CONTAINER),
        ("initContainers", TEMPLATE_CONTAINER),
        ("volumes", Where(has_a_source, &TEMPLATE_VOLUME)),
        ("hostIPC", All),
        ("hostPID", All),
        ("hostUsers", All),
        ("securityContext", SECURITY_CONTEXT),
        ("serviceAccountName", All),
    ],
);

fn has_a_source(volume: &Value) -> bool {
    volume.as_object().is_some_and(|fields| fields.len() > 1)
}

const OWNERS: Keep = Keys(&["kind", "name", "controller"]);

const POD_METADATA: Keep = Only(&[
    ("name", All),
    ("namespace", All),
    ("labels", All),
    ("ownerReferences", OWNERS),
    ("creationTimestamp", All),
    ("deletionTimestamp", All),
]);

const CONDITION: Keep = Keys(&["type", "status"]);

const POD_CONDITION: Keep = Keys(&["type", "status", "reason"]);

const CONTAINER_STATUS: Keep = Only(&[
    ("name", All),
    ("allocatedResources", All),
    ("resources", Keys(&["requests"])),
]);

const POD_STATUS: Keep = Only(&[
    ("phase", All),
    ("startTime", All),
    (
        "conditions",
        Where(
            |one| one["type"] == "Ready" || one["type"] == "PodResizePending",
            &POD_CONDITION,
        ),
    ),
    ("resize", All),
    ("containerStatuses", CONTAINER_STATUS),
    ("initContainerStatuses", CONTAINER_STATUS),
]);

const CONTROLLER_SPEC: Keep = Only(&[
    ("replicas", All),
    ("selector", All),
    (
        "template",
        Only(&[("metadata", Keys(&["labels"])), ("spec", TEMPLATE_SPEC)]),
    ),
    ("strategy", All),
    ("updateStrategy", All),
    ("paused", All),
    ("podManagementPolicy", All),
    ("serviceName", All),
    ("ordinals", All),
    (
        "volumeClaimTemplates",
        Only(&[("metadata", LABELLED), ("spec", CLAIM_SPEC)]),
    ),
    ("parallelism", All),
    ("completions", All),
    ("completionMode", All),
    ("suspend", All),
    ("managedBy", All),
]);

const CONTROLLER_STATUS: Keep = Only(&[
    ("updateRevision", All),
    (
        "conditions",
        Where(
            |one| one["type"] == "Complete" || one["type"] == "Failed",
            &CONDITION,
        ),
    ),
]);

const CONTROLLER: Keep = Only(&[
    (
        "metadata",
        Only(&[
            ("name", All),
            ("namespace", All),
            ("labels", All),
            ("annotations", ANNOTATIONS),
            ("ownerReferences", OWNERS),
        ]),
    ),
    ("spec", CONTROLLER_SPEC),
    ("status", CONTROLLER_STATUS),
]);

const VOLUME_SPEC: Keep = Only(&[
    ("capacity", All),
    ("accessModes", All),
    ("storageClassName", All),
    ("volumeMode", All),
    ("claimRef", NAME),
    ("nodeAffinity", All),
    ("csi", Keys(&["driver"])),
    ("local", Presence),
    ("hostPath", Presence),
    ("nfs", Presence),
]);

const POOL_TEMPLATE: Keep = Only(&[
    ("metadata", Keys(&["labels"])),
    (
        "spec",
        Only(&[
            ("requirements", All),
            ("taints", TAINTS),
            ("nodeClassRef", All),
        ]),
    ),
]);

/// Its user data, which may hold secrets, is left out.
const NODE_CLASS: Keep = Only(&[
    ("metadata", NAME),
    (
        "spec",
        Only(&[
            (
                "kubelet",
                Keys(&[
                    "maxPods",
                    "podsPerCore",
                    "kubeReserved",
                    "systemReserved",
                    "evictionHard",
                ]),
            ),
            ("subnetSelectorTerms", Keys(&["id", "tags"])),
            ("amiFamily", All),
            ("amiSelectorTerms", Keys(&["alias"])),
            (
                "blockDeviceMappings",
                Only(&[
                    ("deviceName", All),
                    ("rootVolume", All),
                    ("ebs", Keys(&["volumeSize"])),
                ]),
            ),
            ("instanceStorePolicy", All),
            ("maxPods", All),
            ("osDiskSizeGB", All),
            ("ephemeralStorage", Keys(&["size"])),
        ]),
    ),
    ("status", Only(&[("subnets", Keys(&["zone"]))])),
]);

fn fields_of(kind: Kind) -> Keep {
    match kind {
        Kind::Node => NODE,
        Kind::Pod => Only(&[
            ("metadata", POD_METADATA),
            ("spec", POD_SPEC),
            ("status", POD_STATUS),
        ]),
        Kind::Namespace => Only(&[("metadata", LABELLED)]),
        Kind::PersistentVolume => Only(&[
            ("metadata", LABELLED),
            ("spec", VOLUME_SPEC),
            ("status", PHASE),
        ]),
        Kind::PersistentVolumeClaim => Only(&[
            ("metadata", ANNOTATED),
            ("spec", CLAIM_SPEC),
            ("status", PHASE),
        ]),
        Kind::StorageClass => Only(&[
            ("metadata", ANNOTATED),
            ("provisioner", All),
            ("volumeBindingMode", All),
            ("allowedTopologies", All),
        ]),
        Kind::RuntimeClass => Only(&[("metadata", NAME), ("scheduling", All), ("overhead", All)]),
        Kind::PriorityClass => Only(&[
            ("metadata", NAME),
            ("value", All),
            ("globalDefault", All),
            ("preemptionPolicy", All),
        ]),
        Kind::ServiceAccount => Only(&[("metadata", NAME)]),
        Kind::LimitRange => Only(&[("metadata", NAME), ("spec", All)]),
        Kind::NodePool => Only(&[
            ("metadata", NAME),
            (
                "spec",
                Only(&[
                    ("template", POOL_TEMPLATE),
                    ("limits", All),
                    ("replicas", All),
                    ("weight", All),
                ]),
            ),
        ]),
        Kind::EC2NodeClass | Kind::AKSNodeClass | Kind::NodeClass => NODE_CLASS,
        Kind::CSINode => Only(&[
            ("metadata", NAME),
            ("spec", Only(&[("drivers", Keys(&["name", "allocatable"]))])),
        ]),
        Kind::DeviceClass => Only(&[
            ("metadata", NAME),
            ("spec", Keys(&["extendedResourceName"])),
        ]),
        Kind::ResourceQuota => Only(&[
            ("metadata", NAME),
            ("spec", All),
            ("status", Keys(&["used"])),
        ]),
        Kind::PodDisruptionBudget => Only(&[
            ("metadata", NAME),
            ("spec", All),
            (
                "status",
                Keys(&[
                    "disruptionsAllowed",
                    "currentHealthy",
                    "desiredHealthy",
                    "expectedPods",
                ]),
            ),
        ]),
        Kind::HorizontalPodAutoscaler => Only(&[
            ("metadata", NAME),
            (
                "spec",
                Keys(&["scaleTargetRef", "minReplicas", "maxReplicas"]),
            ),
        ]),
        Kind::Deployment | Kind::ReplicaSet | Kind::StatefulSet | Kind::DaemonSet | Kind::Job => {
            CONTROLLER
        }
        Kind::CSIDriver
        | Kind::ResourceClaimTemplate
        | Kind::Service
        | Kind::ScaledObject
        | Kind::CustomResourceDefinition => Only(&[]),
    }
}

/// A container's status tells nothing new unless it is being resized.
fn drop_settled_statuses(pod: &mut Value) {
    for (statuses, containers) in [
        ("containerStatuses", "containers"),
        ("initContainerStatuses", "initContainers"),
    ] {
        let Some(Value::Array(mut kept)) = pod
            .pointer_mut(&format!("/status/{statuses}"))
            .map(Value::take)
        else {
            continue;
        };
        kept.retain(|status| {
            let mut containers = pod["spec"][containers].as_array().into_iter().flatten();
            let container = containers.find(|container| container["name"] == status["name"]);
            let written = container.map_or(
                &Value::Null,
                |container| &container["resources"]["requests"],
            );
            let held = [
                &status["resources"]["requests"],
                &status["allocatedResources"],
            ];
            held.into_iter()
                .any(|held| !held.is_null() && held != written)
        });
        pod["status"][statuses] = kept.into();
    }
}

pub fn trim(kind: Kind, mut object: Value) -> Map<String, Value> {
    if kind == Kind::Pod {
        drop_settled_statuses(&mut object);
    }
    match cut(object, &fields_of(kind)) {
        Some(Value::Object(fields)) => fields,
        _ => Map::new(),
    }
}

/// `None` where nothing is left. A value kept whole stays even if empty: `{}` is a selector that matches everything.
fn cut(value: Value, keep: &Keep) -> Option<Value> {
    let filled = |fields: Map<_, _>| (!fields.is_empty()).then_some(Value::Object(fields));
    match (value, keep) {
        (Value::Null, _) => None,
        (value, All) => Some(value),
        (_, Presence) => Some(Value::Object(Map::new())),
        (Value::Array(items), keep) => {
            let items: Vec<_> = items
                .into_iter()
                .filter_map(|item| cut(item, keep))
                .collect();
            (!items.is_empty()).then_some(Value::Array(items))
        }
        (value, Where(wanted, keep)) => cut(value, keep).filter(wanted),
        (Value::Object(mut fields), Keys(keys)) => filled(
            keys.iter()
                .filter_map(|key| fields.remove_entry(*key))
                .collect(),
        ),
        (Value::Object(mut fields), Only(kept)) => {
            let field = |(key, keep): &(&str, Keep)| {
                Some(((*key).to_owned(), cut(fields.remove(*key)?, keep)?))
            };
            filled(kept.iter().filter_map(field).collect())
        }
        (Value::Object(mut fields), With(base, more)) => {
            let mut kept = Map::new();
            for (key, keep) in *more {
                let value = fields.remove(*key).and_then(|value| cut(value, keep));
                kept.extend(value.map(|value| ((*key).to_owned(), value)));
            }
            if let Some(Value::Object(others)) = cut(Value::Object(fields), base) {
                kept.extend(others);
            }
            filled(kept)
        }
        (_, Keys(_) | Only(_) | With(..)) => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::{
        ClaimSpec, Container, PodSpec, PodVolume, Port, Resources, VolumeSpec, read_fields,
    };

    fn child<'a>(keep: &'a Keep, key: &str) -> Option<&'a Keep> {
        match keep {
            All => Some(&All),
            Only(fields) => fields
                .iter()
                .find(|(name, _)| *name == key)
                .map(|(_, keep)| keep),
            Keys(keys) => keys.contains(&key).then_some(&All),
            Where(_, keep) | With(keep, _) => child(keep, key),
            Presence => None,
        }
    }

    #[test]
    fn a_snapshot_keeps_every_field_that_the_model_reads_but_the_image() {
        let types = [
            (&POD_SPEC, read_fields::<PodSpec>()),
            (&CONTAINER, read_fields::<Container>()),
            (child(&CONTAINER, "ports").unwrap(), read_fields::<Port>()),
            (&RESOURCES, read_fields::<Resources>()),
            (&POD_VOLUME, read_fields::<PodVolume>()),
            (&CLAIM_SPEC, read_fields::<ClaimSpec>()),
            (&VOLUME_SPEC, read_fields::<VolumeSpec>()),
        ];
        let dropped = types
            .into_iter()
            .flat_map(|(keep, fields)| fields.iter().filter(|key| child(keep, key).is_none()));
        assert_eq!(dropped.collect::<Vec<_>>(), [&"image"]);
    }

    #[test]
    fn a_container_keeps_its_status_only_while_it_is_resized() {
        let container = |name, cpu| json!({"name": name, "resources": {"requests": {"cpu": cpu}}});
        let pod = json!({
            "spec": {"containers": [container("settled", "1"), container("growing", "4")]},
            "status": {"containerStatuses": [container("settled", "1"), container("growing", "2")]},
        });
        assert_eq!(
            trim(Kind::Pod, pod)["status"],
            json!({"containerStatuses": [container("growing", "2")]})
        );
    }

    #[test]
    fn every_kind_of_disk_reads_the_same_once_cut() {
        let spec = json!({"volumes": [
            {"gcePersistentDisk": {"pdName": "a", "readOnly": true}, "name": "gce"},
            {"awsElasticBlockStore": {"volumeID": "b"}, "name": "ebs"},
            {"iscsi": {"iqn": "c", "readOnly": true}, "name": "iscsi"},
            {"rbd": {"image": "d", "pool": "kube", "monitors": ["ceph:6789"], "readOnly": true}, "name": "rbd"},
        ]});
        let read = |spec: Value| serde_json::from_value::<PodSpec>(spec).unwrap();
        assert_eq!(read(cut(spec.clone(), &POD_SPEC).unwrap()), read(spec));
    }
}
