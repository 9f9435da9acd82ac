//! The status that each kind of workload would get in a cluster with nodes.

use jiff::Timestamp;
use rondo_api::keys;
use rondo_manifest::marks;
use rondo_objects::json::items;
use rondo_objects::meta;
use serde_json::{Value, json};

/// An address from the range that is reserved for documentation.
const LOAD_BALANCER_ADDRESS: &str = "192.0.2.1";

pub const KINDS: [Kind; 8] = [
    Kind { api_version: "apps/v1", plural: "deployments", observes_generation: true, status: deployment },
    Kind { api_version: "apps/v1", plural: "replicasets", observes_generation: true, status: replica_set },
    Kind { api_version: "apps/v1", plural: "statefulsets", observes_generation: true, status: stateful_set },
    Kind { api_version: "apps/v1", plural: "daemonsets", observes_generation: true, status: daemon_set },
    Kind { api_version: "batch/v1", plural: "jobs", observes_generation: false, status: job },
    Kind { api_version: "v1", plural: "pods", observes_generation: false, status: pod },
    Kind { api_version: "v1", plural: "persistentvolumeclaims", observes_generation: false, status: claim },
    Kind { api_version: "v1", plural: "services", observes_generation: false, status: service },
];

/// A kind whose objects get a status.
pub struct Kind {
    pub api_version: &'static str,
    pub plural: &'static str,
    /// Whether the status has an `observedGeneration`.
    pub observes_generation: bool,
    /// The status for an object, an outcome and the present time; null if the object is to get none.
    status: fn(&Value, Outcome, &str) -> Value,
}

impl Kind {
    /// The merge patch for an object's status, if it is to get one.
    pub fn status(&self, object: &Value, now: Timestamp) -> Option<Value> {
        let mut status = (self.status)(object, Outcome::of(object), &format!("{now:.0}"));
        if status.is_null() || meta::terminating(object) {
            return None;
        }
        if self.observes_generation {
            status["observedGeneration"] = object["metadata"]["generation"].clone();
        }
        Some(status)
    }
}

/// Takes the condition `SuccessCriteriaMet` out of a status. Kubernetes 1.30 refuses it for most Jobs, and later
/// versions refuse `Complete` without it.
pub fn adapt_to_server(status: &mut Value, server_version: &str) {
    if server_version.starts_with("v1.30.")
        && let Some(conditions) = status.get_mut("conditions").and_then(Value::as_array_mut)
    {
        conditions.retain(|condition| condition["type"] != "SuccessCriteriaMet");
    }
}

/// What is to become of an object.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Starts,
    Fails,
}

impl Outcome {
    pub fn of(object: &Value) -> Self {
        if marks::annotation(object, keys::DEV_FAIL) == "true" { Self::Fails } else { Self::Starts }
    }

    /// How many of the wanted pods are ready.
    fn ready(self, wanted: i64) -> i64 {
        if self == Self::Starts { wanted } else { 0 }
    }
}

fn condition(kind: &str, holds: bool, reason: &str, now: &str) -> Value {
    json!({"type": kind, "status": if holds { "True" } else { "False" }, "reason": reason, "lastTransitionTime": now})
}

/// A condition that says why its object has failed.
fn failure(kind: &str, holds: bool, reason: &str, now: &str) -> Value {
    let mut failure = condition(kind, holds, reason, now);
    failure["message"] = format!("it has the annotation {}", keys::DEV_FAIL).into();
    failure
}

/// The counts that all kinds with replicas have.
fn replicas(object: &Value, outcome: Outcome) -> Value {
    let wanted = object["spec"]["replicas"].as_i64().unwrap_or(1);
    json!({"replicas": wanted, "readyReplicas": outcome.ready(wanted), "availableReplicas": outcome.ready(wanted)})
}

fn deployment(object: &Value, outcome: Outcome, now: &str) -> Value {
    let mut status = replicas(object, outcome);
    status["updatedReplicas"] = status["replicas"].clone();
    status["conditions"] = match outcome {
        Outcome::Starts => json!([
            condition("Available", true, "MinimumReplicasAvailable", now),
            condition("Progressing", true, "NewReplicaSetAvailable", now),
        ]),
        Outcome::Fails => json!([
            failure("Available", false, "MinimumReplicasUnavailable", now),
            failure("Progressing", false, "ProgressDeadlineExceeded", now),
        ]),
    };
    status
}

