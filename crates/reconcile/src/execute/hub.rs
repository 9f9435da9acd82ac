//! Delivers the objects as ManifestWorks, instead of applying them.

use std::collections::HashSet;

use rondo_api::keys;
use rondo_api::messages::ObjectRef;
use rondo_cluster::{Resource, Source, Verb};
use rondo_manifest::desired;
use rondo_objects::identity::{self, Identity, Key, subject, suffixed, text};
use rondo_objects::json::combine;
use serde_json::{Value, json};

use crate::execute::Executor;
use crate::execute::requests::Place;
use crate::hub::{self, Draft, Item, Work};
use crate::pass::{Blame, Fault, Goal};

impl Executor<'_> {
    pub(crate) async fn deliver(&mut self, cluster: &str) {
        if let Err(blame) = self.try_deliver(cluster).await {
            let works = identity::object(&hub::kind(), &Key::new(cluster, &self.work_name("*")));
            self.plan.delivery_failed(blame, works);
        }
    }

    async fn try_deliver(&mut self, cluster: &str) -> Result<(), Blame> {
        let (general, mut objects) = (|fault| (None, fault), Vec::new());
        for index in 0..self.entries.len() {
            objects.push(self.as_delivered(index).await.map_err(general)?);
        }
        let manifests = self.deliverables(&objects)?;
        let resource = self.cluster.resolve(&hub::kind()).await.map_err(|error| general(error.into()))?;
        let before = match &resource {
            Some(resource) => self.works(resource, cluster, &manifests).await.map_err(general)?,
            None if self.pruning() => {
                return Err(general(Fault::stalled("this cluster is not an Open Cluster Management hub")));
            }
            None => Vec::new(),
        };
        let delivery =
            self.plan_delivery(objects, manifests, &before, |kind| Some(self.cluster.known(kind)?.plural))?;
        let after = match &resource {
            Some(resource) if self.task.goal == Goal::Release => self.abandon(resource, cluster, &before).await,
            Some(resource) => self.write_works(resource, cluster, &before, self.drafts(&delivery, &before)).await,
            None => Ok(Vec::new()),
        };
        self.plan.delivery_made(delivery, &before, &after.map_err(general)?);
        Ok(())
    }

    fn work_name(&self, number: &str) -> String {
        let owner = self.task.owner;
        format!("{}-{number}", suffixed(&owner.key.name, owner.set.get(..8).unwrap_or_default(), 42))
    }

    /// An entry's object as its manifest names it. Where neither the hub nor the output knows a kind's scope, the
    /// manifest has to say whether it has a namespace.
    async fn as_delivered(&self, index: usize) -> Result<ObjectRef, Fault> {
        let stored = &self.entries[index].stored;
        let namespaced = match self.index.definition(&stored.object) {
            Some(crd) => Some(self.entries[crd].stored.head.get()["spec"]["scope"] != "Cluster"),
            None => self.cluster.resolve(&stored.object.kind).await?.map(|resource| resource.namespaced),
        };
        let namespaced = namespaced.unwrap_or(!text(&stored.head.get(), "/metadata/namespace").is_empty());
        Ok(ObjectRef {
            namespace: if namespaced { stored.object.namespace.clone() } else { String::new() },
            ..stored.object.clone()
        })
    }

    /// A work as one of ours. Its name holds a digest of the set, so that and the label are proof enough.
    fn own_work(&self, json: &str) -> Option<Work> {
        let live: Value = serde_json::from_str(json).ok()?;
        Some(Work::new(text(&live, "/metadata/name").strip_prefix(&self.work_name(""))?.parse().ok()?, live))
    }

    /// This Composition's works, in order. If they lack some of `wanted`, works that it once released come back first.
    async fn works(&self, resource: &Resource, cluster: &str, wanted: &[(usize, Value)]) -> Result<Vec<Work>, Fault> {
        let (target, all) = (self.cluster, resource.collection(cluster));
        let path = all.clone().with("labelSelector", &format!("{}={}", keys::SET, self.task.owner.set));
        let (mut works, _) = target.list(&Source { path, metadata_only: false }, |json| self.own_work(json)).await?;
        let held: HashSet<_> = works.iter().flat_map(Work::items).map(Item::identity).collect();
        if wanted.iter().any(|(_, manifest)| !held.contains(&Identity::from(&subject(manifest, "")))) {
            let unlabelled =
                Source { path: all.with("labelSelector", &format!("!{}", keys::SET)), metadata_only: true };
            for Work { number, live, .. } in target.list(&unlabelled, |json| self.own_work(json)).await?.0 {
                let place = self.work_place(resource, cluster, number);
                works.push(Work::new(number, self.merge(&place, &live, self.work_marks()).await?));
            }
        }
        works.sort_by_key(|work| work.number);
        Ok(works)
    }

    fn work_marks(&self) -> Value {
        let owner = self.task.owner;
        json!({"metadata": {"labels": {keys::SET: owner.set}, "annotations": {keys::OWNER: owner.key.to_string()}}})
    }

    fn work_place(&self, resource: &Resource, cluster: &str, number: u64) -> Place {
        Place::new(
            resource.clone(),
            &identity::object(&resource.kind, &Key::new(cluster, &self.work_name(&number.to_string()))),
        )
    }

    /// Leaves the works where they are, without our marks.
    async fn abandon(&self, resource: &Resource, cluster: &str, works: &[Work]) -> Result<Vec<Work>, Fault> {
        for work in works {
            self.merge(
                &self.work_place(resource, cluster, work.number),
                &work.live,
                self.task.owner.release(&work.live, None),
            )
            .await?;
        }
        Ok(Vec::new())
    }

    /// Makes the writes that the drafts call for, and returns the works after them.
    async fn write_works(
        &self,
        resource: &Resource,
        cluster: &str,
        before: &[Work],
        drafts: Vec<Draft<'_>>,
    ) -> Result<Vec<Work>, Fault> {
        let owner = self.task.owner;
        let mut after: Vec<Work> = before.iter().filter(|work| work.leaving()).cloned().collect();
        for draft in drafts {
            let place = self.work_place(resource, cluster, draft.number);
            let live = match (draft.live, draft.patch()) {
                (Some(work), _) if draft.items.is_empty() => self.delete_leftover(&place, &work.live).await?,
                (Some(work), None) => Some(work.live.clone()),
                (Some(work), Some(patch)) => {
                    // Taking a manifest out deletes its object, so it is fenced as a delete is.
                    self.fence(std::time::Duration::ZERO).await?;
                    Some(self.merge(&place, &work.live, patch).await?)
                }
                (None, content) => {
                    let mut body = desired::clean(json!({}), &place.object);
                    combine(&mut body, self.work_marks());
                    combine(&mut body, content.unwrap_or_default());
                    Some(self.send_as(&owner.manager, Verb::Create, &place, &body, false).await?)
                }
            };
            after.extend(live.map(|live| Work::new(draft.number, live)));
        }
        after.sort_by_key(|work| work.number);
        Ok(after)
    }
}
