//! Lints as if the fixes were made: the run's own targets, and everything else that uses the files to be fixed.

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::Result;

use super::invocation::Invocation;
use super::pipeline::{self, Checked};
use super::progress::Progress;
use crate::cluster::{Cluster, snapshot};
use crate::config::Target;
use crate::engine::Suppression;
use crate::fix::{Trial, UnusedValues, Verdicts, chart_of};
use crate::project::{self, Project};
use crate::source::{Drafts, reason};
use crate::{git, paths, render};

type SharedCluster = Option<Arc<Cluster>>;

pub struct Linter<'a, 'b> {
    invocation: &'a Invocation,
    suppression: &'b Suppression,
    progress: &'b Progress,
    own: Vec<(&'a Target, SharedCluster)>,
    /// The config's other targets. A snapshot is read only once its target turns out to use a file.
    others: Vec<(&'a Target, OnceLock<SharedCluster>)>,
}

impl<'a, 'b> Linter<'a, 'b> {
    pub fn new(
        invocation: &'a Invocation,
        suppression: &'b Suppression,
        progress: &'b Progress,
        checked: &[Checked<'a>],
    ) -> Self {
        let own = checked.iter().map(|one| (one.target, one.cluster.clone()));
        let is_idle = |target: &&Target| checked.iter().all(|one| one.target.name != target.name);
        let others = invocation.config.targets.iter().filter(is_idle);
        Self {
            invocation,
            suppression,
            progress,
            own: own.collect(),
            others: others.map(|target| (target, OnceLock::new())).collect(),
        }
    }

    /// The run itself, once more.
    pub fn check(&self, drafts: &Drafts, traces: bool) -> Result<Vec<Checked<'a>>> {
        let mut all = Vec::new();
        for (target, cluster) in &self.own {
            let mut options = self.invocation.source_options(target);
            options.files.drafts = drafts.clone();
            let project = self.load(target, &options, cluster)?;
            all.push(pipeline::judge(
                self.invocation,
                target,
                (project, cluster.clone()),
                self.suppression,
                traces,
                self.progress,
            ));
        }
        Ok(all)
    }

    pub fn verdicts(&self, trial: &Trial) -> Result<Verdicts> {
        let mut verdicts = Verdicts::default();
        for one in self.check(&trial.drafts, false)? {
            verdicts.add_own(one.reported.findings, one.placements);
        }
        let mut unused = None;
        for (target, cluster) in &self.own {
            let everywhere = self.everywhere(target, trial);
            let project = self.load(target, &everywhere, cluster)?;
            let is_rendered = project.manifests.iter().any(|file| file.tracer.is_some());
            let charts = charts_in_use(&project, trial);
            self.add(&mut verdicts, target, project, cluster);
            if is_rendered && unused.is_none() {
                unused = Some(self.unused_values(target, trial)?);
            }
            for chart in charts {
                let beside = unused.iter().flatten();
                let beside = beside.filter(|values| values.chart.as_ref() == Some(&chart));
                self.add_chart(&mut verdicts, trial, (target, cluster), &chart, beside)?;
            }
        }
        verdicts.unused_values = unused.unwrap_or_default();

        for (target, cluster) in &self.others {
            let options = self.users(target, trial);
            let Ok(project) = self.load(target, &options, &None) else {
                continue;
            };
            if project.inputs.all.iter().any(|it| trial.files.contains(it)) {
                let cluster = cluster.get_or_init(|| snapshot_of(target));
                let project = self.load(target, &options, cluster)?;
                self.add(&mut verdicts, target, project, cluster);
            }
        }
        Ok(verdicts)
    }

    /// Reads what uses the files within a target.
    fn users(&self, target: &Target, trial: &Trial) -> render::Options {
        let mut options = self.invocation.source_options(target);
        options.only_users_of = Some(trial.files.clone());
        options.files.drafts = trial.drafts.clone();
        if trial.skips_cache {
            options.cache = None;
        }
        options
    }

    /// Reads what uses the files anywhere in their repository.
    fn everywhere(&self, target: &Target, trial: &Trial) -> render::Options {
        let mut options = self.users(target, trial);
        options.cluster = None;
        options.files.excludes.clear();
        options.named.clear();
        options.files.paths = folders_to_search(&trial.files);
        // Without git nothing says where a repository ends, and a user of the files must not go unseen.
        for folder in &options.files.paths {
            if git::top_of(&paths::real(folder)).is_none() {
                options.files.access.grant(folder);
            }
        }
        let folders = target.paths.iter().filter(|path| path.is_dir());
        options.files.paths.extend(folders.cloned());
        options
    }

    fn unused_values(&self, target: &Target, trial: &Trial) -> Result<Vec<UnusedValues>> {
        let mut options = self.everywhere(target, trial);
        options.only_users_of = None;
        options.render = false;
        let targets = self
            .invocation
            .config
            .targets
            .iter()
            .chain(&self.invocation.targets);
        let named = targets.flat_map(|target| &target.values);
        let mut used = trial.files.clone();
        used.extend(named.flat_map(dunce::canonicalize));

        let mut unused = Vec::new();
        for skipped in self.load(target, &options, &None)?.skipped {
            let path = Path::new(&skipped.path);
            if [reason::NOT_KUBERNETES, reason::VALUES].contains(&skipped.reason)
                && dunce::canonicalize(path).is_ok_and(|real| used.insert(real))
            {
                unused.extend(UnusedValues::read(path, &options.files));
            }
        }
        Ok(unused)
    }

    /// Lints a chart as someone else may install it: with its defaults alone, and with each unused values file.
    fn add_chart<'v>(
        &self,
        verdicts: &mut Verdicts,
        trial: &Trial,
        (target, cluster): (&Target, &SharedCluster),
        chart: &Path,
        unused: impl Iterator<Item = &'v UnusedValues>,
    ) -> Result<()> {
        let mut options = self.everywhere(target, trial);
        options.files.paths = vec![paths::relative(chart, Path::new("."))];
        options.values.clear();
        let with_defaults = self.load(target, &options, cluster)?;
        // Nobody installs a chart without the values that it requires.
        if with_defaults.inputs.unrendered.is_empty() {
            self.add(verdicts, target, with_defaults, cluster);
        }
        for values in unused {
            options.values.clone_from(&target.values);
            options.values.push(values.path.clone());
            let project = self.load(target, &options, cluster)?;
            self.add(verdicts, target, project, cluster);
        }
        Ok(())
    }

    fn load(
        &self,
        target: &Target,
        options: &render::Options,
        cluster: &SharedCluster,
    ) -> Result<Project> {
        project::load(options, &self.invocation.project_options(target), || {
            self.invocation.capabilities(target, cluster.as_deref())
        })
    }

    /// An ignored finding still shows what a fix does to its workload, so here none is ignored.
    fn add(
        &self,
        verdicts: &mut Verdicts,
        target: &Target,
        project: Project,
        cluster: &SharedCluster,
    ) {
        let suppression = Suppression {
            severities: self.suppression.severities.clone(),
            distrusts_manifests: true,
            ..Suppression::default()
        };
        let read = (project, cluster.clone());
        let one = pipeline::judge(
            self.invocation,
            target,
            read,
            &suppression,
            false,
            self.progress,
        );
        verdicts.add_other(&one.project, one.reported.unignored, one.placements);
    }
}

/// A snapshot that this machine lacks leaves the rules that need none.
fn snapshot_of(target: &Target) -> SharedCluster {
    if target.nodes.is_empty() {
        return None;
    }
    let cluster = snapshot::load(&target.nodes, Cluster::default()).ok()?;
    Some(Arc::new(cluster))
}

/// The real paths of the charts that hold a file to be fixed, or that were rendered with one.
fn charts_in_use(project: &Project, trial: &Trial) -> BTreeSet<PathBuf> {
    let rendered = project.manifests.iter().filter(|it| it.tracer.is_some());
    let roots = rendered.flat_map(|file| dunce::canonicalize(&file.name));
    roots
        .chain(trial.files.iter().cloned())
        .filter_map(|file| chart_of(&file).map(Path::to_owned))
        .collect()
}

/// The repository of each file, and each folder on the way down to it, which a walk might pass over as hidden or ignored.
fn folders_to_search(files: &BTreeSet<PathBuf>) -> Vec<PathBuf> {
    let parents: BTreeSet<_> = files.iter().filter_map(|file| file.parent()).collect();
    let mut folders = BTreeSet::new();
    for folder in parents {
        let top = top_around(folder);
        folders.extend(
            folder
                .ancestors()
                .take_while(|above| above.starts_with(top)),
        );
    }
    folders
        .into_iter()
        .map(|folder| paths::relative(folder, Path::new(".")))
        .collect()
}

/// Without git, the outermost of the working directory and the folders that hold a kustomization's or a chart's folder.
fn top_around(folder: &Path) -> &Path {
    if let Some(top) = git::top_of(folder) {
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
