//! afflint tells you before you merge whether your Kubernetes workloads will schedule.
//!
//! The stable interface is the command line and its JSON output; the library exposes only [`run`].

mod atomic;
mod cli;
mod cluster;
mod config;
mod diagnostic;
mod engine;
mod fix;
#[cfg(test)]
mod fixture;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod git;
mod grouping;
mod id;
mod interrupt;
mod lint;
#[cfg(feature = "live")]
mod live;
mod model;

mod outcome;
mod paths;
mod policy;
mod project;
mod proof;
mod render;
mod report;
mod scheduler;
mod simulation;
mod source;
mod text;
#[cfg(feature = "live")]
mod webhook;

/// Runs the command line with the arguments of the process and returns its exit code.
pub fn run() -> std::process::ExitCode {
    cli::run()
}
