//! Priority: gives the pod the value of its class.

use super::pod::IncomingPod;
use crate::model::Kind;
use crate::scheduler::Refusal;

/// The highest value that users can give a class.
const HIGHEST_USER_PRIORITY: i64 = 1_000_000_000;

pub fn admit(pod: &mut IncomingPod) {
    let context = pod.context;
    let spec = &pod.workload.spec;
    let name = &spec.priority_class_name;
    let class = if name.is_empty() {
        context.find(|catalog| {
            catalog
                .priority_classes
                .values()
                .find(|class| class.global_default)
        })
    } else {
        context.find(|catalog| catalog.priority_classes.get(name))
    };
    let value = match (class, name.as_str()) {
        (Some(class), _) => class.value.known(),
        (None, "system-node-critical") => Some(2_000_001_000),
        (None, "system-cluster-critical") => Some(2_000_000_000),
        (None, _) if spec.priority.known().is_some() => spec.priority.known(),
        (None, "") => Some(0),
        (None, _) if context.would_show(Kind::PriorityClass, name) => {
            pod.refuse(Refusal::MissingClass {
                kind: Kind::PriorityClass,
                name: name.clone(),
            });
            Some(0)
        }
        (None, _) => None,
    };
    let preempts = class.is_none_or(|class| class.preempts) && spec.preemption_policy != "Never";
    pod.priority = value.unwrap_or(0);
    pod.preempts_below = if preempts {
        value.unwrap_or(HIGHEST_USER_PRIORITY)
    } else {
        i64::MIN
    };
}
