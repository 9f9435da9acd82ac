//! Finds the changes to a Composition and its slices that no reconcile has seen.

use rondo_api::{Composition, Synthesis};
use rondo_objects::identity::Key;
use rondo_objects::meta;

use crate::eno;
use crate::watcher::context::Context;
use crate::watcher::effect::Reason;
use crate::watcher::settings::Duty;

/// The state of a Composition that the applier has to see.
#[derive(PartialEq)]
struct UnseenState {
    /// A digest of the labels, the annotations and the deletion.
    context: String,
    /// Whether no part of a `--resource-filter` is left in the status, where that matters.
    is_undivided: bool,
}

/// What the last look found, so that each change calls for only one reconcile.
#[derive(Default)]
pub struct OwnObjects {
    unseen: Option<UnseenState>,
    lost_slices: Vec<String>,
    /// How far the objects of each slice had come. Only the watcher of a part keeps this.
    progress: Vec<String>,
}

impl OwnObjects {
    pub fn look(&mut self, cx: &Context, key: &Key, composition: &Composition, current: &Synthesis) -> Option<Reason> {
        let slices = cx.cache.slices_of(key, current);
        let new = Self {
            unseen: unseen_state(cx, key, composition, current),
            lost_slices: lost_slices(cx, key, current),
            progress: slices.map(|slice| &slice.progress).filter(|progress| !progress.is_empty()).cloned().collect(),
        };
        let old = std::mem::replace(self, new);

        if self.unseen.is_some() && self.unseen != old.unseen {
            return Some(Reason::CompositionChanged);
        }
        if !self.lost_slices.is_empty() && self.lost_slices != old.lost_slices {
            return Some(Reason::SlicesLost);
        }
        if current.ready.is_none() && self.progress != old.progress {
            return Some(Reason::OtherPart);
        }
        None
    }

    /// Makes the next look report every lost slice, since a new synthesis may have reused one that was just lost.
    pub fn forget_lost_slices(&mut self) {
        self.lost_slices.clear();
    }
}

/// The Composition's state, unless its status shows that the applier has seen that.
fn unseen_state(cx: &Context, key: &Key, composition: &Composition, current: &Synthesis) -> Option<UnseenState> {
    let context = meta::context(composition);
    if status_shows_seen(cx, key, composition, current, &context) {
        return None;
    }
    // The last part that a deletion waits for may leave, or be removed by hand.
    let parts_matter = cx.settings.duty == Duty::All || meta::deleting(&composition.metadata);
    Some(UnseenState { context, is_undivided: parts_matter && composition.status.target.parts.is_empty() })
}

fn status_shows_seen(cx: &Context, key: &Key, composition: &Composition, current: &Synthesis, context: &str) -> bool {
    // The status tells only of whichever part came last.
    if cx.settings.duty == Duty::Reconciles {
        return false;
    }
    // The applier of whole Compositions has to join one that was divided into parts, or say why it cannot.
    if !composition.status.target.parts.is_empty() || cx.cache.slices_of(key, current).any(|slice| slice.divided) {
        return false;
    }
    if let Some(progress) = &current.progress {
        return progress.context == context;
    }

    // A synthesis without progress is Eno's, which is left alone, or is about to get its first reconcile anyway.
    let notes = cx.cache.slices_of(key, current).map(|slice| &slice.eno);
    !meta::deleting(&composition.metadata) && !eno::needs_a_reconcile(composition, notes, cx.settings.prune_limit)
}

/// The names of the synthesis's slices that are gone or going.
fn lost_slices(cx: &Context, key: &Key, current: &Synthesis) -> Vec<String> {
    let is_lost =
        |name: &&String| cx.cache.slices.get(&Key::new(&key.namespace, name)).is_none_or(|slice| slice.terminating);
    current.resource_slices.iter().map(|slice| &slice.name).filter(is_lost).cloned().collect()
}
