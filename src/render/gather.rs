//! Puts the plain files and the trees together, and accounts for every file of the walk.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError};

use anyhow::{Result, bail};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::cache::Digest;
use super::context::Context;
use super::reader::{Read, Reader};
use super::repositories::confine;
use super::selection::Selection;
use super::tree::{Output, Tree};
use super::{Inputs, Release, Sources, Subject, Unchecked, UnitSource, environments};
use crate::paths;
use crate::source::documents::{self, Parsed};
use crate::source::file::File;
use crate::source::walk::Found;
use crate::source::{Field, Origin, Skipped, reason};
use crate::text::{Str, some_of};

pub struct Walked<T> {
    /// The files that no kustomization or chart of the walk uses.
    pub plain: Vec<(Read<T>, Found)>,
    pub claimed: Vec<Found>,
    pub skipped: Vec<Skipped>,
    /// The links that lead where the run has no access.
    pub outside: Vec<Found>,
}

/// What became of the files that roots read.
#[derive(Default)]
struct Usage {
    rendered: FxHashSet<PathBuf>,
    unrendered: FxHashSet<PathBuf>,
    /// The whole manifests among `unrendered`.
    resources: FxHashSet<PathBuf>,
    /// The files in which a release's failure stands.
    blamed: FxHashSet<PathBuf>,
    /// The plain files that are counted already, though a release has them as values too.
    counted: FxHashSet<PathBuf>,
}

pub fn sources<T: Send>(
    mut walked: Walked<T>,
    mut trees: Vec<Tree<T>>,
    selection: Option<&Selection>,
    reader: &Reader<T>,
    context: &Context,
) -> Result<Sources<T>> {
    trees
        .iter_mut()
        .filter(|tree| tree.deploys)
        .for_each(name_own_cluster);
    let mut sources = Sources {
        units: vec![(UnitSource::default(), Vec::new())],
        problems: Vec::new(),
        releases: Vec::new(),
        environments: environments::of(&trees),
        skipped: Vec::new(),
        inputs: inputs(&walked, &trees, context),
        files: 0,
        incomplete: false,
    };
    let covered = trees
        .iter_mut()
        .flat_map(|tree| std::mem::take(&mut tree.covers))
        .collect();
    let wanted = reader.options.cluster.as_ref().map(|named| {
        let mut known = reader.options.argo_clusters.iter();
        known
            .find(|it| it.is_called(named))
            .map_or(named, |it| &it.name)
    });
    if let Some(cluster) = wanted {
        keep_only(cluster, &mut trees)?;
    }
    let mut outside = context
        .outside
        .lock()
        .unwrap_or_else(PoisonError::into_inner);
    walked.outside.append(&mut outside);
    if let Some(selection) = selection {
        // What is left out may hold a workload or an object that the rest refers to.
        sources.incomplete = trees.iter().any(|tree| tree.deploys) || trees.len() > 1;
        keep_named(selection, &mut walked, &mut trees);
    }
    sources.skipped = walked.skipped;
    let mut usage = Usage::default();
    let mut used = walked.claimed;
    used.extend(sources.add_plain(walked.plain, &covered, &trees, &mut usage, reader, context));
    for tree in trees {
        sources.add_tree(tree, &mut usage);
    }
    sources.add_outside(walked.outside);
    let is_counted = |file: &&PathBuf| is_yaml_or_json(file) && !usage.counted.contains(*file);
    sources.files += usage.rendered.iter().filter(is_counted).count();
    for file in used
        .iter()
        .filter(|file| !usage.rendered.contains(&file.real))
    {
        if usage.resources.contains(&file.real) && !usage.blamed.contains(&file.real) {
            sources.add_unrendered_resource(file, reader);
        } else if usage.unrendered.contains(&file.real) {
            sources.skip(file.name(), reason::NOT_RENDERED);
        } else if wanted.is_some() {
            sources.skip(file.name(), reason::OTHER_CLUSTERS);
        } else {
            sources.skip(file.name(), reason::UNUSED);
        }
    }
    Ok(sources)
}

/// What names no cluster goes to the one that the tree's controller runs in.
fn name_own_cluster<T>(tree: &mut Tree<T>) {
    let rendered = tree.outputs.iter_mut().map(|output| &mut output.release);
    for release in rendered.chain(&mut tree.unchecked) {
        release.unit.cluster.get_or_insert(tree.name.clone());
    }
}

