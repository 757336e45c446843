//! The kinds that are listed and watched.

use kube::core::Request;

use crate::model::Kind;

pub struct Resource {
    pub kind: Kind,
    pub plural: &'static str,
}

/// All that is listed and watched, in the order of a snapshot. The chart's ClusterRole grants exactly these.
pub static RESOURCES: &[Resource] = &[
    Resource::new(Kind::Node, "nodes"),
    Resource::new(Kind::NodePool, "nodepools"),
    Resource::new(Kind::EC2NodeClass, "ec2nodeclasses"),
    Resource::new(Kind::AKSNodeClass, "aksnodeclasses"),
    Resource::new(Kind::NodeClass, "nodeclasses"),
    Resource::new(Kind::Namespace, "namespaces"),
    Resource::new(Kind::ServiceAccount, "serviceaccounts"),
    Resource::new(Kind::LimitRange, "limitranges"),
    Resource::new(Kind::ResourceQuota, "resourcequotas"),
    Resource::new(Kind::PriorityClass, "priorityclasses"),
    Resource::new(Kind::RuntimeClass, "runtimeclasses"),
    Resource::new(Kind::StorageClass, "storageclasses"),
    Resource::new(Kind::CSINode, "csinodes"),
    Resource::new(Kind::DeviceClass, "deviceclasses"),
    Resource::new(Kind::PersistentVolume, "persistentvolumes"),
    Resource::new(Kind::PersistentVolumeClaim, "persistentvolumeclaims"),
    Resource::new(Kind::PodDisruptionBudget, "poddisruptionbudgets"),
    Resource::new(Kind::HorizontalPodAutoscaler, "horizontalpodautoscalers"),
    Resource::new(Kind::Deployment, "deployments"),
    Resource::new(Kind::ReplicaSet, "replicasets"),
    Resource::new(Kind::StatefulSet, "statefulsets"),
    Resource::new(Kind::DaemonSet, "daemonsets"),
    Resource::new(Kind::Job, "jobs"),
    Resource::new(Kind::Pod, "pods"),
];

impl Resource {
    const fn new(kind: Kind, plural: &'static str) -> Self {
        Self { kind, plural }
    }

    /// Only some clusters serve it.
    pub fn is_optional(&self) -> bool {
        matches!(
            self.kind,
            Kind::NodePool
                | Kind::EC2NodeClass
                | Kind::AKSNodeClass
                | Kind::NodeClass
                | Kind::DeviceClass
        )
    }

    /// Finished pods hold nothing, and on a busy cluster they outnumber the rest.
    pub fn field_selector(&self) -> Option<String> {
        (self.kind == Kind::Pod).then(|| "status.phase!=Succeeded,status.phase!=Failed".into())
    }

    pub fn request(&self, api_version: &str) -> Request {
        let root = if api_version.contains('/') {
            "apis"
        } else {
            "api"
        };
        Request::new(format!("/{root}/{api_version}/{}", self.plural))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn the_chart_grants_exactly_what_is_listed() {
        let chart = std::fs::read_to_string("deploy/chart/templates/rbac.yaml").unwrap();
        let rules = chart
            .split_once("\nrules:")
            .unwrap()
            .1
            .split_once("---")
            .unwrap()
            .0;
        let mut granted = BTreeSet::new();
        for rule in serde_yaml::from_str::<Vec<serde_json::Value>>(rules).unwrap() {
            for plural in rule["resources"].as_array().unwrap() {
                granted.insert(
                    [&rule["apiGroups"][0], plural].map(|name| name.as_str().unwrap().to_owned()),
                );
            }
        }
        assert_eq!(
            granted,
            RESOURCES
                .iter()
                .map(|one| [one.kind.group(), one.plural].map(str::to_owned))
                .collect()
        );
    }
}
