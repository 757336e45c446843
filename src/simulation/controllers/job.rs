//! Job, CronJob and hooks: when pods that run to completion meet the lasting ones.

use crate::model::{Hook, HookPhase, Lifecycle, Workload};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    /// A hook that ends before the rest is applied.
    Before,
    /// A Job that ends before a later wave, or a release that depends on its own, is applied.
    Awaited,
    /// It is applied with the rest.
    With,
    /// It meets the lasting workloads as the apply leaves them.
    After,
    /// A hook for installing, of a release that already runs.
    Never,
}

/// Whether a release meets pods of its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Release {
    Install,
    Upgrade,
}

pub fn timing(workload: &Workload, release: Release) -> Timing {
    match &workload.lifecycle {
        Lifecycle::LongRunning | Lifecycle::Once => Timing::With,
        Lifecycle::Recurring => Timing::After,
        Lifecycle::Hook(hook) => timing_of_hook(hook, release),
    }
}

fn timing_of_hook(hook: &Hook, release: Release) -> Timing {
    let is_for_installing =
        |phase: &HookPhase| matches!(phase, HookPhase::PreInstall | HookPhase::PostInstall);
    let before = if release == Release::Install {
        HookPhase::PreInstall
    } else {
        HookPhase::PreUpgrade
    };
    if hook.phases.contains(&before) {
        Timing::Before
    } else if hook.phases.contains(&HookPhase::Sync) {
        Timing::With
    } else if release == Release::Upgrade
        && !hook.phases.is_empty()
        && hook.phases.iter().all(is_for_installing)
    {
        Timing::Never
    } else {
        Timing::After
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::{admitted, node, object};

    #[test]
    fn a_hook_runs_in_the_phase_of_its_release() {
        // A Job's annotations, and when it runs in an install and in an upgrade.
        let rows = [
            ("", Timing::With, Timing::With),
            ("helm.sh/hook: pre-install", Timing::Before, Timing::Never),
            (
                "helm.sh/hook: 'pre-install,pre-upgrade'",
                Timing::Before,
                Timing::Before,
            ),
            ("helm.sh/hook: post-install", Timing::After, Timing::Never),
            (
                "helm.sh/hook: 'post-install,post-upgrade'",
                Timing::After,
                Timing::After,
            ),
            (
                "argocd.argoproj.io/hook: PreSync",
                Timing::Before,
                Timing::Before,
            ),
            ("argocd.argoproj.io/hook: Sync", Timing::With, Timing::With),
            (
                "argocd.argoproj.io/hook: PostSync",
                Timing::After,
                Timing::After,
            ),
        ];
        for (annotations, install, upgrade) in rows {
            let spec = "spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: main}]}}}";
            let job = object(
                "batch/v1",
                "Job",
                &format!("metadata: {{name: job, annotations: {{{annotations}}}}}\n{spec}"),
            );
            let timings = admitted(&[node("a", "", "")], &job, |_, admitted| {
                [Release::Install, Release::Upgrade]
                    .map(|release| timing(&admitted.workload, release))
            });
            assert_eq!(timings, [install, upgrade], "{annotations}");
        }
    }
}
