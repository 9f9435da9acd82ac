//! A stored manifest, made fit to show.

use anyhow::Result;
use rondo_api::messages::ObjectRef;
use rondo_api::{Composition, KindRef, Synthesizer, keys};
use rondo_functions::chart;
use rondo_objects::identity::{self, digest, is_kind};
use rondo_schedule::rollout::History;
use rondo_slices::conceal::{conceal, conceal_all};
use rondo_slices::entry::{self, Entry};
use rondo_slices::mask::Mask;
use rondo_slices::stored::Stored;
use rondo_status::inputs;
use serde_json::Value;

use crate::{rollout, text};

/// A manifest without secret values.
pub struct Manifest {
    /// The object that the manifest is for.
    pub object: ObjectRef,
    /// The manifest's text. It is empty if the manifest cannot be opened.
    pub yaml: String,
    /// What is hidden, and why.
    pub note: Option<&'static str>,
}

/// An id that tells an entry from the others of its synthesis, and stays the same in the next synthesis.
pub(super) fn id(Stored { object, patch, deleted, .. }: &Stored) -> String {
    let role = format!("{patch} {deleted}");
    digest(&[identity::group(&object.kind), &object.kind.kind, &object.namespace, &object.name, &role], 12)
}

/// Whether the current synthesis may hold secret values that no mask knows.
///
/// Only a sealed manifest records which of its values are secret. So this is the case if nothing is sealed, as under
/// Eno, although the function may have seen a secret. If `synthesizer` could not be read, that is assumed.
pub fn has_unmarked_secrets(
    composition: &Composition,
    entries: &[Entry],
    synthesizer: Option<&Synthesizer>,
    history: &History,
) -> bool {
    entries.iter().all(|entry| entry.stored.is_in_the_open())
        && synthesizer.is_none_or(|synthesizer| may_have_seen_secrets(composition, synthesizer, history))
}

fn may_have_seen_secrets(composition: &Composition, synthesizer: &Synthesizer, history: &History) -> bool {
    let status = &composition.status;
    let revision = rollout::revision_of(composition, synthesizer, history).and_then(|number| history.get(number));
    let spec = revision.map_or(&synthesizer.spec, |revision| &revision.synthesizer.spec);
    let release = status.current_synthesis.as_ref().and_then(|current| current.release.as_ref());

    // What a chart has looked up is recorded only as a digest, so it may have been anything.
    let chart_has_looked_up = release.is_some_and(chart::has_looked_up);
    let has_secret_input = spec.refs.iter().any(|reference| is_secret(&inputs::kind(reference)));
    let has_secret_lookup = status.lookups.objects.iter().any(|lookup| is_secret(&lookup.object.kind));
    chart_has_looked_up || has_secret_input || has_secret_lookup || !spec.generate.is_empty()
}

fn is_secret(kind: &KindRef) -> bool {
    is_kind(kind, "", "Secret")
}

impl Manifest {
    /// Shows an entry with the secret values hidden that any of the synthesis's `entries` records.
    pub(super) fn hiding_known_secrets(entry: &Entry, entries: &[Entry]) -> Result<Self> {
        let Some(mut manifest) = open(entry) else { return Ok(Self::unopened(entry)) };
        // A Patch or an override sets a Secret's values elsewhere than in its data.
        let edits_values = entry.stored.patch || manifest["metadata"]["annotations"][keys::OVERRIDES].is_string();
        if edits_values && is_secret(&entry.stored.object.kind) {
            return Self::hiding_all_values(entry);
        }

        let mut mask = Mask::default();
        entry::learn_secrets(&mut mask, entries);
        let original = manifest.clone();
        conceal(&mut Value::Null, &mut manifest, &mask);

        let note = (manifest != original).then_some("Secret values are shown as ***.");
        Ok(Self { object: entry.stored.object.clone(), yaml: text::yaml(&manifest)?, note })
    }

    /// Shows only the structure of an entry.
    pub(super) fn hiding_all_values(entry: &Entry) -> Result<Self> {
        let Some(mut manifest) = open(entry) else { return Ok(Self::unopened(entry)) };
        conceal_all(&mut Value::Null, &mut manifest);

        let note = Some("All values are hidden, because nothing records which of them are secret.");
        Ok(Self { object: entry.stored.object.clone(), yaml: text::yaml(&manifest)?, note })
    }

    fn unopened(entry: &Entry) -> Self {
        let note = Some("It is sealed, because it may hold secret values, and you cannot read the sealing key.");
        Self { object: entry.stored.object.clone(), yaml: String::new(), note }
    }
}

fn open(entry: &Entry) -> Option<Value> {
    let content = entry.stored.content.as_ref().ok()?;
    Some(serde_json::from_str(&content.text).unwrap_or_default())
}
