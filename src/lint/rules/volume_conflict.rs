//! Volumes that the pod's nodes cannot reach, that are too few, or that only one pod may use.

use itertools::Itertools;

use crate::cluster::NodeSet;
use crate::diagnostic::{Finding, Impact, Rule, rule};
use crate::lint::case::{Case, usable_nodes};
use crate::lint::shortfall::rivals;
use crate::model::{HOSTNAME, NodeTerm, VolumeSource, tables};
use crate::proof::Competition;
use crate::scheduler::{Binding, Mount, MountSource};
use crate::text::{count, is_placeholder, nearest, some_of};

pub const RULE: Rule = rule! {
    name: "volume-conflict",
    severity: Error,
    needs: Snapshot,
    webhook: MayDeny,
    summary: "A volume cannot be had where the pod may run",
};

fn of_class(class: &str) -> String {
    if class.is_empty() {
        "with no class".into()
    } else {
        format!("of class {class}")
    }
}

/// "claim data is bound to pv-a (zone=a)".
fn whereabouts(mount: &Mount) -> String {
    let terms = |terms: &[NodeTerm]| terms.iter().take(3).join(" or ");
    let place = match &mount.binding {
        Binding::Bound(volume) if volume.spec.node_affinity.required.terms.is_empty() => {
            format!(
                "is bound to {}, which is labelled with its zone",
                volume.name
            )
        }
        Binding::Bound(volume) => {
            format!(
                "is bound to {} ({})",
                volume.name,
                terms(&volume.spec.node_affinity.required.terms)
            )
        }
        Binding::Provisioned(class) if class.allowed_topologies.is_empty() => {
            "is being provisioned for one node".into()
        }
        Binding::Provisioned(class) => {
            format!(
                "is made by class {} only in {}",
                class.name,
                terms(&class.allowed_topologies)
            )
        }
        Binding::Choice { class, volumes, .. } => {
            format!(
                "has {} {} to choose from",
                count(volumes.len(), "free volume"),
                of_class(class)
            )
        }
        Binding::Missing { .. } | Binding::Unknown => "is unbound".into(),
    };
    format!("claim {} {place}", mount.claim)
}

fn way_to_a_volume(case: &Case, class: &str) -> String {
    let classes = || {
        case.context
            .applied()
            .into_iter()
            .flat_map(|catalog| catalog.storage_classes.values())
    };
    let provisioning = classes()
        .filter(|one| one.provisions())
        .map(|one| &one.name)
        .sorted()
        .dedup()
        .collect_vec();
    if provisioning.is_empty() {
        return "create a volume of its size and access mode, or a StorageClass that provisions"
            .into();
    }
    let names = some_of(provisioning, 3);
    if class.is_empty() && !classes().any(|one| one.is_default) {
        return format!(
            "no StorageClass is the default: set storageClassName, or make one the default; there is {names}"
        );
    }
    format!(
        "create a volume of its size and access mode, or name a StorageClass that provisions: {names}"
    )
}

pub fn out_of_reach(case: &Case, mounts: &[Mount], among: usize) -> Finding {
    let at = mounts
        .last()
        .map_or_else(|| case.at_replicas(), |mount| case.at_mount(mount.source));

    match mounts {
        [
            Mount {
                binding: Binding::Choice { volumes, class, .. },
                claim,
                ..
            },
        ] if volumes.is_empty() => {
            let label = format!("no free volume {} suits claim {claim}", of_class(class));
            case.fault(RULE, at, label)
                .note("nothing provisions one")
                .help(way_to_a_volume(case, class))
        }
        [mount] => case
            .fault(RULE, at, format!("out of reach of {}", usable_nodes(among)))
            .note(whereabouts(mount))
            .help("let it run where the volume is, or move the data"),
        _ => {
            let mut finding = case.fault(RULE, at, "no node reaches all its volumes".into());
            finding.notes.extend(mounts.iter().take(3).map(whereabouts));
            finding.help("move the data so that its volumes are in one place")
        }
    }
}

