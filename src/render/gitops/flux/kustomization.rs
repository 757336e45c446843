//! A Flux Kustomization: it edits the kustomization at its path, or generates one, and builds that.

use std::sync::Arc;

use itertools::Itertools;

use super::source;
use super::source_ignore::SourceIgnore;
use crate::paths;
use crate::render::UnitSource;
use crate::render::failure::Failure;
use crate::render::gitops::deployer::{Deployer, Scope, Step};
use crate::render::gitops::inventory::Reference;
use crate::render::helm::MANIFEST;
use crate::render::kustomize::{Edits, FILE_NAMES};
use crate::render::repositories::InRepository;
use crate::render::root::{Root, Source};
use crate::render::substitute::Variables;
use crate::source::file::File;
use crate::source::kinds;
use crate::source::walk::Found;

pub fn steps(flux: &Deployer, scope: &Scope) -> Result<Vec<Step>, Failure> {
    let spec = flux.spec();
    let reference = Reference::of(&spec.get("sourceRef"), &flux.namespace);
    let place = source::path_in(&reference, spec.get("path").text(), flux, scope)?.folder()?;
    let flux = &source::at_its_revision(flux, &reference, &place, scope);
    let mut edits = edits(flux, &place.found, scope)?;
    let variables = variables(flux, scope);
    let only_gathers = edits.is_empty() && variables.is_none();
    edits.set("namespace", &spec.get("targetNamespace"));
    let unit = || UnitSource {
        overrides_namespace: true,
        ..flux.unit(spec.get("targetNamespace").given())
    };
    let build = |folder: &Found, edits: &Edits| {
        let layer = scope.all_roots.edited_layer(folder, edits, &spec.at);
        let at = if edits.is_empty() {
            layer.at.clone()
        } else {
            spec.at.clone()
        };
        Step::Render(Root {
            variables: variables.clone(),
            ..flux.root(Source::Kustomization(layer), &at, unit())
        })
    };
    if scope.all_roots.layer(&place.found).is_some() {
        return Ok(vec![build(&place.found, &edits)]);
    }
    let patterns = scope
        .find(&reference, flux)
        .map_or("", |source| source.setting().get("spec.ignore").text());
    let (files, folders) = scan(&place, patterns, scope);
    if only_gathers || (files.is_empty() && folders.is_empty()) {
        // This needs no kustomize, and leaves the files open to `--fix`.
        let plain = Step::Render(flux.root(Source::Files(files), &spec.at, unit()));
        return Ok(std::iter::once(plain)
            .chain(folders.iter().map(|folder| build(folder, &edits)))
            .collect());
    }
    for part in files.iter().chain(&folders) {
        edits.append(
            "resources",
            format!(
                "./{}",
                paths::portable(&part.path, &place.found.path.join("."))
            )
            .into(),
            &spec.at,
        );
    }
    Ok(vec![build(&place.found, &edits)])
}

/// All but the namespace.
fn edits(flux: &Deployer, folder: &Found, scope: &Scope) -> Result<Edits, Failure> {
    let spec = flux.spec();
    let mut edits = Edits::default();
    edits.set("namePrefix", &spec.get("namePrefix"));
    edits.set("nameSuffix", &spec.get("nameSuffix"));
    super::add_patches(&mut edits, &spec);
    for component in spec.get("components").items() {
        if folder.join(component.text()).real.exists()
            || !spec.get("ignoreMissingComponents").is_true()
        {
            scope.context.repositories.open(folder, component.text())?;
            edits.append("components", component.json(), &component.at);
        }
    }
    Ok(edits)
}

/// Later sources win, and `substitute` wins over all. With no variable at all, Flux substitutes only if told to.
fn variables(flux: &Deployer, scope: &Scope) -> Option<Arc<Variables>> {
    let post_build = flux.spec().get("postBuild");
    let mut variables = Variables::default();
    for reference in post_build.get("substituteFrom").items() {
        let Some(object) = scope.find(&Reference::of(&reference, &flux.namespace), flux) else {
            variables.is_partial = true;
            continue;
        };
        variables.known.extend(
            object
                .data()
                .into_iter()
                .map(|(name, value, at)| (name, (value.replace('\n', ""), at))),
        );
    }
    for (name, value) in post_build.get("substitute").entries() {
        variables
            .known
            .insert(name.into(), (value.spelling().replace('\n', ""), value.at));
    }
    let is_always = post_build.get("substituteStrategy").text() == "Always";
    if variables.known.is_empty() && !variables.is_partial && !is_always {
        None
    } else {
        Some(Arc::new(variables))
    }
}

/// What a generated kustomization lists: the manifests at any depth, but a folder with a kustomization as a whole.
fn scan(
    InRepository { top, found: start }: &InRepository,
    patterns: &str,
    scope: &Scope,
) -> (Vec<Found>, Vec<Found>) {
    let mut ignored = SourceIgnore::new(top, patterns, scope.context);
    let mut files = Vec::new();
    let mut folders = Vec::new();
    for file in scope.context.files_at(start) {
        if ignored.leaves_out(&file) {
            continue;
        }
        let between: Vec<_> = file
            .folders_above()
            .take_while(|it| it.real != start.real && it.real.starts_with(&start.real))
            .collect();
        let holds = |folder: &Found, name: &str| folder.real.join(name).is_file();
        let is_yaml = file
            .path
            .extension()
            .is_some_and(|extension| extension == "yaml" || extension == "yml");
        let is_manifest = || File::open(&file).map_or(true, |file| kinds::is_manifest(&file.text));
        if let Some(folder) = between
            .iter()
            .rfind(|folder| FILE_NAMES.iter().any(|name| holds(folder, name)))
        {
            folders.push(folder.clone());
        } else if is_yaml && !between.iter().any(|folder| holds(folder, MANIFEST)) && is_manifest()
        {
            files.push(file);
        }
    }
    (files, folders.into_iter().sorted().dedup().collect_vec())
}
