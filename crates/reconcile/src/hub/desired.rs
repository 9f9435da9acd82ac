//! Turns a wanted object into an item of a work.

use rondo_api::keys;
use rondo_manifest::desired::{self, Desired};
use rondo_manifest::policy::{Modes, Write};
use rondo_manifest::readiness::Check;
use rondo_manifest::stub::stub;
use rondo_manifest::{feedback, update};
use rondo_objects::fields;
use rondo_objects::identity::{Identity, subject, text};
use rondo_objects::json::combine;
use rondo_slices::entry::Entry;
use serde_json::{Value, json};

use super::item::{check_condition, config, identifier};
use super::{Item, Work};

/// What an item is made from.
pub struct Wish<'a> {
    /// The object's entry.
    pub entry: &'a Entry,
    /// Its modes.
    pub modes: &'a Modes,
    /// Its manifest, as the hub would store it.
    pub manifest: Value,
    /// Its kind's name in paths, if the hub or the output knows it.
    pub plural: Option<&'a str>,
    /// Whether the output has an autoscaler for it.
    pub autoscaled: bool,
    /// The Composition as expressions see it.
    pub composition: &'a Value,
    /// The key for the hash of a sealed manifest.
    pub hash_key: Option<&'a [u8; 32]>,
}

impl Item {
    /// The item for a wanted object. `held` is the work that has it now, and its item there.
    pub fn new(wish: Wish, held: Option<(&Work, &Item)>) -> Result<Self, String> {
        let Wish { entry, modes, mut manifest, .. } = wish;
        let (object, checks) = (Identity::from(&subject(&manifest, "")), &entry.rules.checks);
        let report = held.and_then(|(work, _)| work.report(&object));
        let reported = report.and_then(Work::rule_for);
        // Under a wrong name the agent would not find the strategy, and would overwrite the object.
        if reported.is_none() && wish.plural.is_none() && modes.write != Write::Apply {
            let kind = &object.kind;
            return Err(format!(
                "the agent must not update it, which takes the CRD of {kind} on the hub or in the output"
            ));
        }
        let mut config = config(reported.unwrap_or_else(|| identifier(&object, wish.plural)), modes.write);

        // The agent would run a Job again each time that its TTL removes it. Rondo's own marks are no change to it.
        let ran = held.filter(|(work, held)| {
            update::expires(&manifest)
                && desired::unmarked(held.manifest.clone()) == desired::unmarked(manifest.clone())
                && (held.is_read_only() || work.says(&object, "Applied", "True"))
        });
        let (has_run, mut paths) = (ran.is_some(), Vec::new());
        manifest = ran.map_or(manifest, |(_, held)| held.manifest.clone());
        if modes.write == Write::Referred {
            manifest = stub(&manifest, false);
            combine(&mut manifest, json!({"metadata": {"annotations": {keys::LIFECYCLE: "referred"}}}));
        }
        if modes.auto_health || !checks.is_empty() {
            paths = feedback::for_health(&manifest);
            if modes.write == Write::Apply && !has_run {
                // The agent judges objects apart from applying them, and the mark tells which version it has judged.
                let mark = Desired::hash(&manifest, modes, wish.hash_key);
                combine(&mut manifest, json!({"metadata": {"annotations": {keys::HASH: mark}}}));
            }
        }
        if modes.write == Write::Apply && manifest["spec"]["replicas"].as_i64() > Some(0) {
            paths.push(feedback::scaler());
            let scaled = report.and_then(feedback::scaled_by).is_some_and(|manager| !fields::is_hand_tool(manager));
            // Taking the count out of a manifest that had it would reset it to 1, unless the autoscaler holds it.
            let never_given = held.is_none_or(|(_, held)| held.manifest["spec"]["replicas"].is_null());
            if scaled || wish.autoscaled && never_given {
                rondo_objects::json::set(&mut manifest, "/spec/replicas", Value::Null);
            }
        }
        if !paths.is_empty() {
            config["feedbackRules"] = json!([{"type": "JSONPaths", "jsonPaths": paths}]);
        }
        if !checks.is_empty() {
            let rule = |(number, check)| condition_rule(number, check, &manifest, wish.composition);
            config["conditionRules"] = checks.iter().enumerate().map(rule).collect();
        }
        if has_run {
            config["updateStrategy"] = json!({"type": "ReadOnly"});
        }
        Ok(Self { manifest, config })
    }
}

/// A readiness check as the agent takes it: about `object`, and giving a boolean. A macro stands in for a binding.
fn condition_rule(number: usize, check: &Check, manifest: &Value, composition: &Value) -> Value {
    let source = check.expr.source();
    let holds = match check.expr.is_lookup() {
        true => "r == true",
        false => "type(r) == bool ? r == true : r.exists(c, c.status == 'True' && has(c.type) && has(c.reason))",
    };
    let mut expression = format!("[object].map(self, dyn({source}\n)).all(r, {holds})");
    if source.contains("composition") {
        expression = format!("[dyn({composition})].all(composition, {expression})");
    }
    let mark = Some(text(&manifest["metadata"]["annotations"][keys::HASH], "")).filter(|mark| !mark.is_empty());
    let current = mark.map(|mark| format!("object.metadata.annotations['{}'] == {}", keys::HASH, json!(mark)));
    let expressions = Vec::from_iter(current.into_iter().chain([expression]));
    json!({"condition": check_condition(number), "type": "CEL", "celExpressions": expressions})
}
