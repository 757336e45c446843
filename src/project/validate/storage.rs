//! Volumes and claims.

use super::checker::Checker;
use super::names::Syntax;
use super::pod::METADATA;
use super::resources::AMOUNTS;
use super::selector::{NODE_TERMS, SELECTOR};
use super::shape::Shape::{self, *};
use super::shape::Type;
use super::spot::Spot;
use crate::model::{Quantity, STORAGE};

const ONE_POD: &str = "ReadWriteOncePod";
const ACCESS_MODES: (&str, Shape) = (
    "accessModes",
    List(&Choice(&[
        "ReadWriteOnce",
        "ReadOnlyMany",
        "ReadWriteMany",
        ONE_POD,
    ])),
);
const CLASS: (&str, Shape) = ("storageClassName", Name(Syntax::SubdomainOrEmpty));
const MODE: (&str, Shape) = ("volumeMode", Choice(&["Filesystem", "Block"]));

pub static VOLUME: Type = Type {
    fields: &[
        ("persistentVolumeClaim", Object(&CLAIM_SOURCE)),
        ("ephemeral", Object(&EPHEMERAL)),
    ],
    others: "name configMap secret emptyDir hostPath projected awsElasticBlockStore azureDisk azureFile cephfs cinder \
        csi downwardAPI fc flexVolume flocker gcePersistentDisk gitRepo glusterfs image iscsi nfs \
        photonPersistentDisk portworxVolume quobyte rbd scaleIO storageos vsphereVolume",
    grows: true,
    ..Type::PLAIN
};

static CLAIM_SOURCE: Type = Type {
    fields: &[("claimName", Filled), ("readOnly", Flag)],
    required: &["claimName"],
    grows: true,
    ..Type::PLAIN
};

static EPHEMERAL: Type = Type {
    fields: &[("volumeClaimTemplate", Object(&CLAIM))],
    required: &["volumeClaimTemplate"],
    grows: true,
    ..Type::PLAIN
};

pub static CLAIM: Type = Type {
    fields: &[
        ("metadata", Object(&METADATA)),
        ("spec", Object(&CLAIM_SPEC)),
    ],
    others: "apiVersion kind status",
    grows: true,
    ..Type::PLAIN
};

static CLAIM_SPEC: Type = Type {
    fields: &[
        ACCESS_MODES,
        CLASS,
        MODE,
        ("resources", Object(&CLAIM_RESOURCES)),
        ("selector", Object(&SELECTOR)),
        ("volumeName", Text),
    ],
    others: "dataSource dataSourceRef volumeAttributesClassName",
    grows: true,
    check: claim,
    ..Type::PLAIN
};

static CLAIM_RESOURCES: Type = Type {
    fields: &[("requests", AMOUNTS), ("limits", AMOUNTS)],
    ..Type::PLAIN
};

pub static VOLUME_SPEC: Type = Type {
    fields: &[
        ACCESS_MODES,
        CLASS,
        MODE,
        ("capacity", AMOUNTS),
        ("nodeAffinity", Object(&VOLUME_AFFINITY)),
    ],
    others: "awsElasticBlockStore azureDisk azureFile cephfs cinder claimRef csi fc flexVolume flocker \
        gcePersistentDisk glusterfs hostPath iscsi local mountOptions nfs persistentVolumeReclaimPolicy \
        photonPersistentDisk portworxVolume quobyte rbd scaleIO storageos volumeAttributesClassName vsphereVolume",
    grows: true,
    check: volume,
    ..Type::PLAIN
};

static VOLUME_AFFINITY: Type = Type {
    fields: &[("required", Object(&NODE_TERMS))],
    required: &["required"],
    ..Type::PLAIN
};

pub static STORAGE_CLASS: Type = Type {
    fields: &[
        (
            "volumeBindingMode",
            Choice(&["Immediate", "WaitForFirstConsumer"]),
        ),
        ("allowedTopologies", List(&Object(&TOPOLOGY))),
    ],
    others: "apiVersion kind metadata allowVolumeExpansion mountOptions parameters provisioner reclaimPolicy",
    grows: true,
    ..Type::PLAIN
};

static TOPOLOGY: Type = Type {
    fields: &[("matchLabelExpressions", List(&Object(&TOPOLOGY_VALUES)))],
    ..Type::PLAIN
};

static TOPOLOGY_VALUES: Type = Type {
    fields: &[("key", Name(Syntax::Key)), ("values", List(&Text))],
    required: &["key", "values"],
    ..Type::PLAIN
};

fn access_modes(checker: &mut Checker, spec: Spot) {
    let modes = spec.get("accessModes");
    let is_one_pod = |mode: Spot| mode.text() == Some(ONE_POD);
    if modes.count() == Some(0) {
        checker.missing(modes, "`accessModes` needs at least one mode".into());
    } else if modes.items().any(is_one_pod) && !modes.items().all(is_one_pod) {
        checker.refuse(
            modes,
            format!("{ONE_POD} cannot be combined with other modes"),
        );
    }
}

fn claim(checker: &mut Checker, spec: Spot) {
    access_modes(checker, spec);
    let resources = spec.get("resources");
    let requests = resources.get("requests");
    let size = requests.get(STORAGE);
    if !size.is_set()
        && [resources, requests]
            .iter()
            .all(|parent| parent.is_map() || !parent.is_set())
    {
        let absent = [resources, requests]
            .into_iter()
            .find(|parent| !parent.is_set())
            .unwrap_or(size);
        checker.missing(absent, "a claim needs `resources.requests.storage`".into());
    } else if size.quantity() == Some(Quantity::default()) {
        checker.refuse(size, "a claim's size must be above zero".into());
    }
}

fn volume(checker: &mut Checker, spec: Spot) {
    access_modes(checker, spec);
    let affinity = spec.get("nodeAffinity");
    if spec.get("local").is_set() && !affinity.is_set() {
        checker.missing(
            affinity,
            "a `local` volume needs `nodeAffinity`, to say which node has it".into(),
        );
    }
}
