//! One entry of an inventory: how far it has come, and whether it needs another look.

use rondo_api::messages::ObjectRef;
use rondo_api::{ResourceState, Time};
use rondo_manifest::marks::Ownership;
use rondo_manifest::policy::{Modes, Rules, Write};
use rondo_slices::entry::Entry;
use rondo_slices::stored::Stored;
use serde_json::Value;

use super::Inventory;
use crate::plan::eno;
use crate::plan::fault::Fault;
use crate::plan::scope::StateScope;
use crate::plan::task::Task;

/// How far an entry has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lifecycle {
    /// The object is desired, and has yet to be applied.
    Pending,
    /// The object is desired, and could not be applied.
    Failed,
    /// The object is applied, and is not ready yet.
    Applied,
    /// The object is applied and ready.
    Ready,
    /// The object is to be removed.
    Unwanted,
    /// The object's deletion has begun.
    Terminating,
    /// The object has been deleted or released.
    Gone,
}

/// An entry, with the inventory that it is in.
#[derive(Clone, Copy)]
pub struct EntryRef<'a> {
    pub inventory: &'a Inventory<'a>,
    pub index: usize,
}

impl<'a> EntryRef<'a> {
    pub fn get(self) -> &'a Entry {
        &self.inventory.entries[self.index]
    }

    pub fn stored(self) -> &'a Stored {
        &self.get().stored
    }

    pub fn rules(self) -> &'a Rules {
        &self.get().rules
    }

    pub fn state(self) -> &'a ResourceState {
        &self.stored().state
    }

    /// The object as the slice names it. A cluster-scoped custom resource has the Composition's namespace here.
    pub fn object(self) -> &'a ObjectRef {
        &self.stored().object
    }

    pub fn task(self) -> &'a Task<'a> {
        &self.inventory.task
    }

    /// The fault that the entry has met in this reconcile.
    pub fn fault(self) -> Option<&'a Fault> {
        self.inventory.faults[self.index].as_ref()
    }

    /// The entry's modes before its overrides have had their say.
    pub fn static_modes(self) -> Result<Modes, Fault> {
        self.task().static_modes(self.get())
    }

    /// The entry's manifest, after its overrides have looked at `live`.
    pub fn manifest(self, live: Option<&Value>) -> Result<Value, Fault> {
        self.task().manifest(self.get(), live)
    }

    /// Whose the entry's live object is, going by its marks and by what the slices record.
    pub fn ownership(self, object: &ObjectRef, live: &Value) -> Ownership {
        self.task().owner.ownership(live, object, self.stored().applied().as_ref())
    }

    /// Whether the entry is a tombstone, or its Composition is being deleted.
    pub fn is_unwanted(self) -> bool {
        self.stored().deleted || !self.task().is_applying()
    }

    /// Whether the entry stands for an orphaned object, which no slice names.
    pub fn is_orphaned(self) -> bool {
        self.stored().places.is_empty()
    }

    /// Whether this process acts on the entry, and not that of another part.
    pub fn is_own(self) -> bool {
        self.inventory.report.is_own(self.index)
    }

    /// Whether the gate has held the entry's deletion of data in this reconcile.
    pub fn awaits_decision(self) -> bool {
        self.fault().is_some_and(Fault::awaits_decision)
    }

    pub fn lifecycle(self) -> Lifecycle {
        let state = self.state();
        if self.is_unwanted() {
            if state.deleted {
                Lifecycle::Gone
            } else if state.reconciled {
                Lifecycle::Terminating
            } else {
                Lifecycle::Unwanted
            }
        } else if state.reconciled {
            if state.ready.is_some() { Lifecycle::Ready } else { Lifecycle::Applied }
        } else if state.reconciliation_error.is_empty() {
            Lifecycle::Pending
        } else {
            Lifecycle::Failed
        }
    }

    /// The scope that the entry's state gets when it has had its look in this synthesis.
    pub fn current_scope(self) -> StateScope<'a> {
        let task = self.task();
        if !self.rules().overrides.is_empty() {
            StateScope::SynthesisAndContext { synthesis: task.synthesis, context: task.context }
        } else if self.is_checked_in_each_synthesis() {
            StateScope::Synthesis(task.synthesis)
        } else {
            StateScope::AnySynthesis
        }
    }

    fn is_checked_in_each_synthesis(self) -> bool {
        let asks_for_it = |modes: Modes| modes.auto_health || matches!(modes.write, Write::Replace | Write::Referred);
        !self.rules().checks.is_empty()
            || self.patch().is_some()
            || !self.task().settings.migration.managers.is_empty()
            || self.static_modes().is_ok_and(asks_for_it)
    }

    /// Whether the recorded state has the scope that a look would give it now.
    pub fn has_current_scope(self) -> bool {
        StateScope::of(self.state()) == self.current_scope()
    }

    /// Whether the entry's state is about this synthesis. Eno's slices are never shared between syntheses.
    pub fn is_seen_in_this_synthesis(self) -> bool {
        self.stored().from_eno || StateScope::of(self.state()).is_about(self.task().synthesis)
    }

    /// The Patch that is aimed at the entry's object; the entry itself, if it is a Patch.
    pub fn patch(self) -> Option<Self> {
        self.inventory.naming(self.object()).find(|other| other.stored().patch)
    }

    /// Whether a later Patch has had its way with the entry's object, so that a repair would undo the Patch.
    pub fn is_overruled_by_patch(self) -> bool {
        let Some(patch) = self.patch().filter(|patch| patch.index != self.index) else { return false };
        let has_run = patch.is_seen_in_this_synthesis() && (patch.state().reconciled || !patch.stored().from_eno);
        has_run && patch.rules().group.number >= self.rules().group.number
    }

    /// Whether the entry's reconcile interval has come round.
    pub fn is_due(self) -> bool {
        self.task().is_due(self.get())
    }

    /// Whether the watcher has seen the entry's object change, or cannot tell.
    pub fn is_hinted(self) -> bool {
        self.task().hints.all || self.inventory.recheck.contains(&self.index)
    }

    /// Whether something calls for a look at the live object.
    pub fn needs_a_look(self) -> bool {
        let state = self.state();
        self.is_hinted()
            || self.is_due()
            || !state.reconciliation_error.is_empty()
            || matches!(StateScope::of(state), StateScope::ChangedWhileHeld(_))
            || !self.has_current_scope() && (!self.get().is_left_by_eno() || eno::follows_composition(self.get()))
    }

    /// When the entry became ready, if that still counts: readiness lasts until the next synthesis.
    pub fn ready_since(self) -> Option<Time> {
        if self.is_seen_in_this_synthesis() || self.current_scope() == StateScope::AnySynthesis {
            self.state().ready.clone()
        } else {
            None
        }
    }

    /// Whether this reconcile has found the entry's object to be ready.
    pub fn has_just_become_ready(self) -> bool {
        self.inventory.newly_ready.contains(&self.index)
    }

    /// When the entry became ready in any synthesis, or else the present time.
    pub fn ready_or_now(self) -> Time {
        self.state().ready.clone().unwrap_or_else(|| self.task().now())
    }

    /// Why a custom resource has to wait for its CRD, if it has to.
    pub fn awaits_definition(self) -> Option<String> {
        if self.task().dry_run {
            return None;
        }
        let crd = self.inventory.entry(self.inventory.index.definition(self.object())?);
        crd.state().ready.is_none().then(|| format!("it waits for CustomResourceDefinition {}", crd.object().name))
    }
}
