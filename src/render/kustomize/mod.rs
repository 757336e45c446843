//! Runs `kustomize build`, or `kubectl kustomize` where only that is installed.

mod edits;
mod layer;
mod patch_trace;
mod stage;

use std::path::Path;
use std::process::Command;
use std::sync::Arc;

pub use edits::Edits;
pub use layer::{FILE_NAMES, Layer, Loader};
use patch_trace::PatchTracer;
use stage::{Extent, Stage};

use super::Options;
use super::cache::Digest;
use super::context::Context;
use super::scratch::argument;
use super::tool::{self, Failure};
use crate::source::file::File;
use crate::source::{At, Value};
use crate::text::Str;

const ALLOW_NETWORK: &str = "pass --allow-network to download it";

/// `root` is what a finding points at when nothing nearer is known, and `unseen` what else may change the output.
pub fn build(
    layer: &Arc<Layer>,
    root: &At,
    unseen: Option<Str>,
    context: &Context,
) -> Result<Arc<File>, Failure> {
    check_permissions(&layer.closure(), context.options)?;
    let text = build_to(Extent::Whole, layer, context)?;
    Ok(Arc::new(File::rendered(
        PatchTracer::new(root.clone(), layer.clone(), unseen),
        text,
    )))
}

/// What can be built of a kustomization that needs a permission which the run lacks.
pub fn build_local_parts(
    layer: &Arc<Layer>,
    root: &At,
    unseen: Option<Str>,
    context: &Context,
) -> Vec<Arc<File>> {
    let layers = layer.closure();
    if check_permissions(&layers, context.options).is_ok() {
        return Vec::new();
    }
    let its_patches = Some(Str::from(format!(
        "the patches of {}, which could not be built",
        layer.folder.name()
    )));
    for extent in [Extent::Local, Extent::LocalBases] {
        if layers.iter().all(|layer| extent.avoids_remotes(layer))
            && let Ok(text) = build_to(extent, layer, context)
            && !text.trim().is_empty()
        {
            let has_all_patches =
                extent == Extent::Local && !layers.iter().any(|layer| lacks_patches(layer));
            let unseen = if has_all_patches { unseen } else { its_patches };
            return vec![Arc::new(File::rendered(
                PatchTracer::new(root.clone(), layer.clone(), unseen),
                text,
            ))];
        }
    }
    // Bases may clash without the patches that set them apart, and can still be built one by one.
    let mut whole_bases = Vec::new();
    for above in layers
        .iter()
        .filter(|it| check_permissions(&it.closure(), context.options).is_err())
    {
        whole_bases.extend(above.below.iter().filter(|base| !base.is_component));
    }
    whole_bases.sort_by_key(|base| &base.folder.real);
    whole_bases.dedup_by_key(|base| &base.folder.real);
    whole_bases
        .iter()
        .flat_map(|base| build(base, &base.at, its_patches.clone(), context))
        .collect()
}

/// Whether a remote component, which may patch anything, is among what it would download.
fn lacks_patches(layer: &Layer) -> bool {
    let is_remote = |name: &Str| layer.remotes.iter().any(|remote| *name == remote.as_str());
    (layer.is_component && !layer.remotes.is_empty())
        || layer
            .list("components")
            .iter()
            .filter_map(Value::text)
            .any(is_remote)
}

fn build_to(extent: Extent, root: &Layer, context: &Context) -> Result<String, Failure> {
    let layers = root.closure();
    let mut flags = Vec::new();
    if context.options.allow_plugins {
        flags.extend(["--enable-alpha-plugins", "--enable-exec", "--enable-helm"]);
    }
    if may_leave_its_folder(&layers, context) {
        flags.push("--load-restrictor=LoadRestrictionsNone");
    }
    let inputs: Vec<_> = root.inputs().into_iter().map(|file| file.real).collect();
    let is_drafted = inputs
        .iter()
        .any(|file| context.options.files.drafts.contains_key(file));
    let build = || {
        // kustomize pulls charts into the folder that it builds.
        let pulls_charts = layers
            .iter()
            .flat_map(|layer| layer.list("helmCharts"))
            .any(|it| it.get("repo").is_some());
        let is_as_on_disk = root.edits.is_none() && extent == Extent::Whole && !is_drafted;
        if is_as_on_disk && !pulls_charts {
            return run(&root.folder.real, &flags, context.options);
        }
        let (stage, folder) = Stage::of(root, extent, context)?;
        run(&folder, &flags, context.options).map_err(|failure| stage.scratch.unnamed_in(failure))
    };
    let key = if is_drafted {
        None
    } else {
        key(extent, &layers, &flags, context)
    };
    context.cache.rendered(key, &inputs, build).map_err(advise)
}

