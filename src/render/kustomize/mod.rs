//! Runs `kustomize build`, or `kubectl kustomize` where only that is installed.

mod edits;
mod layer;
mod loader;
mod partial;
mod patch_trace;
mod references;
mod stage;

use std::path::Path;
use std::sync::Arc;

pub use edits::Edits;
pub use layer::{FILE_NAMES, Layer};
pub use loader::Loader;
use partial::Extent;
use patch_trace::PatchTracer;
use stage::Layout;

use super::Options;
use super::context::Context;
use super::failure::Failure;
use super::files::is_encrypted;
use super::scratch::{Scratch, argument};
use super::tool;
use crate::source::file::File;
use crate::source::{At, documents, secrecy};
use crate::text::Str;

/// kustomize says these of files that no version of it builds.
const OF_THE_FILES: [&str; 9] = [
    "no matches for Id",
    "no resource matches strategic merge patch",
    "already registered id",
    "missing value",
    "doc is missing",
    "missing metadata.name",
    "MalformedYAMLError",
    "does not match a config with the following GVK",
    "invalid Kustomization",
];

/// `root` is what a finding points at when nothing nearer is known, and `unseen` what else may change the output.
pub fn build(
    layer: &Arc<Layer>,
    root: &At,
    unseen: Option<Str>,
    context: &Context,
) -> Result<Arc<File>, Failure> {
    let layers = layer.closure();
    check_faults(&layers)?;
    check_permissions(&layers, context.options)?;
    let text = build_to(Extent::Whole, layer, context)?;
    Ok(traced(text, layer, root, unseen))
}

pub fn is_repeatable(failure: &Failure) -> bool {
    failure.complains_of(&OF_THE_FILES)
}

fn traced(text: String, layer: &Arc<Layer>, root: &At, unseen: Option<Str>) -> Arc<File> {
    let tracer = PatchTracer::new(root.clone(), layer.clone(), unseen);
    Arc::new(File::rendered(tracer, text))
}

/// What can be built of a kustomization that needs something which the run lacks.
pub fn build_local_parts(
    layer: &Arc<Layer>,
    root: &At,
    unseen: Option<Str>,
    context: &Context,
) -> Vec<Arc<File>> {
    let lacks_something = |layer: &Layer| {
        let layers = layer.closure();
        check_faults(&layers).is_err() || check_permissions(&layers, context.options).is_err()
    };
    if !lacks_something(layer) {
        return Vec::new();
    }
    let layers = layer.closure();
    let its_patches = Some(Str::from(format!(
        "the patches of {}, which could not be built",
        layer.folder.name()
    )));
    if check_faults(&layers).is_ok() && !layers.iter().any(|layer| layer.patches_plugins()) {
        for extent in [Extent::Local, Extent::LocalBases] {
            if let Ok(text) = build_to(extent, layer, context)
                && !text.trim().is_empty()
            {
                let (whole, unpatched) = partial::split(text);
                return vec![
                    traced(whole, layer, root, unseen),
                    traced(unpatched, layer, root, its_patches),
                ];
            }
        }
    }
    // Bases may clash without the patches that set them apart, and can still be built one by one.
    let lacking: Vec<_> = layers
        .into_iter()
        .filter(|it| lacks_something(it))
        .collect();
    let unseen = if lacking
        .iter()
        .all(|above| above.changes_nothing() || above.below.is_empty())
    {
        unseen
    } else {
        its_patches
    };
    let mut bases: Vec<_> = lacking.iter().flat_map(|above| &above.below).collect();
    bases.retain(|base| !base.is_component);
    bases.sort_by_key(|base| &base.folder.real);
    bases.dedup_by_key(|base| &base.folder.real);
    bases
        .iter()
        .flat_map(|base| build(base, &base.at, unseen.clone(), context))
        .collect()
}

fn build_to(extent: Extent, root: &Layer, context: &Context) -> Result<String, Failure> {
    let options = context.options;
    let layers = root.closure();
    let layout = Layout::of(root, extent, options.allow_plugins)?;
    let folder = layout.folder_of(root);
    let runs_plugins = options.allow_plugins && layers.iter().any(|layer| layer.has_plugins());
    let downloads = extent == Extent::Whole && layers.iter().any(|layer| !layer.remotes.is_empty());
    let inflates_charts = runs_plugins && layers.iter().any(|layer| layer.inflates_charts());
    let version = if runs_plugins || downloads {
        None
    } else {
        context
            .version_of("kustomize", &["version"])
            .or_else(|| context.version_of("kubectl", &["version", "--client"]))
    };
    let command = version.map(|version| ("kustomize", version, &folder));
    let built = layout
        .stage
        .render(command, &layout.top.path, context, |scratch| {
            run(&folder, inflates_charts, scratch, options)
                .map_err(|failure| failure.hiding(private_values(&layers)))
        });
    built.map_err(|failure| {
        if extent == Extent::Whole && !runs_plugins && !downloads {
            explained(failure, &layers)
        } else {
            failure
        }
    })
}

