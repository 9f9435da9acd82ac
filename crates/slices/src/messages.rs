//! Keeps controllers' messages out of Rondo's own, wherever they may hold a secret value.
//!
//! A controller may quote any Secret that it has read: one that no manifest holds, or an earlier value of one. No mask
//! knows those values, and a viewer without the sealing key has no mask at all. So where Secrets are involved, Rondo
//! shows only the reason of a condition, and leaves out its message.

use rondo_objects::health::{Verdict, quotation};
use rondo_objects::identity::is_kind;
use rondo_objects::json::text;
use serde_json::Value;

use crate::entry::Entry;

/// Whether a synthesis has read a Secret or outputs one.
pub fn has_secrets(entries: &[Entry]) -> bool {
    entries.iter().any(|entry| is_kind(&entry.stored.object.kind, "", "Secret") || !entry.stored.is_in_the_open())
}

/// The readiness of `live`, with its explanation screened by [`screen_message`].
pub fn screened(verdict: Verdict, live: &Value, has_secrets: bool) -> Verdict {
    match verdict {
        Verdict::Ready(_) => verdict,
        Verdict::Waiting(why) => Verdict::Waiting(screen_message(why, live, has_secrets)),
        Verdict::Failed(why) => Verdict::Failed(screen_message(why, live, has_secrets)),
    }
}

/// Removes the controller's message from the end of `why`, if the synthesis [`has_secrets`] or `live` names a Secret.
pub fn screen_message(why: String, live: &Value, has_secrets: bool) -> String {
    if !has_secrets && !names_a_secret(&live["spec"]) {
        return why;
    }

    let conditions = live["status"]["conditions"].as_array().into_iter().flatten();
    let quoted_conditions = conditions.chain([&live["status"]]).filter_map(|condition| {
        let own_words = why.strip_suffix(&quotation(condition)?)?;
        Some((own_words, text(condition, "/reason")))
    });
    // One condition's message may be the end of another's, so remove the longest that matches.
    match quoted_conditions.min_by_key(|(own_words, _)| own_words.len()) {
        Some((own_words, reason)) if is_conventional_reason(reason) => format!("{own_words}: {reason}"),
        Some((own_words, _)) => own_words.into(),
        None => why,
    }
}

/// Whether a spec has a field such as `secretRef`, `passwordSecret` or `credentialsRef`, or one such as `kind: Secret`.
fn names_a_secret(spec: &Value) -> bool {
    match spec {
        Value::Object(fields) => fields.iter().any(|(name, field)| {
            let name = name.to_lowercase();
            name.contains("secret") || name.contains("credential") || names_a_secret(field)
        }),
        Value::Array(items) => items.iter().any(names_a_secret),
        other => other == "Secret",
    }
}

/// By convention a reason is one word in camel case from a fixed list. Any other text might be a secret value.
fn is_conventional_reason(reason: &str) -> bool {
    reason.starts_with(|c: char| c.is_ascii_uppercase()) && reason.chars().all(|c| c.is_ascii_alphabetic())
}

#[cfg(test)]
mod tests {
    use rondo_objects::health;
    use serde_json::json;

    use super::*;

    fn said(spec: Value, reason: &str, has_secrets: bool) -> Verdict {
        let ready = json!({"type": "Ready", "status": "False", "reason": reason, "message": "cannot log in: hunter2"});
        let live = json!({"spec": spec, "status": {"conditions": [{"type": "Other", "message": "hunter2"}, ready]}});
        screened(health::evaluate(&live), &live, has_secrets)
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
