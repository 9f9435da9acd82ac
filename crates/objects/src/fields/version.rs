//! Moving ownership to another API version.
//!
//! The server judges each entry in the version that it names. That fails once the object has a field which that
//! version lacks, and the entry is dropped once that version is gone.

use serde_json::Value;

use super::entry::text;
use super::set::FieldSet;

/// The entries as if all had been written in `api_version`, or `None` if they were.
pub fn move_to_version(entries: &[Value], api_version: &str) -> Option<Vec<Value>> {
    let mut moved: Vec<Value> = Vec::new();
    for entry in entries.iter().filter(|entry| entry.is_object()) {
        // A manager has an entry for each version in which it has updated, and of equals the server keeps one.
        let same =
            |other: &&mut Value| ["manager", "operation", "subresource"].iter().all(|key| other[key] == entry[key]);
        match moved.iter_mut().find(same) {
            Some(other) => {
                other["fieldsV1"] = [&*other, entry].map(FieldSet::of).into_iter().collect::<FieldSet>().to_json()
            }
            None => moved.push(entry.clone()),
        }
    }
    moved.iter_mut().for_each(|entry| entry["apiVersion"] = api_version.into());
    entries.iter().any(|entry| text(entry, "apiVersion") != api_version).then_some(moved)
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
