//! Finds the unwanted objects that keep a desired one out, so that they can be pruned before their turn.
//!
//! Pruning waits until everything is applied. That would never happen if an old object holds the port, address or host
//! that a new one needs, is the webhook that refuses it, or fills its quota. Data is never deleted for this reason.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jiff::SignedDuration;
use rondo_api::messages::ObjectRef;
use rondo_objects::identity::{describe, group, is_kind};
use rondo_objects::quota;
use rondo_objects::rejection::Rejection;
use rondo_objects::words::first_few;
use serde_json::Value;

use super::inventory::{EntryRef, Inventory};

/// How long a quota may go on counting an object that is gone.
const QUOTA_LAG: SignedDuration = SignedDuration::from_secs(30);

/// A desired object that the server has rejected in this reconcile.
pub struct RejectedObject {
    index: usize,
    pub object: ObjectRef,
    manifest: Value,
    rejection: Rejection,
}

/// An unwanted object that exists, and that a prune would delete.
pub struct Rival {
    pub index: usize,
    pub object: ObjectRef,
    pub live: Value,
    /// Whether deleting the object would lose data, and nobody has approved that.
    pub holds_data: bool,
}

/// What can be done for some rejected objects.
#[derive(Debug, PartialEq)]
enum Remedy {
    /// These tombstones are pruned now.
    Prune(Vec<usize>),
    /// A quota may still count what has just been pruned, so nothing more goes yet.
    Wait,
    /// Nothing may be pruned, and this is what a person can do.
    Advise(String),
}

pub fn rejected_objects(inventory: &Inventory) -> Vec<RejectedObject> {
    let unapplied = inventory.iter().filter(|entry| !entry.stored().deleted && !entry.state().reconciled);
    let rejected = |entry: EntryRef| {
        let rejection = entry.fault()?.rejection()?.clone();
        let manifest = entry.manifest(None).unwrap_or_default();
        Some(RejectedObject { index: entry.index, object: entry.object().clone(), manifest, rejection })
    };
    unapplied.filter_map(rejected).collect()
}

/// The rivals that have to go first, in ascending order. Where none may, the rejected object's fault gets advice.
pub fn resolve(inventory: &mut Inventory, rejected: &[RejectedObject], rivals: &[Rival]) -> Vec<usize> {
    let mut blockers = Vec::new();
    for (objects, remedy) in remedies(inventory, rejected, rivals) {
        match remedy {
            Remedy::Prune(tombstones) => blockers.extend(tombstones),
            Remedy::Wait => {}
            Remedy::Advise(advice) => {
                for object in objects {
                    advise(inventory, object.index, &advice);
                }
            }
        }
    }
    blockers.sort_unstable();
    blockers.dedup();
    blockers
}

fn advise(inventory: &mut Inventory, index: usize, advice: &str) {
    if let Some(mut fault) = inventory.faults[index].take() {
        fault.advise(advice);
        inventory.set_fault(index, fault);
    }
}

fn remedies<'r>(
    inventory: &Inventory,
    rejected: &'r [RejectedObject],
    rivals: &[Rival],
) -> Vec<(Vec<&'r RejectedObject>, Remedy)> {
    let mut remedies = Vec::new();
    let mut over_quota: BTreeMap<_, Vec<&RejectedObject>> = BTreeMap::new();
    for new in rejected {
        let blocks = |old: &&Rival| new.rejection.blocked_by((&new.object, &new.manifest), (&old.object, &old.live));
        let blockers: Vec<&Rival> = rivals.iter().filter(blocks).collect();
        if blockers.iter().any(|old| old.holds_data) {
            remedies.push((vec![new], delete_by_hand(&blockers)));
        } else if !blockers.is_empty() {
            remedies.push((vec![new], prune(&blockers)));
        } else if new.rejection.exceeded().is_some() {
            let kind = &new.object.kind;
            over_quota.entry((group(kind), &kind.kind, &new.object.namespace)).or_default().push(new);
        }
    }
    for peers in over_quota.into_values() {
        let remedy = quota_remedy(inventory, &peers, rivals);
        remedies.push((peers, remedy));
    }
    remedies
}

