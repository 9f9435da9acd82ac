//! The documents that tell a client which kinds there are.

use serde_json::{Value, json};

use crate::kinds::{Kind, Scope};
use crate::refusal::Refusal;

/// The document at a path such as `/apis`, `/apis/apps` or `/apis/apps/v1`.
pub(crate) fn document(kinds: &[Kind], path: &str) -> Result<Value, Refusal> {
    let found = match path.trim_start_matches('/').split_once('/') {
        None if path == "/version" => Some(json!({"gitVersion": "v1.34.0"})),
        None if path == "/apis" => Some(all_groups(kinds)),
        None => None,
        Some(("apis", name)) if !name.contains('/') => group(kinds, name),
        Some((_, api_version)) => resources(kinds, api_version),
    };
    found.ok_or_else(Refusal::no_such_path)
}

fn all_groups(kinds: &[Kind]) -> Value {
    let mut names: Vec<&str> = kinds.iter().map(Kind::group).filter(|name| !name.is_empty()).collect();
    names.sort_unstable();
    names.dedup();

    let groups: Vec<Value> = names.into_iter().filter_map(|name| group(kinds, name)).collect();
    json!({"groups": groups})
}

fn group(kinds: &[Kind], name: &str) -> Option<Value> {
    let mut versions = Vec::new();
    for kind in kinds.iter().filter(|kind| kind.group() == name) {
        let version = json!({"groupVersion": kind.api_version});
        if !versions.contains(&version) {
            versions.push(version);
        }
    }
    if versions.is_empty() { None } else { Some(json!({"name": name, "versions": versions})) }
}

fn resources(kinds: &[Kind], api_version: &str) -> Option<Value> {
    let describe = |kind: &Kind| {
        json!({
            "name": kind.plural,
            "kind": kind.name,
            "namespaced": kind.scope == Scope::Namespaced,
            "verbs": ["create", "delete", "get", "list", "patch", "update", "watch"],
        })
    };
    let resources: Vec<Value> = kinds.iter().filter(|kind| kind.api_version == api_version).map(describe).collect();
    if resources.is_empty() { None } else { Some(json!({"groupVersion": api_version, "resources": resources})) }
}
