//! Brings one wanted object to what its manifest says.

use rondo_api::messages::ObjectRef;
use rondo_api::{Live, Prior, ResourceState};
use rondo_plan::desired::{self, Desired};
use rondo_plan::entry::Entry;
use rondo_plan::identity::{self, describe, text};
use rondo_plan::marks::{self, Ownership};
use rondo_plan::output::same_but_for_namespace;
use rondo_plan::policy::{Drift, Modes, Write};
use rondo_plan::update::{self, Purpose, Situation, Step, observe};
use rondo_plan::{compare, fields, overrides};
use serde_json::Value;

use super::Pass;
use super::outcome::{Action, Drifted, Fault, Outcome};
use super::write::Place;

/// How often a write is tried again on a fresh read when the object has changed in between.
pub(super) const TRIES: usize = 5;

/// A wanted object, with everything worked out that a write needs.
pub(super) struct Wish<'a> {
    pub index: usize,
    pub entry: &'a Entry,
    pub place: &'a Place,
    pub modes: Modes,
    pub desired: Desired,
    pub record: Option<Prior>,
}

impl Wish<'_> {
    /// How the object was left when this very content was applied, if it was.
    fn applied(&self) -> Option<&Live> {
        let record = self.record.as_ref()?;
        // With overrides the mark tells; the manifest alone does not.
        let same = record.unchanged || !self.entry.rules.overrides.is_empty() || self.entry.stored.state.live.is_some();
        record.live.as_ref().filter(|live| same && live.mark == self.desired.mark)
    }
}

