//! The preview of one Composition: a synthesis if one would be owed, and then a reconcile if one would be due.

use rondo_api::Composition;
use rondo_api::messages::ObjectRef;
use rondo_manifest::policy;
use rondo_objects::identity::{Key, describe};
use rondo_objects::{kinds, meta, selector};
use rondo_reconcile::plan::Action;
use rondo_slices::mask::Mask;
use rondo_typed::member;
use serde_json::Value;

use super::affected::Candidate;
use super::{CompositionAction, DeletedClaim, Preview};
use crate::Diagnostic;

/// What would become of one Composition.
pub struct CompositionPreview {
    /// The Composition.
    pub composition: Key,
    /// The name that the author knows the Composition by: its instance's if it has one, and otherwise its own.
    pub known_as: Key,
    /// What would be done to the Composition itself.
    pub action: CompositionAction,
    /// What would be done to its objects.
    pub changes: Vec<ObjectChange>,
    /// The claims that would go with the deleted objects.
    pub volumes: Vec<DeletedClaim>,
    /// What would fail, or cannot be previewed.
    pub faults: Vec<Diagnostic>,
    /// What would wait, and the function's warnings.
    pub notes: Vec<String>,
}

/// What would be done to one object.
pub struct ObjectChange {
    /// The object.
    pub object: ObjectRef,
    /// What would be done to the object.
    pub action: Action,
    /// Whether the action would wait for `rondo approve`.
    pub held: bool,
    /// The object before the change, without secret values. It is null if there is nothing to show.
    pub before: Value,
    /// The object after the change, without secret values. It is null if there is nothing to show.
    pub after: Value,
}

impl CompositionPreview {
    fn empty(candidate: &Candidate) -> Self {
        let composition = Key::of(&candidate.composition.metadata);
        let known_as = match member::object(&candidate.composition) {
            Some(instance) => Key::new(&instance.namespace, &instance.name),
            None => composition.clone(),
        };
        Self {
            composition,
            known_as,
            action: candidate.action,
            changes: Vec::new(),
            volumes: Vec::new(),
            faults: Vec::new(),
            notes: Vec::new(),
        }
    }

    /// Warns of each new object that holds data, since a rollback could not simply delete it again.
    fn note_data_that_outlives_a_rollback(&mut self) {
        for change in &self.changes {
            if change.action == Action::Created && kinds::is_data_itself(&change.object.kind, &change.after) {
                let object = describe(&change.object);
                self.notes.push(format!("a rollback would keep {object} until its deletion is approved"));
            }
        }
    }
}

impl Preview<'_> {
    pub(super) async fn preview_composition(&self, candidate: &Candidate) -> CompositionPreview {
        let mut preview = CompositionPreview::empty(candidate);
        let conformed = self.conformed_to_its_api(candidate);
        if let Err(error) = self.run_stages(conformed.as_ref().unwrap_or(candidate), &mut preview).await {
            preview.faults.push(error);
        }
        preview
    }

    /// An instance's Composition with what the API of its revision gives it. Returns `None` for any other Composition.
    fn conformed_to_its_api(&self, candidate: &Candidate) -> Option<Candidate> {
        let original = &candidate.composition;
        member::crd_of(original)?;
        let synthesizer = self.synthesizers.get(&original.spec.synthesizer.name)?;

        let mut composition = original.clone();
        member::conform(&mut composition, &self.choose_revision(original, synthesizer).source.synthesizer);
        let generation = composition.metadata.generation.get_or_insert(0);
        if composition.spec != original.spec {
            *generation += 1;
        }
        Some(Candidate { composition, source: candidate.source, action: candidate.action })
    }

    async fn run_stages(&self, candidate: &Candidate, preview: &mut CompositionPreview) -> Result<(), Diagnostic> {
        let composition = &candidate.composition;
        let is_deleted = candidate.action == CompositionAction::Deleted;
        policy::of_composition(composition, self.config.prune_limit)
            .map_err(|malformed| Diagnostic::new(candidate.source, &malformed.pointer(), &malformed))?;
        if composition.spec.suspend {
            preview.notes.push("nothing is done until spec.suspend is unset".into());
            if !is_deleted {
                return Ok(());
            }
        }

        let mut mask = Mask::default();
        let output = if is_deleted { None } else { self.synthesize(candidate, &mut mask, &mut preview.notes).await? };
        if output.is_some() || must_reconcile_current_synthesis(composition, candidate.action) {
            self.dry_run(candidate, output, mask, preview)
                .await
                .map_err(|error| Diagnostic::general(format!("{error:#}")))?;
        }

        if self.can_be_rolled_back(composition) {
            preview.note_data_that_outlives_a_rollback();
        }
        Ok(())
    }

    fn can_be_rolled_back(&self, composition: &Composition) -> bool {
        composition.status.current_synthesis.is_some()
            && selector::pick_synthesizer(&composition.spec.synthesizer, &self.synthesizers)
                .is_ok_and(|synthesizer| synthesizer.spec.rollout.is_some())
    }
}

/// Whether the objects would be reconciled even without a new synthesis: because the Composition is deleted, or because
/// its labels or annotations are not those of the last reconcile.
fn must_reconcile_current_synthesis(composition: &Composition, action: CompositionAction) -> bool {
    let Some(current) = &composition.status.current_synthesis else { return false };
    action == CompositionAction::Deleted
        || current.progress.as_ref().is_none_or(|progress| progress.context != meta::context(composition))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reconciled() -> Composition {
        let mut composition = Composition::default();
        let context = meta::context(&composition);
        composition.status.current_synthesis.get_or_insert_default().progress.get_or_insert_default().context = context;
        composition
    }

    #[test]
    fn a_composition_without_a_synthesis_has_nothing_to_reconcile() {
        assert!(!must_reconcile_current_synthesis(&Composition::default(), CompositionAction::Deleted));
    }

    #[test]
    fn a_deletion_or_a_new_label_needs_a_reconcile() {
        let mut composition = reconciled();
        assert!(!must_reconcile_current_synthesis(&composition, CompositionAction::Kept));
        assert!(must_reconcile_current_synthesis(&composition, CompositionAction::Deleted));

        composition.metadata.labels.get_or_insert_default().insert("tier".into(), "gold".into());
        assert!(must_reconcile_current_synthesis(&composition, CompositionAction::Kept));
    }
}
