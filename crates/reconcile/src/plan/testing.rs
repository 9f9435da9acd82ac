//! Builders for the unit tests of decisions.

use std::time::Duration;

use jiff::Timestamp;
use rondo_api::keys;
use rondo_api::messages::Hints;
use rondo_manifest::marks::Owner;
use rondo_manifest::policy::{Intervals, PruneLimit};
use rondo_manifest::update::observe;
use rondo_objects::json::combine;
use rondo_objects::meta::{self, stamp};
use rondo_slices::entry::Entry;
use rondo_slices::fixtures;
use rondo_slices::stored::Stored;
use serde_json::{Value, json};

use super::desired::{DesiredObject, Version};
use super::inventory::Inventory;
use super::task::{Goal, Settings, Task};
use crate::gate::Approvals;
use crate::hooks;

pub const APPLY: Goal = Goal::Apply(PruneLimit::None);
pub const MANAGER: &str = "rondo";

pub fn now() -> Timestamp {
    Timestamp::constant(2_000_000_000, 0)
}

/// Everything that a [`Task`] borrows.
pub struct Given {
    pub goal: Goal,
    pub synthesis: &'static str,
    pub hints: Hints,
    pub settings: Settings,
    pub owner: Owner,
    pub composition: Value,
    pub approvals: Approvals,
}

impl Default for Given {
    fn default() -> Self {
        let settings = Settings {
            drift: Default::default(),
            fail_open: false,
            disable_ssa: false,
            no_cluster_scoped: false,
            intervals: Intervals { default: Duration::ZERO, minimum: Duration::ZERO },
            migration: Default::default(),
            part: None,
        };
        Self {
            goal: APPLY,
            synthesis: "1",
            hints: Hints::default(),
            settings,
            owner: Owner::of(&fixtures::composition(), "", MANAGER),
            composition: meta::cel_view(&fixtures::composition()),
            approvals: Approvals::default(),
        }
    }
}

impl Given {
    pub fn task(&self) -> Task<'_> {
        Task {
            settings: &self.settings,
            owner: &self.owner,
            composition: &self.composition,
            context: "context",
            synthesis: self.synthesis,
            hash_key: [0; 32],
            hints: &self.hints,
            managed_cluster: None,
            goal: self.goal,
            approvals: &self.approvals,
            dry_run: false,
            promised: &[],
            clock: &now,
        }
    }

    pub fn inventory(&self, entries: Vec<Entry>) -> Inventory<'_> {
        Inventory::new(self.task(), entries)
    }

    /// Has a function look at the object that a lone entry desires.
    pub fn with_desired<T>(&self, entry: &Entry, look: impl FnOnce(&DesiredObject) -> T) -> T {
        let inventory = self.inventory(vec![entry.clone()]);
        look(&DesiredObject::new(inventory.entry(0), Version::Current, &entry.stored.object, None).unwrap())
    }

    /// The entry after its object was created and became ready, and that object.
    pub fn applied(&self, entry: Entry) -> (Entry, Value) {
        let (mut live, mark) =
            self.with_desired(&entry, |desired| (desired.first_body(), desired.manifest.mark.clone()));
        let marks =
            json!({"f:labels": {format!("f:{}", keys::SET): {}}, "f:annotations": {format!("f:{}", keys::HASH): {}}});
        let fields =
            json!([{"manager": MANAGER, "operation": "Apply", "fieldsV1": {"f:metadata": marks, "f:data": {}}}]);
        combine(&mut live, json!({"metadata": {"uid": "ours", "resourceVersion": "2", "managedFields": fields}}));
        let record = observe(&live, &mark, MANAGER);
        (with(ready(entry), |stored| stored.state.live = Some(record)), live)
    }
}

/// Another object of the same name, without marks.
pub fn somebody_elses(live: &Value) -> Value {
    let fields = json!([{"manager": "kubectl", "operation": "Update", "fieldsV1": {}}]);
    json!({"metadata": {"name": live["metadata"]["name"], "uid": "theirs", "managedFields": fields}})
}

pub fn entry(manifest: Value) -> Entry {
    fixtures::entries(vec![manifest]).remove(0)
}

/// The entry of an object that has yet to be applied.
pub fn desired(kind: &str, name: &str, annotations: &[(&str, &str)]) -> Entry {
    let api_version = match kind {
        "Widget" => "example.com/v1",
        "Deployment" => "apps/v1",
        "ValidatingWebhookConfiguration" => "admissionregistration.k8s.io/v1",
        _ => "v1",
    };
    let annotations: Value = annotations.iter().copied().collect();
    entry(json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "annotations": annotations}}))
}

pub fn widget_crd() -> Entry {
    entry(json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "widgets.example.com"},
        "spec": {"group": "example.com", "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"}},
    }))
}

pub fn hooks_entry(event: &str) -> Entry {
    entry(hooks::manifest(event, "run", 0, Vec::new()))
}

pub fn with(mut entry: Entry, change: impl FnOnce(&mut Stored)) -> Entry {
    change(&mut entry.stored);
    entry
}

pub fn ready(entry: Entry) -> Entry {
    with(entry, |stored| {
        stored.state.reconciled = true;
        stored.state.ready = Some(stamp(now()));
    })
}

/// The tombstone of an entry.
pub fn unwanted(entry: Entry) -> Entry {
    with(entry, |stored| {
        stored.prior = stored.applied();
        stored.deleted = true;
        stored.state = Default::default();
    })
}
