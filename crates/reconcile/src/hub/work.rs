//! Reads a live ManifestWork.

use rondo_objects::identity::{Identity, subject, text};
use rondo_objects::meta::terminating;
use serde_json::{Value, json};

use super::Item;

/// A live ManifestWork of one Composition.
#[derive(Clone, Debug)]
pub struct Work {
    /// The number that ends its name.
    pub number: u64,
    /// The object.
    pub live: Value,
    items: Vec<Item>,
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn condition<'a>(holder: &'a Value, name: &str) -> &'a Value {
    list(&holder["conditions"]).iter().find(|condition| condition["type"] == name).unwrap_or(&Value::Null)
}

/// An entry of `manifestConfigs` without what the hub may add or drop.
pub(super) fn comparable(config: &Value) -> Value {
    let mut config = config.clone();
    rondo_objects::json::set(&mut config, "/feedbackScrapeType", Value::Null);
    config
}

impl Work {
    /// Reads a work. Rondo's entries in `manifestConfigs` come first, in the order of the manifests.
    pub fn new(number: u64, live: Value) -> Self {
        let mut work = Self { number, live, items: Vec::new() };
        let mut configs = work.configs().iter().filter(|config| Self::is_ours(config));
        let item = |manifest: &Value| match configs.next() {
            Some(config) if config["resourceIdentifier"]["name"] == manifest["metadata"]["name"] => {
                Item { manifest: manifest.clone(), config: comparable(config) }
            }
            _ => Item::bare(manifest.clone(), work.report(&(&subject(manifest, "")).into()).and_then(Self::rule_for)),
        };
        work.items = list(&work.live["spec"]["workload"]["manifests"]).iter().map(item).collect();
        work
    }

    pub(super) fn configs(&self) -> &[Value] {
        list(&self.live["spec"]["manifestConfigs"])
    }

    /// Whether an entry of `manifestConfigs` says how one object is updated. Others are left to whoever added them.
    pub(super) fn is_ours(config: &Value) -> bool {
        config["updateStrategy"].is_object() && config["resourceIdentifier"]["name"] != "*"
    }

    /// Its name.
    pub fn name(&self) -> &str {
        text(&self.live, "/metadata/name")
    }

    /// Whether it is being deleted, and so delivers nothing any more.
    pub fn leaving(&self) -> bool {
        terminating(&self.live)
    }

    /// The objects in its spec.
    pub fn items(&self) -> &[Item] {
        &self.items
    }

    /// The orphaning rules that the agent heeds.
    pub(super) fn rules(&self) -> &[Value] {
        let option = &self.live["spec"]["deleteOption"];
        if option["propagationPolicy"] == "SelectivelyOrphan" {
            list(&option["selectivelyOrphans"]["orphaningRules"])
        } else {
            &[]
        }
    }

    /// The rule that has the agent leave an object alone. It takes the kind's plural, which only the agent knows, and
    /// which it stops reporting when a manifest names a version that it cannot map.
    pub(super) fn rule(&self, object: &Identity) -> Option<Value> {
        let named = |rule: &&Value| {
            (text(rule, "/group"), text(rule, "/name")) == (&object.group, &object.key.name)
                && [object.key.namespace.as_str(), ""].contains(&text(rule, "/namespace"))
        };
        self.report(object).and_then(Self::rule_for).or_else(|| self.rules().iter().find(named).cloned())
    }

    /// Whether the agent has looked at an object and cannot map its kind.
    pub(super) fn unmapped(&self, object: &Identity) -> bool {
        self.observed() && self.report(object).is_some_and(|report| Self::rule_for(report).is_none())
    }

    /// A condition, if it is about the present spec.
    pub(super) fn current(&self, name: &str) -> Option<&Value> {
        Some(condition(&self.live["status"], name)).filter(|found| {
            found["observedGeneration"].is_number()
                && found["observedGeneration"] == self.live["metadata"]["generation"]
        })
    }

    /// Whether the agent has acted on the present spec, well or badly.
    pub(super) fn observed(&self) -> bool {
        self.current("Applied").is_some()
    }

    pub(super) fn reports(&self) -> &[Value] {
        list(&self.live["status"]["resourceStatus"]["manifests"])
    }

    /// What the agent last said of an object. It reports no namespace for a kind that has none.
    pub fn report(&self, object: &Identity) -> Option<&Value> {
        self.reports().iter().find(|report| {
            let field = |name: &str| report["resourceMeta"][name].as_str().unwrap_or_default();
            (field("group"), field("kind"), field("name")) == (&object.group, &object.kind, &object.key.name)
                && [object.key.namespace.as_str(), ""].contains(&field("namespace"))
        })
    }

    /// Whether the agent says, of the present spec, that an object's condition has this status.
    pub(super) fn says(&self, object: &Identity, name: &str, status: &str) -> bool {
        self.current(name).is_some()
            && self.report(object).is_some_and(|report| condition(report, name)["status"] == status)
    }

    pub(super) fn rule_for(report: &Value) -> Option<Value> {
        let field = |name: &str| report["resourceMeta"][name].as_str().unwrap_or_default();
        let rule = json!({"group": field("group"), "resource": field("resource"), "namespace": field("namespace"), "name": field("name")});
        (!field("resource").is_empty()).then_some(rule)
    }
}
