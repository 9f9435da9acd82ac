//! Where a Composition stands with the applier.

use rondo_api::Composition;
use rondo_objects::identity::version_number;
use rondo_objects::meta;

use crate::clock::Moment;
use crate::watcher::effect::Reason;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ReconcileState {
    /// Nothing is owed, unless the watches or a timer say so.
    #[default]
    AtRest,
    /// A reconcile is to be asked for, whatever the watches show.
    Owed(Reason),
    /// A reconcile is on the bus or under way, and another may be owed after it.
    Queued { next: Option<Reason> },
    /// The last reconcile failed. It is repeated at this time, or sooner if anything else calls for one.
    BackingOff { until: Moment },
}

impl ReconcileState {
    pub fn is_backing_off(self) -> bool {
        matches!(self, Self::BackingOff { .. })
    }

    /// Makes sure that a reconcile begins after now. An earlier reason for one is kept.
    pub fn owe(&mut self, reason: Reason) {
        match self {
            Self::AtRest | Self::BackingOff { .. } => *self = Self::Owed(reason),
            Self::Queued { next: None } => *self = Self::Queued { next: Some(reason) },
            Self::Queued { next: Some(_) } | Self::Owed(_) => {}
        }
    }

    /// Takes note that the queued message has been answered, or can no longer be.
    pub fn end_queued(&mut self) {
        if let Self::Queued { next } = *self {
            *self = next.map_or(Self::AtRest, Self::Owed);
        }
    }
}

/// The versions in which a reconcile left the Composition and its slices, and which the caches have yet to show.
pub struct CatchUp {
    pub composition_version: u64,
    pub slice_version: u64,
    /// The watcher waits no longer than this, since a restored etcd may never reach those versions.
    pub until: Moment,
}

impl CatchUp {
    pub fn has_ended(&self, composition: &Composition, slices_version: u64, now: Moment) -> bool {
        let shows_composition = version_number(meta::version(&composition.metadata)) >= self.composition_version;
        let shows_slices = slices_version >= self.slice_version;
        (shows_composition && shows_slices) || now >= self.until
    }
}
