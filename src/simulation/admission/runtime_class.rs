//! RuntimeClass: adds the class's node selector, tolerations and overhead.

use super::pod::IncomingPod;
use crate::model::Kind;
use crate::scheduler::{ClauseSource, Refusal};

pub fn admit(pod: &mut IncomingPod) {
    let name = &pod.workload.spec.runtime_class_name;
    if name.is_empty() {
        return;
    }
    match pod
        .context
        .find(|catalog| catalog.runtime_classes.get(name))
    {
        Some(class) => {
            pod.select(
                &class.scheduling.node_selector,
                &ClauseSource::RuntimeClass(name.clone()),
            );
            pod.tolerations
                .extend(class.scheduling.tolerations.iter().cloned());
            pod.spec.to_mut().overhead = class.overhead.clone();
        }
        None if pod.context.would_show(Kind::RuntimeClass, name) => {
            pod.refuse(Refusal::MissingClass {
                kind: Kind::RuntimeClass,
                name: name.clone(),
            });
        }
        None => pod.runtime_class_unknown = true,
    }
}
