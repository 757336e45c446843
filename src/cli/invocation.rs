//! What to run: the config, overridden by the arguments.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::CommandFactory;
use itertools::Itertools;

use super::arguments::{ClusterArgs, ConfigArgs, InputArgs};
use super::grants::Grants;
use super::users;
use crate::cluster::{Cluster, snapshot};
use crate::config::{Config, Target};
use crate::paths::{is_standard_stream, is_within};
use crate::source::encoding::read_text;
use crate::text::{Str, nearest, some_of};
use crate::{paths, project, render, source};

pub struct Invocation {
    pub config: Config,
    /// At least one.
    pub targets: Vec<Target>,
    pub grants: Grants,
    /// How to read the manifests, whatever the target.
    reading: render::Options,
    #[cfg(feature = "live")]
    live: super::snapshot::LiveArgs,
}

impl Invocation {
    pub fn new(input: &InputArgs, cluster: &ClusterArgs, config: &ConfigArgs) -> Result<Self> {
        input
            .paths
            .iter()
            .try_for_each(|path| refuse_misplaced_command(path))?;
        let mut grants = Grants::of(input, cluster)?;
        let names = &config.target;
        let config = config.load(input.named_paths().next(), &mut grants)?;
        grants.add_config(&config)?;
        let cluster = &cluster.beside(&config);
        let chosen = if names.is_empty() {
            implied(&config, input, cluster)
        } else {
            named(&config, names)?
        };
        let candidates = if names.is_empty() && !cluster.name_one() {
            config.targets.iter().collect()
        } else {
            chosen.clone()
        };
        let names_part_of_a_tree = input.named_paths().any(|path| {
            let places = || {
                candidates
                    .iter()
                    .map(|target| Place::of(path, target, &config))
            };
            path.is_dir()
                && places().contains(&Place::WithinItsTree)
                && !places().contains(&Place::Own)
        });
        let targets: Vec<_> = chosen
            .into_iter()
            .map(|target| overridden(target, input, cluster))
            .collect();
        let mut invocation = Self {
            reading: reading(input, &config, &targets, &grants),
            config,
            targets,
            grants,
            #[cfg(feature = "live")]
            live: cluster.live.clone(),
        };
        // Values on the command line are for the chart by itself, whatever deploys it.
        let is_part = |path| render::is_part(path, &invocation.reading.files);
        if input.values.is_empty() && (names_part_of_a_tree || input.named_paths().any(is_part)) {
            invocation.choose_users(input, cluster, names)?;
        }
        let readers =
            |paths: &[PathBuf]| paths.iter().filter(|path| is_standard_stream(path)).count();
        ensure!(
            invocation.standard_input_readers() + readers(&cluster.nodes) <= 1,
            "standard input (-) can be read only once: as the manifests of one target, or as one snapshot"
        );
        ensure!(
            input.stdin_filename.is_none() || readers(&input.paths) > 0,
            "--stdin-filename names standard input, so give - as a PATH"
        );
        Ok(invocation)
    }

    /// The same run on a copy of another revision, which has a config of its own.
    pub fn for_revision(
        &self,
        input: &InputArgs,
        config: Config,
        copy: &Path,
        work_tree: &Path,
    ) -> Self {
        let mut grants = self.grants.clone();
        grants.access.grant(copy);
        let mut reading = reading(input, &config, &[], &grants);
        reading.work_tree = Some(work_tree.into());
        Self {
            config,
            targets: Vec::new(),
            reading,
            grants,
            #[cfg(feature = "live")]
            live: self.live.clone(),
        }
    }

    /// This plan's target for a run that another plan makes of `target`, if it has one.
    pub fn counterpart(
        &self,
        target: &Target,
        input: &InputArgs,
        cluster: &ClusterArgs,
    ) -> Option<Target> {
        let own = match &target.name {
            Some(_) if !self.config.targets.is_empty() => self
                .config
                .targets
                .iter()
                .find(|own| own.name == target.name)?,
            None if !target.named.is_empty() => &self.config.base,
            _ => *implied(&self.config, input, cluster).first()?,
        };
        let mut counterpart = overridden(own, input, cluster);
        if !target.named.is_empty() {
            counterpart.named.clone_from(&target.named);
            counterpart.paths.clone_from(if own.name.is_some() {
                &own.paths
            } else {
                &target.paths
            });
        }
        Some(counterpart)
    }

