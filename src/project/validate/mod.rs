//! What the API server would refuse, in the fields that bear on scheduling.
//!
//! The schema is a graph of static [`shape::Type`]s, each beside the rules that span its fields.

mod affinity;
mod checker;
mod controller;
mod kinds;
mod names;
mod pod;
mod resources;
mod selector;
mod shape;
mod spot;
mod storage;
mod taint;
mod unknown;
mod update;

use checker::{Checker, Fault};
use shape::{Shape, walk};
use spot::Spot;

use crate::diagnostic::{Finding, Impact};
use crate::model::Workload;
use crate::source::{At, Field, Origin, Step, Value};

/// Whether this names one of Kubernetes' own kinds that are checked, under the right API version or a wrong one.
pub fn is_built_in(api_version: &str, kind: &str) -> bool {
    kinds::find(api_version, kind).is_some()
}

/// Checks a built-in workload, and marks it as refused or opaque.
pub fn workload(object: &Value, workload: &mut Workload) -> Vec<Finding> {
    let mut checker = Checker::of(workload);
    check_object(&mut checker, object);
    kinds::check_name(&mut checker, Spot::root(object));
    let opaque = checker.opaque;
    let faults = checker.faults();
    conclude(workload, opaque, faults, |workload, field| {
        workload.at(field)
    })
}

/// Checks the pod template that stands for a part of a custom resource, and marks the workload likewise.
pub fn template(template: &Value, workload: &mut Workload) -> Vec<Finding> {
    let mut checker = Checker::of(workload);
    walk(
        &mut checker,
        Spot::root(template),
        Shape::Object(&pod::TEMPLATE),
    );
    let opaque = checker.opaque;
    let faults = checker.faults();
    conclude(workload, opaque, faults, |workload, field| {
        match field.steps() {
            [Step::Key(key), rest @ ..] if key == "spec" => {
                workload.at_spec(Field::default().join(rest))
            }
            steps => {
                let template = checker::parent(workload.fields.pod_spec.steps());
                workload.at(Field::default().join(template).join(steps))
            }
        }
    })
}

/// Checks any other object; `id` gives its kind, namespace and name.
pub fn object(object: &Value, origin: &Origin, id: [&str; 3]) -> Vec<Finding> {
    let mut checker = Checker::default();
    check_object(&mut checker, object);
    let [kind, namespace, name] = id;
    let finding = |fault: Fault| {
        let at = origin.at(fault.field.clone());
        let title = format!("{kind} {namespace}/{name}");
        finding(fault, at, id.join("/"), &title)
    };
    checker.faults().into_iter().map(finding).collect()
}

fn check_object(checker: &mut Checker, object: &Value) {
    let spot = Spot::root(object);
    let api_version = object.str_at("apiVersion");
    let name = object.str_at("kind");
    match kinds::find(api_version, name) {
        Some(kind) if kinds::check_version(checker, spot, kind) => {}
        Some(kind) => walk(checker, spot, Shape::Object(kind.root)),
        None if (api_version, name) == ("v1", "Service") => kinds::check_service(checker, spot),
        None => kinds::check_spelling(checker, spot),
    }
}

fn conclude(
    workload: &mut Workload,
    opaque: bool,
    faults: Vec<Fault>,
    at: fn(&Workload, Field) -> At,
) -> Vec<Finding> {
    workload.opaque = opaque;
    workload.refused = faults
        .iter()
        .any(|fault| fault.impact == Impact::Failure && fault.assumption.is_none());
    let finding = |fault: Fault| {
        let at = at(workload, fault.field.clone());
        finding(fault, at, workload.id(), &workload.title())
    };
    faults.into_iter().map(finding).collect()
}

fn finding(fault: Fault, at: At, id: String, title: &str) -> Finding {
    let finding = Finding::new(
        fault.rule,
        fault.impact,
        at.clone(),
        format!("{title}: {}", fault.problem),
        fault.label,
    );
    let finding = Finding {
        workload: Some(id),
        help: fault.help,
        assumptions: Vec::from_iter(fault.assumption),
        ..finding
    };
    match fault.fix {
        Some((safety, edit)) => finding.fix(safety, at, edit),
        None => finding,
    }
}
