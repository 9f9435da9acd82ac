use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use rondo_objects::json::text;
use serde_json::{Value, json};

use super::*;

/// A hub and a model of its agent: what leaves a work is deleted, unless the work had orphaned it or another owns it.
#[derive(Default)]
struct Model {
    works: Vec<Work>,
    /// For each object, the numbers of the works that own it.
    owners: BTreeMap<String, BTreeSet<u64>>,
    deleted: BTreeSet<String>,
}

fn manifest(name: u8, kibibytes: usize) -> Value {
    let data = "x".repeat(kibibytes << 10);
    json!({"apiVersion": "v1", "kind": "Thing", "metadata": {"name": name.to_string()}, "data": data})
}

fn name(manifest: &Value) -> String {
    text(manifest, "/metadata/name").into()
}

/// Objects with odd names are protected.
fn disposal(manifest: &Value) -> Fate {
    if name(manifest).parse::<u8>().unwrap() % 2 == 1 { Fate::Release } else { Fate::Delete }
}

fn holds(work: &Work, object: &str) -> bool {
    work.items().iter().any(|held| name(&held.manifest) == object)
}

impl Model {
    /// Reconciles once, and says whether that wrote anything.
    fn reconcile(&mut self, desired: &[Value]) -> bool {
        let before = std::mem::take(&mut self.works);
        let desired: Vec<Item> = desired.iter().map(|manifest| Item::without_config(manifest.clone(), None)).collect();

        let mut wrote = false;
        for draft in lay_out(&before, &desired, |manifest| disposal(manifest) == Fate::Release, disposal) {
            assert!(draft.items.iter().map(|item| size(&item.manifest)).sum::<usize>() <= MAX_MANIFEST_BYTES);
            let mut live = draft.live.map_or(json!({"metadata": {"generation": 0}}), |work| work.live.clone());
            if let Some(patch) = draft.patch() {
                json_patch::merge(&mut live, &patch);
                live["metadata"]["generation"] = (live["metadata"]["generation"].as_u64().unwrap() + 1).into();
                wrote = true;
            }
            if !draft.items.is_empty() {
                self.works.push(Work::new(draft.number, live));
            }
        }
        wrote
    }

    /// The agent handles removals first, which is the order that would lose a moving object.
    fn run_agent(&mut self) {
        self.delete_what_has_left();
        self.apply_and_report();
    }

    fn delete_what_has_left(&mut self) {
        for (object, owners) in &mut self.owners {
            let was_owned = !owners.is_empty();
            owners.retain(|number| self.works.iter().any(|work| work.number == *number && holds(work, object)));
            if was_owned && owners.is_empty() {
                self.deleted.insert(object.clone());
            }
        }
    }

    fn apply_and_report(&mut self) {
        for work in &mut self.works {
            let generation = &work.live["metadata"]["generation"];
            let conditions = ["Applied", "Available"]
                .map(|kind| json!({"type": kind, "status": "True", "observedGeneration": generation}));

            let mut reports = Vec::new();
            for object in work.items().iter().map(|item| name(&item.manifest)) {
                let owners = self.owners.entry(object.clone()).or_default();
                if work.orphaning_rules().iter().any(|rule| rule["name"] == *object) {
                    owners.remove(&work.number);
                } else {
                    owners.insert(work.number);
                }
                let resource = json!({"kind": "Thing", "resource": "things", "name": object});
                reports.push(json!({"resourceMeta": resource, "conditions": conditions}));
            }
            work.live["status"] = json!({"conditions": conditions, "resourceStatus": {"manifests": reports}});
        }
    }
}

/// A series of outputs, each with the number of reconciles that it gets. An output has the size of each object.
fn history() -> impl Strategy<Value = Vec<(BTreeMap<u8, usize>, usize)>> {
    let kibibytes = prop::sample::select(vec![0usize, 1, 260]);
    let output = prop::collection::btree_map(0..5u8, kibibytes, 0..6);
    prop::collection::vec((output, 0..4usize), 1..5)
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(24))]

    #[test]
    fn objects_grow_move_and_leave_and_only_the_unwanted_are_deleted(history in history()) {
        let mut model = Model::default();
        let mut desired = Vec::new();
        let mut may_be_deleted = BTreeSet::new();
        for (output, reconciles) in history {
            desired = output.iter().map(|(name, kibibytes)| manifest(*name, *kibibytes)).collect();
            for unprotected in [0, 2, 4] {
                if !output.contains_key(&unprotected) {
                    may_be_deleted.insert(unprotected.to_string());
                }
            }
            for number in 0..reconciles {
                model.reconcile(&desired);
                // The agent misses the second reconcile.
                if number != 1 {
                    model.run_agent();
                }
            }
        }

        let has_settled = (0..12).any(|_| {
            model.run_agent();
            !model.reconcile(&desired)
        });
        prop_assert!(has_settled);
        prop_assert!(model.deleted.is_subset(&may_be_deleted), "{:?} were deleted", model.deleted);

        let mut held: Vec<Value> = model.works.iter().flat_map(Work::items).map(|item| item.manifest.clone()).collect();
        held.sort_by_key(name);
        prop_assert!(held == desired);
    }
}
