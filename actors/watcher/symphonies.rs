//! Carries out what a Symphony's plan says.

use futures::future::join_all;
use rondo_api::{Composition, Severity, Symphony};
use rondo_cluster::{Cluster, Error, Path, Verb};
use rondo_objects::compare::merge_diff;
use rondo_objects::identity::Key;
use rondo_objects::meta;
use rondo_schedule::symphony::{self, Action};
use rondo_schedule::watcher::Written;
use rondo_store::records;
use serde_json::json;

pub async fn carry_out(home: &Cluster, symphony: &Symphony, actions: Vec<Action>) -> Result<Written, Error> {
    let mut all = Written::default();
    for written in join_all(actions.into_iter().map(|action| perform(home, symphony, action))).await {
        if let Some(refusal) = written.as_ref().err().filter(|error| error.severity() == Severity::Stalled) {
            let status = symphony::refused(symphony, &refusal.to_string());
            if status != symphony.status {
                perform(home, symphony, Action::Status(status)).await?;
            }
        }
        let Written { compositions, symphony, .. } = written?;
        all.compositions.extend(compositions);
        all.symphony = all.symphony.or(symphony);
    }
    Ok(all)
}

async fn perform(home: &Cluster, symphony: &Symphony, action: Action) -> Result<Written, Error> {
    let metadata = &symphony.metadata;
    let own = |symphony: Symphony| Written { symphony: Some(symphony.into()), ..Written::default() };
    match action {
        Action::Finalizer(present) => records::set_finalizer(home, metadata, present).await.map(own),
        Action::Status(status) => {
            records::patch(home, metadata, json!({"status": merge_diff(&json!(symphony.status), &json!(status))}))
                .await
                .map(own)
        }
        Action::Create(member) => {
            let path = Path::all::<Composition>(&Key::of(metadata).namespace).with("fieldManager", "rondo");
            home.write::<Composition>(Verb::Create, &path, &member).await.map(Written::from)
        }
        Action::Update(read, next) => {
            records::patch::<Composition>(home, &read.metadata, merge_diff(&json!(read), &json!(next)))
                .await
                .map(Written::from)
        }
        Action::Delete(member) => {
            let key = Key::of(&member.metadata);
            let remains = records::delete::<Composition>(home, &key, meta::uid(&member.metadata));
            Ok(remains.await?.map(Written::from).unwrap_or_default())
        }
    }
}
