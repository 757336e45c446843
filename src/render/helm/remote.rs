//! A chart in an HTTP repository or an OCI registry, pulled by the user's helm into the cache.

use std::fs;
use std::path::PathBuf;

use crate::render::cache::Digest;
use crate::render::context::Context;
use crate::render::failure::Failure;
use crate::render::scratch::Scratch;

const HOW_TO_GET_IT: &str = "pass --allow-network to pull it into the cache, or map its URL to a folder under `sources` in the config";

#[derive(Clone, Hash)]
pub struct Remote {
    /// A URL, or `@name` for one that `helm repo add` has named.
    repository: String,
    /// Empty where `repository` is the OCI URL of the chart itself.
    name: String,
    /// A version, a range, a digest such as `sha256:…`, or empty for the latest.
    version: String,
    pub plain_http: bool,
}

impl Remote {
    pub fn new(repository: &str, name: &str, version: &str) -> Self {
        let repository = repository.trim_end_matches('/');
        let is_named = repository.contains("://") || repository.starts_with('@');
        let repository = match repository.strip_prefix("alias:") {
            Some(alias) => format!("@{alias}"),
            None if is_named => repository.to_owned(),
            // Argo CD and helmfile write a registry without its scheme.
            None => format!("oci://{repository}"),
        };
        // Like other clients of registries, we do not ask for TLS on the user's own machine.
        let plain_http = ["oci://localhost:", "oci://127.0.0.1:"]
            .iter()
            .any(|local| repository.starts_with(local));
        Self {
            repository,
            name: name.into(),
            version: version.into(),
            plain_http,
        }
    }

    pub fn url(&self) -> String {
        if self.name.is_empty() {
            self.repository.clone()
        } else {
            format!("{}/{}", self.repository, self.name)
        }
    }

    fn key(&self) -> Digest {
        Digest::of((self.url(), &self.version))
    }

    pub(super) fn can_be_had(&self, context: &Context) -> bool {
        context.options.allow_network || context.cache.pulled(self.key()).is_some()
    }

    /// A range is asked for again whenever the network is allowed. An exact version is pulled once.
    pub(super) fn archive(&self, context: &Context) -> Result<PathBuf, Failure> {
        context
            .pulls
            .get(self.key(), || match context.cache.pulled(self.key()) {
                Some(archive) if self.is_exact() || !context.options.allow_network => Ok(archive),
                None if !context.options.allow_network => Err(Failure::new(
                    "the chart is in a remote repository",
                    HOW_TO_GET_IT,
                )),
                _ => self.pull(context),
            })
    }

    /// The version, if it is not a range.
    pub(super) fn pinned_version(&self) -> Option<&str> {
        let version = self.version.trim_start_matches('v');
        let core = version.split(['-', '+']).next()?;
        let is_semver = core.split('.').count() == 3
            && core.split('.').all(|number| number.parse::<u64>().is_ok());
        if is_semver && !version.contains([' ', '|']) {
            Some(version)
        } else {
            None
        }
    }

    fn is_exact(&self) -> bool {
        self.is_digest() || self.pinned_version().is_some()
    }

    fn is_digest(&self) -> bool {
        self.version.starts_with("sha256:")
    }

    fn pull(&self, context: &Context) -> Result<PathBuf, Failure> {
        let scratch = Scratch::new()?;
        let mut helm = super::command(&scratch, context);
        helm.arg("pull").arg("--destination").arg(scratch.path());
        if !self.version.is_empty() && !self.is_digest() {
            helm.arg(format!("--version={}", self.version));
        }
        let reference = if self.repository.starts_with("oci://") {
            if self.plain_http {
                helm.arg("--plain-http");
            }
            if self.is_digest() {
                format!("{}@{}", self.url(), self.version)
            } else {
                self.url()
            }
        } else if let Some(alias) = self.repository.strip_prefix('@') {
            format!("{alias}/{}", self.name)
        } else {
            helm.arg(format!("--repo={}", self.repository));
            self.name.clone()
        };
        super::run(helm.args(["--", &reference]), context).map_err(|failure| {
            let help = "check that `helm pull` can reach it, or map its URL to a folder under `sources` in the config";
            Failure { help: failure.help.or(Some(help.into())), ..failure }
        })?;
        match fs::read_dir(scratch.path())?.flatten().next() {
            Some(archive) => context.cache.keep(self.key(), &archive.path()),
            None => Err(Failure::new(
                format!("helm pulled nothing for {reference}"),
                "check the chart's name",
            )),
        }
    }
}
