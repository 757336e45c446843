//! Tests of the built binary, one module a topic.
#![cfg(test)]

mod common;
mod conformance;
mod fix;
mod inputs;
mod pages;
mod project;
mod proofs;
mod repository;
mod validation;
