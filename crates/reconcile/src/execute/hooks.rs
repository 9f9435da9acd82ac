//! Runs the hooks of one event, one after another. [`crate::plan::hooks`] keeps their record.

use rondo_api::Severity;
use rondo_api::messages::ObjectRef;
use rondo_cluster::Verb;
use rondo_objects::identity::{subject, unwrapped};
use rondo_objects::json::text;
use rondo_objects::meta::terminating;
use rondo_objects::rejection::Rejection;
use serde_json::Value;

use super::adoption;
use super::client::Place;
use super::session::Session;
use crate::gate::Permit;
use crate::hooks::{DeletePolicy, Hook, Step};
use crate::plan::hooks::{self, HookRecord};
use crate::plan::{Action, Change, EntryOutcome, EntryRef, Fault};

/// Takes the hooks of an entry as far as they can go.
pub async fn run_hooks(session: &Session<'_>, entry: EntryRef<'_>) -> Result<EntryOutcome, Fault> {
    if !hooks::are_due(entry)? || entry.state().deleted {
        return Ok(hooks::over(entry, entry.state().hooks.clone()));
    }
    let manifest = entry.manifest(None)?;
    let mut record = HookRecord::new(entry, text(&manifest, "/run"));
    if record.may_be_behind() {
        record.catch_up(session.record.history().await?);
    }

    let mut runner = HookRunner { session, entry, manifest: &manifest, record, changes: Vec::new() };
    let outcome = match runner.run_all().await {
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

impl HookRunner<'_> {
    async fn run_all(&mut self) -> Result<EntryOutcome, Fault> {
        if !self.record.is_done() {
            for manifest in unwrapped(self.manifest).iter() {
                let object = subject(manifest, &self.entry.task().owner.key.namespace);
                let turn = self.take_turn(manifest, &object).await.map_err(|fault| fault.about(&object))?;
                if let Turn::Stop(outcome) = turn {
                    return Ok(*outcome);
                }
            }
        }
        Ok(self.record.completed())
    }

    async fn take_turn(&mut self, manifest: &Value, object: &ObjectRef) -> Result<Turn, Fault> {
        let task = self.entry.task();
        let Some(place) = self.session.client.place(object).await? else {
            if self.record.has_succeeded() || task.dry_run {
                return Ok(Turn::NextHook);
            }
            return Err(Fault::no_such_kind(object, Severity::Stalled));
        };
        task.check_scope(&place.object)?;
        self.session.reach.check(&place.object).await?;

        let hook = Hook::new(self.manifest, manifest, &place.object, &task.owner.uid, task.synthesis);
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
                    let written = client.write(Verb::Apply, place, &body).await?;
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

    /// Does what is left for a hook when all of its event have succeeded: deletes its object, or sets its TTL.
    async fn clean_up(&mut self, hook: &Hook<'_>, place: &Place) -> Result<(), Fault> {
        let client = &self.session.client;
        if !hook.asks_for(DeletePolicy::Succeeded) && hook.ttl().is_none() {
            return Ok(());
        }
        let Some(live) = client.read(place).await?.filter(|live| hook.made(live) && !terminating(live)) else {
            return Ok(());
        };

        if hook.asks_for(DeletePolicy::Succeeded)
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
