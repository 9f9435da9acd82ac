//! Whether an object that has been ready is down.
//!
//! That takes more than not being ready. A workload is short of pods whenever it scales up or a pod moves, and only its
//! pods tell those from an outage.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::failure;
use super::rules::{condition, containers, count, explain, group_and_kind, replicas, transition_time, up_to_date};
use crate::json::{items, text};

/// How long a workload may have no available pod while a new one starts.
const TIME_TO_START: SignedDuration = SignedDuration::from_secs(60);
/// How long anything may take to make up a shortfall. It is a Deployment's default progress deadline.
const TIME_TO_PROGRESS: SignedDuration = SignedDuration::from_mins(10);
/// How long a container has to run before it counts as having recovered. One that crashes is ready between crashes.
const TIME_TO_RECOVER: SignedDuration = SignedDuration::from_secs(10);
/// The reasons for which a container waits that do not pass by themselves.
const STUCK_REASONS: [&str; 5] =
    ["CrashLoopBackOff", "ImagePullBackOff", "InvalidImageName", "CreateContainerConfigError", "CreateContainerError"];

/// How an object that has been ready stands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Availability {
    /// The object is as it should be.
    Up,
    /// The object is on its way somewhere. It is not down, and may be later without any change to it.
    Changing,
    /// The object is down, for this reason.
    Down(String),
}

/// What is known of an object besides its own fields.
#[derive(Clone, Copy)]
pub struct Circumstances<'a> {
    /// The pods that a workload selects, if [`needs_pods`] asks for them and they can be read.
    pub pods: &'a [Value],
    /// Whether the object was down at the last look.
    pub was_down: bool,
    /// The present time.
    pub now: Timestamp,
}

/// How many pods a workload has available, and how many it wants.
struct PodCount {
    available: i64,
    wanted: i64,
}

fn pod_count(object: &Value) -> Option<PodCount> {
    let status = &object["status"];
    let (available, wanted) = match group_and_kind(object) {
        ("apps" | "extensions", "Deployment" | "ReplicaSet") => (count(status, "availableReplicas"), replicas(object)),
        ("apps", "StatefulSet") => (count(status, "readyReplicas"), replicas(object)),
        ("apps" | "extensions", "DaemonSet") => {
            (count(status, "numberAvailable"), count(status, "desiredNumberScheduled"))
        }
        ("", "Pod") if status["phase"] == "Succeeded" => (0, 0),
        ("", "Pod") => (i64::from(is_ready(object)), 1),
        _ => return None,
    };
    Some(PodCount { available, wanted })
}

/// Whether an object is a pod or keeps pods running.
pub fn is_workload(object: &Value) -> bool {
    pod_count(object).is_some()
}

/// Whether the [`availability`] of an object depends on the pods that it selects.
pub fn needs_pods(object: &Value, was_down: bool) -> bool {
    object["kind"] != "Pod" && pod_count(object).is_some_and(|pods| was_down || pods.available < pods.wanted)
}

/// How a live object that has been ready stands.
pub fn availability(object: &Value, circumstances: Circumstances) -> Availability {
    if let Some(why) = failure(object) {
        return Availability::Down(why);
    }
    match pod_count(object) {
        Some(count) if object["kind"] == "Pod" => {
            of_workload(object, &count, Circumstances { pods: std::slice::from_ref(object), ..circumstances })
        }
        Some(count) => of_workload(object, &count, circumstances),
        None => by_ready_condition(object, circumstances),
    }
}

