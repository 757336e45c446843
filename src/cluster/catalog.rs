//! The objects that pods refer to or are changed by, from a snapshot or from manifests.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::chain;
use rustc_hash::FxHashMap;

use super::budget_index::BudgetIndex;
use super::node_groups::NodeGroups;
use super::{Key, Name, Pod, Postings, in_namespace};
use crate::model::{
    Autoscaler, Claim, CsiNode, DeviceClass, Kind, LimitRange, Metadata, NodeClass, Object,
    PodDisruptionBudget, Pool, PriorityClass, ResourceClaimTemplate, ResourceQuota, RuntimeClass,
    Service, StorageClass, Volume, Workload,
};
use crate::text::Str;

#[derive(Clone, Default)]
pub struct Catalog {
    pub namespaces: FxHashMap<Str, Arc<Metadata>>,
    pub volumes: BTreeMap<Str, Arc<Volume>>,
    pub claims: BTreeMap<Name, Arc<Claim>>,
    pub storage_classes: BTreeMap<Str, Arc<StorageClass>>,
    pub runtime_classes: BTreeMap<Str, Arc<RuntimeClass>>,
    pub priority_classes: BTreeMap<Str, Arc<PriorityClass>>,
    pub limit_ranges: BTreeMap<Name, Arc<LimitRange>>,
    pub service_accounts: BTreeMap<Name, Arc<Metadata>>,
    pub pools: BTreeMap<Str, Arc<Pool>>,
    pub node_groups: NodeGroups,
    pub node_classes: BTreeMap<(Kind, Str), Arc<NodeClass>>,
    pub csi_nodes: BTreeMap<Str, Arc<CsiNode>>,
    pub csi_drivers: BTreeSet<Str>,
    pub device_classes: BTreeMap<Str, Arc<DeviceClass>>,
    pub resource_claim_templates: BTreeMap<Name, Arc<ResourceClaimTemplate>>,
    pub quotas: BTreeMap<Name, Arc<ResourceQuota>>,
    pub disruption_budgets: BTreeMap<Name, Arc<PodDisruptionBudget>>,
    /// What CustomResourceDefinitions serve.
    pub api_versions: BTreeSet<Str>,
    budget_index: BudgetIndex,
    autoscalers: BTreeMap<Name, Arc<Autoscaler>>,
    /// The same, by the kind, namespace and name of what they scale.
    autoscalers_by_target: FxHashMap<[Str; 3], Arc<Autoscaler>>,
    /// The volume that names each claim.
    reserved: FxHashMap<Name, Str>,
    services: Vec<Arc<Service>>,
    services_by_label: Postings,
}

impl Catalog {
    pub fn put(&mut self, object: &Object) {
        match object {
            Object::Namespace(one) => drop(self.namespaces.insert(one.name.clone(), one.clone())),
            Object::Volume(one) => self.put_volume(one),
            Object::Claim(one) => put(
                &mut self.claims,
                full_name(&one.metadata.namespace, &one.metadata.name),
                one,
            ),
            Object::StorageClass(one) => put(&mut self.storage_classes, one.name.clone(), one),
            Object::RuntimeClass(one) => put(&mut self.runtime_classes, one.name.clone(), one),
            Object::PriorityClass(one) => put(&mut self.priority_classes, one.name.clone(), one),
            Object::LimitRange(one) => put(
                &mut self.limit_ranges,
                full_name(&one.namespace, &one.name),
                one,
            ),
            Object::ServiceAccount(one) => put(
                &mut self.service_accounts,
                full_name(&one.namespace, &one.name),
                one,
            ),
            Object::Pool(one) => put(&mut self.pools, one.name.clone(), one),
            Object::NodeClass(one) => {
                put(&mut self.node_classes, (one.kind, one.name.clone()), one)
            }
            Object::Definition(one) => self.api_versions.extend(one.api_versions()),
            Object::CsiNode(one) => put(&mut self.csi_nodes, one.name.clone(), one),
            Object::CsiDriver(one) => drop(self.csi_drivers.insert(one.clone())),
            Object::DeviceClass(one) => put(&mut self.device_classes, one.name.clone(), one),
            Object::ResourceClaimTemplate(one) => put(
                &mut self.resource_claim_templates,
                full_name(&one.namespace, &one.name),
                one,
            ),
            Object::Service(one) => self.put_service(one),
            Object::Quota(one) => put(&mut self.quotas, full_name(&one.namespace, &one.name), one),
            Object::DisruptionBudget(one) => self.put_budget(one),
            Object::Autoscaler(one) => self.put_autoscaler(one),
            Object::Node(_)
            | Object::Pod(_)
            | Object::Controller(_)
            | Object::List(_)
            | Object::Unknown(_) => {}
        }
    }

