//! Follows what a Composition has applied: its objects, or the ManifestWorks that deliver them to a managed cluster.

use rondo_api::messages::Hints;
use rondo_api::{Composition, Synthesis};
use rondo_manifest::marks;
use rondo_objects::identity::Key;
use rondo_objects::target::{Target, managed_cluster};
use rondo_reconcile::hub;

use super::drift::{BlindSpot, DriftTracker, Inventory};
use super::monitoring::Monitoring;
use crate::watcher::context::Context;
use crate::watcher::credentials;
use crate::watcher::effect::Reason;
use crate::watcher::queue::Item;
use crate::watcher::watch_id::{Access, Scope, WatchId};
use crate::watcher::watches::{Interests, Purpose, WatchHealth};

#[derive(Default)]
pub struct LiveObjects {
    pub drift: DriftTracker,
    pub blind_spot: BlindSpot,
    pub monitoring: Monitoring,
    /// How the target was reached at the last look.
    access: Option<Access>,
    /// The versions of the ManifestWorks at the last look.
    work_versions: Option<Vec<String>>,
}

impl LiveObjects {
    /// Returns the reason for a reconcile, if there is one, and names the changed objects in `hints`.
    pub fn look(
        &mut self,
        cx: &mut Context,
        key: &Key,
        composition: &Composition,
        current: &Synthesis,
        hints: &mut Hints,
    ) -> Option<Reason> {
        if managed_cluster(composition).is_some() {
            return self.look_at_manifest_works(cx, key);
        }

        let access = credentials::access(cx, key, composition)?;
        let has_new_access = self.access.replace(access.clone()).is_some_and(|old| old != access);

        let set = marks::set_of(key);
        let slices: Vec<_> = cx.cache.slices_of(key, current).cloned().collect();
        let inventory = Inventory {
            marked: marked_scope(cx, &access, &set),
            access,
            synthesis: current.uuid.clone(),
            kinds: composition.status.target.kinds.clone(),
            is_complete: slices.len() == current.resource_slices.len(),
            slices,
        };
        if !self.drift.is_built_on(&inventory) {
            let coverage = self.drift.build(inventory, &set, &cx.watches);
            self.blind_spot = coverage.blind_spot;
            self.monitoring.unwatched = coverage.unwatched_monitored;
            cx.subscribe(key, Purpose::Outputs, coverage.interests);
        }

        let findings = self.drift.check(&set, &cx.watches, cx.now.moment);
        if let Some(time) = findings.check_again_at {
            cx.queue.add_at(time, Item::Composition(key.clone()));
        }
        let objects_changed = findings.has_new_orphan || findings.has_new_delay || !findings.changed.is_empty();
        hints.changed = findings.changed;

        self.monitoring.add(findings.monitored, cx.now.moment);
        hints.health = self.monitoring.take_due(cx.now.moment);
        if let Some(time) = self.monitoring.due() {
            cx.queue.add_at(time, Item::Composition(key.clone()));
        }

        if has_new_access {
            return Some(Reason::TargetChanged);
        }
        (objects_changed || !hints.health.is_empty()).then_some(Reason::ObjectsChanged)
    }

    /// ManifestWorks are the only record of what has been delivered, so even the first list of them counts as a change.
    fn look_at_manifest_works(&mut self, cx: &mut Context, key: &Key) -> Option<Reason> {
        let watch = WatchId::home(&hub::kind(), Scope::Marked("".into()));
        let mut interests = Interests::default();
        interests.add_watch(&watch);
        cx.subscribe(key, Purpose::Outputs, interests);

        let view = cx.watches.view(&watch, key);
        self.blind_spot = if view.is_denied() { BlindSpot::AwaitedObjects } else { BlindSpot::None };
        if view.health != WatchHealth::Live {
            return None;
        }

        let works = cx.watches.marked(&watch, &marks::set_of(key));
        let versions = works.iter().filter_map(|work| cx.watches.view(&watch, work).version().cloned());
        let old_versions = self.work_versions.replace(versions.collect());
        (self.work_versions != old_versions).then_some(Reason::ObjectsChanged)
    }
}

/// The scope of the watches that show a set's marked objects.
fn marked_scope(cx: &Context, (target, _): &Access, set: &str) -> Scope {
    let sets: Vec<&str> = match target {
        Target::Secret(secret, _) => cx.cache.secret_sets.group_of(secret, set).map(String::as_str).collect(),
        Target::Home | Target::Remote => Vec::new(),
    };
    Scope::Marked(sets.join(",").into())
}
