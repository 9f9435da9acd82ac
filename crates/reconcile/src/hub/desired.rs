//! Turns a desired object into an item of a work.

use rondo_api::keys;
use rondo_manifest::desired::Desired;
use rondo_manifest::policy::{Modes, Write};
use rondo_manifest::readiness::Check;
use rondo_manifest::{marks, stub, update};
use rondo_objects::fields;
use rondo_objects::health::feedback;
use rondo_objects::identity::Identity;
use rondo_objects::json::{self, combine};
use rondo_slices::entry::Entry;
use serde_json::{Value, json};

use super::item::{Item, check_condition, config, identifier, identity_of};
use super::work::Work;

/// What an item is made from.
pub struct DesiredObject<'a> {
    /// The object's entry.
    pub entry: &'a Entry,
    /// The object's modes.
    pub modes: &'a Modes,
    /// The object's manifest, as the hub would store it.
    pub manifest: Value,
    /// The plural of the object's kind, if the hub or the output has its CRD.
    pub plural: Option<&'a str>,
    /// Whether the output has an autoscaler for the object.
    pub autoscaled: bool,
    /// The Composition as expressions see it.
    pub composition: &'a Value,
    /// The key for the hash of a sealed manifest.
    pub hash_key: Option<&'a [u8; 32]>,
}

/// An object that the agent must not update has a kind whose plural is not known. Under a wrong guess the agent would
/// not find the object's update strategy, and would overwrite it.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the agent must not update it, which takes the CRD of {kind} on the hub or in the output")]
pub struct UnknownPlural {
    kind: String,
}

impl Item {
    /// The item for a desired object. `held` is the work that has the object now, and its item there.
    pub fn new(desired: DesiredObject, held: Option<(&Work, &Item)>) -> Result<Self, UnknownPlural> {
        let DesiredObject { entry, modes, mut manifest, plural, autoscaled, composition, hash_key } = desired;
        let object = identity_of(&manifest);
        let checks = &entry.rules.checks;

        let identifier = match held.and_then(|(work, _)| work.reported_identifier(&object)) {
            Some(reported) => reported,
            None if plural.is_some() || modes.write == Write::Apply => identifier(&object, plural),
            None => return Err(UnknownPlural { kind: object.kind }),
        };
        let mut config = config(identifier, modes.write);

        // The agent would run a Job again each time that its TTL removes it. So a Job that has run is only read.
        let mut has_run = false;
        if let Some((work, held)) = held
            && is_job_that_has_run(&manifest, &object, work, held)
        {
            has_run = true;
            manifest = held.manifest.clone();
            config["updateStrategy"] = json!({"type": "ReadOnly"});
        }

        if modes.write == Write::Referred {
            manifest = stub::minimal(&manifest);
            annotate(&mut manifest, keys::LIFECYCLE, "referred");
        }

        let mut json_paths = Vec::new();
        if modes.auto_health || !checks.is_empty() {
            json_paths = feedback::for_health(&manifest);
            if modes.write == Write::Apply && !has_run {
                // The agent reads objects apart from applying them. The mark tells which manifest a report is about.
                let mark = Desired::hash(&manifest, modes, hash_key);
                annotate(&mut manifest, keys::HASH, &mark);
            }
        }

        let has_replicas = manifest["spec"]["replicas"].as_i64().is_some_and(|replicas| replicas > 0);
        if modes.write == Write::Apply && has_replicas {
            json_paths.push(feedback::scaler());
            // Taking the count out of a manifest that had it would reset it to 1, unless the autoscaler holds it.
            let never_had_replicas = held.is_none_or(|(_, held)| held.manifest["spec"]["replicas"].is_null());
            let is_scaled = held.is_some_and(|(work, _)| autoscaler_holds_replicas(work, &object));
            if is_scaled || (autoscaled && never_had_replicas) {
                json::set(&mut manifest, "/spec/replicas", Value::Null);
            }
        }

        if !json_paths.is_empty() {
            config["feedbackRules"] = json!([{"type": "JSONPaths", "jsonPaths": json_paths}]);
        }
        if !checks.is_empty() {
            let rule = |(index, check)| condition_rule(index, check, &manifest, composition);
            config["conditionRules"] = checks.iter().enumerate().map(rule).collect();
        }
        Ok(Self { manifest, config })
    }
}

