//! Questions about who owns what.

use std::cmp::Reverse;

use serde_json::{Map, Value};

use super::entry::{of_manager, text_field, without_status};
use super::set::{FieldSet, is_member, same_step};

/// Whether `manager` owns the field at `path` or something under it, in any operation.
pub fn holds(entries: &[Value], manager: &str, path: &[&str]) -> bool {
    of_manager(entries, manager).any(|entry| reaches(entry, path))
}

fn reaches(entry: &Value, path: &[&str]) -> bool {
    path.iter().fold(&entry["fieldsV1"], |node, name| &node[format!("f:{name}")]).is_object()
}

fn node<'a>(entry: &'a Value, steps: &[String]) -> Option<&'a Map<String, Value>> {
    let mut node = entry["fieldsV1"].as_object()?;
    for step in steps {
        let (_, child) = node.iter().find(|(known, _)| same_step(step, known))?;
        node = child.as_object()?;
    }
    Some(node)
}

/// Whether `manager` owns the very node at these steps of `fieldsV1`.
pub fn owns_exactly(entries: &[Value], manager: &str, steps: &[String]) -> bool {
    of_manager(entries, manager).any(|entry| node(entry, steps).is_some_and(is_member))
}

/// The managers that own the node at these steps of `fieldsV1`, or something under it.
pub fn holders<'a>(entries: &'a [Value], steps: &[String]) -> Vec<&'a str> {
    without_status(entries)
        .filter(|entry| node(entry, steps).is_some())
        .map(|entry| text_field(entry, "manager"))
        .collect()
}

/// The managers other than `manager`, each once, the latest writer first.
pub fn others<'a>(entries: &'a [Value], manager: &str) -> Vec<&'a str> {
    let mut entries: Vec<_> = without_status(entries).collect();
    // The server writes times in UTC and whole seconds, so they sort as text.
    entries.sort_by_key(|entry| Reverse(text_field(entry, "time")));
    let mut names = Vec::new();
    for name in entries.into_iter().map(|entry| text_field(entry, "manager")) {
        if name != manager && !name.is_empty() && !names.contains(&name) {
            names.push(name);
        }
    }
    names
}

/// The other managers that own fewer fields `after` than `before`, the latest writer first.
pub fn losers(before: &[Value], after: &[Value], manager: &str) -> Vec<String> {
    let owned = |entries, name| of_manager(entries, name).map(FieldSet::of).collect::<FieldSet>().len();
    let names = others(before, manager).into_iter();
    names.filter(|name| owned(after, name) < owned(before, name)).map(str::to_owned).collect()
}

/// The autoscaler that holds `spec.replicas` through the `scale` subresource, if any.
///
/// Scaling by hand is drift like any other edit, so people's tools do not count.
pub fn scaled_by(entries: &[Value]) -> Option<&str> {
    entries
        .iter()
        .filter(|entry| text_field(entry, "subresource") == "scale")
        .filter(|entry| reaches(entry, &["spec", "replicas"]))
        .map(|entry| text_field(entry, "manager"))
        .find(|manager| !is_hand_tool(manager))
}

/// Whether a field manager is a tool that people use by hand, such as kubectl or a dashboard.
///
/// A client that names no manager is recorded under its user agent, up to the first slash.
pub fn is_hand_tool(manager: &str) -> bool {
    // Browsers are `Mozilla`, and Lens is `node-fetch`.
    const NAMES: [&str; 9] =
        ["k9s", "oc", "mozilla", "node-fetch", "lens", "openlens", "freelens", "octant", "rancher"];
    let name = manager.to_ascii_lowercase();
    let name = name.trim_end_matches(".exe");
    NAMES.contains(&name)
        || ["kubectl", "headlamp"].iter().any(|prefix| name.starts_with(prefix))
        || name.contains("dashboard")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::entry::build::*;
    use super::*;

    fn on(day: u8, entry: Value) -> Value {
        with(entry, "time", &format!("2024-01-{day:02}T00:00:00Z"))
    }

    #[test]
    fn a_field_is_held_in_any_operation_but_not_through_status() {
        let mark = || json!({"f:metadata": {"f:labels": {".": {}, "f:rondo.dev/set": {}}}});
        let held = |entry| holds(&[entry], "eno", &["metadata", "labels", "rondo.dev/set"]);
        assert!(held(apply("eno", mark())));
        assert!(held(update("eno", mark())));
        assert!(!held(update("copier", mark())));
        assert!(!held(through("status", "eno", mark())));
        assert!(!held(apply("eno", json!({"f:metadata": {"f:labels": {}}}))));
        assert!(!held(json!("odd")));
    }

    #[test]
    fn others_come_newest_first_and_once() {
        let entries = [
            apply("undated", data(&["a"])),
            on(1, apply("helm", data(&["a"]))),
            on(2, update("kubectl-edit", data(&["b"]))),
            on(3, update("helm", data(&["c"]))),
            on(4, apply("eno", data(&["d"]))),
            on(5, through("status", "kubelet", json!({"f:status": {}}))),
        ];
        assert_eq!(others(&entries, "eno"), ["helm", "kubectl-edit", "undated"]);
    }

    #[test]
    fn losers_are_those_who_own_less() {
        let before = [
            on(1, update("shrunk", data(&["a", "b"]))),
            on(2, update("gone", data(&["c"]))),
            on(3, update("same", data(&["d"]))),
            on(4, apply("eno", data(&["x", "y", "z"]))),
        ];
        let after = [update("shrunk", data(&["a"])), apply("same", data(&["d"])), apply("eno", data(&["b", "c"]))];
        assert_eq!(losers(&before, &after, "eno"), ["gone", "shrunk"]);
    }

    #[test]
    fn only_a_program_that_uses_scale_is_an_autoscaler() {
        for name in ["kube-controller-manager", "keda", "ocean-autoscaler"] {
            assert_eq!(scaled_by(&[through("scale", name, replicas())]), Some(name));
        }
        for name in ["kubectl", "kubectl-scale", "k9s.exe", "Mozilla", "dashboard-api"] {
            assert_eq!(scaled_by(&[through("scale", name, replicas())]), None, "{name}");
        }
        assert_eq!(scaled_by(&[update("keda", replicas())]), None);
        assert_eq!(scaled_by(&[through("scale", "keda", json!({}))]), None);
    }
}
