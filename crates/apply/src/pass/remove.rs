//! Deletes or releases one object: read it, check whose it is, check the synthesis, then delete what was read.

use rondo_api::{Live, ResourceState, keys};
use rondo_plan::identity::{is_container, text};
use rondo_plan::marks::{self, Ownership};
use rondo_plan::overrides;
use rondo_plan::policy::{Deletion, Modes};
use rondo_plan::update::{observe, terminating};
use serde_json::Value;

use super::converge::TRIES;
use super::outcome::{Action, Fault, Outcome};
use super::write::Place;
use super::{Goal, Pass};

/// In `state.synthesis`: the state is about the deletion of the Composition.
pub(super) const DELETION: &str = "deletion";

/// Why a terminating object is still there.
pub(super) fn lingers(live: &Value) -> String {
    let finalizers: Vec<_> =
        live["metadata"]["finalizers"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
    match finalizers.as_slice() {
        [] => "it is being deleted".into(),
        names => format!("it is being deleted, and waits for the finalizers {}", names.join(", ")),
    }
}

impl Pass<'_> {
    /// Removes an entry's object. With a `brake`, whatever would be deleted is held for that reason instead.
    pub(super) async fn remove(&self, index: usize, brake: Option<&str>) -> Outcome {
        let mut result = self.try_remove(index, brake).await;
        for _ in 1..TRIES {
            if result.as_ref().is_err_and(Fault::conflict) {
                result = self.try_remove(index, brake).await;
            }
        }
        match result {
            Ok(outcome) => outcome,
            Err(fault) => self.failed(index, fault).await,
        }
    }

    /// The state of an entry that there is nothing more to do for. `live` is its object, if that stays.
    pub(super) fn finished(&self, live: Option<Live>) -> ResourceState {
        let synthesis = if matches!(self.task.goal, Goal::Apply(_)) { "" } else { DELETION }.into();
        ResourceState {
            reconciled: true,
            deleted: true,
            ready: Some(self.now()),
            live,
            synthesis,
            ..Default::default()
        }
    }

    async fn try_remove(&self, index: usize, brake: Option<&str>) -> Result<Outcome, Fault> {
        let (entry, owner) = (&self.entries[index], self.task.owner);
        let pruning = matches!(self.task.goal, Goal::Apply(_));
        let last = entry.stored.state.live.clone().map(|live| Live {
            gone: true,
            mark: String::new(),
            fields: String::new(),
            ..live
        });
        let Some((place, Some(live))) = self.locate(&entry.stored.object).await? else {
            return Ok(Outcome::of(self.finished(last)));
        };
        if entry.stored.deleted && self.spoken_for(&place, &live, pruning) {
            return Ok(Outcome::of(self.finished(None)));
        }

        let record = entry.stored.applied();
        let ownership = owner.judge(&live, &place.object, record.as_ref());
        let mut head = entry.stored.head.clone();
        // Overrides that are past a limit might have protected it.
        let in_doubt =
            overrides::apply(&entry.rules.overrides, &mut head, Some(&live), self.task.composition, &owner.manager)
                .is_err()
                && entry.rules.overrides.iter().any(overrides::Override::touches_annotations);
        let modes = Modes::for_removal(&head, self.task.composition)?;
        let container = is_container(&place.object.kind);
        let orphaned = modes.deletion == Deletion::Orphan
            || entry.stored.places.is_empty() && marks::annotation(&live, keys::KEEP) == marks::ORPHAN;
        let mut keep = !matches!(ownership, Ownership::Marked | Ownership::Recorded)
            || in_doubt
            || modes.hands_off()
            || !modes.prune
            || marks::protected(&live)
            || self.task.goal == Goal::Release
            || orphaned && !pruning
            || container && owner.adopted(&live, &ownership)
            || self.heir(&live).await?.is_some();
        if !keep && !terminating(&live) {
            if let Some(reason) = brake {
                return Err(Fault::held(reason));
            }
            keep = container && self.must_outlive(index, &place, &live).await?;
        }
        if keep {
            let released = self.let_go(&place, &live, record.as_ref()).await?;
            // Another set's object speaks for itself; of any other that stays, only this record tells.
            let kept = (!matches!(ownership, Ownership::Other(_))).then(|| observe(&live, "", ""));
            let outcome = Outcome::of(self.finished(kept));
            return Ok(if released { outcome.with(Action::Released, &place.object, Vec::new()) } else { outcome });
        }

        let remains = if terminating(&live) { Some(live.clone()) } else { self.delete(&place, &live).await? };
        let state = match remains.filter(|_| pruning || modes.deletion == Deletion::Foreground) {
            None => self.finished(Some(Live { gone: true, ..observe(&live, "", "") })),
            Some(remains) => ResourceState {
                deleted: false,
                ready: None,
                waiting: lingers(&remains),
                follow: true,
                ..self.finished(Some(observe(&remains, marks::annotation(&remains, keys::HASH), &owner.manager)))
            },
        };
        Ok(if terminating(&live) {
            Outcome::of(state)
        } else {
            Outcome::of(state).with(Action::Deleted, &place.object, Vec::new())
        })
    }

    /// Whether a tombstone turns out to name an object that another entry speaks for: one that is cluster-scoped and
    /// was spelled with another namespace, or one that two API groups serve.
    fn spoken_for(&self, place: &Place, live: &Value, pruning: bool) -> bool {
        let uid = text(live, "/metadata/uid");
        let same_uid = |entry: &rondo_plan::entry::Entry| {
            entry.wanted() && entry.stored.state.live.as_ref().is_some_and(|live| live.uid == uid)
        };
        let aliased = || {
            !marks::made_for(marks::annotation(live, keys::HASH), &place.object) && self.entries.iter().any(same_uid)
        };
        self.index.naming(&place.object).any(|other| !self.entries[other].stored.deleted) || pruning && aliased()
    }
}
