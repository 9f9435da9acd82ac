//! Placeholders: values in a manifest that only keep a field's place until a controller fills it in.
//!
//! Charts often have an empty `caBundle` or an empty key in a Secret. Treating those as desired values would make Rondo
//! undo the controller's work on every reconcile.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rondo_objects::fields;
use rondo_objects::identity::{group, subject};
use rondo_objects::json::{items, members};
use serde_json::{Map, Value, json};

use crate::update::WriteExtent;
use crate::{eno, marks};

/// Fields that the cluster fills in if they are empty, each with its group and kind.
const FILLED_IF_EMPTY: [(&str, &str, &[&str]); 5] = [
    ("", "ServiceAccount", &["secrets"]),
    ("", "ServiceAccount", &["imagePullSecrets"]),
    ("", "PersistentVolumeClaim", &["spec", "volumeName"]),
    ("", "PersistentVolume", &["spec", "claimRef"]),
    ("", "Pod", &["spec", "nodeName"]),
];

/// One step from an object towards a placeholder.
#[derive(Clone)]
enum Segment {
    Field(String),
    /// The item of a list that has this name.
    Named(Value),
}

/// What is written for a placeholder that nobody has filled in yet.
#[derive(Clone, Copy, PartialEq)]
enum UntilFilled {
    /// The placeholder itself. For example, a pod cannot start unless the key of its Secret exists.
    Send,
    /// Nothing. For example, a false certificate does harm.
    Omit,
}

struct Placeholder {
    /// The way to the map that holds the field.
    parent: Vec<Segment>,
    field: String,
    until_filled: UntilFilled,
}

/// Changes the body of a write so that it leaves alone what others have filled in. `live` is null for a new object.
pub fn defer_to_controllers(body: &mut Value, live: &Value, manager: &str, extent: WriteExtent) {
    for placeholder in find(body) {
        match (placeholder.filled_by_another(live, manager), extent) {
            (Some(value), WriteExtent::WholeObject) => placeholder.set(body, value.clone()),
            (Some(_), WriteExtent::Fields) => placeholder.remove(body),
            (None, _) if placeholder.until_filled == UntilFilled::Omit => placeholder.remove(body),
            (None, _) => {}
        }
    }
}

/// A manifest without its placeholders, so that dropping one does not remove what a controller put there.
pub fn without(mut manifest: Value) -> Value {
    for placeholder in find(&manifest) {
        placeholder.remove(&mut manifest);
    }
    manifest
}

/// Whether a manifest has a placeholder.
pub fn any(manifest: &Value) -> bool {
    find(manifest).iter().any(|placeholder| placeholder.value(manifest).is_some())
}

fn find(manifest: &Value) -> Vec<Placeholder> {
    let mut finder = Finder { manifest, found: Vec::new() };
    let kind = subject(manifest, "").kind;
    match (group(&kind), kind.kind.as_str()) {
        // The control plane overwrites the rules of an aggregated role, whatever they are.
        ("rbac.authorization.k8s.io", "ClusterRole") if manifest["aggregationRule"].is_object() => {
            finder.found.extend(Placeholder::at(&[], &["rules"], UntilFilled::Omit));
        }
        ("apiextensions.k8s.io", "CustomResourceDefinition") => {
            finder.add_unless_certificate(&[], &["spec", "conversion", "webhook", "clientConfig", "caBundle"]);
        }
        ("apiregistration.k8s.io", "APIService") if manifest["spec"]["insecureSkipTLSVerify"] != true => {
            finder.add_unless_certificate(&[], &["spec", "caBundle"]);
        }
        ("admissionregistration.k8s.io", _) => {
            for webhook in items(&manifest["webhooks"]) {
                let webhook = [Segment::Field("webhooks".into()), Segment::Named(webhook["name"].clone())];
                finder.add_unless_certificate(&webhook, &["clientConfig", "caBundle"]);
                finder.add_if_empty(&webhook, &["rules"]);
            }
        }
        ("", "Secret") => {
            for (key, _) in members(&manifest["data"]) {
                finder.add_if_empty(&[], &["data", key]);
            }
        }
        group_and_kind => {
            for (group, kind, path) in FILLED_IF_EMPTY {
                if (group, kind) == group_and_kind {
                    finder.add_if_empty(&[], path);
                }
            }
        }
    }
    finder.found
}

