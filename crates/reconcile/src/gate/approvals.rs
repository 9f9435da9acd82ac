//! What people have decided about held deletions.
//!
//! Each object that a deletion would lose has an id, and an approval is an annotation that lists ids. An id is a digest
//! of the object's name and UID and of one occasion: the synthesis that holds the deletion, or the rollout whose
//! preflight has foreseen it. So an annotation that is left lying about approves nothing later.
//!
//! The applier reads only the Composition. What is decided on a Synthesizer, the watcher copies to `status.approvals`.
//! What is decided on a parent, that writes on its child just before it deletes it.

use std::collections::{BTreeMap, HashMap, HashSet};

use rondo_api::{Composition, Decision, HeldDeletion, ObjectMeta, Synthesizer};
use rondo_objects::identity::{Key, current_uuid, digest};
use rondo_objects::meta;

use super::{Loss, Purpose, Refusal};

const ID_DIGITS: usize = 10;
/// Begins the id of a deletion that a preflight has foreseen.
const FORESEEN: &str = "r";
/// So many ids fit well into an object's annotations. The child asks about the rest itself.
const PASSED_ON: usize = 10_000;
/// The most that a status lists, in bytes. The rest is held all the same, and is asked about afterwards.
const LISTED_BYTES: usize = 512 << 10;
/// What the field names of a listed deletion take.
const ENTRY_OVERHEAD: usize = 50;

/// The decisions that concern one Composition. By default there are none.
#[derive(Clone, Debug, Default)]
pub struct Approvals {
    composition_uid: String,
    synthesis: String,
    /// The number of the last rollout in which the Composition has had its turn.
    rollout: i64,
    decisions: HashMap<String, Decision>,
    /// What the parent that has deleted the Composition allows to go with it.
    from_parent: HashSet<String>,
    assumes_all: bool,
}

/// The ids for which an object's annotation records a decision.
pub fn approved_ids(metadata: &ObjectMeta, decision: Decision) -> impl Iterator<Item = &str> {
    ids_in(meta::annotation(metadata, decision.annotation()).unwrap_or_default())
}

fn ids_in(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|id| !id.is_empty())
}

/// The decisions in an object's annotations, by id. Of two that contradict each other, keeping comes last and wins.
fn decisions_in(metadata: &ObjectMeta) -> impl Iterator<Item = (&str, Decision)> {
    let listed = |decision| approved_ids(metadata, decision).map(move |id| (id, decision));
    listed(Decision::Delete).chain(listed(Decision::Keep))
}

impl Approvals {
    /// Those of a Composition's annotations and status.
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

    /// With the ids that a parent has written in `rondo.dev/pruned`.
    pub fn with_parents(self, ids: &str) -> Self {
        Self { from_parent: ids_in(ids).map(String::from).collect(), ..self }
    }

    /// For a preview of what would follow an approval.
    pub fn assuming_all() -> Self {
        Self { assumes_all: true, ..Self::default() }
    }

    pub(super) fn decision(&self, loss: &Loss) -> Option<Decision> {
        if self.assumes_all {
            return Some(Decision::Delete);
        }
        if self.decisions.is_empty() && self.from_parent.is_empty() {
            return None;
        }
        let ids = [self.id(loss), self.foreseen_id(loss, self.rollout)];
        let own = ids.iter().find_map(|id| self.decisions.get(id)).copied();
        own.or_else(|| self.from_parent.contains(&passed_on_id(loss)).then_some(Decision::Delete))
    }

    fn id(&self, loss: &Loss) -> String {
        digest(&[&self.composition_uid, &self.synthesis, &loss.object, &loss.uid], ID_DIGITS)
    }

    fn foreseen_id(&self, loss: &Loss, rollout: i64) -> String {
        let occasion = rollout.to_string();
        format!("{FORESEEN}{}", digest(&[&self.composition_uid, &occasion, &loss.object, &loss.uid], ID_DIGITS))
    }

