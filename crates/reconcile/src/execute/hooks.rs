//! Runs the hooks of one event, one after another. [`crate::plan::hooks`] keeps their record.

use rondo_api::Severity;
use rondo_api::messages::ObjectRef;
use rondo_objects::identity::{subject, unwrapped};
use rondo_objects::json::text;
use rondo_objects::meta::terminating;
use rondo_objects::rejection::Rejection;
use serde_json::Value;

use super::adoption;
use super::client::Place;
use super::session::Session;
use crate::gate::Permit;
use crate::hooks::{DeletePolicy, Hook, Step, is_running};
use crate::plan::hooks::{self, HookRecord};
use crate::plan::{Action, Change, EntryOutcome, EntryRef, Fault};

/// Takes the hooks of an entry as far as they can go.
pub async fn run_hooks(session: &Session<'_>, entry: EntryRef<'_>) -> Result<EntryOutcome, Fault> {
    let are_due = hooks::are_due(entry)? && !entry.state().deleted;
    if !are_due && !hooks::are_cut_short(entry)? {
        return Ok(hooks::over(entry, entry.state().hooks.clone()));
    }
    let manifest = entry.manifest(None)?;
    let mut record = HookRecord::new(entry, text(&manifest, "/run"));
    if record.may_be_behind() {
        record.catch_up(session.record.history().await?);
    }

    let mut runner = HookRunner { session, entry, manifest: &manifest, record, changes: Vec::new() };
    let outcome = if are_due { runner.run_all().await } else { runner.abandon().await };
    let outcome = match outcome {
        // No hook can run in a namespace that is going, and waiting for one would hold that up for ever.
        Err(fault) if !entry.task().is_applying() && fault.rejection().is_some_and(Rejection::namespace_is_going) => {
            hooks::over(entry, None)
        }
        outcome => outcome?,
    };
    Ok(EntryOutcome { hook_changes: runner.changes, ..outcome })
}

/// The hooks of one entry, while they are being run.
struct HookRunner<'a> {
    session: &'a Session<'a>,
    entry: EntryRef<'a>,
    /// The manifest that lists the hooks.
    manifest: &'a Value,
    record: HookRecord<'a>,
    changes: Vec<Change>,
}

/// Whether the event goes on after one hook's turn.
enum Turn {
    NextHook,
    Stop(Box<EntryOutcome>),
}

/// Whether a slice has recorded that a hook has failed.
#[derive(Clone, Copy, PartialEq)]
enum Failure {
    New,
    Recorded,
}

/// Whether the next reconcile has more to clean up.
#[derive(PartialEq)]
enum Cleanup {
    Finished,
    Unfinished,
}