fn run(
    folder: &Path,
    inflates_charts: bool,
    scratch: &Scratch,
    options: &Options,
) -> Result<String, Failure> {
    for (program, verb) in [("kustomize", "build"), ("kubectl", "kustomize")] {
        let mut command = scratch.command(program);
        command
            .arg(verb)
            .arg(argument(&scratch.path().join(folder)));
        if options.allow_plugins {
            command.args(["--enable-alpha-plugins", "--enable-exec", "--enable-helm"]);
        }
        if inflates_charts {
            // kustomize reads a chart's own values in the charts' home, which may lie above. Programs run here anyway.
            command.arg("--load-restrictor=LoadRestrictionsNone");
        }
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

/// The first fault of any layer. One that is certain comes before one that is not.
fn check_faults(layers: &[&Layer]) -> Result<(), Failure> {
    let faults = layers.iter().flat_map(|layer| &layer.faults);
    match faults.min_by_key(|fault| !fault.is_certain) {
        Some(fault) => Err(fault.clone()),
        None => Ok(()),
    }
}

fn check_permissions(layers: &[&Layer], options: &Options) -> Result<(), Failure> {
    let charts = layers.iter().flat_map(|layer| layer.list("helmCharts"));
    let repositories = charts
        .map(|chart| chart.str_at("repo"))
        .filter(|repo| !repo.is_empty());
    let remotes = layers.iter().flat_map(|layer| &layer.remotes);
    let mut remotes = remotes.map(String::as_str).chain(repositories);
    let forbidden = if options.allow_network {
        None
    } else {
        remotes.next()
    };
    let needs_helm = !options.allow_plugins && layers.iter().any(|layer| layer.inflates_charts());
    match forbidden {
        Some(remote) if needs_helm => Err(Failure::new(
            format!("it needs Helm and {remote}"),
            "pass --allow-network and --allow-plugins",
        )),
        Some(remote) => Err(Failure::new(
            format!("it needs the network for {remote}"),
            "pass --allow-network to download it, or map its URL to a checkout under `sources` in the config",
        )),
        None if needs_helm => Err(Failure::new(
            "it inflates a Helm chart",
            "pass --allow-plugins",
        )),
        // A patch could give a plugin a URL that no file shows.
        None if !options.allow_plugins && layers.iter().any(|layer| layer.patches_plugins()) => {
            Err(Failure::new(
                "it patches the configuration of a plugin",
                "pass --allow-plugins, if you trust it",
            ))
        }
        None => Ok(()),
    }
}

/// Decides whether a failure to build nothing but local files is certain.
fn explained(mut failure: Failure, layers: &[&Layer]) -> Failure {
    failure.message = stage::with_own_names(failure.message, layers);
    if failure.complains_of(&["plugins disabled", "--enable-helm"]) {
        let help = "pass --allow-plugins, if you trust the programs that it runs";
        return Failure::new(failure.message, help);
    }
    // Flux decrypts before it builds.
    if failure.help.is_some() || files_of(layers).any(|file| is_encrypted(&file.text)) {
        return failure;
    }
    let is_named = |file: &Arc<File>| {
        let name = Path::new(&file.name).file_name().unwrap_or_default();
        failure.message.contains(&*name.to_string_lossy())
    };
    if failure.complains_of(&["yaml: ", "unable to parse"]) {
        let mut problems = files_of(layers)
            .filter(is_named)
            .flat_map(|file| documents::syntax_problems(&file));
        if let Some(problem) = problems.next() {
            return Failure {
                in_manifest: Some(Box::new(problem.clone())),
                ..problem.into()
            };
        }
    }
    // An older kustomize lacks some fields of the deployer's.
    let may_be_newer = failure.message.contains("unknown field")
        && failure.complains_of(&[
            "\"labels\"",
            "\"replacements\"",
            "\"sortOptions\"",
            "\"buildMetadata\"",
        ]);
    failure.is_certain = is_repeatable(&failure) && !may_be_newer;
    failure
}

fn files_of(layers: &[&Layer]) -> impl Iterator<Item = Arc<File>> {
    let inputs = layers.iter().flat_map(|layer| layer.files.values());
    inputs.flat_map(|input| File::open(&input.found))
}

/// What Secrets and generators hold, which kustomize quotes when it cannot read them.
fn private_values(layers: &[&Layer]) -> Vec<String> {
    let mut values = Vec::new();
    let mut add_setting = |line: &str| {
        values.push(
            line.split_once('=')
                .map_or(line, |(_, value)| value)
                .to_owned(),
        )
    };
    for generator in layers
        .iter()
        .flat_map(|layer| layer.list("secretGenerator"))
    {
        let literals = generator
            .get("literals")
            .into_iter()
            .flat_map(|it| it.items());
        literals
            .filter_map(|it| it.text())
            .for_each(|literal| add_setting(literal));
    }
    let files: Vec<_> = files_of(layers).collect();
    for file in files
        .iter()
        .filter(|file| file.name.contains("env") && !file.name.ends_with("ml"))
    {
        file.text.lines().for_each(&mut add_setting);
    }
    for file in files
        .iter()
        .filter(|file| file.text.contains("kind: Secret"))
    {
        values.extend(secrecy::private_values(&file.text));
    }
    values
}
