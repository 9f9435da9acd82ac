//! The failures that a real API server answers with, in its words.

use serde_json::{Value, json};

use crate::kinds::Kind;

/// A failure `Status`.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{code}: {message}")]
pub struct Refusal {
    /// The HTTP status.
    pub code: u16,
    /// The server's words.
    pub message: String,
    details: Value,
}

impl Refusal {
    /// A refusal that is about no object in particular.
    pub fn new(code: u16, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), details: json!({}) }
    }

    /// What a server answers while its storage is in trouble.
    pub fn internal() -> Self {
        Self::new(500, "etcdserver: request timed out")
    }

    fn about(kind: &Kind, name: &str, code: u16, message: String) -> Self {
        Self { code, message, details: json!({"name": name, "group": kind.group(), "kind": kind.plural}) }
    }

    pub(crate) fn no_such_path() -> Self {
        Self::new(404, "the server could not find the requested resource")
    }

    pub(crate) fn not_found(kind: &Kind, name: &str) -> Self {
        Self::about(kind, name, 404, format!("{} {name:?} not found", kind.resource()))
    }

    pub(crate) fn no_namespace(name: &str) -> Self {
        let details = json!({"name": name, "kind": "namespaces"});
        Self { code: 404, message: format!("namespaces {name:?} not found"), details }
    }

    pub(crate) fn already_exists(kind: &Kind, name: &str) -> Self {
        Self::about(kind, name, 409, format!("{} {name:?} already exists", kind.resource()))
    }

    pub(crate) fn conflict(kind: &Kind, name: &str, why: &str) -> Self {
        Self::about(kind, name, 409, format!("Operation cannot be fulfilled on {} {name:?}: {why}", kind.resource()))
    }

    pub(crate) fn forbidden(kind: &Kind, name: &str, why: &str) -> Self {
        Self::about(kind, name, 403, format!("{} {name:?} is forbidden: {why}", kind.resource()))
    }

    pub(crate) fn invalid(kind: &Kind, name: &str, field: &str, why: &str) -> Self {
        let reason = if why.starts_with("Forbidden") { "FieldValueForbidden" } else { "FieldValueInvalid" };
        let cause = json!({"field": field, "reason": reason, "message": why});
        let details = json!({"name": name, "group": kind.group(), "kind": kind.name, "causes": [cause]});
        Self { code: 422, message: format!("{} {name:?} is invalid: {field}: {why}", kind.name), details }
    }

    pub(crate) fn to_status(&self) -> Value {
        json!({
            "apiVersion": "v1",
            "kind": "Status",
            "status": "Failure",
            "code": self.code,
            "message": self.message,
            "details": self.details,
        })
    }
}
