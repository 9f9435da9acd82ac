//! Names what foreseen changes would set off, which the preview does not follow.

use std::collections::HashSet;

use anyhow::Result;
use rondo_api::{Composition, GROUP};
use rondo_cluster::{Cluster, Path, Source};
use rondo_objects::identity::{self, Identity, Key, describe, is_container};
use rondo_objects::words::{count, first_few};
use rondo_objects::{kinds, selector};
use rondo_reconcile::plan::Action;
use rondo_status::inputs;

use super::CompositionAction;
use super::live::{ObjectChange, Preview, Readers};

/// What a deleted Namespace or CRD would take along, beside the objects that are shown.
pub async fn swept_along(target: &Cluster, changes: &[ObjectChange]) -> Result<Vec<String>> {
    let deleted = || changes.iter().filter(|change| change.action == Action::Deleted).map(|change| &change.object);
    let shown: HashSet<_> = deleted().map(Identity::from).collect();
    let mut notes = Vec::new();
    for container in deleted().filter(|object| is_container(&object.kind)) {
        let mut held = rondo_reconcile::execute::held_by(target, container).await?;
        held.retain(|object| !shown.contains(&object.into()) && !kinds::is_in_every_namespace(object));
        if !held.is_empty() {
            let (number, names) = (count(held.len(), "other object"), first_few(held.iter().map(describe).collect()));
            notes.push(format!("deleting {} deletes {number} too: {names}", describe(container)));
        }
    }
    Ok(notes)
}

impl Preview<'_> {
    /// The other Compositions that changes in the home cluster would bear on.
    pub(super) async fn affected_readers(
        &self,
        changes: &[ObjectChange],
        own: CompositionAction,
    ) -> Result<Vec<String>> {
        let mut notes = Vec::new();
        for ObjectChange { object, action, .. } in changes {
            let name = describe(object);
            // A preview of deleting, which has no files, goes on into these.
            if identity::group(&object.kind) == GROUP
                && (own != CompositionAction::Deleted || !self.written().is_empty())
            {
                let its = if *action == Action::Deleted { "the deletion of its objects" } else { "what comes of that" };
                notes.push(format!("{name} is {}, and {its} is not previewed", action.as_str()));
            }
            let mut refs = self.synthesizers.values().flat_map(|synthesizer| &synthesizer.spec.refs);
            if refs.any(|reference| reference.resource.kind == object.kind.kind)
                && let Some(readers) = self.readers.get_or_try_init(|| self.list_readers()).await?.get(&object.into())
            {
                let readers = first_few(readers.iter().map(Key::to_string).collect());
                notes.push(format!("{name} is an input of {readers}; what that changes there is not previewed"));
            }
        }
        Ok(notes)
    }

    async fn list_readers(&self) -> Result<Readers> {
        let bindings = |json: &str| {
            let composition: Composition = serde_json::from_str(json).ok()?;
            let refs = &selector::pick_synthesizer(&composition.spec.synthesizer, &self.synthesizers).ok()?.spec.refs;
            let bound = refs.iter().filter_map(|one| Some((inputs::kind(one), inputs::bound(one, &composition)?)));
            Some((Key::of(&composition.metadata), Vec::from_iter(bound)))
        };
        let namespace = self.config.shard.namespace.as_deref().unwrap_or_default();
        let source = Source { path: Path::all::<Composition>(namespace), metadata_only: false };
        let mut readers = Readers::new();
        for (reader, bound) in self.home.list(&source, bindings).await?.0 {
            for (kind, key) in bound {
                for key in HashSet::from([Key::new("", &key.name), key]) {
                    readers.entry((&identity::object(&kind, &key)).into()).or_default().push(reader.clone());
                }
            }
        }
        Ok(readers)
    }
}
