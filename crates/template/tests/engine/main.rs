//! Tests of the crate's public API, in one binary.
#![cfg(test)]

mod errors;
mod helm;
mod limits;
mod support;
