//! An error is a proof and silence is a claim: holds afflint against an exhaustive search of small random changes.
//!
//! `AFFLINT_SEEDS=FROM..TO` tries other seeds. Each case that fails, or lacks a proof, is kept in `target/tmp/proofs`.

mod controllers;
mod filters;
mod objects;
mod random;
mod rare;
mod search;
mod volumes;
mod world;

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;
use std::{env, fs};

use fastrand::Rng;
use rayon::prelude::*;

use self::objects::View;
use self::world::{Kind, Revision, World};
use crate::common::{Finding, Run, Sandbox};

/// Keeps the search quick.
const MOST_REPLICAS: usize = 6;
const NEXT_UPDATE: &str = "rollout-deadlock";
/// These rules do not say that a replica lacks a node.
const ADVICE: [&str; 3] = [
    "ineffective-constraint",
    "unpinned-toleration",
    "daemonset-coverage",
];
/// No case deserves these.
const INVALID: [&str; 4] = [
    "parse-error",
    "invalid-constraint",
    "unknown-field",
    "immutable-field",
];

struct Case {
    seed: u64,
    world: World,
    /// Some order completes every workload.
    completes: bool,
}

#[derive(Debug, PartialEq)]
enum Verdict {
    Completes,
    ProvedNextUpdateHangs,
    ProvedStuck,
    /// No order completes, and afflint, as it may, only warns.
    Unproved,

    Wrong(String),
}

#[test]
fn no_error_is_false_and_nothing_stuck_is_silent() {
    let judged = |case: Case| match case.judge() {
        Ok(Verdict::Unproved) => {
            case.keep("unproved");
            Verdict::Unproved
        }
        Ok(verdict) => verdict,
        Err(why) => Verdict::Wrong(format!("{}: {why}", case.keep("wrong"))),
    };
    let verdicts: Vec<_> = seeds()
        .into_par_iter()
        .flat_map_iter(cases)
        .map(judged)
        .collect();
    let [complete, hanging, proved, unproved] = [
        Verdict::Completes,
        Verdict::ProvedNextUpdateHangs,
        Verdict::ProvedStuck,
        Verdict::Unproved,
    ]
    .map(|kind| verdicts.iter().filter(|&verdict| *verdict == kind).count());
    println!(
        "some order completes {}: {hanging} are proved to hang at the next update",
        complete + hanging
    );
    println!("none does: {proved} proved, {unproved} warned of");
    let wrong: Vec<_> = verdicts
        .iter()
        .filter_map(|it| {
            if let Verdict::Wrong(why) = it {
                Some(&**why)
            } else {
                None
            }
        })
        .collect();
    assert!(
        wrong.is_empty(),
        "{} of {} cases are wrong:\n{}",
        wrong.len(),
        verdicts.len(),
        wrong.join("\n")
    );
    // Never raising an error would be sound too.
    assert!(complete > 0 && hanging > 0 && proved > 8 * unproved);
}

fn seeds() -> Range<u64> {
    let range = env::var("AFFLINT_SEEDS").unwrap_or("0..250".into());
    let (from, to) = range.split_once("..").expect("AFFLINT_SEEDS is FROM..TO");
    from.parse().unwrap()..to.parse().unwrap()
}

/// Adds replicas until no order completes, and gives the case on each side of that edge, where a wrong proof shows.
fn cases(seed: u64) -> Vec<Case> {
    let mut rng = Rng::with_seed(seed);
    let mut world = random::world(&mut rng);
    // Half of all worlds are stuck as they are drawn, most of them for a plain reason.
    while !matches!(search::completes(&world), Ok(true)) && rng.u8(..10) > 1 {
        world = random::world(&mut rng);
    }
    let scalable: Vec<_> = world
        .apps()
        .filter(|app| world.workloads[*app].kind != Kind::DaemonSet)
        .collect();
    let mut cases = Vec::new();
    while let Ok(completes) = search::completes(&world) {
        let case = Case {
            seed,
            world: world.clone(),
            completes,
        };
        if !completes {
            cases.push(case);
            break;
        }
        cases = vec![case];
        let replicas: usize = scalable
            .iter()
            .map(|app| world.workloads[*app].applied.replicas)
            .sum();
        // Stopping early leaves some changes that do not scale up.
        match rng.choice(&scalable) {
            Some(app) if replicas < MOST_REPLICAS && rng.u8(..10) > 0 => {
                world.workloads[*app].applied.replicas += 1
            }
            _ => break,
        }
    }
    cases
}

