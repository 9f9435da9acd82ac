//! What a reconcile is given, and what follows from that alone.

use jiff::Timestamp;
use rondo_api::Time;
use rondo_api::messages::{Hints, ObjectRef};
use rondo_manifest::before_write::Migration;
use rondo_manifest::marks::Owner;
use rondo_manifest::overrides;
use rondo_manifest::policy::{Drift, Intervals, Modes, PruneLimit};
use rondo_objects::meta::stamp;
use rondo_slices::entry::Entry;
use serde_json::Value;

use super::fault::Fault;
use super::part::Part;
use crate::gate::{Approvals, DeletedBy, Purpose};

/// How a process applies objects.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The drift mode of objects that name none.
    pub drift: Drift,
    /// Whether errors are swallowed for objects that do not say.
    pub fail_open: bool,
    /// Whether merge patches stand in for server-side apply.
    pub disable_ssa: bool,
    /// Whether cluster-scoped objects are refused.
    pub no_cluster_scoped: bool,
    /// The bounds on reconcile intervals.
    pub intervals: Intervals,
    /// Whose fields are taken over.
    pub migration: Migration,
    /// The part of each Composition to apply, if it is not the whole.
    pub part: Option<Part>,
}

impl Settings {
    /// The part that is applied, if it is not the whole. A ManifestWork delivery is never divided.
    pub fn part(&self, managed_cluster: Option<&str>) -> Option<&Part> {
        if managed_cluster.is_some() { None } else { self.part.as_ref() }
    }

    /// The id of that part; empty for the whole.
    pub fn part_id(&self, managed_cluster: Option<&str>) -> &str {
        self.part(managed_cluster).map_or("", Part::id)
    }
}

/// What a reconcile is to achieve.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    /// The desired objects exist, and the others do not.
    Apply(PruneLimit),
    /// The Composition is being deleted, and its objects with it.
    Delete(DeletedBy),
    /// The Composition is being deleted, and its objects stay.
    Release,
}

impl Goal {
    /// Why an object that is removed for this goal is to go.
    pub(crate) fn removal_purpose(self) -> Purpose {
        match self {
            Self::Apply(_) => Purpose::Prune,
            Self::Delete(by) => Purpose::Teardown(by),
            Self::Release => Purpose::Teardown(DeletedBy::Rondo),
        }
    }
}

/// What a reconcile works with.
#[derive(Clone, Copy)]
pub struct Task<'a> {
    /// The process's settings.
    pub settings: &'a Settings,
    /// The Composition as the owner of objects.
    pub owner: &'a Owner,
    /// The Composition as expressions see it.
    pub composition: &'a Value,
    /// A digest of that view.
    pub context: &'a str,
    /// The UUID of the synthesis.
    pub synthesis: &'a str,
    /// The key for hashes of sealed manifests.
    pub hash_key: [u8; 32],
    /// What deserves another look.
    pub hints: &'a Hints,
    /// The managed cluster to deliver to, if the target is only its hub.
    pub managed_cluster: Option<&'a str>,
    /// What is to be achieved.
    pub goal: Goal,
    /// What people have decided about held deletions.
    pub approvals: &'a Approvals,
    /// Makes every write a dry run, and takes everything to be ready, so that the report is a preview.
    pub dry_run: bool,
    /// Namespaces and CRDs that a dry run takes to exist, since they will by the time of a real reconcile.
    pub promised: &'a [Value],
    /// The time, for stamps.
    pub clock: &'a dyn Fn() -> Timestamp,
}

impl Task<'_> {
    /// The present time, as a state records it.
    pub(crate) fn now(&self) -> Time {
        stamp((self.clock)())
    }

    /// Whether the Composition stays, so that only what it no longer wants is removed.
    pub(crate) fn is_applying(&self) -> bool {
        matches!(self.goal, Goal::Apply(_))
    }

    /// The modes of an entry before its overrides have had their say.
    pub(crate) fn static_modes(&self, entry: &Entry) -> Result<Modes, Fault> {
        Ok(Modes::parse(&entry.stored.head.get(), self.composition)?)
    }

    /// An entry's manifest, after its overrides have looked at `live`.
    pub(crate) fn manifest(&self, entry: &Entry, live: Option<&Value>) -> Result<Value, Fault> {
        let mut manifest = serde_json::from_str(&entry.stored.content.as_ref()?.text)
            .map_err(|_| Fault::stalled("its manifest is nested too deeply"))?;
        overrides::apply(&entry.rules.overrides, &mut manifest, live, self.composition, &self.owner.manager)
            .map_err(|error| Fault::stalled(error.to_string()))?;
        Ok(manifest)
    }

    /// The key for hashes of an entry's manifest. Only a sealed manifest needs one.
    pub(crate) fn hash_key_for(&self, entry: &Entry) -> Result<Option<&[u8; 32]>, Fault> {
        Ok(entry.stored.content.as_ref()?.sealed.then_some(&self.hash_key))
    }

    /// The reconcile interval that an entry's annotations ask for, in milliseconds; 0 if they ask for none.
    pub(crate) fn declared_interval(&self, entry: &Entry) -> i64 {
        self.static_modes(entry).map_or(0, |modes| self.settings.intervals.millis(&modes))
    }

    /// Whether an entry's reconcile interval has come round.
    pub(crate) fn is_due(&self, entry: &Entry) -> bool {
        let is_own_interval = |due| due == entry.stored.state.interval_millis || due == self.declared_interval(entry);
        self.hints.due.iter().any(|&due| due > 0 && is_own_interval(due))
    }

    /// Refuses a cluster-scoped object where those are forbidden.
    pub(crate) fn check_scope(&self, object: &ObjectRef) -> Result<(), Fault> {
        if self.settings.no_cluster_scoped && object.namespace.is_empty() {
            return Err(Fault::stalled("it is cluster-scoped, which --no-cluster-scoped forbids"));
        }
        Ok(())
    }
}
