//! The worklist: from one starting point, render, and follow whatever the output deploys, until nothing is left.

use std::path::PathBuf;

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::Unchecked;
use super::cache::Digest;
use super::context::Context;
use super::gitops::{self, Deployer, Inventory, Lineage, Scope, Step};
use super::helm::MANIFEST;
use super::reader::{Read, Reader};
use super::root::{Rendered, Root, Source};
use super::tool::Failure;
use crate::source::documents::Trust;
use crate::source::walk::Found;
use crate::text::Str;

/// A chart can make ever new Applications of itself. `docs/inputs.md` states these bounds.
const DEEPEST: usize = 12;
const MOST_DEPLOYERS: usize = 20_000;

/// One root, rendered and read.
pub struct Output<T> {
    pub root: Root,
    /// `None` if nothing was rendered.
    pub reads: Option<Vec<Read<T>>>,
    pub failure: Option<Failure>,
}

/// All that one starting point leads to.
pub struct Tree<T> {
    /// The name of the cluster that its controller runs in.
    pub name: Str,
    pub outputs: Vec<Output<T>>,
    /// Each with the cluster that it was meant for, unless that is the tree's own.
    pub unchecked: Vec<(Unchecked, Option<Str>)>,
    /// The files and folders that it deploys.
    pub covers: FxHashSet<PathBuf>,
    pub deploys: bool,
    inventory: Inventory,
    followed: FxHashSet<Digest>,
}

pub struct Worklist<'a, T> {
    pub context: &'a Context<'a>,
    pub reader: &'a Reader<'a, T>,
    /// What the files of the walk hold.
    pub repository: &'a Inventory,
}

impl<T> Tree<T> {
    pub fn new(name: Str, inventory: Inventory) -> Self {
        let (outputs, unchecked, covers, followed) = Default::default();
        Self {
            name,
            outputs,
            unchecked,
            covers,
            deploys: false,
            inventory,
            followed,
        }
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
    /// Starts at a kustomization or a chart in the folder `home`.
    pub fn tree_of_root(&self, root: Root, home: &Found) -> Tree<T> {
        let mut tree = Tree::new(self.context.name_of(&home.real), Inventory::default());
        let deployers = self.keep(&mut tree, self.render(root), Lineage::starting_at(home));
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
        let (mut bootstrap, mut others) = (Vec::new(), Vec::new());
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
            let scope = Scope {
                context: self.context,
                plan: self.reader.plan,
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
            let mut roots = Vec::new();
            for (deployer, steps) in ready.iter().zip(all_steps) {
                for step in steps {
                    match step {
                        Step::Render(root) if self.is_excluded(&root) => {}
                        Step::Render(root) => roots.push((root, deployer)),
                        Step::Follow(next) => waiting.push(next),
                        Step::Cover(file) => _ = tree.covers.insert(file),
                        Step::Unchecked(unchecked) => {
                            // The chart's defaults are still not what is deployed.
                            let named = deployer.named_folders(self.context).into_iter();
                            tree.covers
                                .extend(named.filter(|folder| folder.join(MANIFEST).is_file()));
                            tree.unchecked
                                .push((unchecked, deployer.lineage.cluster.clone()));
                        }
                    }
                }
            }
            let outputs: Vec<_> = roots
                .into_par_iter()
                .map(|(root, by)| (self.render(root), by))
                .collect();
            for (output, deployer) in outputs {
                if self.context.options.render
                    || output
                        .root
                        .folder()
                        .is_none_or(|it| self.reader.plan.layer(it).is_some())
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
            Source::Files(_) => None,
            Source::Kustomization(layer) => layer.file(),
            Source::Release(_) => root.folder().map(|folder| folder.join(MANIFEST)),
        };
        file.is_some_and(|file| self.context.is_excluded(&file))
    }

    fn render(&self, root: Root) -> Output<T> {
        if let Source::Files(files) = &root.source {
            let reads = files
                .par_iter()
                .map(|file| self.reader.file(file, &root.unit))
                .collect();
            return Output {
                root,
                reads: Some(reads),
                failure: None,
            };
        }
        let Rendered { outputs, failure } = if self.context.options.render {
            root.render(self.context)
        } else {
            Rendered::default()
        };
        let reads: Vec<_> = outputs
            .iter()
            .map(|file| self.reader.text(file, Trust::Manifests, &root.unit))
            .collect();
        Output {
            root,
            reads: if reads.is_empty() { None } else { Some(reads) },
            failure,
        }
    }

    /// Adds an output to the tree, and returns the deployers in it.
    fn keep(&self, tree: &mut Tree<T>, output: Output<T>, lineage: Lineage) -> Vec<Deployer> {
        let mut deployers = Vec::new();
        for object in output.reads.iter().flatten().flat_map(|read| &read.objects) {
            match Deployer::of(object, &lineage, self.context) {
                Some(deployer) => deployers.push(deployer),
                None => tree.inventory.add(object),
            }
        }
        tree.outputs.push(output);
        deployers
    }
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