/// The remedy for `peers`, which are of one kind and namespace and exceed a quota. There is at least one.
fn quota_remedy(inventory: &Inventory, peers: &[&RejectedObject], rivals: &[Rival]) -> Remedy {
    let new = peers[0];
    let is_alike = |old: &ObjectRef| {
        is_kind(&old.kind, group(&new.object.kind), &new.object.kind.kind) && old.namespace == new.object.namespace
    };
    if inventory.iter().any(|entry| is_alike(entry.object()) && may_still_be_counted(entry)) {
        return Remedy::Wait;
    }

    // A quota may count only the pods of one priority class.
    let has_same_class =
        |old: &Rival| old.live["spec"]["priorityClassName"] == new.manifest["spec"]["priorityClassName"];
    let mut candidates: Vec<&Rival> =
        rivals.iter().filter(|old| is_alike(&old.object) && has_same_class(old)).collect();
    // A renamed object's forerunner is the one that is missed least.
    candidates.sort_by_cached_key(|old| {
        Reverse(peers.iter().map(|new| common_prefix(&old.object.name, &new.object.name)).max())
    });

    let excesses: Vec<_> = peers.iter().filter_map(|new| new.rejection.exceeded()).collect();
    let mut advice = None;
    while let Some(chosen) = quota::make_room(&excesses, &Vec::from_iter(candidates.iter().map(|old| &old.live))) {
        let chosen: Vec<&Rival> = chosen.into_iter().map(|position| candidates[position]).collect();
        let with_data: Vec<usize> = chosen.iter().filter(|old| old.holds_data).map(|old| old.index).collect();
        if with_data.is_empty() {
            return prune(&chosen);
        }
        advice.get_or_insert_with(|| delete_by_hand(&chosen));
        candidates.retain(|old| !with_data.contains(&old.index));
    }
    advice.unwrap_or_else(|| Remedy::Advise("pruning would not make room, so raise the quota or ask for less".into()))
}

/// Whether an entry's object is being pruned, or was so lately that a quota may not have noticed.
fn may_still_be_counted(entry: EntryRef) -> bool {
    let state = entry.state();
    let was_deleted = state.live.as_ref().is_some_and(|live| live.gone || !state.deleted);
    let is_recent = state.ready.as_ref().is_none_or(|time| (entry.task().clock)().duration_since(time.0) < QUOTA_LAG);
    entry.stored().deleted && state.reconciled && was_deleted && is_recent
}

fn common_prefix(one: &str, other: &str) -> usize {
    one.bytes().zip(other.bytes()).take_while(|(a, b)| a == b).count()
}

fn prune(rivals: &[&Rival]) -> Remedy {
    Remedy::Prune(rivals.iter().map(|old| old.index).collect())
}

fn delete_by_hand(rivals: &[&Rival]) -> Remedy {
    let names = first_few(rivals.iter().map(|old| describe(&old.object)).collect());
    Remedy::Advise(format!("data is never deleted to make room; if it is not needed, delete {names}"))
}

#[cfg(test)]
mod tests {
    use rondo_api::Live;
    use rondo_slices::entry::Entry;
    use serde_json::json;

    use super::*;
    use crate::plan::states;
    use crate::plan::testing::*;

    fn rival(index: usize, name: &str, holds_data: bool) -> Rival {
        let live = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}});
        Rival { index, object: desired("ConfigMap", name, &[]).stored.object, live, holds_data }
    }

    /// The remedy for ConfigMap `web-2`, which is one too many.
    fn remedy(entries: Vec<Entry>, rivals: &[Rival]) -> Remedy {
        let message = "exceeded quota: q, requested: configmaps=1, used: configmaps=2, limited: configmaps=2";
        let rejection = Rejection { code: 403, message: message.into(), ..Default::default() };
        let object = desired("ConfigMap", "web-2", &[]).stored.object;
        let rejected = [RejectedObject { index: 0, object, manifest: json!({}), rejection }];
        remedies(&Given::default().inventory(entries), &rejected, rivals).remove(0).1
    }

    #[test]
    fn a_full_quota_costs_the_likest_object_that_holds_no_data() {
        assert_eq!(remedy(vec![], &[rival(1, "db", false), rival(2, "web-1", false)]), Remedy::Prune(vec![2]));
        assert_eq!(remedy(vec![], &[rival(1, "db", false), rival(2, "web-1", true)]), Remedy::Prune(vec![1]));
        assert!(matches!(remedy(vec![], &[rival(2, "web-1", true)]), Remedy::Advise(text) if text.contains("web-1")));
        assert!(matches!(remedy(vec![], &[]), Remedy::Advise(text) if text.contains("raise the quota")));
    }

    #[test]
    fn nothing_more_goes_while_the_quota_may_lag() {
        let state = states::finished(&Given::default().task(), Some(Live { gone: true, ..Default::default() }));
        let just_pruned = with(unwanted(desired("ConfigMap", "web-1", &[])), |stored| stored.state = state);
        assert_eq!(remedy(vec![just_pruned], &[rival(1, "db", false)]), Remedy::Wait);
    }
}