impl HookRunner<'_> {
    async fn run_all(&mut self) -> Result<EntryOutcome, Fault> {
        if self.record.is_done() {
            return Ok(self.record.completed());
        }
        let manifests = unwrapped(self.manifest);
        let standing_failure = self.standing_failure().await?;
        for (position, manifest) in manifests.iter().enumerate().skip(standing_failure.unwrap_or(0)) {
            let turn = self.take_turn(manifest).await.map_err(|fault| fault.about(&self.object_of(manifest)))?;
            let Turn::Stop(mut outcome) = turn else { continue };
            if self.record.has_failed() {
                let failure = if standing_failure.is_some() { Failure::Recorded } else { Failure::New };
                outcome.can_continue |=
                    self.clean_up_before(&manifests[..position], failure).await? == Cleanup::Unfinished;
            }
            return Ok(*outcome);
        }
        Ok(self.record.completed())
    }

    /// The position of the hook whose recorded failure still holds. The hooks before it are not written again.
    async fn standing_failure(&self) -> Result<Option<usize>, Fault> {
        if !self.record.has_failed() {
            return Ok(None);
        }
        for (position, manifest) in unwrapped(self.manifest).iter().enumerate() {
            let Some(place) = self.session.client.place(&self.object_of(manifest)).await? else { continue };
            if self.record.has_recorded_failure(&place.object) {
                let live = self.session.client.read(&place).await?;
                let step = self.record.next_step(&self.hook(manifest, &place), &place.object, live.as_ref());
                return Ok(matches!(step, Step::Failed(_)).then_some(position));
            }
        }
        Ok(None)
    }

    /// Deletes the hooks before a failed one whose policy asks for that, or gives them their TTL.
    async fn clean_up_before(&mut self, earlier: &[Value], failure: Failure) -> Result<Cleanup, Fault> {
        let mut cleanup = Cleanup::Finished;
        for manifest in earlier {
            let Some(place) = self.checked_place(manifest).await? else { continue };
            let hook = self.hook(manifest, &place);
            if !hook.needs_cleaning_up() || self.record.is_needed_by_next_try(manifest) {
                continue;
            }
            // A Job or Pod is the only proof of its work until a slice has recorded that.
            if hook.runs() && failure == Failure::New {
                cleanup = Cleanup::Unfinished;
            } else {
                self.clean_up(&hook, &place).await?;
            }
        }
        Ok(cleanup)
    }

    /// Cleans up after hooks that the Composition's deletion has cut short. One that is running still needs the others.
    async fn abandon(&mut self) -> Result<EntryOutcome, Fault> {
        let mut made = Vec::new();
        for manifest in unwrapped(self.manifest) {
            let place = match self.checked_place(manifest).await {
                // A hook that may not be written has left nothing, and must not hold the deletion up.
                Err(fault) if fault.cause.severity == Severity::Stalled => None,
                place => place?,
            };
            let Some(place) = place else { continue };
            let live = match self.session.client.read(&place).await {
                Err(fault) if fault.rejection().is_some_and(Rejection::lacks_rights) => None,
                live => live?,
            };
            let Some(live) = live.filter(|live| self.hook(manifest, &place).made(live)) else { continue };
            if is_running(&live) && !terminating(&live) && !hooks::are_skipped(self.entry.task()) {
                self.record.note_waiting();
                let why = "it is still running; delete it to go on without it".into();
                return Ok(self.record.stopped_at(&place.object, Some(&live), why));
            }
            made.push((manifest, place));
        }

        for (manifest, place) in made {
            self.clean_up(&self.hook(manifest, &place), &place).await?;
        }
        Ok(hooks::over(self.entry, self.entry.state().hooks.clone()))
    }

    fn object_of(&self, manifest: &Value) -> ObjectRef {
        subject(manifest, &self.entry.task().owner.key.namespace)
    }

    fn hook<'h>(&self, manifest: &'h Value, place: &'h Place) -> Hook<'h> {
        let task = self.entry.task();
        Hook::new(self.manifest, manifest, &place.object, &task.owner.uid, task.synthesis)
    }

    /// Where a hook's object is, if the cluster has its kind. Fails if it may not be written there.
    async fn checked_place(&self, manifest: &Value) -> Result<Option<Place>, Fault> {
        let Some(place) = self.session.client.place(&self.object_of(manifest)).await? else { return Ok(None) };
        self.entry.task().check_scope(&place.object)?;
        self.session.reach.check(&place.object).await?;
        Ok(Some(place))
    }

    async fn take_turn(&mut self, manifest: &Value) -> Result<Turn, Fault> {
        let Some(place) = self.checked_place(manifest).await? else {
            if self.record.has_succeeded() || self.entry.task().dry_run {
                return Ok(Turn::NextHook);
            }
            return Err(Fault::no_such_kind(&self.object_of(manifest), Severity::Stalled));
        };

        let hook = self.hook(manifest, &place);
        if self.record.has_succeeded() {
            self.clean_up(&hook, &place).await?;
            return Ok(Turn::NextHook);
        }
        if self.record.has_finished(&hook) {
            return Ok(Turn::NextHook);
        }
        self.run(&hook, &place).await
    }

    /// Replaces an earlier object if need be, writes the hook's own, and finds out whether it has finished.
    async fn run(&mut self, hook: &Hook<'_>, place: &Place) -> Result<Turn, Fault> {
        let client = &self.session.client;
        let task = self.entry.task();
        let object = &place.object;
        let is_failure_recorded = self.record.has_recorded_failure(object);
        let mut live = client.read(place).await?;
        let mut creation = Action::Created;

        let why = loop {
            let mut step = self.record.next_step(hook, object, live.as_ref());
            if step == Step::Delete
                && let Some(old) = &live
            {
                if let Some(permit) = self.permit_to_replace(hook, place, old).await? {
                    live = client.delete(place, permit).await?;
                    creation = Action::Recreated;
                    continue;
                }
                step = hook.when_deletion_is_refused();
            }

            match step {
                Step::Finished => {
                    self.record.note_finished(hook);
                    return Ok(Turn::NextHook);
                }
                Step::Write | Step::Delete => {
                    let action = if live.is_some() { Action::Updated } else { creation };
                    let body = hook.body(task.owner);
                    self.changes.push(Change::new(action, object).showing(task, &Value::Null, &body));
                    // What the hook needs may come only with an earlier one, so a dry run could tell nothing.
                    if task.dry_run {
                        return Ok(Turn::NextHook);
                    }
                    let written = client.apply(place, &body, live.as_ref(), task.owner).await?.object;
                    if !hook.made(&written) {
                        return Err(Fault::stalled("the server does not keep its annotations"));
                    }
                    live = Some(written);
                }
                Step::Wait(why) => {
                    self.record.note_waiting();
                    break why;
                }
                Step::Failed(why) => {
                    self.record.note_failed();
                    break why;
                }
            }
        };
        if task.dry_run {
            return Ok(Turn::NextHook);
        }

        let mut can_continue = false;
        if let Some(live) = &live
            && self.record.asks_to_delete_failed(hook, live)
            && let Some(permit) = self.permit(hook, live, DeletePolicy::Failed).await?
        {
            // The object is the only proof of the failure until a slice has recorded that.
            if is_failure_recorded {
                client.delete(place, permit).await?;
            }
            can_continue = true;
        }
        Ok(Turn::Stop(Box::new(EntryOutcome { can_continue, ..self.record.stopped_at(object, live.as_ref(), why) })))
    }

    /// Does what is left for a hook once its event is over: deletes its object if it has succeeded, or sets its TTL.
    async fn clean_up(&mut self, hook: &Hook<'_>, place: &Place) -> Result<(), Fault> {
        let client = &self.session.client;
        if !hook.needs_cleaning_up() {
            return Ok(());
        }
        let is_left = |live: &Value| hook.made(live) && !terminating(live);
        let Some(live) = client.read(place).await?.filter(is_left) else { return Ok(()) };

        if hook.asks_for(DeletePolicy::Succeeded)
            && hook.has_succeeded(&live)
            && let Some(permit) = self.permit(hook, &live, DeletePolicy::Succeeded).await?
        {
            client.delete(place, permit).await?;
            self.changes.push(Change::new(Action::Deleted, &place.object));
        } else if let Some(patch) = hook.ttl() {
            client.merge(place, &live, patch).await?;
        }
        Ok(())
    }

    /// The permit to delete an earlier hook's object, if the gate gives one. Fails if the object is somebody else's.
    async fn permit_to_replace(&self, hook: &Hook<'_>, place: &Place, old: &Value) -> Result<Option<Permit>, Fault> {
        if !hook.may_replace(old, self.entry.task().composition)? {
            adoption::check(&self.session.client, self.entry.inventory, &place.object, old).await?;
        }
        self.permit(hook, old, DeletePolicy::BeforeCreation).await
    }

    /// The permit to delete a hook's object by one of its policies, if the gate gives one.
    async fn permit(&self, hook: &Hook<'_>, live: &Value, policy: DeletePolicy) -> Result<Option<Permit>, Fault> {
        let task = self.entry.task();
        let request = hook.deletion(live, policy, task.owner, task.approvals);
        Ok(self.session.gatekeeper.ask(self.entry, &request).await?.ok())
    }
}
