//! Whether a deleted Composition's objects go with it, and on whose word.

use rondo_api::{Cause, ObjectMeta, keys};
use rondo_objects::meta;
use rondo_objects::meta::terminating;
use rondo_typed::instance;
use serde_json::Value;

use crate::gate::DeletedBy;
use crate::plan::Goal;

/// What else is known when a Composition is being deleted.
#[derive(Default)]
pub struct Circumstances {
    /// Whether the CRD of Compositions, or of its instance, is being deleted.
    pub is_uninstalling: bool,
    /// The metadata of its instance, if that exists.
    pub instance: Option<Value>,
    /// Whether its namespace is being deleted, and so its instance is about to be.
    pub namespace_is_going: bool,
    /// The metadata of the Symphony that has its controller's name, if there is one.
    pub symphony: Option<ObjectMeta>,
}

/// The goal of a deleted Composition. Fails if its instance has a malformed annotation, which may be meant to protect.
pub fn goal(composition: &ObjectMeta, around: &Circumstances) -> Result<Goal, Cause> {
    if around.is_uninstalling || meta::label(composition, keys::SYMPHONY_DELETING) == Some("true") {
        return Ok(Goal::Release);
    }
    if let Some(live) = &around.instance {
        // The instance gets a new Composition, which takes the objects back.
        let instance_stays = !terminating(live) && !around.namespace_is_going;
        // The Composition's copy of the instance may be older than an annotation added just before the deletion.
        let is_protected = meta::protections(&live["metadata"]).next().is_some();
        if instance_stays || is_protected {
            return Ok(Goal::Release);
        }
        instance::check_annotations(live)?;
    }

    let Some(owner) = meta::controller(composition, "Symphony") else {
        let is_pruned = parents_notice(composition, around).is_some();
        return Ok(Goal::Delete(if is_pruned { DeletedBy::Rondo } else { DeletedBy::Person }));
    };
    // The garbage collector may get to a Composition before the watcher has labelled it, or because a restore gave its
    // Symphony a new UID.
    let symphony_stays =
        around.symphony.as_ref().is_some_and(|found| meta::uid(found) == owner.uid && !meta::deleting(found));
    Ok(if symphony_stays { Goal::Delete(DeletedBy::Rondo) } else { Goal::Release })
}

/// What a parent has written on the Composition or its instance before pruning that: the ids of the data that may go.
pub fn parents_notice<'a>(composition: &'a ObjectMeta, around: &'a Circumstances) -> Option<&'a str> {
    match &around.instance {
        Some(live) => live["metadata"]["annotations"][keys::PRUNED].as_str(),
        None => meta::annotation(composition, keys::PRUNED),
    }
}

#[cfg(test)]
mod tests {
    use rondo_slices::fixtures::from;
    use serde_json::json;

    use super::*;

    const BY_PERSON: Goal = Goal::Delete(DeletedBy::Person);

    #[test]
    fn the_objects_of_an_instance_go_only_with_the_instance_and_only_if_it_does_not_protect_them() {
        let deleted =
            |annotations: Value| json!({"deletionTimestamp": "2030-01-01T00:00:00Z", "annotations": annotations});
        for (metadata, namespace_is_going, expected) in [
            (json!({}), false, Some(Goal::Release)),
            (json!({}), true, Some(BY_PERSON)),
            (deleted(json!({})), false, Some(BY_PERSON)),
            (deleted(json!({keys::PRUNE: "true"})), false, Some(BY_PERSON)),
            (deleted(json!({keys::PRUNE: "false"})), false, Some(Goal::Release)),
            (json!({"annotations": {keys::DELETION_STRATEGY: "Orphan"}}), true, Some(Goal::Release)),
            (deleted(json!({keys::PRUNED: ""})), false, Some(Goal::Delete(DeletedBy::Rondo))),
            (deleted(json!({keys::PRUNE: "no"})), false, None),
            (deleted(json!({"rondo.dev/prun": "false"})), false, None),
        ] {
            let around = Circumstances {
                instance: Some(json!({"metadata": metadata})),
                namespace_is_going,
                ..Default::default()
            };
            assert_eq!(goal(&ObjectMeta::default(), &around).ok(), expected, "{metadata}");
        }
    }

    #[test]
    fn no_person_has_asked_for_the_deletion_of_a_variation() {
        let symphony = |uid: &str| from::<ObjectMeta>(json!({"name": "s", "uid": uid}));
        let owner_references = Some(vec![meta::controlled_by("Symphony", &symphony("1"))]);
        let variation = ObjectMeta { owner_references, ..Default::default() };
        let goal_beside = |symphony| goal(&variation, &Circumstances { symphony, ..Default::default() }).unwrap();
        assert_eq!(goal_beside(Some(symphony("1"))), Goal::Delete(DeletedBy::Rondo));
        assert_eq!([goal_beside(Some(symphony("2"))), goal_beside(None)], [Goal::Release; 2]);
        assert_eq!(goal(&ObjectMeta::default(), &Circumstances::default()), Ok(BY_PERSON));
    }
}
