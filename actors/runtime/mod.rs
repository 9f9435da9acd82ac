//! What the four actors have in common.

pub mod context;
mod output;
mod report;
pub mod supervisor;
pub mod worker;
