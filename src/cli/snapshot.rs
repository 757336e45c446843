//! `afflint snapshot`, and the arguments that point other commands at a live cluster.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{ArgGroup, Args};

use super::grants::Grants;
use super::{overwrite, print, say};
use crate::cluster::Cluster;
use crate::live::{self, Fetched, Target};
use crate::{atomic, paths};

#[derive(Args)]
pub struct Snapshot {
    /// Write to this file, which is replaced only once the snapshot is whole [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// List only the nodes
    #[arg(long)]
    nodes_only: bool,
    #[command(flatten)]
    target: Target,
}

impl Snapshot {
    pub fn run(self) -> Result<ExitCode> {
        if let Some(file) = &self.output {
            Grants::default().check_write(file)?;
            overwrite::refuse_named(file, &self.target.kubeconfig_files())?;
        }
        let pieces = with_warnings_said(live::snapshot(&self.target, self.nodes_only)?);
        match self.output.filter(|file| !paths::is_standard_stream(file)) {
            Some(file) => atomic::write_pieces(&file, &pieces)
                .with_context(|| format!("cannot write {}", file.display()))?,
            None => print(|out| atomic::fill(out, &pieces))?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

#[derive(Args, Clone, Default)]
#[command(group = ArgGroup::new("asks_a_server").args(["live", "context", "kubeconfig"]).multiple(true).conflicts_with("nodes"))]
pub struct LiveArgs {
    /// Ask the cluster itself, as `afflint snapshot` does, or the contexts that the config names; --context and --kubeconfig imply it
    #[arg(long)]
    live: bool,
    #[command(flatten)]
    pub target: Target,
    /// The config says which contexts to ask.
    #[arg(skip)]
    is_left_to_config: bool,
}

impl LiveArgs {
    /// Whether they name the cluster to ask.
    pub fn is_wanted(&self) -> bool {
        self.is_allowed() && !self.is_left_to_config
    }

    pub fn leave_to_config(&mut self) {
        self.is_left_to_config = self.target.context.is_none();
    }

    pub fn is_allowed(&self) -> bool {
        self.live || self.target.context.is_some() || self.target.kubeconfig.is_some()
    }

    pub fn load(&self, cluster: Cluster) -> Result<Cluster> {
        live::load(&self.target, cluster).map(with_warnings_said)
    }
}

fn with_warnings_said<T>(Fetched { value, warnings }: Fetched<T>) -> T {
    for warning in warnings {
        say(&format!("warning: {warning}"));
    }
    value
}
