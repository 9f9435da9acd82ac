//! Whether a live object is ready, by the rules of kstatus. They apply where an author has written no readiness check.
//!
//! An object has *failed* if its controller says that it has given up. Otherwise it is *ready* if its status describes
//! its present generation and passes the rules for its kind, and *waiting* if not.
//!
//! Two rules differ from kstatus: a Job is ready when it is complete, not when it has started, and a Pod that has
//! failed is not ready.

pub mod feedback;
pub mod outage;
mod rules;

use jiff::Timestamp;
pub use rules::{quotation, transition_time};
use serde_json::Value;

use self::rules::{NotReady, ReadySince, condition, containers, explain, group_and_kind, up_to_date};
use crate::json::{items, text};

/// The annotation on a claim for which a volume is being made.
pub const PROVISIONER: &str = "volume.kubernetes.io/storage-provisioner";

/// Whether an object is ready.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Verdict {
    /// The object is ready, since this time if its conditions give one.
    Ready(Option<Timestamp>),
    /// The object is not ready yet, for this reason.
    Waiting(String),
    /// The object will not become ready unless somebody acts, for this reason.
    Failed(String),
}

/// The readiness of a live object. One of an unknown kind is ready unless its status says otherwise.
pub fn evaluate(object: &Value) -> Verdict {
    assess_by(rules::any_object, object)
}

/// Whether a CustomResourceDefinition is served, so that objects of its kind can be written.
pub fn established(crd: &Value) -> Verdict {
    assess_by(rules::crd, crd)
}

fn assess_by(rule: fn(&Value) -> Result<ReadySince, NotReady>, object: &Value) -> Verdict {
    if let Some(why) = failure(object) {
        return Verdict::Failed(why);
    }
    match rule(object) {
        Ok(since) => Verdict::Ready(since),
        Err(NotReady(why)) => Verdict::Waiting(why),
    }
}

/// Why a live object will not become ready unless somebody acts, if its controller says so.
pub fn failure(object: &Value) -> Option<String> {
    if up_to_date(object).is_err() {
        return None;
    }
    if let Some(stalled) = condition(object, "Stalled", "True") {
        return Some(explain("it is stalled", stalled));
    }

    let status = &object["status"];
    match group_and_kind(object) {
        ("batch", "Job") => Some(explain("it has failed", condition(object, "Failed", "True")?)),
        ("apps" | "extensions", "Deployment") => {
            let progress = condition(object, "Progressing", "False")?;
            (progress["reason"] == "ProgressDeadlineExceeded").then(|| explain("its rollout has failed", progress))
        }
        ("", "Pod") if status["phase"] == "Failed" => Some(explain("it has failed", status)),
        ("", "Pod") => {
            let is_crashing = |container: &&Value| container["state"]["waiting"]["reason"] == "CrashLoopBackOff";
            let crashing = containers(object).find(is_crashing)?;
            Some(format!("its container {} is in CrashLoopBackOff", text(crashing, "/name")))
        }
        ("", "PersistentVolumeClaim") if status["phase"] == "Lost" => Some("it has lost its volume".into()),
        ("apiextensions.k8s.io", "CustomResourceDefinition") => {
            Some(explain("its names are not accepted", condition(object, "NamesAccepted", "False")?))
        }
        _ => None,
    }
}

/// Whether an object has a condition of the type `Ready`, whatever that says.
pub fn has_ready_condition(object: &Value) -> bool {
    items(&object["status"]["conditions"]).iter().any(|condition| condition["type"] == "Ready")
}

/// Whether a CRD has a printer column for the condition `Ready`, so that its controller can be expected to set one.
pub fn shows_ready_condition(crd: &Value) -> bool {
    let columns =
        items(&crd["spec"]["versions"]).iter().flat_map(|version| items(&version["additionalPrinterColumns"]));
    columns
        .map(|column| text(column, "/jsonPath").replace([' ', '"', '\''], ""))
        .any(|path| path.starts_with(".status.conditions[") && path.contains("@.type==Ready)"))
}

/// The StorageClass of a claim that is unbound and that no pod has asked for yet.
pub fn unused_claim_class(claim: &Value) -> Option<&str> {
    let is_unbound = claim["status"]["phase"] == "Pending" && text(claim, "/spec/volumeName").is_empty();
    let is_asked_for = claim["metadata"]["annotations"]["volume.kubernetes.io/selected-node"].is_string();
    if !is_unbound || is_asked_for || up_to_date(claim).is_err() {
        return None;
    }
    claim["spec"]["storageClassName"].as_str().filter(|class| !class.is_empty())
}

#[cfg(test)]
mod tests;