fn inputs<T>(walked: &Walked<T>, trees: &[Tree<T>], context: &Context) -> Inputs {
    let files = walked
        .plain
        .iter()
        .map(|(_, file)| file)
        .chain(&walked.claimed);
    let mut inputs = Inputs {
        all: files.map(|file| file.real.clone()).collect(),
        unrendered: Vec::new(),
    };
    inputs.all.extend(context.repositories.opened());
    for release in trees.iter().flat_map(Tree::releases) {
        inputs.all.extend(release.files.iter().cloned());
    }
    for Output { root, release, .. } in trees.iter().flat_map(|tree| &tree.outputs) {
        if !release.is_checked() {
            let user = Str::from(root.at.origin.file());
            let files = release
                .files
                .iter()
                .map(|file| (file.clone(), user.clone()));
            inputs.unrendered.extend(files);
        }
    }
    inputs
}

fn is_yaml_or_json(file: &Path) -> bool {
    file.extension().is_none_or(|extension| {
        ["yaml", "yml", "json"]
            .iter()
            .any(|it| extension.eq_ignore_ascii_case(it))
    })
}

/// A failure in the cluster that a tree's controller runs in stays too, since it may hide more for the wanted one.
fn keep_only<T>(wanted: &Str, trees: &mut Vec<Tree<T>>) -> Result<()> {
    let goes_to = |release: &Release, cluster: &Str| release.unit.cluster.as_ref() == Some(cluster);
    let releases = trees.iter().flat_map(Tree::releases);
    let known = releases
        .filter_map(|it| it.unit.cluster.as_ref())
        .sorted()
        .dedup()
        .collect_vec();
    if !known.contains(&wanted) {
        let listed = if known.is_empty() {
            "none".into()
        } else {
            some_of(known, 20)
        };
        bail!("nothing here is deployed to a cluster `{wanted}`; the clusters are {listed}");
    }
    trees.retain(|tree| tree.releases().any(|release| goes_to(release, wanted)));
    for tree in trees {
        let stays =
            |it: &Release| goes_to(it, wanted) || (!it.is_rendered && goes_to(it, &tree.name));
        tree.outputs.retain(|output| stays(&output.release));
        tree.unchecked.retain(stays);
    }
    Ok(())
}

fn keep_named<T>(selection: &Selection, walked: &mut Walked<T>, trees: &mut [Tree<T>]) {
    walked.plain.retain(|(_, file)| selection.holds(&file.real));
    walked.claimed.retain(|file| selection.holds(&file.real));
    walked
        .outside
        .retain(|link| selection.holds(&paths::absolute(&link.path)));
    walked
        .skipped
        .retain(|skipped| selection.holds(&paths::real(Path::new(&skipped.path))));
    for tree in trees {
        let left_out = tree.outputs.extract_if(.., |output| !output.is_wanted);
        let left_out: FxHashSet<_> = left_out.map(|output| output.release.subject).collect();
        for Output { release, .. } in &mut tree.outputs {
            release.may_list_more |= left_out.contains(&release.subject);
        }
    }
}

impl<T: Send> Sources<T> {
    /// Adds the files that are judged as they are, and returns those that are judged through some release.
    fn add_plain(
        &mut self,
        plain: Vec<(Read<T>, Found)>,
        covered: &FxHashSet<PathBuf>,
        trees: &[Tree<T>],
        usage: &mut Usage,
        reader: &Reader<T>,
        context: &Context,
    ) -> Vec<Found> {
        let outputs = trees.iter().flat_map(|tree| &tree.outputs);
        let values: FxHashSet<_> = outputs.flat_map(|it| it.root.values_files()).collect();
        let users_of = reader.options.only_users_of.as_ref();
        let mut used = Vec::new();
        let mut folders = BTreeMap::<PathBuf, Vec<PathBuf>>::new();
        for (mut read, file) in plain {
            let is_manifest = |read: &Read<T>| {
                !read
                    .parsed_items
                    .iter()
                    .all(|it| matches!(it, Parsed::Skipped(_)))
            };
            if covered.contains(&file.real) || (values.contains(&file.real) && !is_manifest(&read))
            {
                used.push(file);
                continue;
            }
            if users_of.is_some_and(|files| !files.contains(&file.real)) {
                continue;
            }
            if reader.options.cluster.is_some() {
                // A file that does not parse may have been meant for that cluster.
                read.parsed_items
                    .retain(|parsed_item| !matches!(parsed_item, Parsed::Object(_)));
            }
            if values.contains(&file.real) {
                usage.counted.insert(file.real.clone());
            }
            if is_manifest(&read) {
                folders
                    .entry(paths::folder_of(&file.real).into())
                    .or_default()
                    .push(file.real);
            }
            self.add_file(0, read);
        }
        for (folder, files) in folders {
            let subject = Subject::of_path("manifests", context.name_of(&folder));
            self.releases.push(Release::new(
                subject,
                UnitSource::default(),
                files,
                Digest::of(()),
            ));
        }
        used
    }

