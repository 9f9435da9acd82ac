//! Refuses an output that later stages could not hold, before anything in it is parsed or copied.

use std::collections::HashSet;

use rondo_api::keys;
use rondo_objects::identity::is_patch;
use rondo_objects::json::text;
use rondo_objects::size;
use serde_json::Value;

use super::Invalid;
use crate::codec::MAX_UNPACKED;

/// An API server takes requests of 3 MiB, and a copied object may bring a status and managed fields on top.
const MAX_OBJECT: usize = 8 << 20;
/// The limit for one object's readiness checks and overrides. It is the API server's limit for all annotations, which
/// the server cannot enforce here, since these annotations are removed before the object is applied.
const MAX_OBJECT_EXPRESSIONS: usize = 256 << 10;
/// The limit for those of the whole output. An applier holds them all parsed, at many times their size.
const MAX_OUTPUT_EXPRESSIONS: usize = 16 << 20;
/// Each kind is listed in the Composition's status, and is watched.
const MAX_KINDS: usize = 1000;

/// Checks each object, and the output as a whole, against the limits on size.
pub(super) fn check(items: &[Value]) -> Result<(), Invalid> {
    let mut total_bytes = 0;
    let mut total_expression_bytes = 0;
    let mut kinds = HashSet::new();
    for (index, item) in items.iter().enumerate() {
        let refuse_object = |problem: String| Err(Invalid::at(index, problem));
        let Some(bytes) = size::within(MAX_OBJECT, item) else {
            return refuse_object(format!("is larger than the limit of {} MiB", MAX_OBJECT >> 20));
        };
        let expression_bytes = expression_bytes(item);
        if expression_bytes > MAX_OBJECT_EXPRESSIONS {
            let limit = MAX_OBJECT_EXPRESSIONS >> 10;
            return refuse_object(format!("has more readiness checks and overrides than the limit of {limit} KiB"));
        }

        total_bytes += bytes;
        total_expression_bytes += expression_bytes;
        let typed = if is_patch(item) { &item["patch"] } else { item };
        kinds.insert((text(typed, "/apiVersion"), text(typed, "/kind")));

        let refuse_output = |problem: String| Err(Invalid::of(&[], format!("the output {problem}")));
        if total_bytes > MAX_UNPACKED {
            return refuse_output(format!("is larger as JSON than the limit of {} MiB", MAX_UNPACKED >> 20));
        }
        if total_expression_bytes > MAX_OUTPUT_EXPRESSIONS {
            let limit = MAX_OUTPUT_EXPRESSIONS >> 20;
            return refuse_output(format!("has more readiness checks and overrides than the limit of {limit} MiB"));
        }
        if kinds.len() > MAX_KINDS {
            return refuse_output(format!("has more kinds than the limit of {MAX_KINDS}"));
        }
    }
    Ok(())
}

/// The size of an object's readiness checks and overrides.
fn expression_bytes(item: &Value) -> usize {
    let annotations = item["metadata"]["annotations"].as_object().into_iter().flatten();
    annotations
        .filter(|(key, _)| holds_expressions(key))
        .map(|(key, value)| key.len() + value.as_str().map_or(0, str::len))
        .sum()
}

fn holds_expressions(annotation: &str) -> bool {
    let is_readiness_check = annotation.starts_with(keys::READINESS) && annotation != keys::READINESS_GROUP;
    is_readiness_check || annotation == keys::OVERRIDES
}
