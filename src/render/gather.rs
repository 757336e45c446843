//! Puts the plain files and the trees together, and accounts for every file of the walk.

use std::path::PathBuf;

use anyhow::{Result, bail};
use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::helm::ChartSource;
use super::reader::{Read, Reader};
use super::root::{Root, Source};
use super::tool::Failure;
use super::tree::{Output, Tree};
use super::{Inputs, Sources, Unchecked, UnitSource};
use crate::source::documents::{self, Outcome};
use crate::source::file::File;
use crate::source::walk::Found;
use crate::source::{Problem, ProblemKind, Skipped, reason};
use crate::text::{Str, some_of};

pub struct Walked<T> {
    /// The files that no kustomization or chart of the walk uses.
    pub plain: Vec<(Read<T>, Found)>,
    pub claimed: Vec<Found>,
    pub skipped: Vec<Skipped>,
}

/// What became of the files that roots read.
#[derive(Default)]
struct Usage {
    rendered: FxHashSet<PathBuf>,
    unrendered: FxHashSet<PathBuf>,
    /// The whole manifests among `unrendered`.
    resources: FxHashSet<PathBuf>,
}

pub fn sources<T: Send>(
    walked: Walked<T>,
    mut trees: Vec<Tree<T>>,
    reader: &Reader<T>,
) -> Result<Sources<T>> {
    let Walked {
        plain,
        claimed,
        skipped,
    } = walked;
    let covered: FxHashSet<_> = trees
        .iter_mut()
        .flat_map(|tree| std::mem::take(&mut tree.covers))
        .collect();
    for tree in trees.iter_mut().filter(|tree| tree.deploys) {
        let clusters = tree
            .outputs
            .iter_mut()
            .map(|output| &mut output.root.unit.cluster);
        for cluster in clusters.chain(tree.unchecked.iter_mut().map(|(_, cluster)| cluster)) {
            cluster.get_or_insert(tree.name.clone());
        }
    }
    let inputs = inputs(plain.iter().map(|(_, file)| file).chain(&claimed), &trees);
    let wanted = reader.options.cluster.as_ref().map(|named| {
        let mut known = reader.options.argo_clusters.iter();
        known
            .find(|it| it.is_called(named))
            .map_or(named, |it| &it.name)
    });
    if let Some(cluster) = wanted {
        keep_only(cluster, &mut trees)?;
    }
    let values: FxHashSet<_> = trees
        .iter()
        .flat_map(|tree| &tree.outputs)
        .flat_map(|it| it.root.values_files())
        .collect();
    let (units, problems, unchecked) = (
        vec![(UnitSource::default(), Vec::new())],
        Vec::new(),
        Vec::new(),
    );
    let mut sources = Sources {
        units,
        problems,
        unchecked,
        skipped,
        inputs,
        files: 0,
        incomplete: false,
    };
    let (mut used_plain, mut counted) = (Vec::new(), FxHashSet::default());
    for (mut read, file) in plain {
        let is_values = || {
            values.contains(&file.real)
                && read
                    .outcomes
                    .iter()
                    .all(|it| matches!(it, Outcome::Skipped(_)))
        };
        if (!covered.is_empty() && covered.contains(&file.real)) || is_values() {
            used_plain.push(file);
            continue;
        }
        if reader
            .options
            .only_users_of
            .as_ref()
            .is_some_and(|files| !files.contains(&file.real))
        {
            continue;
        }
        if wanted.is_some() {
            // A file that does not parse may have been meant for that cluster.
            read.outcomes
                .retain(|outcome| !matches!(outcome, Outcome::Object(_)));
        }
        sources.add_file(0, read);
        if values.contains(&file.real) {
            counted.insert(file.real);
        }
    }
    let mut usage = Usage::default();
    for tree in trees {
        for (unchecked, _) in tree.unchecked {
            sources.add_unchecked(unchecked, reader);
        }
        for output in tree.outputs {
            sources.add_output(output, &mut usage, reader);
        }
    }
    sources.files += usage
        .rendered
        .iter()
        .filter(|file| is_yaml_or_json(file) && !counted.contains(*file))
        .count();
    for file in claimed
        .iter()
        .chain(&used_plain)
        .filter(|file| !usage.rendered.contains(&file.real))
    {
        if usage.resources.contains(&file.real) {
            sources.add_unrendered_resource(file, reader);
        } else if usage.unrendered.contains(&file.real) {
            sources.skip(file.name(), reason::NOT_RENDERED);
        } else {
            sources.skip(
                file.name(),
                if wanted.is_some() {
                    reason::OTHER_CLUSTERS
                } else {
                    reason::UNUSED
                },
            );
        }
    }
    Ok(sources)
}

fn inputs<'a, T>(walked: impl Iterator<Item = &'a Found>, trees: &[Tree<T>]) -> Inputs {
    let mut inputs = Inputs {
        all: walked.map(|file| file.real.clone()).collect(),
        unrendered: Vec::new(),
    };
    for Output {
        root,
        reads,
        failure,
    } in trees.iter().flat_map(|tree| &tree.outputs)
    {
        let files = root.inputs();
        if reads.is_none() || failure.is_some() {
            let user = Str::from(root.at.origin.file());
            inputs
                .unrendered
                .extend(files.iter().map(|file| (file.clone(), user.clone())));
        }
        inputs.all.extend(files);
    }
    inputs
}