    fn put_volume(&mut self, volume: &Arc<Volume>) {
        self.remove_volume(&volume.name);
        if !volume.spent
            && let Some(claim) = &volume.spec.claim_ref
        {
            self.reserved.insert(
                full_name(&claim.namespace, &claim.name),
                volume.name.clone(),
            );
        }
        put(&mut self.volumes, volume.name.clone(), volume);
    }

    fn remove_volume(&mut self, name: &str) {
        if let Some(volume) = self.volumes.remove(name)
            && let Some(claim) = &volume.spec.claim_ref
        {
            let claim = full_name(&claim.namespace, &claim.name);
            if self.reserved.get(&claim) == Some(&volume.name) {
                self.reserved.remove(&claim);
            }
        }
    }

    fn put_budget(&mut self, budget: &Arc<PodDisruptionBudget>) {
        self.remove(Kind::PodDisruptionBudget, &budget.namespace, &budget.name);
        self.budget_index.insert(budget);
        let name = full_name(&budget.namespace, &budget.name);
        put(&mut self.disruption_budgets, name, budget);
    }

    fn put_autoscaler(&mut self, autoscaler: &Arc<Autoscaler>) {
        let name = full_name(&autoscaler.namespace, &autoscaler.name);
        self.remove(Kind::HorizontalPodAutoscaler, &name.0, &name.1);
        self.autoscalers_by_target
            .insert(target_of(autoscaler), autoscaler.clone());
        put(&mut self.autoscalers, name, autoscaler);
    }

    fn put_service(&mut self, service: &Arc<Service>) {
        let keys = service
            .selector
            .iter()
            .map(|(key, value)| Key::label(key, value).within(Some(&service.namespace)));
        let rarest = keys.min_by_key(|key| self.services_by_label.get(*key).len());
        self.services_by_label
            .insert(rarest, self.services.len() as u32);
        self.services.push(service.clone());
    }

    pub(super) fn remove(&mut self, kind: Kind, namespace: &str, name: &str) {
        let full_name = (namespace.into(), name.into());
        match kind {
            Kind::Namespace => drop(self.namespaces.remove(name)),
            Kind::PersistentVolume => self.remove_volume(name),
            Kind::PersistentVolumeClaim => drop(self.claims.remove(&full_name)),
            Kind::StorageClass => drop(self.storage_classes.remove(name)),
            Kind::RuntimeClass => drop(self.runtime_classes.remove(name)),
            Kind::PriorityClass => drop(self.priority_classes.remove(name)),
            Kind::LimitRange => drop(self.limit_ranges.remove(&full_name)),
            Kind::ServiceAccount => drop(self.service_accounts.remove(&full_name)),
            Kind::NodePool => drop(self.pools.remove(name)),
            Kind::EC2NodeClass | Kind::AKSNodeClass | Kind::NodeClass => {
                drop(self.node_classes.remove(&(kind, name.into())))
            }
            Kind::CSINode => drop(self.csi_nodes.remove(name)),
            Kind::CSIDriver => drop(self.csi_drivers.remove(name)),
            Kind::DeviceClass => drop(self.device_classes.remove(name)),
            Kind::ResourceClaimTemplate => drop(self.resource_claim_templates.remove(&full_name)),
            Kind::ResourceQuota => drop(self.quotas.remove(&full_name)),
            Kind::PodDisruptionBudget => {
                if let Some(budget) = self.disruption_budgets.remove(&full_name) {
                    self.budget_index.remove(&budget);
                }
            }
            Kind::HorizontalPodAutoscaler => {
                if let Some(autoscaler) = self.autoscalers.remove(&full_name) {
                    self.autoscalers_by_target.remove(&target_of(&autoscaler));
                }
            }
            Kind::Node
            | Kind::Pod
            | Kind::Service
            | Kind::ScaledObject
            | Kind::CustomResourceDefinition
            | Kind::Deployment
            | Kind::ReplicaSet
            | Kind::StatefulSet
            | Kind::DaemonSet
            | Kind::Job => {}
        }
    }

