//! The rules for each kind. Each is a series of requirements, and the first that is not met gives the reason.
//!
//! A rule that reads another field or condition needs it listed in `feedback`, too.

use jiff::Timestamp;
use serde_json::Value;

use crate::json::{items, text};

/// When an object became ready, if its conditions say so.
pub(super) type ReadySince = Option<Timestamp>;

/// Why an object is not ready yet, in the words that its status shows.
pub(super) struct NotReady(pub String);

/// The rules for every kind, followed by those for the object's own.
pub(super) fn any_object(object: &Value) -> Result<ReadySince, NotReady> {
    up_to_date(object)?;
    forbid(object, "Reconciling", "True", "it is still reconciling")?;

    match group_and_kind(object) {
        ("apps" | "extensions", "Deployment") => deployment(object)?,
        ("apps" | "extensions", "DaemonSet") => daemon_set(object)?,
        ("apps" | "extensions", "ReplicaSet") => replica_set(object)?,
        ("apps", "StatefulSet") => stateful_set(object)?,
        ("", "PersistentVolumeClaim") => require(object["status"]["phase"] == "Bound", "it is not bound")?,
        ("", "Service") => service(object)?,
        // Allowing no disruption is a valid state, so only the generation counts.
        ("policy", "PodDisruptionBudget") => {}
        ("", "Pod") => return pod(object),
        ("batch", "Job") => return job(object),
        ("apiextensions.k8s.io", "CustomResourceDefinition") => return crd(object),
        _ => return other_kind(object),
    }
    Ok(None)
}

/// Requires that the object stays, and that its status describes its present generation.
pub(super) fn up_to_date(object: &Value) -> Result<(), NotReady> {
    require(object["metadata"]["deletionTimestamp"].is_null(), "it is being deleted")?;
    let observed = object["status"]["observedGeneration"].as_i64();
    if let (Some(generation), Some(observed)) = (object["metadata"]["generation"].as_i64(), observed)
        && generation != observed
    {
        return Err(NotReady(format!("its controller has seen generation {observed}, not {generation}")));
    }
    Ok(())
}

pub(super) fn group_and_kind(object: &Value) -> (&str, &str) {
    let api_version = object["apiVersion"].as_str().unwrap_or_default();
    let group = api_version.split_once('/').map_or("", |(group, _)| group);
    (group, object["kind"].as_str().unwrap_or_default())
}

fn other_kind(object: &Value) -> Result<ReadySince, NotReady> {
    forbid(object, "Ready", "False", "it is not ready")?;
    forbid(object, "Ready", "Unknown", "its readiness is unknown")?;
    Ok(condition(object, "Ready", "True").and_then(transition_time))
}

fn service(object: &Value) -> Result<(), NotReady> {
    if object["spec"]["type"] != "LoadBalancer" {
        return Ok(());
    }
    require(!text(object, "/spec/clusterIP").is_empty(), "it has no cluster IP")
}

fn deployment(object: &Value) -> Result<(), NotReady> {
    let status = &object["status"];
    let wanted = replicas(object);
    at_least(status, "replicas", wanted, "replicas exist")?;
    at_least(status, "updatedReplicas", wanted, "replicas are updated")?;
    let old = count(status, "replicas").saturating_sub(count(status, "updatedReplicas"));
    if old > 0 {
        let why = if count(status, "unavailableReplicas") > 0 { "a new pod is not ready" } else { "it is rolling out" };
        return Err(NotReady(format!("{why}, and it still has {old} of its old pods")));
    }
    no_surplus(status, wanted)?;
    at_least(status, "availableReplicas", wanted, "replicas are available")?;
    at_least(status, "readyReplicas", wanted, "replicas are ready")?;

    // Without a deadline, the controller keeps no `Progressing` condition.
    let deadline = object["spec"]["progressDeadlineSeconds"].as_i64();
    if deadline.is_some_and(|seconds| seconds != i64::from(i32::MAX)) {
        let progress = condition(object, "Progressing", "True");
        let has_finished = progress.is_some_and(|progress| progress["reason"] == "NewReplicaSetAvailable");
        require(has_finished, "its rollout has not finished")?;
    }
    require(condition(object, "Available", "True").is_some(), "it is not available")
}

