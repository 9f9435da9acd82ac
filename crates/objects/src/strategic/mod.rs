//! Strategic merge patches, as Kustomize applies them.

mod schema;

use serde_json::{Map, Value, json};

use self::schema::Field;
use crate::identity::subject;

/// The key under which a patch gives an instruction: `merge`, `replace` or `delete`.
const DIRECTIVE: &str = "$patch";

/// Patches an object, whose kind and name stay as they are. In a custom resource every list is replaced whole.
pub fn patch(object: &mut Value, patch: &Value) {
    let metadata = json!({"name": object["metadata"]["name"], "namespace": object["metadata"]["namespace"]});
    let identity = json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "metadata": metadata});

    merge(object, patch, Field::of_kind(&subject(object, "").kind));
    json_patch::merge(object, &identity);
}

/// Patches `value`. `field` is what the schema says of it, if anything.
fn merge(value: &mut Value, patch: &Value, field: Option<&Field>) {
    match patch {
        Value::Object(changes) => {
            if !value.is_object() || patch[DIRECTIVE] == "replace" {
                *value = Value::Object(Map::new());
            }
            if let Value::Object(members) = value {
                merge_map(members, changes, field);
            }
        }
        Value::Array(changes) => merge_list(value, changes, field),
        // Kustomize keeps the quotes of the old value, which a string such as "1" must have had.
        Value::Number(_) | Value::Bool(_) if needs_quotes(value) => *value = patch.to_string().into(),
        scalar => value.clone_from(scalar),
    }
}

fn merge_map(members: &mut Map<String, Value>, changes: &Map<String, Value>, field: Option<&Field>) {
    for (name, change) in changes.iter().filter(|(name, _)| *name != DIRECTIVE) {
        if change.is_null() || is_deletion(change) || list_directive(change) == Some("delete") {
            members.remove(name);
        } else {
            merge(members.entry(name).or_insert(Value::Null), change, field.and_then(|field| field.child(name)));
        }
    }
}

fn merge_list(value: &mut Value, patch: &[Value], field: Option<&Field>) {
    let changes = patch.iter().filter(|change| bare_directive(change).is_none());
    let Some(keys) = field.and_then(|field| field.keys.as_ref()) else {
        *value = changes.filter(|change| !is_deletion(change)).cloned().collect();
        return;
    };

    let is_replaced = patch.iter().any(|change| bare_directive(change) == Some("replace"));
    let mut rest = match value.take() {
        Value::Array(items) if !is_replaced => items,
        _ => Vec::new(),
    };
    // As in Kustomize, the patch's items come first, except that those with several keys stay where they are.
    let mut first = Vec::new();
    for change in changes {
        match rest.iter().position(|item| is_named_by(item, change, keys)) {
            _ if is_deletion(change) => rest.retain(|item| !is_named_by(item, change, keys)),
            Some(index) if keys.len() > 1 => merge(&mut rest[index], change, field),
            found => {
                let mut item = found.map_or(Value::Null, |index| rest.remove(index));
                merge(&mut item, change, field);
                first.push(item);
            }
        }
    }
    *value = first.into_iter().chain(rest).collect();
}

/// Whether an item of a patch means this item of a list. The patch may leave out some of several keys.
fn is_named_by(item: &Value, change: &Value, keys: &Map<String, Value>) -> bool {
    if keys.is_empty() {
        return item == change;
    }
    let agrees = |(key, default): (&String, &Value)| {
        let [wanted, actual] = [change, item].map(|one| if one[key].is_null() { default } else { &one[key] });
        wanted.is_null() || wanted == actual
    };
    keys.keys().any(|key| !change[key].is_null()) && keys.iter().all(agrees)
}

fn needs_quotes(value: &Value) -> bool {
    let meaning = value.as_str().and_then(|text| serde_json::from_str(text).ok());
    matches!(meaning, Some(Value::Number(_) | Value::Bool(_)))
}

fn is_deletion(change: &Value) -> bool {
    change[DIRECTIVE] == "delete"
}

/// What a list of a patch says of the whole list.
fn list_directive(change: &Value) -> Option<&str> {
    change.as_array()?.iter().find_map(bare_directive)
}

/// The directive of an item that has nothing else, and so speaks of its list.
fn bare_directive(item: &Value) -> Option<&str> {
    if item.as_object()?.len() == 1 { item[DIRECTIVE].as_str() } else { None }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The ports of a Service after a patch of them.
    fn ports(api_version: &str, before: &Value, change: &Value) -> Value {
        let mut object = json!({"apiVersion": api_version, "kind": "Service", "spec": {"ports": before}});
        patch(&mut object, &json!({"spec": {"ports": change}}));
        object["spec"]["ports"].take()
    }

    #[test]
    fn ports_are_told_apart_by_number_and_protocol_which_is_tcp_by_default() {
        let unsaid = json!({"port": 53});
        let tcp = json!({"port": 53, "protocol": "TCP"});
        let udp = json!({"port": 53, "protocol": "UDP"});
        for (before, change, expected) in [
            (json!([tcp]), json!([udp]), json!([udp, tcp])),
            (json!([unsaid]), json!([udp]), json!([udp, unsaid])),
            (json!([udp]), json!([unsaid]), json!([unsaid, udp])),
            (json!([udp, unsaid]), json!([tcp]), json!([udp, tcp])),
            (json!([udp, tcp]), json!([{"port": 53, "$patch": "delete"}]), json!([udp])),
        ] {
            assert_eq!(ports("v1", &before, &change), expected, "{change} on {before}");
        }
    }

    #[test]
    fn a_quoted_number_stays_a_string_and_a_deletion_takes_every_copy() {
        let before = json!([{"port": 1, "name": "1", "targetPort": "http"}, {"port": 2}, {"port": 2}]);
        let change = json!([{"port": 1, "name": 3, "targetPort": 80}, {"port": 2, "$patch": "delete"}]);
        assert_eq!(ports("v1", &before, &change), json!([{"port": 1, "name": "3", "targetPort": 80}]));
    }

    #[test]
    fn a_list_of_a_custom_resource_is_replaced() {
        assert_eq!(ports("example.com/v1", &json!([{"port": 1}]), &json!([{"port": 2}])), json!([{"port": 2}]));
    }

    #[test]
    fn an_object_that_is_replaced_keeps_its_kind_and_name() {
        let mut object =
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"x": "1"}});
        patch(&mut object, &json!({"$patch": "replace", "kind": "Other", "metadata": {"name": "b", "namespace": "c"}}));
        assert_eq!(object, json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}));
    }
}
