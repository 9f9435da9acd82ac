//! What a refusal by the API server means.
//!
//! The server gives many different refusals the same code and reason, so most of this module reads its message.

use rondo_api::messages::ObjectRef;
use rondo_api::{KindRef, Severity};
use serde::Deserialize;
use serde_json::Value;

use crate::compare::merge_diff;
use crate::identity::{Key, group, is_kind};
use crate::json::{items, members};
use crate::kinds;
use crate::quota::{self, Exceeded};

/// A failure `Status` from the API server.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, thiserror::Error)]
#[error("{}", self.explain())]
#[serde(default)]
pub struct Rejection {
    /// The HTTP status.
    pub code: u16,
    /// The server's words.
    pub message: String,
    /// The object and the fields that the rejection is about.
    pub details: Details,
}

/// What a rejection is about.
#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default)]
pub struct Details {
    /// The object's name.
    pub name: String,
    /// The object's kind, or the plural of that.
    pub kind: String,
    causes: Vec<FieldError>,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default)]
struct FieldError {
    /// A path such as `spec.ports[0].nodePort`.
    field: String,
    reason: String,
}

impl FieldError {
    fn is_forbidden(&self) -> bool {
        self.reason == "FieldValueForbidden"
    }

    fn is_invalid(&self) -> bool {
        self.reason == "FieldValueInvalid"
    }

    /// Whether the error is about the field at a dotted path, a part of it, its parent, or a sibling that it forbids.
    fn concerns(&self, path: &str) -> bool {
        let parent = path.rsplit_once('.').map_or("", |(parent, _)| parent);
        let without_indexes: String = self.field.split(['[', ']']).step_by(2).collect();

        let is_within = format!("{without_indexes}.").starts_with(&format!("{path}."));
        let is_parent = !parent.is_empty() && without_indexes == parent;
        let is_sibling = without_indexes.rsplit_once('.').is_some_and(|(its_parent, _)| its_parent == parent);
        is_within || is_parent || (is_sibling && self.is_forbidden())
    }
}

/// Complaints about a manifest that come with status 500: one that does not fit the schema, and one with a value that
/// cannot be parsed, such as a quantity. Each is the start of the message, and the text that precedes the cause.
const SCHEMA_ERRORS: [(&str, &str); 2] = [
    ("failed to create typed patch object", "): "),
    ("failed to convert new object", "unable to convert unstructured object to "),
];
/// The ways in which the server says that a field cannot change.
const IMMUTABLE: [&str; 7] = [
    "immutable",
    "may not change",
    "may not be changed",
    "may not be updated",
    "cannot change roleRef",
    "updates to statefulset spec for fields other than",
    " are forbidden",
];

impl Rejection {
    fn explain(&self) -> &str {
        // This complaint quotes the whole patched object, which may be a Secret.
        if let Some((_, quoted)) = self.message.split_once("patch: Invalid value: ") {
            return quoted.rsplit_once("\": ").map_or("the patch is invalid", |(_, cause)| cause);
        }
        self.schema_error().unwrap_or(&self.message)
    }

    /// Why the manifest does not fit the schema of its kind, if that is the complaint.
    pub fn schema_error(&self) -> Option<&str> {
        SCHEMA_ERRORS.iter().find_map(|(start, before_cause)| {
            let (_, rest) = self.message.split_once(start)?;
            let (_, cause) = rest.split_once(before_cause)?;
            Some(cause)
        })
    }

    /// Whether the rejection is permanent, so that somebody has to fix something, or transient.
    pub fn severity(&self) -> Severity {
        let has_permanent_code = matches!(self.code, 400..=403 | 405 | 406 | 413 | 415 | 422);
        if has_permanent_code || self.schema_error().is_some() { Severity::Stalled } else { Severity::Retrying }
    }

    /// Whether the object was refused because its namespace is being deleted, or is gone.
    pub fn namespace_is_going(&self) -> bool {
        let is_terminating = self.code == 403 && self.message.contains("because it is being terminated");
        is_terminating || self.missing_namespace().is_some()
    }

    /// Whether access control refused the request. Admission answers with the same code and reason, and other words.
    pub fn lacks_rights(&self) -> bool {
        self.code == 403 && self.message.contains("is forbidden: User")
    }

    /// Whether admission refused the user or the group that a pod asks to run as.
    pub fn is_about_user_id(&self) -> bool {
        ["runAsUser", "runAsGroup"].iter().any(|field| self.message.contains(field))
    }

    /// The object's namespace, if the complaint is that it does not exist.
    pub fn missing_namespace(&self) -> Option<&str> {
        (self.code == 404 && self.details.kind == "namespaces").then_some(&self.details.name)
    }

    /// Whether the server refused a change to a field that cannot change.
    pub fn immutable(&self) -> bool {
        self.code == 422 && IMMUTABLE.iter().any(|phrase| self.message.contains(phrase))
    }