fn replica_set(object: &Value, outcome: Outcome, _now: &str) -> Value {
    let mut status = replicas(object, outcome);
    status["fullyLabeledReplicas"] = status["replicas"].clone();
    status
}

fn stateful_set(object: &Value, outcome: Outcome, _now: &str) -> Value {
    let mut status = replicas(object, outcome);
    status["currentReplicas"] = status["replicas"].clone();
    status["updatedReplicas"] = status["replicas"].clone();
    status
}

/// A DaemonSet runs on one imagined node.
fn daemon_set(_object: &Value, outcome: Outcome, _now: &str) -> Value {
    json!({
        "desiredNumberScheduled": 1,
        "currentNumberScheduled": 1,
        "updatedNumberScheduled": 1,
        "numberReady": outcome.ready(1),
        "numberAvailable": outcome.ready(1),
    })
}

fn job(object: &Value, outcome: Outcome, now: &str) -> Value {
    let is_final = |condition: &Value| condition["type"] == "Complete" || condition["type"] == "Failed";
    if object["spec"]["suspend"] == true || items(&object["status"]["conditions"]).iter().any(is_final) {
        return Value::Null;
    }
    // The server accepts a final condition only beside the one that announces it.
    match outcome {
        Outcome::Starts => {
            let conditions =
                ["SuccessCriteriaMet", "Complete"].map(|kind| condition(kind, true, "CompletionsReached", now));
            let succeeded = object["spec"]["completions"].as_i64().unwrap_or(1);
            json!({"startTime": now, "completionTime": now, "succeeded": succeeded, "conditions": conditions})
        }
        Outcome::Fails => {
            let conditions = ["FailureTarget", "Failed"].map(|kind| failure(kind, true, "BackoffLimitExceeded", now));
            json!({"startTime": now, "failed": 1, "conditions": conditions})
        }
    }
}

fn pod(object: &Value, outcome: Outcome, now: &str) -> Value {
    if object["status"]["phase"] == "Succeeded" || object["status"]["phase"] == "Failed" {
        return Value::Null;
    }
    let keeps_running = object["spec"]["restartPolicy"] == "Always";
    let phase = match outcome {
        _ if keeps_running => "Running",
        Outcome::Starts => "Succeeded",
        Outcome::Fails => "Failed",
    };
    let is_ready = keeps_running && outcome == Outcome::Starts;
    json!({"phase": phase, "conditions": [condition("Ready", is_ready, "Pretended", now)]})
}

fn claim(object: &Value, outcome: Outcome, _now: &str) -> Value {
    let spec = &object["spec"];
    let phase = if outcome == Outcome::Starts { "Bound" } else { "Lost" };
    json!({"phase": phase, "accessModes": spec["accessModes"], "capacity": spec["resources"]["requests"]})
}

fn service(object: &Value, outcome: Outcome, _now: &str) -> Value {
    if object["spec"]["type"] != "LoadBalancer" {
        return Value::Null;
    }
    let addresses = (outcome == Outcome::Starts).then(|| json!([{"ip": LOAD_BALANCER_ADDRESS}]));
    json!({"loadBalancer": {"ingress": addresses}})
}

#[cfg(test)]
mod tests {
    use super::*;

    fn conditions_of_a_finished_job(server_version: &str) -> Vec<Value> {
        let mut status = job(&json!({}), Outcome::Starts, "2025-01-01T00:00:00Z");
        adapt_to_server(&mut status, server_version);
        status["conditions"].as_array().unwrap().iter().map(|condition| condition["type"].clone()).collect()
    }

    #[test]
    fn a_finished_job_has_the_conditions_that_its_server_accepts() {
        assert_eq!(conditions_of_a_finished_job("v1.30.14"), ["Complete"]);
        assert_eq!(conditions_of_a_finished_job("v1.31.0"), ["SuccessCriteriaMet", "Complete"]);
    }
}
