//! Keeps a custom resource from counting as ready before its controller has seen it.

use rondo_objects::identity::group;

use super::client::TargetClient;
use crate::plan::{EntryOutcome, EntryRef, Fault};

/// Takes back the readiness of an object that has no `Ready` condition, if its CRD shows that it will get one.
pub async fn wait_for(client: &TargetClient<'_>, entry: EntryRef<'_>, outcome: &mut EntryOutcome) {
    if !outcome.is_ready_for_lack_of_condition || outcome.state.ready.is_none() || entry.task().dry_run {
        return;
    }
    match is_promised(client, entry).await {
        Ok(false) => {}
        Ok(true) => {
            outcome.state.ready = None;
            outcome.state.follow = true;
            outcome.state.waiting = "its controller has yet to give it a Ready condition".into();
        }
        // The record of the write stays, and the error has the entry looked at again.
        Err(fault) => {
            outcome.state.ready = None;
            outcome.state.reconciled = false;
            outcome.state.reconciliation_error.clone_from(&fault.cause.message);
            outcome.fault = Some(fault);
        }
    }
}

async fn is_promised(client: &TargetClient<'_>, entry: EntryRef<'_>) -> Result<bool, Fault> {
    let Some(place) = client.place(entry.object()).await? else { return Ok(false) };
    let crd = format!("{}.{}", place.resource.plural, group(&place.resource.kind));
    Ok(client.cluster.shows_ready_condition(&crd).await?)
}
