//! The kinds that a cluster serves. `helm template` by itself knows only groups and versions.

use crate::model::KubeVersion;

/// The API version, the first minor release to serve it, the first that no longer does, and its kinds.
/// From <https://kubernetes.io/docs/reference/using-api/deprecation-guide/>.
const SERVED: &[(&str, u16, Option<u16>, &str)] = &[
    (
        "v1",
        0,
        None,
        "ConfigMap Endpoints LimitRange Namespace Node PersistentVolume PersistentVolumeClaim Pod",
    ),
    (
        "v1",
        0,
        None,
        "ReplicationController ResourceQuota Secret Service ServiceAccount",
    ),
    (
        "admissionregistration.k8s.io/v1",
        16,
        None,
        "MutatingWebhookConfiguration ValidatingWebhookConfiguration",
    ),
    (
        "admissionregistration.k8s.io/v1",
        30,
        None,
        "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding",
    ),
    (
        "apiextensions.k8s.io/v1",
        16,
        None,
        "CustomResourceDefinition",
    ),
    ("apiregistration.k8s.io/v1", 10, None, "APIService"),
    (
        "apps/v1",
        9,
        None,
        "DaemonSet Deployment ReplicaSet StatefulSet",
    ),
    ("autoscaling/v1", 2, None, "HorizontalPodAutoscaler"),
    ("autoscaling/v2", 23, None, "HorizontalPodAutoscaler"),
    (
        "autoscaling/v2beta2",
        12,
        Some(26),
        "HorizontalPodAutoscaler",
    ),
    ("batch/v1", 2, None, "Job"),
    ("batch/v1", 21, None, "CronJob"),
    ("batch/v1beta1", 8, Some(25), "CronJob"),
    (
        "certificates.k8s.io/v1",
        19,
        None,
        "CertificateSigningRequest",
    ),
    ("coordination.k8s.io/v1", 14, None, "Lease"),
    ("discovery.k8s.io/v1", 21, None, "EndpointSlice"),
    (
        "flowcontrol.apiserver.k8s.io/v1",
        29,
        None,
        "FlowSchema PriorityLevelConfiguration",
    ),
    (
        "networking.k8s.io/v1",
        19,
        None,
        "Ingress IngressClass NetworkPolicy",
    ),
    ("node.k8s.io/v1", 20, None, "RuntimeClass"),
    ("policy/v1", 21, None, "PodDisruptionBudget"),
    (
        "policy/v1beta1",
        5,
        Some(25),
        "PodDisruptionBudget PodSecurityPolicy",
    ),
    (
        "rbac.authorization.k8s.io/v1",
        8,
        None,
        "ClusterRole ClusterRoleBinding Role RoleBinding",
    ),
    (
        "resource.k8s.io/v1",
        34,
        None,
        "DeviceClass ResourceClaim ResourceClaimTemplate ResourceSlice",
    ),
    ("scheduling.k8s.io/v1", 14, None, "PriorityClass"),
    (
        "storage.k8s.io/v1",
        18,
        None,
        "CSIDriver CSINode StorageClass VolumeAttachment",
    ),
];

/// Each as `group/version/Kind`. With no version, those of the latest release.
pub fn built_in(version: Option<KubeVersion>) -> impl Iterator<Item = String> {
    let minor = version.map_or(u16::MAX, |version| version.0);
    let served = SERVED
        .iter()
        .filter(move |(_, since, until, _)| *since <= minor && until.is_none_or(|it| minor < it));
    served.flat_map(|(api_version, .., kinds)| {
        kinds
            .split(' ')
            .map(move |kind| format!("{api_version}/{kind}"))
    })
}
