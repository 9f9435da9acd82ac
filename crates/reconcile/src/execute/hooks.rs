//! Runs the hooks of one event, one after another.

use rondo_api::HookProgress;
use rondo_cluster::Verb;
use rondo_manifest::marks::Ownership;
use rondo_objects::identity::{describe, subject, text, unwrapped};
use rondo_objects::meta::terminating;
use serde_json::Value;

use crate::execute::Executor;
use crate::execute::requests::Place;
use crate::gate::Permit;
use crate::hooks::{self, Hook, Step};
use crate::pass::{Action, Change, Fault, Outcome, View};

/// The hooks of one entry, while they are being run.
struct Event<'a> {
    index: usize,
    manifest: &'a Value,
    progress: HookProgress,
    changes: Vec<Change>,
}

impl Executor<'_> {
    pub(crate) async fn hooks(&self, index: usize) -> Result<Option<Outcome>, Fault> {
        let stored = &self.entries[index].stored;
        if !self.hooks_are_due(index)? || stored.state.deleted {
            return Ok(Some(self.hooks_over(index, stored.state.hooks.clone())));
        }
        let manifest = self.manifest(&self.entries[index], None)?;
        let mut progress = hooks::progress(text(&manifest, "/run"), stored.state.hooks.as_deref().into_iter());
        if !progress.done && self.pruning() {
            // A pass over the synthesis before may have got further since the slicer looked.
            let earlier =
                self.record.history().await?.of(&stored.object).into_iter().flat_map(|old| old.state.hooks.as_deref());
            progress = hooks::progress(&progress.run, stored.state.hooks.as_deref().into_iter().chain(earlier));
        }
        let mut event = Event { index, manifest: &manifest, progress, changes: Vec::new() };
        let outcome = match self.run_event(&mut event).await {
            // No hook can run in a namespace that is going, and waiting for one would hold that up for ever.
            Err(fault)
                if !self.pruning()
                    && fault.rejection.as_ref().is_some_and(|rejection| rejection.namespace_is_going()) =>
            {
                self.hooks_over(index, None)
            }
            outcome => outcome?,
        };
        Ok(Some(Outcome { hooks: event.changes, ..outcome }))
    }

    async fn run_event(&self, event: &mut Event<'_>) -> Result<Outcome, Fault> {
        let tidying = event.progress.succeeded;
        for manifest in unwrapped(event.manifest).iter().filter(|_| !event.progress.done).collect::<Vec<_>>() {
            let named = subject(manifest, &self.task.owner.key.namespace);
            let about = |mut fault: Fault| {
                fault.cause.message = format!("{}: {}", describe(&named), fault.cause.message);
                fault
            };
            let place = match self.place(&named).await.map_err(about)? {
                Some(place) => place,
                None if tidying || self.task.dry_run => continue,
                None => {
                    return Err(about(Fault::stalled(format!(
                        "the cluster has no kind {} in {}",
                        named.kind.kind, named.kind.api_version
                    ))));
                }
            };
            self.check_scope(&place.object).map_err(about)?;
            self.check_reach(&place.object).await.map_err(about)?;
            let hook = Hook::new(event.manifest, manifest, &place.object, &self.task.owner.uid, self.task.synthesis);
            if tidying {
                self.tidy(&hook, &place, event).await.map_err(about)?;
            } else if let Some(outcome) = self.run_hook(&hook, &place, event).await.map_err(about)? {
                return Ok(outcome);
            }
        }
        let progress =
            HookProgress { run: event.progress.run.clone(), succeeded: true, done: tidying, ..Default::default() };
        Ok(match tidying || self.task.dry_run {
            true => self.hooks_over(event.index, Some(progress.into())),
            false => self.hooks_pause(progress, "they have succeeded"),
        })
    }

    /// Returns the entry's outcome if the next hook cannot go yet.
    async fn run_hook(&self, hook: &Hook<'_>, place: &Place, event: &mut Event<'_>) -> Result<Option<Outcome>, Fault> {
        if event.progress.finished.contains(&hook.id()) {
            return Ok(None);
        }
        let (object, owner, mut live) = (&place.object, self.task.owner, self.read(place).await?);
        let wanted = self.index.naming(object).any(|other| self.entries[other].wanted());
        let failed_here =
            event.progress.failed == self.task.synthesis && event.progress.awaited.as_ref() == Some(object);
        let mut action = Action::Created;
        loop {
            let ownership = live.as_ref().map_or(Ownership::Free, |live| owner.judge(live, object, None));
            let step = match live.as_ref().filter(|live| !terminating(live)) {
                None if failed_here && hook.asks_for("hook-failed") => {
                    Step::Failed("it has failed, and its policy has deleted it".into())
                }
                _ => hook.step(live.as_ref(), &ownership, wanted),
            };
            let step = match (step, &live) {
                (Step::Delete, Some(old)) => match self.permit_to_replace(hook, place, old, event).await? {
                    Some(permit) => {
                        (live, action) = (self.delete(place, permit).await?, Action::Recreated);
                        continue;
                    }
                    None => hook.beside_earlier(true),
                },
                (step, _) => step,
            };
            let why = match step {
                Step::Finished => {
                    event.progress.finished.extend(hook.runs().then(|| hook.id()));
                    return Ok(None);
                }
                Step::Write | Step::Delete => {
                    let action = if live.is_some() { Action::Updated } else { action };
                    let body = hook.body(owner);
                    let view = self.task.dry_run.then(|| Box::new(View { before: Value::Null, after: body.clone() }));
                    event.changes.push(Change { object: object.clone(), action, fields: Vec::new(), view });
                    // What it needs may come only with an earlier hook, so a dry run could tell nothing.
                    if self.task.dry_run {
                        return Ok(None);
                    }
                    live = Some(self.send_as(&owner.manager, Verb::Apply, place, &body, false).await?)
                        .filter(|live| hook.made(live));
                    live.as_ref().ok_or_else(|| Fault::stalled("the server does not keep its annotations"))?;
                    continue;
                }
                Step::Wait(why) => {
                    event.progress.failed.clear();
                    why
                }
                Step::Failed(why) => {
                    event.progress.failed = self.task.synthesis.into();
                    why
                }
            };
            if self.task.dry_run {
                return Ok(None);
            }
            let doomed = |live: &&Value| {
                !event.progress.failed.is_empty()
                    && hook.asks_for("hook-failed")
                    && hook.made(live)
                    && !terminating(live)
            };
            let permit = match live.as_ref().filter(doomed) {
                Some(failed) => self.permit(hook, failed, "hook-failed", event).await?,
                None => None,
            };
            let again = permit.is_some();
            if failed_here && let Some(permit) = permit {
                self.delete(place, permit).await?;
            }
            let outcome = self.hooks_wait(event.progress.clone(), object, live.as_ref(), &why);
            return Ok(Some(Outcome { again, ..outcome }));
        }
    }

    /// The permit to delete an earlier hook's object, if the gate gives one. It fails if that is somebody else's.
    async fn permit_to_replace(
        &self,
        hook: &Hook<'_>,
        place: &Place,
        old: &Value,
        event: &Event<'_>,
    ) -> Result<Option<Permit>, Fault> {
        if !hook.may_replace(old, self.task.composition)? {
            self.check_adoption(&place.object, old).await?;
        }
        self.permit(hook, old, "before-hook-creation", event).await
    }

    /// The permit to delete a hook's object by one of its policies, if the gate gives one.
    async fn permit(
        &self,
        hook: &Hook<'_>,
        live: &Value,
        policy: &str,
        event: &Event<'_>,
    ) -> Result<Option<Permit>, Fault> {
        let request = hook.deletion(live, policy, self.task.owner, self.task.approvals);
        Ok(self.ask_gate(event.index, &request).await?.ok())
    }

    /// Does what is left for a hook when all of its event have succeeded.
    async fn tidy(&self, hook: &Hook<'_>, place: &Place, event: &mut Event<'_>) -> Result<(), Fault> {
        const POLICY: &str = "hook-succeeded";
        if !hook.asks_for(POLICY) && hook.ttl().is_none() {
            return Ok(());
        }
        let Some(live) = self.read(place).await?.filter(|live| hook.made(live) && !terminating(live)) else {
            return Ok(());
        };
        if hook.asks_for(POLICY)
            && let Some(permit) = self.permit(hook, &live, POLICY, event).await?
        {
            self.delete(place, permit).await?;
            event.changes.push(Change {
                object: place.object.clone(),
                action: Action::Deleted,
                fields: Vec::new(),
                view: None,
            });
        } else if let Some(patch) = hook.ttl() {
            self.merge(place, &live, patch).await?;
        }
        Ok(())
    }
}
