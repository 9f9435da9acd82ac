//! What a pass is given.

use jiff::Timestamp;
use rondo_api::messages::Hints;
use rondo_manifest::before_write::Migration;
use rondo_manifest::marks::Owner;
use rondo_manifest::policy::{Drift, Intervals, PruneLimit};
use serde_json::Value;

use super::part::Part;
use crate::gate::{Approvals, DeletedBy};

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
    /// The part that is applied, if it is not the whole. What goes through a hub is not divided.
    pub fn part(&self, managed_cluster: Option<&str>) -> Option<&Part> {
        self.part.as_ref().filter(|_| managed_cluster.is_none())
    }

    /// Its id; empty for the whole.
    pub fn part_id(&self, managed_cluster: Option<&str>) -> &str {
        self.part(managed_cluster).map_or("", Part::id)
    }
}

/// What a pass is to achieve.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    /// The wanted objects exist, and the others do not.
    Apply(PruneLimit),
    /// The Composition is being deleted, and its objects with it.
    Delete(DeletedBy),
    /// The Composition is being deleted, and its objects stay.
    Release,
}

/// What a pass works with.
#[derive(Clone, Copy)]
pub struct Task<'a> {
    /// The process's settings.
    pub settings: &'a Settings,
    /// The Composition.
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
    /// Makes every write a dry run, and takes everything to be ready, so that the report is a plan.
    pub dry_run: bool,
    /// Namespaces and CRDs that a dry run takes to exist, since they will by the time of a real pass.
    pub promised: &'a [Value],
    /// The time, for stamps.
    pub clock: &'a dyn Fn() -> Timestamp,
}