/// `None` where the output depends on more than files: on the network, or on a program.
fn key(extent: Extent, layers: &[&Layer], flags: &[&str], context: &Context) -> Option<Digest> {
    let uses = |key| layers.iter().any(|layer| !layer.list(key).is_empty());
    let downloads = uses("helmCharts") || layers.iter().any(|layer| !layer.remotes.is_empty());
    let runs_plugins = context.options.allow_plugins
        && ["generators", "transformers", "validators"]
            .into_iter()
            .any(uses);
    if runs_plugins || (downloads && extent == Extent::Whole) {
        return None;
    }
    let version = context
        .version_of("kustomize", &["version"])
        .or_else(|| context.version_of("kubectl", &["version", "--client"]))?;
    // Where a link leads decides whether kustomize will read it.
    let leaves = files_outside(layers).next().is_some();
    Some(Digest::of((
        "kustomize",
        version,
        flags,
        extent,
        leaves,
        layers.first()?.digest()?,
    )))
}

fn run(folder: &Path, flags: &[&str], options: &Options) -> Result<String, Failure> {
    for (program, verb) in [("kustomize", "build"), ("kubectl", "kustomize")] {
        let mut command = Command::new(program);
        command
            .arg(verb)
            .arg(argument(folder))
            .args(flags)
            .env("GIT_TERMINAL_PROMPT", "0");
        if !options.allow_network {
            // A second lock: git refuses every protocol that is not on this list.
            command.env("GIT_ALLOW_PROTOCOL", "none");
        }
        if let Some(output) = tool::run(&mut command, options.render_timeout)? {
            return Ok(output);
        }
    }
    Err(Failure::not_installed("kustomize (or kubectl)"))
}

fn check_permissions(layers: &[&Layer], options: &Options) -> Result<(), Failure> {
    let mut charts = layers.iter().flat_map(|layer| layer.list("helmCharts"));
    let repositories = charts
        .clone()
        .map(|chart| chart.str_at("repo"))
        .filter(|repo| !repo.is_empty());
    let mut remotes = layers
        .iter()
        .flat_map(|layer| &layer.remotes)
        .map(String::as_str)
        .chain(repositories);
    let needs_plugins = charts.next().is_some() && !options.allow_plugins;
    let forbidden = if options.allow_network {
        None
    } else {
        remotes.next()
    };
    match forbidden {
        Some(remote) if needs_plugins => Err(Failure::new(
            format!("it needs Helm and {remote}"),
            "pass --allow-network and --allow-plugins",
        )),
        Some(remote) => Err(Failure::new(
            format!("it needs the network for {remote}"),
            ALLOW_NETWORK,
        )),
        None if needs_plugins => Err(Failure::new(
            "it inflates a Helm chart",
            "pass --allow-plugins",
        )),
        None => Ok(()),
    }
}

fn advise(failure: Failure) -> Failure {
    if failure.message.contains("plugins disabled") {
        Failure::new(
            failure.message,
            "pass --allow-plugins, if you trust the programs that it runs",
        )
    } else {
        failure
    }
}

/// Flux and many Argo CD setups let a kustomization read files outside its folder.
/// So do we, as long as all of them are in the repository.
fn may_leave_its_folder(layers: &[&Layer], context: &Context) -> bool {
    let outside: Vec<_> = files_outside(layers).collect();
    !outside.is_empty() && outside.iter().all(|file| context.repositories.trusts(file))
}

fn files_outside<'a>(layers: &'a [&Layer]) -> impl Iterator<Item = &'a Path> {
    layers.iter().flat_map(|layer| {
        let files = layer.files.values().map(|input| input.found.real.as_path());
        files.filter(|file| !file.starts_with(&layer.folder.real))
    })
}
