//! Something to render. Each gives one unit.

use std::path::PathBuf;
use std::sync::Arc;

use super::cache::Digest;
use super::context::Context;
use super::failure::Failure;
use super::helm::{self, Chart, ChartSource, Package, Release, Values};
use super::kustomize::{self, Layer};
use super::roots::is_chart_source;
use super::substitute::Variables;
use super::{Subject, Unchecked, UnitSource, gitops};
use crate::paths;
use crate::source::At;
use crate::source::file::File;
use crate::source::walk::Found;
use crate::text::Str;

pub struct Root {
    pub source: Source,
    /// What a failure points at.
    pub at: At,
    pub unit: UnitSource,
    /// The release that it stands for, where a manifest declares one.
    pub subject: Option<Subject>,
    pub variables: Option<Arc<Variables>>,
    /// Something that bears on the output and that we cannot see, such as a Secret with values.
    pub unseen: Option<Str>,
    /// The files that steer its deployer, and that no tool is given.
    pub settings_files: Vec<PathBuf>,
}

pub enum Source {
    /// Manifests that are applied as they are written.
    Files(Vec<Found>),
    Kustomization(Arc<Layer>),
    Release(Arc<Release>),
    /// Manifests that the deployer's own templates have yielded.
    Generated(Vec<Arc<File>>),
}

/// A failure may come with the parts that could be built.
#[derive(Default)]
pub struct Rendered {
    pub outputs: Vec<Arc<File>>,
    pub failure: Option<Failure>,
}

impl Root {
    pub fn new(source: Source, at: &At, unit: UnitSource) -> Self {
        Self {
            source,
            at: at.clone(),
            unit,
            subject: None,
            variables: None,
            unseen: None,
            settings_files: Vec::new(),
        }
    }

    pub fn of_layer(layer: Arc<Layer>) -> Self {
        let at = layer.at.clone();
        let unit = UnitSource {
            root: Some(layer.folder.shown()),
            ..UnitSource::default()
        };
        Self::new(Source::Kustomization(layer), &at, unit)
    }

    /// A chart that no release deploys, with the values that the user gave.
    pub fn of_chart(chart: &Arc<Chart>, values: &[Values], context: &Context) -> Self {
        let options = context.options;
        let name = options
            .release_name
            .clone()
            .unwrap_or(helm::DEFAULT_RELEASE.into());
        let mut unit = UnitSource {
            root: Some(chart.folder.shown()),
            is_chart: true,
            ..UnitSource::default()
        };
        if options.release_name.is_none() {
            unit.assumed_release = Some(name.clone());
        }
        let mut release = Release::new(
            ChartSource::Folder(chart.clone()),
            name,
            options.namespace.clone(),
        );
        release.values = values.into();
        // Values that were given for a whole folder may be meant for another of its charts.
        let is_named = options
            .files
            .paths
            .iter()
            .any(|path| paths::real(path) == chart.folder.real);
        release.has_guessed_values = values.is_empty() || !is_named;
        Self::new(Source::Release(Arc::new(release)), &chart.at, unit)
    }

    pub fn render(&self, context: &Context) -> Rendered {
        let at = &self.at;
        let unseen = || self.unseen.clone();
        let failed = |outputs, failure| Rendered {
            outputs,
            failure: Some(failure),
        };
        let whole = |outputs| Rendered {
            outputs,
            failure: None,
        };
        let Rendered {
            mut outputs,
            failure,
        } = match &self.source {
            Source::Files(_) => Rendered::default(),
            Source::Generated(files) => whole(files.clone()),
            Source::Kustomization(layer) => match kustomize::build(layer, at, unseen(), context) {
                Ok(output) => whole(vec![output]),
                Err(failure) => failed(
                    kustomize::build_local_parts(layer, at, unseen(), context),
                    failure,
                ),
            },
            Source::Release(release) => release
                .render(at, unseen(), context)
                .unwrap_or_else(|failure| failed(Vec::new(), failure)),
        };
        if let Some(variables) = &self.variables {
            outputs = outputs
                .into_iter()
                .map(|built| variables.put_into(built, at))
                .collect();
        }
        Rendered { outputs, failure }
    }