    /// The namespace is empty for the kinds that have none.
    pub fn names(&self, kind: Kind) -> Box<dyn Iterator<Item = Name> + '_> {
        fn global<'a>(
            names: impl Iterator<Item = &'a Str> + 'a,
        ) -> Box<dyn Iterator<Item = Name> + 'a> {
            Box::new(names.map(|name| (Str::default(), name.clone())))
        }
        match kind {
            Kind::Namespace => global(self.namespaces.keys()),
            Kind::PersistentVolume => global(self.volumes.keys()),
            Kind::PersistentVolumeClaim => Box::new(self.claims.keys().cloned()),
            Kind::StorageClass => global(self.storage_classes.keys()),
            Kind::RuntimeClass => global(self.runtime_classes.keys()),
            Kind::PriorityClass => global(self.priority_classes.keys()),
            Kind::LimitRange => Box::new(self.limit_ranges.keys().cloned()),
            Kind::ServiceAccount => Box::new(self.service_accounts.keys().cloned()),
            Kind::NodePool => global(self.pools.keys()),
            Kind::EC2NodeClass | Kind::AKSNodeClass | Kind::NodeClass => {
                let of_kind = self
                    .node_classes
                    .values()
                    .filter(move |one| one.kind == kind);
                global(of_kind.map(|one| &one.name))
            }
            Kind::CSINode => global(self.csi_nodes.keys()),
            Kind::CSIDriver => global(self.csi_drivers.iter()),
            Kind::DeviceClass => global(self.device_classes.keys()),
            Kind::ResourceClaimTemplate => Box::new(self.resource_claim_templates.keys().cloned()),
            Kind::ResourceQuota => Box::new(self.quotas.keys().cloned()),
            Kind::PodDisruptionBudget => Box::new(self.disruption_budgets.keys().cloned()),
            Kind::HorizontalPodAutoscaler => Box::new(self.autoscalers.keys().cloned()),
            Kind::Node
            | Kind::Pod
            | Kind::Service
            | Kind::ScaledObject
            | Kind::CustomResourceDefinition
            | Kind::Deployment
            | Kind::ReplicaSet
            | Kind::StatefulSet
            | Kind::DaemonSet
            | Kind::Job => Box::new(std::iter::empty()),
        }
    }

    /// All but the Services, which no snapshot holds.
    pub fn objects(&self) -> Vec<Object> {
        fn each<'a, T: Clone + 'a>(
            kept: impl Iterator<Item = &'a T>,
            object: fn(T) -> Object,
        ) -> impl Iterator<Item = Object> {
            kept.cloned().map(object)
        }
        chain![
            each(self.namespaces.values(), Object::Namespace),
            each(self.volumes.values(), Object::Volume),
            each(self.claims.values(), Object::Claim),
            each(self.storage_classes.values(), Object::StorageClass),
            each(self.runtime_classes.values(), Object::RuntimeClass),
            each(self.priority_classes.values(), Object::PriorityClass),
            each(self.limit_ranges.values(), Object::LimitRange),
            each(self.service_accounts.values(), Object::ServiceAccount),
            each(self.pools.values(), Object::Pool),
            each(self.node_classes.values(), Object::NodeClass),
            each(self.csi_nodes.values(), Object::CsiNode),
            each(self.csi_drivers.iter(), Object::CsiDriver),
            each(self.device_classes.values(), Object::DeviceClass),
            each(
                self.resource_claim_templates.values(),
                Object::ResourceClaimTemplate
            ),
            each(self.quotas.values(), Object::Quota),
            each(self.disruption_budgets.values(), Object::DisruptionBudget),
            each(self.autoscalers.values(), Object::Autoscaler),
        ]
        .collect()
    }

    /// Whether it has an object of the kind, in the namespace if the kind has those.
    pub(super) fn has_any(&self, kind: Kind, namespace: &Str) -> bool {
        fn any_in<T>(objects: &BTreeMap<Name, Arc<T>>, namespace: &Str) -> bool {
            in_namespace(objects, namespace).next().is_some()
        }
        match kind {
            Kind::PersistentVolumeClaim => any_in(&self.claims, namespace),
            Kind::ServiceAccount => any_in(&self.service_accounts, namespace),
            Kind::LimitRange => any_in(&self.limit_ranges, namespace),
            Kind::ResourceQuota => any_in(&self.quotas, namespace),
            Kind::PodDisruptionBudget => any_in(&self.disruption_budgets, namespace),
            _ => self.names(kind).next().is_some(),
        }
    }

    /// The HorizontalPodAutoscaler or KEDA ScaledObject that scales the workload.
    pub fn autoscaler_of(&self, workload: &Workload) -> Option<&Arc<Autoscaler>> {
        self.autoscalers_by_target.get(&[
            workload.kind.clone(),
            workload.namespace.clone(),
            workload.name.clone(),
        ])
    }

    /// The disruption budgets that select the pod for certain, by name.
    pub fn budgets_selecting(&self, pod: &Pod) -> Vec<&Arc<PodDisruptionBudget>> {
        let named = |name: &Str| {
            self.disruption_budgets
                .get(&(pod.namespace.clone(), name.clone()))
        };
        let near = self.budget_index.near(pod).filter_map(named);
        let mut budgets: Vec<_> = near
            .filter(|budget| budget.selects(&pod.labels).certain())
            .collect();
        budgets.sort_by_key(|budget| &budget.name);
        budgets
    }

    /// The CSI driver of the volume that the claim is bound to.
    pub fn driver_of(&self, namespace: &Str, claim: &Str) -> Option<&Str> {
        let claim = self.claims.get(&(namespace.clone(), claim.clone()))?;
        self.volumes.get(&claim.spec.volume_name)?.driver()
    }

    pub fn attach_limit(&self, node: &str, driver: &str) -> Option<u64> {
        self.csi_nodes
            .get(node)?
            .drivers
            .iter()
            .find(|own| own.name == driver)?
            .attach_limit()
    }

    pub fn volume_reserved_for(&self, claim: &Name) -> Option<&Arc<Volume>> {
        self.volumes.get(self.reserved.get(claim)?)
    }

    pub fn services_selecting<'a>(&'a self, pod: &'a Pod) -> impl Iterator<Item = &'a Service> {
        let keys = pod
            .labels
            .iter()
            .map(|(key, value)| Key::label(key, value).within(Some(&pod.namespace)));
        let services = keys
            .flat_map(|key| self.services_by_label.get(key))
            .map(|id| &*self.services[*id as usize]);
        services.filter(|service| {
            service.namespace == pod.namespace
                && service
                    .selector
                    .iter()
                    .all(|(key, value)| pod.labels.get(key) == Some(value))
        })
    }
}

fn put<K: Ord, T>(objects: &mut BTreeMap<K, Arc<T>>, key: K, object: &Arc<T>) {
    objects.insert(key, object.clone());
}

fn full_name(namespace: &Str, name: &Str) -> Name {
    (namespace.clone(), name.clone())
}

fn target_of(autoscaler: &Autoscaler) -> [Str; 3] {
    let target = &autoscaler.scale_target_ref;
    [
        target.kind.clone(),
        autoscaler.namespace.clone(),
        target.name.clone(),
    ]
}
