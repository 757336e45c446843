//! An error is a proof: holds afflint against an exhaustive search on small random clusters.
//!
//! `AFFLINT_SEEDS=FROM..TO` tries other seeds. Each case that fails, or lacks a proof, is kept in `target/tmp/proofs`.

mod filters;
mod objects;
mod search;
mod world;

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;
use std::{env, fs};

use fastrand::Rng;
use rayon::prelude::*;

use self::search::{Bound, Placement};
use self::world::{Kind, World};
use crate::common::{Finding, Run, Sandbox};

/// Keeps the search quick.
const MOST_REPLICAS: usize = 7;

struct Case {
    name: String,
    world: World,
    full_placements: Vec<Placement>,
}

#[derive(PartialEq)]
enum Verdict {
    Fits,
    ProvedDeadlock,
    ProvedImpossible,
    /// Something is impossible, and afflint, as it may, gives no error.
    Unproved,
    Wrong(String),
}

#[test]
fn no_error_is_false_and_no_unplaced_replica_is_silent() {
    let judged = |case: Case| {
        let verdict = case.judge().unwrap_or_else(Verdict::Wrong);
        let kept = matches!(verdict, Verdict::Wrong(_) | Verdict::Unproved).then(|| case.keep(&verdict));
        (verdict, kept)
    };
    let (verdicts, kept): (Vec<_>, Vec<_>) = seeds().into_par_iter().flat_map_iter(cases).map(judged).unzip();
    let wrong = verdicts.iter().zip(kept).filter_map(|pair| match pair {
        (Verdict::Wrong(why), Some(folder)) => Some(format!("{folder}: {why}")),
        _ => None,
    });
    let wrong: Vec<_> = wrong.collect();
    let [fits, deadlocks, impossible, unproved] =
        [Verdict::Fits, Verdict::ProvedDeadlock, Verdict::ProvedImpossible, Verdict::Unproved]
            .map(|kind| verdicts.iter().filter(|&verdict| *verdict == kind).count());
    println!("{fits} fit, {deadlocks} proved to hang, {impossible} proved impossible, {unproved} left unproved");
    assert!(wrong.is_empty(), "{} of {} cases are wrong:\n{}", wrong.len(), verdicts.len(), wrong.join("\n"));
    // Never raising an error would be sound too.
    assert!(fits > 0 && deadlocks > 0 && deadlocks + impossible > 3 * unproved);
}

fn seeds() -> Range<u64> {
    let range = env::var("AFFLINT_SEEDS").unwrap_or("0..400".into());
    let (from, to) = range.split_once("..").expect("AFFLINT_SEEDS is FROM..TO");
    from.parse().unwrap()..to.parse().unwrap()
}

/// Adds replicas until they no longer fit, and gives the case on each side of that edge, where a wrong bound shows.
fn cases(seed: u64) -> Vec<Case> {
    let mut rng = Rng::with_seed(seed);
    let mut world = World::random(&mut rng);
    let scalable: Vec<_> =
        (0..world.workloads.len()).filter(|&at| world.workloads[at].kind != Kind::DaemonSet).collect();
    let mut cases = Vec::new();
    while !world.workloads.is_empty() {
        let full_placements = search::full_placements(&world);
        if full_placements.is_empty() {
            cases.push(Case { name: format!("{seed}-over"), world, full_placements });
            break;
        }
        cases = vec![Case { name: format!("{seed}-fits"), world: world.clone(), full_placements }];
        match rng.choice(&scalable) {
            Some(&at) if scalable.iter().map(|&at| world.workloads[at].replicas).sum::<usize>() < MOST_REPLICAS => {
                world.workloads[at].replicas += 1;
            }
            _ => break,
        }
    }
    cases
}

impl Case {
    fn files(&self) -> Vec<(String, String)> {
        let mut files = vec![("nodes.json".into(), objects::snapshot(&self.world, &[]))];
        files.extend(
            self.full_placements.first().map(|it| ("deployed.json".into(), objects::snapshot(&self.world, it))),
        );
        for (index, workload) in self.world.workloads.iter().enumerate() {
            files.push((format!("k8s/{index}.json"), objects::manifest(workload)));
            files.push((format!("reversed/{}.json", 9 - index), objects::manifest(workload)));
        }
        files
    }

