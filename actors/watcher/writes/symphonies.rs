//! Carries out what a Symphony's plan says.

use futures::future::join_all;
use rondo_api::{Severity, Symphony};
use rondo_cluster::{Cluster, Error};
use rondo_objects::compare::merge_diff;
use rondo_objects::identity::Key;
use rondo_schedule::symphony::{self, Action};
use rondo_schedule::watcher::Written;
use rondo_store::records;
use serde_json::json;

use super::compositions;

/// Makes the writes together. If the server refuses one for good, the Symphony's status says why.
pub async fn carry_out(home: &Cluster, symphony: &Symphony, actions: Vec<Action>) -> Result<Written, Error> {
    let results = join_all(actions.into_iter().map(|action| perform(home, symphony, action))).await;

    let mut all = Written::default();
    for result in results {
        if let Err(refusal) = &result
            && refusal.severity() == Severity::Stalled
        {
            let status = symphony::refused(symphony, &refusal.to_string());
            if status != symphony.status {
                perform(home, symphony, Action::Status(status)).await?;
            }
        }
        let written = result?;
        all.compositions.extend(written.compositions);
        all.symphony = all.symphony.or(written.symphony);
    }
    Ok(all)
}

async fn perform(home: &Cluster, symphony: &Symphony, action: Action) -> Result<Written, Error> {
    let metadata = &symphony.metadata;
    let written: Symphony = match action {
        Action::Create(member) => return compositions::create(home, &Key::of(metadata).namespace, &member).await,
        Action::Update(read, next) => return compositions::update(home, &read, &next).await,
        Action::Delete(member) => return compositions::delete(home, &member.metadata).await,
        Action::AddFinalizer => records::set_finalizer(home, metadata, true).await?,
        Action::RemoveFinalizer => records::set_finalizer(home, metadata, false).await?,
        Action::Status(status) => {
            let patch = json!({"status": merge_diff(&json!(symphony.status), &json!(status))});
            records::patch(home, metadata, patch).await?
        }
    };
    Ok(Written { symphony: Some(written.into()), ..Written::default() })
}
