//! The deletions that wait for a person, and the one write that decides them.
//!
//! The applier lists each held deletion in a status, under an id. A person decides by adding ids to an annotation of
//! the Composition or its Synthesizer: one annotation deletes the objects, and another keeps them.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Result, ensure};
use rondo_api::{Composition, Decision, HeldDeletion, ObjectMeta, Synthesizer, reasons};
use rondo_objects::identity::Key;
use rondo_objects::meta;
use rondo_objects::words::count;
use rondo_reconcile::gate::{approved_ids, foreseen_deletions};
use serde_json::json;

use crate::write::Write;

/// An object's annotations may take 256 KiB in all, which leaves room for so many ids.
const MAX_IDS: usize = 10_000;

/// The held deletions of a Composition, or of all Compositions of a Synthesizer.
#[derive(Default)]
pub struct Held {
    deletions: Vec<HeldDeletion>,
    /// The ids whose deletion has been approved.
    approved: HashSet<String>,
    /// The ids whose objects are to be kept.
    kept: HashSet<String>,
    /// The ids that may no longer be listed, but that a Composition is still acting on.
    in_progress: Vec<String>,
    /// Whether a status says that a deletion is held, and does not say which.
    has_unlisted: bool,
    /// If set, only deletions of this namespace's Compositions are open.
    namespace: Option<String>,
}

impl Held {
    /// The deletions that one Composition holds.
    pub fn of_composition(composition: &Composition) -> Self {
        let mut held = Self::default();
        held.add(composition);
        held
    }

    /// The deletions that the preflight of a Synthesizer's rollout has foreseen, and those that its `members` hold.
    pub fn of_synthesizer(synthesizer: &Synthesizer, members: &[Composition]) -> Self {
        let mut held = Self { deletions: foreseen_deletions(synthesizer).cloned().collect(), ..Self::default() };
        held.note_decisions(&synthesizer.metadata);
        for member in members {
            held.add(member);
        }
        held
    }

    /// Leaves only the deletions of this namespace's Compositions open, if a namespace is given.
    pub fn within(self, namespace: Option<String>) -> Self {
        Self { namespace, ..self }
    }

    fn add(&mut self, composition: &Composition) {
        let name = Key::of(&composition.metadata).to_string();
        let status = &composition.status;
        for deletion in &status.held_deletions {
            self.deletions.push(HeldDeletion { composition: name.clone(), ..deletion.clone() });
        }
        self.in_progress.extend(status.approvals.keys().cloned());
        let cause = status.current_synthesis.as_ref().and_then(|current| current.progress.as_ref()?.cause.as_ref());
        let is_held = cause.is_some_and(|cause| cause.reason == reasons::DELETION_HELD);
        if is_held && !meta::deleting(&composition.metadata) && status.held_deletions.is_empty() {
            self.has_unlisted = true;
        }
        self.note_decisions(&composition.metadata);
    }

    fn note_decisions(&mut self, metadata: &ObjectMeta) {
        self.approved.extend(approved_ids(metadata, Decision::Delete).map(String::from));
        self.kept.extend(approved_ids(metadata, Decision::Keep).map(String::from));
    }

    /// The deletions for which this decision can still be made, each once.
    pub fn open(&self, decision: Decision) -> Vec<&HeldDeletion> {
        let mut seen = HashSet::new();
        self.deletions
            .iter()
            .filter(|deletion| self.is_open(deletion, decision) && seen.insert(&deletion.id))
            .take(MAX_IDS)
            .collect()
    }

    fn is_open(&self, deletion: &HeldDeletion, decision: Decision) -> bool {
        if let Some(namespace) = &self.namespace
            && deletion.composition.split('/').next() != Some(namespace)
        {
            return false;
        }
        if deletion.only.is_some_and(|only| only != decision) || self.kept.contains(&deletion.id) {
            return false;
        }
        // An object whose deletion is approved but not yet done may still be kept.
        decision == Decision::Keep || !self.approved.contains(&deletion.id)
    }

