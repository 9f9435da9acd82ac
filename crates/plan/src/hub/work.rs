//! Reads a live ManifestWork.

use serde_json::{Value, json};

use crate::identity::{Identity, text};
use crate::update::terminating;

/// A live ManifestWork of one Composition.
#[derive(Clone, Debug)]
pub struct Work {
    /// The number that ends its name.
    pub number: u64,
    /// The object.
    pub live: Value,
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn condition<'a>(holder: &'a Value, name: &str) -> &'a Value {
    list(&holder["conditions"]).iter().find(|condition| condition["type"] == name).unwrap_or(&Value::Null)
}

impl Work {
    /// Its name.
    pub fn name(&self) -> &str {
        text(&self.live, "/metadata/name")
    }

    /// Whether it is being deleted, and so delivers nothing any more.
    pub fn leaving(&self) -> bool {
        terminating(&self.live)
    }

    /// The objects in its spec.
    pub fn manifests(&self) -> &[Value] {
        list(&self.live["spec"]["workload"]["manifests"])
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
    fn current(&self, name: &str) -> Option<&Value> {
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

    /// Why an object of this work is not ready, if it is not.
    pub fn waiting(&self, object: &Identity) -> Option<String> {
        let name = self.name();
        for wanted in ["Applied", "Available"] {
            let Some(overall) = self.current(wanted) else {
                return Some(format!("the agent has yet to report ManifestWork {name} as {wanted}"));
            };
            let own = self
                .report(object)
                .map(|report| condition(report, wanted))
                .filter(|own| own.is_object())
                .unwrap_or(overall);
            if own["status"] != "True" {
                return Some(format!("it is not {wanted} in ManifestWork {name}: {}", text(own, "/message")));
            }
        }
        let degraded = self.current("Degraded").filter(|degraded| degraded["status"] == "True")?;
        Some(format!("ManifestWork {name} is Degraded: {}", text(degraded, "/message")))
    }
}
