//! What deleting some objects would take with it, through any depth of nested Compositions.

use std::collections::{BTreeMap, HashSet};

use futures::StreamExt;
use rondo_api::messages::ObjectRef;
use rondo_api::{Composition, GROUP, keys};
use rondo_objects::identity::{self, Identity, Key, is_kind};
use rondo_objects::target::Target;
use rondo_objects::{kinds, meta};
use rondo_reconcile::plan::Action;
use rondo_status::dependencies;
use rondo_typed::member;

use super::affected::{self, Candidate, CompositionAction};
use super::{CompositionPreview, DeletedClaim, Diagnostic, Preview, volumes};

/// What a deletion would do.
#[derive(Default)]
pub struct DeletionPreview {
    /// Those of the objects that exist.
    pub objects: Vec<ObjectRef>,
    /// The claims that would go with these themselves.
    pub volumes: Vec<DeletedClaim>,
    /// What cannot be told about them.
    pub notes: Vec<String>,
    /// One for each Composition that would be deleted.
    pub compositions: Vec<CompositionPreview>,
}

impl Preview<'_> {
    /// Works out the deletion of some objects of the cluster that holds the Compositions.
    pub async fn delete(&mut self, objects: &[ObjectRef]) -> Result<DeletionPreview, Diagnostic> {
        let mut deletion = DeletionPreview::default();
        for object in objects {
            let fault =
                |error| Diagnostic::new(None, "", format!("cannot read {}: {error}", identity::describe(object)));
            let Some(resource) = self.home.resolve_any(&object.kind).await.map_err(fault)? else { continue };
            let found = self.home.get_metadata(&resource.path(&object.namespace, &object.name)).await.map_err(fault)?;
            deletion.objects.extend(found.map(|_| resource.normalise(object)));
        }
        deletion.volumes = volumes::taken_by(&self.home, &deletion.objects, &mut deletion.notes).await;

        let (mut open, mut seen) = (deletion.objects.clone(), HashSet::new());
        let mut listed: BTreeMap<String, Vec<Composition>> = BTreeMap::new();
        while !open.is_empty() {
            let mut round = Vec::new();
            for object in open.drain(..).filter(|one| kinds::is_custom(&one.kind) || identity::is_namespace(&one.kind))
            {
                let namespace = if identity::is_namespace(&object.kind) { &object.name } else { &object.namespace };
                if !namespace.is_empty() && !listed.contains_key(namespace) {
                    listed.insert(namespace.clone(), affected::list(&self.home, namespace, |_| true).await?);
                }
                let taken = listed.get(namespace).into_iter().flatten().filter_map(|one| as_taken_by(&object, one));
                round.extend(taken.filter(|one| seen.insert(Key::of(&one.metadata))));
            }
            let at_home = round.iter().filter(|one| self.targets.of(one) == Target::Home);
            let at_home: HashSet<_> = at_home.map(|one| Key::of(&one.metadata)).collect();
            self.rounds = vec![
                round
                    .into_iter()
                    .map(|composition| Candidate { composition, source: None, action: CompositionAction::Deleted })
                    .collect(),
            ];
            for forecast in self.compositions().collect::<Vec<_>>().await {
                let nested = forecast
                    .changes
                    .iter()
                    .filter(|one| one.action == Action::Deleted && at_home.contains(&forecast.composition));
                open.extend(nested.map(|change| change.object.clone()));
                deletion.compositions.push(forecast);
            }
        }
        for dependent in listed.values().flatten().filter(|one| !seen.contains(&Key::of(&one.metadata))) {
            let awaiting = deletion
                .compositions
                .iter_mut()
                .filter(|one| dependencies::of(dependent).any(|key| key == one.composition));
            let note =
                format!("it waits until Composition {}, which depends on it, is deleted", Key::of(&dependent.metadata));
            awaiting.for_each(|forecast| forecast.notes.push(note.clone()));
        }
        Ok(deletion)
    }
}

/// A Composition of an object's namespace as it is when it is deleted with that object, if it is.
fn as_taken_by(object: &ObjectRef, composition: &Composition) -> Option<Composition> {
    let is = |kind: &str, name: &str| is_kind(&object.kind, GROUP, kind) && object.name == name;
    let mut taken = composition.clone();
    if meta::controller(&composition.metadata, "Symphony").is_some_and(|owner| is("Symphony", &owner.name)) {
        taken.metadata.labels.get_or_insert_default().insert(keys::SYMPHONY_DELETING.into(), "true".into());
        return Some(taken);
    }
    let its_instance = member::object(composition).is_some_and(|instance| Identity::from(&instance) == object.into());
    (its_instance || identity::is_namespace(&object.kind) || is("Composition", &Key::of(&composition.metadata).name))
        .then_some(taken)
}
