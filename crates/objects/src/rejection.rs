//! What a refusal by the API server means.

use rondo_api::messages::ObjectRef;
use rondo_api::{KindRef, Severity};
use serde::Deserialize;
use serde_json::Value;

use crate::compare::merge_diff;
use crate::identity::{Key, group, is_kind};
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

/// Complaints about a manifest that come with status 500, each with the text before its cause: one that does not fit
/// the schema, and one with a value that cannot be parsed, such as a quantity.
const UNFIT: [(&str, &str); 2] = [
    ("failed to create typed patch object", "): "),
    ("failed to convert new object", "unable to convert unstructured object to "),
];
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
        self.unfit().unwrap_or(&self.message)
    }

    fn unfit(&self) -> Option<&str> {
        UNFIT.iter().find_map(|(start, before)| Some(self.message.split_once(start)?.1.split_once(before)?.1))
    }

    /// Whether somebody has to mend it.
    pub fn severity(&self) -> Severity {
        match self.code {
            400..=403 | 405 | 406 | 413 | 415 | 422 => Severity::Stalled,
            _ if self.unfit().is_some() => Severity::Stalled,
            _ => Severity::Retrying,
        }
    }

    /// Whether it was refused because its namespace is being deleted, or is gone.
    pub fn namespace_is_going(&self) -> bool {
        self.missing_namespace().is_some()
            || self.code == 403 && self.message.contains("because it is being terminated")
    }

    /// Whether access control refused it. Admission answers with the same code and reason, and other words.
    pub fn lacks_rights(&self) -> bool {
        self.code == 403 && self.message.contains("is forbidden: User")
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

    /// Whether the server could not compare the object across the API versions in which its fields are owned.
    pub fn is_about_versions(&self) -> bool {
        let words = ["failed to prune fields", "failed to convert", "field not declared in schema"];
        self.code == 500 && self.unfit().is_none() && words.iter().any(|words| self.message.contains(words))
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

    /// Whether it finds fault with the field at a dotted path, with a part of it, or with its standing beside another.
    pub fn blames(&self, path: &str) -> bool {
        let (parent, name) = path.rsplit_once('.').unwrap_or(("", path));
        let blames = |cause: &Field| {
            let field: String = cause.field.split(['[', ']']).step_by(2).collect();
            let beside = field.rsplit_once('.').is_some_and(|(its_parent, _)| its_parent == parent);
            format!("{field}.").starts_with(&format!("{path}."))
                || field == parent && !parent.is_empty()
                || beside && cause.reason == "FieldValueForbidden"
        };
        // A webhook says it in words.
        let mentions = || self.message.split(|c: char| !c.is_alphanumeric()).any(|word| word == name);
        self.details.causes.iter().any(blames)
            || self.details.causes.iter().all(|cause| cause.field.is_empty()) && mentions()
    }

    /// What a ResourceQuota lacks, if that is why.
    pub fn exceeded(&self) -> Option<Exceeded> {
        Exceeded::parse(&self.message).filter(|_| self.code == 403)
    }

    /// Whether an object of this kind could be what keeps `new` out, so that it is worth reading.
    pub fn may_be_blocked_by(new: &ObjectRef, old: &KindRef) -> bool {
        is_kind(old, group(&new.kind), &new.kind.kind) || kinds::intercepts(old) || is_kind(old, "", "ResourceQuota")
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
            let hooks = live["webhooks"].as_array().into_iter().flatten();
            let names =
                hooks.map(|hook| format!("webhook {}", hook["name"])).chain([format!("binding '{}'", old.name)]);
            return names.into_iter().any(|name| self.message.contains(&name));
        }
        if is_kind(&old.kind, "", "ResourceQuota") && old.namespace == new.namespace {
            return ["exceeded quota: {},", "failed quota: {}:"]
                .iter()
                .any(|words| self.message.contains(&words.replace("{}", &old.name)));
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
        let same_address = self.message.contains("already allocated")
            && addresses(manifest).iter().any(|address| held.contains(address));
        // Admission webhooks that enforce uniqueness, as of an Ingress's host, name the holder.
        let named =
            !old.namespace.is_empty() && words().any(|word| word == Key::new(&old.namespace, &old.name).to_string());
        is_kind(&old.kind, group(&new.kind), &new.kind.kind) && (same_address || named)
    }
}
