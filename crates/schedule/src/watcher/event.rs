//! What goes into the watcher.

use std::collections::HashSet;

use rondo_api::messages::Receipt;
use rondo_api::{Composition, InputSnapshot, KindRef, Symphony, Synthesizer, SynthesizerRevision};
use rondo_cluster::Update;
use rondo_objects::identity::Key;
use rondo_typed::instance::Instance;
use serde_json::Value;

use super::apis::PlannedCrd;
use super::effect::Work;
use super::queue::Item;
use super::tracking::{Namespace, ObservedMetadata, SliceSummary};
use super::watch_id::{InstanceWatch, WatchId};

/// Something that has happened.
pub enum Event {
    /// Compositions have changed, in any shard, and their watch has reached this version.
    Compositions(Update<Box<Composition>>, u64),
    /// Synthesizers have changed.
    Synthesizers(Update<Box<Synthesizer>>),
    /// Revisions have changed.
    Revisions(Update<Box<SynthesizerRevision>>),
    /// The snapshots of deferred inputs have changed.
    Snapshots(Update<Box<InputSnapshot>>),
    /// Symphonies have changed.
    Symphonies(Update<Box<Symphony>>),
    /// Slices have changed, and their watch has reached this version.
    Slices(Update<SliceSummary>, u64),
    /// Namespaces have changed.
    Namespaces(Update<Namespace>),
    /// CRDs with the label of APIs have changed.
    Definitions(Update<Value>),
    /// A report from a watch that [`Effect::StartInstanceWatch`](super::Effect::StartInstanceWatch) began.
    Instances(InstanceWatch, Result<Update<Box<Instance>>, WatchDenied>),
    /// A report from a watch that [`Effect::StartWatch`](super::Effect::StartWatch) began.
    Objects(WatchId, News),
    /// The answer to [`Effect::PlanCrd`](super::Effect::PlanCrd).
    CrdPlanned(Box<PlannedCrd>),
    /// A reconcile or a refresh has ended.
    Receipt(Receipt),
    /// [`Effect::Publish`](super::Effect::Publish) has ended, well or badly.
    Published(Work),
    /// The answer to [`Effect::ListQueued`](super::Effect::ListQueued); `None` if the bus could not be asked.
    Queued(Option<Queued>),
    /// The answer to [`Effect::Tidy`](super::Effect::Tidy): whether it is certain that nothing is left to remove.
    Tidied(bool),
    /// The answer to [`Effect::Write`](super::Effect::Write).
    Written(Item, Result<Written, WriteError>),
}

/// What a watch of inputs, lookups or applied objects reports.
pub enum News {
    /// The cluster serves the kind in this version. The flag says whether the kind has namespaces.
    Served(KindRef, bool),
    /// The cluster has no such kind.
    Unserved,
    /// A list begins, which will show all that has happened so far.
    Listing,
    /// Objects have changed, and the watch has reached this version.
    Changed(Update<(Key, ObservedMetadata)>, u64),
    /// Rondo may not watch the objects.
    Denied(String),
    /// The cluster cannot be asked.
    Failed(String),
}

/// The API server's refusal to let Rondo watch the instances of an API.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct WatchDenied(pub String);

/// The Compositions that have a message on the bus, whether it waits or is being handled.
#[derive(Default)]
pub struct Queued {
    /// The Compositions with a message for the synthesizer or the slicer.
    pub syntheses: HashSet<Key>,
    /// The Compositions with a message for the applier.
    pub reconciles: HashSet<Key>,
}

/// What the server returned for a write, so that the next look need not wait for the watch.
#[derive(Default)]
pub struct Written {
    /// The Compositions that were written.
    pub compositions: Vec<Composition>,
    /// The Symphony that was written.
    pub symphony: Option<Box<Symphony>>,
    /// The Synthesizer that was written or read.
    pub synthesizer: Option<Box<Synthesizer>>,
    /// The CRD of an API that was written.
    pub definition: Option<Value>,
    /// The instance that was written.
    pub instance: Option<Box<Instance>>,
    /// The name and the UID of the slice that was deleted.
    pub deleted_slice: Option<(Key, String)>,
    /// The revision that was written or deleted.
    pub revision: Option<Update<Box<SynthesizerRevision>>>,
}

impl From<Composition> for Written {
    fn from(composition: Composition) -> Self {
        Self { compositions: vec![composition], ..Self::default() }
    }
}

/// Why a write failed.
pub struct WriteError {
    /// Whether the write was merely made from an outdated view.
    pub conflict: bool,
    /// Whether the fault is permanent, so that somebody has to fix its cause.
    pub permanent: bool,
    /// The cause in words.
    pub message: String,
}
