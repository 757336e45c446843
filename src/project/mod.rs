//! What the user asked to have checked: documents, modelled and grouped into units.

mod accepted;
mod alternatives;
mod custom;
mod document;
mod features;
pub mod gang;
mod header;
mod joined;
mod merge;
mod prune;
pub mod rules;
mod unchecked;
mod unit;
pub mod validate;
mod versions;
mod workload;

use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashSet;

pub use custom::CustomResource;
pub use custom::unknown::how_to_declare;
pub use header::ignored_rules;
pub use joined::NamedUnit;

use crate::diagnostic::{Finding, Impact};
use crate::model::{KubeVersion, Object, Workload};
use crate::render::{self, UnitSource};
use crate::source::file::File;
use crate::source::{Origin, Problem, ProblemKind, Skipped};
use crate::text::Str;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The namespace of objects that name none.
    pub namespace: Option<Str>,
    /// Besides the built-in ones.
    pub custom_resources: Vec<CustomResource>,
    /// The roots that stand alone all go to one cluster, as those of a config target do.
    pub one_cluster: bool,
}

#[derive(Clone, Default)]
pub struct Project {
    pub units: Vec<Unit>,
    /// What reading found: parse errors, failed renders, and what the API server would refuse.
    pub findings: Vec<Finding>,
    pub releases: Vec<render::Release>,
    /// Those that the files seem to be meant for, where there are several.
    pub environments: Vec<render::Environment>,
    pub files: usize,
    pub skipped: Vec<Skipped>,
    pub inputs: render::Inputs,
    /// Each file, and each output of a render, that objects were read from.
    pub manifests: Vec<Arc<File>>,
    /// A HelmRelease or a failed render may hold objects that went unseen.
    pub incomplete: bool,
    /// The ids of the controllers that releases list, even those that are passed over or lend their template.
    pub listed: Vec<String>,
    /// The objects with several definitions, for whose sake a unit was split into alternatives.
    pub contested: Vec<String>,
    /// The claims and classes that are deleted and created again where they cannot be updated.
    pub forced: FxHashSet<Origin>,
    /// The version that the workloads were read for, where one is known.
    pub kube_version: Option<KubeVersion>,
}

impl Project {
    /// A workload that alternatives share comes once for each of them.
    pub fn workloads(&self) -> impl Iterator<Item = &Arc<Workload>> {
        self.units.iter().flat_map(|unit| &unit.workloads)
    }

    /// Other units, to be simulated with the same doubts as these. They belong to no release, and so prune nothing.
    pub fn with_units(&self, units: Vec<Unit>) -> Self {
        Self {
            units,
            incomplete: self.incomplete,
            kube_version: self.kube_version,
            ..Self::default()
        }
    }
}

/// Objects that are applied together, and so compete for room. Alternatives may share workloads.
#[derive(Clone, Default)]
pub struct Unit {
    /// Where several roots go to one cluster, this has only what they have in common.
    pub source: UnitSource,
    pub workloads: Vec<Arc<Workload>>,
    /// Everything else that bears on scheduling, with its namespace filled in. Never a Pod or a Node.
    pub objects: Vec<(Object, Origin)>,
    /// The objects that it defines, workloads included.
    pub definitions: Vec<alternatives::Defined>,
}

/// `capabilities` is called only if Helm may be needed, and as late as can be.
pub fn load(
    inputs: &render::Options,
    options: &Options,
    capabilities: impl FnOnce() -> render::Capabilities,
) -> anyhow::Result<Project> {
    let sources = render::read(inputs, capabilities, |document, unit| {
        document::model(document, unit, options)
    })?;
    let failures = sources
        .releases
        .iter()
        .flat_map(|release| &release.failures);
    let mut project = Project {
        findings: sources
            .problems
            .into_iter()
            .map(finding_of)
            .chain(failures.map(unchecked::release))
            .collect(),
        releases: sources.releases,
        environments: sources.environments,
        files: sources.files,
        skipped: sources.skipped,
        inputs: sources.inputs,
        incomplete: sources.incomplete,
        ..Project::default()
    };
    let mut clusters: Vec<Vec<unit::Root>> = Vec::new();
    for (source, documents) in sources.units {
        let files = documents.iter().map(|it| it.header.origin.source());
        project
            .manifests
            .extend(files.dedup_by(|a, b| Arc::ptr_eq(a, b)).cloned());
        let is_shared = source.cluster.is_some() || options.one_cluster;
        let shared = if is_shared {
            clusters
                .iter_mut()
                .find(|roots| roots[0].0.cluster == source.cluster)
        } else {
            None
        };
        match shared {
            Some(roots) => roots.push((source, documents)),
            None => clusters.push(vec![(source, documents)]),
        }
    }
    for roots in clusters {
        unit::add(&mut project, roots, options);
    }
    Ok(project)
}

#[cfg(any(feature = "live", test))]
pub fn of_documents(documents: Vec<crate::source::Document>, options: &Options) -> Project {
    let mut project = Project::default();
    let source = UnitSource::default();
    let documents = documents
        .into_iter()
        .map(|document| document::model(document, &source, options));
    let documents = documents.collect();
    unit::add(&mut project, vec![(source, documents)], options);
    project
}

pub fn finding_of(problem: Problem) -> Finding {
    let (rule, impact, headline) = match problem.kind {
        ProblemKind::Parse => (
            rules::PARSE_ERROR,
            Impact::Failure,
            "kubectl cannot read this manifest",
        ),
        ProblemKind::Lookalike => (
            rules::PARSE_ERROR,
            Impact::Failure,
            "a character is not what it looks like",
        ),
    };
    Finding {
        help: problem.help,
        ..Finding::new(rule, impact, problem.at, headline.into(), problem.message)
    }
}
