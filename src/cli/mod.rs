//! The command line: one file a command, over shared arguments and one pipeline.

mod arguments;
mod base;
mod baseline;
mod check;
mod completions;
mod destinations;
mod explain;
mod fix;
mod grants;
mod invocation;
mod output;
mod overwrite;
mod pipeline;
mod progress;
mod rules;
#[cfg(feature = "live")]
mod snapshot;
mod steps;
mod trial;
mod users;
#[cfg(feature = "live")]
mod webhook;
mod what_if;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::text::printable;

const EXAMPLES: &str = "\
Examples:
  kubectl get nodes -o json > nodes.json
  afflint k8s --nodes nodes.json
  helm template . | afflint - --nodes nodes.json
  afflint explain k8s --nodes nodes.json --workload Deployment/web
  afflint what-if k8s --nodes nodes.json --lose-each topology.kubernetes.io/zone

Exit codes: 0 no finding at or above --fail-on; 1 findings; 2 the run could not be done.";

/// Tells you before you merge whether your Kubernetes workloads will schedule
#[derive(Parser)]
#[command(name = "afflint", version, args_conflicts_with_subcommands = true, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    check: check::Check,
}

#[derive(Subcommand)]
enum Command {
    /// Lint manifests; the same as with no command
    Check(check::Check),
    /// Show where replicas land, and why not elsewhere
    Explain(explain::Explain),
    /// Show what a change to the cluster would break
    WhatIf(what_if::WhatIf),
    /// List the rules, or print one rule's page
    Rules(rules::Rules),
    /// Write a small snapshot of the live cluster
    #[cfg(feature = "live")]
    Snapshot(snapshot::Snapshot),
    /// Serve a validating admission webhook
    #[cfg(feature = "live")]
    Webhook(webhook::Webhook),
    /// Print a completion script for a shell
    Completions(completions::Completions),
}

pub fn run() -> ExitCode {
    let cli = Cli::parse();
    // A program that calls the library may have built the pool already.
    rayon::ThreadPoolBuilder::new()
        .stack_size(crate::policy::STACK_BYTES)
        .build_global()
        .ok();
    let outcome = match cli.command.unwrap_or(Command::Check(cli.check)) {
        Command::Check(command) => command.run(),
        Command::Explain(command) => command.run(),
        Command::WhatIf(command) => command.run(),
        Command::Rules(command) => command.run(),
        #[cfg(feature = "live")]
        Command::Snapshot(command) => command.run(),
        #[cfg(feature = "live")]
        Command::Webhook(command) => command.run(),
        Command::Completions(command) => command.run(),
    };
    outcome.unwrap_or_else(|error| {
        say(&format!("error: {error:#}"));
        ExitCode::from(2)
    })
}

/// Writes lines to standard error. Unlike `eprintln`, it survives a closed pipe and tames users' text.
fn say(text: &str) {
    let lines: String = text
        .lines()
        .map(|line| format!("{}\n", printable(line)))
        .collect();
    io::stderr().write_all(lines.as_bytes()).ok();
}

/// Writes to standard output. A reader that has seen enough, such as `head`, is no failure.
fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<()> {
    let mut out = io::stdout().lock();
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            anyhow::bail!("cannot write to standard output: {error}")
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn the_arguments_are_consistent() {
        super::Cli::command().debug_assert();
    }
}
