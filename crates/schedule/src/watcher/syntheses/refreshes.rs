//! Asks for a refresh when something that a function looked up has changed.
//!
//! A refresh runs the function again with the same revision and inputs. It is not recorded in the status unless its
//! result differs, so the watcher has to remember that one is running until its receipt comes.

use std::time::Duration;

use rondo_api::Composition;
use rondo_api::messages::SynthesizeWork;
use rondo_objects::identity::{self, Key};
use rondo_pacing::{Pacing, Pause, Streak};
use rondo_status::{lifecycle, refresh};

use super::throttle::Throttles;
use crate::eno;
use crate::rollout::Source;
use crate::watcher::context::Context;
use crate::watcher::effect::Work;
use crate::watcher::queue::Item;

/// A refresh and twenty more in quick succession go at once. After that there is one each second.
const REFRESHES: Pacing =
    Pacing { burst: 21, pause: Pause::Fixed(Duration::from_secs(1)), calm: Some(Duration::from_secs(5)) };

/// Whether a Composition that was `read`, and is about to become `next`, can be refreshed.
pub fn is_possible(read: &Composition, next: &Composition, source: &Source) -> bool {
    // A refresh must render the revision that the Composition already has. Eno records no revision number, so its
    // syntheses can be refreshed only while the Synthesizer is unchanged.
    if source.outdated && eno::revision_is_unrecorded(read) {
        return false;
    }
    refresh::followed(next).is_some()
}

struct RunningRefresh {
    /// The UUID of the synthesis that is being refreshed.
    refreshes: String,
    /// The UUID of the synthesis that may come of the refresh.
    uuid: String,
}

/// The refreshes of one Composition.
#[derive(Default)]
pub struct Refreshes {
    running: Option<RunningRefresh>,
    /// The digest of the changed lookups that the last refresh was asked for; empty if there is none to remember.
    answered: String,
    streak: Streak,
}

impl Refreshes {
    pub fn is_running(&self) -> bool {
        self.running.is_some()
    }

    /// Takes note of the receipt of the refresh with this UUID.
    pub fn ended(&mut self, uuid: &str) {
        self.running.take_if(|running| running.uuid == uuid);
    }

    /// Publishes a refresh if one is due, and returns its UUID.
    ///
    /// `changes` is the digest of the changed lookups. `synthesizer` is `None` while no refresh is allowed.
    pub(super) fn look(
        &mut self,
        cx: &mut Context,
        throttles: &mut Throttles,
        key: &Key,
        composition: &Composition,
        changes: Option<String>,
        synthesizer: Option<&str>,
    ) -> Option<String> {
        let newest = lifecycle::newest(composition).map_or("", |newest| &newest.uuid);
        let cut_short = self.running.take_if(|running| running.refreshes != newest || synthesizer.is_none());
        // A refresh that was cut short has answered nothing. And a watch that was only behind, and has caught up, may
        // later show the same difference again, when it is real.
        if cut_short.is_some() || changes.is_none() {
            self.answered.clear();
        }

        let changes = changes?;
        let synthesizer = synthesizer?;
        if changes == self.answered || self.is_running() {
            return None;
        }
        if let Some(end) = self.streak.paused_until(REFRESHES, &key.name, cx.now.moment) {
            cx.queue.add_at(end, Item::Composition(key.clone()));
            return None;
        }
        if !throttles.admits_refresh(&mut cx.queue, synthesizer, key) {
            return None;
        }

        let uuid = cx.ids.new_uuid();
        self.running = Some(RunningRefresh { refreshes: newest.into(), uuid: uuid.clone() });
        self.answered = changes;
        self.streak.record(REFRESHES, cx.now.moment);
        cx.publish(Work::Synthesize(SynthesizeWork {
            job: identity::job(composition, &uuid),
            synthesizer: synthesizer.into(),
            refreshes: newest.into(),
            ..Default::default()
        }));
        Some(uuid)
    }
}