    /// `is_doubtful` says that it may be deployed with more values than afflint sees.
    pub fn unchecked(&self, mut failure: Failure, is_doubtful: bool) -> Unchecked {
        // No value mends a line that does not parse, or that names a missing file.
        let is_about_a_line = failure.at.is_some();
        failure.is_certain &= is_about_a_line || !(is_doubtful || self.unseen.is_some());
        let needs_values = failure.complains_of(&["execution error", "nil pointer"]);
        failure.help = failure.help.or(match (&self.unseen, &self.subject) {
            (Some(unseen), _) => Some(format!(
                "it was rendered without {unseen}, which afflint cannot see"
            )),
            (None, Some(_)) => Some("correct its values or its chart".into()),
            (None, None) if needs_values => {
                Some("if the chart needs values, pass them with --values".into())
            }
            (None, None) => None,
        });
        let mut unchecked = Unchecked::new(self.subject.clone(), &self.at, failure);
        if let Source::Release(release) = &self.source
            && let ChartSource::Remote(remote) = &release.chart
        {
            unchecked.chart = Some(remote.url());
        }
        unchecked
    }

    /// The folder of its kustomization or chart.
    pub fn folder(&self) -> Option<&Found> {
        match &self.source {
            Source::Files(_) | Source::Generated(_) => None,
            Source::Kustomization(layer) => Some(&layer.folder),
            Source::Release(release) => release.chart.folder().map(|chart| &chart.folder),
        }
    }

    /// The real paths of the manifests, kustomizations and chart sources that it reads.
    pub fn files(&self) -> Vec<PathBuf> {
        match &self.source {
            Source::Generated(_) => Vec::new(),
            Source::Files(files) => files.iter().map(|file| file.real.clone()).collect(),
            Source::Kustomization(layer) => {
                layer.inputs().into_iter().map(|file| file.real).collect()
            }
            Source::Release(release) => {
                let Some(chart) = release.chart.folder() else {
                    return Vec::new();
                };
                let files = chart
                    .contents()
                    .into_iter()
                    .flat_map(|contents| &contents.files);
                let sources = files.filter(|(name, _)| is_chart_source("".as_ref(), name));
                sources.map(|(_, file)| file.real.clone()).collect()
            }
        }
    }

    /// The real paths of all that its tool is given, and a digest of all else that it is made from.
    pub fn inputs(&self, context: &Context) -> (Vec<PathBuf>, Digest) {
        let Source::Release(release) = &self.source else {
            return (
                [self.files(), self.settings_files.clone()].concat(),
                Digest::of(()),
            );
        };
        let package = Package::of(&release.chart, context);
        let files = package.files().map(|file| file.real.clone());
        (
            files
                .chain(self.values_files())
                .chain(self.settings_files.clone())
                .collect(),
            release.settings(&package),
        )
    }

    /// Whether its output may hold objects that deploy, or that those refer to.
    pub fn may_lead_further(&self) -> bool {
        let may_deploy =
            |file: &PathBuf| std::fs::read(file).is_ok_and(|text| gitops::may_deploy(&text));
        !matches!(self.source, Source::Release(_)) || self.files().iter().any(may_deploy)
    }

    /// The files in which a release's values are written.
    pub fn values_files(&self) -> Vec<PathBuf> {
        let Source::Release(release) = &self.source else {
            return Vec::new();
        };
        release
            .values
            .iter()
            .filter_map(|values| values.at.origin.source().real.clone())
            .collect()
    }

    /// The files and folders that are judged through it, and so not by themselves.
    pub fn covers(&self) -> Vec<PathBuf> {
        match &self.source {
            Source::Files(_) | Source::Generated(_) => self.files(),
            Source::Kustomization(layer) => layer
                .closure()
                .iter()
                .map(|layer| layer.folder.real.clone())
                .chain(self.files())
                .collect(),
            Source::Release(_) => Vec::from_iter(self.folder().map(|folder| folder.real.clone())),
        }
    }

    /// The whole manifests that a kustomization starts from.
    pub fn resources(&self) -> Vec<&Found> {
        let Source::Kustomization(layer) = &self.source else {
            return Vec::new();
        };
        layer
            .closure()
            .into_iter()
            .flat_map(|layer| &layer.resources)
            .map(|input| &input.found)
            .collect()
    }
}
