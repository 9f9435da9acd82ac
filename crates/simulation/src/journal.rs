//! What has happened in a simulation, in order.

use std::fmt;
use std::rc::Rc;
use std::sync::Arc;

use rondo_api::messages::EventType;
use rondo_model::{Call, Change};
use rondo_objects::identity::Key;
use serde_json::Value;

use crate::{Fault, Site};

/// One of Rondo's four stages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stage {
    /// Decides what is owed.
    Watcher,
    /// Runs functions.
    Synthesizer,
    /// Commits their outputs.
    Slicer,
    /// Applies and deletes objects.
    Applier,
}

/// Who has done something.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Actor {
    /// The test, as a person or as somebody else's controller.
    Person,
    /// The garbage collector, or the controller of Namespaces or CRDs.
    Kubernetes,
    /// Rondo, while it handles one message or makes one write of the watcher.
    Worker {
        /// Tells this worker from all others.
        number: usize,
        /// Its stage.
        stage: Stage,
        /// The Composition that its message is about; empty for the watcher.
        composition: Key,
    },
}

/// A request of Rondo's that has reached a server.
#[derive(Clone, Debug)]
pub struct Request {
    /// Who sent it.
    pub actor: Actor,
    /// Where it went.
    pub site: Site,
    /// What it asked for.
    pub call: Call,
    /// The HTTP status of the answer.
    pub code: u16,
}

/// One entry of the journal.
#[derive(Clone, Debug)]
pub enum Record {
    /// A request was served. If it changed an object, [`Record::Changed`] follows.
    Request(Request),
    /// An object was created, changed or removed.
    Changed(Actor, Site, Change),
    /// A slicer was handed these objects, which a function had put out.
    Output(Actor, Rc<[Value]>),
    /// The applier reported an event of this type and with this message.
    Event(EventType, String),
    /// The dice chose a fault.
    Fault(Fault),
    /// A cluster went back to a snapshot, which has these objects.
    Restored(Site, Vec<Arc<Value>>),
}

impl fmt::Display for Actor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Worker { number, stage, composition } => write!(f, "{stage:?} #{number} {}", composition.name),
            other => write!(f, "{other:?}"),
        }
    }
}

/// The alternate form, `{:#}`, has the body of a request too.
impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Request(Request { actor, call, code, .. }) => {
                let dry_run = if call.is_dry_run() { " (dry run)" } else { "" };
                write!(f, "{actor}: {:?} {}/{}{dry_run}: {code}", call.verb, call.plural, call.name)?;
                if f.alternate() && !call.body.is_null() {
                    write!(f, " {}", call.body)?;
                }
                Ok(())
            }
            Self::Changed(actor, _, change) => {
                let what = match (&change.before, &change.after) {
                    (None, _) => "created",
                    (_, None) => "removed",
                    (_, Some(after)) if after["metadata"]["deletionTimestamp"].is_string() => "changed the terminating",
                    _ => "changed",
                };
                let status = change.after.as_ref().and_then(|after| after["status"]["simplified"]["status"].as_str());
                write!(f, "{actor} {what} {} (version {}) {}", change.id, change.version, status.unwrap_or_default())
            }
            Self::Output(actor, objects) => write!(f, "{actor} is handed {}", Value::from(&objects[..])),
            Self::Event(kind, message) => write!(f, "event {kind:?}: {message}"),
            Self::Fault(fault) => write!(f, "fault: {fault:?}"),
            Self::Restored(site, _) => write!(f, "the {site:?} cluster is restored"),
        }
    }
}
