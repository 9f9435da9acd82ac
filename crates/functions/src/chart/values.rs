//! Keeps the values that a chart would make anew each time: passwords, certificates and times.

use serde_json::{Map, Value};

/// Gives `new` the values of `earlier` wherever a second rendering, `other`, has come out differently. Returns the
/// paths of those places.
pub fn keep_unsteady(new: &mut Value, other: &Value, earlier: &Value) -> Vec<String> {
    let within = |step: &str, paths: Vec<String>| Vec::from_iter(paths.into_iter().map(|path| format!("{step}{path}")));
    match (new, other) {
        (new, other) if new == other => Vec::new(),
        (Value::Object(new), Value::Object(other)) => {
            let keys = Map::from_iter(new.keys().chain(other.keys()).map(|key| (key.clone(), Value::Null)));
            let mut paths = Vec::new();
            for key in keys.keys() {
                match (new.get_mut(key), other.get(key), earlier.get(key)) {
                    (Some(new), Some(other), _) => {
                        paths.extend(within(&format!(".{key}"), keep_unsteady(new, other, &earlier[key])))
                    }
                    (.., Some(earlier)) => _ = new.insert(key.clone(), earlier.clone()),
                    _ if earlier.is_object() => _ = new.remove(key),
                    _ => {}
                }
            }
            paths
        }
        (Value::Array(new), Value::Array(other)) if new.len() == other.len() => {
            // Items may have come or gone since.
            let counterpart =
                |at: usize, item: &Value| match item.get("name").filter(|name| other[at].get("name") == Some(name)) {
                    Some(name) => earlier.as_array().into_iter().flatten().find(|old| old.get("name") == Some(name)),
                    None => earlier.get(at),
                };
            let item = |(at, new): (usize, &mut Value)| {
                let earlier = counterpart(at, new).unwrap_or(&Value::Null);
                within(&format!("[{at}]"), keep_unsteady(new, &other[at], earlier))
            };
            new.iter_mut().enumerate().flat_map(item).collect()
        }
        (new, _) => {
            if !earlier.is_null() {
                new.clone_from(earlier);
            }
            vec![String::new()]
        }
    }
}

/// Gives a Secret the values that it has had. Returns whether that changed any.
pub fn keep_secret(new: &mut Value, earlier: &Value) -> bool {
    let values = new.get_mut("data").and_then(Value::as_object_mut).into_iter().flatten();
    let kept = values
        .filter_map(|(key, value)| earlier["data"].get(key).map(|old| std::mem::replace(value, old.clone()) != *old));
    kept.filter(|changed| *changed).count() > 0
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_differs_between_two_renderings_is_kept() {
        let rendering =
            |key: &str| json!({"image": "new", "env": [{"name": "A"}, {"name": "KEY", "value": key}], key: 1});
        let (mut new, earlier) =
            (rendering("x"), json!({"image": "old", "env": [{"name": "KEY", "value": "kept"}], "y": 2}));
        assert_eq!(keep_unsteady(&mut new, &rendering("y"), &earlier), [".env[1].value"]);
        assert_eq!(new, json!({"image": "new", "env": [{"name": "A"}, {"name": "KEY", "value": "kept"}], "y": 2}));
    }
}
