//! Readiness without an expression, by the rules of kstatus.
//!
//! Two rules differ: a Job is ready when it is complete, not when it has started, and a Pod that has failed is not ready.

use jiff::Timestamp;
use serde_json::Value;

use crate::readiness::{Verdict, transition_time};

/// On a claim for which a volume is being made.
pub const PROVISIONER: &str = "volume.kubernetes.io/storage-provisioner";

/// Ready, perhaps since a known time, or the reason why not.
type Outcome = Result<Option<Timestamp>, String>;

/// Judges a live object. One of an unknown kind is ready unless its status says otherwise.
pub fn judge(object: &Value) -> Verdict {
    let otherwise = || common(object).and_then(|()| by_kind(object)).map_or_else(Verdict::Waiting, Verdict::Ready);
    failure(object).map_or_else(otherwise, Verdict::Failed)
}

/// Why a live object will not become ready unless somebody acts, if its controller says so.
pub fn failure(object: &Value) -> Option<String> {
    up_to_date(object).ok()?;
    let says = |kind, status, meaning| Some(explain(meaning, condition(object, kind, status)?));
    let status = &object["status"];
    says("Stalled", "True", "it is stalled").or_else(|| match kind(object) {
        ("batch", "Job") => says("Failed", "True", "it has failed"),
        ("apps" | "extensions", "Deployment") => condition(object, "Progressing", "False")
            .filter(|progress| progress["reason"] == "ProgressDeadlineExceeded")
            .map(|progress| explain("its rollout has failed", progress)),
        ("", "Pod") if status["phase"] == "Failed" => Some(explain("it has failed", status)),
        ("", "PersistentVolumeClaim") if status["phase"] == "Lost" => Some("it has lost its volume".into()),
        ("apiextensions.k8s.io", "CustomResourceDefinition") => {
            says("NamesAccepted", "False", "its names are not accepted")
        }
        _ => None,
    })
}

/// The StorageClass of a claim that is unbound and that no pod has asked for yet.
pub fn unused_claim_class(claim: &Value) -> Option<&str> {
    let asked_for = claim["metadata"]["annotations"]["volume.kubernetes.io/selected-node"].is_string();
    let unused = claim["status"]["phase"] == "Pending" && text(&claim["spec"]["volumeName"]).is_empty() && !asked_for;
    claim["spec"]["storageClassName"].as_str().filter(|class| unused && !class.is_empty() && up_to_date(claim).is_ok())
}

/// Whether a CustomResourceDefinition is served, so that objects of its kind can be written.
pub fn established(crd: &Value) -> Verdict {
    failure(crd).map_or_else(|| definition(crd).map_or_else(Verdict::Waiting, Verdict::Ready), Verdict::Failed)
}

/// The fields and the types of condition that decide such an object's health, for when it cannot be read whole.
pub(crate) fn reads(object: &Value) -> (impl Iterator<Item = &'static str>, impl Iterator<Item = &'static str>) {
    const COMMON: &str = "metadata/uid metadata/generation metadata/deletionTimestamp status/observedGeneration";
    const REPLICAS: &str = "spec/replicas status/replicas status/readyReplicas status/availableReplicas";
    let (shared, own, conditions) = match kind(object) {
        ("apps" | "extensions", "Deployment") => (
            REPLICAS,
            "spec/progressDeadlineSeconds status/updatedReplicas status/unavailableReplicas",
            "Progressing Available",
        ),
        ("apps" | "extensions", "ReplicaSet") => (REPLICAS, "status/fullyLabeledReplicas", "ReplicaFailure"),
        ("apps", "StatefulSet") => (
            REPLICAS,
            "spec/updateStrategy/type spec/updateStrategy/rollingUpdate/partition status/updatedReplicas \
             status/currentReplicas status/currentRevision status/updateRevision",
            "",
        ),
        ("apps" | "extensions", "DaemonSet") => (
            "status/desiredNumberScheduled status/currentNumberScheduled status/updatedNumberScheduled",
            "status/numberAvailable status/numberReady",
            "",
        ),
        ("", "PersistentVolumeClaim") => (
            "status/phase spec/volumeName spec/storageClassName",
            "annotation/volume.kubernetes.io/selected-node annotation/volume.kubernetes.io/storage-provisioner",
            "",
        ),
        ("", "Service") => ("", "spec/type spec/clusterIP", ""),
        ("", "Pod") => ("", "status/phase status/reason status/message", "Ready PodScheduled"),
        ("batch", "Job") => ("", "status/active status/succeeded status/failed", "Complete Failed Suspended"),
        ("apiextensions.k8s.io", "CustomResourceDefinition") => ("", "", "Established NamesAccepted"),
        _ => ("", "", "Ready"),
    };
    let fields = [COMMON, shared, own].into_iter().flat_map(str::split_whitespace);
    (fields, ["Stalled Reconciling", conditions].into_iter().flat_map(str::split_whitespace))
}

