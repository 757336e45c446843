//! Volumes that the scheduler has nothing against, and that may still keep a pod from starting.

use super::volume_conflict::RULE;
use crate::cluster::{Key, NodeSet, Running, TermKind};
use crate::diagnostic::{Finding, Impact};
use crate::lint::case::Case;
use crate::model::{Claim, HOSTNAME, SELECTED_NODE, StorageClass, ZONE, tables};
use crate::scheduler::{AdmittedWorkload, Binding, Mount};
use crate::simulation::Template;
use crate::text::{count, some_of};

const CANNOT_ATTACH: &str = "its pod may not be able to attach its disk";

pub fn check(case: &Case, findings: &mut Vec<Finding>) {
    let storage = &case.admitted.storage;
    if !case.admitted.takes_part() || storage.is_empty() {
        return;
    }
    let mut found = Vec::from_iter(scattered(case));
    found.extend(storage.mounts().find_map(|mount| left_pending(case, mount)));
    found.extend(
        storage
            .shared
            .iter()
            .filter(|mount| attaches_to_one_node(mount) && !follows_a_pod(case.admitted))
            .filter_map(|mount| {
                attached_elsewhere(case, mount).or_else(|| wanted_elsewhere(case, mount))
            }),
    );
    for finding in found {
        if findings.iter().all(|other| other.at != finding.at) {
            findings.push(finding);
        }
    }
}

fn warning(case: &Case, mount: &Mount, problem: &str, label: String) -> Finding {
    let at = case.at_mount(mount.source);
    Finding {
        is_permanent: false,
        ..case.finding(RULE, Impact::Flaw, at, problem, label)
    }
}

fn stored_claim<'a>(case: &Case<'a>, mount: &Mount) -> Option<&'a Claim> {
    let name = (case.workload().namespace.clone(), mount.claim.clone());
    Some(case.context.cluster().catalog.claims.get(&name)?)
}

/// The class of a new claim whose disk is made at once, in a zone of the provisioner's choosing.
fn binds_at_once<'a>(case: &Case, mount: &'a Mount) -> Option<&'a StorageClass> {
    let Binding::Provisioned(class) = &mount.binding else {
        return None;
    };
    let is_zonal = tables::is_block_driver(class.driver());
    if class.wait_for_first_consumer || !is_zonal || stored_claim(case, mount).is_some() {
        return None;
    }
    Some(class)
}

/// New disks may be made in different zones, or in one where the pod cannot run.
fn scattered(case: &Case) -> Option<Finding> {
    let admitted = case.admitted;
    let storage = &admitted.storage;
    let zones = case.nodes().topology(ZONE);
    let has_new_replica = (storage.existing.len() as u64) < admitted.replicas;
    let own = if has_new_replica {
        &storage.fresh[..]
    } else {
        &[]
    };
    // Each disk that may be made in several zones, with the nodes of those zones.
    let mut disks: Vec<(&Mount, &StorageClass, &NodeSet)> = Vec::new();
    for mount in storage.shared.iter().chain(own) {
        let nodes = mount.nodes.as_ref().unwrap_or(case.nodes().all());
        if let Some(class) = binds_at_once(case, mount)
            && zones.domains_among(nodes) > 1
        {
            disks.push((mount, class, nodes));
        }
    }
    let &(mount, class, nodes) = disks.first()?;
    let possible = zones.domains_among(nodes);
    let usable = zones.domains_among(&admitted.reachable);
    let label = format!(
        "class {} makes this disk at once, in any of {possible} zones",
        class.name
    );
    let finding = if disks.len() > 1 {
        let claims = some_of(disks.iter().map(|(mount, ..)| &mount.claim), 4);
        warning(
            case,
            mount,
            "its disks may be made in different zones",
            label,
        )
        .note(format!("one pod needs all of {claims}"))
    } else if (1..possible).contains(&usable) {
        warning(
            case,
            mount,
            "its disk may be made in a zone where it cannot run",
            label,
        )
        .note(format!(
            "the nodes that it may use are in {}",
            count(usable, "zone")
        ))
    } else {
        return None;
    };
    Some(finding.help("use a StorageClass with volumeBindingMode: WaitForFirstConsumer"))
}

/// The provisioner has been asked for the volume, and has not made it.
fn left_pending(case: &Case, mount: &Mount) -> Option<Finding> {
    let Binding::Provisioned(class) = &mount.binding else {
        return None;
    };
    let selected = stored_claim(case, mount)?
        .metadata
        .annotations
        .get(SELECTED_NODE);
    if class.wait_for_first_consumer && selected.is_none() {
        return None;
    }
    let name = &mount.claim;
    let label = format!(
        "claim {name} is Pending, and {} has made no volume for it",
        class.driver()
    );
    let mut finding = warning(
        case,
        mount,
        "waits for a volume that may never be made",
        label,
    );
    if let Some(node) = selected {
        finding = finding.note(format!("the scheduler has chosen node {node} for it"));
    }
    finding.explains_missing_replicas = case.verdict?.shortfall.is_none();
    Some(finding.help(format!(
        "check that the provisioner runs, and read the claim's events:\n  kubectl describe pvc {name} -n {}",
        case.workload().namespace
    )))
}

