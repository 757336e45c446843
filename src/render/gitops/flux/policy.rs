//! How Flux applies what a Kustomization or a HelmRelease yields.

use regex::Regex;

use crate::model::{FieldPointer, HookPhase, IgnoreRule, Mark, ReleasePolicy, Tool};
use crate::render::gitops::deployer::Deployer;
use crate::render::setting::Setting;

pub fn of_kustomization(flux: &Deployer) -> ReleasePolicy {
    let spec = flux.spec();
    ReleasePolicy {
        tool: Tool::Flux,
        depends_on: flux.dependencies(),
        is_suspended: spec.get("suspend").is_true(),
        is_forced: spec.get("force").is_true(),
        ignored: spec
            .get("ignore")
            .items()
            .iter()
            .filter_map(ignore_rule)
            .collect(),
        prunes: spec.get("prune").is_true(),
        marks: vec![Mark::Kustomization {
            namespace: flux.namespace.clone(),
            name: flux.name.clone(),
        }],
        ..ReleasePolicy::default()
    }
}

pub fn of_resource_set(set: &Deployer) -> ReleasePolicy {
    let annotations = set.setting().get("metadata.annotations");
    ReleasePolicy {
        tool: Tool::Flux,
        is_suspended: annotations.key("fluxcd.controlplane.io/reconcile").text() == "disabled",
        ..ReleasePolicy::default()
    }
}

pub fn of_release(flux: &Deployer) -> ReleasePolicy {
    let spec = flux.spec();
    let mut disabled_hooks = Vec::new();
    if spec.get("install.disableHooks").is_true() {
        disabled_hooks.extend([HookPhase::PreInstall, HookPhase::PostInstall]);
    }
    if spec.get("upgrade.disableHooks").is_true() {
        disabled_hooks.extend([HookPhase::PreUpgrade, HookPhase::PostUpgrade]);
    }
    // Under `Revision` the metadata is the commit, so every change does roll the pods that show it.
    let follows_commits = spec.get("chart.spec.reconcileStrategy").text() == "Revision";
    ReleasePolicy {
        tool: Tool::Helm,
        depends_on: flux.dependencies(),
        is_suspended: spec.get("suspend").is_true(),
        disabled_hooks,
        prunes: true,
        marks: vec![Mark::HelmRelease {
            namespace: flux.namespace.clone(),
            name: flux.name.clone(),
        }],
        adds_build_metadata: !follows_commits
            && (spec.get("chartRef").is_set() || spec.get("chart.spec.valuesFiles").is_set()),
        ..ReleasePolicy::default()
    }
}

/// `None` for a rule that Flux could not read either.
fn ignore_rule(rule: &Setting) -> Option<IgnoreRule> {
    let given = |key| rule.get("target").get(key).given();
    let pattern = |key| {
        given(key)
            .map(|it| Regex::new(&format!("^(?:{it})$")))
            .transpose()
    };
    let selector = |key| given(key).map(|it| it.parse()).transpose();
    let paths = rule.get("paths").items();
    Some(IgnoreRule {
        group: pattern("group").ok()?,
        kind: pattern("kind").ok()?,
        namespace: pattern("namespace").ok()?,
        name: pattern("name").ok()?,
        labels: selector("labelSelector").ok()?,
        annotations: selector("annotationSelector").ok()?,
        fields: paths
            .iter()
            .map(|path| FieldPointer::of_json(path.text()))
            .collect(),
    })
}
