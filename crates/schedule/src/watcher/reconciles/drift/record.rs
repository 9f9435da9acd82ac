//! What the slices say of one object in one watch, and what the applier has been told about it.

use std::rc::Rc;
use std::time::Duration;

use rondo_api::messages::ObjectRef;
use rondo_pacing::{Pacing, Pause, Streak, backoff};

use crate::clock::{Moment, keep_earliest};
use crate::watcher::tracking::{Interest, SliceSummary, Suspicion, TrackedObject};
use crate::watcher::watch_id::WatchId;
use crate::watcher::watches::ObjectView;

/// Three repairs in quick succession are made at once. After that Rondo is in a fight with another writer, and backs
/// off until the object has stayed put for two minutes.
const REPAIRS: Pacing =
    Pacing { burst: 3, pause: Pause::Growing(backoff::FIGHT), calm: Some(Duration::from_secs(120)) };
/// A watch that has disagreed with a record for this long is not merely behind, whatever its versions say.
const LONGEST_LAG: Duration = Duration::from_secs(30);

/// What a check has found.
#[derive(Default)]
pub struct Findings {
    /// The objects that have drifted, or that are waited for and have changed.
    pub changed: Vec<ObjectRef>,
    /// The monitored objects that have changed in any way.
    pub monitored: Vec<ObjectRef>,
    /// Whether there is an orphan that the applier has not been told of.
    pub has_new_orphan: bool,
    /// Whether a repair has begun to wait, which the status has to say.
    pub has_new_delay: bool,
    pub check_again_at: Option<Moment>,
}

impl Findings {
    pub(super) fn check_again_by(&mut self, time: Moment) {
        keep_earliest(&mut self.check_again_at, time);
    }
}

/// An object as a watch showed it.
#[derive(Clone, PartialEq)]
enum Shown {
    Absent,
    Version(String),
}

impl Shown {
    fn is_absent(&self) -> bool {
        *self == Self::Absent
    }
}

#[derive(Default)]
pub struct Record {
    /// The slices' entries that name the object. A Patch and a manifest may both do so.
    entries: Vec<(Rc<SliceSummary>, usize)>,
    /// The number of the event that brought what the entries say of the live object.
    recorded_at: u64,
    /// Since when the watch has shown something else.
    differs_since: Option<Moment>,
    /// What the applier was last asked to look at.
    hinted: Option<Shown>,
    /// What was last passed on to monitoring.
    monitored: Option<Shown>,
    repairs: Streak,
    /// While a repair waits, what the applier was last told of.
    delayed: Option<Shown>,
}

impl Record {
    pub fn add_entry(&mut self, slice: &Rc<SliceSummary>, index: usize) {
        // Nearly every record has one entry, and a `Vec` would make room for four.
        self.entries.reserve_exact(1);
        self.entries.push((slice.clone(), index));
        self.recorded_at = self.recorded_at.max(slice.event_number);
    }

    /// Takes over what still holds of the object's record from before the slices changed.
    pub fn continue_from(&mut self, old: Self, is_same_synthesis: bool) {
        let is_monitored_alike = is_same_synthesis && old.monitored_since().eq(self.monitored_since());
        if old.tracked().map(|tracked| &tracked.live).eq(self.tracked().map(|tracked| &tracked.live)) {
            self.recorded_at = old.recorded_at;
            self.differs_since = old.differs_since;
        }
        if is_same_synthesis && old.tracked().eq(self.tracked()) {
            self.hinted = old.hinted;
        }
        if is_monitored_alike {
            self.monitored = old.monitored;
        }
        self.repairs = old.repairs;
        self.delayed = old.delayed;
    }

    fn tracked(&self) -> impl Iterator<Item = &TrackedObject> {
        self.entries.iter().map(|(slice, index)| &slice.objects[*index])
    }

    fn monitored_since(&self) -> impl Iterator<Item = &str> {
        self.tracked().filter_map(|tracked| tracked.monitored_since.as_deref())
    }

    /// Adds a monitored object to `findings` if the watch shows it otherwise than when it was last asked about.
    pub fn monitor(&mut self, watch: &WatchId, view: &ObjectView, findings: &mut Findings) {
        let shown = view.version().cloned().map_or(Shown::Absent, Shown::Version);
        let is_monitored_here =
            |tracked: &&TrackedObject| tracked.monitored_since.is_some() && tracked.is_marked() == watch.is_by_label();
        let Some(tracked) = self.tracked().find(is_monitored_here) else { return };

        let is_known_as_healthy = view.version().map(String::as_str) == tracked.monitored_since.as_deref();
        if self.monitored.as_ref().map_or(!is_known_as_healthy, |last| *last != shown) {
            findings.monitored.push(ObjectRef::clone(&tracked.object));
        }
        self.monitored = Some(shown);
    }