fn of_workload(
    workload: &Value,
    count: &PodCount,
    Circumstances { pods, was_down, now }: Circumstances,
) -> Availability {
    let PodCount { available, wanted } = count;
    let staying = || pods.iter().filter(|pod| !is_leaving(pod));
    if available >= wanted {
        let has_just_restarted = was_down && staying().any(|pod| has_just_restarted(pod, now));
        return if has_just_restarted { Availability::Down("a pod keeps restarting".into()) } else { Availability::Up };
    }

    let shortfall = format!("{available} of {wanted} pods are available");
    if let Some(trouble) = staying().find_map(why_stuck) {
        return Availability::Down(format!("{shortfall}, and {trouble}"));
    }
    let is_down = if *available == 0 {
        // Scaling up from nothing begins with a status that is about the earlier spec.
        let is_starting = up_to_date(workload).is_err() || pods.iter().any(|pod| is_being_replaced(pod, now));
        was_down || !is_starting
    } else {
        let unready_pods = staying().filter_map(|pod| condition(pod, "Ready", "False"));
        let unschedulable_pods = staying().filter_map(|pod| condition(pod, "PodScheduled", "False"));
        let mut shortfalls = unready_pods.chain(unschedulable_pods).chain(condition(workload, "Available", "False"));
        shortfalls.any(|condition| is_older(transition_time(condition), TIME_TO_PROGRESS, now))
    };
    if is_down { Availability::Down(shortfall) } else { Availability::Changing }
}

/// Whether an object's controller has yet to see its spec, or says that it is busy with it and is not overdue.
pub fn is_at_work(object: &Value, now: Timestamp) -> bool {
    let reconciling = condition(object, "Reconciling", "True");
    up_to_date(object).is_err()
        || reconciling.is_some_and(|since| !is_older(transition_time(since), TIME_TO_PROGRESS, now))
}

/// Many controllers take back `Ready` for every reconcile, and say so.
fn by_ready_condition(object: &Value, Circumstances { was_down, now, .. }: Circumstances) -> Availability {
    let Some(unready) = condition(object, "Ready", "False").or_else(|| condition(object, "Ready", "Unknown")) else {
        return Availability::Up;
    };
    let is_busy = unready["status"] == "Unknown" || condition(object, "Reconciling", "True").is_some();
    if is_busy && !was_down && !is_older(transition_time(unready), TIME_TO_PROGRESS, now) {
        return Availability::Changing;
    }
    Availability::Down(explain("it is not ready", unready))
}

fn is_ready(pod: &Value) -> bool {
    condition(pod, "Ready", "True").is_some()
}

/// Whether a pod is being deleted, or has ended, as an evicted one has. Its workload makes another.
fn is_leaving(pod: &Value) -> bool {
    !pod["metadata"]["deletionTimestamp"].is_null() || matches!(text(pod, "/status/phase"), "Failed" | "Succeeded")
}

/// What keeps a pod from becoming ready, if waiting will not help. No text of the pod's own is quoted.
fn why_stuck(pod: &Value) -> Option<String> {
    if is_ready(pod) {
        return None;
    }
    let mut waiting = containers(pod).map(|container| text(container, "/state/waiting/reason"));
    if let Some(reason) = waiting.find(|reason| STUCK_REASONS.contains(reason)) {
        return Some(format!("a pod is in {reason}"));
    }
    // An init container is meant to end. A crash loop shows as an ended container before it shows as a waiting one.
    let mut main_containers = items(&pod["status"]["containerStatuses"]).iter();
    let ended = main_containers.find_map(|container| container["state"]["terminated"]["exitCode"].as_i64())?;
    Some(format!("a container has exited with {ended}"))
}

fn has_just_restarted(pod: &Value, now: Timestamp) -> bool {
    containers(pod).filter(|container| count(container, "restartCount") > 0).any(|container| {
        let started = text(container, "/state/running/startedAt").parse().ok();
        started.is_some() && !is_older(started, TIME_TO_RECOVER, now)
    })
}

/// Whether a pod is new, or makes way for a new one, and has not taken too long over that.
fn is_being_replaced(pod: &Value, now: Timestamp) -> bool {
    let times = ["/metadata/creationTimestamp", "/metadata/deletionTimestamp"].map(|time| text(pod, time).parse().ok());
    times.into_iter().any(|time| time.is_some() && !is_older(time, TIME_TO_START, now))
}

