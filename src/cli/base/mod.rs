//! `--base REF`: makes the same run on that revision, and keeps only what the working tree breaks or worsens.

mod checkout;
mod judged;
mod links;
mod renames;
mod revision;
mod terraform;

use std::collections::BTreeSet;
use std::fs;
use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;

use anyhow::{Context, Result};
use rustc_hash::FxHashSet;

use self::checkout::{Checkout, have_same_bytes};
use self::judged::{Judged, JudgedTarget};
use self::revision::Revision;
use super::arguments::{ClusterArgs, InputArgs};
use super::invocation::Invocation;
use super::pipeline::{self, Read};
use super::progress::Progress;
use super::say;
use crate::cluster::Cluster;
use crate::config::{Config, Target};
use crate::diagnostic::{Finding, Identity};
use crate::engine::Earlier;
use crate::project::Project;
use crate::source::walk::is_yaml_or_json;
use crate::{paths, render};

/// A revision, and the arguments of the run as they apply to its files.
pub struct Base {
    name: String,
    checkout: Checkout,
    /// The files that the change deletes, from the top.
    deleted: Vec<PathBuf>,
    input: InputArgs,
    cluster: ClusterArgs,
    invocation: Invocation,
    /// For each of today's targets, the same as the revision has it, if it does.
    counterparts: Vec<Option<Counterpart>>,
}

struct Counterpart {
    target: Target,
    read: Read,
    /// The snapshot or the declared pools differ.
    cluster_changed: bool,
}

/// Reads today's targets, and then the revision's side of each.
pub fn read_both(
    revision: &str,
    invocation: &Invocation,
    input: &InputArgs,
    cluster: &ClusterArgs,
    progress: &Progress,
) -> Result<(Vec<Read>, Base)> {
    let revision = Revision::find(revision, invocation)?;
    let check_out = || Base::new(&revision, invocation, input, cluster);
    let (today, base) = thread::scope(|scope| {
        let checking_out = scope.spawn(|| progress.phase("checkout", check_out));
        let today = pipeline::read_all(invocation, progress);
        (
            today,
            checking_out
                .join()
                .unwrap_or_else(|panic| resume_unwind(panic)),
        )
    });
    let mut base = base?;
    let mut today = today?;
    base.read(invocation, &mut today, progress)?;
    Ok((today, base))
}

impl Base {
    fn new(
        revision: &Revision,
        invocation: &Invocation,
        input: &InputArgs,
        cluster: &ClusterArgs,
    ) -> Result<Self> {
        let mut checkout = Checkout::of(revision, &invocation.grants.access)?;
        let mut input = input.clone();
        let mut cluster = cluster.beside(&invocation.config);
        for list in [&mut input.paths, &mut input.values, &mut cluster.nodes] {
            move_into(&checkout, list);
        }
        let deleted = checkout.deleted();
        let config = config_of(&mut checkout, &revision.name, &invocation.config)?;
        Ok(Self {
            name: revision.short_name().into(),
            invocation: invocation.for_revision(
                &input,
                config,
                &checkout.folder,
                &checkout.work_tree,
            ),
            checkout,
            deleted,
            input,
            cluster,
            counterparts: Vec::new(),
        })
    }

    /// Reads the revision's side of each target, and notes in today's projects what that says of them.
    fn read(
        &mut self,
        invocation: &Invocation,
        today: &mut [Read],
        progress: &Progress,
    ) -> Result<()> {
        let mut clusters = today.iter().filter_map(|(_, cluster)| cluster.as_ref());
        if !clusters.any(|cluster| cluster.catalog.node_groups.has_terraform)
            && let Some((project, _)) = today.first_mut()
        {
            let unread = terraform::unread_node_groups(
                &self.checkout.work_tree,
                &self.checkout.commit,
                invocation,
            )?;
            project.findings.extend(unread);
        }
        for (target, (project, cluster)) in invocation.targets.iter().zip(today) {
            let mut counterpart = self
                .read_counterpart(target, project, cluster, progress)
                .with_context(|| format!("cannot judge {}", self.name))?;
            let mut nothing = Project::default();
            let earlier = counterpart
                .as_mut()
                .map_or(&mut nothing, |it| &mut it.read.0);
            render::mark_touched(&mut project.releases, &earlier.releases);
            project.compare_failures(earlier);
            schedule_despite_old_refusals(project, earlier);
            // Both revisions get the same evidence, so that no finding differs for want of it.
            let base = earlier.with_units(earlier.units.clone());
            project.set_base(&base);
            earlier.set_base(&base);
            self.counterparts.push(counterpart);
        }
        Ok(())
    }