/// Whether a manifest is of a Job with a TTL that the agent has applied already. Rondo's marks are no change to it.
fn is_job_that_has_run(manifest: &Value, object: &Identity, work: &Work, held: &Item) -> bool {
    update::expires(manifest)
        && marks::unmarked(held.manifest.clone()) == marks::unmarked(manifest.clone())
        && (held.is_read_only() || work.has_applied(object))
}

fn autoscaler_holds_replicas(work: &Work, object: &Identity) -> bool {
    let scaler = work.report(object).and_then(feedback::scaled_by);
    scaler.is_some_and(|manager| !fields::is_hand_tool(manager))
}

fn annotate(manifest: &mut Value, key: &str, value: &str) {
    combine(manifest, json!({"metadata": {"annotations": {key: value}}}));
}

/// A readiness check as an entry of `conditionRules`.
///
/// The agent's CEL knows only the variable `object`, and wants a boolean. CEL has no `let`, so `self` and `composition`
/// are bound by macros over lists of one item.
fn condition_rule(index: usize, check: &Check, manifest: &Value, composition: &Value) -> Value {
    let mut expressions = Vec::new();
    let mark = marks::annotation(manifest, keys::HASH);
    if !mark.is_empty() {
        expressions.push(format!("object.metadata.annotations['{}'] == {}", keys::HASH, json!(mark)));
    }

    let source = check.expr.source();
    let passes = if check.expr.is_lookup() {
        "r == true"
    } else {
        "type(r) == bool ? r == true : r.exists(c, c.status == 'True' && has(c.type) && has(c.reason))"
    };
    // The line break ends a comment that the source may end with.
    let mut expression = format!("[object].map(self, dyn({source}\n)).all(r, {passes})");
    if source.contains("composition") {
        expression = format!("[dyn({composition})].all(composition, {expression})");
    }
    expressions.push(expression);

    json!({"condition": check_condition(index), "type": "CEL", "celExpressions": expressions})
}

#[cfg(test)]
mod tests {
    use rondo_slices::fixtures::entries;

    use super::*;

    /// The item for an object that no work holds yet, and for which the output has an autoscaler.
    fn first_item(annotations: Value, plural: Option<&str>) -> Result<Item, UnknownPlural> {
        let metadata = json!({"name": "a", "annotations": annotations});
        let manifest =
            json!({"apiVersion": "a.io/v1", "kind": "Policy", "metadata": metadata, "spec": {"replicas": 2}});
        let desired = DesiredObject {
            entry: &entries(vec![manifest.clone()])[0],
            modes: &Modes::parse(&manifest, &Value::Null).unwrap(),
            manifest,
            plural,
            autoscaled: true,
            composition: &Value::Null,
            hash_key: None,
        };
        Item::new(desired, None)
    }

    #[test]
    fn a_plural_is_guessed_only_for_an_object_that_the_agent_may_overwrite() {
        assert_eq!(first_item(json!({}), None).unwrap().config["resourceIdentifier"]["resource"], "policies");

        let referred = json!({keys::LIFECYCLE: "referred"});
        assert_eq!(first_item(referred.clone(), None), Err(UnknownPlural { kind: "Policy".into() }));
        assert!(first_item(referred, Some("policies")).unwrap().is_read_only());
    }

    #[test]
    fn a_new_object_leaves_its_replicas_to_its_autoscaler() {
        assert_eq!(first_item(json!({}), None).unwrap().manifest["spec"], json!({}));
    }
}