/// Collects the placeholders of one manifest.
struct Finder<'a> {
    manifest: &'a Value,
    found: Vec<Placeholder>,
}

impl Finder<'_> {
    fn add_if_empty(&mut self, start: &[Segment], path: &[&str]) {
        if let Some(placeholder) = Placeholder::at(start, path, UntilFilled::Send)
            && placeholder.value(self.manifest).is_some_and(is_empty)
        {
            self.found.push(placeholder);
        }
    }

    /// A CA bundle is a placeholder even if it is absent, so that a whole-object write keeps an injected one.
    fn add_unless_certificate(&mut self, start: &[Segment], path: &[&str]) {
        if let Some(placeholder) = Placeholder::at(start, path, UntilFilled::Omit)
            && !placeholder.value(self.manifest).and_then(Value::as_str).is_some_and(has_certificate)
        {
            self.found.push(placeholder);
        }
    }
}

fn is_empty(value: &Value) -> bool {
    value.is_null() || *value == "" || *value == json!([]) || *value == json!({})
}

fn has_certificate(bundle: &str) -> bool {
    const DER_SEQUENCE: u8 = 0x30;
    // The server's decoder skips line ends.
    let decoded = BASE64_STANDARD.decode(bundle.replace(['\n', '\r'], "")).unwrap_or_default();
    let blocks = pem::parse_many(decoded).unwrap_or_default();
    blocks.iter().any(|block| block.tag() == "CERTIFICATE" && block.contents().first() == Some(&DER_SEQUENCE))
}

fn map_at<'a>(object: &'a mut Value, path: &[Segment]) -> Option<&'a mut Map<String, Value>> {
    let mut value = object;
    for step in path {
        value = match step {
            Segment::Field(name) => value.get_mut(name)?,
            Segment::Named(name) => value.as_array_mut()?.iter_mut().find(|item| item["name"] == *name)?,
        };
    }
    value.as_object_mut()
}

/// Removes a field, and the maps above it that this empties. An empty map would be a field of its own, and its absence
/// from the live object would look like drift.
fn remove_field(object: &mut Value, parent: &[Segment], field: &str) {
    if let Some(map) = map_at(object, parent)
        && map.remove(field).is_some()
        && map.is_empty()
        && let Some((Segment::Field(name), above)) = parent.split_last()
    {
        remove_field(object, above, name);
    }
}

impl Placeholder {
    /// The placeholder that the field names in `path` lead to from `start`.
    fn at(start: &[Segment], path: &[&str], until_filled: UntilFilled) -> Option<Self> {
        let (field, maps) = path.split_last()?;
        let mut parent = start.to_vec();
        parent.extend(maps.iter().map(|name| Segment::Field(name.to_string())));
        Some(Self { parent, field: field.to_string(), until_filled })
    }

