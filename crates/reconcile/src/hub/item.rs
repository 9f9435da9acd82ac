//! An object in a work: its manifest, and how the agent is to treat it.

use rondo_api::keys;
use rondo_manifest::policy::Write;
use rondo_objects::identity::{Identity, subject};
use rondo_objects::json::text;
use serde_json::{Value, json};

/// A manifest, with its entry in `manifestConfigs`.
#[derive(Clone, Debug, PartialEq)]
pub struct Item {
    /// The object's manifest.
    pub manifest: Value,
    /// The entry, without `feedbackScrapeType`. Older hubs drop that field, so it must not take part in comparisons.
    pub(super) config: Value,
}

impl Item {
    /// The item for a manifest that has no entry in its work. `reported` is the agent's identifier for the object.
    pub(super) fn without_config(manifest: Value, reported: Option<Value>) -> Self {
        let is_referred = manifest["metadata"]["annotations"][keys::LIFECYCLE] == "referred";
        let write = if is_referred { Write::Referred } else { Write::Apply };
        let identifier = reported.unwrap_or_else(|| identifier(&identity_of(&manifest), None));
        Self { config: config(identifier, write), manifest }
    }

    /// Which object the item is.
    pub fn identity(&self) -> Identity {
        identity_of(&self.manifest)
    }

    /// Whether the agent's report of this item's readiness holds for `other` too.
    pub fn shares_readiness_with(&self, other: &Self) -> bool {
        self.manifest == other.manifest && self.config["conditionRules"] == other.config["conditionRules"]
    }

    /// Whether the agent only reads the object.
    pub(super) fn is_read_only(&self) -> bool {
        self.config["updateStrategy"]["type"] == "ReadOnly"
    }

    /// The item's entry in `manifestConfigs`, as it is written.
    pub(super) fn written_config(&self) -> Value {
        let mut config = self.config.clone();
        if config["feedbackRules"].is_array() {
            config["feedbackScrapeType"] = "Watch".into();
        }
        config
    }
}

pub(super) fn identity_of(manifest: &Value) -> Identity {
    Identity::from(&subject(manifest, ""))
}

/// An entry of `manifestConfigs` that says only how the object is updated.
pub(super) fn config(identifier: Value, write: Write) -> Value {
    let strategy = match write {
        Write::Referred => json!({"type": "ReadOnly"}),
        Write::CreateOnly => json!({"type": "CreateOnly"}),
        Write::Apply | Write::Replace | Write::Disabled => {
            json!({"type": "ServerSideApply", "serverSideApply": {"force": true, "fieldManager": "work-agent"}})
        }
    };
    json!({"resourceIdentifier": identifier, "updateStrategy": strategy})
}

/// How configs and orphaning rules name an object. That takes the plural of its kind, which is guessed if it is not
/// known. The agent's first report corrects a wrong guess.
pub(super) fn identifier(object: &Identity, plural: Option<&str>) -> Value {
    let resource = plural.map_or_else(|| guess_plural(&object.kind), String::from);
    json!({"group": object.group, "resource": resource, "namespace": object.key.namespace, "name": object.key.name})
}

fn guess_plural(kind: &str) -> String {
    let kind = kind.to_lowercase();
    if let Some(stem) = kind.strip_suffix('y')
        && !stem.ends_with(['a', 'e', 'o'])
    {
        format!("{stem}ies")
    } else if kind.ends_with(['s', 'x']) {
        format!("{kind}es")
    } else {
        format!("{kind}s")
    }
}

/// The type of the condition in which the agent reports the readiness check with this index.
pub(super) fn check_condition(index: usize) -> String {
    format!("Check{}", index + 1)
}

/// The kind, namespace and name of the object that a HorizontalPodAutoscaler or one of KEDA's ScaledObjects scales.
pub fn scale_target(manifest: &Value) -> Option<(String, String, String)> {
    let target = manifest["spec"].get("scaleTargetRef")?;
    let kind = target["kind"].as_str().unwrap_or("Deployment");
    Some((kind.into(), text(manifest, "/metadata/namespace").into(), target["name"].as_str()?.into()))
}