    /// A merge patch that clears the offending fields which the server once defaulted, as it does `rollingUpdate` for a
    /// Deployment whose strategy is now to be `Recreate`. The patch also sets the desired values beside those fields.
    ///
    /// Gives `None` if `desired` itself sets an offending field, since clearing would not help then.
    pub fn clear_defaults(&self, live: &Value, desired: &Value) -> Option<Value> {
        if self.code != 422 || self.immutable() {
            return None;
        }
        let mut cleared = live.clone();
        for cause in &self.details.causes {
            if cause.is_forbidden() || cause.is_invalid() {
                clear_default(&mut cleared, &cause.field, desired)?;
            }
        }
        (cleared != *live).then(|| merge_diff(live, &cleared))
    }

    /// Whether the server could not compare the object across the API versions in which its fields are owned.
    pub fn is_about_versions(&self) -> bool {
        let words = ["failed to prune fields", "failed to convert", "field not declared in schema"];
        self.code == 500 && self.schema_error().is_none() && words.iter().any(|words| self.message.contains(words))
    }

    /// Whether the object as it would have become is at fault, rather than the moment or the user.
    pub fn is_about_content(&self) -> bool {
        match self.code {
            422 => true,
            400 | 403 => self.message.contains("denied"),
            500 => self.message.contains("associative list"),
            _ => false,
        }
    }

    /// Whether the rejection finds fault with the field at a dotted path.
    pub fn blames(&self, path: &str) -> bool {
        let causes = &self.details.causes;
        if causes.iter().any(|cause| cause.concerns(path)) {
            return true;
        }
        // A webhook lists no fields, but may name the field in its message.
        let name = path.rsplit_once('.').map_or(path, |(_, name)| name);
        let lists_no_field = causes.iter().all(|cause| cause.field.is_empty());
        lists_no_field && self.message.split(|c: char| !c.is_alphanumeric()).any(|word| word == name)
    }

    /// What a ResourceQuota lacks, if that is the complaint.
    pub fn exceeded(&self) -> Option<Exceeded> {
        if self.code != 403 {
            return None;
        }
        Exceeded::parse(&self.message)
    }

    /// Whether an object of the kind `old` could be what keeps `new` out, so that it is worth reading.
    pub fn may_be_blocked_by(new: &ObjectRef, old: &KindRef) -> bool {
        is_same_kind(old, &new.kind) || kinds::intercepts(old) || is_kind(old, "", "ResourceQuota")
    }

    /// Whether an object that is to be recreated is refused only because its present self, `live`, is still there.
    pub fn blocked_only_by(&self, (object, manifest): (&ObjectRef, &Value), live: &Value) -> bool {
        match self.exceeded() {
            Some(exceeded) => quota::make_room(&[exceeded], &[live]).is_some(),
            None => self.blocked_by((object, manifest), (object, live)),
        }
    }

    /// Whether the object `old`, which is no longer wanted, keeps `new` out by itself: it holds the port, address or
    /// host, or it is the very webhook, policy or quota that refuses.
    pub fn blocked_by(&self, (new, manifest): (&ObjectRef, &Value), (old, live): (&ObjectRef, &Value)) -> bool {
        if kinds::intercepts(&old.kind) {
            return self.comes_from_interceptor(&old.name, live);
        }
        if is_kind(&old.kind, "", "ResourceQuota") && old.namespace == new.namespace {
            return self.comes_from_quota(&old.name);
        }
        is_same_kind(&old.kind, &new.kind) && (self.is_about_shared_address(manifest, live) || self.names_holder(old))
    }

    /// Whether the refusal comes from one of the webhooks of a live configuration, or from the policy binding `name`.
    fn comes_from_interceptor(&self, name: &str, live: &Value) -> bool {
        let is_named = |webhook: &Value| self.message.contains(&format!("webhook {}", webhook["name"]));
        items(&live["webhooks"]).iter().any(is_named) || self.message.contains(&format!("binding '{name}'"))
    }

    fn comes_from_quota(&self, name: &str) -> bool {
        self.message.contains(&format!("exceeded quota: {name},"))
            || self.message.contains(&format!("failed quota: {name}:"))
    }

    /// Whether a Service was refused a node port or cluster IP, and asks for one that the live Service holds.
    fn is_about_shared_address(&self, manifest: &Value, live: &Value) -> bool {
        let held: Vec<&Value> = addresses(live).collect();
        self.message.contains("already allocated") && addresses(manifest).any(|address| held.contains(&address))
    }

    /// Admission webhooks that enforce uniqueness, as of an Ingress's host, name the holder as `namespace/name`.
    fn names_holder(&self, object: &ObjectRef) -> bool {
        if object.namespace.is_empty() {
            return false;
        }
        let key = Key::new(&object.namespace, &object.name).to_string();
        self.message.split(|c: char| c.is_whitespace() || "\"',;:".contains(c)).any(|word| word == key)
    }
}

