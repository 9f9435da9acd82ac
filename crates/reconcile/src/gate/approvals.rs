//! What people have decided about held deletions.
//!
//! Each object that a deletion would lose has an id, and an approval is an annotation that lists ids. An id is a digest
//! of the object's name and UID and of one occasion: the synthesis that holds the deletion, or the rollout whose
//! preflight has foreseen it. So an annotation that is left lying about approves nothing later.
//!
//! The applier reads only the Composition, which decisions reach in three ways:
//!
//! - A person annotates the Composition.
//! - A person annotates its Synthesizer, and the watcher copies the decisions to the Composition's `status.approvals`.
//! - A person approves the deletion of a nested Composition, and its parent writes `rondo.dev/pruned` on it just
//!   before deleting it.

use std::collections::{BTreeMap, HashMap, HashSet};

use rondo_api::{Composition, Decision, HeldDeletion, ObjectMeta, Preflight, Synthesizer};
use rondo_objects::identity::{Key, current_uuid, digest};
use rondo_objects::meta;

use super::contents::Loss;
use super::purpose::Purpose;
use super::refusal::Refusal;

const ID_DIGITS: usize = 10;
/// Begins the id of a deletion that a preflight has foreseen.
const FORESEEN_PREFIX: &str = "r";
/// The most ids that a parent writes on a child. That many fit into its annotations, and the child asks about the rest.
const MAX_PASSED_ON: usize = 10_000;
/// The most that a status lists, in bytes. The other deletions are held all the same, and are listed afterwards.
const MAX_LISTED_BYTES: usize = 512 << 10;
/// The bytes that the field names of a listed deletion take.
const ENTRY_OVERHEAD: usize = 50;

/// The decisions that concern one Composition. By default there are none.
#[derive(Clone, Debug, Default)]
pub struct Approvals {
    composition_uid: String,
    synthesis: String,
    /// The number of the last rollout in which the Composition has had its turn.
    rollout: i64,
    /// The decisions, by id.
    decisions: HashMap<String, Decision>,
    /// The ids of what the parent that has deleted the Composition allows to go with it.
    from_parent: HashSet<String>,
    /// The decision that a preview assumes for every loss.
    assumed: Option<Decision>,
}

/// What a Composition means to do with an object whose deletion was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    /// The Composition is done with the object, so a person may have it released instead.
    Remove,
    /// The Composition still wants an object of that name.
    Keep,
}

impl Approvals {
    /// The decisions in a Composition's annotations and status. Where two contradict each other, keeping wins.
    pub fn of(composition: &Composition) -> Self {
        let mut decisions = HashMap::from_iter(composition.status.approvals.clone());
        for (id, decision) in decisions_in(&composition.metadata) {
            if decisions.get(id) != Some(&Decision::Keep) {
                decisions.insert(id.into(), decision);
            }
        }
        Self {
            composition_uid: meta::uid(&composition.metadata).into(),
            synthesis: current_uuid(composition).into(),
            rollout: composition.status.current_synthesis.as_ref().map_or(0, |current| current.turn),
            decisions,
            ..Self::default()
        }
    }

    /// Adds the ids that a parent has written in `rondo.dev/pruned`.
    pub fn with_parents(self, ids: &str) -> Self {
        Self { from_parent: ids_in(ids).map(String::from).collect(), ..self }
    }

    /// Approves every deletion, for a preview of what would follow an approval.
    pub fn assuming_all() -> Self {
        Self { assumed: Some(Decision::Delete), ..Self::default() }
    }

    /// What has been decided about one loss. A decision on the Composition itself wins over its parent's.
    pub(super) fn decision(&self, loss: &Loss) -> Option<Decision> {
        if self.assumed.is_some() {
            return self.assumed;
        }
        // The usual case needs no digests.
        if self.decisions.is_empty() && self.from_parent.is_empty() {
            return None;
        }
        for id in [self.id(loss), self.foreseen_id(loss, self.rollout)] {
            if let Some(decision) = self.decisions.get(&id) {
                return Some(*decision);
            }
        }
        self.from_parent.contains(&passed_on_id(loss)).then_some(Decision::Delete)
    }

    fn id(&self, loss: &Loss) -> String {
        digest(&[&self.composition_uid, &self.synthesis, &loss.object, &loss.uid], ID_DIGITS)
    }

    fn foreseen_id(&self, loss: &Loss, rollout: i64) -> String {
        let id = digest(&[&self.composition_uid, &rollout.to_string(), &loss.object, &loss.uid], ID_DIGITS);
        format!("{FORESEEN_PREFIX}{id}")
    }

    /// What a person can decide about a refusal in the current synthesis, as the status lists it.
    pub fn held_deletions(&self, refusal: &Refusal, intent: Intent) -> Vec<HeldDeletion> {
        // No approval deletes an object that is in use, but a person can end the wait by releasing it.
        if let Refusal::InUse { object, .. } = refusal
            && intent == Intent::Remove
        {
            return vec![HeldDeletion {
                id: self.id(object),
                object: object.object.clone(),
                only: Some(Decision::Keep),
                ..Default::default()
            }];
        }
        awaiting_approval(refusal, |loss| self.id(loss))
    }

    /// What a person can decide about a refusal that the preflight of this rollout has foreseen.
    pub fn foreseen(&self, refusal: &Refusal, rollout: i64) -> Vec<HeldDeletion> {
        awaiting_approval(refusal, |loss| self.foreseen_id(loss, rollout))
    }
}

