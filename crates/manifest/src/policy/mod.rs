//! Annotations, parsed once into types.

mod known;
mod limit;
mod modes;
mod rules;

use std::time::Duration;

pub use known::check_keys;
pub use limit::PruneLimit;
pub use modes::{Deletion, Drift, Intervals, Modes, Write};
use rondo_api::Composition;
use rondo_objects::{identity, meta};
pub use rules::{CHART_CRDS, Group, Rules};

/// An annotation whose value makes no sense.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("annotation {key} is {value}: {problem}")]
pub struct Malformed {
    key: String,
    value: String,
    problem: String,
}

impl Malformed {
    fn new(key: &str, value: &str, problem: impl ToString) -> Self {
        Self { key: key.into(), value: format!("{value:?}"), problem: problem.to_string() }
    }

    /// The JSON pointer of the annotation.
    pub fn pointer(&self) -> String {
        format!("/metadata/annotations/{}", self.key.replace('/', "~1"))
    }
}

/// Checks a Composition's annotations, and returns the prune limit of its current synthesis.
pub fn of_composition(composition: &Composition, default: PruneLimit) -> Result<PruneLimit, Malformed> {
    check_annotations(&meta::cel_view(composition))?;
    PruneLimit::of(&composition.metadata, identity::current_uuid(composition), default)
}

/// Checks the annotations of a manifest, an instance or a Composition that govern how its objects are treated.
pub fn check_annotations(object: &serde_json::Value) -> Result<(), Malformed> {
    check_keys(object)?;
    Modes::parse(object, &serde_json::Value::Null).map(drop)
}

/// A non-negative duration in Go's syntax, such as `90s` or `1h30m`.
pub fn duration(text: &str) -> Result<Duration, String> {
    match text.parse::<kube_core::Duration>() {
        Ok(parsed) if !parsed.is_negative() && !text.is_empty() => Ok(parsed.into()),
        _ => Err("expected a duration such as 90s or 1h30m".into()),
    }
}
