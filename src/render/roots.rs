//! Sorts the files of a walk into those that are judged as they are and those judged only as rendered.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Options;
use super::helm::{self, Chart};
use super::kustomize::{Edits, FILE_NAMES, Layer, Loader};
use super::memo::Memo;
use super::repositories::Mapped;
use crate::source::At;
use crate::source::walk::Found;

#[derive(Default)]
pub struct Roots {
    loader: Mutex<Loader>,
    opened: Memo<PathBuf, Arc<Chart>>,
    layers: Vec<Arc<Layer>>,
    charts: Vec<Arc<Chart>>,
    chart_folders: FxHashSet<PathBuf>,
    /// The files that some kustomization names.
    inputs: FxHashSet<PathBuf>,
}

impl Roots {
    /// Finds the kustomizations and charts among the files, and those above `starts` that use any of the files.
    pub fn new(files: &[Found], starts: &[Found], options: &Options) -> Self {
        let mut all_roots = Self {
            loader: Mutex::new(Loader::new(Mapped::new(options))),
            ..Self::default()
        };
        let folders_of = |names: &'static [&str]| {
            let named = files
                .iter()
                .filter(|file| names.iter().any(|name| file.path.ends_with(name)));
            named.filter_map(|file| file.folders_above().next())
        };
        all_roots.layers = folders_of(&FILE_NAMES)
            .filter_map(|folder| all_roots.layer(&folder))
            .collect();
        let charts = folders_of(&[helm::MANIFEST]).chain(starts.iter().filter_map(chart_around));
        let charts: FxHashMap<_, _> = charts.map(|folder| (folder.real.clone(), folder)).collect();
        let above = starts
            .iter()
            .flat_map(Found::folders_above)
            .sorted()
            .dedup()
            .collect_vec();
        let owners = above.iter().filter_map(|folder| all_roots.layer(folder));
        let owners: Vec<_> = owners
            .filter(|layer| !layer.changes_nothing() && uses_any(layer, files))
            .collect();
        all_roots.layers.extend(owners);
        let is_subchart = |folder: &Path| {
            folder
                .ancestors()
                .any(|up| charts.contains_key(up) && is_below(up, folder))
        };
        let mut roots: Vec<_> = charts
            .values()
            .filter(|folder| !is_subchart(&folder.real))
            .collect();
        roots.sort_by_key(|folder| &folder.real);
        all_roots.chart_folders = roots.iter().map(|folder| folder.real.clone()).collect();
        all_roots.charts = roots
            .into_par_iter()
            .map(|folder| all_roots.chart(folder))
            .collect();
        all_roots.layers.retain(|layer| {
            !all_roots
                .charts
                .iter()
                .any(|it| is_chart_source(&it.folder.real, &layer.folder.real))
        });
        all_roots
            .layers
            .sort_by(|a, b| a.folder.real.cmp(&b.folder.real));
        all_roots.layers.dedup_by(|a, b| Arc::ptr_eq(a, b));
        all_roots.inputs = all_roots
            .layers
            .iter()
            .flat_map(|layer| layer.inputs())
            .map(|file| file.real)
            .collect();
        all_roots
    }

    /// Whether a file is judged only as rendered.
    pub fn claims(&self, file: &Path) -> bool {
        (!self.inputs.is_empty() && self.inputs.contains(file)) || self.is_in_chart(file)
    }

    pub fn is_in_chart(&self, file: &Path) -> bool {
        let is_chart = |folder: &Path| self.chart_folders.contains(folder);
        !self.charts.is_empty()
            && file
                .ancestors()
                .any(|folder| is_chart(folder) && is_chart_source(folder, file))
    }

    pub fn is_under_kustomization(&self, file: &Path) -> bool {
        self.layers
            .iter()
            .any(|layer| file.starts_with(&layer.folder.real))
    }

    /// The kustomizations that no other builds on.
    pub fn top_layers(&self) -> Vec<&Arc<Layer>> {
        let below = self.layers.iter().flat_map(|layer| layer.folders.values());
        let used: FxHashSet<_> = below
            .flat_map(|layer| layer.closure())
            .map(|layer| &layer.folder.real)
            .collect();
        self.layers
            .iter()
            .filter(|layer| !layer.is_component && !used.contains(&layer.folder.real))
            .collect()
    }

    /// The charts that can be installed.
    pub fn top_charts(&self) -> impl Iterator<Item = &Arc<Chart>> {
        self.charts.iter().filter(|chart| !chart.is_library)
    }

    /// The kustomization in any folder, read once.
    pub fn layer(&self, folder: &Found) -> Option<Arc<Layer>> {
        self.loader
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .layer(folder)
    }

    pub fn edited_layer(&self, folder: &Found, edits: &Edits, at: &At) -> Arc<Layer> {
        self.loader
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .edited(folder, edits, at)
    }

    /// The chart in any folder, read once.
    pub fn chart(&self, folder: &Found) -> Arc<Chart> {
        self.opened.get(folder.real.clone(), || {
            Arc::new(Chart::open(folder.clone()))
        })
    }
}

fn uses_any(layer: &Layer, files: &[Found]) -> bool {
    let named: FxHashSet<_> = layer
        .files
        .values()
        .map(|input| &input.found.real)
        .collect();
    files.iter().any(|file| named.contains(&file.real))
}

/// The chart that a given file or folder is a part of.
fn chart_around(start: &Found) -> Option<Found> {
    let is_chart = |folder: &Found| folder.real.join(helm::MANIFEST).is_file();
    if is_chart(start) {
        return None;
    }
    start
        .folders_above()
        .find(is_chart)
        .filter(|chart| is_chart_source(&chart.real, &start.real))
}

fn is_below(chart: &Path, folder: &Path) -> bool {
    folder != chart && is_chart_source(chart, folder)
}

pub fn is_chart_source(chart: &Path, file: &Path) -> bool {
    let first = file
        .strip_prefix(chart)
        .ok()
        .and_then(|inside| inside.iter().next()?.to_str());
    first.is_some_and(|name| {
        [
            "templates",
            "charts",
            "crds",
            "files",
            "values.yaml",
            "values.schema.json",
            helm::MANIFEST,
        ]
        .contains(&name)
    })
}

/// Whether a folder holds a kustomization or a chart.
pub fn is_root_folder(folder: &Path) -> bool {
    FILE_NAMES
        .iter()
        .chain([&helm::MANIFEST])
        .any(|name| folder.join(name).is_file())
}
