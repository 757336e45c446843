//! Tests of the built binary, one module a topic.
#![cfg(test)]

mod common;
mod conformance;
mod pages;
mod project;
mod proofs;
mod validation;
