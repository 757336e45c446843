//! The worklist: from one starting point, render, and follow whatever the output deploys, until nothing is left.

use std::path::PathBuf;

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::cache::Digest;
use super::context::Context;
use super::failure::Failure;
use super::gitops::{self, Deployer, Inventory, Lineage, Object, Reference, Scope, Step};
use super::helm::MANIFEST;
use super::reader::{Read, Reader};
use super::root::{Rendered, Root, Source};
use super::selection::Selection;
use super::{Release, Subject, Unchecked, UnitSource, environments};
use crate::source::documents::Trust;
use crate::source::walk::Found;
use crate::text::Str;

/// A chart can make ever new Applications of itself. `docs/inputs.md` states these bounds.
const DEEPEST: usize = 12;
const MOST_DEPLOYERS: usize = 20_000;

/// One root, rendered and read.
pub struct Output<T> {
    pub root: Root,
    pub release: Release,
    /// `None` if nothing was rendered.
    pub reads: Option<Vec<Read<T>>>,
    /// Nothing deploys it.
    pub is_standalone: bool,
    /// It uses a file that was named, or none was.
    pub is_wanted: bool,
}

/// All that one starting point leads to.
pub struct Tree<T> {
    /// The name of the cluster that its controller runs in.
    pub name: Str,
    pub outputs: Vec<Output<T>>,
    /// Those that could not be followed as far as something to render.
    pub unchecked: Vec<Release>,
    /// The files and folders that it deploys.
    pub covers: FxHashSet<PathBuf>,
    pub deploys: bool,
    /// It starts at a chart that has values for each environment, and was given none of them.
    is_guessed: bool,
    /// The identities of the deployers on which a named file bears. So it does on all that they deploy.
    wanted: FxHashSet<Digest>,
    /// The objects on which a named file bears.
    affected: Vec<Object>,
    inventory: Inventory,
    followed: FxHashSet<Digest>,
}

pub struct Worklist<'a, T> {
    pub context: &'a Context<'a>,
    pub reader: &'a Reader<'a, T>,
    /// What the files of the walk hold.
    pub repository: &'a Inventory,
    pub selection: Option<&'a Selection>,
}

/// What a release takes from the deployer that declares it.
struct Declaration {
    subject: Subject,
    settings: Digest,
    /// It may be deployed from more than afflint sees, so a failure to render it proves nothing.
    is_doubtful: bool,
    is_wanted: bool,
}

impl<T> Tree<T> {
    pub fn new(name: Str, inventory: Inventory) -> Self {
        Self {
            name,
            outputs: Vec::new(),
            unchecked: Vec::new(),
            covers: FxHashSet::default(),
            deploys: false,
            is_guessed: false,
            wanted: FxHashSet::default(),
            affected: Vec::new(),
            inventory,
            followed: FxHashSet::default(),
        }
    }

    pub fn releases(&self) -> impl Iterator<Item = &Release> {
        self.outputs
            .iter()
            .map(|output| &output.release)
            .chain(&self.unchecked)
    }

    pub fn want(&mut self, deployer: &Deployer) {
        self.wanted.insert(deployer.identity());
    }

    fn refers_to_affected(&self, deployer: &Deployer) -> bool {
        let is_affected = |it: Reference| {
            let name = (it.kind, it.name);
            self.affected.iter().any(|object| object.is_called(&name))
        };
        !self.affected.is_empty() && deployer.references().into_iter().any(is_affected)
    }

    fn wants(&self, deployer: &Deployer) -> bool {
        let mut line = deployer
            .lineage
            .ancestors
            .iter()
            .copied()
            .chain([deployer.identity()]);
        line.any(|identity| self.wanted.contains(&identity))
    }

    fn missing_references(&self, deployer: &Deployer) -> usize {
        deployer
            .references()
            .iter()
            .filter(|reference| self.inventory.find(reference).is_none())
            .count()
    }

    /// Takes those that have all that they refer to. If none has, takes those likeliest to yield what others lack.
    fn take_ready(&self, waiting: &mut Vec<Deployer>) -> Vec<Deployer> {
        let turn = |deployer: &Deployer| match self.missing_references(deployer) {
            0 => 0,
            missing if deployer.may_supply_others() => missing,
            _ => usize::MAX,
        };
        let first = waiting.iter().map(turn).min();
        waiting
            .extract_if(.., |deployer| Some(turn(deployer)) == first)
            .collect()
    }
}

