//! An object in a work: its manifest, and how the agent is to treat it.

use rondo_api::keys;
use rondo_manifest::policy::Write;
use rondo_objects::identity::{Identity, subject, text};
use serde_json::{Value, json};

/// A manifest, with its entry in `manifestConfigs`.
#[derive(Clone, Debug, PartialEq)]
pub struct Item {
    /// The object.
    pub manifest: Value,
    pub(super) config: Value,
}

impl Item {
    /// A manifest that its work has no entry for.
    pub(super) fn bare(manifest: Value, reported: Option<Value>) -> Self {
        let referred = manifest["metadata"]["annotations"][keys::LIFECYCLE] == "referred";
        let identifier = reported.unwrap_or_else(|| identifier(&Identity::from(&subject(&manifest, "")), None));
        Self { config: config(identifier, if referred { Write::Referred } else { Write::Apply }), manifest }
    }

    /// Which object it is.
    pub fn identity(&self) -> Identity {
        Identity::from(&subject(&self.manifest, ""))
    }

    /// Whether what the agent says of this item holds for another too.
    pub fn is_judged_as(&self, other: &Self) -> bool {
        self.manifest == other.manifest && self.config["conditionRules"] == other.config["conditionRules"]
    }

    pub(super) fn is_read_only(&self) -> bool {
        self.config["updateStrategy"]["type"] == "ReadOnly"
    }

    /// Its entry as it is written. Comparisons leave out `feedbackScrapeType`, which older hubs drop.
    pub(super) fn written_config(&self) -> Value {
        let mut config = self.config.clone();
        if config["feedbackRules"].is_array() {
            config["feedbackScrapeType"] = "Watch".into();
        }
        config
    }
}

pub(super) fn config(identifier: Value, write: Write) -> Value {
    let strategy = match write {
        Write::Referred => json!({"type": "ReadOnly"}),
        Write::CreateOnly => json!({"type": "CreateOnly"}),
        _ => json!({"type": "ServerSideApply", "serverSideApply": {"force": true, "fieldManager": "work-agent"}}),
    };
    json!({"resourceIdentifier": identifier, "updateStrategy": strategy})
}

/// Without a known plural this guesses, until the agent has reported the object.
pub(super) fn identifier(object: &Identity, plural: Option<&str>) -> Value {
    let kind = object.kind.to_lowercase();
    let guess = match kind.strip_suffix('y').filter(|stem| !stem.ends_with(['a', 'e', 'o'])) {
        Some(stem) => format!("{stem}ies"),
        None if kind.ends_with(['s', 'x']) => format!("{kind}es"),
        None => format!("{kind}s"),
    };
    let resource = plural.unwrap_or(&guess);
    json!({"group": object.group, "resource": resource, "namespace": object.key.namespace, "name": object.key.name})
}

/// The type of the condition in which the agent reports a readiness check.
pub(super) fn check_condition(number: usize) -> String {
    format!("Check{}", number + 1)
}

/// The object that a HorizontalPodAutoscaler or one of KEDA's ScaledObjects scales.
pub fn scale_target(manifest: &Value) -> Option<(String, String, String)> {
    let target = manifest["spec"].get("scaleTargetRef")?;
    let kind = target["kind"].as_str().unwrap_or("Deployment");
    Some((kind.into(), text(manifest, "/metadata/namespace").into(), target["name"].as_str()?.into()))
}
