//! Checks the output of a function before anything is stored.

mod bounds;

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use rondo_manifest::patch::Patch;
use rondo_manifest::policy::{self, Rules};
use rondo_objects::identity::{self, Identity, describe, is_crd, is_patch, is_secret, subject, text};
use serde_json::Value;

/// The longest identity that is stored; Kubernetes allows none as long.
const MAX_NAME: usize = 1024;

/// Why an output is refused.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Invalid {
    message: String,
    /// The indexes of the objects that it is about, the one to mend first.
    objects: Vec<usize>,
}

impl Invalid {
    fn of(objects: &[usize], message: String) -> Self {
        Self { message, objects: objects.into() }
    }

    /// The message, led by where its object came from. `origins` has one for each object, or none.
    pub fn located(&self, origins: &[String]) -> String {
        match self.objects.iter().filter_map(|index| origins.get(*index)).collect::<Vec<_>>()[..] {
            [] => self.message.clone(),
            [origin, other] if origin != other => format!("{origin}: {self} (the other is from {other})"),
            [origin, ..] => format!("{origin}: {self}"),
        }
    }
}

/// The objects of a valid output, with identical copies counted once.
pub fn validate(items: Vec<Value>, namespace: &str) -> Result<Vec<Value>, Invalid> {
    bounds::check(&items)?;
    let mut unique: Vec<Value> = Vec::with_capacity(items.len());
    let mut seen: HashMap<(Identity, bool), (usize, usize)> = HashMap::new();
    let mut groups = Vec::with_capacity(items.len());
    for (index, item) in items.into_iter().enumerate() {
        let position = index + 1;
        check_identity(&item)
            .map_err(|problem| Invalid::of(&[index], format!("object {position} of the output {problem}")))?;
        let object = subject(&item, namespace);
        let rules = check_content(&object.kind.kind, &item).map_err(|problem| {
            Invalid::of(&[index], format!("{} (object {position} of the output): {problem}", name(&item)))
        })?;
        match seen.entry((Identity::from(&object), is_patch(&item))) {
            Entry::Vacant(entry) => {
                entry.insert((position, unique.len()));
                groups.push((rules.group.number, index));
                unique.push(item);
            }
            Entry::Occupied(entry) => {
                let (first, slot) = *entry.get();
                if !same_but_for_namespace(&unique[slot], &item) {
                    let name = name(&item);
                    return Err(Invalid::of(
                        &[index, first - 1],
                        format!("{name} is in the output twice, as objects {first} and {position}, and they differ"),
                    ));
                }
            }
        }
    }
    check_order(&unique, &groups)?;
    Ok(unique)
}

fn name(item: &Value) -> String {
    let object = describe(&subject(item, ""));
    if is_patch(item) { format!("the Patch of {object}") } else { object }
}

/// Whether two manifests differ at most in how they spell the namespace.
pub fn same_but_for_namespace(a: &Value, b: &Value) -> bool {
    let bare = |manifest: &Value| {
        let mut manifest = manifest.clone();
        manifest.get_mut("metadata").and_then(Value::as_object_mut).map(|meta| meta.remove("namespace"));
        manifest
    };
    bare(a) == bare(b)
}

/// What is wrong with a manifest's apiVersion, kind, name or namespace, as the end of a sentence about it.
pub fn check_identity(item: &Value) -> Result<(), String> {
    let patch: &[&str] = if is_patch(item) { &["/patch/apiVersion", "/patch/kind"] } else { &[] };
    for pointer in ["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"].iter().chain(patch) {
        let field = pointer[1..].replace('/', ".");
        let value = match item.pointer(pointer) {
            Some(Value::String(value)) => value.as_str(),
            None | Some(Value::Null) => "",
            Some(_) => return Err(format!("has a {field} that is not a string; quote it")),
        };
        if value.is_empty() && field != "metadata.namespace" {
            return Err(format!("has no {field}"));
        }
        // These become segments of a URL.
        let segments = if field.ends_with("apiVersion") { 2 } else { 1 };
        let unfit = |part: &str| matches!(part, "" | "." | "..") || part.contains(['/', '%']);
        if !value.is_empty() && (value.len() > MAX_NAME || value.splitn(segments, '/').any(unfit)) {
            return Err(format!("has the {field} {value:?}, which Kubernetes does not allow"));
        }
    }
    Ok(())
}

