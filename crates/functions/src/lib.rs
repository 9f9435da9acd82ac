//! Runs a Synthesizer's function: a template, a chart or a program.
//!
//! Start at [`synthesize`]. It picks the function for the Synthesizer's [`Runtime`], runs it through the trait in
//! [`function`], and checks what comes back.
//!
//! | Module | Holds |
//! |---|---|
//! | [`inputs`], [`snapshots`], [`generated`] | what is read before a function runs |
//! | `synthesis` | the steps that are the same for every function |
//! | `lookup` | the resolver that answers the lookups of every function |
//! | [`template`], [`chart`], [`program`] | the three kinds of function |
//! | `process` | child processes, for `helm` and for local programs |
//!
//! This crate is internal to Rondo, and its interface may change in any release.

pub mod chart;
mod error;
pub mod function;
pub mod generated;
pub mod inputs;
mod invocation;
mod lookup;
mod offload;
mod output;
mod patches;
mod problem;
mod process;
pub mod program;
mod runtime;
pub mod snapshots;
mod synthesis;
pub mod template;
mod template_function;

pub use rondo_limits::{Share, limit_memory};

pub use self::error::Error;
pub use self::invocation::{Input, Invocation};
pub use self::lookup::{Clusters, Files};
pub use self::output::{Output, warning};
pub use self::problem::Problem;
pub use self::runtime::{Runtime, Runtimes};
pub use self::synthesis::{BUILT_IN_NAMESPACES, RunInputs, synthesize};
