//! Chooses where trees start. What one tree deploys starts no tree of its own.

use std::path::PathBuf;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::gitops::{Deployer, Inventory, Lineage, Object};
use super::root::{Root, Source};
use super::tree::{Tree, Worklist};
use crate::grouping::grouped;
use crate::source::walk::Found;

/// A possible starting point: a plain file that deploys, or a kustomization or chart that nothing builds on.
pub struct Seed {
    pub home: Found,
    pub start: Start,
}

pub enum Start {
    Manifests(Vec<Object>),
    Helmfile,
    Root(Box<Root>),
}

/// Seeds are tried in this order, so that little is rendered only to be found deployed by something else.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Wave {
    /// It deploys, and nothing seems to deploy it.
    Top,
    Deploying,
    Rest,
}

/// The seeds that start one tree.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Seeds {
    /// Manifests in one folder are applied to one cluster.
    Folder(PathBuf),
    Alone(usize),
}

/// What can be seen without rendering: the objects of each file, by its real path.
pub type Survey = FxHashMap<PathBuf, Vec<Object>>;

/// The trees that no other tree deploys, in the order of their seeds.
pub fn grow<T: Send>(seeds: Vec<Seed>, survey: &Survey, worklist: &Worklist<T>) -> Vec<Tree<T>> {
    let waves = waves(&seeds, survey, worklist);
    let mut seeds: Vec<_> = seeds.into_iter().zip(waves).enumerate().collect();
    let mut trees = Vec::new();
    let mut covered = FxHashSet::default();
    for wave in [Wave::Top, Wave::Deploying, Wave::Rest] {
        let mut wanted = Vec::new();
        for (position, (seed, _)) in seeds.extract_if(.., |(_, (_, own))| *own == wave) {
            let group = match (&seed.start, seed.home.real.parent()) {
                (Start::Manifests(_), Some(folder)) => Seeds::Folder(folder.to_owned()),
                _ => Seeds::Alone(position),
            };
            let is_wanted = match &seed.start {
                Start::Root(root) if wave == Wave::Rest => worklist.may_want(root),
                _ => true,
            };
            if is_wanted && !covered.contains(&seed.home.real) {
                wanted.push((group, (position, seed)));
            }
        }
        let groups = grouped(wanted).into_par_iter();
        let of_groups: Vec<_> = groups
            .flat_map_iter(|(_, group)| tree_of(group, survey, worklist))
            .collect();
        for grown in of_groups {
            covered.extend(grown.tree.covers.iter().cloned());
            trees.push(grown);
        }
    }
    trees.sort_by_key(|grown| grown.position);
    // What only rendering revealed. Of two trees that deploy each other, the first stays.
    for index in (0..trees.len()).rev() {
        let is_deployed = |home: &PathBuf| {
            covered.contains(home)
                && trees
                    .iter()
                    .enumerate()
                    .any(|(other, it)| other != index && it.tree.covers.contains(home))
        };
        if trees[index].homes.iter().all(is_deployed) {
            trees.remove(index);
        }
    }
    trees.into_iter().map(|grown| grown.tree).collect()
}

struct Grown<T> {
    position: usize,
    homes: Vec<PathBuf>,
    tree: Tree<T>,
}

fn tree_of<T: Send>(
    group: Vec<(usize, Seed)>,
    survey: &Survey,
    worklist: &Worklist<T>,
) -> Option<Grown<T>> {
    let (position, mut start) = group
        .first()
        .map(|(position, seed)| (*position, seed.home.clone()))?;
    let homes = group
        .iter()
        .map(|(_, seed)| seed.home.real.clone())
        .collect();
    let mut deployers = Vec::new();
    let mut inventory = Inventory::default();
    for (_, Seed { home, start: seed }) in group {
        match seed {
            Start::Root(root) => {
                return Some(Grown {
                    position,
                    homes,
                    tree: worklist.tree_of_root(*root, &home),
                });
            }
            Start::Helmfile => deployers.push(Deployer::of_helmfile(&home, worklist.context)),
            Start::Manifests(objects) => {
                deployers.extend(objects.iter().filter_map(|object| {
                    Deployer::of(object, &Lineage::starting_at(&home), worklist.context)
                }));
                start = home.folders_above().next().unwrap_or(home.clone());
            }
        }
    }
    for file in std::fs::read_dir(&start.real)
        .into_iter()
        .flatten()
        .flatten()
    {
        for object in survey.get(&file.path()).into_iter().flatten() {
            inventory.add(object);
        }
    }
    let mut tree = Tree::new(worklist.context.name_of(&start.real), inventory);
    for deployer in &deployers {
        if worklist
            .selection
            .is_some_and(|it| it.holds(&deployer.lineage.home.real))
        {
            tree.want(deployer);
        }
    }
    worklist.start(&mut tree, deployers);
    Some(Grown {
        position,
        homes,
        tree,
    })
}

fn waves<T>(seeds: &[Seed], survey: &Survey, worklist: &Worklist<T>) -> Vec<Wave> {
    let mut named_by = FxHashMap::<PathBuf, Vec<usize>>::default();
    let mut deploys = Vec::new();
    for (position, seed) in seeds.iter().enumerate() {
        let files = if let Start::Root(root) = &seed.start {
            root.files()
        } else {
            vec![seed.home.real.clone()]
        };
        let objects = files.iter().filter_map(|file| survey.get(file)).flatten();
        let deployers: Vec<_> = objects
            .filter_map(|object| {
                Deployer::of(object, &Lineage::starting_at(&seed.home), worklist.context)
            })
            .collect();
        for folder in deployers
            .iter()
            .flat_map(|deployer| deployer.named_folders(worklist.context))
        {
            named_by.entry(folder).or_default().push(position);
        }
        deploys.push(match &seed.start {
            Start::Root(root) if matches!(root.source, Source::Release(_)) => {
                root.may_lead_further()
            }
            Start::Root(_) => !deployers.is_empty(),
            Start::Manifests(_) | Start::Helmfile => true,
        });
    }
    let wave = |(position, seed): (usize, &Seed)| {
        let mut namers = seed
            .home
            .real
            .ancestors()
            .filter_map(|folder| named_by.get(folder))
            .flatten();
        match (deploys[position], namers.any(|other| *other != position)) {
            (true, false) => Wave::Top,
            (true, true) => Wave::Deploying,
            (false, _) => Wave::Rest,
        }
    };
    seeds.iter().enumerate().map(wave).collect()
}
