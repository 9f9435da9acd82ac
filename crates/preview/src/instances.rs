//! Finds the objects in an author's files that are instances of a Synthesizer's `spec.api`.

use rondo_api::{Composition, Synthesizer};
use rondo_objects::identity::{self, Key, subject};
use rondo_objects::json::text;
use rondo_typed::{definition, member};
use serde_json::Value;

use crate::FileObjects;

/// An instance in the files.
pub struct FileInstance<'a> {
    /// The instance's index in the files.
    pub index: usize,
    pub object: &'a Value,
    /// The Synthesizer that defines the instance's kind.
    pub synthesizer: &'a Synthesizer,
    /// The name of that kind's CRD.
    pub crd: String,
}

/// The objects of the files whose kinds these Synthesizers define.
pub fn in_files<'a>(
    files: &'a FileObjects,
    synthesizers: impl Iterator<Item = &'a Synthesizer> + Clone,
) -> Vec<FileInstance<'a>> {
    let mut instances = Vec::new();
    for index in files.indexes() {
        let object = files.object(index);
        let kind = subject(object, "").kind;
        // If several Synthesizers define the kind, one whose API is served wins.
        let definer = synthesizers
            .clone()
            .filter_map(|synthesizer| Some((synthesizer, synthesizer.spec.api.as_ref()?)))
            .filter(|(_, api)| identity::is_kind(&kind, &api.group, &api.kind))
            .min_by_key(|(synthesizer, _)| has_refused_api(synthesizer));
        if let Some((synthesizer, api)) = definer {
            instances.push(FileInstance { index, object, synthesizer, crd: definition::name(api) });
        }
    }
    instances
}

fn has_refused_api(synthesizer: &Synthesizer) -> bool {
    synthesizer.status.api.as_ref().is_some_and(|api| api.cause.is_some())
}

impl FileInstance<'_> {
    /// The Composition that the instance would have, without what [`member::conform`] adds from the API.
    pub fn composition(&self, existing: Option<&Composition>) -> Composition {
        let synthesizer = Key::of(&self.synthesizer.metadata).name;
        // The watcher reads every instance in the API's present version.
        let mut instance = self.object.clone();
        if let Some(api) = &self.synthesizer.spec.api {
            instance["apiVersion"] = definition::kind(api).api_version.into();
        }
        let mut composition = member::of(&instance, &self.crd, &synthesizer, existing);
        let generation = composition.metadata.generation.get_or_insert(0);
        if existing.is_none_or(|existing| existing.spec != composition.spec) {
            *generation += 1;
        }
        composition.metadata.uid.get_or_insert_with(|| text(self.object, "/metadata/uid").into());
        composition
    }
}