    fn add_tree(&mut self, tree: Tree<T>, usage: &mut Usage) {
        let mut parts = Vec::new();
        for release in tree.unchecked {
            let place = release
                .failures
                .first()
                .map(|failure| failure.at.locate().file);
            self.skip(
                place.unwrap_or(release.subject.to_string()),
                reason::HELM_RELEASES,
            );
            parts.push(release);
        }
        for output in tree.outputs {
            parts.push(self.add_output(output, usage));
        }
        let mut positions = FxHashMap::default();
        for part in parts {
            self.incomplete |= !part.is_checked();
            let key = (part.subject.clone(), part.unit.cluster.clone());
            let position = *positions.entry(key).or_insert(self.releases.len());
            match self.releases.get_mut(position) {
                Some(release) => release.absorb(part),
                None => self.releases.push(part),
            }
        }
    }

    fn add_output(&mut self, output: Output<T>, usage: &mut Usage) -> Release {
        let Output {
            root,
            release,
            reads,
            ..
        } = output;
        let files = root.files().into_iter().chain(root.values_files());
        if let Some(reads) = reads {
            usage.rendered.extend(files);
            self.units.push((release.unit.clone(), Vec::new()));
            for read in reads {
                self.add(self.units.len() - 1, read);
            }
        } else {
            usage.unrendered.extend(files);
            usage
                .resources
                .extend(root.resources().into_iter().map(|file| file.real.clone()));
            if root.subject.is_some() {
                self.skip(root.at.locate().file, reason::HELM_RELEASES);
            }
        }
        let blamed = release
            .failures
            .iter()
            .filter_map(|it| it.at.origin.source().real.clone());
        usage.blamed.extend(blamed);
        release
    }

    /// A link that a kustomization or a chart uses has failed that already.
    fn add_outside(&mut self, links: Vec<Found>) {
        for link in links.into_iter().unique_by(Found::name) {
            let Err(failure) = confine(&link) else {
                continue;
            };
            self.skip(link.name(), reason::OUTSIDE);
            let mut failures = self.releases.iter().flat_map(|release| &release.failures);
            if failures.any(|it| it.cause == failure.cause()) {
                continue;
            }
            let subject = Subject::of_path("link", link.name().into());
            let file = Arc::new(File::new(link.name(), String::new()));
            let at = Origin::spot(&file, 0..0).at(Field::default());
            let settings = Digest::of(&link.real);
            let mut release =
                Release::new(subject.clone(), UnitSource::default(), Vec::new(), settings);
            release.is_rendered = false;
            release.failures.push(Unchecked::new(subject, &at, failure));
            self.releases.push(release);
            self.incomplete = true;
        }
    }

    /// A base is not judged without its patches, unless the user named it. Broken YAML is broken either way.
    fn add_unrendered_resource(&mut self, found: &Found, reader: &Reader<T>) {
        if found.named {
            return self.add_file(0, reader.file(found, &UnitSource::default()));
        }
        self.problems.extend(
            File::open(found)
                .iter()
                .flat_map(documents::syntax_problems),
        );
        self.skip(found.name(), reason::NOT_RENDERED);
    }

    fn add_file(&mut self, unit: usize, read: Read<T>) {
        if read
            .parsed_items
            .iter()
            .any(|parsed_item| matches!(parsed_item, Parsed::Object(_) | Parsed::Problem(_)))
        {
            self.files += 1;
        }
        self.add(unit, read);
    }

    fn add(
        &mut self,
        unit: usize,
        Read {
            name, parsed_items, ..
        }: Read<T>,
    ) {
        let mut reasons = Vec::new();
        for parsed_item in parsed_items {
            match parsed_item {
                Parsed::Object(object) => self.units[unit].1.push(object),
                Parsed::Problem(problem) => self.problems.push(problem),
                Parsed::Skipped(reason::NOT_KUBERNETES)
                    if reasons.contains(&reason::NOT_KUBERNETES) => {}
                Parsed::Skipped(reason) => reasons.push(reason),
            }
        }
        for reason in reasons {
            self.skip(name.clone(), reason);
        }
    }

    fn skip(&mut self, path: String, reason: &'static str) {
        self.incomplete |= [reason::HELM_RELEASES, reason::NOT_RENDERED].contains(&reason);
        self.skipped.push(Skipped { path, reason });
    }
}
