//! A ServiceAccount that is not there when the pods are made.

use super::missing_reference::RULE;
use crate::diagnostic::{Assumption, Finding, Impact};
use crate::lint::case::Case;
use crate::model::{Hook, HookPhase, Kind, Lifecycle};
use crate::simulation::service_account::named_by;
use crate::source::Field;

/// A hook that runs before the install names an account that the install makes.
pub fn check(case: &Case, findings: &mut Vec<Finding>) {
    let workload = case.workload();
    let (Lifecycle::Hook(hook), Some(name)) = (&workload.lifecycle, named_by(workload)) else {
        return;
    };
    let [written, stored] = case.context.applied();
    let full_name = (workload.namespace.clone(), name.clone());
    let Some(account) = written.service_accounts.get(&full_name) else {
        return;
    };
    let is_first = |hook: &Hook| hook.phases.contains(&HookPhase::PreInstall);
    let is_earlier = |own: Hook| is_first(&own) && own.weight <= hook.weight;
    if !is_first(hook)
        || Hook::of(&account.annotations).is_some_and(is_earlier)
        || stored.service_accounts.contains_key(&full_name)
        || !case
            .context
            .cluster()
            .knows(Kind::ServiceAccount, &workload.namespace)
    {
        return;
    }
    let at = case.at(Field::of("serviceAccountName"));
    let label = format!("the hook must finish before ServiceAccount {name} is created");
    let mut finding = case.finding(
        RULE,
        Impact::Failure,
        at,
        "a first install waits for it for ever",
        label,
    );
    finding.is_permanent = false;
    let is_a_guess = workload.namespace_assumed || workload.assumed_release.is_some();
    findings.push(
        finding
            .assuming_if(is_a_guess, Assumption::AssumedIdentity)
            .help("make the ServiceAccount a hook of the same phase with a lower weight, or run this hook later"),
    );
}
