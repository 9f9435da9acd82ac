//! Tests of the crate's public API, in one binary.
#![cfg(test)]

mod kubectl;
mod manifests;
