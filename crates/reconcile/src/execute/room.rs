//! Finds the unwanted objects that really keep a wanted one out, so that they can go before their time.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jiff::SignedDuration;
use rondo_api::messages::ObjectRef;
use rondo_objects::identity::{describe, group, is_kind};
use rondo_objects::quota;
use rondo_objects::rejection::Rejection;
use rondo_objects::words::first_few;
use serde_json::Value;

use crate::execute::Executor;
use crate::gate::{Refusal, Request};

/// How long a quota may go on counting an object that is gone.
const QUOTA_LAG: SignedDuration = SignedDuration::from_secs(30);

/// A wanted object that the server refused.
struct Refused {
    index: usize,
    object: ObjectRef,
    manifest: Value,
    rejection: Rejection,
}

/// An unwanted object that exists.
struct Old {
    index: usize,
    object: ObjectRef,
    live: Value,
    /// Whether deleting it would lose data, and nobody has approved that.
    holds_data: bool,
}

/// What can be done for some refused objects.
enum Room {
    /// These tombstones go.
    Made(Vec<usize>),
    /// Nothing; this is what a person can do.
    Lacking(String),
}

impl Executor<'_> {
    /// Those of these tombstones that have to go first. Where none may, the refusal is told what would help.
    pub(crate) async fn in_the_way(&mut self, tombstones: &[usize]) -> Vec<usize> {
        let refused = self.refused();
        let old = self.rivals(tombstones, &refused).await;
        let mut by_quota: BTreeMap<_, Vec<&Refused>> = BTreeMap::new();
        let mut findings = Vec::new();
        for new in &refused {
            let blocks = |old: &&Old| new.rejection.blocked_by((&new.object, &new.manifest), (&old.object, &old.live));
            let blockers: Vec<&Old> = old.iter().filter(blocks).collect();
            if !blockers.is_empty() {
                findings.push((vec![new], unless_data(&blockers)));
            } else if new.rejection.exceeded().is_some() {
                by_quota
                    .entry((group(&new.object.kind), &new.object.kind.kind, &new.object.namespace))
                    .or_default()
                    .push(new);
            }
        }
        for peers in by_quota.into_values() {
            let room = self.room_in_quota(&peers, &old);
            findings.push((peers, room));
        }

        let mut blocking = Vec::new();
        for (refused, room) in findings {
            match room {
                Room::Made(tombstones) => blocking.extend(tombstones),
                Room::Lacking(advice) => refused.iter().for_each(|new| self.advise(new.index, &advice)),
            }
        }
        blocking.sort_unstable();
        blocking.dedup();
        blocking
    }

    fn refused(&self) -> Vec<Refused> {
        let refused = |index: usize| {
            let entry =
                Some(&self.entries[index]).filter(|entry| !entry.stored.deleted && !entry.stored.state.reconciled)?;
            let rejection = *self.faults[index].as_ref()?.rejection.clone()?;
            let manifest = self.manifest(entry, None).unwrap_or_default();
            Some(Refused { index, object: entry.stored.object.clone(), manifest, rejection })
        };
        (0..self.entries.len()).filter_map(refused).collect()
    }

    /// Reads the objects of those tombstones that could bear on a refusal, and that a prune would delete.
    async fn rivals(&self, tombstones: &[usize], refused: &[Refused]) -> Vec<Old> {
        let mut rivals = Vec::new();
        for &index in tombstones {
            let old = &self.entries[index].stored.object;
            if refused.iter().any(|new| Rejection::may_be_blocked_by(&new.object, &old.kind))
                && let Ok(Some((place, Some(live)))) = self.locate(old).await
                && let Ok(request) = self.removal(index, &place.object, &live)
                && let Ok(verdict) =
                    self.ask_gate(index, &Request { over_limit: None, failed_successor: None, ..request }).await
                && !verdict.as_ref().is_err_and(Refusal::is_final)
            {
                let holds_data = verdict.is_err_and(|refusal| refusal != Refusal::AlreadyGoing);
                rivals.push(Old { index, object: place.object, live, holds_data });
            }
        }
        rivals
    }

    /// `peers` are of one kind and namespace.
    fn room_in_quota(&self, peers: &[&Refused], old: &[Old]) -> Room {
        let (new, refusals) = (peers[0], Vec::from_iter(peers.iter().filter_map(|new| new.rejection.exceeded())));
        let alike = |old: &ObjectRef| {
            is_kind(&old.kind, group(&new.object.kind), &new.object.kind.kind) && old.namespace == new.object.namespace
        };
        let still_counted = self.entries.iter().map(|entry| &entry.stored).any(|stored| {
            let lately =
                stored.state.ready.as_ref().is_none_or(|time| (self.task.clock)().duration_since(time.0) < QUOTA_LAG);
            let deleted = stored.state.live.as_ref().is_some_and(|live| live.gone || !stored.state.deleted);
            stored.deleted && stored.state.reconciled && deleted && lately && alike(&stored.object)
        });
        if still_counted {
            return Room::Made(Vec::new());
        }
        // A quota may count only the pods of one priority class.
        let same_scope =
            |old: &&Old| old.live["spec"]["priorityClassName"] == new.manifest["spec"]["priorityClassName"];
        let mut candidates: Vec<&Old> = old.iter().filter(|old| alike(&old.object)).filter(same_scope).collect();
        // A renamed object's forerunner is the one that is missed least.
        let likeness = |old: &Old| {
            let shared = |new: &&Refused| {
                old.object.name.bytes().zip(new.object.name.bytes()).take_while(|(a, b)| a == b).count()
            };
            peers.iter().map(shared).max()
        };
        candidates.sort_by_cached_key(|old| Reverse(likeness(old)));

        let mut advice = None;
        while let Some(chosen) = quota::make_room(&refusals, &Vec::from_iter(candidates.iter().map(|old| &old.live))) {
            let chosen: Vec<&Old> = chosen.into_iter().map(|at| candidates[at]).collect();
            let data: Vec<usize> = chosen.iter().filter(|old| old.holds_data).map(|old| old.index).collect();
            if data.is_empty() {
                return Room::Made(chosen.iter().map(|old| old.index).collect());
            }
            advice.get_or_insert(by_hand(&chosen));
            candidates.retain(|old| !data.contains(&old.index));
        }
        advice.unwrap_or(Room::Lacking("pruning would not make room, so raise the quota or ask for less".into()))
    }

    fn advise(&mut self, index: usize, advice: &str) {
        if let Some(fault) = &mut self.plan.faults[index] {
            fault.cause.message = format!("{} ({advice})", fault.cause.message);
            self.plan.entries[index].stored.state.reconciliation_error = fault.cause.message.clone();
        }
    }
}

fn unless_data(blockers: &[&Old]) -> Room {
    if blockers.iter().any(|old| old.holds_data) {
        return by_hand(blockers);
    }
    Room::Made(blockers.iter().map(|old| old.index).collect())
}

fn by_hand(old: &[&Old]) -> Room {
    let names = first_few(old.iter().map(|old| describe(&old.object)).collect());
    Room::Lacking(format!("data is never deleted to make room; if it is not needed, delete {names}"))
}
