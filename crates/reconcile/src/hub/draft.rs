//! What a work should be, and the patch that makes it so.

use rondo_objects::compare::merge_diff;
use rondo_objects::json::combine;
use serde_json::{Value, json};

use super::item::Item;
use super::work::{Work, comparable, is_rondos_config};

/// What a work should be. A work whose draft has no items is to be deleted.
#[derive(Clone, Debug, Default)]
pub struct Draft<'a> {
    /// The number that ends the work's name.
    pub number: u64,
    /// The work as it is, unless it is new.
    pub live: Option<&'a Work>,
    /// The objects that the work is to hold.
    pub items: Vec<Item>,
    pub(super) orphaning_rules: Vec<Value>,
}

impl Draft<'_> {
    /// The smallest merge patch that makes the work what it should be. For a new work, that is its content.
    pub fn patch(&self) -> Option<Value> {
        let live_spec = self.live.map_or(&Value::Null, |work| &work.live["spec"]);
        let mut spec = if live_spec.is_object() { live_spec.clone() } else { json!({}) };

        let manifests: Vec<&Value> = self.items.iter().map(|item| &item.manifest).collect();
        combine(&mut spec, json!({"workload": {"manifests": manifests}}));
        if let Some(configs) = self.changed_configs() {
            spec["manifestConfigs"] = configs;
        }
        if let Some(option) = self.changed_delete_option() {
            json_patch::merge(&mut spec, &json!({"deleteOption": option}));
        }

        if spec == *live_spec {
            return None;
        }
        Some(json!({"spec": merge_diff(live_spec, &spec)}))
    }

    /// The new `manifestConfigs`, if Rondo's entries have changed. The entries of others follow those, unchanged.
    fn changed_configs(&self) -> Option<Value> {
        let live_configs = self.live.map(Work::configs).unwrap_or_default();
        let (ours, others): (Vec<_>, Vec<_>) = live_configs.iter().partition(|config| is_rondos_config(config));

        let desired = self.items.iter().map(|item| item.config.clone());
        if ours.into_iter().map(comparable).eq(desired) {
            return None;
        }
        Some(self.items.iter().map(Item::written_config).chain(others.into_iter().cloned()).collect())
    }

    /// The merge patch for `deleteOption`, if the orphaning rules have changed.
    fn changed_delete_option(&self) -> Option<Value> {
        // Somebody who has set the whole work to `Orphan` wants more protection than the rules would give.
        if self.live.is_some_and(Work::orphans_everything) {
            return None;
        }
        if self.orphaning_rules == self.live.map(Work::orphaning_rules).unwrap_or_default() {
            return None;
        }
        if self.orphaning_rules.is_empty() {
            return Some(json!({"propagationPolicy": "Foreground", "selectivelyOrphans": null}));
        }
        let orphans = json!({"orphaningRules": self.orphaning_rules});
        Some(json!({"propagationPolicy": "SelectivelyOrphan", "selectivelyOrphans": orphans}))
    }
}
