//! Reads everything that the options name.

use std::fs;
use std::path::Path;

use anyhow::{Context as _, Result, anyhow};
use rayon::prelude::*;

use super::context::Context;
use super::files::parsed_documents;
use super::forest::{self, Seed, Start, Survey};
use super::gitops::{self, Inventory, Object};
use super::helm::Values;
use super::reader::{Read, Reader};
use super::root::Root;
use super::roots::Roots;
use super::selection::Selection;
use super::tree::Worklist;
use super::{Capabilities, Options, Sources, UnitSource, gather};
use crate::paths::is_standard_stream;
use crate::source::Document;
use crate::source::file::File;
use crate::source::walk::{self, Found};

/// Hands each object to `model` on the thread that parsed it, so that no tree outlives its document.
/// `capabilities` is called on this thread, after the plain files are read, and only if something may need Helm.
pub fn read<T: Send>(
    options: &Options,
    capabilities: impl FnOnce() -> Capabilities,
    model: impl Fn(Document, &UnitSource) -> T + Sync,
) -> Result<Sources<T>> {
    let values = options
        .values
        .iter()
        .map(|path| values_file(path, options))
        .collect::<Result<Vec<_>>>()?;
    let mut walk = walk::walk(&options.files)?;
    let spent: Vec<_> = options
        .snapshots
        .iter()
        .chain(&options.values)
        .flat_map(dunce::canonicalize)
        .collect();
    walk.files
        .retain(|file| file.named || !spent.contains(&file.real));
    let all_roots = Roots::new(&walk.files, &walk.starts, options);
    let (claimed, plain): (Vec<_>, Vec<_>) = walk
        .files
        .into_iter()
        .partition(|file| all_roots.claims(&file.real));

    let reader = Reader {
        options,
        all_roots: &all_roots,
        model: &model,
    };
    let mut plain: Vec<_> = plain
        .into_par_iter()
        .map(|file| (reader.file(&file, &UnitSource::default()), file))
        .collect();
    if options
        .files
        .paths
        .iter()
        .any(|path| is_standard_stream(path))
    {
        let here = Found::new(Path::new("."), &options.files);
        plain.push((reader.standard_input()?, here.join("-")));
        walk.starts.push(here);
    }

    let survey = survey(&plain, &claimed, &all_roots);
    let mut seeds: Vec<_> = plain
        .iter()
        .filter_map(|(read, file)| seed_in(read, file))
        .collect();
    let may_need_helm = !seeds.is_empty() || !claimed.is_empty();
    let context = Context::new(
        options,
        if may_need_helm {
            capabilities()
        } else {
            Capabilities::default()
        },
        &walk.starts,
    );
    let layers = all_roots
        .top_layers()
        .into_iter()
        .map(|layer| (&layer.folder, Root::of_layer(layer.clone())));
    let charts = all_roots
        .top_charts()
        .map(|chart| (&chart.folder, Root::of_chart(chart, &values, &context)));
    seeds.extend(layers.chain(charts).map(|(home, root)| Seed {
        home: home.clone(),
        start: Start::Root(root.into()),
    }));

    let mut repository = Inventory::default();
    if !seeds.is_empty() {
        let files = plain.iter().map(|(_, file)| file).chain(&claimed);
        for object in files.filter_map(|file| survey.get(&file.real)).flatten() {
            repository.add(object);
        }
    }
    let selection = Selection::of(options);
    let trees = forest::grow(
        seeds,
        &survey,
        &Worklist {
            context: &context,
            reader: &reader,
            repository: &repository,
            selection: selection.as_ref(),
        },
    );
    gather::sources(
        gather::Walked {
            plain,
            claimed,
            skipped: walk.skipped,
            outside: walk.outside,
        },
        trees,
        selection.as_ref(),
        &reader,
        &context,
    )
}

fn values_file(path: &Path, options: &Options) -> Result<Values> {
    fs::metadata(path)
        .with_context(|| format!("cannot read the values file {}", path.display()))?;
    Values::file(&Found::new(path, &options.files)).map_err(|failure| anyhow!(failure.message))
}

fn seed_in<T>(read: &Read<T>, file: &Found) -> Option<Seed> {
    if read.is_helmfile {
        return Some(Seed {
            home: file.clone(),
            start: Start::Helmfile,
        });
    }
    let deployers: Vec<_> = read
        .objects
        .iter()
        .filter(|object| object.is_deployer())
        .cloned()
        .collect();
    if deployers.is_empty() {
        None
    } else {
        Some(Seed {
            home: file.clone(),
            start: Start::Manifests(deployers),
        })
    }
}

/// Of the files that kustomizations use, only those that name Flux or Argo CD are parsed for this.
fn survey<T>(plain: &[(Read<T>, Found)], claimed: &[Found], all_roots: &Roots) -> Survey {
    let objects_in = |found: &Found| {
        let file = File::open(found)
            .ok()
            .filter(|file| gitops::may_deploy(file.text.as_bytes()))?;
        let objects = parsed_documents(&file)
            .into_iter()
            .filter_map(|it| Object::of(&it, &UnitSource::default()));
        Some((found.real.clone(), objects.collect()))
    };
    let outside_charts = claimed
        .par_iter()
        .filter(|file| !all_roots.is_in_chart(&file.real));
    let mut survey: Survey = outside_charts.filter_map(objects_in).collect();
    let read = plain.iter().filter(|(read, _)| !read.objects.is_empty());
    survey.extend(read.map(|(read, file)| (file.real.clone(), read.objects.clone())));
    survey
}