impl Pass<'_> {
    pub(super) async fn converge(&self, index: usize) -> Result<Option<Outcome>, Fault> {
        let entry = &self.entries[index];
        let (state, look) = (&entry.stored.state, self.wants_a_look(index));
        let waits = state.follow && state.ready.is_none();
        if !look
            && (entry.left_by_eno() && (state.ready.is_some() || waits)
                || state.reconciled && !entry.rules.overrides.is_empty())
        {
            return Ok(None);
        }
        let modes = self.static_modes(entry)?;
        if !look && modes.write == Write::Disabled && state.deleted {
            return Ok(None);
        }
        if let Some(why) = self.awaits_definition(entry).filter(|_| modes.write != Write::Disabled) {
            return Ok(Some(Outcome::of(self.postponed(index, why))));
        }
        let Some(place) = self.place(&entry.stored.object).await? else { return self.unserved(index).map(Some) };
        if let Some(twin) =
            self.index.naming(&place.object).find(|other| *other < index && self.entries[*other].wanted())
        {
            return self.duplicate(index, twin).map(Some);
        }

        let mut live = None;
        let mut unread = entry.rules.overrides.is_empty() && !modes.hands_off() && !entry.left_by_eno();
        for tries in 1.. {
            if !unread {
                live = self.read(&place).await?;
            }
            let manifest = self.manifest(entry, live.as_ref())?;
            let wish = self.wish(index, &place, manifest)?;
            if unread
                && !look
                && let Some(outcome) = self.skip(&wish)
            {
                return Ok(Some(outcome));
            }
            // An object that we have no record of is created without a read; a conflict says that it exists.
            if unread && (wish.record.is_some() || state.live.is_some()) {
                live = self.read(&place).await?;
            }
            let result = self.settle(&wish, live.as_ref()).await;
            match result {
                Err(fault) if fault.conflict() && tries < TRIES => unread = false,
                Err(fault) => return self.explain(&wish, fault).map(Some),
                Ok(outcome) => {
                    return Ok(Some(Outcome { owner_reference: wish.desired.has_owner_reference(), ..outcome }));
                }
            }
        }
        Ok(None)
    }

    /// An entry's manifest, after its overrides have looked at `live`.
    pub(super) fn manifest(&self, entry: &Entry, live: Option<&Value>) -> Result<Value, Fault> {
        let mut manifest = serde_json::from_str(&entry.stored.content.as_ref()?.text)
            .map_err(|_| Fault::stalled("its manifest is nested too deeply"))?;
        overrides::apply(&entry.rules.overrides, &mut manifest, live, self.task.composition, &self.task.owner.manager);
        Ok(manifest)
    }

    fn wish<'a>(&'a self, index: usize, place: &'a Place, manifest: Value) -> Result<Wish<'a>, Fault> {
        let (entry, task) = (&self.entries[index], &self.task);
        let modes = Modes::parse(&manifest, task.composition)?;
        if task.settings.no_cluster_scoped && !place.resource.namespaced && !modes.hands_off() {
            return Err(Fault::stalled("it is cluster-scoped, which --no-cluster-scoped forbids"));
        }
        let key = entry.stored.content.as_ref()?.sealed.then_some(&task.hash_key);
        let content = desired::clean(manifest, &place.object);
        let desired = Desired::new(content, &place.object, &modes, task.owner, &entry.stored.since, key);
        Ok(Wish { index, entry, place, modes, desired, record: entry.stored.applied() })
    }

    /// The outcome for an object that needs no request, because the record shows that it is as it should be.
    fn skip(&self, wish: &Wish) -> Option<Outcome> {
        let old = &wish.entry.stored.state;
        let applied = wish.applied().filter(|applied| !applied.drifted || self.drift(wish) != Drift::Correct)?;
        let state = match old.reconciled {
            true => ResourceState { interval_millis: self.task.settings.intervals.millis(&wish.modes), ..old.clone() },
            // It was held back with a hint, or it is a CRD that may not have been established yet.
            false if old.live.is_some() || identity::is_crd(&wish.place.object.kind) => return None,
            false => self.settled(wish.index, &wish.modes, None, Some(applied.clone())),
        };
        let outcome = Outcome { owner_reference: wish.desired.has_owner_reference(), ..Outcome::of(state) };
        Some(outcome.with(Action::Unchanged, &wish.place.object, Vec::new()))
    }

    fn drift(&self, wish: &Wish) -> Drift {
        // Once a later Patch has had its way with an object, repairing it would undo the Patch.
        let after = |patch: &usize| self.entries[*patch].rules.group.number >= wish.entry.rules.group.number;
        match self.patched(wish.index).filter(after).is_some_and(|patch| self.seen_in_this_synthesis(patch)) {
            true => Drift::Ignore,
            false => wish.modes.drift.unwrap_or(self.task.settings.drift),
        }
    }

    fn situation<'a>(&self, wish: &'a Wish) -> Situation<'a> {
        let (drift, patched) = (self.drift(wish), self.patched(wish.index).is_some());
        Situation {
            write: wish.modes.write,
            drift,
            mark: &wish.desired.mark,
            applied: wish.applied(),
            due: self.due(wish.entry) && !(patched && drift == Drift::Ignore),
            renew: (wish.modes.write == Write::Replace || patched) && !self.seen_in_this_synthesis(wish.index),
        }
    }

    async fn settle(&self, wish: &Wish<'_>, live: Option<&Value>) -> Result<Outcome, Fault> {
        let (owner, object) = (self.task.owner, &wish.place.object);
        if wish.modes.hands_off() {
            return self.leave_alone(wish, live).await;
        }
        if wish.entry.left_by_eno() && !self.due(wish.entry) {
            return Ok(Outcome::of(self.observed(wish.index, &wish.modes, live)));
        }
        let Some(live) = live else { return self.absent(wish).await };
        let ownership = owner.judge(live, object, wish.record.as_ref());
        if let Ownership::Other(other) = &ownership
            && let Some(outcome) = self.share(wish, live, other.as_ref()).await?
        {
            return Ok(outcome);
        }
        if wish.entry.left_by_eno() && self.as_eno_left_it(wish, live).await? {
            return Ok(Outcome::of(wish.entry.stored.state.clone()));
        }
        let adopted = identity::is_container(&object.kind) && owner.adopted(live, &ownership);
        let step = update::step(self.situation(wish), live, ownership == Ownership::Marked, &owner.manager);
        let (after, purpose) = match step {
            Step::Keep => return Ok(self.done(wish, live).with(Action::Unchanged, object, Vec::new())),
            Step::Tolerate => return Ok(self.tolerated(wish, Some(live), String::new())),
            Step::Mark => (self.mark(wish, live, adopted).await?, Purpose::Change),
            Step::Write(purpose) | Step::Compare(purpose) => {
                let compared = match step {
                    Step::Compare(_) => self.compare(wish, live, adopted, purpose).await?,
                    _ => None,
                };
                if let Some(outcome) = compared {
                    return Ok(outcome);
                }
                match self.update(wish, live, adopted).await {
                    Err(fault) if fault.rejection.as_ref().is_some_and(|rejection| rejection.immutable()) => {
                        return self.recreate(wish, live, &ownership, fault).await;
                    }
                    after => (after?, purpose),
                }
            }
        };
        let changed = changed_fields(live, &after);
        let rewritten = text(&after, "/metadata/resourceVersion") != text(live, "/metadata/resourceVersion");
        let action = match ownership {
            Ownership::Free | Ownership::Other(_) => Action::Adopted,
            _ if changed.is_empty() => Action::Unchanged,
            _ => Action::Updated,
        };
        let drifted = (purpose == Purpose::Repair && rewritten)
            .then(|| self.drifted(object, &after, blame(live, &after, &owner.manager), "repaired"));
        Ok(Outcome { drifted, ..self.done(wish, &after) }.with(action, object, changed))
    }

    /// Dry-runs the write. `None` means that it has to be made.
    async fn compare(
        &self,
        wish: &Wish<'_>,
        live: &Value,
        adopted: bool,
        purpose: Purpose,
    ) -> Result<Option<Outcome>, Fault> {
        let manager = &self.task.owner.manager;
        let after = match self.preview(wish, live, wish.desired.marked(self.task.owner, adopted)).await {
            Err(fault) if purpose != Purpose::Report && !fault.conflict() => return Ok(None),
            after => after?,
        };
        let fingerprint = |object: &Value| fields::fingerprint(marks::managed_fields(object), manager);
        // A field that we no longer hold could change unseen, even if it has our value now.
        let holds_all = purpose == Purpose::Report || fingerprint(live) == fingerprint(&after);
        Ok(match purpose {
            _ if holds_all && compare::changed_paths(live, &after).is_empty() => {
                Some(self.done(wish, live).with(Action::Unchanged, &wish.place.object, Vec::new()))
            }
            Purpose::Report => Some(self.tolerated(wish, Some(live), blame(live, &after, manager))),
            Purpose::Change | Purpose::Repair => None,
        })
    }

    /// Whether a full comparison finds an object of Eno's in order, so that it need not be marked yet.
    async fn as_eno_left_it(&self, wish: &Wish<'_>, live: &Value) -> Result<bool, Fault> {
        if wish.modes.write == Write::CreateOnly {
            return Ok(true);
        }
        Ok(changed_fields(live, &self.preview(wish, live, wish.desired.content.clone()).await?).is_empty())
    }

    async fn absent(&self, wish: &Wish<'_>) -> Result<Outcome, Fault> {
        let (object, situation) = (&wish.place.object, self.situation(wish));
        let ran = wish.applied().is_some() || wish.record.as_ref().is_some_and(|record| record.unchanged);
        if ran && update::expires(&wish.desired.content) {
            let last = wish.record.clone().and_then(|record| record.live).unwrap_or_default();
            let record = Live { mark: wish.desired.mark.clone(), gone: true, ..last };
            let state = self.settled(wish.index, &wish.modes, None, Some(record));
            let ready = state.ready.clone().or(Some(self.now()));
            return Ok(Outcome::of(ResourceState { ready, waiting: String::new(), follow: false, ..state }));
        }
        let purpose = update::absent(situation);
        if purpose == Purpose::Report {
            return Ok(self.tolerated(
                wish,
                None,
                if situation.drift == Drift::Report { "was deleted".into() } else { String::new() },
            ));
        }
        let created = self.create(wish).await?;
        let expected = self.patched(wish.index).is_some();
        let drifted = (purpose == Purpose::Repair && !expected)
            .then(|| self.drifted(object, &created, "was deleted".into(), "created again"));
        Ok(Outcome { drifted, ..self.done(wish, &created) }.with(Action::Created, object, Vec::new()))
    }

    /// The outcome for an object that is ours and as it should be.
    pub(super) fn done(&self, wish: &Wish, live: &Value) -> Outcome {
        Outcome::of(self.settled(
            wish.index,
            &wish.modes,
            Some(live),
            Some(observe(live, &wish.desired.mark, &self.task.owner.manager)),
        ))
    }

    /// The outcome for drift that stays. It is reported, once, if there is something to `say`.
    fn tolerated(&self, wish: &Wish, live: Option<&Value>, say: String) -> Outcome {
        let applied = wish.applied().cloned().unwrap_or_default();
        // Somebody else's object of the same name must not go on record as ours.
        let record = match live.filter(|live| text(live, "/metadata/uid") == applied.uid) {
            Some(live) => Live { drifted: true, ..observe(live, &wish.desired.mark, &self.task.owner.manager) },
            None => Live { drifted: true, gone: true, ..applied },
        };
        let mut state = self.settled(wish.index, &wish.modes, live, Some(record));
        let mut drifted = None;
        if !say.is_empty() {
            let notice = self.drifted(&wish.place.object, live.unwrap_or(&Value::Null), say, "left as it is");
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

    fn drifted(&self, object: &ObjectRef, live: &Value, what: String, remedy: &str) -> Drifted {
        Drifted {
            object: object.clone(),
            uid: text(live, "/metadata/uid").into(),
            message: format!("{} {what}; {remedy}", describe(object)),
        }
    }

    /// A disabled or referred object: never written, except to take back what we had put on it.
    async fn leave_alone(&self, wish: &Wish<'_>, live: Option<&Value>) -> Result<Outcome, Fault> {
        let released = match live {
            Some(live) => self.let_go(wish.place, live, wish.record.as_ref()).await?,
            None => false,
        };
        let state = match (wish.modes.write, live) {
            (Write::Referred, None) => {
                let state = self.postponed(wish.index, "it is referred to, and does not exist".into());
                ResourceState { follow: true, live: None, synthesis: self.token(wish.index), ..state }
            }
            (write, _) => {
                ResourceState { deleted: write == Write::Disabled, ..self.observed(wish.index, &wish.modes, live) }
            }
        };
        Ok(if released {
            Outcome::of(state).with(Action::Released, &wish.place.object, Vec::new())
        } else {
            Outcome::of(state)
        })
    }

    /// Why a custom resource has to wait for its CRD, if it has to.
    pub(super) fn awaits_definition(&self, entry: &Entry) -> Option<String> {
        let crd = &self.entries[self.index.definition(&entry.stored.object).filter(|_| !self.task.dry_run)?].stored;
        crd.state.ready.is_none().then(|| format!("it waits for CustomResourceDefinition {}", crd.object.name))
    }

    fn unserved(&self, index: usize) -> Result<Outcome, Fault> {
        let entry = &self.entries[index];
        let (object, modes) =
            (&entry.stored.object, Modes::parse(&self.manifest(entry, None)?, self.task.composition)?);
        let defined_here = self.index.definition(object).map(|crd| &self.entries[crd].stored.head);
        let message = format!("the cluster has no kind {} in {}", object.kind.kind, object.kind.api_version);
        match defined_here {
            _ if modes.write == Write::Disabled => {
                Ok(Outcome::of(ResourceState { deleted: true, ..self.observed(index, &modes, None) }))
            }
            Some(crd) if self.task.dry_run => {
                let namespace =
                    if crd["spec"]["scope"] == "Cluster" { String::new() } else { object.namespace.clone() };
                Ok(Outcome::default().with(Action::Created, &ObjectRef { namespace, ..object.clone() }, Vec::new()))
            }
            // Discovery trails the CRD's own status by a moment.
            Some(_) => Err(Fault::passing(message)),
            None => Err(Fault::stalled(message)),
        }
    }

    /// A cluster-scoped object that the output has twice, under different namespaces.
    fn duplicate(&self, index: usize, twin: usize) -> Result<Outcome, Fault> {
        let manifest = |index: usize| self.manifest(&self.entries[index], None);
        if !same_but_for_namespace(&manifest(index)?, &manifest(twin)?) {
            return Err(Fault::stalled("it is cluster-scoped and is in the output twice, with different content"));
        }
        let ready = self.entries[index].stored.state.ready.clone().or(Some(self.now()));
        Ok(Outcome::of(ResourceState { reconciled: true, ready, ..Default::default() }))
    }

    /// Adds what this synthesis knows about a missing namespace to the server's complaint.
    fn explain(&self, wish: &Wish, fault: Fault) -> Result<Outcome, Fault> {
        let Some(missing) = fault.rejection.as_ref().and_then(|rejection| rejection.missing_namespace()) else {
            return Err(fault);
        };
        let namespace = identity::object(&identity::kind("v1", "Namespace"), &identity::Key::new("", missing));
        let wanted = self.index.naming(&namespace).map(|index| &self.entries[index]).find(|entry| entry.wanted());
        match wanted.map(|entry| (wish.entry.rules.group.number, entry.rules.group.number)) {
            Some((own, later)) if later > own => Err(Fault::stalled(format!(
                "it is in readiness group {own}, so it cannot wait for Namespace {missing} in group {later}"
            ))),
            Some(_) if self.task.dry_run => {
                Ok(Outcome::default().with(Action::Created, &wish.place.object, Vec::new()))
            }
            _ => Err(fault),
        }
    }
}

/// The fields in which two states of an object differ, marks apart.
pub(super) fn changed_fields(before: &Value, after: &Value) -> Vec<String> {
    compare::changed_paths(&desired::unmarked(before.clone()), &desired::unmarked(after.clone()))
}

/// Who had changed what, judging by what our write undid.
fn blame(before: &Value, after: &Value, manager: &str) -> String {
    let fields = rondo_plan::summary::first_few(compare::changed_paths(before, after)).replace("; ", ", ");
    let culprits = fields::losers(marks::managed_fields(before), marks::managed_fields(after), manager);
    // The server keeps no record of who removed a field.
    let by = if culprits.is_empty() { String::new() } else { format!(" by {}", culprits.join(" and ")) };
    if fields.is_empty() { format!("had fields taken over{by}") } else { format!("was changed{by} ({fields})") }
}
