//! For the controllers' tests.

use crate::cluster::PodRef;
use crate::fixture::{admitted, node, workload};
use crate::simulation::Roster;
use crate::simulation::roster::Member;

/// Each row is the workload's spec, its pods, and the ordinals that it would create (`+`) and delete (`-`) now.
///
/// The pods are a letter for each ordinal: `n`ew, `o`ld, `b`oth, old and `p`ending, or `.` for none.
/// The cluster has three nodes.
#[track_caller]
pub fn assert_steps(kind: &str, rows: &[(&str, &str, &str)]) {
    let cluster = ["a", "b", "c"].map(|name| node(name, "", ""));
    for (spec, pods, expected) in rows {
        let roster = roster(pods);
        let steps = admitted(&cluster, &workload(kind, spec, ""), |_, admitted| {
            let (reconciler, mut steps) = (super::of(admitted), Vec::new());
            for ordinal in 0..pods.len() as u64 {
                let is_missing = ordinal < admitted.replicas && !roster.new.contains(ordinal);
                if is_missing && reconciler.may_create(&roster, ordinal) {
                    steps.push(format!("+{ordinal}"));
                }
                if roster.old.contains(ordinal) && reconciler.may_delete(&roster, ordinal)
                    || roster.old_pending.contains(&ordinal)
                        && reconciler.may_delete_pending(&roster, ordinal)
                {
                    steps.push(format!("-{ordinal}"));
                }
            }
            steps.join(" ")
        });
        assert_eq!(steps, *expected, "{spec}, with the pods {pods}");
    }
}

fn roster(pods: &str) -> Roster {
    let mut roster = Roster::default();
    for (ordinal, letter) in (0..).zip(pods.chars()) {
        let member = Member {
            ordinal,
            node_id: Default::default(),
            pod: PodRef::Added(Default::default()),
            turn: 0,
        };
        if "nb".contains(letter) {
            roster.new.insert(member);
        }
        if "ob".contains(letter) {
            roster.old.insert(member);
        }
        if letter == 'p' {
            roster.old_pending.insert(ordinal);
        }
    }
    roster
}
