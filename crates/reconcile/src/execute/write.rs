//! Creates and updates a wanted object.

use std::ops::Deref;

use rondo_cluster::Verb;
use rondo_manifest::desired::{self, pinned};
use rondo_manifest::policy::Write;
use rondo_manifest::{before_write, marks, overrides, placeholders, update};
use rondo_objects::json::combine;
use rondo_objects::rejection::Rejection;
use rondo_objects::{compare, fields, identity};
use rondo_slices::entry::Entry;
use rondo_slices::history;
use serde_json::{Value, json};

use crate::execute::Executor;
use crate::execute::requests::Place;
use crate::pass;
use crate::pass::Fault;

/// How many times one write clears something away and tries again.
const REMEDIES: usize = 3;

/// A wanted object, and where it is.
pub(crate) struct Wish<'a> {
    pub place: &'a Place,
    wish: pass::Wish<'a>,
}

impl<'a> Wish<'a> {
    pub fn new(place: &'a Place, wish: pass::Wish<'a>) -> Self {
        Self { place, wish }
    }
}

impl<'a> Deref for Wish<'a> {
    type Target = pass::Wish<'a>;

    fn deref(&self) -> &Self::Target {
        &self.wish
    }
}

impl Executor<'_> {
    /// The wish for the object of the entry at `index`, by that entry's manifest or by an earlier one.
    pub(crate) fn wish<'a>(
        &self,
        index: usize,
        entry: &'a Entry,
        place: &'a Place,
        live: Option<&Value>,
    ) -> Result<Wish<'a>, Fault> {
        Ok(Wish::new(place, self.wish_of(index, entry, &place.object, live)?))
    }

    pub(crate) fn server_side(&self, wish: &Wish) -> bool {
        wish.modes.write == Write::Apply && !self.task.settings.disable_ssa
    }

    /// What a new object is created from.
    pub(crate) fn first_body(&self, wish: &Wish) -> Value {
        let mut body = wish.desired.marked(self.task.owner, false);
        placeholders::give_way(&mut body, &Value::Null, &self.task.owner.manager, false);
        body
    }

    /// Creates an object, or fails with a conflict if it exists.
    pub(crate) async fn create(&self, wish: &Wish<'_>) -> Result<Value, Fault> {
        let (owner, mut body) = (self.task.owner, self.first_body(wish));
        if !self.server_side(wish) {
            return self.send_as(&owner.manager, Verb::Create, wish.place, &body, false).await;
        }
        // The server ignores a resourceVersion when it creates, and no existing object has this one.
        rondo_objects::json::set(&mut body, "/metadata/resourceVersion", "1".into());
        self.send_as(&owner.manager, Verb::Apply, wish.place, &body, false).await
    }

    /// Puts our marks on an object that is otherwise never updated.
    pub(crate) async fn mark(&self, wish: &Wish<'_>, live: &Value, adopted: bool) -> Result<Value, Fault> {
        let owner = self.task.owner;
        let mut live = live.clone();
        // A label that is already there would stay with whoever put it there, and not count as our mark.
        if marks::set_label(&live) == owner.set
            && !marks::genuine(&live, &wish.place.object, &owner.manager)
            && !self.task.dry_run
        {
            live = self.merge(wish.place, &live, owner.release(&live, None)).await?;
        }
        let mut patch = wish.desired.marks(owner, adopted, &live);
        combine(&mut patch, before_write::disown(&live, owner));
        self.merge(wish.place, &live, patch).await
    }

    /// What the object would be after writing `body`.
    pub(crate) async fn preview(&self, wish: &Wish<'_>, live: &Value, body: Value) -> Result<Value, Fault> {
        self.put(wish, live, body, true).await
    }

    /// Writes an existing object.
    pub(crate) async fn update(&self, wish: &Wish<'_>, live: &Value, adopted: bool) -> Result<Value, Fault> {
        let body = wish.desired.marked(self.task.owner, adopted);
        let mut live = self.leave_lost_version(wish, live).await?;
        let mut remedies = 0;
        loop {
            live = self.prepare(wish, &live, &body).await?;
            let fault = match self.put(wish, &live, body.clone(), false).await {
                Err(fault) => fault,
                Ok(written) if self.task.dry_run && self.server_side(wish) => {
                    // The dry run could not see that patch, without which it prunes less than a real one.
                    return Ok(match self.patch_before_write(wish, &live, &body).await? {
                        Some(patch) => before_write::foresee(written, patch, &self.task.owner.manager),
                        None => written,
                    });
                }
                written => return written,
            };
            let Some(patch) = self.remedy(wish, &fault, &live, &body).filter(|_| remedies < REMEDIES) else {
                return Err(fault);
            };
            remedies += 1;
            self.try_remedy(wish, &live, &body, &patch).await?;
            live = self
                .merge(wish.place, &live, patch)
                .await
                .map_err(|other| if other.superseded { other } else { fault })?;
            if self.task.dry_run {
                // No second dry run could see the remedy.
                let update = compare::merge_update(self.previous(wish, &live).await?.as_ref(), &body);
                json_patch::merge(&mut live, &update);
                return Ok(live);
            }
        }
    }

    /// The merge patch that clears away what an earlier manifest or another writer left, if that is why a write failed.
    fn remedy(&self, wish: &Wish, fault: &Fault, live: &Value, body: &Value) -> Option<Value> {
        let rejection = fault.rejection.as_ref().filter(|rejection| !rejection.immutable())?;
        let ownership = || before_write::after_refusal(rejection, live, body, &self.task.owner.manager);
        self.server_side(wish).then(ownership).flatten().or_else(|| rejection.clear_defaults(live, body))
    }

    /// Fails if the change would be refused after a remedy too, which would leave the object half changed.
    async fn try_remedy(&self, wish: &Wish<'_>, live: &Value, body: &Value, remedy: &Value) -> Result<(), Fault> {
        if !self.server_side(wish) {
            return Ok(());
        }
        let (manager, mut body) = (&self.task.owner.manager, body.clone());
        placeholders::give_way(&mut body, live, manager, true);
        let trial = pinned(before_write::with_remedy(remedy.clone(), live, &body, manager), live);
        let lasts = |rejection: &Rejection| {
            rejection.is_about_content() && !rejection.immutable() && rejection.clear_defaults(live, &body).is_none()
        };
        match self.send_as(manager, Verb::Merge, wish.place, &trial, true).await {
            Err(fault) if fault.rejection.as_deref().is_some_and(lasts) => Err(fault),
            _ => Ok(()),
        }
    }

    /// The server forgets who owns what in a version that it no longer serves, and dropped fields would then stay.
    async fn leave_lost_version(&self, wish: &Wish<'_>, live: &Value) -> Result<Value, Fault> {
        let version = before_write::applied_in_other_version(live, &self.task.owner.manager);
        let Some(version) = version.filter(|_| self.server_side(wish) && !self.task.dry_run) else {
            return Ok(live.clone());
        };
        let old = identity::kind(version, &wish.place.object.kind.kind);
        self.cluster.forget(&old);
        match before_write::move_to_version(live) {
            Some(patch) if !matches!(self.cluster.resolve(&old).await, Ok(Some(_))) => {
                self.merge(wish.place, live, patch).await
            }
            _ => Ok(live.clone()),
        }
    }

    /// Makes the changes that have to precede a write, and returns the object after them.
    async fn prepare(&self, wish: &Wish<'_>, live: &Value, body: &Value) -> Result<Value, Fault> {
        match self.patch_before_write(wish, live, body).await?.filter(|_| !self.task.dry_run) {
            Some(patch) => self.merge(wish.place, live, patch).await,
            None => Ok(live.clone()),
        }
    }

    async fn patch_before_write(&self, wish: &Wish<'_>, live: &Value, body: &Value) -> Result<Option<Value>, Fault> {
        let owner = self.task.owner;
        if !self.server_side(wish) {
            return Ok(Some(before_write::disown(live, owner)).filter(|patch| *patch != json!({"metadata": {}})));
        }
        // The previous manifest matters only where somebody else holds fields.
        let shared = !fields::others(marks::managed_fields(live), &owner.manager).is_empty();
        let previous = if shared { self.previous(wish, live).await? } else { None };
        Ok(before_write::before_apply(live, body, previous.as_ref(), owner, &self.task.settings.migration))
    }

    /// What was wanted before, under the present overrides.
    pub(crate) async fn previous(&self, wish: &Wish<'_>, live: &Value) -> Result<Option<Value>, Fault> {
        // What it dropped is gone already if this synthesis has been applied; a field that is back is somebody else's.
        let (stored, mark) = (&wish.entry.stored, wish.record.as_ref().map_or("", history::recorded_mark));
        let looked_at = stored.state.live.as_ref().is_some_and(|live| !live.mark.is_empty());
        if wish.held || wish.entry.left_by_eno() || looked_at && (stored.state.reconciled || mark == wish.desired.mark)
        {
            return Ok(None);
        }
        let versions = self.record.history().await?.of(&stored.object);
        let version = history::with_mark(&versions, mark, &self.task.hash_key).or(versions.first().copied());
        let manifest = version.and_then(|version| serde_json::from_str(&version.content.as_ref().ok()?.text).ok());
        let Some(mut manifest) = manifest else { return Ok(None) };
        let overridden = overrides::apply(
            &wish.entry.rules.overrides,
            &mut manifest,
            Some(live),
            self.task.composition,
            &self.task.owner.manager,
        );
        Ok(overridden.ok().map(|()| placeholders::without(desired::clean(manifest, &wish.place.object))))
    }

    async fn put(&self, wish: &Wish<'_>, live: &Value, mut body: Value, dry_run: bool) -> Result<Value, Fault> {
        let verb = match wish.modes.write {
            Write::Replace => Verb::Replace,
            _ if self.task.settings.disable_ssa => Verb::Merge,
            _ => Verb::Apply,
        };
        update::yield_replicas(&mut body, live, verb != Verb::Apply);
        placeholders::give_way(&mut body, live, &self.task.owner.manager, verb != Verb::Apply);
        if verb == Verb::Replace {
            desired::preserve(&mut body, live, &wish.place.object);
        } else if verb == Verb::Merge {
            let mut previous = self.previous(wish, live).await?;
            previous.iter_mut().for_each(|previous| update::yield_replicas(previous, live, false));
            let marked = !marks::set_label(&body).is_empty();
            let adopted = marks::is_kept_as(&body, marks::ADOPTED);
            body = compare::merge_update(previous.as_ref(), &body);
            if marked {
                combine(&mut body, wish.desired.marks(self.task.owner, adopted, live));
            }
        }
        self.send_as(&self.task.owner.manager, verb, wish.place, &pinned(body, live), dry_run).await
    }
}
