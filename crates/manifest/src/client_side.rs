//! Writing a chart's object as Helm 3 does, when the server refuses to apply it.
//!
//! Server-side apply refuses a field that the kind does not have, and a list with the same key twice. Helm 3 creates and
//! patches instead, which drops the field and keeps both items, so many running releases have such objects.

use rondo_api::keys;
use rondo_objects::json;
use rondo_objects::rejection::Rejection;
use rondo_objects::words::shorten;
use serde_json::Value;

use crate::marks::{self, Owner};

const MAX_CAUSE: usize = 200;

/// `body` with the mark that says why it is not applied, if that is what follows from the `rejection` of an apply.
pub fn body_after(rejection: &Rejection, body: &Value, live: Option<&Value>, owner: &Owner) -> Option<Value> {
    if !owner.is_chart() {
        return None;
    }
    let complaint = rejection.schema_error()?;

    // If a manifest has several mistakes, the server names one at random. The recorded one is kept, or each comparison
    // would find the annotation changed.
    let cause = match live
        .filter(|live| marks::has_same_hash(live, body))
        .map(|live| marks::annotation(live, keys::CLIENT_SIDE))
    {
        None | Some("") => shorten(&Vec::from_iter(complaint.split_whitespace()).join(" "), MAX_CAUSE),
        Some(recorded) => recorded.into(),
    };
    let mut body = body.clone();
    json::combine(&mut body, serde_json::json!({"metadata": {"annotations": {keys::CLIENT_SIDE: cause}}}));
    Some(body)
}

/// The warning for a live object that was written in this way.
pub fn warning(live: &Value) -> Option<String> {
    match marks::annotation(live, keys::CLIENT_SIDE) {
        "" => None,
        cause => Some(format!("its manifest has a mistake, so it is written as Helm 3 would write it: {cause}")),
    }
}
