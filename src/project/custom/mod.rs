//! Custom resources to the workloads that their operators make.

mod anti_affinity;
mod argo_rollout;
mod claims;
mod group;
mod labels;
mod path;
mod resources;
mod scope;
mod table;
mod template;
pub mod unknown;

use std::sync::{Arc, LazyLock};

use memchr::memmem;

use self::scope::{Scope, slot};
pub use self::table::CustomResource;
use super::header::{Header, Reference, reference};
use super::workload;
use crate::diagnostic::Finding;
use crate::model::{Controller, OperatorSpec, Strategy, Workload};
use crate::source::Value;

const TABLE: &str = include_str!("../../../rules/tables/custom-resources.yaml");

static BUILT_IN: LazyLock<Vec<CustomResource>> =
    LazyLock::new(|| parse(TABLE).expect("the built-in table is valid"));

fn parse(table: &str) -> Result<Vec<CustomResource>, serde_yaml::Error> {
    let mut rows: serde_yaml::Value = serde_yaml::from_str(table)?;
    rows.apply_merge()?;
    serde_yaml::from_value(rows)
}

/// A configured entry replaces the built-in one.
pub fn find<'a>(
    configured: &'a [CustomResource],
    group: &str,
    kind: &str,
) -> Option<&'a CustomResource> {
    // Most runs meet none of its groups, and then need not parse it.
    let is_in_table = group.contains('.')
        && memmem::find(TABLE.as_bytes(), format!("group: {group}").as_bytes()).is_some();
    let built_in = if is_in_table { &BUILT_IN[..] } else { &[] };
    let row_of = |kind: &str| {
        let mut rows = configured.iter().chain(built_in);
        rows.find(|row| row.kind == kind && row.group == group)
    };
    row_of(kind).or_else(|| row_of("*"))
}

impl CustomResource {
    pub(super) fn workload_ref(&self, object: &Value) -> Option<Reference> {
        Scope::of_object(object)
            .get(self.workload_ref.as_ref()?)
            .map(reference)
    }

    pub(super) fn is_managed_elsewhere(&self, object: &Value) -> bool {
        Scope::of_object(object).holds_any(&self.managed_elsewhere_when)
    }

    pub(super) fn workloads(
        &self,
        header: &Header,
        object: &Value,
        findings: &mut Vec<Finding>,
    ) -> Vec<Arc<Workload>> {
        let root = Scope::of_object(object);
        let operator = OperatorSpec {
            suspended: root.holds_any(&self.suspended_when),
            ..OperatorSpec::default()
        };
        let common = common(header, object, operator);
        let mut workloads = Vec::new();
        for group in &self.pods {
            workloads.extend(group.workloads(&common, object, findings));
        }
        if let Some(path) = &self.rollout_strategy
            && let Some(strategy) = root.place(path)
        {
            for workload in &mut workloads {
                argo_rollout::set_strategy(workload, &strategy);
            }
        }
        workloads.into_iter().map(Arc::new).collect()
    }

    /// The resource from which this one takes the fields that it leaves out, if it leaves out any.
    pub(super) fn parent_of(&self, object: &Value) -> Option<Reference> {
        let inherits = self.inherits.as_ref()?;
        let root = Scope::of_object(object);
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
        let Some(inherits) = &self.inherits else {
            return Vec::new();
        };
        let mut filled = object.clone();
        for (own, theirs) in &inherits.fields {
            let inherited = parent.and_then(|parent| Scope::of_object(parent).get(theirs));
            if let (None, Some(value)) = (Scope::of_object(object).get(own), inherited) {
                *slot(&mut filled, own.field.steps()) = value.clone();
            }
        }
        // What is wrong with either document has been reported there.
        let mut workloads = self.workloads(header, &filled, &mut Vec::new());
        for workload in workloads.iter_mut().map(Arc::make_mut) {
            if parent.is_none()
                && workload.spec.tolerations.is_empty()
                && let Controller::Operator(operator) = &mut workload.controller
            {
                let kind = &inherits.kind;
                let because =
                    format!("its {kind} is not in the input, and may give it tolerations");
                operator.unseen = Some(because.into());
                workload.opaque = true;
            }
        }
        workloads
    }
}

/// What all workloads of the resource have in common.
fn common(header: &Header, object: &Value, operator: OperatorSpec) -> Workload {
    Workload {
        controller: Controller::Operator(Box::new(operator)),
        strategy: Strategy::Unknown,
        ..workload::named(header, object)
    }
}