pub fn reach(case: &Case, mount: &Mount, replicas: u64, nodes: usize, hold: u64) -> Finding {
    let label = format!(
        "this leaves {} for {}",
        count(nodes, "node"),
        count(replicas, "replica")
    );
    case.fault(RULE, case.at_mount(mount.source), label)
        .note(whereabouts(mount))
        .note(format!("there is room for {hold} there"))
        .help("make room where the volumes are, or give the replicas volumes elsewhere")
}

pub fn too_few(case: &Case, mount: &Mount, needed: u64, usable: usize) -> Finding {
    let class = if let Binding::Choice { class, .. } = &mount.binding {
        of_class(class)
    } else {
        String::new()
    };
    let label = format!(
        "needs {} {class}, has {usable} within reach",
        count(needed, "free volume")
    );
    case.fault(RULE, case.at_mount(mount.source), label)
        .help("create more volumes, or run fewer replicas")
}

pub fn sole_claim(case: &Case, mount: &Mount, user: Option<&str>) -> Finding {
    let label = format!("claim {} is ReadWriteOncePod", mount.claim);
    case.fault(RULE, case.at_mount(mount.source), label)
        .note(match user {
            Some(user) => format!("it is used by {user}"),
            None => "one pod at a time can mount it".into(),
        })
        .help("give each pod a claim of its own, as a StatefulSet's volumeClaimTemplates do")
}

pub fn disk(case: &Case, id: &str, user: Option<&str>, free: usize) -> Finding {
    let index = case
        .spec()
        .volumes
        .iter()
        .position(|volume| matches!(&volume.source, VolumeSource::Disk(disk) if disk.id == id));
    let at = case.at_mount(MountSource::Volume(index.unwrap_or(0)));
    let finding = case
        .fault(RULE, at, format!("{id} takes one pod to a node"))
        .note(format!("{} can take one", count(free, "node")))
        .help("give each pod a disk of its own");
    match user {
        Some(user) => finding.note(format!("on the rest it is used by {user}")),
        None => finding,
    }
}

pub fn together(case: &Case, mount: &Mount, group: &Competition) -> Finding {
    if mount.read_write_once_pod
        && group.available == 1
        && !matches!(mount.source, MountSource::Template(_))
    {
        return sole_claim(case, mount, Some(&rivals(group)));
    }
    let label = format!("it competes for volumes with {}", rivals(group));
    case.fault(RULE, case.at_mount(mount.source), label)
        .note(format!(
            "{} claims compete for {} free volumes",
            group.needed, group.available
        ))
        .help("create more volumes, or run fewer replicas")
}

pub fn attach_limit(
    case: &Case,
    mount: &Mount,
    per_pod: u64,
    nodes: &NodeSet,
    most: u64,
) -> Finding {
    let driver = mount.driver.clone().unwrap_or_default();
    let catalog = &case.context.cluster().catalog;
    let limits = nodes
        .iter()
        .filter_map(|node_id| catalog.attach_limit(&case.nodes().get(node_id).name, &driver));
    let label = format!("each pod needs {} of {driver}", count(per_pod, "volume"));
    case.fault(RULE, case.at_mount(mount.source), label)
        .note(format!(
            "a node attaches at most {}, which leaves room for {most} on {}",
            limits.max().unwrap_or(0),
            usable_nodes(nodes.len())
        ))
        .help("use fewer volumes, or nodes that can attach more")
}

/// Volumes that the scheduler has nothing against, and that are then never provisioned or attached.
pub fn check(case: &Case, findings: &mut Vec<Finding>) {
    let storage = &case.admitted.storage;
    if !case.admitted.takes_part() {
        return;
    }
    for mount in storage.mounts() {
        let finding = driver_on_no_node(case, mount).or_else(|| shared_disk(case, mount));
        let finding = finding.or_else(|| disk_on_several_nodes(case, mount));
        if let Some(finding) = finding
            && findings.iter().all(|other| other.at != finding.at)
        {
            findings.push(finding);
        }
    }
}