fn common(object: &Value) -> Result<(), String> {
    up_to_date(object)?;
    forbid(object, "Reconciling", "True", "it is still reconciling")
}

/// Whether its status is about what it now is.
fn up_to_date(object: &Value) -> Result<(), String> {
    require(object["metadata"]["deletionTimestamp"].is_null(), "it is being deleted")?;
    let observed = object["status"]["observedGeneration"].as_i64();
    if let (Some(generation), Some(observed)) = (object["metadata"]["generation"].as_i64(), observed)
        && generation != observed
    {
        return Err(format!("its controller has seen generation {observed}, not {generation}"));
    }
    Ok(())
}

fn kind(object: &Value) -> (&str, &str) {
    (text(&object["apiVersion"]).split_once('/').map_or("", |(group, _)| group), text(&object["kind"]))
}

fn by_kind(object: &Value) -> Outcome {
    let (spec, status) = (&object["spec"], &object["status"]);
    let plain = match kind(object) {
        ("apps" | "extensions", "Deployment") => deployment(object),
        ("apps" | "extensions", "DaemonSet") => daemon_set(status),
        ("apps" | "extensions", "ReplicaSet") => replica_set(object),
        ("apps", "StatefulSet") => stateful_set(object),
        ("", "PersistentVolumeClaim") => require(status["phase"] == "Bound", "it is not bound"),
        ("", "Service") => {
            require(spec["type"] != "LoadBalancer" || !text(&spec["clusterIP"]).is_empty(), "it has no cluster IP")
        }
        // Allowing no disruption is a valid state, so only the generation counts.
        ("policy", "PodDisruptionBudget") => Ok(()),
        ("", "Pod") => return pod(object),
        ("batch", "Job") => return job(object),
        ("apiextensions.k8s.io", "CustomResourceDefinition") => return definition(object),
        _ => {
            forbid(object, "Ready", "False", "it is not ready")?;
            forbid(object, "Ready", "Unknown", "its readiness is unknown")?;
            return Ok(condition(object, "Ready", "True").and_then(transition_time));
        }
    };
    plain.map(|()| None)
}

fn deployment(object: &Value) -> Result<(), String> {
    let (status, wanted) = (&object["status"], replicas(object));
    at_least(status, "replicas", wanted, "replicas exist")?;
    at_least(status, "updatedReplicas", wanted, "replicas are updated")?;
    let old = count(status, "replicas").saturating_sub(count(status, "updatedReplicas"));
    if old > 0 {
        let why = if count(status, "unavailableReplicas") > 0 { "a new pod is not ready" } else { "it is rolling out" };
        return Err(format!("{why}, and it still has {old} of its old pods"));
    }
    no_surplus(status, wanted)?;
    at_least(status, "availableReplicas", wanted, "replicas are available")?;
    at_least(status, "readyReplicas", wanted, "replicas are ready")?;
    // Without a deadline, the controller keeps no `Progressing` condition.
    let deadline = object["spec"]["progressDeadlineSeconds"].as_i64();
    let finished = deadline.is_none_or(|seconds| seconds == i64::from(i32::MAX))
        || condition(object, "Progressing", "True")
            .is_some_and(|progress| progress["reason"] == "NewReplicaSetAvailable");
    require(finished, "its rollout has not finished")?;
    require(condition(object, "Available", "True").is_some(), "it is not available")
}

fn stateful_set(object: &Value) -> Result<(), String> {
    let (status, wanted) = (&object["status"], replicas(object));
    let strategy = &object["spec"]["updateStrategy"];
    if strategy["type"] == "OnDelete" {
        return Ok(());
    }
    at_least(status, "replicas", wanted, "replicas exist")?;
    at_least(status, "readyReplicas", wanted, "replicas are ready")?;
    no_surplus(status, wanted)?;
    if let Some(partition) = strategy["rollingUpdate"]["partition"].as_i64() {
        let updated = wanted.saturating_sub(partition);
        return at_least(status, "updatedReplicas", updated, "replicas are updated");
    }
    at_least(status, "currentReplicas", wanted, "replicas are current")?;
    require(status["currentRevision"] == status["updateRevision"], "its rollout has not finished")
}

