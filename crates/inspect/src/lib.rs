//! What people are shown and can do, as data for both the terminal and the web page.
//!
//! - **Looking.** [`status`] describes one Composition, [`fleet`] all of them, [`rollout`] a Synthesizer, and
//!   [`pipeline`] Rondo's own four stages.
//! - **Acting.** [`actions`] plans and sends the writes behind commands and buttons, and [`approval`] those that decide
//!   about held deletions.
//! - **Helpers.** [`records`] reads Rondo's kinds with errors that suit a person, and [`text`] formats objects, diffs
//!   and times.
//!
//! This crate is internal to Rondo, and its interface may change in any release.

pub mod actions;
pub mod approval;
pub mod fleet;
pub mod inputs;
mod installation;
pub mod pipeline;
pub mod records;
pub mod rollout;
pub mod status;
pub mod text;
mod write;

pub use installation::Installation;
