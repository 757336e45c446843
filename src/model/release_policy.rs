//! How a release's deployer applies it. `render::gitops` reads each deployer's settings into this one type.

use std::sync::Arc;

use regex::Regex;

use super::{Hook, HookPhase, HookTool, Labels, Selector, Workload};
use crate::source::Field;
use crate::text::Str;

pub const HELM_RELEASE_NAME: &str = "meta.helm.sh/release-name";
pub const HELM_RELEASE_NAMESPACE: &str = "meta.helm.sh/release-namespace";
pub const HELM_RESOURCE_POLICY: &str = "helm.sh/resource-policy";
pub const ARGO_TRACKING_ID: &str = "argocd.argoproj.io/tracking-id";
pub const ARGO_SYNC_OPTIONS: &str = "argocd.argoproj.io/sync-options";
pub const FLUX_PRUNE: &str = "kustomize.toolkit.fluxcd.io/prune";
pub const FLUX_RECONCILE: &str = "kustomize.toolkit.fluxcd.io/reconcile";
pub const FLUX_APPLY: &str = "kustomize.toolkit.fluxcd.io/ssa";

#[derive(Clone, Debug, Default)]
pub struct ReleasePolicy {
    pub tool: Tool,
    /// The object that deploys it, such as `HelmRelease/shop/web`.
    pub id: Str,
    /// The `id`s of the releases that are applied first.
    pub depends_on: Vec<Str>,
    /// Nothing is applied until someone resumes it.
    pub is_suspended: bool,
    /// An object that cannot be updated is deleted and created again.
    pub is_forced: bool,
    pub method: ApplyMethod,
    /// Argo CD is told to apply on the server, which refuses an unknown field.
    pub is_server_side: bool,
    pub ignored: Vec<IgnoreRule>,
    pub disabled_hooks: Vec<HookPhase>,
    /// It deletes those of its objects that it no longer lists.
    pub prunes: bool,
    /// An object of the cluster is the release's if it has any one of these.
    pub marks: Vec<Mark>,
    /// It installs the chart under its version plus build metadata, which no checkout can know.
    pub adds_build_metadata: bool,
}

/// What applies the objects, and so which annotations mean anything.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tool {
    /// Nothing says, so each annotation is taken at its word.
    #[default]
    Unknown,
    Helm,
    ArgoCd,
    /// Flux's kustomize-controller, or the Flux Operator.
    Flux,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ApplyMethod {
    #[default]
    Merge,
    /// The object is stored as it is written, as by `kubectl replace`.
    Replace,
    /// The deployer passes over it.
    Skip,
}

/// Labels or annotations that a deployer puts on all that it applies.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Mark {
    Helm { namespace: Str, name: Str },
    HelmRelease { namespace: Str, name: Str },
    Kustomization { namespace: Str, name: Str },
    Application { name: Str },
}

impl Mark {
    /// The marks on a running object. None if it asks never to be pruned.
    pub fn on_prunable(labels: &Labels, annotations: &Labels) -> Vec<Self> {
        let get = |key: &str| annotations.get(key).or(labels.get(key)).cloned();
        let says = |key, word| get(key).is_some_and(|text| text.to_lowercase().contains(word));
        let is_kept = says(HELM_RESOURCE_POLICY, "keep")
            || says(FLUX_PRUNE, "disabled")
            || says(FLUX_RECONCILE, "disabled")
            || says(FLUX_APPLY, "ignore")
            || ["prune=false", "prune=confirm", "prunelast=true"]
                .iter()
                .any(|option| says(ARGO_SYNC_OPTIONS, option));
        if is_kept || Hook::of(annotations).is_some() {
            return Vec::new();
        }
        let mut marks = Vec::new();
        if let Some((namespace, name)) = get(HELM_RELEASE_NAMESPACE).zip(get(HELM_RELEASE_NAME)) {
            marks.push(Self::Helm { namespace, name });
        }
        let of_flux = |group: &str| {
            let key = |part| format!("{group}.toolkit.fluxcd.io/{part}");
            get(&key("namespace")).zip(get(&key("name")))
        };
        if let Some((namespace, name)) = of_flux("helm") {
            marks.push(Self::HelmRelease { namespace, name });
        }
        if let Some((namespace, name)) = of_flux("kustomize") {
            marks.push(Self::Kustomization { namespace, name });
        }
        let tracked = get(ARGO_TRACKING_ID).and_then(|id| Some(id.split_once(':')?.0.into()));
        // Before version 3, Argo CD used the label that Helm's charts use too.
        let labelled = match get(HELM_RELEASE_NAME) {
            Some(_) => None,
            None => get("argocd.argoproj.io/instance").or(get("app.kubernetes.io/instance")),
        };
        marks.extend(tracked.or(labelled).map(|name| Self::Application { name }));
        marks
    }
}

/// Fields whose running values a deployer keeps, in the objects that match all that is given.
#[derive(Clone, Debug, Default)]
pub struct IgnoreRule {
    pub group: Option<Regex>,
    pub kind: Option<Regex>,
    pub namespace: Option<Regex>,
    pub name: Option<Regex>,
    pub labels: Option<Selector>,
    pub annotations: Option<Selector>,
    pub fields: Vec<FieldPointer>,
}

/// An object of a release, as far as its policy looks at it.
pub struct ObjectHead<'a> {
    pub group: &'a str,
    pub kind: &'a str,
    pub namespace: &'a str,
    pub name: &'a str,
    pub labels: &'a Labels,
    pub annotations: &'a Labels,
}

