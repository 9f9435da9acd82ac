//! Annotations, parsed once into types.
//!
//! - [`Rules`] belong to one object: its order, its readiness checks and its overrides.
//! - [`Modes`] say how an object is written and deleted. An object takes them from its Composition unless it has its
//!   own, and overrides can change them.
//! - [`PruneLimit`] belongs to the Composition.

mod duration;
mod known;
mod limit;
mod malformed;
mod modes;
mod rules;

pub use duration::parse_duration;
pub use known::check_keys;
pub use limit::PruneLimit;
pub use malformed::{Malformed, ValueError};
pub use modes::{Deletion, Drift, Intervals, Modes, Write};
use rondo_api::{Composition, keys};
use rondo_objects::{identity, meta};
pub use rules::{CHART_CRDS, Group, Rules};
use serde_json::Value;

/// Checks a Composition's annotations, and returns the prune limit of its current synthesis.
pub fn of_composition(composition: &Composition, default: PruneLimit) -> Result<PruneLimit, Malformed> {
    check_annotations(&meta::cel_view(composition))?;
    imported_revision(composition)?;
    PruneLimit::of(&composition.metadata, identity::current_uuid(composition), default)
}

/// The revision of the release that a Composition says it takes over.
pub fn imported_revision(composition: &Composition) -> Result<Option<i64>, Malformed> {
    let Some(text) = meta::annotation(&composition.metadata, keys::IMPORTED_REVISION) else { return Ok(None) };
    match text.parse::<i32>() {
        Ok(revision) if revision > 0 => Ok(Some(revision.into())),
        _ => Err(Malformed::new(keys::IMPORTED_REVISION, text, ValueError::Expected("a whole number from 1"))),
    }
}

/// Checks the annotations of a manifest, an instance or a Composition that govern how its objects are treated.
pub fn check_annotations(object: &Value) -> Result<(), Malformed> {
    check_keys(object)?;
    Modes::parse(object, &Value::Null)?;
    Ok(())
}
