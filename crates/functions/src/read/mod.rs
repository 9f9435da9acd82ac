//! Reads manifests the way kubectl does.

// MIGRATE: callers should use rondo_yaml, and this module should go.
pub use rondo_yaml::{Located, ReadError, objects};

/// The first object of a file as JSON text; empty if it has none.
// MIGRATE: callers should use rondo_yaml::first_as_json, whose error is a ReadError.
pub fn first_as_json(bytes: &[u8]) -> Result<String, String> {
    rondo_yaml::first_as_json(bytes).map_err(|error| error.to_string())
}
