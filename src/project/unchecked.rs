//! What makes pods and was not judged.

use super::header::Header;
use super::rules::NOT_CHECKED;
use crate::diagnostic::{Finding, Impact};
use crate::render::{self, Unchecked};
use crate::source::{Field, Value};

/// The groups of policy engines, whose objects hold patterns for pods and make none.
const POLICY_GROUPS: [&str; 3] = ["kyverno.io", "gatekeeper.sh", "kubewarden.io"];

pub fn release(
    Unchecked {
        subject,
        at,
        chart,
        cause,
        help,
    }: Unchecked,
) -> Finding {
    let chart = chart.map(|url| format!(" ({url})")).unwrap_or_default();
    let finding = Finding::new(
        NOT_CHECKED,
        Impact::Flaw,
        at,
        format!("{subject}{chart} was not checked"),
        cause,
    );
    Finding {
        workload: Some(subject.id()),
        help,
        ..finding
    }
}

/// A custom resource that holds a pod template, though no table describes its kind.
pub fn unknown_kind(header: &Header, object: &Value) -> Option<Finding> {
    let (
        group,
        Header {
            kind,
            namespace,
            name,
            ..
        },
    ) = (header.group(), header);
    let is_policy = POLICY_GROUPS
        .iter()
        .any(|policies| group.ends_with(policies));
    if !group.contains('.') || is_policy || render::is_followed(group, kind) {
        return None;
    }
    let template = pod_template(object.get("spec")?, Field::of("spec"))?;
    let headline = format!("{kind} {namespace}/{name} was not checked");
    let cause =
        format!("this is a pod template, and afflint does not know what a {kind} makes of it");
    let help = format!("describe the kind {kind} of {group} under `customResources` in the config");
    let finding = Finding::new(
        NOT_CHECKED,
        Impact::Flaw,
        header.origin.at(template),
        headline,
        cause,
    );
    Some(Finding {
        workload: Some(format!("{kind}/{namespace}/{name}")),
        ..finding.help(help)
    })
}

fn pod_template(value: &Value, field: Field) -> Option<Field> {
    for entry in value
        .entries()
        .iter()
        .filter(|entry| entry.value.text().is_none())
    {
        let (key, inner) = (entry.key.to_lowercase(), field.clone().key(&entry.key));
        let is_named_so = key.contains("template") || key.ends_with("podspec");
        let containers = entry
            .value
            .dig("spec.containers")
            .or(entry.value.get("containers"));
        if is_named_so && containers.is_some_and(|containers| !containers.items().is_empty()) {
            return Some(inner);
        }
        if let Some(found) = pod_template(&entry.value, inner) {
            return Some(found);
        }
    }
    value
        .items()
        .iter()
        .enumerate()
        .find_map(|(index, item)| pod_template(item, field.clone().index(index)))
}
