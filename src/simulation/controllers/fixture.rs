//! For the controllers' tests.

use crate::cluster::PodRef;
use crate::fixture::{admitted, node, workload};
use crate::simulation::WorkloadPods;
use crate::simulation::workload_pods::BoundPod;

/// Each row is the workload's spec, its pods, and the ordinals that it would create (`+`) and delete (`-`) now.
///
/// The pods are a letter for each ordinal: `n`ew, `o`ld, `b`oth, old and `p`ending, or `.` for none.
/// The cluster has three nodes.
#[track_caller]
pub fn assert_steps(kind: &str, rows: &[(&str, &str, &str)]) {
    let cluster = ["a", "b", "c"].map(|name| node(name, "", ""));
    for (spec, letters, expected) in rows {
        let pods = pods_from(letters);
        let steps = admitted(&cluster, &workload(kind, spec, ""), |_, admitted| {
            let reconciler = super::of(admitted);
            let mut steps = Vec::new();
            for ordinal in 0..letters.len() as u64 {
                let is_missing = ordinal < admitted.replicas && !pods.new.contains(ordinal);
                if is_missing && reconciler.may_create(&pods, ordinal) {
                    steps.push(format!("+{ordinal}"));
                }
                if pods.old.contains(ordinal) && reconciler.may_delete(&pods, ordinal)
                    || pods.old_pending.contains(&ordinal)
                        && reconciler.may_delete_pending(&pods, ordinal)
                {
                    steps.push(format!("-{ordinal}"));
                }
            }
            steps.join(" ")
        });
        assert_eq!(steps, *expected, "{spec}, with the pods {letters}");
    }
}

fn pods_from(letters: &str) -> WorkloadPods {
    let mut pods = WorkloadPods::default();
    for (ordinal, letter) in (0..).zip(letters.chars()) {
        let member = BoundPod {
            ordinal,
            node_id: Default::default(),
            pod: PodRef::Added(Default::default()),
            turn: 0,
        };
        if "nb".contains(letter) {
            pods.new.insert(member);
        }
        if "ob".contains(letter) {
            pods.old.insert(member);
        }
        if letter == 'p' {
            pods.old_pending.insert(ordinal);
        }
    }
    pods
}
