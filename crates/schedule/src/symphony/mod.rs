//! Expands a Symphony into Compositions, one for each variation.
//!
//! A variation and its Composition are matched by their *slot*, which is derived from their Synthesizer reference.

mod foresee;
mod plan;
mod variation;

pub use self::foresee::{Foreseen, foresee};
pub use self::plan::{Action, plan, refused};

#[cfg(test)]
mod tests;
