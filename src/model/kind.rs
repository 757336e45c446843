//! The kinds of object that bear on scheduling.

use crate::text::nearest;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kind {
    Node,
    Pod,
    Namespace,
    PersistentVolume,
    PersistentVolumeClaim,
    StorageClass,
    RuntimeClass,
    PriorityClass,
    LimitRange,
    Service,
    ServiceAccount,
    HorizontalPodAutoscaler,
    NodePool,
    EC2NodeClass,
    AKSNodeClass,
    /// That of EKS Auto Mode.
    NodeClass,
    CSINode,
    CSIDriver,
    DeviceClass,
    ResourceClaimTemplate,
    ScaledObject,
    ResourceQuota,
    PodDisruptionBudget,
    CustomResourceDefinition,
    Deployment,
    ReplicaSet,
    StatefulSet,
    DaemonSet,
    Job,
}

impl Kind {
    /// Each kind with its name and API group.
    pub const ALL: &[(Self, &str, &str)] = &[
        (Self::Node, "Node", ""),
        (Self::Pod, "Pod", ""),
        (Self::Namespace, "Namespace", ""),
        (Self::PersistentVolume, "PersistentVolume", ""),
        (Self::PersistentVolumeClaim, "PersistentVolumeClaim", ""),
        (Self::StorageClass, "StorageClass", "storage.k8s.io"),
        (Self::RuntimeClass, "RuntimeClass", "node.k8s.io"),
        (Self::PriorityClass, "PriorityClass", "scheduling.k8s.io"),
        (Self::LimitRange, "LimitRange", ""),
        (Self::Service, "Service", ""),
        (Self::ServiceAccount, "ServiceAccount", ""),
        (
            Self::HorizontalPodAutoscaler,
            "HorizontalPodAutoscaler",
            "autoscaling",
        ),
        (Self::NodePool, "NodePool", "karpenter.sh"),
        (Self::EC2NodeClass, "EC2NodeClass", "karpenter.k8s.aws"),
        (Self::AKSNodeClass, "AKSNodeClass", "karpenter.azure.com"),
        (Self::NodeClass, "NodeClass", "eks.amazonaws.com"),
        (Self::CSINode, "CSINode", "storage.k8s.io"),
        (Self::CSIDriver, "CSIDriver", "storage.k8s.io"),
        (Self::DeviceClass, "DeviceClass", "resource.k8s.io"),
        (
            Self::ResourceClaimTemplate,
            "ResourceClaimTemplate",
            "resource.k8s.io",
        ),
        (Self::ScaledObject, "ScaledObject", "keda.sh"),
        (Self::ResourceQuota, "ResourceQuota", ""),
        (Self::PodDisruptionBudget, "PodDisruptionBudget", "policy"),
        (
            Self::CustomResourceDefinition,
            "CustomResourceDefinition",
            "apiextensions.k8s.io",
        ),
        (Self::Deployment, "Deployment", "apps"),
        (Self::ReplicaSet, "ReplicaSet", "apps"),
        (Self::StatefulSet, "StatefulSet", "apps"),
        (Self::DaemonSet, "DaemonSet", "apps"),
        (Self::Job, "Job", "batch"),
    ];

    /// An empty `api_version` matches any group.
    pub fn of(api_version: &str, kind: &str) -> Option<Self> {
        let group = api_version.rsplit_once('/').map_or("", |(group, _)| group);
        let found = Self::ALL
            .iter()
            .find(|(_, name, own)| *name == kind && (api_version.is_empty() || *own == group));
        found.map(|(kind, ..)| *kind)
    }

    /// The kind that `NODE` or `Nodes` was meant to be.
    pub fn misspelt_as(api_version: &str, kind: &str) -> Option<&'static str> {
        let group = api_version.rsplit_once('/').map_or("", |(group, _)| group);
        nearest(
            kind,
            Self::ALL
                .iter()
                .filter(|(.., own)| *own == group)
                .map(|(_, name, _)| *name),
        )
    }

    pub fn name(self) -> &'static str {
        Self::ALL
            .iter()
            .find(|(kind, ..)| *kind == self)
            .map_or("", |(_, name, _)| name)
    }

    #[cfg(feature = "live")]
    pub fn group(self) -> &'static str {
        Self::ALL
            .iter()
            .find(|(kind, ..)| *kind == self)
            .map_or("", |(.., group)| group)
    }

    /// Whether it makes pods from a template.
    pub fn is_controller(self) -> bool {
        matches!(
            self,
            Self::Deployment | Self::ReplicaSet | Self::StatefulSet | Self::DaemonSet | Self::Job
        )
    }
}
