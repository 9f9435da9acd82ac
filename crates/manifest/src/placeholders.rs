//! Values that only keep a field's place until a controller fills it. They are not wanted values.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rondo_objects::fields;
use rondo_objects::identity::{group, subject};
use serde_json::{Value, json};

use crate::marks;

/// Fields that the cluster fills in if they are empty.
const FILLED_IF_EMPTY: [(&str, &str, &[&str]); 5] = [
    ("", "ServiceAccount", &["secrets"]),
    ("", "ServiceAccount", &["imagePullSecrets"]),
    ("", "PersistentVolumeClaim", &["spec", "volumeName"]),
    ("", "PersistentVolume", &["spec", "claimRef"]),
    ("", "Pod", &["spec", "nodeName"]),
];

#[derive(Clone)]
enum Step {
    Field(String),
    /// The item of a list that has this name.
    Named(Value),
}

struct Placeholder {
    /// The way to the map that holds it.
    parent: Vec<Step>,
    field: String,
    /// Whether it is written while nobody has filled it. A Secret's key has to exist, but a false certificate harms.
    sent: bool,
}

/// Leaves to others what they have filled in. With `whole_object` the write would erase what it omits, so their values
/// are copied into `body`. `live` is null for a new object.
pub fn give_way(body: &mut Value, live: &Value, manager: &str, whole_object: bool) {
    for placeholder in find(body) {
        let filled = placeholder.value(live).filter(|value| !is_empty(value) && !placeholder.is_ours(live, manager));
        if filled.is_some() || !placeholder.sent {
            placeholder.set(body, filled.filter(|_| whole_object).cloned());
        }
    }
}

/// A manifest without its placeholders, so that dropping one does not remove what a controller put there.
pub fn without(mut manifest: Value) -> Value {
    find(&manifest).iter().for_each(|placeholder| placeholder.set(&mut manifest, None));
    manifest
}

/// Whether a manifest has any.
pub fn any(manifest: &Value) -> bool {
    find(manifest).iter().any(|placeholder| placeholder.value(manifest).is_some())
}

