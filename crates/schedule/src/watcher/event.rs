//! What goes into the watcher, and what comes out.

use std::collections::HashSet;
use std::rc::Rc;

use rondo_api::messages::{ApplyWork, Job, Receipt, SynthesizeWork};
use rondo_api::{Composition, KindRef, ObjectMeta, Symphony, Synthesizer, SynthesizerRevision};
use rondo_cluster::Update;
use rondo_objects::identity::Key;
use rondo_typed::instance::{self, Instance};
use serde_json::Value;

use super::tracking::{Digest, Sighting};
use super::{Item, Namespace, WatchId};
use crate::owed::Trigger;
use crate::rollout::{Notice, Upkeep};
use crate::symphony;

/// Something that has happened. A number is the version that the watch has reached.
pub enum Event {
    /// From the watch of all Compositions.
    Compositions(Update<Box<Composition>>, u64),
    /// From that of Synthesizers.
    Synthesizers(Update<Box<Synthesizer>>),
    /// From that of revisions, or why the cluster has none for this process.
    Revisions(Result<Update<Box<SynthesizerRevision>>, String>),
    /// From that of Symphonies.
    Symphonies(Update<Box<Symphony>>),
    /// From that of slices.
    Slices(Update<Digest>, u64),
    /// From that of namespaces.
    Namespaces(Update<Namespace>),
    /// From that of the CRDs with the label of APIs.
    Definitions(Update<Value>),
    /// From a watch that [`Effect::WatchInstances`] began, or why that fails.
    Instances(InstanceWatch, Result<Update<Box<Instance>>, String>),
    /// From a watch that [`Effect::StartWatch`] began.
    Objects(WatchId, News),
    /// A pass or a refresh has ended.
    Receipt(Receipt),
    /// [`Effect::Publish`] has ended, well or badly.
    Published(Work),
    /// The answer to [`Effect::ListQueued`]; `None` if there is none.
    Queued(Option<Queued>),
    /// The answer to [`Effect::Tidy`]: whether it is certain that nothing is left to remove.
    Tidied(bool),
    /// The answer to [`Effect::Write`].
    Written(Item, Result<Written, WriteError>),
}

/// What a watch of inputs or applied objects reports.
pub enum News {
    /// The cluster has the kind in this version, with namespaces or without.
    Served(KindRef, bool),
    /// It has no such kind.
    Unserved,
    /// A list begins, which will show all that has happened so far.
    Listing,
    /// Objects have changed, and the watch has reached this version.
    Changed(Update<(Key, Sighting)>, u64),
    /// Rondo may not watch them.
    Denied(String),
    /// The cluster cannot be asked.
    Failed(String),
}

/// Names the watch of an API's instances.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct InstanceWatch {
    /// The name of the CRD, which begins with the plural.
    pub crd: String,
    /// Its UID.
    pub uid: String,
    /// The kind.
    pub kind: KindRef,
}

/// The Compositions that have a message on the bus, whether it waits or is being handled.
#[derive(Default)]
pub struct Queued {
    /// For the synthesizer or the slicer.
    pub syntheses: HashSet<Key>,
    /// For the applier.
    pub passes: HashSet<Key>,
}

/// What the server returned for a write, so that the next look need not wait for the watch.
#[derive(Default)]
pub struct Written {
    /// Compositions.
    pub compositions: Vec<Composition>,
    /// A Symphony.
    pub symphony: Option<Box<Symphony>>,
    /// A Synthesizer.
    pub synthesizer: Option<Box<Synthesizer>>,
    /// The CRD of an API.
    pub definition: Option<Value>,
    /// An instance.
    pub instance: Option<Box<Instance>>,
    /// What has become of a revision.
    pub revision: Option<Update<Box<SynthesizerRevision>>>,
}

impl From<Composition> for Written {
    fn from(composition: Composition) -> Self {
        Self { compositions: vec![composition], ..Self::default() }
    }
}

