//! The traces that Eno has left on the objects that it applied.

use rondo_objects::fields;
use rondo_objects::json::members;
use serde_json::Value;

/// Whether Eno writes under this field manager.
pub(crate) fn is_manager(manager: &str) -> bool {
    matches!(manager, "eno" | "eno-reconciler")
}

/// The keys of a Secret that Eno applied as `stringData`, by its entry in `managedFields`.
///
/// The server moves those keys to `data`, where they have no owner. So no apply ever removes them.
pub(crate) fn string_data_keys(entry: &Value) -> impl Iterator<Item = &str> {
    members(&entry["fieldsV1"]["f:stringData"]).filter_map(|(step, _)| step.strip_prefix("f:"))
}

/// Whether `manager` applied this key of a Secret as `stringData`, which only Eno did.
pub(crate) fn applied_as_string_data(entries: &[Value], manager: &str, key: &str) -> bool {
    fields::holds(entries, manager, &["stringData", key])
}