impl Case {
    fn files(&self) -> Vec<(String, String)> {
        let mut files = vec![
            (
                "cluster.json".into(),
                objects::snapshot(&self.world, View::WithControllers),
            ),
            (
                "pods.json".into(),
                objects::snapshot(&self.world, View::PodsOnly),
            ),
            (".afflint.yaml".into(), objects::config(&self.world)),
        ];
        for app in self.world.apps() {
            let manifest = objects::manifest(&self.world.workloads[app]);
            files.push((format!("k8s/{app}.json"), manifest.clone()));
            files.push((format!("reversed/{}.json", 9 - app), manifest));
        }
        files
    }

    fn keep(&self, sort: &str) -> String {
        let name = format!(
            "{}-{}",
            self.seed,
            if self.completes { "completes" } else { "stuck" }
        );
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR"))
            .join("proofs")
            .join(sort)
            .join(name);
        for (name, text) in self.files() {
            let path = folder.join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        folder.display().to_string()
    }

    fn sandbox(&self) -> Sandbox {
        let sandbox = Sandbox::new();
        for (name, text) in self.files() {
            sandbox.write(&name, text);
        }
        sandbox
    }

    fn judge(&self) -> Result<Verdict, String> {
        let sandbox = self.sandbox();
        let findings = failures(&sandbox.json("k8s --nodes cluster.json"));
        self.check_nodes_come(&findings)?;
        self.check_errors(&findings)?;
        self.check_nothing_is_silent(&findings, View::WithControllers)?;
        self.check_placements(&sandbox.json("explain k8s --nodes cluster.json"), &findings)?;
        if self
            .world
            .workloads
            .iter()
            .any(|workload| workload.running.is_some())
        {
            let findings = failures(&sandbox.json("k8s --nodes pods.json"));
            let checked = self
                .check_errors(&findings)
                .and_then(|()| self.check_nothing_is_silent(&findings, View::PodsOnly));
            checked.map_err(|why| format!("pods.json: {why}"))?;
        }
        if self.world.apps().count() > 1 {
            let reversed = failures(&sandbox.json("reversed --nodes cluster.json"));
            if verdicts(&findings) != verdicts(&reversed) {
                return Err(format!(
                    "file order changes {:?} to {:?}",
                    verdicts(&findings),
                    verdicts(&reversed)
                ));
            }
        }
        Ok(
            match (
                self.completes,
                findings.iter().any(|finding| finding.severity == "error"),
            ) {
                (true, false) => Verdict::Completes,
                (true, true) => Verdict::ProvedNextUpdateHangs,
                (false, true) => Verdict::ProvedStuck,

                (false, false) => Verdict::Unproved,
            },
        )
    }

    /// An error must hold with the cordons, and when they are lifted.
    fn check_errors(&self, findings: &[Finding]) -> Result<(), String> {
        let lifted = self
            .world
            .nodes
            .iter()
            .any(|node| node.cordoned)
            .then(|| self.world.without_cordons());
        let is_false = |error: &Finding| match error.rule.as_str() {
            rule if INVALID.contains(&rule) => true,
            NEXT_UPDATE => {
                let rolls =
                    |world| matches!(search::rolls_again(world, self.app_of(error)), Ok(true));
                self.completes && rolls(&self.world) || lifted.iter().any(rolls)
            }
            _ => {
                self.completes
                    || lifted
                        .iter()
                        .any(|world| matches!(search::completes(world), Ok(true)))
            }
        };
        match findings
            .iter()
            .find(|finding| finding.severity == "error" && is_false(finding))
        {
            Some(error) => Err(format!("false {}: {}", error.rule, error.message)),
            None => Ok(()),
        }
    }

    /// One cause gives one finding, so it may be at the workload that is in the way.
    fn check_nothing_is_silent(&self, findings: &[Finding], view: View) -> Result<(), String> {
        // That every update hangs holds for this one too.
        let is_updated =
            |app: usize| self.world.workloads[app].first_revision() == Revision::Replaced;
        let tells = |finding: &Finding| {
            finding.severity != "note"
                && (finding.rule != NEXT_UPDATE || is_updated(self.app_of(finding)))
        };
        // Without its controller a workload's new image does not show, and nor does what it leads to.
        let is_hidden = || {
            view == View::PodsOnly
                && matches!(
                    search::completes(&self.world.without_new_images()),
                    Ok(true)
                )
        };
        if !self.completes && !findings.iter().any(tells) && !is_hidden() {
            return Err("no order completes, and nothing says so".into());
        }
        let hangs = |app: &usize| matches!(search::rolls_again(&self.world, *app), Ok(false));
        if findings.is_empty()
            && view == View::WithControllers
            && let Some(app) = self.world.apps().find(hangs)
        {
            return Err(format!(
                "the next update of app-{app} hangs in every order, and nothing says so"
            ));
        }
        Ok(())
    }

    fn check_nodes_come(&self, findings: &[Finding]) -> Result<(), String> {
        let only_waits = !findings.is_empty()
            && findings
                .iter()
                .all(|it| awaits_nodes(it) && it.rule != NEXT_UPDATE);
        if only_waits && matches!(search::adds_a_node(&self.world), Ok(false)) {
            return Err("replicas are said to wait for new nodes, and no order adds one".into());
        }
        Ok(())
    }

    /// Some order must put the pods where afflint does, and complete the workloads that it finds no fault with.
    fn check_placements(&self, explained: &Run, findings: &[Finding]) -> Result<(), String> {
        let (mut placements, mut finished) = (Vec::new(), Vec::new());
        for app in self.world.apps() {
            let entry = explained.workload(&self.world.workloads[app].id());
            let index = |name: &str| match name.strip_prefix("growing (new ") {
                Some(number) => {
                    self.world.start.nodes + number.trim_end_matches(')').parse::<usize>().unwrap()
                        - 1
                }
                None => (0..self.world.start.nodes)
                    .find(|index| name == objects::node_name(*index))
                    .unwrap(),
            };
            let names: Vec<_> = entry["placements"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| &it["node"])
                .collect();
            assert_eq!(entry["placed"], names.len());
            placements.push((
                app,
                names
                    .into_iter()
                    .map(|name| index(name.as_str().unwrap()))
                    .collect(),
            ));
            let is_faulted = findings
                .iter()
                .any(|it| it.rule != NEXT_UPDATE && !awaits_nodes(it) && self.app_of(it) == app);
            if !is_faulted {
                finished.push(app);
            }
        }
        // One cause gives one finding, so the Pending pods of a workload that is stuck keep no other out of the quota.
        let quota = if self.completes {
            self.world.quota
        } else {
            None
        };
        match search::places(
            &World {
                quota,
                ..self.world.clone()
            },
            &placements,
            &finished,
        ) {
            Ok(false) => Err(format!(
                "no order places {placements:?} and completes {finished:?}"
            )),
            _ => Ok(()),
        }
    }

    fn app_of(&self, finding: &Finding) -> usize {
        self.world
            .apps()
            .find(|app| Some(self.world.workloads[*app].id()) == finding.workload)
            .unwrap()
    }
}

/// What says that a replica may lack a node.
fn failures(run: &Run) -> Vec<Finding> {
    let mut findings = run.findings();
    let is_warning = |it: &Finding| it.severity == "warning" && !ADVICE.contains(&it.rule.as_str());
    findings.retain(|it| it.severity == "error" || is_warning(it) || awaits_nodes(it));
    findings
}

fn awaits_nodes(finding: &Finding) -> bool {
    finding.severity == "note" && finding.message.contains("new node")
}

fn verdicts(findings: &[Finding]) -> BTreeSet<(&Option<String>, &str, &str)> {
    findings
        .iter()
        .map(|finding| (&finding.workload, &*finding.severity, &*finding.rule))
        .collect()
}
