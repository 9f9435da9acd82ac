//! Keeps what controllers write out of Rondo's own messages, where that may hold a secret value.
//!
//! A controller may quote any Secret that it has read: one that no manifest holds, or an earlier value of one. No mask
//! knows those, and a viewer without the sealing key has no mask at all. So only the condition's reason is shown.

use rondo_manifest::readiness::Verdict;
use rondo_manifest::readiness::health::quotation;
use rondo_objects::identity::{is_kind, text};
use serde_json::Value;

use crate::entry::Entry;

/// Whether a synthesis has read a Secret or outputs one.
pub fn has_secrets(entries: &[Entry]) -> bool {
    entries.iter().any(|Entry { stored, .. }| {
        is_kind(&stored.object.kind, "", "Secret") || !stored.content.as_ref().is_ok_and(|content| !content.sealed)
    })
}

/// A verdict about `live` without its controller's message, if the synthesis [`has_secrets`] or the object names a Secret.
pub fn screened(verdict: Verdict, live: &Value, has_secrets: bool) -> Verdict {
    match verdict {
        Verdict::Ready(_) => verdict,
        Verdict::Waiting(why) => Verdict::Waiting(screened_text(why, live, has_secrets)),
        Verdict::Failed(why) => Verdict::Failed(screened_text(why, live, has_secrets)),
    }
}

/// The same for the words of a verdict.
pub fn screened_text(why: String, live: &Value, has_secrets: bool) -> String {
    if !has_secrets && !names_a_secret(&live["spec"]) {
        return why;
    }
    let conditions = live["status"]["conditions"].as_array().into_iter().flatten();
    let quoted = conditions.chain([&live["status"]]).filter_map(|condition| {
        let meaning = why.strip_suffix(&quotation(condition)?)?;
        Some((meaning, text(condition, "/reason")))
    });
    // One message may end as another does, so the longest counts.
    match quoted.min_by_key(|(meaning, _)| meaning.len()) {
        Some((meaning, reason)) if is_word(reason) => format!("{meaning}: {reason}"),
        Some((meaning, _)) => meaning.into(),
        None => why,
    }
}

/// Whether a spec has a field such as `secretRef`, `passwordSecret` or `credentialsRef`, or one such as `kind: Secret`.
fn names_a_secret(spec: &Value) -> bool {
    match spec {
        Value::Object(fields) => fields.iter().any(|(name, field)| {
            ["secret", "credential"].iter().any(|word| name.to_lowercase().contains(word)) || names_a_secret(field)
        }),
        Value::Array(items) => items.iter().any(names_a_secret),
        other => other == "Secret",
    }
}

/// By convention, a reason is one word in camel case from a fixed list.
fn is_word(reason: &str) -> bool {
    reason.starts_with(|c: char| c.is_ascii_uppercase()) && reason.chars().all(|c| c.is_ascii_alphabetic())
}

#[cfg(test)]
mod tests {
    use rondo_manifest::readiness::health;
    use serde_json::json;

    use super::*;

    fn said(spec: Value, reason: &str, has_secrets: bool) -> Verdict {
        let ready = json!({"type": "Ready", "status": "False", "reason": reason, "message": "cannot log in: hunter2"});
        let live = json!({"spec": spec, "status": {"conditions": [{"type": "Other", "message": "hunter2"}, ready]}});
        screened(health::judge(&live), &live, has_secrets)
    }

    #[test]
    fn a_message_is_left_out_wherever_secrets_are_about() {
        let waits = |why: &str| Verdict::Waiting(why.into());
        assert_eq!(said(json!({}), "LoginFailed", false), waits("it is not ready: cannot log in: hunter2"));
        assert_eq!(said(json!({}), "LoginFailed", true), waits("it is not ready: LoginFailed"));
        assert_eq!(
            said(json!({"users": [{"secretRef": "a"}]}), "LoginFailed", false),
            waits("it is not ready: LoginFailed")
        );
        assert_eq!(said(json!({}), "hunter2", true), waits("it is not ready"));
    }
}
