//! Carries out a Patch, once for each synthesis and target.

use rondo_api::ResourceState;
use rondo_cluster::Verb;
use rondo_manifest::marks::{self, Ownership};
use rondo_manifest::patch::Patch;
use rondo_manifest::policy::Modes;
use rondo_manifest::update::observe;
use rondo_objects::identity::text;
use rondo_objects::meta::terminating;
use serde_json::{Value, json};

use crate::execute::Executor;
use crate::execute::requests::Place;
use crate::gate::{self, DeletedBy, Purpose, Refusal, Request};
use crate::pass::{Action, Fault, Goal, Outcome, changed_fields, lingers};

impl Executor<'_> {
    pub(crate) async fn patch(&self, index: usize) -> Result<Option<Outcome>, Fault> {
        let entry = &self.entries[index];
        if entry.left_by_eno() && entry.stored.state.ready.is_some() && !self.due(entry) {
            return Ok(None);
        }
        if let Some(why) = self.awaits_definition(entry) {
            return Ok(Some(Outcome::of(self.postponed(index, why))));
        }
        self.try_patch(index).await.map(Some)
    }

    async fn try_patch(&self, index: usize) -> Result<Outcome, Fault> {
        let entry = &self.entries[index];
        let (place, mut live) = self.locate(&entry.stored.object).await?.unzip();
        let manifest = self.manifest(entry, live.as_ref().and_then(Option::as_ref))?;
        let (modes, patch) =
            (Modes::parse(&manifest, self.task.composition)?, Patch::parse(&manifest).map_err(Fault::stalled)?);
        let digest = patch.digest(entry.stored.content.as_ref()?.sealed.then_some(&self.task.hash_key));
        let finish =
            |live: Option<&Value>| ResourceState { patched: digest.clone(), ..self.observed(index, &modes, live) };
        let (Some(place), Some(Some(live))) = (place, live.take()) else { return Ok(Outcome::of(finish(None))) };
        let ours = self.index.naming(&place.object).map(|other| &self.entries[other]).find(|other| other.wanted());
        let mut live = live;
        // An object that turned into a Patch is no longer ours, and must not look like a stray later.
        if ours.is_none() && self.task.owner.judge(&live, &place.object, None) == Ownership::Marked {
            self.let_go(&place, &live, None).await?;
            live = self.read(&place).await?.unwrap_or(live);
        }
        if modes.hands_off() {
            return Ok(Outcome::of(self.observed(index, &modes, Some(&live))));
        }
        self.check_scope(&place.object)?;
        self.check_reach(&place.object).await?;

        let state = &entry.stored.state;
        // An object of a later group has taken over from the Patch; deleting it again would flap.
        let retired = ours.is_some_and(|object| object.rules.group.number > entry.rules.group.number);
        // A failed read since then takes nothing from that.
        let deleted_by_eno = patch == Patch::Delete && entry.stored.from_eno && state.ready.is_some();
        let done_once = self.seen_in_this_synthesis(index)
            && (state.patched == digest || entry.left_by_eno() || deleted_by_eno)
            // An interval repeats an edit, but what somebody makes after a deletion is theirs.
            && (retired || patch == Patch::Delete || !self.due(entry));
        let same_target =
            state.live.as_ref().is_some_and(|was| was.uid == text(&live, "/metadata/uid")) || entry.left_by_eno();
        match patch {
            Patch::Delete if done_once && !(same_target && terminating(&live)) => {
                Ok(Outcome::of(ResourceState { live: None, follow: false, ..finish(None) }))
            }
            Patch::Delete => self.delete_target(index, &place, &live, finish(None)).await,
            Patch::Edit(operations) => {
                if operations.is_empty() || done_once && (same_target || retired) {
                    return Ok(Outcome::of(finish(Some(&live))));
                }
                let pin = json!({"op": "replace", "path": "/metadata/resourceVersion", "value": live["metadata"]["resourceVersion"]});
                let body = operations.into_iter().chain([pin]).collect();
                // Under a manager of its own, so that the fields are not taken for part of an applied manifest.
                let after = self
                    .send_as(&format!("{}-patch", self.task.owner.manager), Verb::JsonPatch, &place, &body, false)
                    .await?;
                let changed = changed_fields(&live, &after);
                let action = if changed.is_empty() { Action::Unchanged } else { Action::Patched };
                Ok(Outcome::of(finish(Some(&after)))
                    .with(action, &place.object, changed)
                    .showing(&self.task, &live, &after))
            }
        }
    }

    async fn delete_target(
        &self,
        index: usize,
        place: &Place,
        live: &Value,
        gone: ResourceState,
    ) -> Result<Outcome, Fault> {
        let origin = self.task.owner.origin_even_if_released(live, &place.object);
        let has_consent = self.task.goal == Goal::Delete(DeletedBy::Person)
            || gate::is_disposable(&self.entries[index].stored.head.get())
            || gate::is_disposable(live);
        let request = Request {
            protected: marks::protected(live),
            disposable: has_consent,
            ..Request::new(Purpose::Patch, &place.object, live, origin, self.task.approvals)
        };
        let remains = match self.ask_gate(index, &request).await? {
            Ok(permit) => self.delete(place, permit).await?,
            Err(Refusal::AlreadyGoing) => Some(live.clone()),
            Err(refusal) if refusal.is_final() => {
                return Err(Fault::held(format!("the Patch would delete it, but {refusal}")));
            }
            Err(refusal) => return Err(refusal.into()),
        };
        let state = match remains {
            None => gone,
            Some(remains) => ResourceState {
                ready: None,
                waiting: lingers(&remains),
                live: Some(observe(&remains, "", "")),
                follow: true,
                synthesis: self.token(index),
                ..gone
            },
        };
        Ok(if terminating(live) {
            Outcome::of(state)
        } else {
            Outcome::of(state).with(Action::Deleted, &place.object, Vec::new())
        })
    }

    /// Whether a Patch has something new to do now that its Composition is being deleted, as an override may arrange.
    pub(crate) async fn acts_on_deletion(&self, index: usize) -> Result<bool, Fault> {
        let entry = &self.entries[index];
        if entry.rules.overrides.is_empty() || entry.stored.content.is_err() {
            return Ok(false);
        }
        let live = self.locate(&entry.stored.object).await?.and_then(|(_, live)| live);
        let mut staying = self.task.composition.clone();
        staying["metadata"]["deletionTimestamp"] = Value::Null;
        let mut before = serde_json::from_str(&entry.stored.content.as_ref()?.text).unwrap_or_default();
        let (overrides, manager) = (&entry.rules.overrides, &self.task.owner.manager);
        // A Patch that is past a limit can never run, and must not hold up the deletion.
        Ok(rondo_manifest::overrides::apply(overrides, &mut before, live.as_ref(), &staying, manager).is_ok()
            && self.manifest(entry, live.as_ref()).is_ok_and(|after| after["patch"] != before["patch"]))
    }
}
