//! Works out what a wanted object should be, and whether that takes any request.

use rondo_api::messages::ObjectRef;
use rondo_api::{Live, Prior, ResourceState};
use rondo_manifest::desired::{self, Desired};
use rondo_manifest::overrides;
use rondo_manifest::policy::{Drift, Modes, Write};
use rondo_objects::{identity, kinds};
use rondo_slices::entry::Entry;
use rondo_slices::output::same_but_for_namespace;
use serde_json::Value;

use super::{Action, Fault, ObjectState, Outcome, Pass};
use crate::order;

/// What it takes to see a wanted entry through.
#[derive(Debug, PartialEq, Eq)]
pub enum Need {
    /// Nothing; its state stays.
    Nothing,
    /// It has to wait, for this reason.
    Wait(String),
    /// Its manifest, which may show that the record of the last write still holds.
    Manifest,
    /// Its live object, without which not even the manifest is known.
    Read,
}

/// A wanted object, with everything worked out that a write needs.
pub struct Wish<'a> {
    /// The index of its entry.
    pub index: usize,
    /// The entry whose manifest is wanted.
    pub entry: &'a Entry,
    /// The object, without a namespace if it has none.
    pub object: &'a ObjectRef,
    /// Its modes, after its overrides.
    pub modes: Modes,
    /// Its content and marks.
    pub desired: Desired,
    /// What is known of its last write.
    pub record: Option<Prior>,
    /// Whether it is the last applied manifest of an object whose update waits.
    pub held: bool,
}

impl Wish<'_> {
    /// How the object was left when this very content was applied, if it was.
    pub fn applied(&self) -> Option<&Live> {
        let record = self.record.as_ref()?;
        // With overrides the mark tells; the manifest alone does not.
        let same = record.unchanged || !self.entry.rules.overrides.is_empty() || self.entry.stored.state.live.is_some();
        record.live.as_ref().filter(|live| same && live.mark == self.desired.mark && !live.awaited)
    }
}

