//! The deletions that wait for a person, and the one write that decides them.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Result, ensure};
use rondo_api::{Composition, Decision, HeldDeletion, ObjectMeta, Synthesizer, reasons};
use rondo_objects::identity::Key;
use rondo_objects::words::count;
use rondo_reconcile::gate::approved_ids;
use serde_json::json;

use crate::actions::Write;

/// An object's annotations may take 256 KiB in all, which leaves room for so many ids.
const MAX_IDS: usize = 10_000;

/// The held deletions of a Composition, or of all of a Synthesizer's.
#[derive(Default)]
pub struct Held {
    deletions: Vec<HeldDeletion>,
    /// The ids that have been approved, and those whose objects are to be kept.
    approved: HashSet<String>,
    kept: HashSet<String>,
    /// The ids that are no longer listed, but that a Composition is still acting on.
    in_progress: Vec<String>,
    /// Whether a status says that a deletion is held, and does not say which.
    has_unlisted: bool,
    namespace: Option<String>,
}

impl Held {
    /// Those of one Composition.
    pub fn of_composition(composition: &Composition) -> Self {
        let mut held = Self::default();
        held.add(composition);
        held
    }

    /// Those that the preflight of a Synthesizer's rollout has foreseen, and those that its `members` hold.
    pub fn of_synthesizer(synthesizer: &Synthesizer, members: &[Composition]) -> Self {
        let mut held = Self {
            deletions: rondo_reconcile::gate::foreseen_deletions(synthesizer).cloned().collect(),
            ..Self::default()
        };
        held.note_decisions(&synthesizer.metadata);
        members.iter().for_each(|member| held.add(member));
        held
    }

    /// Leaves only the deletions of this namespace's Compositions open, if one is given.
    pub fn within(self, namespace: Option<String>) -> Self {
        Self { namespace, ..self }
    }

    fn add(&mut self, composition: &Composition) {
        let (name, status) = (Key::of(&composition.metadata).to_string(), &composition.status);
        let named = |one: &HeldDeletion| HeldDeletion { composition: name.clone(), ..one.clone() };
        self.deletions.extend(status.held_deletions.iter().map(named));
        self.in_progress.extend(status.approvals.keys().cloned());
        self.has_unlisted |= status.simplified.status == reasons::DELETION_HELD && status.held_deletions.is_empty();
        self.note_decisions(&composition.metadata);
    }

    fn note_decisions(&mut self, metadata: &ObjectMeta) {
        self.approved.extend(approved_ids(metadata, Decision::Delete).map(String::from));
        self.kept.extend(approved_ids(metadata, Decision::Keep).map(String::from));
    }

    /// The deletions for which this can still be decided, each once. What is approved and not done may yet be kept.
    pub fn open(&self, decision: Decision) -> Vec<&HeldDeletion> {
        let is_open = |one: &&HeldDeletion| {
            self.namespace.as_deref().is_none_or(|namespace| one.composition.split('/').next() == Some(namespace))
                && one.only.is_none_or(|only| only == decision)
                && !self.kept.contains(&one.id)
                && (decision == Decision::Keep || !self.approved.contains(&one.id))
        };
        let mut seen = HashSet::new();
        self.deletions.iter().filter(is_open).filter(|one| seen.insert(&one.id)).take(MAX_IDS).collect()
    }

    /// The write that records a decision about all that is [open](Self::open), on the object with this metadata.
    pub fn plan(&self, decision: Decision, metadata: &ObjectMeta) -> Result<Write> {
        let open = self.open(decision);
        ensure!(!open.is_empty(), self.why_none_is_open(decision));
        // An earlier approval may be for Compositions whose turn has yet to come.
        let known = self.deletions.iter().map(|one| one.id.as_str()).chain(self.in_progress.iter().map(String::as_str));
        let known: HashSet<&str> = known.collect();
        let earlier = approved_ids(metadata, decision).filter(|id| known.contains(id)).take(MAX_IDS - open.len());
        let ids: BTreeSet<&str> = earlier.chain(open.iter().map(|one| one.id.as_str())).collect();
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
        Ok(Write {
            patch: json!({"metadata": {"annotations": {decision.annotation(): Vec::from_iter(ids).join(",")}}}),
            effect,
            done,
            objects: open.into_iter().map(describe).collect(),
        })
    }

    fn why_none_is_open(&self, decision: Decision) -> &'static str {
        match decision {
            Decision::Keep if !self.open(Decision::Delete).is_empty() => {
                "the output still wants what is held, so it cannot be released; approve it, or change the output back"
            }
            Decision::Delete if self.deletions.iter().any(|one| one.only == Some(Decision::Keep)) => {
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
