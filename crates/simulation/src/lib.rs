//! Runs Rondo's real stages over model clusters, on one thread and a paused clock.
//!
//! The watcher's state machine, the slicer's commit and the whole of the applier are the product's own code. The bus,
//! the function and the thin actors around them are stand-ins. A [`Simulation`] advances one move at a time: it serves
//! one request, delivers one event of a watch, or hands one message to a worker. All that happens goes into a journal.
//!
//! Two kinds of tests use it. [`story`] is for a test of one behaviour, which reads as given, when, then. The random
//! histories in `tests/simulation` let dice choose the moves and the faults, and check the journal.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "this is test code, and fails by panicking")]

mod bus;
mod clock;
mod clusters;
mod dice;
mod function;
mod journal;
mod moves;
pub mod objects;
mod process;
mod simulation;
mod stages;
pub mod story;
mod watcher;
mod workers;

pub use clusters::{Clusters, NAMESPACE, PERSON, Site};
pub use dice::{Fault, Turbulence};
pub use function::Function;
pub use journal::{Actor, Record, Request, Stage};
pub use process::{Options, sealing_keys};
pub use simulation::Simulation;
