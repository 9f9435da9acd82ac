//! Moving ownership to another API version.
//!
//! The server checks each entry in the version that it names. That fails once the object has a field which that
//! version lacks, and the entry is dropped once that version is gone.

use serde_json::Value;

use super::entry::text_field;
use super::set::FieldSet;

/// The entries as if all had been written in `api_version`, or `None` if they were.
pub fn move_to_version(entries: &[Value], api_version: &str) -> Option<Vec<Value>> {
    if entries.iter().all(|entry| text_field(entry, "apiVersion") == api_version) {
        return None;
    }

    // A manager has an entry for each version in which it has updated the object. Once they name the same version the
    // server would keep only one of them, so they are merged here.
    let mut moved: Vec<Value> = Vec::new();
    for entry in entries.iter().filter(|entry| entry.is_object()) {
        match moved.iter_mut().find(|earlier| has_same_writer(earlier, entry)) {
            Some(earlier) => {
                let mut fields = FieldSet::of(earlier);
                fields.merge(FieldSet::of(entry));
                earlier["fieldsV1"] = fields.to_json();
            }
            None => moved.push(entry.clone()),
        }
    }

    for entry in &mut moved {
        entry["apiVersion"] = api_version.into();
    }
    Some(moved)
}

fn has_same_writer(a: &Value, b: &Value) -> bool {
    ["manager", "operation", "subresource"].iter().all(|key| a[key] == b[key])
}

#[cfg(test)]
mod tests {
    use super::super::entry::build::*;
    use super::*;

    #[test]
    fn a_managers_entries_of_two_versions_become_one() {
        let old = |entry| with(entry, "apiVersion", "v1beta1");
        let entries =
            [old(apply("eno", data(&["a"]))), old(update("other", data(&["b"]))), update("other", data(&["c"]))];
        let moved = move_to_version(&entries, "v1").unwrap();
        assert_eq!(moved, [apply("eno", data(&["a"])), update("other", data(&["b", "c"]))]);
        assert_eq!(move_to_version(&moved, "v1"), None);
    }
}
