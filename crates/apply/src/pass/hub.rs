//! Delivers the objects as ManifestWorks, instead of applying them.

use std::collections::HashMap;

use rondo_api::messages::ObjectRef;
use rondo_api::{ResourceState, keys};
use rondo_plan::desired;
use rondo_plan::hub::{self, Draft, Fate, Work};
use rondo_plan::identity::{self, Identity, Key, is_container, subject, suffixed, text};
use rondo_plan::marks;
use rondo_plan::policy::{Deletion, Modes, Write};
use serde_json::{Value, json};

use super::outcome::{Action, Change, Fault, View};
use super::prune::stray;
use super::settle::changed_fields;
use super::write::Place;
use super::{Goal, Pass, Task};
use crate::cluster::{Resource, Source, Verb};

/// Where each delivered object is: of two works, the later.
fn holders(works: &[Work]) -> HashMap<Identity, (&Work, &Value)> {
    works
        .iter()
        .flat_map(|work| work.manifests().iter().map(move |held| (Identity::from(&subject(held, "")), (work, held))))
        .collect()
}

impl Pass<'_> {
    pub(super) async fn deliver(&mut self, cluster: &str) {
        let Err((culprit, fault)) = self.try_deliver(cluster).await else { return };
        self.report.superseded = fault.superseded;
        if fault.superseded {
            return;
        }
        // A fault of no one object is shown on the works as a whole.
        let index = culprit
            .unwrap_or_else(|| self.add(identity::object(&hub::kind(), &Key::new(cluster, &self.work_name("*")))));
        let state = &mut self.entries[index].stored.state;
        *state = ResourceState { reconciliation_error: fault.cause.message.clone(), ..Default::default() };
        self.faults[index] = Some(fault);
    }

    fn add(&mut self, object: ObjectRef) -> usize {
        self.entries.push(stray(object, Value::Null));
        self.faults.push(None);
        self.entries.len() - 1
    }

    fn work_name(&self, number: &str) -> String {
        let owner = self.task.owner;
        format!("{}-{number}", suffixed(&owner.key.name, owner.set.get(..8).unwrap_or_default(), 42))
    }

    async fn try_deliver(&mut self, cluster: &str) -> Result<(), (Option<usize>, Fault)> {
        let general = |fault| (None, fault);
        let applying = matches!(self.task.goal, Goal::Apply(_));
        // Nothing is delivered from an output with a part that cannot be.
        let mut objects = Vec::new();
        let mut wanted = Vec::new();
        for index in 0..self.entries.len() {
            let object = self.as_delivered(index).await.map_err(general)?;
            if applying && !self.entries[index].stored.deleted {
                wanted.extend(self.deliverable(index, &object).map_err(|fault| (Some(index), fault))?);
            }
            objects.push(object);
        }
        let resource = self.task.cluster.resolve(&hub::kind()).await.map_err(|error| general(error.into()))?;
        let works = match &resource {
            Some(resource) => self.works(resource, cluster, &wanted).await.map_err(general)?,
            None if applying => {
                return Err(general(Fault::stalled("this cluster is not an Open Cluster Management hub")));
            }
            None => Vec::new(),
        };

        let entry_of: HashMap<Identity, usize> =
            objects.iter().enumerate().map(|(index, object)| (object.into(), index)).collect();
        let entry = |manifest: &Value| entry_of.get(&Identity::from(&subject(manifest, ""))).copied();
        let fate = |held: &Value| self.fate(held, entry(held), !applying);
        let lasting = |manifest: &Value| self.fate(manifest, entry(manifest), true) == Fate::Release;
        let brake = self.hub_brake(&works, &wanted, fate);
        let after = match &resource {
            Some(resource) if self.task.goal == Goal::Release => self.abandon(resource, cluster, &works).await,
            Some(resource) => {
                let braked = |held: &Value| {
                    Some(fate(held)).filter(|fate| brake.is_none() || *fate != Fate::Delete).unwrap_or(Fate::Hold)
                };
                self.write_works(resource, cluster, &works, hub::lay_out(&works, &wanted, lasting, braked)).await
            }
            None => Ok(Vec::new()),
        };
        let after = after.map_err(general)?;
        let changes = changes(&self.task, &works, &after, |held| {
            if self.task.goal == Goal::Release { Fate::Release } else { fate(held) }
        });
        self.report.changes = changes;
        self.record_delivery(objects, &wanted, &after, brake);
        Ok(())
    }

    /// An entry's object as its manifest names it. Where neither the hub nor the output knows a kind's scope, the
    /// manifest has to say whether it has a namespace.
    async fn as_delivered(&self, index: usize) -> Result<ObjectRef, Fault> {
        let stored = &self.entries[index].stored;
        let namespaced = match self.index.definition(&stored.object) {
            Some(crd) => Some(self.entries[crd].stored.head["spec"]["scope"] != "Cluster"),
            None => self.task.cluster.resolve(&stored.object.kind).await?.map(|resource| resource.namespaced),
        };
        let namespaced = namespaced.unwrap_or(!text(&stored.head, "/metadata/namespace").is_empty());
        Ok(ObjectRef {
            namespace: if namespaced { stored.object.namespace.clone() } else { String::new() },
            ..stored.object.clone()
        })
    }

    /// An entry's manifest as it goes into a work; none if its reconciliation is disabled.
    fn deliverable(&self, index: usize, object: &ObjectRef) -> Result<Option<Value>, Fault> {
        let (entry, modes) = (&self.entries[index], self.static_modes(&self.entries[index])?);
        if let Some(feature) = hub::unsupported(entry, &modes) {
            return Err(Fault::stalled(format!("{feature} cannot cross a ManifestWork hub")));
        }
        self.check_scope(object)?;
        let mut manifest = hub::as_stored(desired::clean(self.manifest(entry, None)?, object));
        if modes.deletion == Deletion::Orphan {
            desired::combine(&mut manifest, json!({"metadata": {"annotations": {keys::KEEP: marks::ORPHAN}}}));
        }
        match hub::size(&manifest) {
            size if size > hub::LIMIT => {
                Err(Fault::stalled(format!("it has {size} bytes, and a ManifestWork holds {}", hub::LIMIT)))
            }
            _ => Ok((modes.write != Write::Disabled).then_some(manifest)),
        }
    }

    /// A work as one of ours. Its name holds a digest of the set, so that and the label are proof enough.
    fn own_work(&self, json: &str) -> Option<Work> {
        let live: Value = serde_json::from_str(json).ok()?;
        Some(Work { number: text(&live, "/metadata/name").strip_prefix(&self.work_name(""))?.parse().ok()?, live })
    }

    /// This Composition's works, in order. If they lack some of `wanted`, works that it once released come back first.
    async fn works(&self, resource: &Resource, cluster: &str, wanted: &[Value]) -> Result<Vec<Work>, Fault> {
        let (target, all) = (self.task.cluster, resource.collection(cluster));
        let path = all.clone().with("labelSelector", &format!("{}={}", keys::SET, self.task.owner.set));
        let (mut works, _) = target.list(&Source { path, metadata_only: false }, |json| self.own_work(json)).await?;
        let held = holders(&works);
        if wanted.iter().any(|manifest| !held.contains_key(&Identity::from(&subject(manifest, "")))) {
            let unlabelled =
                Source { path: all.with("labelSelector", &format!("!{}", keys::SET)), metadata_only: true };
            for Work { number, live } in target.list(&unlabelled, |json| self.own_work(json)).await?.0 {
                works.push(Work {
                    number,
                    live: self.merge(&self.work_place(resource, cluster, number), &live, self.work_marks()).await?,
                });
            }
        }
        works.sort_by_key(|work| work.number);
        Ok(works)
    }

    fn work_marks(&self) -> Value {
        let owner = self.task.owner;
        json!({"metadata": {"labels": {keys::SET: owner.set}, "annotations": {keys::OWNER: owner.key.to_string()}}})
    }

    /// What becomes of a delivered object when it is pruned or, if `deleting`, when the Composition is deleted.
    fn fate(&self, held: &Value, entry: Option<usize>, deleting: bool) -> Fate {
        let stored = entry.map(|index| &self.entries[index].stored);
        let Ok(modes) = Modes::for_removal(stored.map_or(held, |stored| &stored.head), self.task.composition) else {
            return Fate::Hold;
        };
        let orphan = modes.deletion == Deletion::Orphan
            || entry.is_none() && marks::annotation(held, keys::KEEP) == marks::ORPHAN;
        // From here nobody can see what a Namespace or CRD would take along.
        let protected = is_container(&subject(held, "").kind)
            || marks::protected(held)
            || stored.is_some_and(|stored| stored.patch);
        if protected || !modes.prune || modes.hands_off() || orphan && deleting { Fate::Release } else { Fate::Delete }
    }

    fn hub_brake(&self, works: &[Work], wanted: &[Value], fate: impl Fn(&Value) -> Fate) -> Option<String> {
        let Goal::Apply(limit) = self.task.goal else { return None };
        let mut unwanted = holders(works);
        for manifest in wanted {
            unwanted.remove(&Identity::from(&subject(manifest, "")));
        }
        self.exceeded(
            limit,
            unwanted.values().filter(|(work, held)| !work.leaving() && fate(held) == Fate::Delete).count(),
        )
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
                (Some(work), _) if draft.manifests.is_empty() => self.delete(&place, &work.live).await?,
                (Some(work), None) => Some(work.live.clone()),
                (Some(work), Some(patch)) => {
                    // Taking a manifest out deletes its object, so it is fenced as a delete is.
                    self.fence(std::time::Duration::ZERO).await?;
                    Some(self.merge(&place, &work.live, patch).await?)
                }
                (None, content) => {
                    let mut body = desired::clean(json!({}), &place.object);
                    desired::combine(&mut body, self.work_marks());
                    desired::combine(&mut body, content.unwrap_or_default());
                    Some(self.send_as(&owner.manager, Verb::Create, &place, &body, false).await?)
                }
            };
            after.extend(live.map(|live| Work { number: draft.number, live }));
        }
        after.sort_by_key(|work| work.number);
        Ok(after)
    }

    /// Sets each entry's state from the works, and adds an entry for what they hold that no slice names.
    fn record_delivery(
        &mut self,
        mut objects: Vec<ObjectRef>,
        wanted: &[Value],
        works: &[Work],
        brake: Option<String>,
    ) {
        let holders = holders(works);
        let wanted: HashMap<Identity, &Value> =
            wanted.iter().map(|manifest| (Identity::from(&subject(manifest, "")), manifest)).collect();
        let named: std::collections::HashSet<Identity> = objects.iter().map(Identity::from).collect();
        let mut unnamed: Vec<_> = holders
            .iter()
            .filter(|(identity, _)| !named.contains(identity))
            .map(|(_, (_, held))| subject(held, ""))
            .collect();
        unnamed.sort();
        for object in unnamed {
            self.add(object.clone());
            objects.push(object);
        }
        for (index, object) in objects.iter().enumerate() {
            let (identity, old) = (Identity::from(object), &self.entries[index].stored.state);
            let reporter = || works.iter().find(|work| work.report(&identity).is_some());
            let ready = old.ready.clone().or(Some(self.now()));
            let waits = |waiting: String| ResourceState { reconciled: true, waiting, ..Default::default() };
            let state =
                match (wanted.contains_key(&identity), holders.get(&identity).map(|(work, _)| *work).or_else(reporter))
                {
                    (true, Some(work)) if !self.entries[index].stored.deleted => work
                        .waiting(&identity)
                        .map_or(ResourceState { reconciled: true, ready, ..Default::default() }, waits),
                    (false, Some(_))
                        if let Some(brake) = brake.clone().filter(|_| self.entries[index].stored.deleted) =>
                    {
                        self.faults[index] = Some(Fault::held(&brake));
                        ResourceState { reconciliation_error: brake, ..Default::default() }
                    }
                    (false, Some(work)) => {
                        waits(format!("it leaves ManifestWork {} when the agent has caught up", work.name()))
                    }
                    _ => ResourceState { ready, ..self.finished(None) },
                };
            self.entries[index].stored.state = state;
        }
    }
}

/// What two states of the works mean for the objects in them.
fn changes(task: &Task, before: &[Work], after: &[Work], fate: impl Fn(&Value) -> Fate) -> Vec<Change> {
    let delivered =
        |works| holders(works).into_iter().filter(|(_, (work, _))| !work.leaving()).map(|(id, (_, held))| (id, held));
    let mut was: HashMap<Identity, &Value> = delivered(before).collect();
    let change = |held: &Value, action, fields| Change { object: subject(held, ""), action, fields, view: None };
    let mut changes: Vec<Change> = delivered(after)
        .map(|(identity, held)| match was.remove(&identity) {
            None => Change { view: View::of(task, &Value::Null, held), ..change(held, Action::Created, Vec::new()) },
            Some(old) if old == held => change(held, Action::Unchanged, Vec::new()),
            Some(old) => {
                Change { view: View::of(task, old, held), ..change(held, Action::Updated, changed_fields(old, held)) }
            }
        })
        .collect();
    changes.extend(was.into_values().map(|held| {
        change(held, if fate(held) == Fate::Delete { Action::Deleted } else { Action::Released }, Vec::new())
    }));
    changes.sort_by(|a, b| a.object.cmp(&b.object));
    changes
}
