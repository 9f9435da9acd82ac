//! A stored manifest, fit to show.

use anyhow::Result;
use rondo_api::messages::ObjectRef;
use rondo_api::{Composition, Synthesizer, keys};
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
    /// Its object.
    pub object: ObjectRef,
    /// Its text; empty if it cannot be opened.
    pub yaml: String,
    /// What is hidden, and why.
    pub note: Option<&'static str>,
}

/// What tells an entry from the others of its synthesis, and stays the same in the next.
pub fn id(Stored { object, patch, deleted, .. }: &Stored) -> String {
    let part = format!("{patch} {deleted}");
    digest(&[identity::group(&object.kind), &object.kind.kind, &object.namespace, &object.name, &part], 12)
}

/// Whether the current synthesis may hold secret values that nothing marks. Only a sealed manifest records them.
pub fn has_unmarked_secrets(
    composition: &Composition,
    entries: &[Entry],
    synthesizer: Option<&Synthesizer>,
    history: &History,
) -> bool {
    let has_read_secrets = |synthesizer: &Synthesizer| {
        let own = rollout::revision_of(composition, synthesizer, history).and_then(|number| history.get(number));
        let (spec, status) = (&own.map_or(synthesizer, |revision| &revision.synthesizer).spec, &composition.status);
        let looked_up = status.lookups.objects.iter().map(|one| one.object.kind.clone());
        // What a chart has looked up is recorded only as a digest.
        status.current_synthesis.iter().flat_map(|current| &current.release).any(chart::has_looked_up)
            || !spec.generate.is_empty()
            || spec.refs.iter().map(inputs::kind).chain(looked_up).any(|kind| is_kind(&kind, "", "Secret"))
    };
    entries.iter().all(|one| one.stored.content.as_ref().is_ok_and(|content| !content.sealed))
        && synthesizer.is_none_or(has_read_secrets)
}

impl Manifest {
    pub(super) fn new(Entry { stored, .. }: &Entry, all: &[Entry], unmarked: bool) -> Result<Self> {
        let object = stored.object.clone();
        let Ok(content) = &stored.content else {
            let note = Some("It is sealed, because it may hold secret values, and you cannot read the sealing key.");
            return Ok(Self { object, yaml: String::new(), note });
        };
        let (mut manifest, mut mask): (Value, _) =
            (serde_json::from_str(&content.text).unwrap_or_default(), Mask::default());
        entry::learn_secrets(&mut mask, all);
        // These set a Secret's values elsewhere than in its data.
        let edits = stored.patch || manifest["metadata"]["annotations"][keys::OVERRIDES].is_string();
        let note = if unmarked || edits && is_kind(&object.kind, "", "Secret") {
            conceal_all(&mut Value::Null, &mut manifest);
            Some("All values are hidden, because nothing records which of them are secret.")
        } else {
            let whole = manifest.clone();
            conceal(&mut Value::Null, &mut manifest, &mask);
            (manifest != whole).then_some("Secret values are shown as ***.")
        };
        Ok(Self { object, yaml: text::yaml(&manifest)?, note })
    }
}
