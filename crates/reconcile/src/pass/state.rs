//! Reads and builds the state of an entry: whether it needs a look, and what to record after one.

use rondo_api::{Live, ResourceState, Time, reasons};
use rondo_manifest::policy::{Modes, Write};
use rondo_manifest::readiness;
use rondo_manifest::readiness::{Verdict, health};
use rondo_manifest::update::{expires, observe};
use rondo_objects::meta::terminating;
use rondo_objects::{identity, meta};
use rondo_slices::entry::Entry;
use rondo_slices::messages;
use serde_json::Value;

use super::Pass;
use super::outcome::{Fault, Outcome};

/// At the end of `state.synthesis`: the readiness of the object has yet to be judged anew.
pub(super) const CHANGED_WHILE_HELD: &str = "/held";

/// How far an entry has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObjectState {
    /// It is wanted, and has yet to be applied.
    Pending,
    /// It is wanted, and could not be applied.
    Failed,
    /// It is applied, and is not ready yet.
    Applied,
    /// It is applied and ready.
    Ready,
    /// It is to be removed.
    Unwanted,
    /// Its deletion has begun.
    Terminating,
    /// It has been deleted or released.
    Gone,
}

impl ObjectState {
    pub(super) fn is_applied(self) -> bool {
        matches!(self, Self::Applied | Self::Ready)
    }
}

