//! Tests of the crate's public API, in one binary.
#![cfg(test)]

mod awaiting;
mod chart_text;
mod charts;
mod kustomize;
mod local;
mod names;
mod output;
mod support;
mod template;
mod text;