    fn read_counterpart(
        &mut self,
        now: &Target,
        project: &Project,
        cluster: &Option<Arc<Cluster>>,
        progress: &Progress,
    ) -> Result<Option<Counterpart>> {
        let Some(mut target) = self.invocation.counterpart(now, &self.input, &self.cluster) else {
            return Ok(None);
        };
        let new_paths = self.find_paths(&mut target, project);
        if target.paths.is_empty() {
            return Ok(None);
        }
        self.fill_for(&target, project, &new_paths)?;
        let is_readable =
            |path: &PathBuf| path.exists() && self.invocation.grants.check_read(path).is_ok();
        target.values.retain(is_readable);
        let other_cluster = self.other_cluster(&target, now);
        let cluster_changed =
            other_cluster.is_some() || target.settings.pools != now.settings.pools;
        let cluster = other_cluster.unwrap_or_else(|| cluster.clone());
        loop {
            let read = pipeline::read(&self.invocation, &target, progress, || Ok(cluster.clone()))?;
            // The revision may use a changed file that today's files gave no hint of.
            let used = within(&self.checkout.folder, &read.0.inputs.all);
            if !self.checkout.fill(|file| used.contains(file))? {
                return Ok(Some(Counterpart {
                    target,
                    read,
                    cluster_changed,
                }));
            }
        }
    }

    /// Points a target at the revision's files. Returns its paths that the revision lacks, from the top.
    fn find_paths(&self, target: &mut Target, today: &Project) -> BTreeSet<PathBuf> {
        let Checkout {
            work_tree, folder, ..
        } = &self.checkout;
        for list in [
            &mut target.paths,
            &mut target.named,
            &mut target.values,
            &mut target.nodes,
        ] {
            move_into(&self.checkout, list);
        }
        for (_, source) in &mut target.sources {
            *source = self.checkout.path_of(source);
        }
        let missing: Vec<_> = target
            .paths
            .iter()
            .filter(|path| !path.exists())
            .map(|it| paths::absolute(it))
            .collect();
        let new_paths = within(folder, &missing);
        for path in &new_paths {
            let earlier = renames::earlier_path(path, work_tree, &self.deleted);
            target.paths.extend(earlier.map(|path| folder.join(path)));
        }
        target
            .paths
            .retain(|path| path.exists() && self.invocation.grants.check_read(path).is_ok());
        if target.named.iter().any(|path| !path.exists()) {
            // The releases that use a new file are known there by their other files.
            let files = today.releases.iter().flat_map(|release| &release.files);
            target
                .named
                .extend(files.map(|file| self.checkout.path_of(file)));
        }
        new_paths
    }

    /// Fills in the changed files that the revision is likely to use, so that git is asked for them at once.
    fn fill_for(
        &mut self,
        target: &Target,
        today: &Project,
        new_paths: &BTreeSet<PathBuf>,
    ) -> Result<()> {
        let absolute =
            |paths: &[PathBuf]| -> Vec<_> { paths.iter().map(|it| paths::real(it)).collect() };
        let folder = &self.checkout.folder;
        let walked = within(folder, &absolute(&target.paths));
        let mut used = within(&self.checkout.work_tree, &today.inputs.all);
        let named = within(
            folder,
            &absolute(
                &[
                    &target.values[..],
                    &target.nodes,
                    &target.named,
                    &target.paths,
                ]
                .concat(),
            ),
        );
        // A helmfile's templates may read any file.
        let reads_anything = today
            .releases
            .iter()
            .any(|release| release.subject.kind == "release");
        self.checkout.fill(|file| {
            let is_walked =
                is_yaml_or_json(file) && file.ancestors().any(|above| walked.contains(above));
            let is_hidden = file
                .file_name()
                .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
            reads_anything || is_walked || is_hidden || used.contains(file) || named.contains(file)
        })?;
        // An ignored folder that was named is generated, so nothing says what it held at the revision.
        used.retain(|file| !file.ancestors().any(|above| new_paths.contains(above)));
        self.checkout.add_ignored(&used)
    }

