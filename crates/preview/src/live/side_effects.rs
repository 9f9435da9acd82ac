//! Names what a Composition's changes would set off: lost claims, the contents of deleted Namespaces and CRDs, and
//! changes to other Compositions. The preview does not follow these any further.

use std::collections::{HashMap, HashSet};

use rondo_api::{Composition, GROUP};
use rondo_cluster::{Cluster, Error, Path, Source};
use rondo_objects::identity::{self, Identity, Key, describe, is_container};
use rondo_objects::words::{count, first_few};
use rondo_objects::{kinds, selector, stateful_set};
use rondo_reconcile::execute;
use rondo_reconcile::plan::Action;
use rondo_status::inputs;

use super::{CompositionAction, CompositionPreview, ObjectChange, Preview, affected, volumes};

/// The Compositions that are bound to each input. A binding does not tell whether its kind is cluster-scoped, so each
/// input is there both with and without a namespace.
pub type ReadersByInput = HashMap<Identity, Vec<Key>>;

impl Preview<'_> {
    /// Adds the side effects of `preview.changes`. `held` describes the objects whose deletion would wait for approval.
    pub(super) async fn add_side_effects(
        &self,
        composition: &Composition,
        target: &Cluster,
        held: &HashSet<String>,
        preview: &mut CompositionPreview,
    ) -> Result<(), Error> {
        add_deleted_claims(target, held, preview).await;
        preview.notes.extend(notes_on_shrinking_stateful_sets(&preview.changes));
        preview.notes.extend(notes_on_container_contents(target, &preview.changes).await?);
        if self.applies_at_home(composition) {
            preview.notes.extend(self.notes_on_other_compositions(&preview.changes, preview.action).await?);
        }
        Ok(())
    }

    /// Names the nested Compositions among some changes in the home cluster, and the Compositions that read the others.
    async fn notes_on_other_compositions(
        &self,
        changes: &[ObjectChange],
        own_action: CompositionAction,
    ) -> Result<Vec<String>, Error> {
        // The preview of a deletion has no files, and does go on into nested Compositions.
        let follows_nesting = own_action == CompositionAction::Deleted && self.written().is_empty();

        let mut notes = Vec::new();
        for ObjectChange { object, action, .. } in changes {
            let name = describe(object);
            if identity::group(&object.kind) == GROUP && !follows_nesting {
                let effect =
                    if *action == Action::Deleted { "the deletion of its objects" } else { "what comes of that" };
                notes.push(format!("{name} is {}, and {effect} is not previewed", action.as_str()));
            }

            if !affected::is_input_kind(&self.synthesizers, &object.kind.kind) {
                continue;
            }
            let readers_by_input = self.readers.get_or_try_init(|| self.list_readers()).await?;
            if let Some(readers) = readers_by_input.get(&object.into()) {
                let readers = first_few(readers.iter().map(Key::to_string).collect());
                notes.push(format!("{name} is an input of {readers}; what that changes there is not previewed"));
            }
        }
        Ok(notes)
    }

    async fn list_readers(&self) -> Result<ReadersByInput, Error> {
        let namespace = self.config.shard.namespace.as_deref().unwrap_or_default();
        let source = Source { path: Path::all::<Composition>(namespace), metadata_only: false };
        let key_and_inputs = |json: &str| {
            let composition: Composition = serde_json::from_str(json).ok()?;
            Some((Key::of(&composition.metadata), self.bound_inputs(&composition)))
        };
        let (compositions, _) = self.home.list(&source, key_and_inputs).await?;

        let mut readers = ReadersByInput::new();
        for (reader, inputs) in compositions {
            for input in inputs {
                readers.entry(input).or_default().push(reader.clone());
            }
        }
        Ok(readers)
    }

    /// The objects that a Composition is bound to, each with and without its namespace.
    fn bound_inputs(&self, composition: &Composition) -> Vec<Identity> {
        let Ok(synthesizer) = selector::pick_synthesizer(&composition.spec.synthesizer, &self.synthesizers) else {
            return Vec::new();
        };
        let mut bound = Vec::new();
        for reference in &synthesizer.spec.refs {
            let Some(key) = inputs::bound(reference, composition) else { continue };
            let kind = inputs::kind(reference);
            bound.push(Identity::from(&identity::object(&kind, &key)));
            if !key.namespace.is_empty() {
                bound.push(Identity::from(&identity::object(&kind, &Key::new("", &key.name))));
            }
        }
        bound
    }
}

async fn add_deleted_claims(target: &Cluster, held: &HashSet<String>, preview: &mut CompositionPreview) {
    let may_lose_claims = |change: &&ObjectChange| match change.action {
        Action::Deleted => true,
        Action::Recreated => kinds::is_claim(&change.object.kind),
        _ => false,
    };
    let deleted: Vec<_> = preview.changes.iter().filter(may_lose_claims).map(|change| change.object.clone()).collect();
    preview.volumes = volumes::claims_deleted_with(target, &deleted, &mut preview.notes).await;
    for claim in &mut preview.volumes {
        if held.contains(&format!("PersistentVolumeClaim {}/{}", claim.namespace, claim.name)) {
            claim.message.push_str("; it waits for approval");
        }
    }
}

fn notes_on_shrinking_stateful_sets(changes: &[ObjectChange]) -> Vec<String> {
    changes
        .iter()
        .filter(|change| kinds::is_stateful_set(&change.object.kind))
        .filter(|change| stateful_set::sheds_claims(&change.before, &change.after))
        .map(|change| format!("{} shrinks, and deletes the claims of the pods that go", describe(&change.object)))
        .collect()
}

/// Names what a deleted Namespace or CRD would take along, besides the objects that are shown.
async fn notes_on_container_contents(target: &Cluster, changes: &[ObjectChange]) -> Result<Vec<String>, Error> {
    let deleted = || changes.iter().filter(|change| change.action == Action::Deleted).map(|change| &change.object);
    let shown: HashSet<_> = deleted().map(Identity::from).collect();

    let mut notes = Vec::new();
    for container in deleted().filter(|object| is_container(&object.kind)) {
        let mut contents = execute::held_by(target, container).await?;
        contents.retain(|object| !shown.contains(&object.into()) && !kinds::is_in_every_namespace(object));
        if !contents.is_empty() {
            let number = count(contents.len(), "other object");
            let names = first_few(contents.iter().map(describe).collect());
            notes.push(format!("deleting {} deletes {number} too: {names}", describe(container)));
        }
    }
    Ok(notes)
}