fn is_older(time: Option<Timestamp>, age: SignedDuration, now: Timestamp) -> bool {
    time.is_some_and(|time| now.duration_since(time) > age)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Availability::{Changing, Up};
    use super::*;

    const NOW: &str = "2024-01-01T12:00:00Z";
    const JUST_NOW: &str = "2024-01-01T11:59:55Z";
    const MINUTES_AGO: &str = "2024-01-01T11:55:00Z";
    const LONG_AGO: &str = "2024-01-01T11:00:00Z";

    fn deployment(available: i64, wanted: i64) -> Value {
        json!({
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "spec": {"replicas": wanted},
            "status": {"availableReplicas": available},
        })
    }

    fn unready_pod(since: &str, state: &Value) -> Value {
        json!({
            "metadata": {"creationTimestamp": since},
            "status": {
                "conditions": [{"type": "Ready", "status": "False", "lastTransitionTime": since}],
                "containerStatuses": [{"state": state}],
            },
        })
    }

    fn starting(since: &str) -> Value {
        unready_pod(since, &json!({"waiting": {"reason": "ContainerCreating"}}))
    }

    fn stands(object: &Value, pods: &[Value], was_down: bool) -> Availability {
        availability(object, Circumstances { pods, was_down, now: NOW.parse().unwrap() })
    }

    fn down(why: &str) -> Availability {
        Availability::Down(why.into())
    }

    #[test]
    fn scaling_up_is_no_outage_until_it_is_overdue() {
        assert_eq!(stands(&deployment(2, 2), &[], false), Up);
        assert_eq!(stands(&deployment(0, 0), &[], false), Up);
        assert_eq!(stands(&deployment(2, 10), &[starting(MINUTES_AGO)], false), Changing);
        assert_eq!(stands(&deployment(2, 10), &[starting(LONG_AGO)], false), down("2 of 10 pods are available"));
    }

    #[test]
    fn the_only_pod_may_move() {
        let mut leaving = unready_pod(LONG_AGO, &json!({"terminated": {"exitCode": 143}}));
        leaving["metadata"]["deletionTimestamp"] = NOW.into();
        assert_eq!(stands(&deployment(0, 1), &[leaving], false), Changing);
        assert_eq!(stands(&deployment(0, 1), &[starting(JUST_NOW)], false), Changing);

        let outage = down("0 of 1 pods are available");
        assert_eq!(stands(&deployment(0, 1), &[starting(MINUTES_AGO)], false), outage);
        assert_eq!(stands(&deployment(0, 1), &[], false), outage);
        assert_eq!(stands(&deployment(0, 1), &[starting(JUST_NOW)], true), outage, "a new pod is no recovery yet");
    }

    #[test]
    fn one_crashing_pod_is_an_outage_at_once() {
        let waiting = unready_pod(JUST_NOW, &json!({"waiting": {"reason": "CrashLoopBackOff"}}));
        let why = "2 of 3 pods are available, and a pod is in CrashLoopBackOff";
        assert_eq!(stands(&deployment(2, 3), &[waiting], false), down(why));

        let mut ended = unready_pod(JUST_NOW, &json!({"terminated": {"exitCode": 1}}));
        let why = "2 of 3 pods are available, and a container has exited with 1";
        assert_eq!(stands(&deployment(2, 3), &[ended.clone()], false), down(why));

        ended["status"]["phase"] = "Failed".into();
        assert_eq!(stands(&deployment(2, 3), &[ended], false), Changing, "an evicted pod is replaced");
    }

    #[test]
    fn the_moment_between_two_crashes_is_no_recovery() {
        let restarted = |at| json!({"status": {"containerStatuses": [{"restartCount": 3, "state": {"running": {"startedAt": at}}}]}});
        assert_eq!(stands(&deployment(1, 1), &[restarted(JUST_NOW)], true), down("a pod keeps restarting"));
        assert_eq!(stands(&deployment(1, 1), &[restarted(MINUTES_AGO)], true), Up);
    }

    #[test]
    fn a_custom_resource_may_reconcile_for_a_while() {
        let database = |status, since| {
            let ready = json!({"type": "Ready", "status": status, "reason": "Why", "lastTransitionTime": since});
            json!({"apiVersion": "example.com/v1", "kind": "Database", "status": {"conditions": [ready]}})
        };
        assert_eq!(stands(&database("True", LONG_AGO), &[], true), Up);
        assert_eq!(stands(&database("False", JUST_NOW), &[], false), down("it is not ready: Why"));
        assert_eq!(stands(&database("Unknown", JUST_NOW), &[], false), Changing);
        assert_eq!(stands(&database("Unknown", LONG_AGO), &[], false), down("it is not ready: Why"));
    }
}
