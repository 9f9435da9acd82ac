//! Refuses an output that later stages could not hold, before anything in it is parsed or copied.

use std::collections::HashSet;

use rondo_api::keys;
use rondo_objects::identity::{is_patch, text};
use rondo_objects::size;
use serde_json::Value;

use super::Invalid;
use crate::codec::MAX_UNPACKED;

/// An API server takes requests of 3 MiB; a copied object may bring a status and managed fields on top.
const MAX_OBJECT: usize = 8 << 20;
/// What an API server allows for all annotations. It never sees these, which are taken off before.
const MAX_OWN_EXPRESSIONS: usize = 256 << 10;
/// An applier holds them all parsed, at many times their size.
const MAX_EXPRESSIONS: usize = 16 << 20;
/// Each is listed in the status, and watched.
const MAX_KINDS: usize = 1000;

pub(super) fn check(items: &[Value]) -> Result<(), Invalid> {
    let (mut bytes, mut expressions, mut kinds) = (0, 0, HashSet::new());
    for (index, item) in items.iter().enumerate() {
        let refuse = |problem: String| Invalid::of(&[index], format!("object {} of the output {problem}", index + 1));
        bytes += size::within(MAX_OBJECT, item)
            .ok_or_else(|| refuse(format!("is larger than the limit of {} MiB", MAX_OBJECT >> 20)))?;
        let own = expression_bytes(item);
        if own > MAX_OWN_EXPRESSIONS {
            let limit = MAX_OWN_EXPRESSIONS >> 10;
            return Err(refuse(format!("has more readiness checks and overrides than the limit of {limit} KiB")));
        }
        expressions += own;
        let typed = if is_patch(item) { &item["patch"] } else { item };
        kinds.insert((text(typed, "/apiVersion"), text(typed, "/kind")));

        let excess = if bytes > MAX_UNPACKED {
            format!("is larger as JSON than the limit of {} MiB", MAX_UNPACKED >> 20)
        } else if expressions > MAX_EXPRESSIONS {
            format!("has more readiness checks and overrides than the limit of {} MiB", MAX_EXPRESSIONS >> 20)
        } else if kinds.len() > MAX_KINDS {
            format!("has more kinds than the limit of {MAX_KINDS}")
        } else {
            continue;
        };
        return Err(Invalid::of(&[], format!("the output {excess}")));
    }
    Ok(())
}

fn expression_bytes(item: &Value) -> usize {
    let annotations = item["metadata"]["annotations"].as_object().into_iter().flatten();
    let parsed = |key: &str| key == keys::OVERRIDES || key.starts_with(keys::READINESS) && key != keys::READINESS_GROUP;
    annotations.filter(|(key, _)| parsed(key)).map(|(key, value)| key.len() + value.as_str().map_or(0, str::len)).sum()
}