impl Pass<'_> {
    /// What it takes to see a wanted entry through, going by its state alone.
    pub fn need(&self, index: usize) -> Result<Need, Fault> {
        let entry = &self.entries[index];
        let (state, look) = (&entry.stored.state, self.wants_a_look(index));
        let waits = state.follow && state.ready.is_none();
        let unchanged = entry.left_by_eno() && (state.ready.is_some() || waits)
            || state.reconciled && !entry.rules.overrides.is_empty();
        if entry.stored.from_eno && self.state(index) == ObjectState::Ready && self.overruled(index)
            || !look && unchanged
        {
            return Ok(Need::Nothing);
        }
        let modes = self.static_modes(entry)?;
        Ok(match self.awaits_definition(entry) {
            _ if !look && modes.write == Write::Disabled && state.deleted && state.reconciled => Need::Nothing,
            Some(why) if modes.write != Write::Disabled => Need::Wait(why),
            _ if !entry.rules.overrides.is_empty() || modes.hands_off() || entry.left_by_eno() => Need::Read,
            _ => Need::Manifest,
        })
    }

    /// An entry's manifest, after its overrides have looked at `live`.
    pub fn manifest(&self, entry: &Entry, live: Option<&Value>) -> Result<Value, Fault> {
        let mut manifest = serde_json::from_str(&entry.stored.content.as_ref()?.text)
            .map_err(|_| Fault::stalled("its manifest is nested too deeply"))?;
        overrides::apply(&entry.rules.overrides, &mut manifest, live, self.task.composition, &self.task.owner.manager)
            .map_err(|error| Fault::stalled(error.to_string()))?;
        Ok(manifest)
    }

    /// The wish for the object of the entry at `index`, by that entry's manifest or by an earlier one.
    pub fn wish_of<'a>(
        &self,
        index: usize,
        entry: &'a Entry,
        object: &'a ObjectRef,
        live: Option<&Value>,
    ) -> Result<Wish<'a>, Fault> {
        self.wish_from(index, entry, object, self.manifest(entry, live)?)
    }

    /// The same by a manifest that its overrides have seen already.
    pub fn wish_from<'a>(
        &self,
        index: usize,
        entry: &'a Entry,
        object: &'a ObjectRef,
        manifest: Value,
    ) -> Result<Wish<'a>, Fault> {
        let (task, held) = (&self.task, !std::ptr::eq(entry, &self.entries[index]));
        let modes = Modes::parse(&manifest, task.composition)?;
        if !modes.hands_off() {
            self.check_scope(object)?;
        }
        let key = entry.stored.content.as_ref()?.sealed.then_some(&task.hash_key);
        let content = desired::clean(manifest, object);
        let desired = Desired::new(content, object, &modes, task.owner, &entry.stored.since, key);
        Ok(Wish { index, entry, object, modes, desired, record: entry.stored.applied(), held })
    }

    /// Refuses a cluster-scoped object where those are forbidden.
    pub fn check_scope(&self, object: &ObjectRef) -> Result<(), Fault> {
        match self.task.settings.no_cluster_scoped && object.namespace.is_empty() {
            true => Err(Fault::stalled("it is cluster-scoped, which --no-cluster-scoped forbids")),
            false => Ok(()),
        }
    }

    /// The outcome for an object that needs no request, because the record shows that it is as it should be.
    pub fn skip(&self, wish: &Wish) -> Option<Outcome> {
        let old = &wish.entry.stored.state;
        let applied = wish.applied().filter(|applied| !applied.drifted || self.drift(wish) != Drift::Correct);
        let applied = applied.filter(|_| !self.wants_a_look(wish.index))?;
        let state = match old.reconciled {
            true => ResourceState { interval_millis: self.task.settings.intervals.millis(&wish.modes), ..old.clone() },
            // It was looked at while it was held back, or it is a CRD that may not have been established yet.
            false if old.live.is_some() || applied.failed || identity::is_crd(&wish.object.kind) => return None,
            false => self.settled(wish.index, &wish.modes, None, Some(applied.clone())),
        };
        let outcome = Outcome { owner_reference: wish.desired.has_owner_reference(), ..Outcome::of(state) };
        Some(outcome.with(Action::Unchanged, wish.object, Vec::new()))
    }

    /// Whether an object is read before it is written. Only one that there is no record of is created without a read.
    pub fn reads_first(&self, wish: &Wish) -> bool {
        let state = &wish.entry.stored.state;
        wish.record.is_some()
            || state.live.is_some()
            || !state.reconciliation_error.is_empty()
            || self.would_lock_out(wish.entry).is_some()
    }

    /// Why a custom resource has to wait for its CRD, if it has to.
    pub fn awaits_definition(&self, entry: &Entry) -> Option<String> {
        let crd = &self.entries[self.index.definition(&entry.stored.object).filter(|_| !self.task.dry_run)?].stored;
        crd.state.ready.is_none().then(|| format!("it waits for CustomResourceDefinition {}", crd.object.name))
    }

    /// The object that a webhook or policy binding has to wait for before it is created, if there is one.
    pub fn would_lock_out(&self, entry: &Entry) -> Option<&Entry> {
        let waits = kinds::intercepts(&entry.stored.object.kind) && !self.task.dry_run;
        waits.then(|| order::precedes_interceptor(&self.entries, entry))?
    }

    /// The outcome for an entry whose kind the cluster does not have.
    pub fn unserved(&self, index: usize) -> Result<Outcome, Fault> {
        let entry = &self.entries[index];
        let (object, modes) =
            (&entry.stored.object, Modes::parse(&self.manifest(entry, None)?, self.task.composition)?);
        let defines = |crd: &&Value| identity::defined_by(crd) == (identity::group(&object.kind), &object.kind.kind);
        let defined_here = self.index.definition(object).map(|crd| self.entries[crd].stored.head.get());
        let defined_here = defined_here.as_deref().or_else(|| self.task.promised.iter().find(defines));
        let message = format!("the cluster has no kind {} in {}", object.kind.kind, object.kind.api_version);
        match defined_here {
            _ if modes.write == Write::Disabled => {
                Ok(Outcome::of(ResourceState { deleted: true, ..self.observed(index, &modes, None) }))
            }
            Some(crd) if self.task.dry_run => {
                let namespace =
                    if crd["spec"]["scope"] == "Cluster" { String::new() } else { object.namespace.clone() };
                let object = ObjectRef { namespace, ..object.clone() };
                Ok(self.created(Outcome::default(), &object, &desired::clean(self.manifest(entry, None)?, &object)))
            }
            // Discovery trails the CRD's own status by a moment.
            Some(_) => Err(Fault::passing(message)),
            None => Err(Fault::stalled(message)),
        }
    }

    /// A cluster-scoped object that the output has twice, under different namespaces.
    pub fn duplicate(&self, index: usize, twin: usize) -> Result<Outcome, Fault> {
        let manifest = |index: usize| self.manifest(&self.entries[index], None);
        if !same_but_for_namespace(&manifest(index)?, &manifest(twin)?) {
            return Err(Fault::stalled("it is cluster-scoped and is in the output twice, with different content"));
        }
        let ready = self.entries[index].stored.state.ready.clone().or(Some(self.now()));
        Ok(Outcome::of(ResourceState { reconciled: true, ready, ..Default::default() }))
    }

    /// Adds what this synthesis knows about a missing namespace to the server's complaint.
    pub fn explain(&self, wish: &Wish, fault: Fault) -> Result<Outcome, Fault> {
        let Some(missing) = fault.rejection.as_ref().and_then(|rejection| rejection.missing_namespace()) else {
            return Err(fault);
        };
        let namespace = identity::namespace(missing);
        let wanted = self.index.naming(&namespace).map(|index| &self.entries[index]).find(|entry| entry.wanted());
        let promised = self.task.promised.iter().any(|manifest| identity::subject(manifest, "") == namespace);
        match wanted.map(|entry| (wish.entry.rules.group.number, entry.rules.group.number)) {
            Some((own, later)) if later > own && !promised => {
                Err(Fault::stalled(order::cannot_wait(own, missing, later)))
            }
            groups if self.task.dry_run && (promised || groups.is_some()) => {
                Ok(self.created(Outcome::default(), wish.object, &wish.desired.content))
            }
            _ => Err(fault),
        }
    }
}
