//! Turns a fault into an entry's outcome.

use super::client::TargetClient;
use crate::plan::{EntryOutcome, EntryRef, Fault, states};

/// The outcome for an entry that has met a fault. One that fails open still has to pass its readiness checks, so its
/// object is read.
pub async fn outcome(client: &TargetClient<'_>, entry: EntryRef<'_>, fault: Fault) -> EntryOutcome {
    let mut live = None;
    if states::is_checked_despite(entry, &fault) {
        live = client.read_any_version(entry.object()).await.ok().flatten();
    }
    states::failed(entry, fault, live.as_ref())
}