impl<T: Send> Worklist<'_, T> {
    /// Whether a root that deploys nothing further has to be rendered.
    pub fn may_want(&self, root: &Root) -> bool {
        let users_of = self.context.options.only_users_of.as_ref();
        if users_of.is_none() && self.selection.is_none() {
            return true;
        }
        let (files, _) = root.inputs(self.context);
        users_of.is_none_or(|edited| files.iter().any(|file| edited.contains(file)))
            && self.uses_named(&files)
    }

    /// A named file that a deployer reads bears on all that it deploys, unless it is some release's own.
    fn wants_all_of(&self, deployer: &Deployer, steps: &[Step]) -> bool {
        let is_user = |step: &Step| matches!(step, Step::Render(root) if self.may_want(root));
        self.selection
            .is_none_or(|it| it.is_read_by(deployer) && !steps.iter().any(is_user))
    }

    fn uses_named(&self, files: &[PathBuf]) -> bool {
        self.selection
            .is_none_or(|selection| files.iter().any(|file| selection.holds(file)))
    }

    /// Starts at a kustomization or a chart in the folder `home`.
    pub fn tree_of_root(&self, root: Root, home: &Found) -> Tree<T> {
        let mut tree = Tree::new(self.context.name_of(&home.real), Inventory::default());
        if let Source::Release(release) = &root.source
            && let Some(chart) = release.chart.folder()
        {
            tree.is_guessed =
                release.values.is_empty() && !environments::of_values_files(chart).is_empty();
        }
        let deployers = self.keep(
            &mut tree,
            self.render(root, None),
            Lineage::starting_at(home),
        );
        self.start(&mut tree, deployers);
        if tree.covers.contains(&home.real) {
            // It has been rendered again, as its own tree deploys it.
            tree.outputs.remove(0);
        }
        tree
    }

    /// A controller that deploys its own manifests goes first, since it may change the others on the way.
    pub fn start(&self, tree: &mut Tree<T>, deployers: Vec<Deployer>) {
        tree.deploys = !deployers.is_empty();
        let mut bootstrap = Vec::new();
        let mut others = Vec::new();
        for deployer in deployers {
            let mut folders = deployer.named_folders(self.context).into_iter();
            match folders.find(|folder| deployer.lineage.home.real.starts_with(folder)) {
                Some(folder) => {
                    tree.name = self.context.name_of(&folder);
                    bootstrap.push(deployer);
                }
                None => others.push(deployer),
            }
        }
        self.follow(tree, bootstrap);
        others.retain(|deployer| !tree.covers.contains(&deployer.lineage.home.real));
        self.follow(tree, others);
    }

    fn follow(&self, tree: &mut Tree<T>, mut waiting: Vec<Deployer>) {
        while !waiting.is_empty() {
            let mut ready = tree.take_ready(&mut waiting);
            ready.retain(|it| {
                !it.lineage.ancestors.contains(&it.identity()) && tree.followed.insert(it.digest())
            });
            for deployer in &ready {
                if self.selection.is_some_and(|it| it.supplies(deployer))
                    || tree.refers_to_affected(deployer)
                {
                    tree.want(deployer);
                }
            }
            let scope = Scope {
                context: self.context,
                all_roots: self.reader.all_roots,
                tree: &tree.inventory,
                repository: self.repository,
            };
            let is_endless = tree.followed.len() > MOST_DEPLOYERS;
            let steps_of = |deployer: &Deployer| {
                if is_endless || deployer.lineage.ancestors.len() > DEEPEST {
                    return vec![deployer.unchecked(Failure::new(
                        "what deploys it has no end",
                        "look for a chart that deploys itself",
                    ))];
                }
                gitops::steps(deployer, &scope)
            };
            let all_steps: Vec<_> = ready.par_iter().map(steps_of).collect();
            let declare = |(deployer, steps): (&Deployer, &Vec<Step>)| Declaration {
                subject: deployer.subject(),
                settings: deployer.settings(&scope),
                is_doubtful: tree.is_guessed || deployer.may_have_more(&scope),
                is_wanted: tree.wants(deployer) || self.wants_all_of(deployer, steps),
            };
            let declarations: Vec<_> = ready.iter().zip(&all_steps).map(declare).collect();
            let mut roots = Vec::new();
            for ((deployer, declaration), steps) in ready.iter().zip(&declarations).zip(all_steps) {
                for step in steps {
                    match step {
                        Step::Render(root) if self.is_excluded(&root) => {}
                        Step::Render(root) => roots.push((root, deployer, declaration)),
                        Step::Follow(next) => {
                            if declaration.is_wanted {
                                tree.wanted.insert(next.identity());
                            }
                            waiting.push(next);
                        }
                        Step::Cover(file) => _ = tree.covers.insert(file),
                        Step::Unchecked(unchecked) => {
                            // The chart's defaults are still not what is deployed.
                            let named = deployer.named_folders(self.context).into_iter();
                            tree.covers
                                .extend(named.filter(|folder| folder.join(MANIFEST).is_file()));
                            let release = unfollowed(unchecked, deployer, declaration, &scope);
                            if declaration.is_wanted || self.uses_named(&release.files) {
                                tree.unchecked.push(release);
                            }
                        }
                    }
                }
            }
            let outputs: Vec<_> = roots
                .into_par_iter()
                .map(|(root, deployer, declaration)| {
                    (self.render(root, Some(declaration)), deployer)
                })
                .collect();
            for (output, deployer) in outputs {
                if self.context.options.render
                    || output
                        .root
                        .folder()
                        .is_none_or(|it| self.reader.all_roots.layer(it).is_some())
                {
                    tree.covers.extend(output.root.covers());
                }
                let lineage = descend(deployer, &output.root);
                waiting.extend(self.keep(tree, output, lineage));
            }
        }
    }

    fn is_excluded(&self, root: &Root) -> bool {
        let file = match &root.source {
            Source::Files(_) | Source::Generated(_) => None,
            Source::Kustomization(layer) => layer.file(),
            Source::Release(_) => root.folder().map(|folder| folder.join(MANIFEST)),
        };
        file.is_some_and(|file| self.context.is_excluded(&file))
    }

    fn render(&self, root: Root, declaration: Option<&Declaration>) -> Output<T> {
        let options = self.context.options;
        let mut release = self.release_of(&root, declaration);
        let is_wanted =
            declaration.is_some_and(|it| it.is_wanted) || self.uses_named(&release.files);
        let mut reads = Vec::new();
        if let Source::Files(files) = &root.source {
            reads.par_extend(files.par_iter().map(|file| {
                self.reader
                    .file_without(root.unseen.as_ref(), file, &root.unit)
            }));
        } else if options.render && ((is_wanted && !options.only_lists) || root.may_lead_further())
        {
            let Rendered { outputs, failure } = root.render(self.context);
            let read = |file| self.reader.text(file, Trust::Manifests, &root.unit);
            reads.extend(outputs.iter().map(read));
            let is_doubtful = declaration.is_some_and(|it| it.is_doubtful);
            release
                .failures
                .extend(failure.map(|failure| root.unchecked(failure, is_doubtful)));
        }
        release.is_rendered = !reads.is_empty() || matches!(root.source, Source::Files(_));
        Output {
            root,
            reads: release.is_rendered.then_some(reads),
            release,
            is_standalone: declaration.is_none(),
            is_wanted,
        }
    }

    fn release_of(&self, root: &Root, declaration: Option<&Declaration>) -> Release {
        let (files, settings) = root.inputs(self.context);
        let subject = root.subject.as_ref().or(declaration.map(|it| &it.subject));
        let subject = subject.cloned().unwrap_or_else(|| {
            let kind = match root.source {
                Source::Release(_) => "chart",
                _ => "kustomization",
            };
            let name = root
                .folder()
                .map(|folder| self.context.name_of(&folder.real));
            Subject::of_path(kind, name.unwrap_or_default())
        });
        let settings = Digest::of((settings, declaration.map(|it| it.settings)));
        let has_excludes = !self.context.options.files.excludes.is_empty();
        Release {
            may_list_more: root.unseen.is_some()
                || has_excludes && matches!(root.source, Source::Files(_)),
            declared: declaration.map(|it| it.settings),
            ..Release::new(subject, root.unit.clone(), files, settings)
        }
    }

    /// Adds an output to the tree, and returns the deployers in it.
    fn keep(&self, tree: &mut Tree<T>, output: Output<T>, lineage: Lineage) -> Vec<Deployer> {
        let objects: Vec<_> = output
            .reads
            .iter()
            .flatten()
            .flat_map(|read| &read.objects)
            .collect();
        if let Some(selection) = self.selection {
            let affected = selection.affected(&output.release.files, &objects);
            tree.affected.extend(affected.into_iter().cloned());
        }
        let mut deployers = Vec::new();
        for object in objects {
            match Deployer::of(object, &lineage, self.context) {
                Some(deployer) => {
                    if tree.affected.iter().any(|it| it.origin == object.origin) {
                        tree.want(&deployer);
                    }
                    deployers.push(deployer);
                }
                None => tree.inventory.add(object),
            }
        }
        tree.outputs.push(output);
        deployers
    }
}

fn unfollowed(
    mut unchecked: Unchecked,
    deployer: &Deployer,
    declaration: &Declaration,
    scope: &Scope,
) -> Release {
    if declaration.is_doubtful || deployer.lineage.unseen.is_some() {
        unchecked.is_certain = false;
        unchecked.may_be_elsewhere = false;
    }
    let subject = unchecked.subject.clone().unwrap_or(deployer.subject());
    let unit = UnitSource {
        cluster: deployer.lineage.cluster.clone(),
        ..UnitSource::default()
    };
    let mut release = Release::new(
        subject,
        unit,
        deployer.likely_files(scope),
        declaration.settings,
    );
    release.is_rendered = false;
    release.declared = Some(declaration.settings);
    // Whoever passes `--no-render` has asked for this, and gets only the count.
    if scope.context.options.render {
        release.failures.push(unchecked);
    }
    release
}

fn descend(deployer: &Deployer, root: &Root) -> Lineage {
    let mut lineage = Lineage {
        cluster: root.unit.cluster.clone(),
        unseen: root.unseen.clone(),
        policy: root.unit.policy.clone(),
        ..deployer.lineage.clone()
    };
    lineage.ancestors.push(deployer.identity());
    lineage
}
