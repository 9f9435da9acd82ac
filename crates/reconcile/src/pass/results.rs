//! What a pass makes of a wanted object that it has read or written.

use rondo_api::messages::ObjectRef;
use rondo_api::{Live, Prior, ResourceState, Severity, reasons};
use rondo_manifest::marks::{self, Owner};
use rondo_manifest::policy::{Drift, Write};
use rondo_manifest::update::{self, Purpose, Situation, observe};
use rondo_manifest::{desired, placeholders};
use rondo_objects::identity::{describe, text};
use rondo_objects::{compare, fields, meta};
use serde_json::Value;

use super::{Action, Drifted, Fault, Outcome, Pass, Wish};

impl Pass<'_> {
    /// A wanted object's drift mode.
    pub fn drift(&self, wish: &Wish) -> Drift {
        match self.overruled(wish.index) {
            true => Drift::Ignore,
            false => wish.modes.drift.unwrap_or(self.task.settings.drift),
        }
    }

    /// What decides whether a wanted object is written.
    pub fn situation<'a>(&self, wish: &'a Wish) -> Situation<'a> {
        let (drift, patched) = (self.drift(wish), self.patched(wish.index).is_some());
        Situation {
            write: wish.modes.write,
            drift,
            mark: &wish.desired.mark,
            applied: wish.applied(),
            due: self.due(wish.entry) && !(patched && drift == Drift::Ignore),
            renew: (wish.modes.write == Write::Replace || patched)
                && !wish.held
                && !self.seen_in_this_synthesis(wish.index),
            doubtful: self.repair_waits(wish) || placeholders::any(&wish.desired.content),
        }
    }

    /// Whether the watcher has said that an object is being fought over, and is not to be repaired yet.
    pub fn repair_waits(&self, wish: &Wish) -> bool {
        self.task.hints.delayed.iter().any(|object| self.index.naming(object).any(|index| index == wish.index))
    }

    /// The outcome for a wanted object that does not exist, unless it is to be created.
    pub fn instead_of_creating(&self, wish: &Wish) -> Result<Option<Outcome>, Fault> {
        let situation = self.situation(wish);
        // The mark still tells after a synthesis in which it was awaited.
        let same = |record: &Prior| {
            record.unchanged || record.live.as_ref().is_some_and(|live| live.mark == wish.desired.mark && !live.awaited)
        };
        let ran = wish.applied().is_some() || wish.record.as_ref().is_some_and(same);
        if ran && !situation.renew && update::expires(&wish.desired.content) {
            return Ok(Some(self.expired(wish)));
        }
        match update::absent(situation) {
            Purpose::Report => {
                let say = if situation.drift == Drift::Report { "was deleted" } else { "" };
                Ok(Some(self.tolerated(wish, None, say.into())))
            }
            Purpose::Repair if self.repair_waits(wish) => Err(fought_over(None, self.task.owner)),
            Purpose::Repair | Purpose::Change => {
                Ok(self.would_lock_out(wish.entry).filter(|_| !wish.held).map(|first| {
                    let why = format!(
                        "it could lock out {}, and waits until that is applied",
                        describe(&first.stored.object)
                    );
                    Outcome::of(self.postponed(wish.index, why))
                }))
            }
        }
    }

    /// The outcome for a Job that its TTL has removed.
    fn expired(&self, wish: &Wish) -> Outcome {
        let last = wish.record.clone().and_then(|record| record.live).unwrap_or_default();
        let blocks = last.failed && (wish.modes.auto_health || !wish.entry.rules.checks.is_empty());
        let record = Live { mark: wish.desired.mark.clone(), gone: true, awaited: false, ..last };
        let state = self.settled(wish.index, &wish.modes, None, Some(record));
        let (ready, waiting) = match blocks {
            true => (None, "it failed, and its TTL has removed it; a change to it runs it again".into()),
            false => (state.ready.clone().or(Some(self.now())), String::new()),
        };
        Outcome::of(ResourceState { ready, waiting, follow: false, ..state })
    }

    /// The outcome for an object that did not exist, and now is `live`.
    pub fn after_creating(&self, wish: &Wish, live: &Value) -> Outcome {
        let repaired = update::absent(self.situation(wish)) == Purpose::Repair && self.patched(wish.index).is_none();
        let drifted = repaired.then(|| self.drifted(wish.object, live, "was deleted".into(), "created again"));
        self.created(Outcome { drifted, ..self.done(wish, live) }, wish.object, &wish.desired.content)
    }

    /// A new object is shown as its manifest, without the defaults and addresses that the server adds.
    pub fn created(&self, outcome: Outcome, object: &ObjectRef, manifest: &Value) -> Outcome {
        outcome.with(Action::Created, object, Vec::new()).showing(&self.task, &Value::Null, manifest)
    }

    /// The outcome for an object that is ours and as it should be.
    pub fn done(&self, wish: &Wish, live: &Value) -> Outcome {
        // What was applied to an object on its way out has yet to be created, whatever the drift mode.
        let awaited = meta::terminating(live) && wish.applied().is_none();
        let record = Live { awaited, ..observe(live, &wish.desired.mark, &self.task.owner.manager) };
        let written = (!wish.entry.rules.overrides.is_empty()).then(|| live.clone());
        Outcome { written, ..Outcome::of(self.settled(wish.index, &wish.modes, Some(live), Some(record))) }
    }

    /// The outcome for drift that stays. It is reported, once, if there is something to `say`.
    pub fn tolerated(&self, wish: &Wish, live: Option<&Value>, say: String) -> Outcome {
        let applied = wish.applied().cloned().unwrap_or_default();
        // Somebody else's object of the same name must not go on record as ours.
        let record = match live.filter(|live| text(live, "/metadata/uid") == applied.uid) {
            Some(live) => Live { drifted: true, ..observe(live, &wish.desired.mark, &self.task.owner.manager) },
            None => Live { drifted: true, gone: true, ..applied },
        };
        let mut state = self.settled(wish.index, &wish.modes, live, Some(record));
        let mut drifted = None;
        if !say.is_empty() {
            let notice = self.drifted(wish.object, live.unwrap_or(&Value::Null), say, "left as it is");
            let old = &wish.entry.stored.state;
            let news = old.live.as_ref().is_none_or(|was| !was.drifted)
                || old.ready.is_some() && old.waiting != notice.message;
            if state.ready.is_some() {
                state.waiting = notice.message.clone();
            }
            (state.follow, drifted) = (true, news.then_some(notice));
        }
        Outcome { drifted, ..Outcome::of(state) }
    }

    /// A notice of drift, which says what was done about it.
    pub fn drifted(&self, object: &ObjectRef, live: &Value, what: String, remedy: &str) -> Drifted {
        Drifted {
            object: object.clone(),
            uid: text(live, "/metadata/uid").into(),
            message: format!("{} {what}; {remedy}", describe(object)),
        }
    }
}

