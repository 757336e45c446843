//! `--base REF`: makes the same run on that revision, and keeps only what the working tree breaks or worsens.

mod checkout;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use self::checkout::{Checkout, ensure_within, have_same_bytes};
use super::arguments::{ClusterArgs, ConfigArgs, InputArgs};
use super::pipeline::{self, Checked};
use super::plan::Plan;
use super::progress::Progress;
use super::say;
use crate::cluster::Cluster;
use crate::config::{Config, Target};
use crate::engine::{Change, Earlier, Engine, Suppression};
use crate::paths;
use crate::report::Compared;

/// A revision, and the arguments of the run as they apply to its files.
pub struct Base {
    name: String,
    checkout: Checkout,
    input: InputArgs,
    cluster: ClusterArgs,
    config_file: PathBuf,
    target_names: Vec<String>,
}

impl Base {
    pub fn new(
        revision: &str,
        plan: &Plan,
        input: &InputArgs,
        cluster: &ClusterArgs,
    ) -> Result<Self> {
        let mut paths = plan.targets.iter().flat_map(|target| &target.paths);
        ensure!(
            !paths.clone().any(|path| paths::is_standard_stream(path)),
            "--base compares the files of a repository, and cannot do that for standard input"
        );
        let checkout = Checkout::of(
            revision,
            paths
                .find(|path| path.exists())
                .map_or(Path::new("."), PathBuf::as_path),
        )?;
        let (mut input, mut cluster) = (input.clone(), cluster.clone());
        for list in [&mut input.paths, &mut input.values, &mut cluster.nodes] {
            move_into(&checkout, list);
        }
        let (config_file, config) = config_of(&checkout, revision, &plan.config)?;
        let target_names = config
            .targets
            .into_iter()
            .filter_map(|target| target.name)
            .collect();
        Ok(Self {
            name: short_name(revision),
            checkout,
            input,
            cluster,
            config_file,
            target_names,
        })
    }

