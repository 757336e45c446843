//! Finds the cluster and its credentials as kubectl does.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig};

use crate::text::some_of;

/// Which cluster to ask.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Target {
    /// The kubeconfig context to use [default: the current one]
    #[arg(long, value_name = "NAME")]
    pub context: Option<String>,
    /// The kubeconfig to use [default: $KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
}

impl Target {
    pub(super) async fn config(&self) -> Result<Config> {
        match self.kubeconfig()? {
            Some(kubeconfig) => self.select(kubeconfig).await,
            None if self.context.is_none()
                && std::env::var_os("KUBERNETES_SERVICE_HOST").is_some() =>
            {
                Config::incluster().context("cannot use the pod's service account")
            }
            None => bail!(
                "found no kubeconfig at {}\nhelp: set KUBECONFIG or pass --kubeconfig",
                some_of(default_paths().iter().map(|path| path.display()), 4)
            ),
        }
    }

    /// Of the files in `KUBECONFIG`, those that do not exist are passed over.
    pub fn kubeconfig_files(&self) -> Vec<PathBuf> {
        match &self.kubeconfig {
            Some(path) => vec![path.clone()],
            None => default_paths()
                .into_iter()
                .filter(|path| path.exists())
                .collect(),
        }
    }

    /// The first file to set a value wins.
    fn kubeconfig(&self) -> Result<Option<Kubeconfig>> {
        let mut merged = None::<Kubeconfig>;
        for path in self.kubeconfig_files() {
            let read = Kubeconfig::read_from(&path)
                .and_then(|next| merged.unwrap_or_default().merge(next));
            let unreadable =
                |error| anyhow::anyhow!("cannot read the kubeconfig {}: {error}", path.display());
            merged = Some(read.map_err(unreadable)?);
        }
        Ok(merged)
    }

    async fn select(&self, mut kubeconfig: Kubeconfig) -> Result<Config> {
        let names: Vec<_> = kubeconfig
            .contexts
            .iter()
            .map(|context| &context.name)
            .collect();
        let known = if names.is_empty() {
            "none".into()
        } else {
            some_of(&names, 8)
        };
        match self
            .context
            .as_ref()
            .or(kubeconfig.current_context.as_ref())
        {
            Some(name) if names.contains(&name) => {}
            Some(name) if !name.is_empty() => {
                bail!("the kubeconfig has no context `{name}`; it has {known}")
            }
            _ => {
                bail!("the kubeconfig has no current context; it has {known}\nhelp: pass --context")
            }
        }
        for named in &mut kubeconfig.clusters {
            // kubectl takes a bare `host:port` too.
            if let Some(cluster) = &mut named.cluster
                && let Some(server) = &mut cluster.server
                && !server.contains("://")
            {
                server.insert_str(0, "https://");
            }
        }
        let options = KubeConfigOptions {
            context: self.context.clone(),
            ..KubeConfigOptions::default()
        };
        let config = Config::from_custom_kubeconfig(kubeconfig, &options).await;
        config.map_err(|error| anyhow::anyhow!("cannot use the kubeconfig: {error}"))
    }
}

fn default_paths() -> Vec<PathBuf> {
    match std::env::var_os("KUBECONFIG").filter(|paths| !paths.is_empty()) {
        Some(paths) => std::env::split_paths(&paths).collect(),
        None => std::env::home_dir()
            .map(|home| home.join(".kube").join("config"))
            .into_iter()
            .collect(),
    }
}