    /// What a person can decide about a refusal in the current synthesis.
    pub fn held(&self, refusal: &Refusal, is_removal: bool) -> Vec<HeldDeletion> {
        match refusal {
            Refusal::InUse { object, .. } if is_removal => vec![HeldDeletion {
                id: self.id(object),
                object: object.object.clone(),
                only: Some(Decision::Keep),
                ..Default::default()
            }],
            refusal => listed(refusal, |loss| self.id(loss)),
        }
    }

    /// The same for a refusal that the preflight of this rollout has foreseen.
    pub fn foreseen(&self, refusal: &Refusal, rollout: i64) -> Vec<HeldDeletion> {
        listed(refusal, |loss| self.foreseen_id(loss, rollout))
    }
}

/// The value of `rondo.dev/pruned` that allows these losses.
pub(super) fn passed_on(losses: &[Loss]) -> String {
    losses.iter().take(PASSED_ON).map(passed_on_id).collect::<Vec<_>>().join(",")
}

fn passed_on_id(loss: &Loss) -> String {
    digest(&[&loss.object, &loss.uid], ID_DIGITS)
}

fn listed(refusal: &Refusal, id_of: impl Fn(&Loss) -> String) -> Vec<HeldDeletion> {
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

/// As many groups of deletions as a status can hold beside those that it has. An approval needs all of one group, so
/// none is cut short.
pub fn bounded<'a>(
    groups: impl IntoIterator<Item = Vec<HeldDeletion>>,
    beside: impl IntoIterator<Item = &'a HeldDeletion>,
) -> Vec<HeldDeletion> {
    let size = |one: &HeldDeletion| {
        ENTRY_OVERHEAD + one.id.len() + one.object.len() + one.because.len() + one.composition.len()
    };
    let mut all = Vec::new();
    let mut used: usize = beside.into_iter().map(size).sum();
    for group in groups {
        used += group.iter().map(size).sum::<usize>();
        if used > LISTED_BYTES {
            break;
        }
        all.extend(group);
    }
    all
}

/// What `status.approvals` is to hold: those decisions of a Composition's Synthesizer that concern it. A decision about
/// a foreseen deletion counts from the Composition's turn until that rollout ends.
pub fn from_synthesizer(composition: &Composition, synthesizer: &Synthesizer) -> BTreeMap<String, Decision> {
    if decisions_in(&synthesizer.metadata).next().is_none() {
        return BTreeMap::new();
    }
    let status = &composition.status;
    let mut ids: Vec<&str> = status.held_deletions.iter().map(|held| held.id.as_str()).collect();
    // A deletion that has been approved is no longer listed, and may take more than one pass.
    ids.extend(status.approvals.keys().map(String::as_str).filter(|id| !id.starts_with(FORESEEN)));
    let rollout = synthesizer.status.rollout.as_ref().map(|state| state.number);
    if rollout.is_some() && status.turn.as_ref().map(|turn| turn.number) == rollout {
        let name = Key::of(&composition.metadata).to_string();
        let foreseen = foreseen_deletions(synthesizer);
        ids.extend(foreseen.filter(|held| held.composition == name).map(|held| held.id.as_str()));
    }
    if ids.is_empty() {
        return BTreeMap::new();
    }
    ids.sort_unstable();
    let concerned = decisions_in(&synthesizer.metadata).filter(|(id, _)| ids.binary_search(id).is_ok());
    concerned.map(|(id, decision)| (id.into(), decision)).collect()
}

/// The preflight reports of the rollout that is under way.
pub fn reports_under_way(synthesizer: &Synthesizer) -> impl Iterator<Item = &rondo_api::Preflight> {
    let under_way = synthesizer.status.rollout.as_ref().filter(|state| state.number > state.ended);
    let number = under_way.map(|state| state.number);
    synthesizer.status.preflights.values().filter(move |report| Some(report.number) == number)
}

/// The deletions that the preflight of the rollout under way has foreseen and listed.
pub fn foreseen_deletions(synthesizer: &Synthesizer) -> impl Iterator<Item = &HeldDeletion> {
    reports_under_way(synthesizer).flat_map(|report| &report.deletions)
}
