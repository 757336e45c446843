//! Where a Flux source leads: to a folder, or to a remote chart.

use crate::render::failure::Failure;
use crate::render::gitops::deployer::{Deployer, Scope};
use crate::render::gitops::inventory::{Object, Reference};
use crate::render::helm::Remote;
use crate::render::repositories::InRepository;
use crate::text::Str;

/// What `flux bootstrap` and the Flux Operator call the repository that they were given.
const BOOTSTRAP: &str = "flux-system";

pub fn required<'a>(
    reference: &Reference,
    deployer: &Deployer,
    scope: &'a Scope,
) -> Result<&'a Object, Failure> {
    scope
        .find(reference, deployer)
        .ok_or_else(|| not_found(reference))
}

fn not_found(reference: &Reference) -> Failure {
    Failure::new(
        format!("its source, {reference}, was not found"),
        "add the folder that defines it to the paths to check",
    )
}

/// A path in a source that holds files.
pub fn path_in(
    reference: &Reference,
    path: &str,
    deployer: &Deployer,
    scope: &Scope,
) -> Result<InRepository, Failure> {
    let repositories = &scope.context.repositories;
    let home = &deployer.lineage.home;
    let Some(source) = scope.find(reference, deployer) else {
        let here = repositories.find(None, path, home);
        return match here {
            _ if reference.name == BOOTSTRAP => here,
            Ok(here) if reference.kind == "GitRepository" && here.found.real != here.top.real => {
                Ok(here)
            }
            _ => Err(not_found(reference)),
        };
    };
    if source.kind == "ArtifactGenerator" {
        let (from, path) = copied_from(source, reference, path)?;
        return path_in(&from, &path, deployer, scope);
    }
    let url = source.setting().get("spec.url").text();
    if repositories.mapped(url).is_some()
        || (source.kind == "GitRepository" && reference.name != BOOTSTRAP)
    {
        repositories.find(Some(url), path, home)
    } else if reference.name == BOOTSTRAP {
        repositories.find(None, path, home)
    } else {
        let help = "map its URL to the folder that it is made from, under `sources` in the config";
        Err(Failure::new(
            format!("its files are in {reference} {url}").trim_end(),
            help,
        ))
    }
}

/// The deployer, and in its lineage what it does not see where its source follows a tag or a commit.
pub fn at_its_revision(
    deployer: &Deployer,
    reference: &Reference,
    place: &InRepository,
    scope: &Scope,
) -> Deployer {
    let mut deployer = deployer.clone();
    if let Some(unseen) = other_revision(&deployer, reference, place, scope) {
        deployer.lineage.unseen = Some(unseen);
    }
    deployer
}

pub fn other_revision(
    deployer: &Deployer,
    reference: &Reference,
    place: &InRepository,
    scope: &Scope,
) -> Option<Str> {
    let source = scope.find(reference, deployer)?;
    if source.kind != "GitRepository" {
        return None;
    }
    let wanted = source.setting().get("spec.ref");
    let tag = |key| Some(format!("refs/tags/{}", wanted.get(key).given()?).into());
    let revision = (wanted.get("commit").given())
        .or(wanted.get("name").given())
        .or(tag("semver"))
        .or(tag("tag"))?;
    scope.other_revision(&revision, &place.found)
}

/// The source and the path from which an ArtifactGenerator copies a path of its artifact.
fn copied_from(
    generator: &Object,
    artifact: &Reference,
    path: &str,
) -> Result<(Reference, String), Failure> {
    let spec = generator.setting().get("spec");
    let path = format!(
        "@artifact/{}/",
        path.trim_start_matches(['.', '/']).trim_end_matches('/')
    )
    .replace("//", "/");
    let artifacts = spec
        .get("artifacts")
        .items()
        .into_iter()
        .filter(|it| artifact.name == it.get("name").text());
    let copies: Vec<_> = artifacts.flat_map(|it| it.get("copy").items()).collect();
    let found = copies.iter().rev().find_map(|copy| {
        let inside = path.strip_prefix(copy.get("to").text())?;
        let (alias, folder) = copy
            .get("from")
            .text()
            .strip_prefix('@')?
            .strip_suffix("**")?
            .split_once('/')?;
        let source = spec
            .get("sources")
            .items()
            .into_iter()
            .find(|source| source.get("alias").text() == alias)?;
        let source = Reference::of(&source, &generator.namespace);
        // Artifacts that copy each other could lead in a circle.
        if source.kind == "ExternalArtifact" {
            None
        } else {
            Some((source, format!("{folder}{inside}")))
        }
    });
    let help = "check the folders that it is made from by themselves";
    found.ok_or_else(|| {
        Failure::new(
            format!("{artifact} is put together from single files"),
            help,
        )
    })
}

/// A chart in a HelmRepository.
pub fn chart_in(repository: &Object, name: &str, version: &str) -> Remote {
    let spec = repository.setting().get("spec");
    let mut remote = Remote::new(spec.get("url").text(), name, version);
    remote.plain_http |= spec.get("insecure").is_true();
    remote
}

/// The chart that an OCIRepository is.
pub fn oci_chart(repository: &Object) -> Remote {
    let reference = repository.setting().get("spec.ref");
    let version = ["digest", "semver", "tag"]
        .iter()
        .find_map(|key| reference.get(key).given());
    // A tag cannot hold the `+` of a version.
    chart_in(
        repository,
        "",
        &version
            .filter(|version| version != "latest")
            .unwrap_or_default()
            .replace('_', "+"),
    )
}