fn find(manifest: &Value) -> Vec<Placeholder> {
    let kind = subject(manifest, "").kind;
    let kind = (group(&kind), kind.kind.as_str());
    let at = |start: &[Step], path: &[&str], sent: bool| {
        let (field, parent) = path.split_last()?;
        let parent = start.iter().cloned().chain(parent.iter().map(|name| Step::Field(name.to_string()))).collect();
        Some(Placeholder { parent, field: field.to_string(), sent })
    };
    let empty =
        |start: &[Step], path: &[&str]| at(start, path, true).filter(|one| one.value(manifest).is_some_and(is_empty));
    let bundle = |start: &[Step], path: &[&str]| {
        at(start, path, false).filter(|one| !one.value(manifest).and_then(Value::as_str).is_some_and(has_certificate))
    };
    match kind {
        // The control plane overwrites whatever stands there.
        ("rbac.authorization.k8s.io", "ClusterRole") if manifest["aggregationRule"].is_object() => {
            Vec::from_iter(at(&[], &["rules"], false))
        }
        ("apiextensions.k8s.io", "CustomResourceDefinition") => {
            Vec::from_iter(bundle(&[], &["spec", "conversion", "webhook", "clientConfig", "caBundle"]))
        }
        ("apiregistration.k8s.io", "APIService") if manifest["spec"]["insecureSkipTLSVerify"] != true => {
            Vec::from_iter(bundle(&[], &["spec", "caBundle"]))
        }
        ("admissionregistration.k8s.io", _) => (manifest["webhooks"].as_array().into_iter().flatten())
            .map(|webhook| [Step::Field("webhooks".into()), Step::Named(webhook["name"].clone())])
            .flat_map(|webhook| [bundle(&webhook, &["clientConfig", "caBundle"]), empty(&webhook, &["rules"])])
            .flatten()
            .collect(),
        ("", "Secret") => {
            let keys = manifest["data"].as_object().into_iter().flat_map(|data| data.keys());
            keys.filter_map(|key| empty(&[], &["data", key])).collect()
        }
        _ => (FILLED_IF_EMPTY.iter().filter(|(group, name, _)| (*group, *name) == kind))
            .filter_map(|(_, _, path)| empty(&[], path))
            .collect(),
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

impl Placeholder {
    fn value<'a>(&self, object: &'a Value) -> Option<&'a Value> {
        let parent = self.parent.iter().try_fold(object, |value, step| match step {
            Step::Field(name) => value.get(name),
            Step::Named(name) => value.as_array()?.iter().find(|item| item["name"] == *name),
        });
        parent?.get(&self.field)
    }

    fn set(&self, object: &mut Value, value: Option<Value>) {
        let parent = self.parent.iter().try_fold(&mut *object, |value, step| match step {
            Step::Field(name) => value.get_mut(name),
            Step::Named(name) => value.as_array_mut()?.iter_mut().find(|item| item["name"] == *name),
        });
        let Some(parent) = parent.and_then(Value::as_object_mut) else { return };
        if let Some(value) = value {
            return drop(parent.insert(self.field.clone(), value));
        }
        // An empty map would be a field of its own, and its absence would look like drift.
        if parent.remove(&self.field).is_some()
            && parent.is_empty()
            && let Some((Step::Field(field), above)) = self.parent.split_last()
        {
            Self { parent: above.to_vec(), field: field.clone(), sent: self.sent }.set(object, None);
        }
    }

    /// Whether the live value came from an earlier manifest, so that the author now means to empty it.
    fn is_ours(&self, live: &Value, manager: &str) -> bool {
        let step = |step: &Step| match step {
            Step::Field(name) => format!("f:{name}"),
            Step::Named(name) => format!("k:{}", json!({"name": name})),
        };
        let steps: Vec<_> = self.parent.iter().map(step).chain([format!("f:{}", self.field)]).collect();
        let entries = marks::managed_fields(live);
        match fields::holders(entries, &steps).as_slice() {
            // What Eno applied as `stringData` has no owner in `data`.
            [] => fields::holds(entries, manager, &["stringData", &self.field]),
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

    fn sent(mut body: Value, live: &Value, whole_object: bool) -> Value {
        give_way(&mut body, live, "eno", whole_object);
        body
    }

    #[test]
    fn an_empty_secret_value_is_sent_until_somebody_else_fills_it() {
        let body = json!({"apiVersion": "v1", "kind": "Secret", "data": {"key": "", "own": "YQ=="}});
        let live =
            |manager| json!({"metadata": held_by(manager, json!({"f:data": {"f:key": {}}})), "data": {"key": "Yg=="}});
        assert_eq!(sent(body.clone(), &Value::Null, false), body);
        assert_eq!(sent(body.clone(), &live("eno"), false), body);
        assert_eq!(sent(body.clone(), &live("issuer"), false)["data"], json!({"own": "YQ=="}));
        assert_eq!(sent(body.clone(), &live("issuer"), true)["data"], json!({"key": "Yg==", "own": "YQ=="}));
        assert_eq!(without(body)["data"], json!({"own": "YQ=="}));
    }

    #[test]
    fn a_bundle_is_sent_only_if_it_holds_a_certificate() {
        let block = |content| {
            BASE64_STANDARD.encode(format!("-----BEGIN CERTIFICATE-----\n{content}\n-----END CERTIFICATE-----\n"))
        };
        let hooks = |bundles: &[(&str, &str)]| {
            let hook = |(name, bundle): &(&str, &str)| json!({"name": name, "clientConfig": {"caBundle": bundle}});
            json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration", "webhooks": Value::from_iter(bundles.iter().map(hook))})
        };
        let real = block("MIIBAA==");
        for dummy in ["", "Cg==", "XG4=", "\n", "${CA_BUNDLE}", &block("bm9uZQ==")] {
            let body = hooks(&[("a", dummy), ("b", &real)]);
            let new = sent(body.clone(), &Value::Null, false);
            assert_eq!((&new["webhooks"][0], &new["webhooks"][1]), (&json!({"name": "a"}), &body["webhooks"][1]));
            let injected = hooks(&[("b", "other"), ("a", "injected")]);
            assert_eq!(sent(body, &injected, true), hooks(&[("a", "injected"), ("b", &real)]));
        }
    }

    #[test]
    fn rules_are_a_placeholder_only_in_an_aggregated_role() {
        let mut role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "rules": []});
        assert!(!any(&role));
        role["aggregationRule"] = json!({"clusterRoleSelectors": []});
        assert_eq!(sent(role, &Value::Null, false).get("rules"), None);
    }
}
