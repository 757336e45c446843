//! When a workload's pods run, and for how long.

use super::Labels;

pub const HELM_HOOK: &str = "helm.sh/hook";
pub const HELM_HOOK_WEIGHT: &str = "helm.sh/hook-weight";
pub const ARGO_HOOK: &str = "argocd.argoproj.io/hook";
pub const ARGO_SYNC_WAVE: &str = "argocd.argoproj.io/sync-wave";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Lifecycle {
    /// The pods run until something removes them.
    #[default]
    Lasting,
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

impl Hook {
    /// The hook that an object's annotations make it, if any.
    pub fn of(annotations: &Labels) -> Option<Self> {
        let (tool, names, weight) = match annotations.get(ARGO_HOOK) {
            Some(names) => (HookTool::ArgoCd, names, annotations.get(ARGO_SYNC_WAVE)),
            None => (
                HookTool::Helm,
                annotations.get(HELM_HOOK)?,
                annotations.get(HELM_HOOK_WEIGHT),
            ),
        };
        let phases = names
            .split(',')
            .flat_map(|name| phases_named(name.trim()))
            .copied()
            .collect();
        Some(Self {
            tool,
            phases,
            weight: weight
                .and_then(|text| text.trim().parse().ok())
                .unwrap_or(0),
        })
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
