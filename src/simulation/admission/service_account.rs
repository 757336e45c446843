//! ServiceAccount: refuses a pod that names an account which does not exist.

use super::pod::IncomingPod;
use crate::model::{Kind, Workload};
use crate::scheduler::Refusal;
use crate::simulation::Context;
use crate::text::{Str, is_placeholder};

pub fn admit(pod: &mut IncomingPod) {
    if let Some(name) = named_by(pod.workload)
        && is_missing(pod.context, pod.workload, name)
    {
        pod.refuse(Refusal::MissingClass {
            kind: Kind::ServiceAccount,
            name: name.clone(),
        });
    }
}

/// Every namespace is given `default`, and an operator that completes a template may create the account too.
pub fn named_by(workload: &Workload) -> Option<&Str> {
    let security = workload.spec.security.as_ref()?;
    let name = &security.service_account_name;
    let may_be_created = workload.controller.is_operator() && !security.is_whole;
    if name.is_empty() || name == "default" || is_placeholder(name) || may_be_created {
        return None;
    }
    Some(name)
}

fn is_missing(context: Context, workload: &Workload, name: &Str) -> bool {
    let namespace = &workload.namespace;
    let full_name = (namespace.clone(), name.clone());
    let found = context.find(|catalog| catalog.service_accounts.get(&full_name));
    if found.is_some() || !context.cluster().knows(Kind::ServiceAccount, namespace) {
        return false;
    }
    // Either side may stand for another namespace or name than the one that is written.
    let [written, stored, elsewhere] = context.catalogs();
    let may_be_meant = |(own_namespace, own_name): &(Str, Str)| {
        let is_near = workload.namespace_assumed
            || own_namespace == namespace
            || own_namespace == "default"
            || is_placeholder(own_namespace);
        is_near && (own_name == name || is_placeholder(own_name))
    };
    let mut in_manifests = written
        .service_accounts
        .keys()
        .chain(elsewhere.service_accounts.keys());
    if in_manifests.any(may_be_meant) {
        return false;
    }
    let is_release_name = workload
        .assumed_release
        .as_ref()
        .is_some_and(|it| name.contains(&**it));
    let mut in_cluster = stored.service_accounts.keys();
    !(is_release_name || workload.namespace_assumed && in_cluster.any(|(_, own)| own == name))
}
