//! Reads a live ManifestWork.

use rondo_objects::identity::Identity;
use rondo_objects::json::{self, items, text};
use rondo_objects::meta::terminating;
use serde_json::{Value, json};

use super::item::{Item, identity_of};

/// The conditions in which the agent reports on a work, and on each of its objects.
pub(super) const APPLIED: &str = "Applied";
pub(super) const AVAILABLE: &str = "Available";

/// A live ManifestWork of one Composition.
#[derive(Clone, Debug)]
pub struct Work {
    /// The number that ends the work's name.
    pub number: u64,
    /// The ManifestWork as it was read.
    pub live: Value,
    items: Vec<Item>,
}

impl Work {
    /// Reads a work. Rondo's entries in `manifestConfigs` come first, in the order of the manifests.
    pub fn new(number: u64, live: Value) -> Self {
        let mut work = Self { number, live, items: Vec::new() };
        work.items = work.read_items();
        work
    }

    fn read_items(&self) -> Vec<Item> {
        let mut configs = self.configs().iter().filter(|config| is_rondos_config(config));
        let item = |manifest: &Value| match configs.next() {
            Some(config) if config["resourceIdentifier"]["name"] == manifest["metadata"]["name"] => {
                Item { manifest: manifest.clone(), config: comparable(config) }
            }
            _ => Item::without_config(manifest.clone(), self.reported_identifier(&identity_of(manifest))),
        };
        items(&self.live["spec"]["workload"]["manifests"]).iter().map(item).collect()
    }

    /// The work's name.
    pub fn name(&self) -> &str {
        text(&self.live, "/metadata/name")
    }

    /// Whether the work is being deleted, and so delivers nothing any more.
    pub fn leaving(&self) -> bool {
        terminating(&self.live)
    }

    /// The objects in the work's spec.
    pub fn items(&self) -> &[Item] {
        &self.items
    }

    pub(super) fn configs(&self) -> &[Value] {
        items(&self.live["spec"]["manifestConfigs"])
    }

    /// Whether somebody has told the agent to delete nothing that leaves this work.
    pub(super) fn orphans_everything(&self) -> bool {
        self.live["spec"]["deleteOption"]["propagationPolicy"] == "Orphan"
    }

    /// The orphaning rules that the agent heeds.
    pub(super) fn orphaning_rules(&self) -> &[Value] {
        let option = &self.live["spec"]["deleteOption"];
        if option["propagationPolicy"] == "SelectivelyOrphan" {
            items(&option["selectivelyOrphans"]["orphaningRules"])
        } else {
            &[]
        }
    }

    /// The orphaning rule that would have the agent leave an object alone, whether or not the work has that rule.
    ///
    /// A rule takes the plural of the kind, which only the agent knows. The agent stops reporting that when a manifest
    /// names a version that it cannot map, so a rule that is in the work already serves too.
    pub(super) fn orphaning_rule_for(&self, object: &Identity) -> Option<Value> {
        self.reported_identifier(object)
            .or_else(|| self.orphaning_rules().iter().find(|rule| names(rule, object)).cloned())
    }

    /// Whether the agent has looked at an object and cannot map its kind to a resource.
    pub(super) fn is_unmapped(&self, object: &Identity) -> bool {
        self.is_observed() && self.report(object).is_some_and(|report| identifier_in(report).is_none())
    }

    /// One of the work's conditions, if it is about the present spec.
    pub(super) fn current_condition(&self, name: &str) -> Option<&Value> {
        let found = condition(&self.live["status"], name);
        let observed = &found["observedGeneration"];
        (observed.is_number() && *observed == self.live["metadata"]["generation"]).then_some(found)
    }

    /// Whether the agent has acted on the present spec, with or without success.
    pub(super) fn is_observed(&self) -> bool {
        self.current_condition(APPLIED).is_some()
    }

    pub(super) fn reports(&self) -> &[Value] {
        items(&self.live["status"]["resourceStatus"]["manifests"])
    }

    /// What the agent last said of an object.
    pub fn report(&self, object: &Identity) -> Option<&Value> {
        self.reports().iter().find(|report| {
            let resource = &report["resourceMeta"];
            field(resource, "kind") == object.kind && names(resource, object)
        })
    }

    /// The identifier under which the agent knows an object, if it has reported one.
    pub(super) fn reported_identifier(&self, object: &Identity) -> Option<Value> {
        self.report(object).and_then(identifier_in)
    }

    /// Whether the agent says, of the present spec, that it has applied an object.
    pub(super) fn has_applied(&self, object: &Identity) -> bool {
        self.says(object, APPLIED, "True")
    }

    /// Whether the agent says, of the present spec, that an object does not exist.
    pub(super) fn reports_absent(&self, object: &Identity) -> bool {
        self.says(object, AVAILABLE, "False")
    }

    fn says(&self, object: &Identity, name: &str, status: &str) -> bool {
        self.current_condition(name).is_some()
            && self.report(object).is_some_and(|report| condition(report, name)["status"] == status)
    }
}

/// The condition of this type in a status or a report. Null if there is none.
pub(super) fn condition<'a>(holder: &'a Value, name: &str) -> &'a Value {
    items(&holder["conditions"]).iter().find(|condition| condition["type"] == name).unwrap_or(&Value::Null)
}

/// Whether an entry of `manifestConfigs` says how one object is updated. Others are left to whoever added them.
pub(super) fn is_rondos_config(config: &Value) -> bool {
    config["updateStrategy"].is_object() && config["resourceIdentifier"]["name"] != "*"
}

/// An entry of `manifestConfigs` without what the hub may add or drop.
pub(super) fn comparable(config: &Value) -> Value {
    let mut config = config.clone();
    json::set(&mut config, "/feedbackScrapeType", Value::Null);
    config
}

/// The identifier of a reported object, as configs and orphaning rules spell it. `None` if its kind is unmapped.
pub(super) fn identifier_in(report: &Value) -> Option<Value> {
    let resource = &report["resourceMeta"];
    if field(resource, "resource").is_empty() {
        return None;
    }
    Some(json!({
        "group": field(resource, "group"),
        "resource": field(resource, "resource"),
        "namespace": field(resource, "namespace"),
        "name": field(resource, "name"),
    }))
}

/// Whether an identifier has an object's group, name and namespace. The agent gives a cluster-scoped object no
/// namespace, even if its manifest has one.
fn names(identifier: &Value, object: &Identity) -> bool {
    let namespace = field(identifier, "namespace");
    field(identifier, "group") == object.group
        && field(identifier, "name") == object.key.name
        && (namespace.is_empty() || namespace == object.key.namespace)
}

fn field<'a>(map: &'a Value, name: &str) -> &'a str {
    map[name].as_str().unwrap_or_default()
}
