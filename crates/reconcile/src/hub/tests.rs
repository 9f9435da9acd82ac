use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use rondo_objects::identity::text;
use serde_json::{Value, json};

use super::*;

/// A hub and a model of its agent: what leaves a work is deleted, unless the work had orphaned it or another owns it.
#[derive(Default)]
struct Model {
    works: Vec<Work>,
    owners: BTreeMap<String, BTreeSet<u64>>,
    deleted: BTreeSet<String>,
}

fn name(manifest: &Value) -> String {
    text(manifest, "/metadata/name").into()
}

/// Objects with odd names are protected.
fn fate(manifest: &Value) -> Fate {
    if name(manifest).parse::<u8>().unwrap() % 2 == 1 { Fate::Release } else { Fate::Delete }
}

impl Model {
    /// Makes one pass, and says whether it wrote anything.
    fn pass(&mut self, wanted: &[Value]) -> bool {
        let (before, mut wrote) = (std::mem::take(&mut self.works), false);
        let wanted = Vec::from_iter(wanted.iter().map(|manifest| Item::bare(manifest.clone(), None)));
        for draft in lay_out(&before, &wanted, |manifest| fate(manifest) == Fate::Release, fate) {
            assert!(draft.items.iter().map(|item| size(&item.manifest)).sum::<usize>() <= LIMIT);
            let mut live = draft.live.map_or(json!({"metadata": {"generation": 0}}), |work| work.live.clone());
            if let Some(patch) = draft.patch() {
                json_patch::merge(&mut live, &patch);
                live["metadata"]["generation"] = (live["metadata"]["generation"].as_u64().unwrap() + 1).into();
                wrote = true;
            }
            self.works.extend((!draft.items.is_empty()).then(|| Work::new(draft.number, live)));
        }
        wrote
    }

    fn agent(&mut self) {
        // Removals first, which is the order that would lose an object on its way.
        for (object, owners) in &mut self.owners {
            let owned = !owners.is_empty();
            owners.retain(|number| {
                self.works.iter().any(|work| {
                    work.number == *number && work.items().iter().any(|held| name(&held.manifest) == *object)
                })
            });
            self.deleted.extend((owned && owners.is_empty()).then(|| object.clone()));
        }
        for work in &mut self.works {
            let holds = |kind| json!({"type": kind, "status": "True", "observedGeneration": work.live["metadata"]["generation"]});
            let (conditions, mut reports) = (json!([holds("Applied"), holds("Available")]), Vec::new());
            for object in work.items().iter().map(|item| name(&item.manifest)) {
                let owners = self.owners.entry(object.clone()).or_default();
                match work.rules().iter().any(|rule| rule["name"] == *object) {
                    true => owners.remove(&work.number),
                    false => owners.insert(work.number),
                };
                reports.push(json!({"resourceMeta": {"kind": "Thing", "resource": "things", "name": object}, "conditions": conditions}));
            }
            work.live["status"] = json!({"conditions": conditions, "resourceStatus": {"manifests": reports}});
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(24))]

    #[test]
    fn objects_grow_move_and_leave_and_only_the_unwanted_are_deleted(
        history in prop::collection::vec((prop::collection::btree_map(0..5u8, prop::sample::select(vec![0usize, 1, 260]), 0..6), 0..4usize), 1..5),
    ) {
        let (mut model, mut wanted, mut dropped) = (Model::default(), Vec::new(), BTreeSet::new());
        for (output, steps) in history {
            let object = |(name, kib): (&u8, &usize)| json!({"apiVersion": "v1", "kind": "Thing", "metadata": {"name": name.to_string()}, "data": "x".repeat(kib << 10)});
            wanted = output.iter().map(object).collect();
            dropped.extend([0, 2, 4].into_iter().filter(|name| !output.contains_key(name)).map(|name| name.to_string()));
            for step in 0..steps {
                model.pass(&wanted);
                if step != 1 {
                    model.agent();
                }
            }
        }
        let settled = (0..12).any(|_| {
            model.agent();
            !model.pass(&wanted)
        });
        prop_assert!(settled);
        prop_assert!(model.deleted.is_subset(&dropped), "{:?} were deleted", model.deleted);
        let mut held: Vec<Value> = model.works.iter().flat_map(Work::items).map(|item| item.manifest.clone()).collect();
        held.sort_by_key(name);
        prop_assert!(held == wanted);
    }
}