    /// Replaces the targets with those whose releases use the named files.
    fn choose_users(
        &mut self,
        input: &InputArgs,
        cluster: &ClusterArgs,
        names: &[String],
    ) -> Result<()> {
        if let Some(file) = &input.stdin_filename
            && input.paths.iter().any(|path| is_standard_stream(path))
        {
            let text =
                read_text(std::io::stdin().lock(), 0).context("cannot read standard input")?;
            self.reading.files.drafts = Arc::new([(paths::real(file), text)].into());
        }
        let whole = |target: &Target| Target {
            paths: target.paths.clone(),
            ..overridden(target, input, cluster)
        };
        let mut candidates = Vec::new();
        if !names.is_empty() {
            candidates.extend(named(&self.config, names)?.into_iter().map(whole));
        } else if !cluster.name_one() {
            candidates.extend(self.config.targets.iter().map(whole));
        }
        let fallback = match &candidates[..] {
            [first, ..] if !names.is_empty() => first.clone(),
            _ => whole(&self.config.base),
        };
        let files: Vec<_> = input.named_paths().map(Path::to_owned).collect();
        self.targets = users::targets(self, &files, candidates, fallback)?;
        Ok(())
    }

    fn standard_input_readers(&self) -> usize {
        let reads_it = |target: &&Target| target.paths.iter().any(|path| is_standard_stream(path));
        self.targets
            .iter()
            .filter(reads_it)
            .count()
            .max(self.reading.files.drafts.len())
    }

    /// Whether some manifests come from standard input.
    pub fn reads_standard_input(&self) -> bool {
        self.standard_input_readers() > 0
    }

    pub fn require_paths(self) -> Result<Self> {
        ensure!(
            self.targets.iter().all(|target| !target.paths.is_empty()),
            "no PATH to check, on the command line or in an .afflint.yaml\n\
             usage: afflint PATH... [--nodes FILE]\n\
             help: `afflint .` checks this folder, and `afflint --help` tells more"
        );
        Ok(self)
    }

    /// Fills `cluster` from the API server or the target's snapshots; `None` where the run has neither.
    pub fn read_cluster(&self, target: &Target, cluster: Cluster) -> Result<Option<Cluster>> {
        let mut cluster = self.load_cluster(target, cluster)?;
        if let Some(cluster) = &mut cluster {
            cluster.stated_version = target.settings.kube_version.or(cluster.stated_version);
        }
        Ok(cluster)
    }

    fn load_cluster(&self, target: &Target, cluster: Cluster) -> Result<Option<Cluster>> {
        #[cfg(feature = "live")]
        if self.live.is_wanted() || (self.live.is_allowed() && target.context.is_some()) {
            let mut live = self.live.clone();
            live.target.context = live.target.context.or(target.context.clone());
            return live.load(cluster).map(Some);
        }
        if let Some(context) = &target.context {
            ensure!(
                cfg!(feature = "live"),
                "this afflint was built without the means to ask a cluster; use `nodes`"
            );
            bail!(
                "the config names the context `{context}`, and a config alone cannot have a cluster asked\n\
                 help: pass --live to ask it, or --nodes FILE"
            );
        }
        if target.nodes.is_empty() {
            return Ok(cluster.with_only(&target.settings.pools));
        }
        target
            .nodes
            .iter()
            .try_for_each(|file| self.grants.check_read(file))?;
        snapshot::load(&target.nodes, cluster).map(Some)
    }

    pub fn source_options(&self, target: &Target) -> render::Options {
        render::Options {
            files: source::Options {
                paths: target.paths.clone(),
                ..self.reading.files.clone()
            },
            named: target.named.clone(),
            values: target.values.clone(),
            release_name: target.release_name.clone(),
            cluster: target.cluster.clone(),
            sources: target.sources.clone(),
            argo_clusters: self.config.argo_clusters.clone(),
            namespace: target.namespace.clone(),
            ..self.reading.clone()
        }
    }

    pub fn project_options(&self, target: &Target) -> project::Options {
        project::Options {
            namespace: target.namespace.clone(),
            custom_resources: self.config.custom_resources.clone(),
            one_cluster: target.name.is_some(),
        }
    }

    /// What a chart may ask about the target's cluster.
    pub fn capabilities(&self, target: &Target, cluster: Option<&Cluster>) -> render::Capabilities {
        let served = cluster
            .iter()
            .flat_map(|cluster| &cluster.catalog.api_versions);
        let api_versions = served.chain(&target.api_versions).cloned().collect();
        let version = target.settings.kube_version.or_else(|| cluster?.version());
        render::Capabilities {
            version,
            git_version: version.and_then(|version| cluster?.git_version(version).cloned()),
            api_versions,
            controllers: cluster
                .iter()
                .flat_map(|cluster| cluster.controllers.iter())
                .filter(|controller| controller.owner.is_none())
                .map(|controller| &controller.workload)
                .map(|it| [&it.kind, &it.namespace, &it.name].map(Clone::clone))
                .collect(),
        }
    }

    /// The files and folders that the run is told to read.
    pub fn inputs(&self) -> Vec<PathBuf> {
        let of_targets = self
            .targets
            .iter()
            .flat_map(|target| [&target.paths, &target.named, &target.nodes, &target.values]);
        let inputs = of_targets
            .flatten()
            .chain(&self.config.file)
            .chain(&self.config.baseline)
            .cloned();
        #[cfg(feature = "live")]
        let inputs = inputs.chain(self.live.target.kubeconfig_files());
        inputs.collect()
    }
}

