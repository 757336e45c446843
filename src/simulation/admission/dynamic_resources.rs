//! A claim for devices of a class that does not exist. The pod is admitted, and the scheduler then never binds it.

use super::pod::IncomingPod;
use crate::model::Kind;
use crate::scheduler::Refusal;

pub fn admit(pod: &mut IncomingPod) {
    let context = pod.context;
    let workload = pod.workload;
    for claim in workload.spec.resource_claims.iter() {
        let name = (
            workload.namespace.clone(),
            claim.resource_claim_template_name.clone(),
        );
        let Some(template) = context.find(|catalog| catalog.resource_claim_templates.get(&name))
        else {
            continue;
        };
        for class in template.device_classes() {
            let exists = context
                .find(|catalog| catalog.device_classes.get(class))
                .is_some();
            if !exists && context.would_show(Kind::DeviceClass, class) {
                pod.refuse(Refusal::MissingClass {
                    kind: Kind::DeviceClass,
                    name: class.clone(),
                });
            }
        }
    }
}
