//! Argo CD, after the source of its repo-server and its ApplicationSet controller.

pub mod application;
mod environment;
mod generators;
mod helm;
mod kustomize;
mod parameters;
pub mod policy;
pub mod set;
mod source;
mod template;

use crate::render::failure::Failure;

const GENERATE_THEM: &str = "pipe the output of `argocd appset generate -o yaml` to `afflint -`";
const LOCAL_NAME: &str = "in-cluster";
const LOCAL_SERVER: &str = "https://kubernetes.default.svc";

/// Whether a destination is the cluster that Argo CD runs in.
pub fn is_local(name_or_server: &str) -> bool {
    let server = name_or_server
        .trim_end_matches('/')
        .trim_end_matches(":443")
        .trim_end_matches(".cluster.local");
    name_or_server == LOCAL_NAME || server == LOCAL_SERVER
}

fn bad_pattern(error: globset::Error) -> Failure {
    Failure::new(error.to_string(), "correct the pattern")
}
