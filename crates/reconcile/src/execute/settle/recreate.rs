//! Deletes and creates an object whose immutable fields have to change.

use rondo_api::{Live, keys};
use rondo_cluster::Verb;
use rondo_manifest::marks::{self, Ownership};
use rondo_manifest::update::observe;
use rondo_objects::identity::is_container;
use rondo_objects::meta::terminating;
use serde_json::Value;

use super::Settler;
use crate::execute::failure;
use crate::gate::Refusal;
use crate::plan::desired::DesiredObject;
use crate::plan::{Action, Change, EntryOutcome, Fault, applied, states};

/// Recreates an object, or adds to the `fault` of its update why that is not allowed.
pub async fn recreate(
    settler: &Settler<'_>,
    live: &Value,
    ownership: &Ownership,
    mut fault: Fault,
) -> Result<EntryOutcome, Fault> {
    let Settler { session, place, desired } = *settler;
    // The gate never lets a Namespace or CRD be recreated, and says so better.
    if !desired.modes.recreate && !is_container(&desired.object.kind) {
        fault.advise(&format!("{}: recreate would delete and create it", keys::ON_IMMUTABLE));
        return Err(fault);
    }
    let answer = session.gatekeeper.ask(desired.entry, &desired.request_to_recreate(live, ownership)).await?;
    if let Err(refusal) = &answer
        && refusal.is_final()
    {
        fault.advise(&format!("it is not recreated, because {refusal}"));
        return Err(fault);
    }

    check_successor(settler, live).await?;
    let remains = match answer {
        Ok(permit) => session.client.delete(place, permit).await?,
        Err(Refusal::AlreadyGoing) => Some(live.clone()),
        Err(refusal) => return Err(Fault::refused("an immutable field has changed, but it is not recreated", refusal)),
    };
    let task = desired.task();
    let outcome = match remains {
        Some(remains) => awaiting_deletion(desired, &remains),
        None if task.dry_run => EntryOutcome::default(),
        None => create_successor(settler, live).await,
    };
    if terminating(live) {
        return Ok(outcome);
    }

    // Beside the live object, the new manifest would seem to drop all of the server's defaults.
    let previous = if task.dry_run { settler.writer().previous_manifest(live).await? } else { None };
    let before = previous.as_ref().unwrap_or(live);
    Ok(outcome.with(Change::new(Action::Recreated, desired.object).showing(task, before, &desired.manifest.content)))
}

/// Fails if the server would reject the new object, so that the old one is not deleted for nothing.
async fn check_successor(settler: &Settler<'_>, live: &Value) -> Result<(), Fault> {
    let Settler { session, place, desired } = *settler;
    let body = desired.first_body();
    let Err(fault) = session.client.dry_run(Verb::Create, place, &body).await else { return Ok(()) };
    // The server validates before it finds the name taken, so a conflict shows that the new object is valid.
    let is_only_the_old_one_in_the_way = fault.is_conflict()
        || fault.rejection().is_some_and(|rejection| rejection.blocked_only_by((desired.object, &body), live));
    if is_only_the_old_one_in_the_way { Ok(()) } else { Err(fault) }
}

async fn create_successor(settler: &Settler<'_>, old: &Value) -> EntryOutcome {
    let desired = settler.desired;
    match settler.writer().create().await {
        Ok(created) => applied::in_order(desired, &created),
        Err(fault) => {
            let mut outcome = failure::outcome(&settler.session.client, desired.entry, fault).await;
            outcome.state.live = Some(Live { gone: true, ..replaced(desired, old) });
            outcome
        }
    }
}

fn awaiting_deletion(desired: &DesiredObject, remains: &Value) -> EntryOutcome {
    let mut state =
        states::postponed(desired.entry, "it is being deleted so that an immutable field can change".into());
    state.live = Some(replaced(desired, remains));
    state.follow = true;
    EntryOutcome::of(state)
}

/// The fingerprint of an object that was deleted for a successor which has yet to be created.
fn replaced(desired: &DesiredObject, old: &Value) -> Live {
    let seen = observe(old, marks::annotation(old, keys::HASH), &desired.task().owner.manager);
    Live { awaited: true, failed: false, ..seen }
}