    pub fn judge(self, progress: &Progress) -> Judged {
        let invocation = &self.invocation;
        let suppression = &invocation.config.suppression;
        let mut targets = Vec::new();
        let mut reads = Vec::new();
        for (position, counterpart) in self.counterparts.into_iter().enumerate() {
            if let Some(Counterpart {
                target,
                read,
                cluster_changed,
            }) = counterpart
            {
                targets.push((position, target, cluster_changed));
                reads.push(read);
            }
        }
        let mut checked = Vec::new();
        for ((_, target, _), read) in targets.iter().zip(reads) {
            checked.push(pipeline::judge(
                invocation,
                target,
                read,
                suppression,
                false,
                progress,
            ));
        }
        pipeline::add_clashes(suppression, &mut checked);

        let mut results = Vec::new();
        for ((position, _, cluster_changed), then) in targets.iter().zip(checked) {
            results.push(JudgedTarget {
                position: *position,
                cluster_changed: *cluster_changed,
                plan: then.plan,
                earlier: Earlier {
                    project: then.project,
                    findings: then.reported.unignored,
                    workloads: then.placements,
                    folder: self.checkout.folder.clone(),
                },
            });
        }
        Judged {
            name: self.name,
            checkout: self.checkout,
            targets: results,
        }
    }

    /// The revision's cluster, where that is not today's. A live one, or a snapshot that git lacks, serves for both.
    fn other_cluster(&self, then: &Target, now: &Target) -> Option<Option<Arc<Cluster>>> {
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
        let mut earlier = self.counterparts.iter().flatten();
        if let Some(sharing) = earlier.find(|one| one.target.nodes == then.nodes) {
            return Some(sharing.read.1.clone());
        }
        match self.invocation.read_cluster(then, Cluster::default()) {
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

/// Those of some absolute paths that lie in a folder, from there.
fn within(folder: &Path, files: &[PathBuf]) -> BTreeSet<PathBuf> {
    let inside = files
        .iter()
        .filter_map(|file| file.strip_prefix(folder).ok());
    inside.map(Path::to_owned).collect()
}

/// A field that was wrong before is not shown, so it must not keep its workload from being scheduled, then or now.
fn schedule_despite_old_refusals(today: &mut Project, earlier: &mut Project) {
    let key = |it: &Finding| {
        (
            it.rule.name.clone(),
            it.workload.clone(),
            Identity::of(it).field_without_positions().to_string(),
        )
    };
    let of_earlier: FxHashSet<_> = earlier.refusals().map(key).collect();
    let of_today: FxHashSet<_> = today.refusals().map(key).collect();
    today.schedule_despite(|refusal| of_earlier.contains(&key(refusal)));
    earlier.schedule_despite(|refusal| of_today.contains(&key(refusal)));
}

/// The revision's own config, since pools, values and targets change there too. If it has none, it gets today's.
fn config_of(checkout: &mut Checkout, revision: &str, today: &Config) -> Result<Config> {
    let file = checkout.path_of(today.file.as_deref().unwrap_or(Path::new(".afflint.yaml")));
    let real = paths::real(&file);
    let own = real.strip_prefix(&checkout.folder).ok().map(Path::to_owned);
    checkout.fill(|changed| Some(changed) == own.as_deref())?;
    if today.file.is_some() && file.is_file() {
        match Config::load(&file) {
            Ok(config) => return Ok(config),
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
    checkout.make_room_for(&file)?;
    let text = today.file.as_ref().map(fs::read).transpose()?;
    fs::write(&file, text.unwrap_or_default())?;
    Config::load(&file)
}
