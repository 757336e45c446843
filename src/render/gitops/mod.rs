//! What Flux, Argo CD, helmfile and k3s would deploy. Each object that deploys is turned into things to render.

mod argo;
mod declared;
mod deployer;
mod flux;
mod helmfile;
mod helmfile_stage;
mod inventory;
mod k3s;

use deployer::Kind;
pub use deployer::{Deployer, Lineage, Scope, Step};
pub use helmfile::is_helmfile;
pub use helmfile_stage::HelmfileStage;
pub use inventory::{Inventory, Object, Reference};

use super::failure::Failure;

/// Whether objects of this kind are judged by what they deploy.
pub fn is_followed(group: &str, kind: &str) -> bool {
    Kind::of(group, kind).is_some()
}

pub fn is_deployer_kind(kind: &str) -> bool {
    deployer::KINDS.iter().any(|row| row.2 == kind)
}

/// Whether a text, which need not parse, may hold an object that deploys or a Flux source.
pub fn may_deploy(text: &[u8]) -> bool {
    const SIGNS: [&str; 5] = [
        "fluxcd.io/v",
        "fluxcd.controlplane.io/v",
        "argoproj.io/v",
        "helm.cattle.io/v",
        "kind: HelmRelease",
    ];
    SIGNS
        .iter()
        .any(|sign| memchr::memmem::find(text, sign.as_bytes()).is_some())
}

pub fn steps(deployer: &Deployer, scope: &Scope) -> Vec<Step> {
    let steps = match deployer.kind {
        Kind::FluxKustomization => flux::kustomization::steps(deployer, scope),
        Kind::HelmRelease => flux::release::steps(deployer, scope),
        Kind::ResourceSet => flux::resource_set::steps(deployer, scope),
        Kind::HelmOperatorRelease => Err(Failure::new(
            "it is for the Helm Operator of Flux 1",
            "move it to Flux 2",
        )),
        Kind::Application => argo::application::steps(deployer, scope),
        Kind::ApplicationSet => argo::set::steps(deployer, scope),
        Kind::K3sHelmChart => k3s::steps(deployer, scope),
        Kind::Helmfile => helmfile::steps(deployer, scope),
    };
    steps.unwrap_or_else(|failure| vec![deployer.unchecked(failure)])
}