    fn value<'a>(&self, object: &'a Value) -> Option<&'a Value> {
        let mut value = object;
        for step in &self.parent {
            value = match step {
                Segment::Field(name) => value.get(name)?,
                Segment::Named(name) => items(value).iter().find(|item| item["name"] == *name)?,
            };
        }
        value.get(&self.field)
    }

    fn set(&self, object: &mut Value, value: Value) {
        if let Some(map) = map_at(object, &self.parent) {
            map.insert(self.field.clone(), value);
        }
    }

    fn remove(&self, object: &mut Value) {
        remove_field(object, &self.parent, &self.field);
    }

    /// The live value, if somebody other than `manager` has filled it in.
    fn filled_by_another<'a>(&self, live: &'a Value, manager: &str) -> Option<&'a Value> {
        self.value(live).filter(|value| !is_empty(value) && !self.is_ours(live, manager))
    }

    /// Whether the live value came from an earlier manifest, so that the author now means to empty it.
    fn is_ours(&self, live: &Value, manager: &str) -> bool {
        let step = |step: &Segment| match step {
            Segment::Field(name) => format!("f:{name}"),
            Segment::Named(name) => format!("k:{}", json!({"name": name})),
        };
        let steps: Vec<_> = self.parent.iter().map(step).chain([format!("f:{}", self.field)]).collect();
        let entries = marks::managed_fields(live);
        match fields::holders(entries, &steps).as_slice() {
            [] => eno::applied_as_string_data(entries, manager, &self.field),
            holders => holders.iter().all(|holder| *holder == manager),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn held_by(manager: &str, fields: Value) -> Value {
        json!({"managedFields": [{"manager": manager, "fieldsV1": fields}]})
    }

    fn sent(mut body: Value, live: &Value, extent: WriteExtent) -> Value {
        defer_to_controllers(&mut body, live, "eno", extent);
        body
    }

    #[test]
    fn an_empty_secret_value_is_sent_until_somebody_else_fills_it() {
        let body = json!({"apiVersion": "v1", "kind": "Secret", "data": {"key": "", "own": "YQ=="}});
        let live =
            |manager| json!({"metadata": held_by(manager, json!({"f:data": {"f:key": {}}})), "data": {"key": "Yg=="}});
        assert_eq!(sent(body.clone(), &Value::Null, WriteExtent::Fields), body);
        assert_eq!(sent(body.clone(), &live("eno"), WriteExtent::Fields), body);
        assert_eq!(sent(body.clone(), &live("issuer"), WriteExtent::Fields)["data"], json!({"own": "YQ=="}));
        assert_eq!(
            sent(body.clone(), &live("issuer"), WriteExtent::WholeObject)["data"],
            json!({"key": "Yg==", "own": "YQ=="})
        );
        assert_eq!(without(body)["data"], json!({"own": "YQ=="}));
    }

    #[test]
    fn a_bundle_is_sent_only_if_it_holds_a_certificate() {
        let block = |content| {
            BASE64_STANDARD.encode(format!("-----BEGIN CERTIFICATE-----\n{content}\n-----END CERTIFICATE-----\n"))
        };
        let hooks = |bundles: &[(&str, &str)]| {
            let hook = |(name, bundle): &(&str, &str)| json!({"name": name, "clientConfig": {"caBundle": bundle}});
            json!({
                "apiVersion": "admissionregistration.k8s.io/v1",
                "kind": "ValidatingWebhookConfiguration",
                "webhooks": Value::from_iter(bundles.iter().map(hook)),
            })
        };
        let real = block("MIIBAA==");
        for dummy in ["", "Cg==", "XG4=", "\n", "${CA_BUNDLE}", &block("bm9uZQ==")] {
            let body = hooks(&[("a", dummy), ("b", &real)]);
            let new = sent(body.clone(), &Value::Null, WriteExtent::Fields);
            assert_eq!(new["webhooks"][0], json!({"name": "a"}));
            assert_eq!(new["webhooks"][1], body["webhooks"][1]);
            let injected = hooks(&[("b", "other"), ("a", "injected")]);
            assert_eq!(sent(body, &injected, WriteExtent::WholeObject), hooks(&[("a", "injected"), ("b", &real)]));
        }
    }

    #[test]
    fn rules_are_a_placeholder_only_in_an_aggregated_role() {
        let mut role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "rules": []});
        assert!(!any(&role));
        role["aggregationRule"] = json!({"clusterRoleSelectors": []});
        assert_eq!(sent(role, &Value::Null, WriteExtent::Fields).get("rules"), None);
    }
}
