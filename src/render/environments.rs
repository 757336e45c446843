//! The environments and clusters that a repository seems to have, for a first config.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::gitops;
use super::helm::Chart;
use super::root::Source;
use super::tree::Tree;
use crate::paths;
use crate::source::file::File;
use crate::text::Str;

/// What a target of the config would say.
#[derive(Clone, Default)]
pub struct Environment {
    pub name: String,
    pub paths: Vec<PathBuf>,
    pub values: Option<PathBuf>,
    pub cluster: Option<Str>,
}

/// None, or several.
pub fn of<T>(trees: &[Tree<T>]) -> Vec<Environment> {
    let standalone = trees
        .iter()
        .flat_map(|tree| &tree.outputs)
        .filter(|it| it.is_standalone);
    let mut charts = Vec::new();
    let mut overlays = Vec::new();
    for output in standalone {
        match &output.root.source {
            Source::Release(release) if release.values.is_empty() => {
                charts.extend(release.chart.folder())
            }
            Source::Kustomization(layer) if !layer.below.is_empty() => {
                overlays.push(layer.folder.shown())
            }
            _ => {}
        }
    }
    let of_charts = |wanted: &dyn Fn(&Chart) -> bool| {
        let all = charts
            .iter()
            .filter(|chart| wanted(chart))
            .map(|chart| of_values_files(chart));
        all.max_by_key(Vec::len).unwrap_or_default()
    };
    let candidates = [
        of_charts(&makes_applications),
        of_clusters(trees),
        of_overlays(overlays),
        of_charts(&|_| charts.len() == 1),
    ];
    candidates
        .into_iter()
        .find(|all| all.len() > 1)
        .unwrap_or_default()
}

fn makes_applications(chart: &Chart) -> bool {
    let files = chart
        .contents()
        .into_iter()
        .flat_map(|contents| &contents.files);
    let mut templates = files.filter(|(name, _)| name.starts_with("templates"));
    templates
        .any(|(_, file)| File::open(file).is_ok_and(|it| gitops::may_deploy(it.text.as_bytes())))
}

/// One for each `values-NAME.yaml` of a chart.
pub fn of_values_files(chart: &Chart) -> Vec<Environment> {
    let files = paths::matching(&chart.folder.real, "values[-._]*.{yaml,yml}").unwrap_or_default();
    let environment = |file: &String| Environment {
        name: file["values-".len()..]
            .rsplit_once('.')
            .unwrap_or_default()
            .0
            .into(),
        paths: vec![chart.folder.shown()],
        values: Some(chart.folder.join(file).shown()),
        cluster: None,
    };
    files.iter().map(environment).collect()
}

fn of_clusters<T>(trees: &[Tree<T>]) -> Vec<Environment> {
    // Loose Applications and HelmReleases in several folders are likely to meet in one cluster.
    let is_root = |tree: &Tree<T>, cluster: &Str| {
        let mut kinds = tree.releases().map(|release| release.subject.kind);
        *cluster != tree.name
            || kinds.any(|kind| ["Kustomization", "helmfile", "release"].contains(&kind))
    };
    let mut clusters = Vec::new();
    for tree in trees {
        let own = tree
            .releases()
            .filter_map(|release| release.unit.cluster.as_ref());
        clusters.extend(own.unique().filter(|cluster| is_root(tree, cluster)));
    }
    let clusters: Vec<_> = clusters.into_iter().sorted().dedup().collect();
    let names = distinct_names(&clusters);
    let environment = |(cluster, name): (&Str, String)| Environment {
        name,
        cluster: Some(cluster.clone()),
        ..Environment::default()
    };
    clusters.into_iter().zip(names).map(environment).collect()
}

/// Each path or URL, less the parts that all have.
fn distinct_names(clusters: &[&Str]) -> Vec<String> {
    let parts = |cluster: &Str| -> Vec<String> {
        let name = cluster.trim_end_matches(".yaml").trim_end_matches(".yml");
        name.split(['/', ':'])
            .filter(|part| !part.is_empty())
            .map(String::from)
            .collect()
    };
    let all: Vec<_> = clusters.iter().map(|cluster| parts(cluster)).collect();
    let name = |own: &Vec<String>| {
        let mut distinct = own
            .iter()
            .filter(|part| !all.iter().all(|other| other.contains(part)));
        match distinct.join("-") {
            name if name.is_empty() => own.join("-"),
            name => name,
        }
    };
    all.iter().map(name).collect()
}

/// Overlays that go by one name, such as `api/overlays/prod` and `web/overlays/prod`, are one environment.
fn of_overlays(overlays: Vec<PathBuf>) -> Vec<Environment> {
    const PARENTS: [&str; 4] = ["overlays", "envs", "environments", "clusters"];
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    for overlay in overlays {
        let parent = overlay.parent().unwrap_or(Path::new(""));
        if PARENTS.iter().any(|name| parent.ends_with(name)) {
            let name = overlay
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned();
            by_name.entry(name).or_default().push(overlay);
        }
    }
    let environment = |(name, paths)| Environment {
        name,
        paths,
        ..Environment::default()
    };
    by_name.into_iter().map(environment).collect()
}
