//! The keys by which `spec.patches` merges lists are those of Kubernetes' OpenAPI documents.
//!
//! With `RONDO_UPDATE` set, the test writes the extract anew from the API server that it runs against.

use std::process::Command;

use rondo_devcluster::Program;
use rondo_objects::builtin;
use rondo_objects::json::{items, members, text};
use serde_json::Map;

use crate::support::*;

const EXTRACT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/crates/objects/src/strategic/schema.json");

/// The schemas of all built-in types, by name.
struct Schemas(Map<String, Value>);

impl Schemas {
    fn of_server(get: impl Fn(&str) -> Value) -> Self {
        let mut schemas = Map::new();
        for (path, _) in members(&get("/openapi/v3")["paths"]) {
            let is_built_in = match Vec::from_iter(path.split('/'))[..] {
                ["api", _] => true,
                ["apis", group, _] => builtin::has_group(group),
                _ => false,
            };
            if is_built_in {
                schemas.append(get(&format!("/openapi/v3/{path}"))["components"]["schemas"].as_object_mut().unwrap());
            }
        }
        Self(schemas)
    }

    fn extract(&self) -> Value {
        let mut kinds = Map::new();
        let mut types = Map::new();
        for (name, schema) in &self.0 {
            if let [kind] = items(&schema["x-kubernetes-group-version-kind"])
                && self.describe(name, &mut types)
            {
                kinds.insert(format!("{}/{}", text(kind, "/group"), text(kind, "/kind")), json!({"type": name}));
            }
        }
        json!({"kinds": kinds, "types": types})
    }

    /// Adds a type to `types` if it leads to a list that is merged, and returns whether it does.
    fn describe(&self, name: &str, types: &mut Map<String, Value>) -> bool {
        let mut fields = Map::new();
        // Rondo applies no status.
        for (field, schema) in members(&self.0[name]["properties"]).filter(|(field, _)| *field != "status") {
            let is_merged = text(schema, "/x-kubernetes-patch-strategy").contains("merge");
            let is_replaced_whole = schema["type"] == "array" && !is_merged;
            let inner = type_of(schema).filter(|_| !is_replaced_whole);

            let mut described = json!({});
            if let Some(inner) = inner
                && self.describe(inner, types)
            {
                described["type"] = inner.into();
            }
            if is_merged && schema["type"] == "array" {
                described["keys"] = self.keys(schema);
            }
            if described != json!({}) {
                fields.insert(field.clone(), described);
            }
        }
        if fields.is_empty() {
            return false;
        }
        types.insert(name.into(), fields.into());
        true
    }

    /// The keys of a list, each with its default.
    fn keys(&self, list: &Value) -> Value {
        let names = match (&list["x-kubernetes-list-map-keys"], &list["x-kubernetes-patch-merge-key"]) {
            (Value::Array(several), _) => several.clone(),
            (_, Value::Null) => Vec::new(),
            (_, one) => vec![one.clone()],
        };
        let with_default = |name: &Value| {
            let name = text(name, "");
            let default = text(&self.0[type_of(list).unwrap()]["properties"][name], "/default");
            (name.to_owned(), if default.is_empty() { Value::Null } else { default.into() })
        };
        names.iter().map(with_default).collect()
    }
}

/// The name of the type of a field, or of its items.
fn type_of(schema: &Value) -> Option<&str> {
    let schema = schema.get("items").unwrap_or(schema);
    schema.pointer("/allOf/0").unwrap_or(schema)["$ref"].as_str()?.rsplit('/').next()
}

/// One line for each kind and each type.
fn printed(extract: &Value) -> String {
    let section = |name: &str| {
        let lines = Vec::from_iter(members(&extract[name]).map(|(key, value)| format!("    {key:?}: {value}")));
        format!("  {name:?}: {{\n{}\n  }}", lines.join(",\n"))
    };
    format!("{{\n  \"kubernetes\": {},\n{},\n{}\n}}\n", extract["kubernetes"], section("kinds"), section("types"))
}

#[test]
fn the_extract_agrees_with_the_api_server() {
    let kubectl = Program::Kubectl.locate(&|line| eprintln!("{line}")).unwrap();
    let get = |path: &str| -> Value {
        let mut command = Command::new(&kubectl);
        let output = command.env("KUBECONFIG", remote_plane().kubeconfig()).args(["get", "--raw", path]).output();
        serde_json::from_slice(&output.unwrap().stdout).unwrap()
    };
    let version = get("/version");
    let version = format!("{}.{}", text(&version, "/major"), text(&version, "/minor"));
    let mut served = Schemas::of_server(get).extract();
    served["kubernetes"] = version.into();
    if std::env::var_os("RONDO_UPDATE").is_some() {
        std::fs::write(EXTRACT, printed(&served)).unwrap();
    }

    let recorded: Value = serde_json::from_str(&std::fs::read_to_string(EXTRACT).unwrap()).unwrap();
    if recorded["kubernetes"] == served["kubernetes"] {
        return assert_eq!(printed(&recorded), printed(&served));
    }
    // Another release of Kubernetes has other fields, but those that both have must agree.
    let mut compared = 0;
    for (name, fields) in members(&served["types"]) {
        for (field, described) in members(fields) {
            if let Some(known) = recorded["types"][name].get(field) {
                assert_eq!(known["keys"], described["keys"], "{name}.{field}");
                compared += 1;
            }
        }
    }
    assert!(compared > 50);
}