    /// Leaves in each target only the findings that are new or worse.
    pub fn compare(
        &self,
        all: &mut [Checked],
        suppression: &Suppression,
        progress: &Progress,
    ) -> Result<Compared> {
        let failure = || format!("cannot judge {}", self.name);
        let mut pairs = Vec::new();
        for now in all {
            if let Some((plan, target)) = self.plan_for(now.target).with_context(failure)? {
                pairs.push((now, plan, target));
            }
        }
        let (mut judged, mut cluster_changes) = (Vec::<Checked>::new(), Vec::new());
        for (now, plan, target) in &pairs {
            let other_cluster = self.other_cluster(plan, target, now.target, &judged);
            cluster_changes.push(
                other_cluster.is_some() || target.settings.pools != now.target.settings.pools,
            );
            let cluster = other_cluster.unwrap_or_else(|| now.cluster.clone());
            let read =
                pipeline::read(plan, target, progress, || Ok(cluster)).with_context(failure)?;
            judged.push(pipeline::judge(
                plan,
                target,
                read,
                &plan.config.suppression,
                false,
                progress,
            ));
        }
        if let Some((_, plan, _)) = pairs.first() {
            pipeline::add_clashes(&plan.config.suppression, &mut judged);
        }
        let earlier = |then: Checked| Earlier {
            project: then.project,
            findings: then.reported.unignored,
            workloads: then.placements,
            folder: self.checkout.folder.clone(),
        };
        let earlier: Vec<_> = judged
            .into_iter()
            .map(earlier)
            .zip(cluster_changes)
            .collect();

        let mut compared = Compared {
            revision: self.name.clone(),
            ..Compared::default()
        };
        for ((now, ..), (earlier, cluster_changed)) in pairs.into_iter().zip(earlier) {
            let (revision, folder) = (&self.name, &self.checkout.work_tree);
            let change = Change {
                revision,
                earlier: &earlier,
                project: &now.project,
                workloads: &now.placements,
                cluster: now.cluster.as_deref(),
                folder,
                cluster_changed,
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
        Ok(compared)
    }

    /// The target as the revision has it, if it does.
    fn plan_for(&self, now: &Target) -> Result<Option<(Plan, Target)>> {
        let target = match &now.name {
            Some(name) if self.target_names.contains(name) => vec![name.clone()],
            Some(_) if !self.target_names.is_empty() => return Ok(None),
            _ => Vec::new(),
        };
        let config = ConfigArgs {
            config: Some(self.config_file.clone()),
            target,
            ..ConfigArgs::default()
        };
        let plan = Plan::new(&self.input, &self.cluster, &config)?;
        let mut target = plan.targets[0].clone();
        for list in [&mut target.paths, &mut target.values, &mut target.nodes] {
            move_into(&self.checkout, list);
        }
        target.paths.retain(|path| path.exists());
        target.values.retain(|path| path.exists());
        Ok(if target.paths.is_empty() {
            None
        } else {
            Some((plan, target))
        })
    }

    /// The revision's cluster, where that is not today's. A live one, or a snapshot that git lacks, serves for both.
    fn other_cluster(
        &self,
        plan: &Plan,
        then: &Target,
        now: &Target,
        judged: &[Checked],
    ) -> Option<Option<Arc<Cluster>>> {
        if then.nodes.is_empty() {
            return if now.nodes.is_empty() {
                None
            } else {
                Some(None)
            };
        }
        let is_committed = then
            .nodes
            .iter()
            .all(|file| self.checkout.holds(file) && file.is_file());
        let mut pairs = then.nodes.iter().zip(&now.nodes);
        if !is_committed
            || then.nodes.len() == now.nodes.len()
                && pairs.all(|(then, now)| have_same_bytes(then, now))
        {
            return None;
        }
        if let Some(sharing) = judged.iter().find(|one| one.target.nodes == then.nodes) {
            return Some(sharing.cluster.clone());
        }
        match plan.read_cluster(then, Cluster::default()) {
            Ok(cluster) => Some(cluster.map(Arc::new)),
            Err(error) => {
                say(&format!(
                    "warning: {} is judged on today's snapshot, as its own cannot be read: {error:#}",
                    self.name
                ));
                None
            }
        }
    }
}

fn move_into(checkout: &Checkout, paths: &mut [PathBuf]) {
    for path in paths {
        *path = checkout.path_of(path);
    }
}

/// The revision's own config, since pools, values and targets change there too. If it has none, it gets today's.
fn config_of(checkout: &Checkout, revision: &str, today: &Config) -> Result<(PathBuf, Config)> {
    let file = checkout.path_of(today.file.as_deref().unwrap_or(Path::new(".afflint.yaml")));
    if today.file.is_some() && file.is_file() {
        match Config::load(&file) {
            Ok(config) => return Ok((file, config)),
            Err(_) => say(&format!(
                "warning: {revision} is judged by today's config, as its own cannot be read"
            )),
        }
    }
    // Even an empty one is needed: patterns start from the config's folder.
    let file = if checkout.holds(&file) {
        file
    } else {
        checkout.folder.join(".afflint.yaml")
    };
    fs::create_dir_all(paths::folder_of(&file))?;
    ensure_within(paths::folder_of(&file), &checkout.folder)?;
    fs::remove_file(&file).ok();
    fs::write(
        &file,
        today
            .file
            .as_ref()
            .map(fs::read)
            .transpose()?
            .unwrap_or_default(),
    )?;
    let config = Config::load(&file)?;
    Ok((file, config))
}

/// A commit's hash is shortened as git does it.
fn short_name(revision: &str) -> String {
    let is_hash = revision.len() >= 40 && revision.bytes().all(|byte| byte.is_ascii_hexdigit());
    if is_hash {
        revision[..7].into()
    } else {
        revision.into()
    }
}