impl Pass<'_> {
    /// How far an entry has come.
    pub fn state(&self, index: usize) -> ObjectState {
        let stored = &self.entries[index].stored;
        match (stored.deleted || !self.pruning(), stored.state.reconciled) {
            (true, _) if stored.state.deleted => ObjectState::Gone,
            (true, true) => ObjectState::Terminating,
            (true, false) => ObjectState::Unwanted,
            (false, true) if stored.state.ready.is_some() => ObjectState::Ready,
            (false, true) => ObjectState::Applied,
            (false, false) if stored.state.reconciliation_error.is_empty() => ObjectState::Pending,
            (false, false) => ObjectState::Failed,
        }
    }

    /// The modes of an entry before its overrides have had their say.
    pub fn static_modes(&self, entry: &Entry) -> Result<Modes, Fault> {
        Ok(Modes::parse(&entry.stored.head.get(), self.task.composition)?)
    }

    /// Fails an entry that Eno stored with an annotation that Rondo cannot parse. Going on without it might undo what
    /// it was there for.
    pub fn check_annotations(&self, entry: &Entry) -> Result<(), Fault> {
        match entry.rules.malformed.first() {
            Some(malformed) => Err(malformed.clone().into()),
            None if entry.stored.from_eno => self.static_modes(entry).map(drop),
            None => Ok(()),
        }
    }

    /// What `state.synthesis` holds once an entry has had its look in this synthesis. Plain objects need no look for
    /// each synthesis, so theirs is empty and a slice of them is not rewritten.
    pub fn token(&self, index: usize) -> String {
        let (entry, task) = (&self.entries[index], &self.task);
        let special = |modes: Modes| modes.auto_health || matches!(modes.write, Write::Replace | Write::Referred);
        if !entry.rules.overrides.is_empty() {
            format!("{}/{}", task.synthesis, task.context)
        } else if !entry.rules.checks.is_empty()
            || self.patched(index).is_some()
            || !task.settings.migration.managers.is_empty()
            || self.static_modes(entry).is_ok_and(special)
        {
            task.synthesis.into()
        } else {
            String::new()
        }
    }

    /// The Patch that is aimed at an entry's object; the entry itself, if it is one.
    pub fn patched(&self, index: usize) -> Option<usize> {
        self.index.naming(&self.entries[index].stored.object).find(|other| self.entries[*other].stored.patch)
    }

    /// Whether a later Patch has had its way with an entry's object, so that repairing that would undo the Patch.
    pub fn overruled(&self, index: usize) -> bool {
        self.patched(index).filter(|patch| *patch != index).is_some_and(|patch| {
            let Entry { stored, rules } = &self.entries[patch];
            let has_run = self.seen_in_this_synthesis(patch) && (stored.state.reconciled || !stored.from_eno);
            has_run && rules.group.number >= self.entries[index].rules.group.number
        })
    }

    /// Whether an entry's state is about this synthesis.
    pub fn seen_in_this_synthesis(&self, index: usize) -> bool {
        let stored = &self.entries[index].stored;
        stored.from_eno || stored.state.synthesis.starts_with(self.task.synthesis)
    }

    /// Whether an entry's reconcile interval has come round.
    pub fn due(&self, entry: &Entry) -> bool {
        let Self { task, .. } = self;
        let declared = || self.static_modes(entry).map_or(0, |modes| task.settings.intervals.millis(&modes));
        task.hints
            .due
            .iter()
            .filter(|due| **due > 0)
            .any(|due| *due == entry.stored.state.interval_millis || *due == declared())
    }

    /// Whether the watcher has seen an entry's object change, or cannot tell.
    pub fn hinted(&self, index: usize) -> bool {
        self.task.hints.all || self.recheck.contains(&index)
    }

    /// Whether something calls for a look at an entry's live object.
    pub fn wants_a_look(&self, index: usize) -> bool {
        let entry = &self.entries[index];
        let state = &entry.stored.state;
        self.hinted(index)
            || self.due(entry)
            || !state.reconciliation_error.is_empty()
            || state.synthesis.ends_with(CHANGED_WHILE_HELD)
            || state.synthesis != self.token(index) && !entry.left_by_eno()
    }

    /// When an entry became ready, if that still counts: readiness lasts until the next synthesis.
    pub fn latched(&self, index: usize) -> Option<Time> {
        let lasts = self.seen_in_this_synthesis(index) || self.token(index).is_empty();
        self.entries[index].stored.state.ready.clone().filter(|_| lasts)
    }

    /// The state of an entry that is reconciled, with its readiness judged on `live`.
    pub fn settled(
        &self,
        index: usize,
        modes: &Modes,
        live: Option<&Value>,
        mut record: Option<Live>,
    ) -> ResourceState {
        let entry = &self.entries[index];
        let expired = |live| expires(live) && record.as_ref().is_some_and(|record| !record.awaited);
        let returns = |live| !(modes.hands_off() || entry.stored.patch || expired(live));
        let verdict = match (self.latched(index), live) {
            (_, Some(live)) if terminating(live) && returns(live) => {
                Verdict::Waiting("it is being deleted, and will be created again once it is gone".into())
            }
            (Some(time), _) => Verdict::Ready(Some(time.0)),
            (None, Some(live)) => messages::screened(self.judge(entry, modes, live), live, self.has_secrets),
            (None, None) if entry.rules.checks.is_empty() => Verdict::Ready(None),
            (None, None) => Verdict::Waiting("it does not exist, so its readiness checks cannot pass".into()),
        };
        let (ready, waiting) = match verdict {
            Verdict::Ready(time) => (Some(time.map_or_else(|| self.now(), meta::stamp)), String::new()),
            Verdict::Waiting(why) => (None, why),
            Verdict::Failed(why) => {
                record.iter_mut().for_each(|record| record.failed = true);
                (None, why)
            }
        };
        // Eno's objects are left alone, so there is nothing that their overrides could react to.
        let untouched = entry.left_by_eno() && record.as_ref().is_none_or(|record| record.mark.is_empty());
        ResourceState {
            reconciled: true,
            follow: ready.is_none() || !entry.rules.overrides.is_empty() && !untouched,
            synthesis: self.token(index),
            interval_millis: self.task.settings.intervals.millis(modes),
            live: record,
            ready,
            waiting,
            ..Default::default()
        }
    }

    /// The state of an entry whose object is not ours to write.
    pub fn observed(&self, index: usize, modes: &Modes, live: Option<&Value>) -> ResourceState {
        self.settled(index, modes, live, live.map(|live| observe(live, "", "")))
    }

    fn judge(&self, entry: &Entry, modes: &Modes, live: &Value) -> Verdict {
        if identity::is_crd(&entry.stored.object.kind)
            && let unready @ (Verdict::Waiting(_) | Verdict::Failed(_)) = health::established(live)
        {
            return unready;
        }
        match entry.rules.checks.as_slice() {
            [] if modes.auto_health => health::judge(live),
            checks => match readiness::judge(checks, live, self.task.composition) {
                waiting @ Verdict::Waiting(_) => health::failure(live).map_or(waiting, Verdict::Failed),
                verdict => verdict,
            },
        }
    }

    /// The state of an entry that has to wait before anything is done to it.
    pub fn postponed(&self, index: usize, why: String) -> ResourceState {
        let old = &self.entries[index].stored.state;
        ResourceState { waiting: why, live: old.live.clone(), patched: old.patched.clone(), ..Default::default() }
    }

    /// Whether an entry counts as done in spite of this fault.
    pub fn fails_open(&self, index: usize, fault: &Fault) -> bool {
        let entry = &self.entries[index];
        if fault.awaits_decision() {
            // A held recreation or Patch must not hold up the groups after it.
            return self.pruning() && !entry.stored.deleted;
        }
        entry.rules.fail_open.unwrap_or(self.task.settings.fail_open)
            && fault.cause.reason == reasons::APPLY_FAILED
            && !fault.superseded
    }

    /// What is recorded when an entry fails. What was known of its object stays known. If it fails open, its readiness
    /// checks are run on `live`.
    pub fn failure(&self, index: usize, fault: Fault, live: Option<&Value>) -> Outcome {
        let entry = &self.entries[index];
        let old = &entry.stored.state;
        let mut state =
            ResourceState { ready: self.latched(index), follow: false, waiting: String::new(), ..old.clone() };
        (state.reconciled, state.deleted) = (false, false);
        if let Some(modes) = self.static_modes(entry).ok().filter(|_| self.fails_open(index, &fault)) {
            if !self.pruning() {
                let waits = modes.deletion == rondo_manifest::policy::Deletion::Foreground;
                (state.reconciled, state.deleted) = (!waits, !waits);
            } else if entry.stored.deleted || entry.rules.checks.is_empty() {
                (state.reconciled, state.ready) = (true, state.ready.or(Some(self.now())));
            } else {
                let judged = self.observed(index, &modes, live);
                (state.reconciled, state.ready, state.waiting) = (true, judged.ready, judged.waiting);
            }
        }
        if state.reconciled && self.pruning() && !entry.stored.deleted {
            // Or each retry would stamp its readiness anew.
            state.synthesis = self.token(index);
            state.patched.clear();
        }
        state.reconciliation_error = fault.cause.message.clone();
        Outcome { fault: Some(fault), ..Outcome::of(state) }
    }
}
