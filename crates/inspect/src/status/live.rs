//! Reads a Composition's live objects, for their health and, while it is suspended, their drift.

use std::collections::HashMap;
use std::time::Duration;

use futures::{StreamExt, stream};
use rondo_api::Composition;
use rondo_cluster::{Cluster, Error};
use rondo_manifest::readiness::Verdict;
use rondo_objects::meta;
use rondo_objects::target::{self, Target};
use rondo_objects::words::{count, shorten};
use rondo_reconcile::pass::health;
use rondo_slices::entry::{self, Entry};
use rondo_slices::mask::Mask;
use rondo_slices::messages;
use rondo_status::drift;
use rondo_store::targets;
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use super::{Health, Reader, manifest};

const WIDTH: usize = 16;
/// A person does not wait longer for a target that is slow or down, nor for more objects.
const PATIENCE: Duration = Duration::from_secs(5);
const MOST: usize = 2000;
const MESSAGE: usize = 400;

/// The health and the drift of objects, by their ids.
type Seen = HashMap<String, (Option<Health>, Option<String>)>;

impl Reader {
    pub(super) async fn look(&self, composition: &Composition, entries: &[Entry], warnings: &mut Vec<String>) -> Seen {
        let (view, mut mask) = (meta::cel_view(composition), Mask::default());
        entry::learn_secrets(&mut mask, entries);
        let has_secrets = messages::has_secrets(entries);
        let has_health = |entry: &Entry| !meta::deleting(&composition.metadata) && health::is_telling(entry, &view);
        // Otherwise an applier repairs or records it.
        let unwatched = |entry| drift::baseline(entry, &view).filter(|_| composition.spec.suspend);
        let unread = |entry: &Entry| {
            (has_health(entry).then_some(Health::Unknown), drift::baseline(entry, &view).and_then(drift::recorded))
        };
        let mut seen: Seen = entries.iter().map(|entry| (manifest::id(&entry.stored), unread(entry))).collect();

        let mut wanted = Vec::from_iter(entries.iter().filter(|entry| has_health(entry) || unwatched(entry).is_some()));
        if wanted.is_empty() {
            return seen;
        }
        wanted.sort_by_key(|entry| !has_health(entry));
        let (deadline, mut left) = (Instant::now() + PATIENCE, wanted.len());
        let mut why = format!("at most {MOST} are read, for at most {} s", PATIENCE.as_secs());
        let reading = async {
            let (cluster, parts) = match self.target(composition).await {
                Ok(found) => found,
                Err(cause) => return why = cause,
            };
            if wanted.extract_if(.., |entry| !parts.contains(&entry.stored.state.part)).count() > 0 {
                why = "they are in another cluster; give the --remote-kubeconfig that Rondo runs with".into();
            }
            let read = async |entry| (entry, read(&cluster, entry, has_health(entry)).await);
            let mut answers = stream::iter(wanted.iter().copied().take(MOST)).map(read).buffer_unordered(WIDTH);
            while let Some((entry, answer)) = answers.next().await {
                let Ok(live) = answer.inspect_err(|error| why = error.to_string()) else { continue };
                let (health, drifted) = seen.entry(manifest::id(&entry.stored)).or_default();
                *health = has_health(entry).then(|| match health::judge(entry, &live, &view, has_secrets) {
                    Verdict::Ready(_) => Health::Healthy,
                    Verdict::Waiting(why) | Verdict::Failed(why) => {
                        Health::Unhealthy(shorten(&mask.hide(&why), MESSAGE))
                    }
                });
                *drifted = unwatched(entry)
                    .and_then(|left| drift::since(left, &live, &self.installation.field_manager))
                    .or(drifted.take());
                left -= 1;
            }
        };
        let _ = timeout_at(deadline, reading).await;
        warnings.extend((left > 0).then(|| format!("the live state of {} is unknown: {why}", count(left, "object"))));
        seen
    }

    /// The target, and the parts of the Composition that are recorded to be there. The whole has no name.
    async fn target(&self, composition: &Composition) -> Result<(Cluster, Vec<String>), String> {
        if target::managed_cluster(composition).is_some() {
            return Err("they are behind a hub".into());
        }
        let target = self.targets.of(composition);
        let cluster = self.targets.connect(&target, &self.home).await.map_err(|why| why.to_string())?;
        let identity = match target {
            Target::Home => target::LOCAL.into(),
            _ => targets::identity(&cluster).await.map_err(|error| error.to_string())?,
        };
        let parts = composition.status.target.parts.keys().cloned().chain([String::new()]);
        Ok((cluster, parts.filter(|part| ["", &identity].contains(&target::recorded(composition, part))).collect()))
    }
}

/// An object, or only its metadata; null if it does not exist.
async fn read(cluster: &Cluster, Entry { stored, .. }: &Entry, whole: bool) -> Result<Value, Error> {
    let Some(resource) = cluster.resolve(&stored.object.kind).await? else { return Ok(Value::Null) };
    let path = resource.path(&stored.object.namespace, &stored.object.name);
    Ok(if whole { cluster.get(&path).await? } else { cluster.get_metadata(&path).await? }.unwrap_or_default())
}
