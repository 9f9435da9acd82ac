//! What deleting some objects would take with it, through any depth of nested Compositions.
//!
//! The search goes level by level. It finds the Compositions that would be deleted with the objects, previews their
//! deletion, and starts again with the objects that those would delete in the home cluster.

use std::collections::{BTreeMap, HashSet};

use futures::StreamExt;
use rondo_api::messages::ObjectRef;
use rondo_api::{Composition, GROUP, keys};
use rondo_cluster::Cluster;
use rondo_objects::identity::{self, Identity, Key, is_kind};
use rondo_objects::{kinds, meta};
use rondo_reconcile::plan::Action;
use rondo_status::dependencies;
use rondo_typed::member;

use super::affected::{self, Candidate};
use super::{CompositionAction, CompositionPreview, DeletedClaim, Preview, volumes};
use crate::Diagnostic;

/// What a deletion would do.
#[derive(Default)]
pub struct DeletionPreview {
    /// Those of the named objects that exist.
    pub objects: Vec<ObjectRef>,
    /// The claims that would go with the named objects themselves.
    pub volumes: Vec<DeletedClaim>,
    /// What cannot be found out about those claims.
    pub notes: Vec<String>,
    /// A preview of each Composition that would be deleted.
    pub compositions: Vec<CompositionPreview>,
}

impl Preview<'_> {
    /// Works out the deletion of some objects of the cluster that holds the Compositions.
    pub async fn delete(&mut self, objects: &[ObjectRef]) -> Result<DeletionPreview, Diagnostic> {
        let mut deletion = DeletionPreview::default();
        for object in objects {
            let existing = find_existing(&self.home, object)
                .await
                .map_err(|error| Diagnostic::general(format!("cannot read {}: {error}", identity::describe(object))))?;
            deletion.objects.extend(existing);
        }
        deletion.volumes = volumes::claims_deleted_with(&self.home, &deletion.objects, &mut deletion.notes).await;

        let mut cascade = Cascade::default();
        let mut level = deletion.objects.clone();
        while !level.is_empty() {
            let compositions = cascade.compositions_deleted_with(&self.home, &level).await?;
            level = self.preview_deletions(compositions, &mut deletion.compositions).await;
        }
        cascade.note_surviving_dependents(&mut deletion.compositions);
        Ok(deletion)
    }

    /// Adds a preview of deleting each Composition. Returns the objects that they would delete in the home cluster.
    async fn preview_deletions(
        &mut self,
        compositions: Vec<Composition>,
        previews: &mut Vec<CompositionPreview>,
    ) -> Vec<ObjectRef> {
        let at_home: HashSet<_> = compositions
            .iter()
            .filter(|composition| self.applies_at_home(composition))
            .map(|composition| Key::of(&composition.metadata))
            .collect();
        let deleted = |composition| Candidate { composition, source: None, action: CompositionAction::Deleted };
        self.rounds = vec![compositions.into_iter().map(deleted).collect()];

        let mut deleted_at_home = Vec::new();
        for preview in self.compositions().collect::<Vec<_>>().await {
            if at_home.contains(&preview.composition) {
                let deletions = preview.changes.iter().filter(|change| change.action == Action::Deleted);
                deleted_at_home.extend(deletions.map(|change| change.object.clone()));
            }
            previews.push(preview);
        }
        deleted_at_home
    }
}

/// The object as the cluster names it, if it exists.
async fn find_existing(cluster: &Cluster, object: &ObjectRef) -> Result<Option<ObjectRef>, rondo_cluster::Error> {
    let Some(resource) = cluster.resolve_any(&object.kind).await? else { return Ok(None) };
    let found = cluster.get_metadata(&resource.path(&object.namespace, &object.name)).await?;
    Ok(found.map(|_| resource.normalise(object)))
}

/// What the search has found so far.
#[derive(Default)]
struct Cascade {
    /// All Compositions of the namespaces that the deletion has reached.
    by_namespace: BTreeMap<String, Vec<Composition>>,
    /// The Compositions that would be deleted.
    deleted: HashSet<Key>,
}

impl Cascade {
    /// The Compositions that would be deleted with these objects, without those that an earlier level has found.
    async fn compositions_deleted_with(
        &mut self,
        home: &Cluster,
        objects: &[ObjectRef],
    ) -> Result<Vec<Composition>, Diagnostic> {
        let mut found = Vec::new();
        for object in objects {
            let may_take_compositions = kinds::is_custom(&object.kind) || identity::is_namespace(&object.kind);
            let namespace = volumes::namespace_reached_by(object);
            if !may_take_compositions || namespace.is_empty() {
                continue;
            }
            if !self.by_namespace.contains_key(namespace) {
                self.by_namespace.insert(namespace.into(), affected::list(home, namespace, |_| true).await?);
            }
            for composition in &self.by_namespace[namespace] {
                if let Some(deleted) = as_deleted_with(object, composition)
                    && self.deleted.insert(Key::of(&deleted.metadata))
                {
                    found.push(deleted);
                }
            }
        }
        Ok(found)
    }

    /// A deleted Composition waits for those that depend on it, so this names the dependents that are not deleted.
    fn note_surviving_dependents(&self, previews: &mut [CompositionPreview]) {
        for dependent in self.by_namespace.values().flatten() {
            let key = Key::of(&dependent.metadata);
            if self.deleted.contains(&key) {
                continue;
            }
            for preview in previews.iter_mut() {
                if dependencies::of(dependent).any(|dependency| dependency == preview.composition) {
                    preview.notes.push(format!("it waits until Composition {key}, which depends on it, is deleted"));
                }
            }
        }
    }
}

/// If deleting `object` deletes this Composition of the same namespace, returns the Composition as it would then be.
fn as_deleted_with(object: &ObjectRef, composition: &Composition) -> Option<Composition> {
    let object_is = |kind: &str, name: &str| is_kind(&object.kind, GROUP, kind) && object.name == name;

    if meta::controller(&composition.metadata, "Symphony").is_some_and(|owner| object_is("Symphony", &owner.name)) {
        let mut member = composition.clone();
        member.metadata.labels.get_or_insert_default().insert(keys::SYMPHONY_DELETING.into(), "true".into());
        return Some(member);
    }

    let is_its_instance =
        member::object(composition).is_some_and(|instance| Identity::from(&instance) == object.into());
    let is_its_namespace = identity::is_namespace(&object.kind);
    let is_itself = object_is("Composition", &Key::of(&composition.metadata).name);
    if is_its_instance || is_its_namespace || is_itself { Some(composition.clone()) } else { None }
}

#[cfg(test)]
mod tests {
    use rondo_api::API_VERSION;

    use super::*;

    #[test]
    fn a_composition_goes_with_itself_and_with_its_namespace() {
        let mut web = Composition::default();
        web.metadata.name = Some("web".into());
        let goes_with = |api_version, kind, name| {
            let object = identity::object(&identity::kind(api_version, kind), &Key::new("", name));
            as_deleted_with(&object, &web).is_some()
        };
        assert!(goes_with(API_VERSION, "Composition", "web"));
        assert!(goes_with("v1", "Namespace", "shop"));
        assert!(!goes_with(API_VERSION, "Composition", "database"));
        assert!(!goes_with(API_VERSION, "Symphony", "web"));
    }
}
