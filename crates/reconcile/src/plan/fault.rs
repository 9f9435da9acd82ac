//! Why an entry could not be reconciled.

use rondo_api::messages::ObjectRef;
use rondo_api::{Cause, Severity, reasons};
use rondo_manifest::policy::Malformed;
use rondo_objects::identity::describe;
use rondo_objects::rejection::Rejection;
use rondo_objects::words::cause;
use rondo_slices::codec::Unreadable;

use crate::gate::Refusal;

const CONFLICT: u16 = 409;

/// Why an entry could not be reconciled.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}", cause.message)]
pub struct Fault {
    /// The fault as the status tells it.
    pub cause: Cause,
    kind: FaultKind,
}

#[derive(Clone, Debug)]
enum FaultKind {
    /// The API server refused a request.
    Rejected(Box<Rejection>),
    /// The gate refused a deletion.
    Refused(Box<Refusal>),
    /// The synthesis is no longer current. The reconcile stops, and the entry's state stays as it was.
    Superseded,
    /// The cause says all that is known.
    Other,
}

impl Fault {
    pub(crate) fn new(reason: &str, severity: Severity, message: impl Into<String>) -> Self {
        Self { cause: cause(reason, severity, message), kind: FaultKind::Other }
    }

    /// A permanent fault, which a person has to fix.
    pub(crate) fn stalled(message: impl Into<String>) -> Self {
        Self::new(reasons::APPLY_FAILED, Severity::Stalled, message)
    }

    /// A fault that a retry may overcome.
    pub(crate) fn transient(message: impl Into<String>) -> Self {
        Self::new(reasons::APPLY_FAILED, Severity::Retrying, message)
    }

    /// A deletion that must not happen yet.
    pub(crate) fn deletion_held(message: impl Into<String>) -> Self {
        Self::new(reasons::DELETION_HELD, Severity::Stalled, message)
    }

    /// A deletion that the gate has refused for now. `lead` says what was not done.
    pub(crate) fn refused(lead: &str, refusal: Refusal) -> Self {
        let message = format!("{lead}, because {refusal}");
        let cause = match refusal {
            Refusal::SuccessorAwaited(_) => cause(reasons::WAITING_FOR_OBJECTS, Severity::Retrying, message),
            _ => cause(reasons::DELETION_HELD, Severity::Stalled, message),
        };
        Self { cause, kind: FaultKind::Refused(refusal.into()) }
    }

    /// A StatefulSet that is applied without the shrinking that its manifest asks for.
    pub(crate) fn shrinking_refused(refusal: Refusal) -> Self {
        Self::refused("it keeps its pods", refusal)
    }

    /// An object of a kind that the cluster does not have.
    pub(crate) fn no_such_kind(object: &ObjectRef, severity: Severity) -> Self {
        let message = format!("the cluster has no kind {} in {}", object.kind.kind, object.kind.api_version);
        Self::new(reasons::APPLY_FAILED, severity, message)
    }

    /// The fence has found that the synthesis is no longer current.
    pub(crate) fn superseded() -> Self {
        Self { cause: Cause::default(), kind: FaultKind::Superseded }
    }

    /// Names the object in the message, for an entry that stands for several.
    pub(crate) fn about(mut self, object: &ObjectRef) -> Self {
        self.cause.message = format!("{}: {}", describe(object), self.cause.message);
        self
    }

    /// Adds advice to the message, in brackets.
    pub(crate) fn advise(&mut self, advice: &str) {
        self.cause.message = format!("{} ({advice})", self.cause.message);
    }

    /// Makes the server's rejection count as a conflict, so that the object is read again.
    pub(crate) fn treat_as_conflict(&mut self) {
        if let FaultKind::Rejected(rejection) = &mut self.kind {
            rejection.code = CONFLICT;
        }
    }

    pub(crate) fn rejection(&self) -> Option<&Rejection> {
        match &self.kind {
            FaultKind::Rejected(rejection) => Some(rejection),
            _ => None,
        }
    }

    pub(crate) fn refusal(&self) -> Option<&Refusal> {
        match &self.kind {
            FaultKind::Refused(refusal) => Some(refusal),
            _ => None,
        }
    }

    pub(crate) fn is_superseded(&self) -> bool {
        matches!(self.kind, FaultKind::Superseded)
    }

    /// Whether the object changed between a read and the write that relied on it.
    pub(crate) fn is_conflict(&self) -> bool {
        self.rejection().is_some_and(|rejection| rejection.code == CONFLICT)
    }

    /// Whether the only trouble is that a person has to decide about data.
    pub(crate) fn awaits_decision(&self) -> bool {
        self.refusal().is_some_and(Refusal::awaits_decision)
    }
}

impl From<Refusal> for Fault {
    fn from(refusal: Refusal) -> Self {
        Self::refused("it is not deleted", refusal)
    }
}

impl From<Malformed> for Fault {
    fn from(error: Malformed) -> Self {
        Self::new(reasons::INVALID_ANNOTATION, Severity::Stalled, error.to_string())
    }
}

impl From<&Unreadable> for Fault {
    fn from(error: &Unreadable) -> Self {
        Self::new(reasons::SLICES_LOST, Severity::Stalled, format!("its manifest cannot be read: {error}"))
    }
}

impl From<rondo_cluster::Error> for Fault {
    fn from(error: rondo_cluster::Error) -> Self {
        let kind = match error.rejection() {
            Some(rejection) => FaultKind::Rejected(rejection.clone().into()),
            None => FaultKind::Other,
        };
        Self { cause: cause(reasons::APPLY_FAILED, error.severity(), error.to_string()), kind }
    }
}