fn warning(case: &Case, mount: &Mount, problem: &str, label: String) -> Finding {
    Finding {
        is_permanent: false,
        ..case.finding(
            RULE,
            Impact::Flaw,
            case.at_mount(mount.source),
            problem,
            label,
        )
    }
}

fn driver_on_no_node(case: &Case, mount: &Mount) -> Option<Finding> {
    let driver = mount.driver.as_ref()?;
    let world = case.context.world;
    // Other provisioners need nothing on the nodes.
    let is_csi =
        driver.split('.').any(|part| part == "csi") || matches!(mount.binding, Binding::Bound(_));
    let is_installed = world.csi_drivers().contains_key(driver)
        || case
            .context
            .catalogs()
            .iter()
            .any(|catalog| catalog.csi_drivers.contains(driver));
    if !is_csi
        || is_installed
        || is_placeholder(driver)
        || world.cluster.catalog.csi_nodes.is_empty()
    {
        return None;
    }
    let mut present: Vec<_> = world
        .csi_drivers()
        .keys()
        .map(|name| name.as_str())
        .collect();
    present.sort();
    let label = format!(
        "claim {} needs the CSI driver {driver}, which runs on no node",
        mount.claim
    );
    let finding = warning(case, mount, "its volume may never be mounted", label)
        .help("install the driver, or use a StorageClass of one that the nodes have");
    Some(match nearest(driver, present.iter().copied()) {
        Some(near) => finding.note(format!("the nearest is {near}")),
        None if present.is_empty() => finding,
        None => finding.note(format!("nodes have {}", some_of(present, 3))),
    })
}

fn shared_disk(case: &Case, mount: &Mount) -> Option<Finding> {
    let Binding::Provisioned(class) = &mount.binding else {
        return None;
    };
    if !mount.read_write_many || !tables::is_block_driver(class.driver()) {
        return None;
    }
    let label = format!("claim {} is ReadWriteMany", mount.claim);
    let finding = warning(case, mount, "its volume may never be provisioned", label).note(format!(
        "class {} makes disks ({}), whose file system only one node can mount",
        class.name,
        class.driver()
    ));
    Some(finding.help("ask for ReadWriteOnce, or use a class of file storage, such as NFS"))
}

fn disk_on_several_nodes(case: &Case, mount: &Mount) -> Option<Finding> {
    let admitted = case.admitted;
    let workload = case.workload();
    let is_shared = admitted
        .storage
        .shared
        .iter()
        .any(|own| own.source == mount.source);
    let stay_together = case
        .spec()
        .affinity
        .pod_affinity
        .required
        .iter()
        .any(|term| term.topology_key == HOSTNAME);
    if !is_shared
        || !mount.read_write_once
        || matches!(mount.binding, Binding::Unknown)
        || stay_together
    {
        return None;
    }
    let nodes: NodeSet = case
        .verdict?
        .placed
        .iter()
        .map(|(node_id, _)| *node_id)
        .collect();
    // A driver that attaches nothing does not enforce the mode, as pods that are ready on several nodes show.
    let running = case.context.cluster().pods.of_workload(
        &workload.kind,
        &workload.namespace,
        &workload.name,
    );
    let serving = running.filter(|(_, one)| one.ready && one.pod.claims.contains(&mount.claim));
    if nodes.len() < 2
        || serving
            .map(|(_, one)| one.node_id)
            .collect::<NodeSet>()
            .len()
            > 1
    {
        return None;
    }
    let label = format!(
        "ReadWriteOnce claim {} attaches to one node at a time",
        mount.claim
    );
    let finding = warning(
        case,
        mount,
        "pods on all nodes but one may never start",
        label,
    )
    .note(format!("its pods land on {}", count(nodes.len(), "node")));
    Some(finding.help(
        "give each pod a claim of its own, as a StatefulSet does, or use ReadWriteMany storage",
    ))
}
