//! Serves the typed APIs that Synthesizers define.
//!
//! Two controllers share the [`ServedApis`], which is the cache of Rondo's CRDs and their instances:
//!
//! - [`Definitions`] keeps the CRD of each API, from its creation until its last instance has gone.
//! - [`instances`] keeps a Composition for each instance, and tells the instance how that stands.
//!
//! What a CRD or a Composition should contain is decided in `rondo_typed`.

mod claims;
mod definitions;
pub mod instances;
mod planning;
mod served;
mod status;
#[cfg(test)]
mod tests;

pub use self::definitions::Definitions;
pub use self::planning::{CrdPlanning, PlannedCrd};
pub use self::served::ServedApis;
pub use self::status::{has_refused_api, holds_back_revision};
