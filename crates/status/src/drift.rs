//! Tells drift from an object's metadata alone, for when no applier looks at it, as while a Composition is suspended.

use rondo_api::{Live, keys};
use rondo_manifest::marks;
use rondo_manifest::policy::{Drift, Modes};
use rondo_objects::fields;
use rondo_objects::json::text;
use rondo_slices::entry::Entry;
use serde_json::Value;

const DELETED: &str = "it has been deleted";
const CHANGED: &str = "it has been changed";

/// How the applier left an object. It is `None` if a change to the object would not count as drift.
pub fn baseline<'a>(entry: &'a Entry, composition: &Value) -> Option<&'a Live> {
    let modes = Modes::parse(&entry.stored.head.get(), composition).ok()?;
    if !entry.wanted() || modes.hands_off() || modes.drift == Some(Drift::Ignore) {
        return None;
    }
    entry.stored.state.live.as_ref().filter(|live| !live.mark.is_empty())
}

/// Describes the drift that the applier has seen and has not repaired.
pub fn recorded(baseline: &Live) -> Option<String> {
    if !baseline.drifted {
        return None;
    }
    Some(if baseline.gone { DELETED } else { CHANGED }.into())
}

/// Describes how an object has drifted since its baseline, if it has. `live` is null if the object does not exist.
pub fn since(baseline: &Live, live: &Value, manager: &str) -> Option<String> {
    if live.is_null() {
        return if baseline.gone { None } else { Some(DELETED.into()) };
    }
    if text(live, "/metadata/uid") != baseline.uid {
        return Some("it has been deleted and created again".into());
    }

    let writes = marks::managed_fields(live).iter().filter(|write| write["subresource"] != "status");
    let (ours, others): (Vec<_>, Vec<_>) = writes.partition(|write| write["manager"] == manager);
    // If the caller names the wrong field manager, every object would seem to have lost all of its fields.
    let has_same_fields =
        ours.is_empty() || fields::fingerprint(marks::managed_fields(live), manager) == baseline.fields;
    if has_same_fields && marks::annotation(live, keys::HASH) == baseline.mark {
        return None;
    }

    match others.into_iter().max_by_key(|write| text(write, "/time")) {
        Some(last) => Some(format!("{CHANGED}, and was last written by {}", text(last, "/manager"))),
        None => Some(CHANGED.into()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_loss_of_the_object_or_of_our_fields_is_drift() {
        let write = |manager: &str, key: &str| json!({"manager": manager, "fieldsV1": {"f:data": {key: {}}}});
        let live = |uid: &str, writes: &[Value]| json!({"metadata": {"uid": uid, "managedFields": writes}});
        let fields = fields::fingerprint(&[write("eno", "f:a")], "eno");
        let baseline = Live { uid: "1".into(), fields, ..Default::default() };
        let drift = |live: Value, manager| since(&baseline, &live, manager).unwrap_or_default();

        assert_eq!(drift(live("1", &[write("eno", "f:a"), write("helm", "f:b")]), "eno"), "");
        assert_eq!(drift(live("1", &[write("eno", "f:a")]), "other"), "");
        assert!(drift(live("1", &[write("eno", "f:b"), write("kubectl", "f:a")]), "eno").ends_with("by kubectl"));
        let replaced =
            since(&Live { mark: "m".into(), ..baseline.clone() }, &live("1", &[write("kubectl", "f:a")]), "eno");
        assert!(replaced.is_some_and(|drift| drift.ends_with("by kubectl")));
        assert!(drift(live("2", &[]), "eno").ends_with("created again"));
        assert_eq!(drift(Value::Null, "eno"), "it has been deleted");
    }
}
