//! What the run made of the revision, set against what it makes of the working tree.

use std::mem;

use super::checkout::Checkout;
use crate::cli::pipeline::Checked;
use crate::engine::{Change, Earlier, Engine, Suppression};
use crate::outcome::Plan;
use crate::report::Compared;

pub struct Judged {
    pub(super) name: String,
    pub(super) checkout: Checkout,
    /// Those of today's targets that the revision has too.
    pub(super) targets: Vec<JudgedTarget>,
}

pub struct JudgedTarget {
    /// Its place among today's targets.
    pub position: usize,
    pub earlier: Earlier,
    pub plan: Plan,
    /// The snapshot or the declared pools differ.
    pub cluster_changed: bool,
}

impl Judged {
    /// Leaves in each target only the findings that are new or worse.
    pub fn compare(self, all: &mut [Checked], suppression: &Suppression) -> Compared {
        let mut compared = Compared {
            revision: self.name.clone(),
            ..Compared::default()
        };
        for then in self.targets {
            let now = &mut all[then.position];
            let cluster = now.cluster.as_deref();
            if cluster.is_some_and(|cluster| cluster.pod_count() == 0) {
                now.plan = mem::take(&mut now.plan).since(then.plan, &now.project);
            }
            let change = Change {
                revision: &self.name,
                earlier: &then.earlier,
                project: &now.project,
                workloads: &now.placements,
                cluster,
                folder: &self.checkout.work_tree,
                cluster_changed: then.cluster_changed,
            };
            let engine = Engine {
                settings: &now.target.settings,
                policies: &[],
                suppression,
                target: now.target.name.as_deref(),
            };
            let (unchanged, gone) = change.narrow(&mut now.reported, engine);
            compared.unchanged += unchanged;
            compared.gone += gone;
        }
        compared
    }
}
