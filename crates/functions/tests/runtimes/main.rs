//! Tests of the crate's public API, in one binary.
#![cfg(test)]

mod awaiting;
mod chart_text;
mod charts;
mod helm;
mod kubectl;
mod limits;
mod local;
mod names;
mod output;
mod read;
mod support;
mod template;
mod text;
