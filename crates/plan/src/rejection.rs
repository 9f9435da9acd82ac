//! What a refusal by the API server means.

use rondo_api::Severity;
use rondo_api::messages::ObjectRef;
use serde::Deserialize;
use serde_json::Value;

use crate::compare::merge_diff;
use crate::identity::{Key, group};

/// A failure `Status` from the API server.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, thiserror::Error)]
#[error("{}", self.explain())]
#[serde(default)]
pub struct Rejection {
    /// The HTTP status.
    pub code: u16,
    /// The server's words.
    pub message: String,
    /// What it is about.
    pub details: Details,
}

/// What a rejection is about.
#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default)]
pub struct Details {
    /// The object's name.
    pub name: String,
    /// Its kind, or the plural of that.
    pub kind: String,
    causes: Vec<Field>,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default)]
struct Field {
    field: String,
    reason: String,
}

/// How the server begins a complaint about a manifest that does not fit the schema. It comes with status 500.
const UNTYPED: &str = "failed to create typed patch object";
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
        let schema_error = self.message.split_once(UNTYPED).and_then(|(_, rest)| rest.split_once("): "));
        schema_error.map_or(&self.message, |(_, cause)| cause)
    }

    /// Whether somebody has to mend it.
    pub fn severity(&self) -> Severity {
        match self.code {
            400..=403 | 405 | 406 | 413 | 415 | 422 => Severity::Stalled,
            _ if self.message.contains(UNTYPED) => Severity::Stalled,
            _ => Severity::Retrying,
        }
    }

    /// The namespace whose absence it is about, if it is about one.
    pub fn missing_namespace(&self) -> Option<&str> {
        (self.code == 404 && self.details.kind == "namespaces").then_some(&self.details.name)
    }

    /// Whether it refuses a change to a field that cannot change.
    pub fn immutable(&self) -> bool {
        self.code == 422 && IMMUTABLE.iter().any(|phrase| self.message.contains(phrase))
    }

    /// A merge patch that sets the wanted values around each offending field that `wanted` does not set, and clears
    /// that field. The server defaulted it for an earlier value, as it does `rollingUpdate` for a Deployment.
    pub fn clear_defaults(&self, live: &Value, wanted: &Value) -> Option<Value> {
        let mut cleared = live.clone();
        let offending = self
            .details
            .causes
            .iter()
            .filter(|cause| ["FieldValueForbidden", "FieldValueInvalid"].contains(&cause.reason.as_str()));
        for cause in offending.filter(|_| self.code == 422 && !self.immutable()) {
            let (parent, name) = cause.field.rsplit_once('.')?;
            let parent = format!("/{}", parent.replace(['.', '['], "/").replace(']', ""));
            let siblings =
                wanted.pointer(&parent).filter(|siblings| siblings.is_object() && siblings.get(name).is_none())?;
            let holder = cleared.pointer_mut(&parent)?;
            holder.as_object_mut()?.remove(name)?;
            // Only the choice itself: merged whole, a list would lose the items that others added.
            let scalars = siblings.as_object()?.iter().filter(|(_, value)| !value.is_array() && !value.is_object());
            json_patch::merge(holder, &scalars.map(|(key, value)| (key.clone(), value.clone())).collect());
        }
        (cleared != *live).then(|| merge_diff(live, &cleared))
    }

    /// Whether the object `old`, which is no longer wanted, is what keeps `new` from being created.
    pub fn blocked_by(&self, (new, manifest): (&ObjectRef, &Value), (old, live): (&ObjectRef, &Value)) -> bool {
        if new.kind.kind != old.kind.kind || group(&new.kind) != group(&old.kind) {
            return false;
        }
        let addresses = |service: &Value| {
            let ports = service["spec"]["ports"].as_array().into_iter().flatten().map(|port| &port["nodePort"]);
            ports
                .chain([&service["spec"]["clusterIP"]])
                .filter(|value| !value.is_null() && *value != "None")
                .cloned()
                .collect::<Vec<_>>()
        };
        let held = addresses(live);
        let words = || self.message.split(|c: char| c.is_whitespace() || "\"',;:".contains(c));
        self.message.contains("exceeded quota") && new.namespace == old.namespace
            || self.message.contains("already allocated") && addresses(manifest).iter().any(|address| held.contains(address))
            // Admission webhooks that enforce uniqueness, as of an Ingress's host, name the holder.
            || !old.namespace.is_empty() && words().any(|word| word == Key::new(&old.namespace, &old.name).to_string())
    }
}