/// A driver that attaches nothing does not enforce the mode.
fn attaches_to_one_node(mount: &Mount) -> bool {
    let driver = match &mount.binding {
        Binding::Bound(volume) => volume.driver(),
        Binding::Provisioned(class) => Some(class.driver()),
        _ => return false,
    };
    mount.read_write_once
        && (mount.least_attach_limit.is_some()
            || driver.is_none_or(|driver| tables::is_block_driver(driver)))
}

fn follows_a_pod(admitted: &AdmittedWorkload) -> bool {
    let mut terms = admitted.pod().terms(TermKind::RequiredAffinity);
    terms.any(|term| term.key == HOSTNAME)
}

fn how_to_share() -> String {
    format!(
        "add a required pod affinity to that workload with topologyKey {HOSTNAME}, or use ReadWriteMany storage"
    )
}

/// No pod has the disk yet, and an earlier workload of the manifests wants it too, perhaps on another node.
fn wanted_elsewhere(case: &Case, mount: &Mount) -> Option<Finding> {
    let namespace = &case.workload().namespace;
    let mut running = case
        .context
        .cluster()
        .pods
        .under(Key::claim(namespace, &mount.claim));
    let keeps_it =
        |one: &AdmittedWorkload| one.takes_part() && one.replicas > 0 && !one.workload.is_batch();
    if running.next().is_some() || !keeps_it(case.admitted) {
        return None;
    }
    let may_be_apart = |other: &AdmittedWorkload| {
        let own = &case.admitted.reachable;
        !follows_a_pod(other) && (own.len() > 1 || *own != other.reachable)
    };
    let users = case.directory.users_of(namespace, &mount.claim);
    let other = users
        .take_while(|id| *id < case.id)
        .map(|id| &case.directory.workloads[id])
        .find(|other| other.unit == case.admitted.unit && keeps_it(other) && may_be_apart(other))?;
    let label = format!(
        "ReadWriteOnce claim {} attaches to one node at a time",
        mount.claim
    );
    let finding = warning(case, mount, CANNOT_ATTACH, label).note(format!(
        "{} uses it too, and nothing keeps the two on one node",
        other.workload.title()
    ));
    Some(finding.help(how_to_share()))
}

/// Another workload's pod has the disk attached, and nothing sends this one to the same node.
fn attached_elsewhere(case: &Case, mount: &Mount) -> Option<Finding> {
    let stays_put = matches!(
        case.apply().template,
        Template::Unchanged | Template::SeemsUnchanged
    );
    if stays_put {
        return None;
    }
    let user = sole_user(case, mount)?;
    let mut others = case.admitted.reachable.clone();
    others.remove(user.node_id);
    if others.is_empty() {
        return None;
    }
    let node = &case.nodes().get(user.node_id).name;
    let label = format!(
        "ReadWriteOnce claim {} is attached to node {node}",
        mount.claim
    );
    let finding = warning(case, mount, CANNOT_ATTACH, label)
        .note(format!("{} uses it there", user.pod.workload_title()))
        .note(format!(
            "this pod may go to {}",
            count(others.len(), "other node")
        ));
    Some(finding.help(how_to_share()))
}

/// A pod of another workload that will go on using the claim, where all who use it are on one node.
fn sole_user<'a>(case: &Case<'a>, mount: &Mount) -> Option<&'a Running> {
    let namespace = &case.workload().namespace;
    let mut nodes = NodeSet::default();
    let mut user = None;
    for (id, running) in case
        .context
        .cluster()
        .pods
        .under(Key::claim(namespace, &mount.claim))
    {
        let pod = &running.pod;
        if pod.namespace != *namespace || !pod.claims.contains(&mount.claim) || !running.ready {
            continue;
        }
        nodes.insert(running.node_id);
        let is_own = case.apply().own.all().any(|own| own == id);
        if !is_own && !pod.is_passing() && !gives_it_up(case, running, mount) {
            user = Some(running);
        }
    }
    if nodes.len() == 1 { user } else { None }
}

/// The manifests hold the pod's workload, and it no longer runs with the claim.
fn gives_it_up(case: &Case, running: &Running, mount: &Mount) -> bool {
    let (kind, name) = running.pod.workload_kind_and_name();
    case.directory.workloads.iter().any(|other| {
        let workload = &other.workload;
        let is_its = workload.kind == kind
            && workload.name == name
            && workload.namespace == running.pod.namespace;
        is_its && (other.is_idle() || other.storage.mounts().all(|own| own.claim != mount.claim))
    })
}
