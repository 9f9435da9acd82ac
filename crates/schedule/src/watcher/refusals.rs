//! Remembers the writes that the API server refuses, so that a status can tell of each.
//!
//! A Composition shows the refusals of its own finalizer and metadata. All others go to the Synthesizer's status,
//! except for those writes that report their refusal themselves.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use rondo_pacing::backoff;
use rondo_typed::instance::Action;

use super::effect::Write;
use super::queue::Item;
use crate::clock::Moment;
use crate::rollout::Upkeep;

/// The longest time between tries of a write that has been refused.
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// A refusal lapses this long after its write could have been tried again, since that write is no longer needed then.
const LAPSE: Duration = Duration::from_secs(15);

/// What a write changes. An item's writes of one kind are taken to be refused alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum WriteKind {
    Finalizer,
    /// The spec, labels and annotations that an API gives to a Composition.
    Conformance,
    Status,
    Annotation,
    Revision,
    Snapshot,
    Deletion,
}

impl WriteKind {
    /// `None` for a write that reports its own refusal, or that belongs to no Synthesizer.
    pub fn of(write: &Write) -> Option<Self> {
        Some(match write {
            Write::AddFinalizer(_) | Write::RemoveFinalizer(..) | Write::ApiFinalizer(..) => Self::Finalizer,
            Write::Instance(_, _, Action::Hold | Action::LetGo(_)) => Self::Finalizer,
            Write::Conform(..) => Self::Conformance,
            Write::Status(..) | Write::Instance(_, _, Action::Status(_)) => Self::Status,
            Write::Rollout(_, patch, _) if patch.get("status").is_some() => Self::Status,
            Write::Rollout(..) | Write::Upkeep(Upkeep::Annotate(..)) => Self::Annotation,
            Write::Instance(_, _, Action::RecordPin(_)) => Self::Annotation,
            Write::Upkeep(Upkeep::Create(_)) => Self::Revision,
            Write::Upkeep(Upkeep::TakeSnapshot(..)) => Self::Snapshot,
            Write::Upkeep(Upkeep::Delete(_) | Upkeep::DeleteSnapshot(_)) => Self::Deletion,
            Write::DeleteSlice(_) | Write::Undefine(_) => Self::Deletion,
            Write::Instance(..) | Write::Symphony(..) | Write::Define(_) | Write::RecoverNamespace(..) => return None,
        })
    }

    /// Completes the sentence "cannot …".
    fn action(self) -> &'static str {
        match self {
            Self::Finalizer => "change the finalizers",
            Self::Conformance => "set what spec.api.composition says",
            Self::Status => "write the status",
            Self::Annotation => "write an annotation",
            Self::Revision => "create a revision",
            Self::Snapshot => "take a snapshot of a deferred input",
            Self::Deletion => "delete what is no longer needed",
        }
    }
}

pub struct Refusal {
    /// What could not be done, and the server's reason.
    pub message: String,
    pub retry_at: Moment,
    in_a_row: u32,
}

impl Refusal {
    pub fn lapses_at(&self) -> Moment {
        self.retry_at + LAPSE
    }
}

#[derive(Default)]
pub struct Refusals {
    under_way: HashMap<Item, WriteKind>,
    refused: BTreeMap<(Item, WriteKind), Refusal>,
}

impl Refusals {
    /// The refusal of an item's last write of a kind, if that was refused.
    pub fn get(&self, item: &Item, kind: WriteKind) -> Option<&Refusal> {
        if self.refused.is_empty() {
            return None;
        }
        self.refused.get(&(item.clone(), kind))
    }

    pub fn all(&self) -> impl Iterator<Item = (&Item, WriteKind, &Refusal)> {
        self.refused.iter().map(|((item, kind), refusal)| (item, *kind, refusal))
    }

    pub fn forget_lapsed(&mut self, now: Moment) {
        self.refused.retain(|_, refusal| now < refusal.lapses_at());
    }

    pub fn write_began(&mut self, item: &Item, kind: WriteKind) {
        self.under_way.insert(item.clone(), kind);
    }

    /// Takes note of how an item's write has ended, and returns whether that begins or ends a refusal.
    pub fn write_ended(&mut self, item: &Item, refusal: Option<&str>, now: Moment) -> bool {
        let Some(kind) = self.under_way.remove(item) else { return false };
        let id = (item.clone(), kind);
        let before = self.refused.remove(&id);
        let Some(why) = refusal else { return before.is_some() };

        let in_a_row = before.as_ref().map_or(0, |before| before.in_a_row).saturating_add(1);
        let retry_at = now + backoff::PASSING.delay(in_a_row, "").min(LONGEST_PAUSE);
        self.refused.insert(id, Refusal { message: format!("cannot {}: {why}", kind.action()), retry_at, in_a_row });
        before.is_none()
    }
}
