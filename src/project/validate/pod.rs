//! The pod spec and its containers.

use rustc_hash::FxHashSet;

use super::affinity::{AFFINITY, SPREAD};
use super::checker::Checker;
use super::names::Syntax;
use super::resources::{AMOUNTS, CONTAINER_RESOURCES, POD_RESOURCES};
use super::selector::LABELS;
use super::shape::Shape::{self, *};
use super::shape::{Type, distinct};
use super::spot::Spot;
use super::storage::VOLUME;
use super::taint::TOLERATION;
use crate::diagnostic::{Edit, Impact, Safety, Scalar};

pub const PREEMPTION: Shape = Choice(&["PreemptLowerPriority", "Never"]);

pub static METADATA: Type = Type {
    fields: &[("labels", LABELS)],
    others: "name namespace annotations generateName creationTimestamp deletionGracePeriodSeconds deletionTimestamp \
        finalizers generation managedFields ownerReferences resourceVersion selfLink uid",
    grows: true,
    ..Type::PLAIN
};

pub static TEMPLATE: Type = Type {
    fields: &[("metadata", Object(&METADATA)), ("spec", Object(&POD_SPEC))],
    grows: true,
    ..Type::PLAIN
};

pub static POD_SPEC: Type = Type {
    fields: &[
        ("containers", List(&Object(&CONTAINER))),
        ("nodeSelector", LABELS),
        ("affinity", Object(&AFFINITY)),
        ("tolerations", List(&Object(&TOLERATION))),
        ("topologySpreadConstraints", List(&Object(&SPREAD))),
        ("volumes", List(&Object(&VOLUME))),
        ("initContainers", List(&Object(&CONTAINER))),
        ("hostNetwork", Flag),
        ("nodeName", Name(Syntax::SubdomainOrEmpty)),
        ("os", Object(&OS)),
        ("overhead", AMOUNTS),
        ("preemptionPolicy", PREEMPTION),
        ("priority", Int(i32::MIN as i64, i32::MAX as i64)),
        ("priorityClassName", Name(Syntax::SubdomainOrEmpty)),
        ("resourceClaims", List(&Object(&RESOURCE_CLAIM))),
        ("resources", Object(&POD_RESOURCES)),
        ("runtimeClassName", Name(Syntax::Subdomain)),
        ("schedulerName", Text),
        ("schedulingGates", List(&Object(&GATE))),
    ],
    required: &[],
    others: "serviceAccountName securityContext restartPolicy terminationGracePeriodSeconds imagePullSecrets \
        activeDeadlineSeconds automountServiceAccountToken dnsConfig dnsPolicy enableServiceLinks ephemeralContainers \
        evictionResponders hostAliases hostIPC hostPID hostUsers hostname hostnameOverride readinessGates \
        schedulingGroup serviceAccount setHostnameAsFQDN shareProcessNamespace subdomain workloadRef",
    grows: true,
    check: pod_spec,
};

static CONTAINER: Type = Type {
    fields: &[
        ("resources", Object(&CONTAINER_RESOURCES)),
        ("ports", List(&Object(&PORT))),
        ("restartPolicy", Text),
    ],
    others: "name image env args command volumeMounts imagePullPolicy securityContext livenessProbe readinessProbe \
        envFrom lifecycle resizePolicy restartPolicyRules startupProbe stdin stdinOnce terminationMessagePath \
        terminationMessagePolicy tty volumeDevices workingDir",
    grows: true,
    ..Type::PLAIN
};

static PORT: Type = Type {
    fields: &[
        ("containerPort", Int(1, 65535)),
        ("hostPort", Int(0, 65535)),
        ("hostIP", Text),
        ("protocol", Choice(&["", "TCP", "UDP", "SCTP"])),
    ],
    required: &["containerPort"],
    others: "name",
    grows: true,
    ..Type::PLAIN
};

static OS: Type = Type {
    fields: &[("name", Choice(&["linux", "windows"]))],
    required: &["name"],
    ..Type::PLAIN
};

static GATE: Type = Type {
    fields: &[("name", Name(Syntax::Key))],
    required: &["name"],
    ..Type::PLAIN
};

static RESOURCE_CLAIM: Type = Type {
    fields: &[
        ("name", Text),
        ("resourceClaimName", Text),
        ("resourceClaimTemplateName", Text),
    ],
    required: &["name"],
    // `source` held the other two until Kubernetes 1.31.
    others: "source",
    grows: true,
    check: one_source,
};

fn one_source(checker: &mut Checker, claim: Spot) {
    let sources = ["resourceClaimName", "resourceClaimTemplateName", "source"];
    if sources
        .iter()
        .filter(|source| claim.get(source).is_set())
        .count()
        != 1
    {
        let label =
            "a claim needs exactly one of `resourceClaimName` and `resourceClaimTemplateName`";
        checker.missing(claim.get("name"), label.into());
    }
}

