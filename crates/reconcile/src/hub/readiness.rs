//! Whether a delivered object is ready, by what the agent reports.

use rondo_api::keys;
use rondo_manifest::readiness::{Check, Verdict, health};
use rondo_manifest::{feedback, marks, update};
use rondo_objects::identity::text;
use rondo_slices::messages;
use serde_json::Value;

use super::item::check_condition;
use super::work::condition;
use super::{Item, Work};

/// The agent passes the API server's refusal on only as text. These last until somebody acts.
const REFUSALS: [&str; 3] = [" is invalid", "is forbidden", "denied the request"];

/// Judges an item of a work. One that was ready in this synthesis is `latched`, and need only stay applied.
pub fn judge(work: &Work, item: &Item, checks: &[Check], auto_health: bool, latched: bool) -> Verdict {
    let (name, object) = (work.name(), item.identity());
    let report = work.report(&object).unwrap_or(&Value::Null);
    let view = feedback::view(&item.manifest, report);
    let expired = update::expires(&item.manifest) && item.is_read_only();
    for wanted in ["Applied", "Available"] {
        let Some(overall) = work.current(wanted) else {
            // What was ready stays so while the agent catches up with the work's other objects.
            let why = format!("the agent has yet to report ManifestWork {name} as {wanted}");
            return if latched { Verdict::Ready(None) } else { Verdict::Waiting(why) };
        };
        let own = Some(condition(report, wanted)).filter(|own| own.is_object());
        let said = own.or(Some(overall).filter(|overall| wanted == "Applied" || overall["status"] != "True"));
        let Some(said) = said else {
            return Verdict::Waiting(format!("the agent has yet to find it for ManifestWork {name}"));
        };
        let why = format!("it is not {wanted} in ManifestWork {name}: {}", text(said, "/message"));
        match (wanted, text(said, "/status")) {
            (_, "True") => {}
            ("Available", "False") if expired => {
                let failure = view.as_ref().and_then(health::failure).filter(|_| auto_health || !checks.is_empty());
                return failure.map_or(Verdict::Ready(None), Verdict::Failed);
            }
            ("Applied", _) if REFUSALS.iter().any(|words| why.contains(words)) => return Verdict::Failed(why),
            _ => return Verdict::Waiting(why),
        }
    }
    if let Some(degraded) = work.current("Degraded").filter(|degraded| degraded["status"] == "True") {
        return Verdict::Waiting(format!("ManifestWork {name} is Degraded: {}", text(degraded, "/message")));
    }
    if latched || checks.is_empty() && !auto_health {
        return Verdict::Ready(None);
    }
    if !checks.is_empty() && !item.config["conditionRules"].is_array() {
        return Verdict::Failed("the hub is too old for readiness checks, which need conditionRules".into());
    }
    let mark = marks::annotation(&item.manifest, keys::HASH);
    let Some(view) = view.filter(|view| mark.is_empty() || marks::annotation(view, keys::HASH) == mark) else {
        return Verdict::Waiting(format!("the agent has yet to report its status in ManifestWork {name}"));
    };
    if checks.is_empty() {
        return if is_unused_claim(&view) { Verdict::Ready(None) } else { health::judge(&view) };
    }
    let unmet = checks.iter().enumerate().find_map(|(number, check)| {
        let said = condition(report, &check_condition(number));
        match (text(said, "/status"), text(said, "/reason")) {
            _ if said["observedGeneration"] != work.live["metadata"]["generation"] => {
                Some(format!("the agent has yet to report the check {}", check.name))
            }
            ("True", _) => None,
            (_, "ConditionRuleEvaluated") => Some(format!("the check {} is false", check.name)),
            _ => Some(format!("the agent cannot evaluate the check {}: {:.200}", check.name, text(said, "/message"))),
        }
    });
    unmet.map_or(Verdict::Ready(None), |why| health::failure(&view).map_or(Verdict::Waiting(why), Verdict::Failed))
}

/// A verdict without the message of the item's controller, where that may hold a secret value.
pub fn screened(verdict: Verdict, work: &Work, item: &Item, has_secrets: bool) -> Verdict {
    if matches!(verdict, Verdict::Ready(_)) {
        return verdict;
    }
    let view = work.report(&item.identity()).and_then(|report| feedback::view(&item.manifest, report));
    let seen = serde_json::json!({"spec": item.manifest["spec"], "status": view.unwrap_or_default()["status"]});
    messages::screened(verdict, &seen, has_secrets)
}

/// A claim's class cannot be seen from the hub. One that binds at once gets a provisioner's name as soon as it exists.
fn is_unused_claim(view: &Value) -> bool {
    health::unused_claim_class(view).is_some() && marks::annotation(view, health::PROVISIONER).is_empty()
}
