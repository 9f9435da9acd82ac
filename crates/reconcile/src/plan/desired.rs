//! What a desired object should be, with everything worked out that a write needs.

use rondo_api::messages::ObjectRef;
use rondo_api::{Live, Prior, keys};
use rondo_manifest::desired::{self, Desired};
use rondo_manifest::marks::{self, Ownership};
use rondo_manifest::policy::{Drift, Modes, Write};
use rondo_manifest::update::{Situation, WriteExtent};
use rondo_manifest::{overrides, placeholders};
use rondo_objects::{kinds, stateful_set};
use rondo_slices::entry::Entry;
use rondo_slices::history::{self, History};
use serde_json::{Value, json};

use super::fault::Fault;
use super::inventory::EntryRef;
use super::task::Task;
use crate::gate::{self, DeletionRequest, Purpose};
use crate::order;

/// Which of an entry's manifests is desired.
#[derive(Clone, Copy)]
pub enum Version<'a> {
    /// The manifest of this synthesis.
    Current,
    /// The manifest that was last applied, while the update to the current one waits.
    LastApplied(&'a Entry),
}

/// An object that should exist.
pub struct DesiredObject<'a> {
    pub entry: EntryRef<'a>,
    pub version: Version<'a>,
    /// The object, without a namespace if it has none.
    pub object: &'a ObjectRef,
    /// The modes after the overrides.
    pub modes: Modes,
    /// The content and the marks.
    pub manifest: Desired,
    /// What is known of the object's last write.
    pub record: Option<Prior>,
}

impl<'a> Version<'a> {
    fn of(self, entry: EntryRef<'a>) -> &'a Entry {
        match self {
            Self::Current => entry.get(),
            Self::LastApplied(earlier) => earlier,
        }
    }
}

impl<'a> DesiredObject<'a> {
    /// The object that an entry desires, after its overrides have looked at `live`.
    pub fn new(
        entry: EntryRef<'a>,
        version: Version<'a>,
        object: &'a ObjectRef,
        live: Option<&Value>,
    ) -> Result<Self, Fault> {
        Self::from_manifest(entry, version, object, entry.task().manifest(version.of(entry), live)?)
    }

    fn from_manifest(
        entry: EntryRef<'a>,
        version: Version<'a>,
        object: &'a ObjectRef,
        manifest: Value,
    ) -> Result<Self, Fault> {
        let task = entry.task();
        let source = version.of(entry);
        let modes = Modes::parse(&manifest, task.composition)?;
        if !modes.hands_off() {
            task.check_scope(object)?;
        }
        let hash_key = task.hash_key_for(source)?;
        let content = desired::clean(manifest, object);
        let manifest = Desired::new(content, object, &modes, task.owner, &source.stored.since, hash_key);
        Ok(Self { entry, version, object, modes, manifest, record: source.stored.applied() })
    }

    /// This StatefulSet, but with the replicas and ordinals of `before`.
    pub fn with_pods_of(&self, before: &Value, live: Option<&Value>) -> Result<Self, Fault> {
        let mut manifest = self.task().manifest(self.source(), live)?;
        stateful_set::keep_pods(&mut manifest, before);
        Self::from_manifest(self.entry, self.version, self.object, manifest)
    }

    pub fn task(&self) -> &'a Task<'a> {
        self.entry.task()
    }

    /// The entry that holds the desired version of the manifest.
    pub fn source(&self) -> &'a Entry {
        self.version.of(self.entry)
    }

    /// Whether the object is only kept as it was, because its update waits.
    pub fn is_held_back(&self) -> bool {
        matches!(self.version, Version::LastApplied(_))
    }

    /// Whether the object is written by server-side apply.
    pub fn is_server_side(&self) -> bool {
        self.modes.write == Write::Apply && !self.task().settings.disable_ssa
    }

    /// How the object was left when this very content was applied, if it was.
    pub fn applied(&self) -> Option<&Live> {
        let record = self.record.as_ref()?;
        let source = self.source();
        // With overrides the mark tells; the manifest alone does not.
        let may_be_same = record.unchanged || !source.rules.overrides.is_empty() || source.stored.state.live.is_some();
        record.live.as_ref().filter(|live| may_be_same && live.mark == self.manifest.mark && !live.awaited)
    }

    pub fn drift_mode(&self) -> Drift {
        if self.entry.is_overruled_by_patch() {
            return Drift::Ignore;
        }
        self.modes.drift.unwrap_or(self.task().settings.drift)
    }

