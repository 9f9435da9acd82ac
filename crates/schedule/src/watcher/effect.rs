//! What comes out of the watcher.

use std::rc::Rc;
use std::sync::Arc;

use rondo_api::messages::{ApplyWork, Job, SynthesizeWork};
use rondo_api::{Composition, ObjectMeta, Symphony};
use rondo_objects::identity::Key;
use rondo_slices::codec::Cipher;
use rondo_slices::unwritten::UnwrittenStatus;
use rondo_typed::instance::{self, Instance};
use serde_json::Value;

use super::apis::CrdPlanning;
use super::queue::Item;
use super::tracking::SliceSummary;
use super::watch_id::{InstanceWatch, WatchId};
use crate::owed::Trigger;
use crate::rollout::{Notice, Upkeep};
use crate::symphony;

/// Something that the watcher wants done.
pub enum Effect {
    /// Write to the cluster that holds the Compositions.
    Write(Item, Write),
    /// Send a message, with the Composition's unwritten status if it has one.
    Publish(Work, Option<Box<UnwrittenStatus>>),
    /// Report the dispatch that this Composition's status has, although it is not written.
    ReportDispatch(Box<Composition>, Trigger),
    /// Begin a watch of metadata.
    StartWatch(WatchId),
    /// End a watch of metadata.
    StopWatch(WatchId),
    /// Begin the watch of an API's instances.
    StartInstanceWatch(InstanceWatch),
    /// End the watch of an API's instances.
    StopInstanceWatch(InstanceWatch),
    /// Run this on another thread.
    PlanCrd(Box<CrdPlanning>),
    /// Find out what the bus holds.
    ListQueued,
    /// Remove what crashes have left on the bus.
    Tidy {
        /// Whether stored outputs go too, because no synthesis is owed.
        outputs: bool,
    },
    /// Log a warning.
    Warn(String),
    /// Log information.
    Note(String),
}

/// A message for another stage.
#[derive(Clone)]
pub enum Work {
    /// Asks for a synthesis.
    Synthesize(SynthesizeWork),
    /// Asks for a reconcile.
    Apply(ApplyWork, Reason),
}

/// The kinds of [`Work`]. A Composition is owed at most one message of each kind.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum WorkKind {
    Synthesis,
    Reconcile,
}

impl Work {
    /// The Composition and the synthesis that the message is about.
    pub fn job(&self) -> &Job {
        match self {
            Self::Synthesize(work) => &work.job,
            Self::Apply(work, _) => &work.job,
        }
    }

    /// The message with an unwritten status in it.
    pub fn carrying(mut self, status: &UnwrittenStatus, cipher: &dyn Cipher) -> Self {
        let sealed = Some(status.seal(self.job(), cipher));
        match &mut self {
            Self::Synthesize(work) => work.unwritten = sealed,
            Self::Apply(work, _) => work.unwritten = sealed,
        }
        self
    }

    pub(super) fn kind(&self) -> WorkKind {
        match self {
            Self::Synthesize(_) => WorkKind::Synthesis,
            Self::Apply(..) => WorkKind::Reconcile,
        }
    }
}

/// A change to one of Rondo's own objects. Each succeeds only if the object is still as it was seen.
pub enum Write {
    /// Give a Composition its finalizer.
    AddFinalizer(Box<ObjectMeta>),
    /// Turn the first Composition's status into the second's, which dispatches a synthesis if there is a trigger.
    Status(Rc<Composition>, Box<Composition>, Option<Trigger>),
    /// Take a Composition's finalizer away, unless the Symphony with this name and UID turns out to exist.
    RemoveFinalizer(Rc<Composition>, Option<(Key, String)>),
    /// Delete a slice, unless a fresh read of its Composition [`needs`](super::needs) it.
    DeleteSlice(Rc<SliceSummary>),
    /// Carry out a Symphony's plan.
    Symphony(Rc<Symphony>, Vec<symphony::Action>),
    /// Merge this patch into a Synthesizer, and then publish the notice.
    Rollout(Box<ObjectMeta>, Value, Option<Notice>),
    /// Turn the first Composition's spec, labels and annotations into the second's.
    Conform(Rc<Composition>, Box<Composition>),
    /// Carry out an action for an instance of the CRD with this name.
    Instance(String, Arc<Instance>, instance::Action),
    /// Create or replace the CRD of an API.
    Define(Value),
    /// Delete the CRD of an API, unless a fresh read shows an instance.
    Undefine(InstanceWatch),
    /// Give a Synthesizer the finalizer of APIs, or take it away.
    ApiFinalizer(Box<ObjectMeta>, FinalizerChange),
    /// Make, annotate or delete a revision or a snapshot.
    Upkeep(Upkeep),
    /// Create a vanished namespace, and delete it properly. With a UID, it has been created already.
    RecoverNamespace(String, Option<String>),
}

/// What becomes of a Synthesizer's finalizer of APIs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FinalizerChange {
    /// Add the finalizer.
    Add,
    /// Remove the finalizer, unless a fresh read shows that the Synthesizer has a CRD.
    RemoveUnlessDefined,
    /// Remove the finalizer, because Rondo is being uninstalled.
    Remove,
}

/// Why a reconcile is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// The Composition was not ready, or was being deleted, when this watcher first saw it.
    Unfinished,
    /// There is a new synthesis.
    NewSynthesis,
    /// The Composition is no longer suspended, or its deletion no longer waits.
    Resumed,
    /// The Composition's labels or annotations have changed, or its deletion has begun.
    CompositionChanged,
    /// A slice has gone.
    SlicesLost,
    /// An object has drifted, or one that is waited for has changed.
    ObjectsChanged,
    /// The target has failed, is back, or has new credentials.
    TargetChanged,
    /// Another part of a `--resource-filter` has moved on.
    OtherPart,
    /// A reconcile interval or a poll has come round.
    Interval,
    /// A rollout wants to know the Composition's health.
    HealthCheck,
    /// The last reconcile failed.
    Retry,
}
