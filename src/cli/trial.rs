//! Lints as if the fixes were made: the run's own targets, and everything else that uses the files to be fixed.

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use itertools::Itertools;

use super::pipeline::{self, Checked};
use super::plan::Plan;
use super::progress::Progress;
use crate::cluster::{Cluster, snapshot};
use crate::config::Target;
use crate::engine::Suppression;
use crate::fix::Verdicts;
use crate::source::Drafts;
use crate::{paths, project, render};

pub struct Trial<'a, 'b> {
    plan: &'a Plan,
    suppression: &'b Suppression,
    progress: &'b Progress,
    own: Vec<(&'a Target, Option<Arc<Cluster>>)>,
    /// The config's other targets. A snapshot is read only once its target turns out to use a file.
    others: Vec<(&'a Target, OnceLock<Option<Arc<Cluster>>>)>,
}

impl<'a, 'b> Trial<'a, 'b> {
    pub fn new(
        plan: &'a Plan,
        suppression: &'b Suppression,
        progress: &'b Progress,
        checked: &[Checked<'a>],
    ) -> Self {
        let own = checked
            .iter()
            .map(|one| (one.target, one.cluster.clone()))
            .collect();
        let others = plan
            .config
            .targets
            .iter()
            .filter(|target| checked.iter().all(|one| one.target.name != target.name));
        Self {
            plan,
            suppression,
            progress,
            own,
            others: others.map(|target| (target, OnceLock::new())).collect(),
        }
    }

    /// The run itself, once more.
    pub fn check(&self, drafts: &Drafts, traces: bool) -> Result<Vec<Checked<'a>>> {
        let mut all = Vec::new();
        for (target, cluster) in &self.own {
            let mut options = self.plan.source_options(target);
            options.files.drafts = drafts.clone();
            let project = self.load(target, &options, cluster.as_deref())?;
            all.push(pipeline::judge(
                self.plan,
                target,
                (project, cluster.clone()),
                self.suppression,
                traces,
                self.progress,
            ));
        }
        Ok(all)
    }

    /// `files` are those that some fix would edit.
    pub fn verdicts(&self, drafts: &Drafts, files: &BTreeSet<PathBuf>) -> Result<Verdicts> {
        let mut verdicts = verdicts_of(&self.check(drafts, false)?);
        let users = |target: &Target| {
            let mut options = render::Options {
                only_users_of: Some(files.clone()),
                ..self.plan.source_options(target)
            };
            options.files.drafts = drafts.clone();
            options
        };
        let mut lint = self.own.len();
        for (target, cluster) in &self.own {
            let mut everywhere = render::Options {
                cluster: None,
                ..users(target)
            };
            everywhere.files.paths = folders_to_search(files);
            everywhere.files.excludes.clear();
            let project = self.load(target, &everywhere, cluster.as_deref())?;
            self.add(&mut verdicts, lint, target, (project, cluster.clone()));
            lint += 1;
        }
        for (target, cluster) in &self.others {
            let options = users(target);
            let is_user = self
                .load(target, &options, None)
                .is_ok_and(|it| it.inputs.all.iter().any(|file| files.contains(file)));
            if is_user {
                // A snapshot that this machine lacks leaves the rules that need none.
                let cluster = cluster.get_or_init(|| {
                    let snapshot = (!target.nodes.is_empty())
                        .then(|| snapshot::load(&target.nodes, Cluster::default()));
                    snapshot.and_then(Result::ok).map(Arc::new)
                });
                let project = self.load(target, &options, cluster.as_deref())?;
                self.add(&mut verdicts, lint, target, (project, cluster.clone()));
            }
            lint += 1;
        }
        Ok(verdicts)
    }

    fn load(
        &self,
        target: &Target,
        options: &render::Options,
        cluster: Option<&Cluster>,
    ) -> Result<project::Project> {
        project::load(options, &self.plan.project_options(target), || {
            self.plan.capabilities(target, cluster)
        })
    }

    /// An ignored finding still shows what a fix does to its workload, so here none is ignored.
    fn add(
        &self,
        verdicts: &mut Verdicts,
        lint: usize,
        target: &Target,
        read: (project::Project, Option<Arc<Cluster>>),
    ) {
        let severities = self.suppression.severities.clone();
        let suppression = Suppression {
            severities,
            distrusts_manifests: true,
            ..Suppression::default()
        };
        let one = pipeline::judge(self.plan, target, read, &suppression, false, self.progress);
        verdicts.add(
            lint,
            &one.reported.unignored,
            &one.placements,
            one.cluster.as_deref(),
        );
        verdicts.unrendered.extend(one.project.inputs.unrendered);
    }
}

pub fn verdicts_of(checked: &[Checked]) -> Verdicts {
    let mut verdicts = Verdicts::new(checked.len());
    for (lint, one) in checked.iter().enumerate() {
        verdicts.add(
            lint,
            &one.reported.findings,
            &one.placements,
            one.cluster.as_deref(),
        );
        verdicts
            .unrendered
            .extend(one.project.inputs.unrendered.iter().cloned());
    }
    verdicts
}

/// The repository of each file, and each folder on the way down to it, which a walk might pass over as hidden or ignored.
fn folders_to_search(files: &BTreeSet<PathBuf>) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for folder in files
        .iter()
        .filter_map(|file| file.parent())
        .sorted()
        .dedup()
        .collect_vec()
    {
        let top = top_around(folder);
        folders.extend(
            folder
                .ancestors()
                .take_while(|above| above.starts_with(top)),
        );
    }
    folders
        .into_iter()
        .sorted()
        .dedup()
        .collect_vec()
        .into_iter()
        .map(|folder| paths::relative(folder, Path::new(".")))
        .collect()
}

/// Without git, the outermost of the working directory and the folders that hold a kustomization's or a chart's folder.
fn top_around(folder: &Path) -> &Path {
    if let Some(top) = folder.ancestors().find(|above| above.join(".git").exists()) {
        return top;
    }
    let real = |path: Option<PathBuf>| dunce::canonicalize(path?).ok();
    let here = real(env::current_dir().ok());
    let no_repositories = [real(Some(env::temp_dir())), real(env::home_dir())];
    let mut top = folder;
    for (inner, above) in folder.ancestors().zip(folder.ancestors().skip(1)) {
        if above.parent().is_none()
            || no_repositories
                .iter()
                .flatten()
                .any(|shared| shared == above)
        {
            break;
        }
        if here.as_deref() == Some(above) || render::is_root_folder(inner) {
            top = above;
        }
    }
    top
}