fn pod_spec(checker: &mut Checker, spec: Spot) {
    distinct(
        checker,
        spec.get("topologySpreadConstraints"),
        &["topologyKey", "whenUnsatisfiable"],
    );
    null_selectors(checker, spec.get("nodeSelector"));
    gates(checker, spec);
    distinct(checker, spec.get("schedulingGates"), &["name"]);
    distinct(checker, spec.get("resourceClaims"), &["name"]);
    // Init containers run one at a time, so each may have the ports of any other container.
    let on_host = spec.get("hostNetwork").is_true();
    let mut taken = FxHashSet::default();
    spec.get("containers")
        .items()
        .for_each(|container| host_ports(checker, container, on_host, &mut taken));
    if on_host {
        spec.get("containers")
            .items()
            .for_each(|container| same_ports(checker, container));
    }
    for container in spec.get("initContainers").items() {
        host_ports(checker, container, on_host, &mut FxHashSet::default());
    }
    if !checker.is_custom_resource() {
        set_by_admission(checker, spec);
    }
}

fn null_selectors(checker: &mut Checker, selector: Spot) {
    for (key, spot) in selector.entries().filter(|(_, spot)| !spot.is_set()) {
        let label = format!(
            "`{key}` has no value, so `kubectl apply` drops it, while other tools select the empty value"
        );
        let fault = checker.report(crate::project::rules::INEFFECTIVE_CONSTRAINT, spot, label);
        fault.lower(Impact::Flaw, "an entry of `nodeSelector` may be dropped");
        fault
            .help("write the value; an empty one is \"\"")
            .fix(Safety::Unsafe, Edit::Set(Scalar::Text("".into())));
    }
}

fn gates(checker: &mut Checker, spec: Spot) {
    let node = spec.get("nodeName");
    if spec.get("schedulingGates").items().next().is_some()
        && node.text().is_some_and(|name| !name.is_empty())
    {
        let fault = checker.refuse_pods(
            node,
            "`nodeName` cannot be set while the pod has `schedulingGates`".into(),
        );
        fault.help("remove the gates, or select the node by its label kubernetes.io/hostname");
    }
}

/// The protocol, the address and the number.
type HostPort = (String, String, i64);

fn host_ports(
    checker: &mut Checker,
    container: Spot,
    on_host: bool,
    taken: &mut FxHashSet<HostPort>,
) {
    for port in container.get("ports").items() {
        let outer = port.get("hostPort");
        let inner = port.get("containerPort");
        let is_implied = on_host && (!outer.is_set() || outer.int() == Some(0));
        let spot = if is_implied { inner } else { outer };
        let Some(number) = spot.int().filter(|number| *number > 0) else {
            continue;
        };
        let (Some(protocol), Some(address)) =
            (port.get("protocol").text(), port.get("hostIP").text())
        else {
            continue;
        };
        let protocol = if protocol.is_empty() { "TCP" } else { protocol };
        if !taken.insert((protocol.to_owned(), address.to_owned(), number)) {
            let label = format!("the pod already uses host port {number}/{protocol}");
            match is_implied {
                true => checker
                    .refuse_pods(spot, label)
                    .help("under `hostNetwork`, each containerPort is a host port"),
                false => checker
                    .refuse(spot, label)
                    .help("give each its own `hostPort`"),
            };
        }
    }
}

fn same_ports(checker: &mut Checker, container: Spot) {
    for port in container.get("ports").items() {
        let spot = port.get("hostPort");
        if let (Some(outer), Some(inner)) = (spot.int(), port.get("containerPort").int())
            && outer != 0
            && outer != inner
        {
            let fault = checker.refuse(
                spot,
                format!("under `hostNetwork`, `hostPort` must equal containerPort {inner}"),
            );
            fault.help("remove `hostPort`, or make the two equal");
        }
    }
}

/// Fields that admission copies from a class, and refuses to find set otherwise.
fn set_by_admission(checker: &mut Checker, spec: Spot) {
    let overhead = spec.get("overhead");
    let is_given = overhead.entries().next().is_some() || overhead.is_map() && checker.is_pod();
    if is_given && !spec.get("runtimeClassName").is_set() {
        let fault = checker.refuse_pods(
            overhead,
            "`overhead` comes from a RuntimeClass, and none is named".into(),
        );
        fault.help("remove `overhead`, and set `runtimeClassName` if the pod needs one");
    }
    let priority = spec.get("priority");
    let preemption = spec.get("preemptionPolicy");
    let spot = match priority.int() {
        _ if spec.get("priorityClassName").text() != Some("") => return,
        Some(number) if number != 0 => priority,
        _ if preemption.text() == Some("Never") => preemption,
        _ => return,
    };
    let fault = checker.refuse(
        spot,
        format!(
            "`{}` comes from a PriorityClass, and none is named",
            spot.name()
        ),
    );
    fault.lower(
        Impact::Flaw,
        "its pods are refused unless the default PriorityClass agrees",
    );
    fault.help("remove it, and set `priorityClassName` to a class that has this value");
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Container, PodSpec, PodVolume, Port, read_fields};

    #[test]
    fn every_field_that_the_model_reads_is_known() {
        let types = [
            (&POD_SPEC, read_fields::<PodSpec>()),
            (&CONTAINER, read_fields::<Container>()),
            (&PORT, read_fields::<Port>()),
            (&VOLUME, read_fields::<PodVolume>()),
        ];
        for (schema, fields) in types {
            for field in fields {
                assert!(schema.names().any(|name| name == *field), "{field}");
            }
        }
    }
}