fn reading(
    input: &InputArgs,
    config: &Config,
    targets: &[Target],
    grants: &Grants,
) -> render::Options {
    let usual = render::Options::default();
    let snapshots = config
        .targets
        .iter()
        .chain(targets)
        .flat_map(|target| &target.nodes);
    render::Options {
        files: source::Options {
            excludes: config
                .excludes
                .iter()
                .chain(&input.exclude)
                .cloned()
                .collect(),
            exclude_root: config.root().into(),
            access: grants.access.clone(),
            ..source::Options::default()
        },
        snapshots: snapshots.cloned().collect(),
        stdin_name: input.stdin_filename.clone(),
        cache: if input.no_cache {
            None
        } else {
            render::default_cache_folder()
        },
        render: !input.no_render,
        allow_network: input.allow_network,
        allow_plugins: input.allow_plugins,
        render_timeout: input
            .render_timeout
            .map_or(usual.render_timeout, |seconds| {
                Duration::from_secs(seconds.into())
            }),
        ..usual
    }
}

/// A command that is misspelt, or comes after an option, would otherwise be reported as a missing path.
fn refuse_misplaced_command(path: &Path) -> Result<()> {
    if is_standard_stream(path) || path.exists() {
        return Ok(());
    }
    let Some(word) = path.to_str() else {
        return Ok(());
    };
    let cli = super::Cli::command();
    let commands = || cli.get_subcommands().map(clap::Command::get_name);
    match commands()
        .find(|name| *name == word)
        .or_else(|| nearest(word, commands()))
    {
        Some(command) => {
            bail!(
                "{word}: no such file or folder\nhelp: did you mean `afflint {command} ...`? A command comes first"
            )
        }
        None => Ok(()),
    }
}

fn named<'a>(config: &'a Config, names: &[String]) -> Result<Vec<&'a Target>> {
    let known = || {
        config
            .targets
            .iter()
            .filter_map(|target| target.name.as_deref())
    };
    if let Some(name) = names.iter().find(|name| !known().any(|own| own == *name)) {
        let file = config
            .file
            .as_ref()
            .ok_or_else(|| anyhow!("--target {name} needs a config, and none was found"))?;
        let listed = if config.targets.is_empty() {
            "none".into()
        } else {
            some_of(known(), 20)
        };
        bail!("{} has no target `{name}`; it has {listed}", file.display());
    }
    Ok(config
        .targets
        .iter()
        .filter(|target| {
            target
                .name
                .as_ref()
                .is_some_and(|name| names.contains(name))
        })
        .collect())
}

/// Where a path on the command line lies, for one target.
#[derive(PartialEq)]
enum Place {
    Outside,
    /// It can be checked by itself, in place of the target's paths.
    Own,
    /// A part of a GitOps tree does not say which cluster it goes to; the tree's start does.
    WithinItsTree,
}

impl Place {
    fn of(path: &Path, target: &Target, config: &Config) -> Self {
        let holds_start = |name: &Str| {
            is_within(&config.root().join(name.as_str()), path)
                || target.paths.iter().all(|own| is_within(own, path))
        };
        if is_standard_stream(path) || !target.paths.iter().any(|own| is_within(path, own)) {
            Self::Outside
        } else if target.cluster.as_ref().is_none_or(holds_start) {
            Self::Own
        } else {
            Self::WithinItsTree
        }
    }
}

/// Every target; or, given paths, the targets that hold them all. Paths with a snapshot of their own need none.
fn implied<'a>(config: &'a Config, input: &InputArgs, cluster: &ClusterArgs) -> Vec<&'a Target> {
    let holds = |target: &Target, path: &Path| {
        !cluster.name_one() && Place::of(path, target, config) == Place::Own
    };
    let targets: Vec<_> = config
        .targets
        .iter()
        .filter(|target| input.named_paths().all(|path| holds(target, path)))
        .collect();
    if targets.is_empty() {
        vec![&config.base]
    } else {
        targets
    }
}

fn overridden(target: &Target, input: &InputArgs, cluster: &ClusterArgs) -> Target {
    let mut target = target.clone();
    if cluster.name_one() {
        target.nodes.clone_from(&cluster.nodes);
    }
    if !cluster.nodes.is_empty() {
        target.context = None;
    }
    if let Some(name) = &input.release_name {
        target.release_name = Some(name.as_str().into());
    }
    for (own, given) in [
        (&mut target.paths, &input.paths),
        (&mut target.values, &input.values),
    ] {
        if !given.is_empty() {
            own.clone_from(given);
        }
    }
    if let Some(namespace) = input
        .namespace
        .as_deref()
        .filter(|namespace| !namespace.is_empty())
    {
        target.namespace = Some(namespace.into());
    }
    target.settings = cluster.settings(&target);
    target
}
