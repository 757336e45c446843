//! Tests of the built binary, one module a topic.
#![cfg(test)]

mod common;
mod conformance;
mod proofs;
