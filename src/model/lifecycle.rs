//! When a workload's pods run, and for how long.

use super::{Labels, Workload};

pub const HELM_HOOK: &str = "helm.sh/hook";
pub const HELM_HOOK_WEIGHT: &str = "helm.sh/hook-weight";
pub const ARGO_HOOK: &str = "argocd.argoproj.io/hook";
pub const ARGO_SYNC_WAVE: &str = "argocd.argoproj.io/sync-wave";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Lifecycle {
    /// The pods run until something removes them.
    #[default]
    LongRunning,
    /// The pods run to completion: a Job, or a Pod that is not restarted.
    Once,
    /// A CronJob.
    Recurring,
    /// A Job or Pod that runs to completion at a set point of an install or upgrade.
    Hook(Hook),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hook {
    pub tool: HookTool,
    /// Empty for a hook that no install or upgrade runs, such as a test or one for deletion.
    pub phases: Vec<HookPhase>,
    /// Helm's weight or Argo CD's wave. Within a phase, the lowest runs first.
    pub weight: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HookTool {
    Helm,
    ArgoCd,
}

/// Argo CD does not tell an install from an upgrade, so its PreSync and PostSync are each two of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum HookPhase {
    PreInstall,
    PreUpgrade,
    /// Together with the other objects of its wave.
    Sync,
    PostInstall,
    PostUpgrade,
}

/// A release is applied one stage after another, and each waits until those before it are healthy or complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// Each variant holds a weight or a wave.
    PreHooks(i64),
    Objects(i64),
    PostHooks(i64),
}

impl Workload {
    /// The first in which it is applied.
    pub fn stage(&self) -> Stage {
        let Lifecycle::Hook(hook) = &self.lifecycle else {
            return Stage::Objects(self.sync_wave);
        };
        match hook.phases.iter().min() {
            Some(HookPhase::PreInstall | HookPhase::PreUpgrade) => Stage::PreHooks(hook.weight),
            Some(HookPhase::Sync) => Stage::Objects(hook.weight),
            _ => Stage::PostHooks(hook.weight),
        }
    }
}

impl Hook {
    /// The hook that an object's annotations make it, if any.
    pub fn of(annotations: &Labels) -> Option<Self> {
        Self::of_tool(HookTool::ArgoCd, annotations)
            .or_else(|| Self::of_tool(HookTool::Helm, annotations))
    }

    pub fn of_tool(tool: HookTool, annotations: &Labels) -> Option<Self> {
        let (names, weight) = match tool {
            HookTool::ArgoCd => (ARGO_HOOK, ARGO_SYNC_WAVE),
            HookTool::Helm => (HELM_HOOK, HELM_HOOK_WEIGHT),
        };
        let names = annotations.get(names)?.split(',');
        let weight = annotations.get(weight);
        Some(Self {
            tool,
            phases: names
                .flat_map(|name| phases_named(name.trim()))
                .copied()
                .collect(),
            weight: weight
                .and_then(|text| text.trim().parse().ok())
                .unwrap_or(0),
        })
    }

    /// Argo CD runs Helm's hooks for installing and for upgrading on every sync.
    pub fn under_argo_cd(self) -> Self {
        let phases = self.phases.iter().flat_map(|phase| match phase {
            HookPhase::PreInstall | HookPhase::PreUpgrade => phases_named("PreSync"),
            HookPhase::Sync => phases_named("Sync"),
            HookPhase::PostInstall | HookPhase::PostUpgrade => phases_named("PostSync"),
        });
        Self {
            phases: phases.copied().collect(),
            ..self
        }
    }
}

fn phases_named(name: &str) -> &'static [HookPhase] {
    use HookPhase::*;
    match name {
        "pre-install" => &[PreInstall],
        "pre-upgrade" => &[PreUpgrade],
        "post-install" => &[PostInstall],
        "post-upgrade" => &[PostUpgrade],
        "PreSync" => &[PreInstall, PreUpgrade],
        "Sync" => &[Sync],
        "PostSync" => &[PostInstall, PostUpgrade],
        _ => &[],
    }
}