/// Why a write failed.
pub struct WriteError {
    /// Whether it was only made from an outdated view.
    pub conflict: bool,
    /// Whether somebody has to mend the cause.
    pub lasting: bool,
    /// The cause in words.
    pub message: String,
}

/// Something that the watcher wants done.
pub enum Effect {
    /// Write to the cluster that holds the Compositions.
    Write(Item, Write),
    /// Send a message.
    Publish(Work),
    /// Begin a watch.
    StartWatch(WatchId),
    /// End one.
    StopWatch(WatchId),
    /// Begin the watch of an API's instances, or with `false` end it.
    WatchInstances(InstanceWatch, bool),
    /// Find out what the bus holds.
    ListQueued,
    /// Remove what crashes have left on the bus.
    Tidy {
        /// Stored outputs go too, because no synthesis is owed.
        outputs: bool,
    },
    /// Log that something is wrong.
    Warn(String),
    /// Log something else.
    Note(String),
}

/// A message for another stage.
#[derive(Clone)]
pub enum Work {
    /// Asks for a synthesis.
    Synthesize(SynthesizeWork),
    /// Asks for a pass.
    Apply(ApplyWork, Reason),
}

impl Work {
    /// What it is about.
    pub fn job(&self) -> &Job {
        match self {
            Self::Synthesize(work) => &work.job,
            Self::Apply(work, _) => &work.job,
        }
    }
}

/// A change to one of Rondo's own objects. Each holds only if the object is still as it was seen.
pub enum Write {
    /// Give a Composition its finalizer.
    AddFinalizer(Box<ObjectMeta>),
    /// Turn the first Composition's status into the second's, which dispatches a synthesis if there is a trigger.
    Status(Rc<Composition>, Box<Composition>, Option<Trigger>),
    /// Take a Composition's finalizer away, unless the Symphony with this name and UID turns out to exist.
    RemoveFinalizer(Rc<Composition>, Option<(Key, String)>),
    /// Delete a slice, unless a fresh read of its Composition [`needs`](super::needs) it.
    DeleteSlice(Rc<Digest>),
    /// Carry out a Symphony's plan.
    Symphony(Rc<Symphony>, Vec<symphony::Action>),
    /// Merge this into a Synthesizer, and then tell people of it.
    Rollout(Box<ObjectMeta>, Value, Option<Notice>),
    /// Turn the first Composition's spec, labels and annotations into the second's.
    Conform(Rc<Composition>, Box<Composition>),
    /// Do this for an instance of the CRD with this name.
    Instance(String, Rc<Instance>, instance::Action),
    /// Create or replace the CRD of an API.
    Define(Value),
    /// Delete it, unless a fresh read shows an instance.
    Undefine(InstanceWatch),
    /// Give a Synthesizer the finalizer of APIs, or take it away.
    HoldSynthesizer(Box<ObjectMeta>, Holding),
    /// Make, mark or delete a revision.
    Revision(Upkeep),
    /// Create a vanished namespace, unless this UID shows that to be done, and delete it properly.
    RecoverNamespace(String, Option<String>),
}

/// What becomes of a Synthesizer's finalizer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holding {
    /// It is added.
    Hold,
    /// It is removed, unless a fresh read shows that the Synthesizer has a CRD.
    LetGo,
    /// It is removed, because Rondo is being uninstalled.
    Release,
}

/// Why a pass is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// An earlier watcher left it unfinished, and may have been of a release that knew fewer kinds of failure.
    Unfinished,
    /// There is a new synthesis.
    NewSynthesis,
    /// It is no longer suspended, or its deletion no longer waits.
    Resumed,
    /// Its labels or annotations have changed, or its deletion has begun.
    CompositionChanged,
    /// A slice has gone.
    SlicesLost,
    /// An object has drifted, or one that is waited for has changed.
    ObjectsChanged,
    /// The target has failed, is back, or has new credentials.
    TargetChanged,
    /// Another part has moved on.
    OtherPart,
    /// A reconcile interval or a poll has come round.
    Interval,
    /// A rollout wants to know its health.
    HealthCheck,
    /// The last pass failed.
    Retry,
}