    fn keep(&self, verdict: &Verdict) -> String {
        let sort = if *verdict == Verdict::Unproved { "unproved" } else { "wrong" };
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("proofs").join(sort).join(&self.name);
        for (name, text) in self.files() {
            let path = folder.join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        folder.display().to_string()
    }

    fn judge(&self) -> Result<Verdict, String> {
        let sandbox = Sandbox::new();
        for (name, text) in self.files() {
            sandbox.write(&name, text);
        }
        let run = sandbox.json("k8s --nodes nodes.json");
        self.check_errors(&run)?;
        self.check_nothing_is_silent(&run)?;
        self.check_placements(&sandbox.json("explain k8s --nodes nodes.json"))?;
        let reversed = sandbox.json("reversed --nodes nodes.json");
        if verdicts(&run) != verdicts(&reversed) {
            return Err(format!("file order changes {:?} to {:?}", verdicts(&run), verdicts(&reversed)));
        }
        if self.full_placements.is_empty() {
            return Ok(if errors(&run).is_empty() { Verdict::Unproved } else { Verdict::ProvedImpossible });
        }
        self.check_errors(&sandbox.json("k8s --nodes deployed.json")).map_err(|why| format!("deployed.json: {why}"))?;
        let all_roll = || (0..self.world.workloads.len()).all(|workload| self.can_roll(workload));
        Ok(match errors(&run).is_empty() {
            false => Verdict::ProvedDeadlock,
            true if all_roll() => Verdict::Fits,
            true => Verdict::Unproved,
        })
    }

    fn can_roll(&self, workload: usize) -> bool {
        self.world.workloads[workload].kind == Kind::StatefulSet
            || search::can_roll(&self.world, self.full_placements.clone(), workload)
    }

    fn check_errors(&self, run: &Run) -> Result<(), String> {
        let is_false = |error: &Finding| match error.rule.as_str() {
            "parse-error" | "invalid-constraint" | "unknown-field" => true,
            "rollout-deadlock" => self.can_roll(self.index_of(error.workload.as_deref().unwrap())),
            _ => !self.full_placements.is_empty(),
        };
        errors(run).into_iter().find(is_false).map_or(Ok(()), |it| Err(format!("false {}: {}", it.rule, it.message)))
    }

    /// One cause gives one finding, so it may be at the workload that is in the way.
    fn check_nothing_is_silent(&self, run: &Run) -> Result<(), String> {
        let placed = |id: String| run.workload(&id)["placed"].clone();
        let short = self.world.workloads.iter().find(|it| placed(it.id()) != self.world.replicas(it));
        let harmless = ["ineffective-constraint", "unpinned-toleration", "rollout-deadlock"];
        let reported = run.findings().iter().any(|it| it.severity != "note" && !harmless.contains(&it.rule.as_str()));
        match short {
            Some(workload) if !reported => Err(format!("{} is not placed, and nothing says so", workload.id())),
            _ => Ok(()),
        }
    }

    fn check_placements(&self, explained: &Run) -> Result<(), String> {
        let mut turns = Vec::new();
        for (index, workload) in self.world.workloads.iter().enumerate() {
            let entry = explained.workload(&workload.id());
            let placements = entry["placements"].as_array().unwrap();
            assert_eq!(entry["placed"], placements.len());
            for placement in placements {
                let node = (0..self.world.nodes.len()).find(|&at| placement["node"] == objects::node_name(at)).unwrap();
                turns.push((placement["turn"].as_u64().unwrap(), Bound { workload: index, node, updated: false }));
            }
        }
        turns.sort();
        let replayed = turns.into_iter().try_fold(Placement::new(), |placement, (turn, offer)| {
            search::bind(&self.world, &placement, offer).ok_or(format!("the filters refuse the pod of turn {turn}"))
        });
        replayed.map(drop)
    }

    fn index_of(&self, id: &str) -> usize {
        self.world.workloads.iter().position(|workload| workload.id() == id).unwrap()
    }
}

fn errors(run: &Run) -> Vec<Finding> {
    run.findings().into_iter().filter(|finding| finding.severity == "error").collect()
}

fn verdicts(run: &Run) -> BTreeSet<(Option<String>, String, String)> {
    run.findings().into_iter().map(|finding| (finding.workload, finding.severity, finding.rule)).collect()
}