fn stateful_set(object: &Value) -> Result<(), NotReady> {
    let status = &object["status"];
    let wanted = replicas(object);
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

fn daemon_set(object: &Value) -> Result<(), NotReady> {
    let status = &object["status"];
    // A DaemonSet that its controller has not seen reports that it wants no pods.
    let (Some(_), Some(wanted)) = (status["observedGeneration"].as_i64(), status["desiredNumberScheduled"].as_i64())
    else {
        return Err(NotReady("its controller has not seen it yet".into()));
    };
    at_least(status, "currentNumberScheduled", wanted, "pods are scheduled")?;
    // Under `OnDelete`, a pod is updated only when somebody deletes it.
    if object["spec"]["updateStrategy"]["type"] != "OnDelete" {
        at_least(status, "updatedNumberScheduled", wanted, "pods are updated")?;
    }
    at_least(status, "numberAvailable", wanted, "pods are available")?;
    at_least(status, "numberReady", wanted, "pods are ready")
}

fn replica_set(object: &Value) -> Result<(), NotReady> {
    let status = &object["status"];
    let wanted = replicas(object);
    forbid(object, "ReplicaFailure", "True", "it cannot manage its pods")?;
    at_least(status, "fullyLabeledReplicas", wanted, "replicas are labelled")?;
    at_least(status, "availableReplicas", wanted, "replicas are available")?;
    at_least(status, "readyReplicas", wanted, "replicas are ready")?;
    no_surplus(status, wanted)
}

fn pod(object: &Value) -> Result<ReadySince, NotReady> {
    let status = &object["status"];
    if status["phase"] == "Succeeded" {
        return Ok(None);
    }
    let running = status["phase"] == "Running";
    if running && let Some(ready) = condition(object, "Ready", "True") {
        return Ok(transition_time(ready));
    }
    forbid(object, "PodScheduled", "False", "it is not scheduled")?;
    for container in items(&status["containerStatuses"]) {
        if let Some(reason) = container["state"]["waiting"]["reason"].as_str() {
            return Err(NotReady(format!("its container {} is waiting: {reason}", text(container, "/name"))));
        }
    }
    let why = if running { "it is running but not ready" } else { "it is not running yet" };
    Err(NotReady(why.into()))
}

fn job(object: &Value) -> Result<ReadySince, NotReady> {
    if let Some(complete) = condition(object, "Complete", "True") {
        return Ok(transition_time(complete));
    }
    forbid(object, "Suspended", "True", "it is suspended")?;
    let [active, succeeded, failed] = ["active", "succeeded", "failed"].map(|field| count(&object["status"], field));
    Err(NotReady(format!("it is not complete: {active} active, {succeeded} succeeded, {failed} failed")))
}

pub(super) fn crd(object: &Value) -> Result<ReadySince, NotReady> {
    forbid(object, "Established", "False", "it is not established")?;
    match condition(object, "Established", "True") {
        Some(established) => Ok(transition_time(established)),
        None => Err(NotReady("it is not established".into())),
    }
}

fn require(holds: bool, otherwise: &str) -> Result<(), NotReady> {
    if holds { Ok(()) } else { Err(NotReady(otherwise.into())) }
}

/// Requires that the object has no condition of this type and status.
fn forbid(object: &Value, kind: &str, status: &str, meaning: &str) -> Result<(), NotReady> {
    match condition(object, kind, status) {
        Some(found) => Err(NotReady(explain(meaning, found))),
        None => Ok(()),
    }
}

fn at_least(status: &Value, field: &str, wanted: i64, what: &str) -> Result<(), NotReady> {
    let have = count(status, field);
    if have < wanted {
        return Err(NotReady(format!("{have} of {wanted} {what}")));
    }
    Ok(())
}

fn no_surplus(status: &Value, wanted: i64) -> Result<(), NotReady> {
    let have = count(status, "replicas");
    if have > wanted {
        return Err(NotReady(format!("it is scaling down from {have} replicas to {wanted}")));
    }
    Ok(())
}

pub(super) fn condition<'a>(object: &'a Value, kind: &str, status: &str) -> Option<&'a Value> {
    let conditions = items(&object["status"]["conditions"]);
    conditions.iter().find(|condition| condition["type"] == kind && condition["status"] == status)
}

/// When a condition last changed, if it says so.
pub fn transition_time(condition: &Value) -> Option<Timestamp> {
    condition["lastTransitionTime"].as_str()?.parse().ok()
}

pub(super) fn explain(meaning: &str, condition: &Value) -> String {
    format!("{meaning}{}", quotation(condition).unwrap_or_default())
}

/// The end of a reason that quotes a controller's message, cut to a length that suits a status.
pub fn quotation(condition: &Value) -> Option<String> {
    let field = |name: &str| condition[name].as_str().unwrap_or_default();
    match (field("message"), field("reason")) {
        ("", "") => None,
        ("", detail) | (detail, _) => Some(format!(": {detail:.300}")),
    }
}

/// The statuses of a pod's containers, its init containers first.
pub(super) fn containers(pod: &Value) -> impl Iterator<Item = &Value> {
    items(&pod["status"]["initContainerStatuses"]).iter().chain(items(&pod["status"]["containerStatuses"]))
}

pub(super) fn replicas(object: &Value) -> i64 {
    object["spec"]["replicas"].as_i64().unwrap_or(1)
}

pub(super) fn count(status: &Value, field: &str) -> i64 {
    status[field].as_i64().unwrap_or(0)
}