    /// Whether the watcher has said that the object is being fought over, and is not to be repaired yet.
    pub fn is_repair_delayed(&self) -> bool {
        let index = &self.entry.inventory.index;
        self.task().hints.delayed.iter().any(|object| index.naming(object).any(|named| named == self.entry.index))
    }

    /// What decides whether the object is written, apart from the live object.
    pub fn situation(&self) -> Situation<'_> {
        let drift = self.drift_mode();
        let is_patched = self.entry.patch().is_some();
        let is_written_in_each_synthesis = self.modes.write == Write::Replace || is_patched;
        Situation {
            write: self.modes.write,
            drift,
            mark: &self.manifest.mark,
            applied: self.applied(),
            due: self.task().is_due(self.source()) && !(is_patched && drift == Drift::Ignore),
            renew: is_written_in_each_synthesis && !self.is_held_back() && !self.entry.is_seen_in_this_synthesis(),
            doubtful: self.is_repair_delayed() || placeholders::any(&self.manifest.content),
        }
    }

    /// The entry that a webhook or policy binding has to wait for before it is created, if there is one.
    pub fn would_lock_out(&self) -> Option<&'a Entry> {
        if self.task().dry_run || !kinds::intercepts(&self.source().stored.object.kind) {
            return None;
        }
        order::precedes_interceptor(&self.entry.inventory.entries, self.source())
    }

    /// Whether the object is read before it is written. Only one that there is no record of is created without a read.
    pub fn is_read_first(&self) -> bool {
        let state = &self.source().stored.state;
        self.record.is_some()
            || state.live.is_some()
            || !state.reconciliation_error.is_empty()
            || self.would_lock_out().is_some()
    }

    /// What a new object is created from.
    pub fn first_body(&self) -> Value {
        let owner = self.task().owner;
        let mut body = self.manifest.marked(owner, false);
        placeholders::defer_to_controllers(&mut body, &Value::Null, &owner.manager, WriteExtent::Fields);
        body
    }

    /// What is written over an existing object.
    pub fn body_over(&self, live: &Value, ownership: &Ownership) -> Value {
        let owner = self.task().owner;
        let mut body = self.manifest.marked(owner, owner.adopted(live, self.object, ownership));
        // An object that an upgrade has not changed keeps its earlier revision, which must not count as drift.
        if owner.is_chart() && marks::has_same_hash(live, &body) {
            let revision = &live["metadata"]["annotations"][keys::RELEASE_REVISION];
            json_patch::merge(&mut body, &json!({"metadata": {"annotations": {keys::RELEASE_REVISION: revision}}}));
        }
        body
    }

    /// The request to delete the live object, so that an immutable field can change.
    pub fn request_to_recreate<'r>(&'r self, live: &'r Value, ownership: &Ownership) -> DeletionRequest<'r> {
        let task = self.task();
        let origin = task.owner.origin(live, self.object, ownership);
        DeletionRequest {
            protected: !self.modes.prune || marks::protected(live),
            disposable: gate::is_disposable(&self.manifest.content),
            ..DeletionRequest::new(Purpose::Recreate, self.object, live, origin, task.approvals)
        }
    }

    /// Whether fields that the previous manifest set may still have to be removed. They are gone already if this
    /// synthesis has been applied, and a field that is back since is somebody else's.
    pub fn needs_previous_manifest(&self) -> bool {
        let source = self.source();
        let state = &source.stored.state;
        let was_written = state.live.as_ref().is_some_and(|live| !live.mark.is_empty());
        let is_applied = was_written && (state.reconciled || self.recorded_mark() == self.manifest.mark);
        !(self.is_held_back() || source.is_left_by_eno() || is_applied)
    }

    /// What was desired before, under the present overrides.
    pub fn previous_manifest(&self, history: &History, live: &Value) -> Option<Value> {
        let task = self.task();
        let source = self.source();
        let versions = history.of(&source.stored.object);
        let version =
            history::with_mark(&versions, self.recorded_mark(), &task.hash_key).or(versions.first().copied())?;

        let mut manifest = serde_json::from_str(&version.content.as_ref().ok()?.text).ok()?;
        overrides::apply(&source.rules.overrides, &mut manifest, Some(live), task.composition, &task.owner.manager)
            .ok()?;
        Some(placeholders::without(desired::clean(manifest, self.object)))
    }

    fn recorded_mark(&self) -> &str {
        self.record.as_ref().map_or("", history::recorded_mark)
    }
}