impl IgnoreRule {
    fn matches(&self, object: &ObjectHead) -> bool {
        let is_match = |pattern: &Option<Regex>, text| pattern.iter().all(|it| it.is_match(text));
        let selects = |selector: &Option<Selector>, labels| {
            selector.iter().all(|it| it.matches(labels).possible())
        };
        is_match(&self.group, object.group)
            && is_match(&self.kind, object.kind)
            && is_match(&self.namespace, object.namespace)
            && is_match(&self.name, object.name)
            && selects(&self.labels, object.labels)
            && selects(&self.annotations, object.annotations)
    }
}

/// The path to a field. A step into a list is an index, the name of an item, or `*` for every item.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FieldPointer(pub Vec<Str>);

impl FieldPointer {
    /// From a JSON pointer, such as `/spec/replicas`.
    pub fn of_json(pointer: &str) -> Self {
        let steps = pointer.split('/').skip(1);
        Self(
            steps
                .map(|step| step.replace("~1", "/").replace("~0", "~").into())
                .collect(),
        )
    }

    /// Whether it leads to the field at `path`, such as `spec/replicas`, or to one above or below it.
    pub fn overlaps(&self, path: &str) -> bool {
        let mut pairs = self.0.iter().zip(path.split('/'));
        pairs.all(|(own, step)| own == step || own == "*")
    }

    /// Whether all of the field at `path` lies within it.
    pub fn covers(&self, path: &str) -> bool {
        self.overlaps(path) && self.0.len() <= path.split('/').count()
    }
}

/// How one workload is applied: what its release's policy and its own annotations say.
#[derive(Clone, Debug, Default)]
pub struct ApplyRules {
    pub release: Option<Arc<ReleasePolicy>>,
    pub method: ApplyMethod,
    /// It keeps the running values of these.
    pub ignored: Vec<FieldPointer>,
    /// The fields that only the running object has, and that the apply keeps.
    pub added: Vec<Field>,
    /// The running template has more tolerations, which may be admission's or the last manifest's.
    pub may_gain_tolerations: bool,
    /// What applies it may drop a field that kubectl would refuse.
    pub may_drop_unknown_fields: bool,
    /// The same workload on the revision that the run compares with.
    pub base: Option<Arc<Workload>>,
}

impl ApplyRules {
    pub fn of(policy: &Arc<ReleasePolicy>, object: &ObjectHead) -> Self {
        let mut rules = Self {
            release: Some(policy.clone()),
            method: policy.method,
            ..Self::default()
        };
        for rule in policy.ignored.iter().filter(|rule| rule.matches(object)) {
            rules.ignored.extend(rule.fields.iter().cloned());
        }
        let says = |key, word: &str| {
            let text = object.annotations.get(key).or(object.labels.get(key));
            text.is_some_and(|text| {
                text.split(',')
                    .any(|it| it.trim().eq_ignore_ascii_case(word))
            })
        };
        match policy.tool {
            Tool::ArgoCd if says(super::ARGO_HOOK, "Skip") => rules.method = ApplyMethod::Skip,
            Tool::ArgoCd if says(ARGO_SYNC_OPTIONS, "Replace=true") => {
                rules.method = ApplyMethod::Replace;
            }
            Tool::Flux if says(FLUX_APPLY, "Ignore") || says(FLUX_RECONCILE, "disabled") => {
                rules.method = ApplyMethod::Skip;
            }
            Tool::Flux if says(FLUX_APPLY, "IfNotPresent") => {
                rules.ignored.push(FieldPointer::default());
            }
            _ => {}
        }
        let is_server_side =
            policy.is_server_side || says(ARGO_SYNC_OPTIONS, "ServerSideApply=true");
        rules.may_drop_unknown_fields = policy.tool == Tool::ArgoCd && !is_server_side;
        if policy.never_runs(object.annotations) {
            rules.method = ApplyMethod::Skip;
        }
        rules
    }

    pub fn tool(&self) -> Tool {
        self.release.as_ref().map_or(Tool::Unknown, |it| it.tool)
    }

    pub fn is_suspended(&self) -> bool {
        self.release.as_ref().is_some_and(|it| it.is_suspended)
    }

    pub fn adds_build_metadata(&self) -> bool {
        self.release
            .as_ref()
            .is_some_and(|it| it.adds_build_metadata)
    }

    /// The hook that an object's annotations make it under this deployer, if any.
    pub fn hook(&self, annotations: &Labels) -> Option<Hook> {
        match &self.release {
            Some(policy) => policy.hook(annotations),
            None => Hook::of(annotations),
        }
    }
}

impl ReleasePolicy {
    fn hook(&self, annotations: &Labels) -> Option<Hook> {
        match self.tool {
            Tool::Unknown => Hook::of(annotations),
            Tool::Flux => None,
            Tool::ArgoCd => Some(Hook::of(annotations)?.under_argo_cd()),
            Tool::Helm => {
                let mut hook = Hook::of_tool(HookTool::Helm, annotations)?;
                hook.phases.retain(|it| !self.disabled_hooks.contains(it));
                Some(hook)
            }
        }
    }

    fn never_runs(&self, annotations: &Labels) -> bool {
        let Some(written) = Hook::of_tool(HookTool::Helm, annotations) else {
            return false;
        };
        !written.phases.is_empty()
            && self
                .hook(annotations)
                .is_some_and(|it| it.phases.is_empty())
    }
}