/// What is said of an object while its repair waits.
pub fn fought_over(live: Option<&Value>, owner: &Owner) -> Fault {
    let last_writer = |live| {
        fields::others(marks::managed_fields(live), &owner.manager).first().map(|name| format!(" (last by {name})"))
    };
    let what = live.map_or("is missing, and is deleted".into(), |live| {
        format!("differs from its manifest, and is changed{}", last_writer(live).unwrap_or_default())
    });
    Fault::new(
        reasons::REPAIR_DELAYED,
        Severity::Stalled,
        format!("it {what} again and again, so its next repair waits"),
    )
}

/// The fields in which two states of an object differ, marks apart.
pub fn changed_fields(before: &Value, after: &Value) -> Vec<String> {
    compare::changed_paths(&desired::unmarked(before.clone()), &desired::unmarked(after.clone()))
}

/// Who had changed what, judging by what our write undid.
pub fn blame(before: &Value, after: &Value, manager: &str) -> String {
    let fields = rondo_objects::words::first_few(compare::changed_paths(before, after)).replace("; ", ", ");
    let culprits = fields::losers(marks::managed_fields(before), marks::managed_fields(after), manager);
    // The server keeps no record of who removed a field.
    let by = if culprits.is_empty() { String::new() } else { format!(" by {}", culprits.join(" and ")) };
    if fields.is_empty() { format!("had fields taken over{by}") } else { format!("was changed{by} ({fields})") }
}
