//! Values files that no target or release names. A pipeline that afflint cannot see may still pass them to Helm.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

use super::sites::Site;
use crate::source::file::File;
use crate::source::walk::Found;
use crate::source::{Options, Step, Value, parse_values};

/// The keys under which a HelmRelease, an Application or a HelmChart holds values.
const INLINE_VALUES: [&str; 4] = ["values", "valuesObject", "valuesContent", "valuesInline"];

pub struct UnusedValues {
    pub path: PathBuf,
    /// The real path of the chart's folder that it lies in.
    pub chart: Option<PathBuf>,
    /// Each ending of the path of each key, as an umbrella chart puts a subchart's values under its name.
    keys: FxHashSet<Vec<Step>>,
}

impl UnusedValues {
    /// `None` for a file that Helm would not take as values.
    pub fn read(path: &Path, options: &Options) -> Option<Self> {
        let found = Found::new(path, options);
        let documents = parse_values(&File::open(&found).ok()?.text).ok()?;
        let mut keys = FxHashSet::default();
        add_keys(documents.first()?, &mut Vec::new(), &mut keys);
        if keys.is_empty() {
            return None;
        }
        Some(Self {
            path: path.into(),
            chart: chart_of(&found.real).map(Path::to_owned),
            keys,
        })
    }

    /// Whether it sets the value that is written at `site`, in a values file or within a release.
    pub fn overrides(&self, site: &Site, is_in_manifest: bool) -> bool {
        if self.chart.is_some()
            && chart_of(&site.file).is_some()
            && !self.chart.iter().any(|chart| site.file.starts_with(chart))
        {
            return false;
        }
        let steps = site.field.steps();
        if !is_in_manifest {
            return self.keys.contains(steps);
        }
        let holds_values =
            |step: &Step| matches!(step, Step::Key(key) if INLINE_VALUES.contains(&key.as_str()));
        match steps.iter().position(holds_values) {
            Some(start) => self.keys.contains(&steps[start + 1..]),
            None => false,
        }
    }
}

/// Helm replaces a list whole, so a key within a list overrides nothing by its name.
fn add_keys(value: &Value, path: &mut Vec<Step>, keys: &mut FxHashSet<Vec<Step>>) {
    for entry in value.entries() {
        path.push(Step::Key(entry.key.clone()));
        keys.extend((0..path.len()).map(|start| path[start..].to_vec()));
        add_keys(&entry.value, path, keys);
        path.pop();
    }
}

/// The folder of the innermost chart that holds a file.
pub fn chart_of(file: &Path) -> Option<&Path> {
    file.ancestors()
        .find(|folder| folder.join("Chart.yaml").is_file())
}
