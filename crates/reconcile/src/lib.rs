//! Applies, prunes and repairs one Composition's objects, and holds the gate for deletions.
//!
//! Start at [`reconciler`], which does all that the applier does for one message. It has [`execute`] make the requests
//! about the objects, and that follows the decisions in [`plan`]. Nothing is deleted without a permit from [`gate`].
//! Only `reconciler` and `execute` do I/O.
//!
//! This crate is internal to Rondo, and its interface may change in any release.

pub mod cascade;
pub mod deletion;
pub mod execute;
pub mod gate;
pub mod hooks;
pub mod hub;
pub mod order;
pub mod plan;
pub mod reach;
pub mod reconciler;
pub mod stranded_pods;