    /// The write that records a decision about all [open](Self::open) deletions, on the object with this metadata.
    pub fn plan(&self, decision: Decision, metadata: &ObjectMeta) -> Result<Write> {
        let open = self.open(decision);
        ensure!(!open.is_empty(), self.why_none_is_open(decision));

        // Earlier decisions stay while they are still needed, as by Compositions whose turn has yet to come.
        let mut still_needed: HashSet<&str> = self.deletions.iter().map(|deletion| deletion.id.as_str()).collect();
        still_needed.extend(self.in_progress.iter().map(String::as_str));
        let earlier = approved_ids(metadata, decision).filter(|id| still_needed.contains(id));
        let mut ids: BTreeSet<&str> = earlier.take(MAX_IDS - open.len()).collect();
        ids.extend(open.iter().map(|deletion| deletion.id.as_str()));

        let objects = count(open.len(), "object");
        let (effect, done) = match decision {
            Decision::Delete => (
                format!("Rondo will delete {objects}, with any data there. This cannot be undone."),
                format!("the deletion of {objects} is approved"),
            ),
            Decision::Keep => (
                format!("Rondo will leave {objects} in the cluster, and no longer manage or delete what is listed."),
                format!("{objects} will be kept"),
            ),
        };
        let annotations = json!({decision.annotation(): Vec::from_iter(ids).join(",")});
        Ok(Write { objects: open.into_iter().map(describe).collect(), ..Write::annotate(annotations, effect, done) })
    }

    fn why_none_is_open(&self, decision: Decision) -> &'static str {
        match decision {
            Decision::Keep if !self.open(Decision::Delete).is_empty() => {
                "the output still wants what is held, so it cannot be released; approve it, or change the output back"
            }
            Decision::Delete if self.deletions.iter().any(|deletion| deletion.only == Some(Decision::Keep)) => {
                "what is held is in use, so it can only be released, with --keep"
            }
            _ if self.has_unlisted => {
                "a deletion is held that no approval can allow, or the CRDs are those of an earlier release; see \
                 `rondo status` and `rondo doctor`"
            }
            _ => "no deletion awaits approval",
        }
    }
}

fn describe(deletion: &HeldDeletion) -> String {
    let HeldDeletion { composition, object, because, .. } = deletion;
    if because.is_empty() { format!("{composition}: {object}") } else { format!("{composition}: {object} ({because})") }
}

#[cfg(test)]
mod tests {
    use rondo_api::keys;

    use super::*;

    fn composition() -> Composition {
        let decisions = json!({keys::APPROVE_DELETION: "approved,stale", keys::APPROVE_RELEASE: "kept"});
        let held = json!([{"id": "new"}, {"id": "approved"}, {"id": "kept"}, {"id": "in-use", "only": "Keep"}]);
        let metadata = json!({"namespace": "home", "name": "c", "annotations": decisions});
        serde_json::from_value(json!({"metadata": metadata, "status": {"heldDeletions": held}})).unwrap()
    }

    fn open_ids(held: &Held, decision: Decision) -> Vec<&str> {
        held.open(decision).into_iter().map(|deletion| deletion.id.as_str()).collect()
    }

    #[test]
    fn what_is_approved_can_still_be_kept_but_not_the_other_way_round() {
        let held = Held::of_composition(&composition());
        assert_eq!(open_ids(&held, Decision::Delete), ["new"]);
        assert_eq!(open_ids(&held, Decision::Keep), ["new", "approved", "in-use"]);
        assert!(held.within(Some("elsewhere".into())).open(Decision::Keep).is_empty());
    }

    #[test]
    fn a_decision_keeps_the_earlier_ids_that_are_still_needed() {
        let composition = composition();
        let write = Held::of_composition(&composition).plan(Decision::Delete, &composition.metadata).unwrap();
        assert_eq!(write.patch["metadata"]["annotations"], json!({keys::APPROVE_DELETION: "approved,new"}));
    }
}
