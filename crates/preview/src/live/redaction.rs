//! Keeps secret values out of the objects that a preview shows.
//!
//! A synthesis teaches the mask the new secret values. The live objects still hold the old ones, which have to be
//! learnt from the current manifests and their inputs. Where that is impossible, all values of an object are hidden.

use std::collections::HashSet;

use rondo_api::Composition;
use rondo_api::messages::ObjectRef;
use rondo_cluster::{Error, Path};
use rondo_inspect::status::has_unmarked_secrets;
use rondo_objects::{identity, selector};
use rondo_slices::conceal::{conceal, conceal_all};
use rondo_slices::entry::{self, Entry};
use rondo_slices::mask::Mask;
use rondo_status::inputs;
use serde::Deserialize;
use serde_json::Value;

use super::affected::Candidate;
use super::{Preview, Scenario};

/// What must be hidden in the preview of one Composition.
pub struct Redaction {
    /// The values that are known to be secret.
    pub mask: Mask,
    /// Whether any value may be secret, because nothing records which are.
    hides_everything: bool,
    /// The kind and name of each object whose stored manifest cannot be opened.
    unopened: HashSet<(String, String)>,
}

impl Redaction {
    /// Hides the secret values in both sides of an object's change.
    pub fn apply(&self, object: &ObjectRef, before: &mut Value, after: &mut Value) {
        if self.hides_everything || self.unopened.contains(&kind_and_name(object)) {
            conceal_all(before, after);
        } else {
            conceal(before, after, &self.mask);
        }
    }

    /// Tells the user why values are hidden that may not be secret.
    pub fn explain(&self, notes: &mut Vec<String>) {
        if self.hides_everything {
            notes.push("all values are hidden, because nothing records which are secret".into());
        }
        if !self.unopened.is_empty() {
            notes.push("the sealing key cannot be read, so the values of sealed objects are hidden".into());
        }
    }
}

fn kind_and_name(object: &ObjectRef) -> (String, String) {
    (object.kind.kind.clone(), object.name.clone())
}

impl Preview<'_> {
    /// Adds to `mask` the secret values of the `current` synthesis's entries.
    pub(super) async fn redaction(
        &self,
        candidate: &Candidate,
        current: &[Entry],
        mut mask: Mask,
    ) -> Result<Redaction, Error> {
        entry::learn_secrets(&mut mask, current);
        let is_in_clear = |entry: &Entry| entry.stored.content.as_ref().is_ok_and(|content| !content.sealed);
        if current.iter().any(is_in_clear) {
            self.learn_old_inputs(candidate, &mut mask).await?;
        }

        let unopened = current.iter().filter(|entry| entry.stored.content.is_err());
        Ok(Redaction {
            mask,
            hides_everything: !matches!(self.scenario, Scenario::ApplyFiles)
                && self.may_hold_unknown_secrets(&candidate.composition, current),
            unopened: unopened.map(|entry| kind_and_name(&entry.stored.object)).collect(),
        })
    }

    /// A past revision may have read Secrets that no ref names any more.
    fn may_hold_unknown_secrets(&self, composition: &Composition, current: &[Entry]) -> bool {
        let synthesizer = selector::pick_synthesizer(&composition.spec.synthesizer, &self.old_synthesizers).ok();
        let history = synthesizer.and_then(|synthesizer| self.histories.get(synthesizer.metadata.name.as_ref()?));
        has_unmarked_secrets(composition, current, synthesizer, &history.cloned().unwrap_or_default())
    }

    /// A slice in clear does not say which of its values came from a Secret, so this reads the Secrets that the
    /// Composition is bound to before the files are applied.
    async fn learn_old_inputs(&self, candidate: &Candidate, mask: &mut Mask) -> Result<(), Error> {
        // The candidate's source may be a Symphony or an instance, which has another UID.
        let before_files = candidate
            .source
            .and_then(|index| Composition::deserialize(self.overlay.before(index)).ok())
            .filter(|before| before.metadata.uid == candidate.composition.metadata.uid);
        let composition = before_files.as_ref().unwrap_or(&candidate.composition);
        let Ok(synthesizer) = selector::pick_synthesizer(&composition.spec.synthesizer, &self.old_synthesizers) else {
            return Ok(());
        };

        for reference in &synthesizer.spec.refs {
            if identity::is_kind(&inputs::kind(reference), "", "Secret")
                && let Some(key) = inputs::bound(reference, composition)
                && !key.name.is_empty()
            {
                let secret = self.home.get(&Path::collection("v1", "secrets", &key.namespace).named(&key.name)).await?;
                mask.learn(&secret.unwrap_or_default());
            }
        }
        Ok(())
    }
}
