//! Runs a Synthesizer's function: a template, a chart or a program.
//!
//! This crate is internal to Rondo, and its interface may change in any release.

pub mod chart;
mod error;
pub mod function;
pub mod helm;
mod invocation;
pub mod local;
mod memory;
mod offload;
mod output;
mod patches;
pub mod pod;
pub mod pods;
pub mod pool;
pub mod read;
pub mod template;

pub use error::Error;
pub use invocation::{Input, Invocation};
pub use output::{FunctionResult, Output};
pub use rondo_limits::{Share, limit_memory};