fn check_content(kind: &str, item: &Value) -> Result<Rules, String> {
    for field in ["labels", "annotations"] {
        if !matches!(item["metadata"][field], Value::Null | Value::Object(_)) {
            return Err(format!("metadata.{field} is not a map"));
        }
    }
    let rules = Rules::parse(kind, item);
    if let Some(first) = rules.malformed.first().cloned().or_else(|| policy::check_annotations(item).err()) {
        return Err(first.to_string());
    }
    if is_patch(item) && rules.awaits.is_none() {
        Patch::parse(item)?;
    }
    for hook in item["objects"].as_array().into_iter().flatten().filter(|_| identity::is_hooks(&subject(item, "").kind))
    {
        check_identity(hook).map_err(|problem| format!("one {problem}"))?;
        check_content(text(hook, "/kind"), hook).map_err(|problem| format!("{}: {problem}", name(hook)))?;
    }
    // The server's own complaint would quote the Secret.
    for field in ["data", "stringData"].into_iter().filter(|_| is_secret(item)) {
        match &item[field] {
            Value::Null => {}
            Value::Object(values) => {
                if let Some((key, _)) = values.iter().find(|(_, value)| !value.is_string() && !value.is_null()) {
                    return Err(format!("{field}.{key} is not a string; quote it"));
                }
            }
            _ => return Err(format!("{field} is not a map")),
        }
    }
    Ok(rules)
}

/// `groups` has each item's readiness group, and its index in the output.
fn check_order(items: &[Value], groups: &[(i64, usize)]) -> Result<(), Invalid> {
    let definitions: HashMap<_, _> = (items.iter().zip(groups))
        .filter(|(item, _)| !is_patch(item) && is_crd(&subject(item, "").kind))
        .map(|(crd, group)| ((text(crd, "/spec/group"), text(crd, "/spec/names/kind")), (crd, *group)))
        .collect();
    for (item, (group, index)) in items.iter().zip(groups).filter(|_| !definitions.is_empty()) {
        let kind = subject(item, "").kind;
        if let Some((crd, (later, crd_index))) = definitions.get(&(identity::group(&kind), kind.kind.as_str()))
            && later > group
        {
            return Err(Invalid::of(
                &[*index, *crd_index],
                format!(
                    "{} is in readiness group {group}, so it cannot wait for {} in group {later}",
                    name(item),
                    name(crd)
                ),
            ));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn map(name: &str, value: &str) -> Value {
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"k": value}})
    }

    fn error(items: Vec<Value>) -> String {
        validate(items, "home").unwrap_err().to_string()
    }

    #[test]
    fn identical_copies_count_once_and_differing_ones_are_refused() {
        let mut spelled = map("a", "1");
        spelled["metadata"]["namespace"] = json!("home");
        assert_eq!(validate(vec![map("a", "1"), spelled], "home").unwrap(), [map("a", "1")]);
        assert_eq!(
            error(vec![map("a", "1"), map("b", "1"), map("a", "2")]),
            "ConfigMap a is in the output twice, as objects 1 and 3, and they differ"
        );
    }

    #[test]
    fn a_refusal_says_where_its_objects_came_from() {
        let located = |items| validate(items, "home").unwrap_err().located(&["A", "B", "C"].map(String::from));
        let twice = located(vec![map("a", "1"), map("b", "1"), map("a", "2")]);
        assert!(twice.starts_with("C: ConfigMap a is") && twice.ends_with("(the other is from A)"), "{twice}");

        let mut checked = map("b", "1");
        checked["metadata"]["annotations"] = json!({"eno.azure.io/readiness": "self.("});
        assert!(located(vec![map("a", "1"), map("a", "1"), checked]).starts_with("C: ConfigMap b"));

        let crd = json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": "c", "annotations": {"eno.azure.io/readiness-group": "1"}},
            "spec": {"group": "g", "names": {"kind": "K"}},
        });
        let early = json!({"apiVersion": "g/v1", "kind": "K", "metadata": {"name": "k"}});
        let order = located(vec![crd.clone(), crd, early]);
        assert!(order.starts_with("C: K k is in") && order.ends_with("(the other is from A)"), "{order}");
    }

    #[test]
    fn an_identity_must_be_whole_and_fit_a_url() {
        assert_eq!(
            error(vec![json!({"apiVersion": "v1", "kind": "Pod"})]),
            "object 1 of the output has no metadata.name"
        );
        assert_eq!(error(vec![json!(7)]), "object 1 of the output has no apiVersion");
        for name in ["..", "a/status", "a%2fb"] {
            assert!(error(vec![map(name, "")]).ends_with("which Kubernetes does not allow"));
        }
        let numbered = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a", "namespace": 7}});
        assert!(error(vec![numbered]).contains("metadata.namespace that is not a string"));
    }
}