    pub fn object(&self) -> Option<&ObjectRef> {
        self.tracked().next().map(|tracked| &*tracked.object)
    }

    /// An object that comes back and goes again between two checks is absent anew, so its absence is hinted again.
    pub fn object_changed(&mut self) {
        self.hinted.take_if(|shown| shown.is_absent());
    }

    /// Whether the object with this UID is meant to exist, or is known to be on its way out.
    pub fn accounts_for(&self, uid: &str, watch_may_be_behind: bool) -> bool {
        self.tracked().any(|tracked| match (tracked.interest, &tracked.live) {
            // A restore of etcd brings back an object that was deleted, or the marks of one that was released.
            (Interest::Pruned, Some(pruned)) => pruned.uid == uid && watch_may_be_behind,
            (Interest::Pruned, None) => false,
            _ => true,
        })
    }

    /// The strongest suspicion among the entries that this watch is meant to show.
    fn suspicion(&self, watch: &WatchId, view: &ObjectView, reached: Option<u64>) -> Option<Suspicion> {
        let shown_here = self.tracked().filter(|tracked| tracked.is_marked() == watch.is_by_label());
        shown_here.filter_map(|tracked| tracked.suspect(view.observed, reached)).max()
    }

    /// If the watch disagrees with the entries and may only be behind, returns until when that is assumed.
    pub fn update_grace(&mut self, watch: &WatchId, view: &ObjectView, now: Moment) -> Option<Moment> {
        let shows_pruned =
            view.observed.is_some() && self.tracked().any(|tracked| tracked.interest == Interest::Pruned);
        if !shows_pruned && self.suspicion(watch, view, None).is_none() {
            self.differs_since = None;
            return None;
        }

        let end = *self.differs_since.get_or_insert(now) + LONGEST_LAG;
        // A watch that has listed since the entries were recorded cannot be behind them.
        (view.listed_at < self.recorded_at && now < end).then_some(end)
    }

    /// Adds to `findings` what the applier has to be told. Returns when to compare again even if nothing changes.
    pub fn compare(
        &mut self,
        watch: &WatchId,
        view: &ObjectView,
        grace: Option<Moment>,
        now: Moment,
        findings: &mut Findings,
    ) -> Option<Moment> {
        let shown = view.version().cloned().map_or(Shown::Absent, Shown::Version);
        let suspicion = self.suspicion(watch, view, grace.is_some().then_some(view.reached));
        if suspicion.is_none() {
            self.hinted = None;
        }
        let news = if self.hinted.as_ref() == Some(&shown) { None } else { suspicion };

        let pause = self.repairs.paused_until(REPAIRS, &view.key.name, now);
        if news == Some(Suspicion::Drifted) {
            if pause.is_some() {
                findings.has_new_delay |= self.delay_repair(shown);
                return pause;
            }
            self.repairs.record(REPAIRS, now);
        }

        // The end of a delay is hinted even if somebody else has fixed the object, since the status still tells of it.
        let delay_has_ended = pause.is_none() && self.delayed.take().is_some();
        if news.is_some() || delay_has_ended {
            self.hinted = Some(shown);
            findings.changed.extend(self.object().cloned());
        }

        if self.delayed.is_some() {
            return pause;
        }
        // A difference that the grace has excused counts when the grace ends.
        if suspicion.is_none() { grace } else { None }
    }

    /// Takes note that a repair waits, and returns whether the status has yet to say so.
    fn delay_repair(&mut self, shown: Shown) -> bool {
        let Some(told) = self.delayed.replace(shown.clone()) else { return true };
        // The status tells an absent object from a changed one, but not one change from another.
        let is_in_status = told.is_absent() == shown.is_absent() && self.tracked().any(|tracked| tracked.failed);
        told != shown && !is_in_status
    }

    pub fn repair_is_delayed(&self, name: &str, now: Moment) -> bool {
        self.delayed.is_some() && self.repairs.paused_until(REPAIRS, name, now).is_some()
    }
}
