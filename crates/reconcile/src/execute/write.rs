//! The writes that create and update a desired object.

use rondo_cluster::Verb;
use rondo_manifest::desired::{self, pinned};
use rondo_manifest::marks::{self, Ownership};
use rondo_manifest::policy::Write;
use rondo_manifest::update::WriteExtent;
use rondo_manifest::{before_write, placeholders, update};
use rondo_objects::json::{self, combine};
use rondo_objects::rejection::Rejection;
use rondo_objects::{compare, fields, identity};
use serde_json::{Value, json};

use super::client::{Place, TargetClient, Written};
use super::record::Record;
use crate::plan::Fault;
use crate::plan::desired::DesiredObject;

/// How many times one update clears something away and tries again.
const MAX_REMEDIES: usize = 3;

/// Writes one desired object. Whether to write it has been decided already.
#[derive(Clone, Copy)]
pub struct ObjectWriter<'a> {
    pub client: &'a TargetClient<'a>,
    pub record: &'a dyn Record,
    pub place: &'a Place,
    pub desired: &'a DesiredObject<'a>,
}

impl ObjectWriter<'_> {
    /// Creates the object, or fails with a conflict if it exists.
    pub async fn create(&self) -> Result<Value, Fault> {
        let mut body = self.desired.first_body();
        if !self.desired.is_server_side() {
            return self.client.write(Verb::Create, self.place, &body).await;
        }
        // The server ignores a resourceVersion when it creates, and no existing object has this one.
        json::set(&mut body, "/metadata/resourceVersion", "1".into());
        Ok(self.client.apply(self.place, &body, None, self.desired.task().owner).await?.object)
    }

    /// Puts our marks on an object that is otherwise never updated.
    pub async fn mark(&self, live: &Value, ownership: &Ownership) -> Result<Value, Fault> {
        let task = self.desired.task();
        let owner = task.owner;
        let adopted = owner.adopted(live, &self.place.object, ownership);

        // A label that is already there would stay with whoever put it there, and not count as our mark.
        let has_copied_label =
            marks::set_label(live) == owner.set && !marks::genuine(live, &self.place.object, &owner.manager);
        let mut live = live.clone();
        if has_copied_label && !task.dry_run {
            live = self.merge(&live, owner.release(&live, None)).await?;
        }

        let mut patch = self.desired.manifest.marks(owner, adopted, &live);
        combine(&mut patch, before_write::disown(&live, owner));
        self.merge(&live, patch).await
    }

    /// What the object would be after writing `body`.
    pub async fn preview(&self, live: &Value, body: Value) -> Result<Value, Fault> {
        Ok(ObjectWriter { client: &self.client.in_dry_run(), ..*self }.put(live, body).await?.object)
    }

    /// Writes the existing object. If what an earlier manifest or another writer has left makes the server reject
    /// that, a *remedy* clears it away, and the write is tried again.
    pub async fn update(&self, live: &Value, ownership: &Ownership) -> Result<Value, Fault> {
        let is_dry_run = self.desired.task().dry_run;
        let body = self.desired.body_over(live, ownership);
        let mut live = self.leave_lost_version(live).await?;
        let mut remedies = 0;
        loop {
            if let Some(patch) = self.patch_before_write(&live, &body).await?
                && !is_dry_run
            {
                live = self.merge(&live, patch).await?;
            }
            let fault = match self.put(&live, body.clone()).await {
                Ok(Written { object, verb: Verb::Apply }) if is_dry_run => {
                    return self.complete_dry_run(&live, &body, object).await;
                }
                Ok(written) => return Ok(written.object),
                Err(fault) => fault,
            };

            if remedies == MAX_REMEDIES {
                return Err(fault);
            }
            let Some(remedy) = self.remedy(&fault, &live, &body) else { return Err(fault) };
            remedies += 1;
            self.check_remedy(&live, &body, &remedy).await?;
            live = match self.merge(&live, remedy).await {
                Ok(remedied) => remedied,
                Err(superseded) if superseded.is_superseded() => return Err(superseded),
                Err(_) => return Err(fault),
            };

            if is_dry_run {
                // No second dry run could see the remedy.
                let update = compare::merge_update(self.previous_manifest(&live).await?.as_ref(), &body);
                json_patch::merge(&mut live, &update);
                return Ok(live);
            }
        }
    }

    /// What was desired before, under the present overrides, if that still matters.
    pub async fn previous_manifest(&self, live: &Value) -> Result<Option<Value>, Fault> {
        if !self.desired.needs_previous_manifest() {
            return Ok(None);
        }
        Ok(self.desired.previous_manifest(self.record.history().await?, live))
    }

    fn manager(&self) -> &str {
        &self.desired.task().owner.manager
    }

    async fn merge(&self, live: &Value, patch: Value) -> Result<Value, Fault> {
        self.client.merge(self.place, live, patch).await
    }

    async fn put(&self, live: &Value, body: Value) -> Result<Written, Fault> {
        let (verb, body) = self.request(live, body).await?;
        if verb != Verb::Apply {
            return Ok(Written { object: self.client.write(verb, self.place, &body).await?, verb });
        }
        match self.client.apply(self.place, &body, Some(live), self.desired.task().owner).await {
            // A real apply comes after the patch that lets it remove an item whose key was edited. A dry run cannot see
            // that patch, so it is told to leave the item out.
            Err(fault) if self.client.is_dry_run() && fault.rejection().is_some_and(Rejection::is_about_content) => {
                let previous = self.previous_manifest(live).await?;
                let entries = marks::managed_fields(live);
                let reclaimed =
                    before_write::with_rekeyed_items(entries, self.manager(), live, &body, previous.as_ref());
                let mut live = live.clone();
                live["metadata"]["managedFields"] = reclaimed.ok_or(fault)?.into();
                self.client.merge_like_apply(self.place, &body, &live).await
            }
            result => result,
        }
    }

    /// The request that writes `body` over `live`, and fails if the object has changed since.
    async fn request(&self, live: &Value, mut body: Value) -> Result<(Verb, Value), Fault> {
        let task = self.desired.task();
        let verb = match self.desired.modes.write {
            Write::Replace => Verb::Replace,
            _ if task.settings.disable_ssa => Verb::Merge,
            _ => Verb::Apply,
        };
        let extent = if verb == Verb::Apply { WriteExtent::Fields } else { WriteExtent::WholeObject };
        update::defer_to_autoscaler(&mut body, live, extent);
        placeholders::defer_to_controllers(&mut body, live, self.manager(), extent);

        if verb == Verb::Replace {
            desired::preserve(&mut body, live, &self.place.object);
        } else if verb == Verb::Merge {
            body = self.as_merge_patch(live, &body).await?;
        }
        Ok((verb, pinned(body, live)))
    }

    /// Without server-side apply, the patch itself has to remove the fields that only the previous manifest had.
    async fn as_merge_patch(&self, live: &Value, body: &Value) -> Result<Value, Fault> {
        let mut previous = self.previous_manifest(live).await?;
        if let Some(previous) = &mut previous {
            update::defer_to_autoscaler(previous, live, WriteExtent::Fields);
        }
        let mut patch = compare::merge_update(previous.as_ref(), body);
        if !marks::set_label(body).is_empty() {
            let adopted = marks::Keep::of(body).adopted;
            combine(&mut patch, self.desired.manifest.marks(self.desired.task().owner, adopted, live));
        }
        Ok(patch)
    }

    /// The merge patch that has to precede a write, if there is one.
    async fn patch_before_write(&self, live: &Value, body: &Value) -> Result<Option<Value>, Fault> {
        let task = self.desired.task();
        if !self.desired.is_server_side() {
            let patch = before_write::disown(live, task.owner);
            return Ok((patch != json!({"metadata": {}})).then_some(patch));
        }
        // The previous manifest matters only where somebody else holds fields.
        let is_shared = !fields::others(marks::managed_fields(live), self.manager()).is_empty();
        let previous = if is_shared { self.previous_manifest(live).await? } else { None };
        Ok(before_write::before_apply(live, body, previous.as_ref(), task.owner, &task.settings.migration))
    }

    /// A dry run of an apply cannot see the patch before it, and without that it prunes less than a real one.
    async fn complete_dry_run(&self, live: &Value, body: &Value, written: Value) -> Result<Value, Fault> {
        if let Some(patch) = self.patch_before_write(live, body).await? {
            return Ok(before_write::foresee(written, patch, self.manager()));
        }
        Ok(written)
    }

    /// The server forgets who owns what in a version that it no longer serves, and dropped fields would then stay.
    async fn leave_lost_version(&self, live: &Value) -> Result<Value, Fault> {
        if self.desired.is_server_side()
            && !self.desired.task().dry_run
            && let Some(version) = before_write::applied_in_other_version(live, self.manager())
        {
            let old_kind = identity::kind(version, &self.place.object.kind.kind);
            self.client.cluster.forget(&old_kind);
            if let Some(patch) = before_write::move_to_version(live)
                && !matches!(self.client.cluster.resolve(&old_kind).await, Ok(Some(_)))
            {
                return self.merge(live, patch).await;
            }
        }
        Ok(live.clone())
    }

    /// The merge patch that clears away what has made a write fail, if there is such a thing.
    fn remedy(&self, fault: &Fault, live: &Value, body: &Value) -> Option<Value> {
        let rejection = fault.rejection().filter(|rejection| !rejection.immutable())?;
        if self.desired.is_server_side()
            && let Some(patch) = before_write::after_refusal(rejection, live, body, self.manager())
        {
            return Some(patch);
        }
        rejection.clear_defaults(live, body)
    }

    /// Fails if the change would be rejected after a remedy too, which would leave the object half changed.
    async fn check_remedy(&self, live: &Value, body: &Value, remedy: &Value) -> Result<(), Fault> {
        if !self.desired.is_server_side() {
            return Ok(());
        }
        let mut body = body.clone();
        placeholders::defer_to_controllers(&mut body, live, self.manager(), WriteExtent::WholeObject);
        let trial = pinned(before_write::with_remedy(remedy.clone(), live, &body, self.manager()), live);
        let is_permanent = |rejection: &Rejection| {
            rejection.is_about_content() && !rejection.immutable() && rejection.clear_defaults(live, &body).is_none()
        };
        match self.client.dry_run(Verb::Merge, self.place, &trial).await {
            Err(fault) if fault.rejection().is_some_and(is_permanent) => Err(fault),
            _ => Ok(()),
        }
    }
}
