//! Reads a pod's status into a phase, with reasons that the Synthesizer's author can act on.

use rondo_objects::json::text;
use serde_json::Value;

use super::manifest::{CONTAINER, INSTALLER};

/// All that can be said of a pod whose launcher simply left.
pub(super) const ENDED_WITHOUT_REASON: &str = "its pod ended";

/// The reasons for which a container waits when its image cannot be pulled.
const PULL_FAILURES: [&str; 6] = [
    "ErrImagePull",
    "ImagePullBackOff",
    "ErrImageNeverPull",
    "InvalidImageName",
    "ImageInspectError",
    "RegistryUnavailable",
];
/// The reasons for which a container waits when it cannot be started.
const START_FAILURES: [&str; 3] = ["CreateContainerConfigError", "CreateContainerError", "RunContainerError"];

/// How far a pod has got.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    /// The pod has no node. This holds the scheduler's reason, if it gave one.
    Unscheduled(String),
    /// The pod's node has said nothing about it.
    Unacknowledged,
    /// The node is pulling images or starting containers.
    Starting,
    /// The launcher can be called.
    Running,
    /// The pod will not start, for this reason.
    Broken(String),
    /// The pod has ended or is being ended, for this reason.
    Ended(String),
}

impl Phase {
    /// Reads a pod. The most specific cause of an end comes first, since a deletion follows every one of them.
    pub fn of(pod: &Value) -> Self {
        let find = |list: &str, field: &str, name: &str| {
            let mut entries = pod["status"][list].as_array().into_iter().flatten();
            entries.find(|entry| entry[field] == name).unwrap_or(&Value::Null)
        };
        let installer = find("initContainerStatuses", "name", INSTALLER);
        let function = find("containerStatuses", "name", CONTAINER);
        let disruption = find("conditions", "type", "DisruptionTarget");

        if text(function, "/state/terminated/reason") == "OOMKilled" {
            Self::Ended(rondo_launcher::OUT_OF_MEMORY.into())
        } else if text(pod, "/status/reason") == "Evicted" {
            Self::Ended(because("its pod was evicted", text(pod, "/status/message")))
        } else if disruption["status"] == "True" {
            Self::Ended(because("its pod was evicted", text(disruption, "/message")))
        } else if let Some(why) =
            start_failure(installer, "the executor image").or_else(|| start_failure(function, "image"))
        {
            Self::Broken(why)
        } else if !pod["metadata"]["deletionTimestamp"].is_null() {
            Self::deleted()
        } else if matches!(text(pod, "/status/phase"), "Succeeded" | "Failed") || has_terminated(function) {
            // Not the container's message, which any earlier run could have written.
            Self::Ended(because(ENDED_WITHOUT_REASON, text(pod, "/status/message")))
        } else if function["state"]["running"].is_object() {
            Self::Running
        } else if text(pod, "/spec/nodeName").is_empty() {
            Self::Unscheduled(text(find("conditions", "type", "PodScheduled"), "/message").into())
        } else if installer.is_null() {
            Self::Unacknowledged
        } else {
            Self::Starting
        }
    }

    /// The phase of a pod that was deleted with no reason given.
    pub fn deleted() -> Self {
        Self::Ended("its pod was deleted".into())
    }

    /// Why the pod is of no more use, if it is not.
    pub fn failure(&self) -> Option<&str> {
        match self {
            Self::Broken(why) | Self::Ended(why) => Some(why),
            _ => None,
        }
    }

    /// What a pod that is still in this phase waits for.
    pub fn waiting_for(&self) -> String {
        match self {
            Self::Unscheduled(why) => because("it has no node", why),
            Self::Unacknowledged => "its node has not acknowledged it".into(),
            _ => "its node is still preparing it; the pod's events say more".into(),
        }
    }
}

fn has_terminated(container: &Value) -> bool {
    container["state"]["terminated"].is_object()
}

/// Why a container cannot start, if it cannot. `called` is what the message calls its image.
fn start_failure(container: &Value, called: &str) -> Option<String> {
    let image = text(container, "/image");
    let waiting = &container["state"]["waiting"];
    let terminated = &container["state"]["terminated"];
    let has_failed = terminated["exitCode"].as_i64().is_some_and(|code| code != 0);
    let cannot = |verb: &str, detail: &str| Some(because(&format!("cannot {verb} {called} {image:?}"), detail));

    match text(waiting, "/reason") {
        reason if PULL_FAILURES.contains(&reason) => cannot("pull", text(waiting, "/message")),
        reason if START_FAILURES.contains(&reason) => cannot("start", text(waiting, "/message")),
        _ if terminated["reason"] == "StartError" => cannot("start", text(terminated, "/message")),
        _ if container["name"] == INSTALLER && has_failed => {
            let detail = format!("{} {}", text(terminated, "/reason"), text(terminated, "/message"));
            cannot("install the launcher from", detail.trim())
        }
        _ => None,
    }
}

fn because(what: &str, why: &str) -> String {
    if why.is_empty() { what.into() } else { format!("{what}: {}", why.trim_end()) }
}
