//! Kustomizations and charts: finding them, running the user's tools, and tracing the output to its source.

mod chart;
mod files;
mod flux;
mod kustomize;
mod layer;
mod patch_trace;
mod plan;
mod template_trace;
mod tool;

use std::sync::Arc;

pub use flux::Flux;
pub use patch_trace::{Writers, writers};
pub use plan::Plan;
pub use template_trace::template_lines;

use super::file::File;
use super::{At, Options, Problem, ProblemKind, UnitSource};
use chart::Chart;
use layer::Layer;

/// Something to render. Each gives one unit.
#[derive(Clone)]
pub enum Root {
    Kustomization(Arc<Layer>),
    Chart(Arc<Chart>),
}

impl Root {
    pub fn unit(&self) -> UnitSource {
        match self {
            Self::Kustomization(layer) => UnitSource {
                root: Some(layer.folder.shown()),
                namespace: layer.settings.get("targetNamespace").and_then(|value| value.text()).cloned(),
                assumed_release: None,
            },
            Self::Chart(chart) => UnitSource {
                root: Some(chart.folder.shown()),
                namespace: None,
                assumed_release: Some(chart::RELEASE.into()),
            },
        }
    }

    /// Its own file.
    pub fn at(&self) -> &At {
        match self {
            Self::Kustomization(layer) => &layer.at,
            Self::Chart(chart) => &chart.at,
        }
    }

    pub fn render(&self, options: &Options, trusted: &[std::path::PathBuf]) -> Result<Arc<File>, Problem> {
        let output = match self {
            Self::Kustomization(layer) => kustomize::build(layer, options, trusted),
            Self::Chart(chart) => chart.render(options),
        };
        match output {
            Ok(text) => Ok(Arc::new(File::rendered(self.clone(), text))),
            Err(tool::Failure { message, help }) => {
                Err(Problem { kind: ProblemKind::Render, at: self.at().clone(), message, help })
            }
        }
    }
}
