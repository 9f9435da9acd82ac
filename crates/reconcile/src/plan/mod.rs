//! The decisions of one reconcile. Nothing here makes a request: [`crate::execute`] does, and asks these modules what
//! to do next and what to record.
//!
//! A reconcile works on an `Inventory`: one *entry* for each object, Patch, list of hooks and tombstone in the slices.
//! The `Sequencer` names the entries that are next, each of them yields an `EntryOutcome`, and at the end the inventory
//! becomes a [`Report`]. A reconcile goes as far as it can without waiting, and keeps nothing. What it learns goes into
//! each entry's state, and the next reconcile starts from there.
//!
//! | Question | Module |
//! |---|---|
//! | Which entries are next? | `steps` |
//! | Does an object need a request at all, and what should it be? | `need`, `desired` |
//! | Is an object that was read created, updated, shared or left alone? | `settle` |
//! | What is recorded afterwards? | `applied`, `states` |
//! | What happens while an update waits for an earlier group? | `repair` |
//! | What is the gate told about an unwanted object? | `removal`, `prune_limit`, `orphans` |
//! | Does an unwanted object keep a desired one out? | `conflicts` |
//! | Do a Patch or hooks run? | `patch`, `hooks` |
//! | What goes into the ManifestWorks? | `delivery` |
//! | Is an object that has been ready down? | `monitoring` |
//! | What does the status say? | `conclusion`, [`health`] |

pub(crate) mod applied;
mod conclusion;
pub(crate) mod conflicts;
pub(crate) mod delivery;
pub(crate) mod desired;
pub(crate) mod eno;
mod fault;
pub mod health;
pub(crate) mod hooks;
mod inventory;
pub(crate) mod monitoring;
pub(crate) mod need;
pub(crate) mod orphans;
mod outcome;
mod part;
pub(crate) mod patch;
mod prune_limit;
pub(crate) mod removal;
pub(crate) mod repair;
mod report;
mod scope;
pub(crate) mod settle;
pub(crate) mod states;
pub(crate) mod steps;
mod task;
#[cfg(test)]
mod testing;

pub(crate) use conclusion::{Conclusion, still_applies};
pub use fault::Fault;
pub(crate) use inventory::{EntryRef, Inventory};
pub use outcome::{Action, Change, Drifted, View};
pub(crate) use outcome::{EntryOutcome, changed_fields};
pub use part::Part;
pub use report::Report;
pub use task::{Goal, Settings, Task};