fn is_same_kind(a: &KindRef, b: &KindRef) -> bool {
    is_kind(a, group(b), &b.kind)
}

/// The node ports and the cluster IP of a Service.
fn addresses(service: &Value) -> impl Iterator<Item = &Value> {
    let node_ports = items(&service["spec"]["ports"]).iter().map(|port| &port["nodePort"]);
    node_ports.chain([&service["spec"]["clusterIP"]]).filter(|address| !address.is_null() && *address != "None")
}

/// Removes a field from `object`, and gives its siblings their desired values. Gives `None` unless the field is in
/// `object`, and `desired` has its parent but not the field.
fn clear_default(object: &mut Value, field: &str, desired: &Value) -> Option<()> {
    let (parent, name) = field.rsplit_once('.')?;
    let pointer = format!("/{}", parent.replace(['.', '['], "/").replace(']', ""));

    let desired_parent = desired.pointer(&pointer)?;
    if desired_parent.as_object()?.contains_key(name) {
        return None;
    }
    let parent = object.pointer_mut(&pointer)?;
    parent.as_object_mut()?.remove(name)?;

    // Only scalars are copied. A list that was merged whole would lose the items that others have added.
    let scalars = members(desired_parent).filter(|(_, value)| !value.is_array() && !value.is_object());
    json_patch::merge(parent, &scalars.map(|(key, value)| (key.clone(), value.clone())).collect());
    Some(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::identity;

    fn saying(code: u16, message: &str) -> Rejection {
        Rejection { code, message: message.into(), ..Default::default() }
    }

    fn forbidding(field: &str) -> Rejection {
        let causes = vec![FieldError { field: field.into(), reason: "FieldValueForbidden".into() }];
        Rejection { code: 422, details: Details { causes, ..Default::default() }, ..Default::default() }
    }

    #[test]
    fn a_rejection_is_permanent_if_the_request_is_at_fault() {
        for (code, message, expected) in [
            (422, "", Severity::Stalled),
            (403, "", Severity::Stalled),
            (409, "", Severity::Retrying),
            (500, "etcd timed out", Severity::Retrying),
            (500, "failed to create typed patch object (a): .x: not declared", Severity::Stalled),
        ] {
            assert_eq!(saying(code, message).severity(), expected, "{code} {message}");
        }
    }

    #[test]
    fn a_default_is_cleared_only_if_the_manifest_does_not_set_it() {
        let rejection = forbidding("strategy.rollingUpdate");
        let live = json!({"strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1}}});

        let patch = rejection.clear_defaults(&live, &json!({"strategy": {"type": "Recreate"}}));
        assert_eq!(patch, Some(json!({"strategy": {"type": "Recreate", "rollingUpdate": null}})));
        assert_eq!(rejection.clear_defaults(&live, &live), None);
    }

    #[test]
    fn a_field_is_blamed_by_its_path_or_by_a_webhooks_words() {
        for (rejection, expected) in [
            (forbidding("spec.probes[0].http.port"), true),
            (forbidding("spec.probes[0]"), true),
            (forbidding("spec.probes[0].tcp"), true),
            (forbidding("spec.other"), false),
            (saying(400, "denied: http is not allowed"), true),
            (saying(400, "denied: https is required"), false),
        ] {
            assert_eq!(rejection.blames("spec.probes.http"), expected, "{rejection:?}");
        }
    }

    #[test]
    fn an_old_object_blocks_a_new_one_only_if_the_rejection_points_at_it() {
        let object =
            |(api_version, kind), name| identity::object(&identity::kind(api_version, kind), &Key::new("shop", name));
        let service = ("v1", "Service");
        let quota = ("v1", "ResourceQuota");
        let webhooks = ("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration");
        let with_port = |port: u16| json!({"spec": {"ports": [{"nodePort": port}]}});

        for (message, kind, live, expected) in [
            ("port is already allocated", service, with_port(30001), true),
            ("port is already allocated", service, with_port(30002), false),
            ("the host is taken by shop/old", service, json!({}), true),
            ("the host is taken by shop/older", service, json!({}), false),
            ("exceeded quota: old, requested", quota, json!({}), true),
            ("exceeded quota: other, requested", quota, json!({}), false),
            ("admission webhook \"a.io\" denied", webhooks, json!({"webhooks": [{"name": "a.io"}]}), true),
            ("admission webhook \"b.io\" denied", webhooks, json!({"webhooks": [{"name": "a.io"}]}), false),
        ] {
            let new = (&object(service, "new"), &with_port(30001));
            assert_eq!(saying(422, message).blocked_by(new, (&object(kind, "old"), &live)), expected, "{message}");
        }
    }
}