fn is_yaml_or_json(file: &std::path::Path) -> bool {
    file.extension().is_none_or(|extension| {
        ["yaml", "yml", "json"]
            .iter()
            .any(|it| extension.eq_ignore_ascii_case(it))
    })
}

/// A failure in the cluster that a tree's controller runs in stays too, since it may hide more for the wanted one.
fn keep_only<T>(wanted: &Str, trees: &mut Vec<Tree<T>>) -> Result<()> {
    let clusters = |tree: &Tree<T>| -> Vec<Str> {
        let rendered = tree.outputs.iter().map(|output| &output.root.unit.cluster);
        rendered
            .chain(tree.unchecked.iter().map(|(_, cluster)| cluster))
            .flatten()
            .cloned()
            .collect()
    };
    let known = trees
        .iter()
        .flat_map(clusters)
        .sorted()
        .dedup()
        .collect_vec();
    if !known.contains(wanted) {
        let listed = if known.is_empty() {
            "none".into()
        } else {
            some_of(known, 20)
        };
        bail!("nothing here is deployed to a cluster `{wanted}`; the clusters are {listed}");
    }
    trees.retain(|tree| clusters(tree).contains(wanted));
    for Tree {
        name,
        outputs,
        unchecked,
        ..
    } in trees
    {
        let is = |cluster: &Option<Str>, name: &Str| cluster.as_ref() == Some(name);
        outputs.retain(|it| {
            is(&it.root.unit.cluster, wanted)
                || (it.reads.is_none() && is(&it.root.unit.cluster, name))
        });
        unchecked.retain(|(_, cluster)| is(cluster, wanted) || is(cluster, name));
    }
    Ok(())
}

impl<T: Send> Sources<T> {
    fn add_output(
        &mut self,
        Output {
            root,
            reads,
            failure,
        }: Output<T>,
        usage: &mut Usage,
        reader: &Reader<T>,
    ) {
        match reads {
            Some(reads) => {
                usage
                    .rendered
                    .extend(root.files().into_iter().chain(root.values_files()));
                self.units.push((root.unit.clone(), Vec::new()));
                for read in reads {
                    self.add(self.units.len() - 1, read);
                }
            }
            None => {
                usage
                    .unrendered
                    .extend(root.files().into_iter().chain(root.values_files()));
                usage
                    .resources
                    .extend(root.resources().into_iter().map(|file| file.real.clone()));
                if let (Some(_), None) = (&root.subject, &failure) {
                    self.skip(root.at.locate().file, reason::HELM_RELEASES);
                }
                self.incomplete = true;
            }
        }
        if let Some(failure) = failure {
            self.add_failure(&root, failure, reader);
        }
    }

    fn add_failure(&mut self, root: &Root, failure: Failure, reader: &Reader<T>) {
        self.incomplete = true;
        let needs_values =
            failure.message.contains("execution error") || failure.message.contains("nil pointer");
        let help = match (&root.unseen, &root.subject) {
            _ if failure.help.is_some() => failure.help,
            (Some(unseen), _) => Some(format!(
                "it was rendered without {unseen}, which afflint cannot see"
            )),
            (None, Some(_)) => Some("correct its values or its chart".into()),
            (None, None) if needs_values => {
                Some("if the chart needs values, pass them with --values".into())
            }
            (None, None) => None,
        };
        let Some(subject) = root.subject.clone() else {
            return self.problems.push(Problem {
                help,
                ..Problem::new(ProblemKind::Render, root.at.clone(), failure.message)
            });
        };
        let mut unchecked = Unchecked::new(
            subject,
            &root.at,
            Failure {
                help,
                message: failure.message,
            },
        );
        if let Source::Release(release) = &root.source
            && let ChartSource::Remote(remote) = &release.chart
        {
            unchecked.chart = Some(remote.url());
        }
        self.add_unchecked(unchecked, reader);
    }

    /// Whoever passes `--no-render` has asked for this, and gets only the count.
    fn add_unchecked(&mut self, unchecked: Unchecked, reader: &Reader<T>) {
        self.skip(unchecked.at.locate().file, reason::HELM_RELEASES);
        if reader.options.render {
            self.unchecked.push(unchecked);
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
            .outcomes
            .iter()
            .any(|outcome| matches!(outcome, Outcome::Object(_) | Outcome::Problem(_)))
        {
            self.files += 1;
        }
        self.add(unit, read);
    }

    fn add(&mut self, unit: usize, Read { name, outcomes, .. }: Read<T>) {
        let mut reasons = Vec::new();
        for outcome in outcomes {
            match outcome {
                Outcome::Object(object) => self.units[unit].1.push(object),
                Outcome::Problem(problem) => self.problems.push(problem),
                Outcome::Skipped(reason::NOT_KUBERNETES)
                    if reasons.contains(&reason::NOT_KUBERNETES) => {}
                Outcome::Skipped(reason) => reasons.push(reason),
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
