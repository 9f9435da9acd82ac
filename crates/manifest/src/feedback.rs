//! A view of a live object, from the single values that the agent reports of it.

use rondo_api::keys;
use rondo_objects::identity::text;
use rondo_objects::json::combine;
use serde_json::{Value, json};

use crate::readiness::health;

const SCALER: &str = "scaler";

/// A value's name says where it belongs: `status/replicas`, `annotation/KEY`, or a condition's `Ready/status`.
fn path(name: &str) -> Value {
    let path = match name.split_once('/').unwrap_or_default() {
        ("annotation", key) => format!(".metadata.annotations.{}", key.replace('.', "\\.")),
        ("metadata" | "spec" | "status", _) => format!(".{}", name.replace('/', ".")),
        (condition, field) => format!(".status.conditions[?(@.type==\"{condition}\")].{field}"),
    };
    json!({"name": name, "path": path})
}

/// The `jsonPaths` that give all that the health rules read of such an object.
pub fn for_health(manifest: &Value) -> Vec<Value> {
    let (fields, conditions) = health::reads(manifest);
    let conditions = conditions.flat_map(|kind| ["status", "reason", "message"].map(|field| format!("{kind}/{field}")));
    let mark = format!("annotation/{}", keys::HASH);
    fields.map(String::from).chain(conditions).chain([mark]).map(|name| path(&name)).collect()
}

/// The `jsonPath` of whoever has set the replicas through the `scale` subresource.
pub fn scaler() -> Value {
    json!({"name": SCALER, "path": r#".metadata.managedFields[?(@.subresource=="scale")].manager"#})
}

fn values(report: &Value) -> impl Iterator<Item = (&str, &Value)> {
    report["statusFeedback"]["values"].as_array().into_iter().flatten().filter_map(|value| {
        let found = ["integer", "string", "boolean"].iter().find_map(|kind| value["fieldValue"].get(kind))?;
        Some((text(value, "/name"), found))
    })
}

/// The field manager that has scaled the object, by the agent's report.
pub fn scaled_by(report: &Value) -> Option<&str> {
    values(report).find(|(name, _)| *name == SCALER)?.1.as_str()
}

/// As much of the live object as a report has. `None` until the agent has read it for its health.
pub fn view(manifest: &Value, report: &Value) -> Option<Value> {
    let mut object = json!({"apiVersion": manifest["apiVersion"], "kind": manifest["kind"]});
    let mut conditions = json!({});
    for (name, value) in values(report) {
        match name.split_once('/').unwrap_or_default() {
            ("annotation", key) => combine(&mut object, json!({"metadata": {"annotations": {key: value}}})),
            ("metadata" | "spec" | "status", _) => rondo_objects::json::set(&mut object, name, value.clone()),
            (kind, field) => combine(&mut conditions, json!({kind: {"type": kind, field: value}})),
        }
    }
    let conditions = Vec::from_iter(conditions.as_object().into_iter().flat_map(|all| all.values()));
    combine(&mut object, json!({"status": {"conditions": conditions}}));
    object["metadata"]["uid"].is_string().then_some(object)
}

/// What the agent would report of an object.
#[cfg(test)]
pub(crate) fn report(object: &Value) -> Value {
    let value = |path: Value| {
        let name = text(&path, "/name");
        let found = match name.split_once('/')? {
            ("annotation", key) => object["metadata"]["annotations"].get(key)?,
            ("metadata", "uid") => &json!("uid"),
            ("metadata" | "spec" | "status", _) => object.pointer(&format!("/{name}"))?,
            (kind, field) => {
                object["status"]["conditions"].as_array()?.iter().find(|c| c["type"] == kind)?.get(field)?
            }
        };
        Some(json!({"name": name, "fieldValue": {"string": found}}))
    };
    json!({"statusFeedback": {"values": Vec::from_iter(for_health(object).into_iter().filter_map(value))}})
}
