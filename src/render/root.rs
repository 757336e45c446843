//! Something to render. Each gives one unit.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use super::context::Context;
use super::helm::{self, Chart, ChartSource, Release, Values};
use super::kustomize::{self, Layer};
use super::plan::is_chart_source;
use super::substitute::Variables;
use super::tool::Failure;
use super::{Subject, UnitSource};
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
}

pub enum Source {
    /// Manifests that are applied as they are written.
    Files(Vec<Found>),
    Kustomization(Arc<Layer>),
    Release(Arc<Release>),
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
        }
    }

    pub fn of_layer(layer: Arc<Layer>) -> Self {
        let (at, unit) = (
            layer.at.clone(),
            UnitSource {
                root: Some(layer.folder.shown()),
                ..UnitSource::default()
            },
        );
        Self::new(Source::Kustomization(layer), &at, unit)
    }

    /// A chart that no release deploys, with the values that the user gave.
    pub fn of_chart(chart: &Arc<Chart>, values: &[Values], context: &Context) -> Self {
        let options = context.options;
        let name = options
            .release_name
            .clone()
            .unwrap_or(helm::DEFAULT_RELEASE.into());
        let assumed_release = if options.release_name.is_some() {
            None
        } else {
            Some(name.clone())
        };
        let release = Release::new(
            ChartSource::Folder(chart.clone()),
            name,
            options.namespace.clone(),
        );
        let unit = UnitSource {
            root: Some(chart.folder.shown()),
            is_chart: true,
            assumed_release,
            ..UnitSource::default()
        };
        Self::new(
            Source::Release(Arc::new(Release {
                values: values.into(),
                ..release
            })),
            &chart.at,
            unit,
        )
    }

    pub fn render(&self, context: &Context) -> Rendered {
        let (at, unseen) = (&self.at, || self.unseen.clone());
        let result = match &self.source {
            Source::Files(_) => return Rendered::default(),
            Source::Kustomization(layer) => kustomize::build(layer, at, unseen(), context),
            Source::Release(release) => release.render(at, unseen(), context),
        };
        let (mut outputs, failure) = match (result, &self.source) {
            (Ok(output), _) => (vec![output], None),
            (Err(failure), Source::Kustomization(layer)) => (
                kustomize::build_local_parts(layer, at, unseen(), context),
                Some(failure),
            ),
            (Err(failure), _) => (Vec::new(), Some(failure)),
        };
        if let Some(variables) = &self.variables {
            outputs = outputs
                .into_iter()
                .map(|built| variables.put_into(built, at))
                .collect();
        }
        Rendered { outputs, failure }
    }

    /// The folder of its kustomization or chart.
    pub fn folder(&self) -> Option<&Found> {
        match &self.source {
            Source::Files(_) => None,
            Source::Kustomization(layer) => Some(&layer.folder),
            Source::Release(release) => release.chart.folder().map(|chart| &chart.folder),
        }
    }

    /// The real paths of the manifests, kustomizations and chart sources that it reads.
    pub fn files(&self) -> Vec<PathBuf> {
        match &self.source {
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
                sources.map(|(_, real)| real.clone()).collect()
            }
        }
    }

    /// The real paths of all that it reads, which for a release includes its values and its chart's every file.
    pub fn inputs(&self) -> Vec<PathBuf> {
        let Source::Release(release) = &self.source else {
            return self.files();
        };
        let in_chart = release
            .chart
            .folder()
            .and_then(|chart| chart.contents().ok())
            .into_iter()
            .flat_map(|it| &it.files);
        in_chart
            .map(|(_, real)| real.clone())
            .chain(self.values_files())
            .collect()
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

    pub fn may_use(&self, files: &BTreeSet<PathBuf>) -> bool {
        let reaches_out = |release: &Release| {
            release
                .chart
                .folder()
                .is_some_and(|chart| chart.has_local_dependency())
        };
        matches!(&self.source, Source::Release(release) if reaches_out(release))
            || self.inputs().iter().any(|input| files.contains(input))
    }

    /// The files and folders that are judged through it, and so not by themselves.
    pub fn covers(&self) -> Vec<PathBuf> {
        match &self.source {
            Source::Files(_) => self.files(),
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
