//! Custom resources to the workloads that their operators make.

mod argo_rollout;
mod group;
mod labels;
mod path;
mod scope;
mod table;

use std::sync::{Arc, LazyLock};

use self::scope::{Scope, slot};
pub use self::table::CustomResource;
use super::header::{Header, Reference, reference};
use super::workload;
use crate::diagnostic::Finding;
use crate::model::{Controller, Strategy, Workload};
use crate::source::Value;

static BUILT_IN: LazyLock<Vec<CustomResource>> = LazyLock::new(|| {
    let table = include_str!("../../../rules/tables/custom-resources.yaml");
    serde_yaml::from_str(table).expect("the built-in table is valid")
});

/// A configured entry replaces the built-in one.
pub fn find<'a>(
    configured: &'a [CustomResource],
    group: &str,
    kind: &str,
) -> Option<&'a CustomResource> {
    let built_in = if group.contains('.') {
        BUILT_IN.as_slice()
    } else {
        &[]
    };
    configured
        .iter()
        .chain(built_in)
        .find(|resource| resource.kind == kind && resource.group == group)
}

impl CustomResource {
    pub(super) fn workload_ref(&self, object: &Value) -> Option<Reference> {
        Scope::of_object(object)
            .get(self.workload_ref.as_ref()?)
            .map(reference)
    }

    pub(super) fn workloads(
        &self,
        header: &Header,
        object: &Value,
        findings: &mut Vec<Finding>,
    ) -> Vec<Arc<Workload>> {
        let root = Scope::of_object(object);
        let suspended = self
            .suspended_when
            .all()
            .iter()
            .any(|condition| root.holds(condition));
        let mut common = Workload {
            controller: Controller::Operator {
                suspended,
                needs_all_replicas: false,
            },
            ..workload::named(header, object)
        };
        common.strategy = match self
            .rollout_strategy
            .as_ref()
            .and_then(|path| root.get(path))
        {
            Some(strategy) => argo_rollout::strategy(strategy),
            None => Strategy::Unknown,
        };
        let mut workloads = Vec::new();
        for group in &self.pods {
            let scopes = match &group.each {
                Some(each) => Scope::of_items(object, each),
                None => vec![Scope::of_object(object)],
            };
            for scope in scopes.iter().filter(|scope| group.applies_to(scope)) {
                workloads.extend(
                    group
                        .workloads(common.clone(), &root, scope, findings)
                        .into_iter()
                        .map(Arc::new),
                );
            }
        }
        workloads
    }

    /// The resource from which this one takes the fields that it leaves out, if it leaves out any.
    pub(super) fn parent_of(&self, object: &Value) -> Option<Reference> {
        let (inherits, root) = (self.inherits.as_ref()?, Scope::of_object(object));
        let leaves_out_any = inherits.fields.keys().any(|own| root.get(own).is_none());
        leaves_out_any.then(|| (inherits.kind.clone(), root.text(&inherits.name)))
    }

    /// The workloads once the parent's fields are filled in. With no parent at hand, nothing about them is certain.
    pub(super) fn inherited_workloads(
        &self,
        header: &Header,
        object: &Value,
        parent: Option<&Value>,
    ) -> Vec<Arc<Workload>> {
        let mut filled = object.clone();
        for (own, theirs) in self.inherits.iter().flat_map(|inherits| &inherits.fields) {
            let inherited = parent.and_then(|parent| Scope::of_object(parent).get(theirs));
            if let (None, Some(value)) = (Scope::of_object(object).get(own), inherited) {
                *slot(&mut filled, own.0.steps()) = value.clone();
            }
        }
        // What is wrong with either document has been reported there.
        let mut workloads = self.workloads(header, &filled, &mut Vec::new());
        for workload in &mut workloads {
            let workload = Arc::make_mut(workload);
            workload.opaque |= parent.is_none() && workload.spec.tolerations.is_empty();
        }
        workloads
    }
}
