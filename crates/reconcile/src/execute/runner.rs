//! Does one operation to several entries at once, handing each to the job for it.

use std::cell::Cell;
use std::future::ready;

use futures::{StreamExt, stream};

use super::apply::apply_object;
use super::client::retry_on_conflict;
use super::hooks::run_hooks;
use super::patch::PatchRunner;
use super::remove::Remover;
use super::repair::repair_object;
use super::session::Session;
use super::{CONCURRENCY, failure, ready_condition, unused_claim};
use crate::plan::steps::Operation;
use crate::plan::{EntryOutcome, EntryRef, Fault, Inventory, eno, need, repair};

/// The outcomes of the entries that do not stay as they are. Once the synthesis is superseded, no more are begun.
pub async fn run_each(
    session: &Session<'_>,
    inventory: &Inventory<'_>,
    operation: Operation,
    entries: Vec<usize>,
) -> Vec<(usize, EntryOutcome)> {
    let is_superseded = Cell::new(false);
    let run = async |index: usize| {
        if is_superseded.get() {
            return None;
        }
        let outcome = run_one(session, inventory.entry(index), operation).await?;
        if outcome.is_superseded() {
            is_superseded.set(true);
        }
        Some((index, outcome))
    };
    stream::iter(entries).map(run).buffer_unordered(CONCURRENCY).filter_map(ready).collect().await
}

async fn run_one(session: &Session<'_>, entry: EntryRef<'_>, operation: Operation) -> Option<EntryOutcome> {
    let patch = PatchRunner { session, entry };
    let remover = Remover { session, entry };
    let result = match operation {
        _ if entry.get().is_hooks() => retry_on_conflict(|| run_hooks(session, entry)).await.map(Some),
        Operation::Apply => apply(session, entry).await,
        Operation::Repair => return repair::outcome(entry, retry_on_conflict(|| repair_object(session, entry)).await),
        Operation::Remove(_) if entry.stored().patch => retry_on_conflict(|| patch.run_on_deletion()).await,
        Operation::Remove(completion) => retry_on_conflict(|| remover.remove(completion)).await,
        Operation::Watch => remover.postpone().await,
    };
    match result {
        Ok(outcome) => outcome,
        Err(fault) => Some(failure::outcome(&session.client, entry, fault).await),
    }
}

async fn apply(session: &Session<'_>, entry: EntryRef<'_>) -> Result<Option<EntryOutcome>, Fault> {
    eno::check_annotations(entry)?;
    if let Some(outcome) = need::awaiting_value(entry) {
        return Ok(Some(outcome));
    }
    if entry.stored().patch {
        let patch = PatchRunner { session, entry };
        return retry_on_conflict(|| patch.run()).await;
    }
    let Some(mut outcome) = apply_object(session, entry).await? else { return Ok(None) };
    unused_claim::excuse(&session.client, entry, &mut outcome.state).await;
    ready_condition::wait_for(&session.client, entry, &mut outcome).await;
    Ok(Some(outcome))
}
