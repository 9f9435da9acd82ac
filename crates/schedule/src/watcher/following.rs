//! Watches what each function has looked up, and asks for a refresh when any of it changes.

use std::time::Duration;

use rondo_api::messages::{REFRESHED, Receipt, SynthesizeWork};
use rondo_api::{Composition, LookedUp, keys};
use rondo_objects::identity::{self, Key, digest};
use rondo_status::lifecycle;

use super::watches::{Health, Interests, Purpose};
use super::{Item, Moment, Scope, Track, WatchId, Watcher, Work};
use crate::owed::Trigger;

/// So many refreshes in quick succession are made at once. After that there is a pause between them.
const FREE: u32 = 20;
const PAUSE: Duration = Duration::from_secs(1);
/// Refreshes that are further apart than this are not in succession.
const CALM: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Following {
    /// The UUIDs of the synthesis that is being refreshed, and of the one that may come of that.
    asking: Option<(String, String)>,
    /// A digest of what the status and the watches showed at the last request.
    asked: String,
    /// How many requests have come in succession, and when the last did.
    succession: (u32, Moment),
}

impl Following {
    pub fn is_asking(&self) -> bool {
        self.asking.is_some()
    }
}

impl Watcher {
    /// `synthesizer` is given if nothing else is owed, and nothing is in the way of a refresh.
    pub(super) fn follow(
        &mut self,
        key: &Key,
        composition: &Composition,
        synthesizer: Option<&str>,
        track: &mut Track,
    ) {
        let (following, newest) = (&mut track.following, lifecycle::newest(composition).map_or("", |one| &one.uuid));
        following.asking.take_if(|(before, _)| before != newest || synthesizer.is_none()).into_iter().for_each(
            // If it was cut short, the change is still to be answered.
            |_| following.asked.clear(),
        );
        let changed = self.changed_lookups(key, composition);
        // A watch that was only behind may show the same difference again, and then it is real.
        if changed.is_none() {
            following.asked.clear();
        }
        let changed = changed.filter(|seen| *seen != following.asked);
        let (Some(seen), Some(synthesizer), None) = (changed, synthesizer, &following.asking) else { return };
        let (now, (count, last)) = (self.now.moment, following.succession);
        let count = if now < last + CALM { count + 1 } else { 0 };
        if count > FREE && now < last + PAUSE {
            return self.queue.at(last + PAUSE, Item::Composition(key.clone()));
        }
        if self.has_room(key, synthesizer, Trigger::InputModified, 0) {
            track.queued = self.new_id();
            *following = Following {
                asking: Some((newest.into(), track.queued.clone())),
                asked: seen,
                succession: (count, now),
            };
            let job = identity::job(composition, &track.queued);
            self.send(Work::Synthesize(SynthesizeWork {
                job,
                synthesizer: synthesizer.into(),
                refreshes: newest.into(),
                preflight: 0,
            }));
        }
    }

    /// Whether a receipt answers a refresh.
    pub(super) fn refreshed(&mut self, receipt: &Receipt) -> bool {
        let key = Key::from(&receipt.job);
        if let Some(track) = self.tracks.get_mut(&key).filter(|_| receipt.token == REFRESHED) {
            track.following.asking.take_if(|(_, uuid)| *uuid == receipt.job.synthesis);
            self.queue.add(Item::Composition(key));
        }
        receipt.token == REFRESHED
    }

    /// A digest of the lookups as they were recorded and as they are, if the watches show that those differ.
    fn changed_lookups(&mut self, key: &Key, composition: &Composition) -> Option<String> {
        let (lookups, mut interests) = (&composition.status.lookups, Interests::default());
        let (mut differences, mut blind) = (Vec::new(), false);
        let access = if lookups.objects.is_empty() { None } else { self.access(key, composition) };
        for LookedUp { object, version, generated, .. } in &lookups.objects {
            let watch = match generated {
                true => WatchId::home(&object.kind, Scope::Selected(String::new(), keys::GENERATED.into())),
                false => WatchId::new(access.as_ref()?, &object.kind, Scope::All),
            };
            let view = self.watches.find_shared(&mut interests, watch, &Key::new(&object.namespace, &object.name));
            blind |= matches!(view.health, Health::Denied(_));
            let seen = view.sighting.map(|seen| seen.revision.resource_version.clone());
            let seen = view
                .list
                .filter(|_| view.health == Health::Live)
                .map(|list| list.to_string())
                .or(seen)
                .unwrap_or_default();
            if matches!(view.health, Health::Live | Health::Unserved) && seen != *version {
                differences.push(format!("{} {version} {seen}", identity::describe(object)));
            }
        }
        self.watches.subscribe(key, Purpose::Lookups, interests, &mut self.effects);
        if blind {
            let is_ready = lifecycle::newest(composition).is_some_and(|newest| newest.ready.is_some());
            let period =
                if is_ready { self.settings.intervals.default } else { self.settings.poll_interval }.max(PAUSE);
            differences.push((self.now.moment.as_millis() / period.as_millis()).to_string());
            self.queue.after(period, Item::Composition(key.clone()));
        }
        (!differences.is_empty()).then(|| digest(&[&lookups.digest, &differences.join("\n")], 16))
    }
}
