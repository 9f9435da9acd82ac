//! Looks at what deleting a Namespace or CRD would take along.

use futures::{StreamExt, TryStreamExt, stream};
use rondo_api::messages::ObjectRef;
use rondo_cluster::{Cluster, Error, Path, Resource, Source};
use rondo_objects::identity::{self, Key, defined_by, describe, is_namespace, text};
use rondo_objects::kinds;
use rondo_objects::meta::terminating;
use serde_json::Value;

use crate::cascade::{Content, Contents, Dependent};
use crate::execute::{Executor, WIDTH};
use crate::pass::Fault;

impl Executor<'_> {
    /// What deleting the Namespace or CRD of the entry at `index` would take along.
    pub(crate) async fn contents_of_container(
        &self,
        index: usize,
        container: &ObjectRef,
        live: &Value,
    ) -> Result<Contents, Fault> {
        let mut found = Contents { dependents: self.own_dependents(index).await?, ..Default::default() };
        if !found.dependents.iter().all(Dependent::is_pending) {
            return Ok(found);
        }
        // What is another's may belong to a nested Composition that has yet to be pruned.
        let heeds_others = found.dependents.is_empty();
        let in_namespace = is_namespace(&container.kind);
        let judge = |item: &Value, object: &ObjectRef| {
            if terminating(item) || self.removes_separately(index, object, item) {
                return None;
            }
            let uid = text(item, "/metadata/uid").to_owned();
            Some((object.clone(), uid, Content::of(item, object, self.task.owner, in_namespace)))
        };
        let items = contents(self.cluster, container, live, judge).await.map_err(|error| {
            let held = Fault::held(format!("it is not deleted, because what it holds cannot be listed: {error}"));
            Fault { cause: held.cause, ..error.into() }
        })?;

        let mut foreign = Vec::new();
        for (object, uid, content) in items {
            // One is enough, and each takes several reads.
            if heeds_others
                && found.dependents.is_empty()
                && !matches!(content, Content::Dependent(_))
                && let Some((user, _)) = self.record.unmarked_users(&object).await?.first()
            {
                found.dependents.push(Dependent::OfAnother(describe(&object), user.to_string()));
            }
            match content {
                Content::Dependent(dependent) if heeds_others => found.dependents.push(dependent),
                Content::Dependent(_) | Content::Harmless => {}
                Content::Data(loss) => found.losses.push(loss),
                Content::Foreign(loss) => foreign.push(loss),
            }
            if !in_namespace {
                found.claims.extend(self.claim_owners("").await?.owned_by(&uid));
            }
        }
        // Data is named first.
        found.losses.append(&mut foreign);
        Ok(found)
    }

    /// Whether deleting an entry's CRD would leave resources waiting for their finalizers. What cannot be found out
    /// here shows when its turn comes.
    pub(crate) async fn has_finalizing_resources(&self, index: usize) -> bool {
        let stored = &self.entries[index].stored;
        let finalizing = |item: &Value, _: &ObjectRef| kinds::has_finalizers(item).then_some(());
        contents(self.cluster, &stored.object, &stored.head.get(), finalizing)
            .await
            .is_ok_and(|found| !found.is_empty())
    }

    /// What this synthesis wants, keeps or has yet to prune in there.
    async fn own_dependents(&self, index: usize) -> Result<Vec<Dependent>, Fault> {
        let container = &self.entries[index];
        let mut dependents = Vec::new();
        for (position, other) in self.entries.iter().enumerate() {
            if other.stored.patch || !container.stored.contains(&other.stored.object) {
                continue;
            }
            let (object, state) = (&other.stored.object, &other.stored.state);
            let dependent = match &state.live {
                _ if self.pruning() && other.wanted() => Dependent::Wanted(describe(object)),
                Some(live) if state.deleted && !live.gone => match self.locate(object).await? {
                    Some((_, Some(_))) => Dependent::Protected(describe(object)),
                    _ => continue,
                },
                // Tombstones wait for a Patch, so it cannot wait for them.
                _ if state.reconciled || container.stored.patch => continue,
                _ if self.awaits_decision(position) => Dependent::Held(describe(object)),
                _ => Dependent::Pending(describe(object)),
            };
            // A cluster-scoped object has the Composition's namespace only on paper.
            let resource = self.cluster.resolve_any(&object.kind).await?;
            if resource.is_some_and(|resource| resource.namespaced || !is_namespace(&container.stored.object.kind)) {
                dependents.push(dependent);
            }
        }
        Ok(dependents)
    }
}

/// The objects that a Namespace or CRD holds.
pub async fn held_by(cluster: &Cluster, container: &ObjectRef) -> Result<Vec<ObjectRef>, Error> {
    let crd = if is_namespace(&container.kind) { None } else { cluster.get(&Path::crd(&container.name)).await? };
    contents(cluster, container, &crd.unwrap_or_default(), |_, object| Some(object.clone())).await
}

/// What `judge` keeps of the objects in a Namespace or CRD, given their metadata.
async fn contents<T>(
    cluster: &Cluster,
    container: &ObjectRef,
    live: &Value,
    judge: impl Fn(&Value, &ObjectRef) -> Option<T>,
) -> Result<Vec<T>, Error> {
    let (kinds, namespace) = if is_namespace(&container.kind) {
        (cluster.namespaced_kinds().await?, container.name.as_str())
    } else {
        let (group, kind) = defined_by(live);
        (cluster.resolve_any(&identity::kind(&format!("{group}/"), kind)).await?.into_iter().collect(), "")
    };
    let inspect = async |resource: &Resource| {
        let judge = |json: &str| {
            let item: Value = serde_json::from_str(json).ok()?;
            judge(&item, &identity::object(&resource.kind, &Key::of_live(&item)))
        };
        let source = Source { path: resource.collection(namespace), metadata_only: true };
        cluster.list(&source, judge).await.map(|(found, _)| found)
    };
    stream::iter(&kinds).map(inspect).buffered(WIDTH).try_concat().await
}