/// The ids for which an object's annotation records a decision.
pub fn approved_ids(metadata: &ObjectMeta, decision: Decision) -> impl Iterator<Item = &str> {
    ids_in(meta::annotation(metadata, decision.annotation()).unwrap_or_default())
}

fn ids_in(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|id| !id.is_empty())
}

/// The decisions in an object's annotations, with their ids. Those to keep come last, so that they win in a map.
fn decisions_in(metadata: &ObjectMeta) -> impl Iterator<Item = (&str, Decision)> {
    let listed = |decision| approved_ids(metadata, decision).map(move |id| (id, decision));
    listed(Decision::Delete).chain(listed(Decision::Keep))
}

/// The value of `rondo.dev/pruned` that allows these losses.
pub(super) fn passed_on(losses: &[Loss]) -> String {
    let ids: Vec<String> = losses.iter().take(MAX_PASSED_ON).map(passed_on_id).collect();
    ids.join(",")
}

fn passed_on_id(loss: &Loss) -> String {
    digest(&[&loss.object, &loss.uid], ID_DIGITS)
}

/// One held deletion for each loss of a refusal that awaits approval. Any other refusal has none.
fn awaiting_approval(refusal: &Refusal, id_of: impl Fn(&Loss) -> String) -> Vec<HeldDeletion> {
    let Refusal::AwaitsApproval { purpose, losses, .. } = refusal else { return Vec::new() };
    let Some(holder) = losses.first() else { return Vec::new() };
    // An object that is still wanted cannot be released.
    let (because, only) = match purpose {
        Purpose::Recreate => ("it is recreated", Some(Decision::Delete)),
        Purpose::Shrink => ("it stays, but shrinks and deletes claims", Some(Decision::Delete)),
        Purpose::Patch => ("a Patch deletes it", Some(Decision::Delete)),
        Purpose::Prune | Purpose::Teardown(_) | Purpose::Hook | Purpose::Leftover => ("", None),
    };
    let held = |loss: &Loss| HeldDeletion {
        id: id_of(loss),
        object: loss.object.clone(),
        because: if loss == holder { because.into() } else { format!("it goes with {}", holder.object) },
        only,
        ..Default::default()
    };
    losses.iter().map(held).collect()
}

/// As many groups of deletions as a status can hold beside those that it has already. An approval needs all of one
/// group, so no group is cut short.
pub fn bounded<'a>(
    groups: impl IntoIterator<Item = Vec<HeldDeletion>>,
    beside: impl IntoIterator<Item = &'a HeldDeletion>,
) -> Vec<HeldDeletion> {
    let mut listed = Vec::new();
    let mut used: usize = beside.into_iter().map(size_in_status).sum();
    for group in groups {
        used += group.iter().map(size_in_status).sum::<usize>();
        if used > MAX_LISTED_BYTES {
            break;
        }
        listed.extend(group);
    }
    listed
}

fn size_in_status(held: &HeldDeletion) -> usize {
    ENTRY_OVERHEAD + held.id.len() + held.object.len() + held.because.len() + held.composition.len()
}

/// What a Composition's `status.approvals` is to hold: the decisions on its Synthesizer that concern it.
pub fn from_synthesizer(composition: &Composition, synthesizer: &Synthesizer) -> BTreeMap<String, Decision> {
    if decisions_in(&synthesizer.metadata).next().is_none() {
        return BTreeMap::new();
    }
    let mut ids = open_ids(composition, synthesizer);
    if ids.is_empty() {
        return BTreeMap::new();
    }
    ids.sort_unstable();

    let concerned = decisions_in(&synthesizer.metadata).filter(|(id, _)| ids.binary_search(id).is_ok());
    concerned.map(|(id, decision)| (id.into(), decision)).collect()
}

/// The ids of a Composition's deletions about which a decision counts at present.
fn open_ids<'a>(composition: &'a Composition, synthesizer: &'a Synthesizer) -> Vec<&'a str> {
    let status = &composition.status;
    let mut ids: Vec<&str> = status.held_deletions.iter().map(|held| held.id.as_str()).collect();

    // A deletion that has been approved is no longer listed, and may take more than one reconcile.
    ids.extend(status.approvals.keys().map(String::as_str).filter(|id| !id.starts_with(FORESEEN_PREFIX)));

    // A decision about a foreseen deletion counts from the Composition's turn until that rollout ends.
    if let Some(rollout) = &synthesizer.status.rollout
        && let Some(turn) = &status.turn
        && turn.number == rollout.number
    {
        let name = Key::of(&composition.metadata).to_string();
        let own = foreseen_deletions(synthesizer).filter(|held| held.composition == name);
        ids.extend(own.map(|held| held.id.as_str()));
    }
    ids
}

/// The preflight reports of the rollout that is under way.
pub fn reports_under_way(synthesizer: &Synthesizer) -> impl Iterator<Item = &Preflight> {
    let under_way = synthesizer.status.rollout.as_ref().filter(|state| state.number > state.ended);
    let number = under_way.map(|state| state.number);
    synthesizer.status.preflights.values().filter(move |report| Some(report.number) == number)
}

/// The deletions that the preflight of the rollout under way has foreseen and listed.
pub fn foreseen_deletions(synthesizer: &Synthesizer) -> impl Iterator<Item = &HeldDeletion> {
    reports_under_way(synthesizer).flat_map(|report| &report.deletions)
}