fn daemon_set(status: &Value) -> Result<(), String> {
    // A new one reports that it wants no pods.
    let wanted = status["observedGeneration"].as_i64().and(status["desiredNumberScheduled"].as_i64());
    let wanted = wanted.ok_or("its controller has not seen it yet")?;
    at_least(status, "currentNumberScheduled", wanted, "pods are scheduled")?;
    at_least(status, "updatedNumberScheduled", wanted, "pods are updated")?;
    at_least(status, "numberAvailable", wanted, "pods are available")?;
    at_least(status, "numberReady", wanted, "pods are ready")
}

fn replica_set(object: &Value) -> Result<(), String> {
    let (status, wanted) = (&object["status"], replicas(object));
    forbid(object, "ReplicaFailure", "True", "it cannot manage its pods")?;
    at_least(status, "fullyLabeledReplicas", wanted, "replicas are labelled")?;
    at_least(status, "availableReplicas", wanted, "replicas are available")?;
    at_least(status, "readyReplicas", wanted, "replicas are ready")?;
    no_surplus(status, wanted)
}

fn pod(object: &Value) -> Outcome {
    let status = &object["status"];
    if status["phase"] == "Succeeded" {
        return Ok(None);
    }
    let running = status["phase"] == "Running";
    if let Some(ready) = condition(object, "Ready", "True").filter(|_| running) {
        return Ok(transition_time(ready));
    }
    forbid(object, "PodScheduled", "False", "it is not scheduled")?;
    for container in items(&status["containerStatuses"]) {
        if let Some(reason) = container["state"]["waiting"]["reason"].as_str() {
            return Err(format!("its container {} is waiting: {reason}", text(&container["name"])));
        }
    }
    Err(if running { "it is running but not ready" } else { "it is not running yet" }.to_owned())
}

fn job(object: &Value) -> Outcome {
    if let Some(complete) = condition(object, "Complete", "True") {
        return Ok(transition_time(complete));
    }
    forbid(object, "Suspended", "True", "it is suspended")?;
    let [active, succeeded, failed] = ["active", "succeeded", "failed"].map(|field| count(&object["status"], field));
    Err(format!("it is not complete: {active} active, {succeeded} succeeded, {failed} failed"))
}

fn definition(crd: &Value) -> Outcome {
    forbid(crd, "Established", "False", "it is not established")?;
    let established = condition(crd, "Established", "True").ok_or("it is not established")?;
    Ok(transition_time(established))
}

fn require(holds: bool, otherwise: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise.to_owned()) }
}

fn forbid(object: &Value, kind: &str, status: &str, meaning: &str) -> Result<(), String> {
    condition(object, kind, status).map_or(Ok(()), |found| Err(explain(meaning, found)))
}

fn at_least(status: &Value, field: &str, wanted: i64, what: &str) -> Result<(), String> {
    let have = count(status, field);
    if have >= wanted { Ok(()) } else { Err(format!("{have} of {wanted} {what}")) }
}

fn no_surplus(status: &Value, wanted: i64) -> Result<(), String> {
    let have = count(status, "replicas");
    if have <= wanted { Ok(()) } else { Err(format!("it is scaling down from {have} replicas to {wanted}")) }
}

fn condition<'a>(object: &'a Value, kind: &str, status: &str) -> Option<&'a Value> {
    items(&object["status"]["conditions"]).find(|c| c["type"] == kind && c["status"] == status)
}

fn explain(meaning: &str, condition: &Value) -> String {
    format!("{meaning}{}", quotation(condition).unwrap_or_default())
}

/// How a verdict ends that quotes what the controller said, cut to a length that suits a status.
pub fn quotation(condition: &Value) -> Option<String> {
    match (text(&condition["message"]), text(&condition["reason"])) {
        ("", "") => None,
        ("", detail) | (detail, _) => Some(format!(": {detail:.300}")),
    }
}

fn replicas(object: &Value) -> i64 {
    object["spec"]["replicas"].as_i64().unwrap_or(1)
}

fn count(status: &Value, field: &str) -> i64 {
    status[field].as_i64().unwrap_or(0)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

#[cfg(test)]
mod tests;
