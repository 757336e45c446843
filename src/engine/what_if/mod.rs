//! What an event in the cluster would break. Pods that it spares stay where they are, and the loop places the rest.

mod aftermath;
mod change;
mod evictions;
mod fate;
mod judged;
mod outage;
mod roll;
mod running;
mod selection;
mod workloads;

use std::path::PathBuf;

use anyhow::{Result, ensure};

pub use self::change::{Edit, Step};
pub use self::fate::{Fate, Fates};
pub use self::judged::Prospect;
pub use self::outage::{Cell, LoseEach, Losses, Row, noun};
pub use self::roll::{Roll, Upgrade};
use super::in_snapshot::point_at_pods;
use super::{Engine, Judgement};
use crate::cluster::Cluster;
use crate::diagnostic::Finding;
use crate::project::{Project, rules};
use crate::simulation::Settings;

/// The steps come first. The roll and the losses each start from the cluster that they leave.
pub struct Scenario<'a> {
    /// Another snapshot and its name.
    pub to: Option<(String, Cluster)>,
    pub steps: &'a [Step],
    pub roll: Option<Roll<'a>>,
    pub lose_each: Option<LoseEach<'a>>,
    /// The files that the cluster was read from.
    pub snapshots: &'a [PathBuf],
}

pub struct Outcome {
    /// Only what the change newly breaks.
    pub judgement: Judgement,
    /// The cluster after the steps.
    pub cluster: Cluster,
    pub account: Account,
}

/// What there is to tell besides the findings.
#[derive(Default)]
pub struct Account {
    pub steps: Vec<String>,
    pub cured: Vec<Finding>,
    pub worsened: Vec<String>,
    /// The API server would refuse these, so no change can break them.
    pub refused: Vec<String>,
    /// `None` where nothing changes or no pod is known.
    pub fates: Option<Fates>,
    pub upgrade: Option<Upgrade>,
    pub losses: Option<Losses>,
}

/// With no manifests, the cluster's running workloads are judged.
pub fn judge(
    engine: Engine,
    manifests: Option<&Project>,
    before: &Cluster,
    scenario: Scenario,
) -> Result<Outcome> {
    ensure!(
        manifests.is_some()
            || running::has_workloads(before)
            || before.pending.iter().next().is_some(),
        "with no PATH, what-if judges the running workloads, and the snapshot holds none\n\
         help: name the manifests, or take a snapshot that has pods with `afflint snapshot`"
    );
    let engine = Engine {
        settings: &Settings {
            trusts_likeness: true,
            ..engine.settings.clone()
        },
        ..engine
    };
    let changed = change::apply(before, scenario.to, scenario.steps)?;
    let mut account = Account {
        steps: changed.steps.clone(),
        ..Account::default()
    };
    let (mut findings, mut placements) = (Vec::new(), Vec::new());
    if !changed.steps.is_empty() {
        let aftermath = aftermath::judge(engine, manifests, before, &changed);
        (account.cured, account.worsened, account.fates) =
            (aftermath.cured, aftermath.worsened, aftermath.fates);
        (findings, placements) = (aftermath.findings, aftermath.placements);
    }
    if let Some(roll) = scenario.roll {
        let rolled = roll::judge(engine, manifests, &changed.cluster, roll)?;
        findings.extend(rolled.findings);
        (account.upgrade, placements) = (Some(rolled.upgrade), rolled.placements);
    }
    if let Some(lose_each) = scenario.lose_each {
        let lost = outage::judge(engine, manifests, &changed.cluster, lose_each)?;
        findings.extend(lost.findings);
        (account.losses, placements) = (Some(lost.losses), lost.placements);
    }

    // `--fix` would judge the cluster as it is, where there is nothing to fix.
    for finding in &mut findings {
        finding.fix = None;
    }
    point_at_pods(&mut findings, before, scenario.snapshots);
    // A manifest that cannot be read was not judged, which must not pass for "nothing breaks".
    let of_reading = manifests.iter().flat_map(|project| &project.findings);
    findings.extend(of_reading.filter(|finding| went_unjudged(finding)).cloned());
    account.refused = placements
        .iter()
        .filter(|one| one.workload.refused)
        .map(|one| one.workload.title())
        .collect();
    let reported = engine.suppression.apply(
        findings,
        manifests.unwrap_or(&Project::default()),
        engine.target,
    );
    let judgement = Judgement {
        reported,
        placements,
        failing: Default::default(),
    };
    Ok(Outcome {
        judgement,
        cluster: changed.cluster,
        account,
    })
}

fn went_unjudged(finding: &Finding) -> bool {
    [rules::PARSE_ERROR, rules::RENDER_FAILED].contains(&finding.rule)
}
