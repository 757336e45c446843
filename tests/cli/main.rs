//! Tests of the built binary, one module a topic.
#![cfg(test)]

mod admission;
mod adoption;
mod assumptions;
mod autoscaler;
mod base;
mod baseline;
mod cases;
mod changes;
mod commands;
mod common;
mod config;
mod conformance;
mod docs;
mod drains;
mod evictions;
mod explain;
mod fix;
mod fix_rendered;
mod gate;
mod gitops;
mod human;
mod immutable;
mod inputs;
mod kinds;
mod layers;
mod node_groups;
mod outputs;
mod pages;
mod pending;
mod plan;
mod policies;
mod pool_edits;
mod pools;
mod project;
mod proofs;
mod refusals;
mod remedies;
mod report;
mod repository;
mod resize;
mod secrets;
mod slips;
mod snapshots;
#[cfg(unix)]
mod trust;
mod validation;
#[cfg(feature = "live")]
mod webhook;
mod what_if;
