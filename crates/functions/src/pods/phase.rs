//! What has become of a pod, in its user's words.

use rondo_objects::identity::text;
use serde_json::Value;

use super::spec::{CONTAINER, INSTALLER};

/// All that can be said of a pod whose launcher simply left.
pub const UNEXPLAINED: &str = "its pod ended";

const NO_IMAGE: [&str; 6] = [
    "ErrImagePull",
    "ImagePullBackOff",
    "ErrImageNeverPull",
    "InvalidImageName",
    "ImageInspectError",
    "RegistryUnavailable",
];
const NO_CONTAINER: [&str; 3] = ["CreateContainerConfigError", "CreateContainerError", "RunContainerError"];

/// How far a pod has got.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Phase {
    /// It has no node; with the scheduler's reason, if it gave one.
    Unscheduled(String),
    /// Its node has said nothing about it.
    Unacknowledged,
    /// Its node is pulling images or starting containers.
    Starting,
    /// The launcher can be called.
    Running,
    /// It will not start, for this reason.
    Broken(String),
    /// It has ended or is being ended, for this reason.
    Ended(String),
}

impl Phase {
    /// Reads a pod.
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
        } else if let Some(why) = obstacle(installer, "the executor image").or_else(|| obstacle(function, "image")) {
            Self::Broken(why)
        } else if !pod["metadata"]["deletionTimestamp"].is_null() {
            Self::deleted()
        } else if matches!(text(pod, "/status/phase"), "Succeeded" | "Failed") || ended(function) {
            // Not the container's message, which any earlier run could have written.
            Self::Ended(because(UNEXPLAINED, text(pod, "/status/message")))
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
    pub fn delay(&self) -> String {
        match self {
            Self::Unscheduled(why) => because("it has no node", why),
            Self::Unacknowledged => "its node has not acknowledged it".into(),
            _ => "its node is still preparing it; the pod's events say more".into(),
        }
    }
}

fn ended(container: &Value) -> bool {
    container["state"]["terminated"].is_object()
}

/// Why a container does not get going.
fn obstacle(container: &Value, called: &str) -> Option<String> {
    let (state, image) = (&container["state"], text(container, "/image"));
    let (waiting, terminated) = (&state["waiting"], &state["terminated"]);
    let cannot = |verb: &str, detail: &str| Some(because(&format!("cannot {verb} {called} {image:?}"), detail));
    match text(waiting, "/reason") {
        reason if NO_IMAGE.contains(&reason) => cannot("pull", text(waiting, "/message")),
        reason if NO_CONTAINER.contains(&reason) => cannot("start", text(waiting, "/message")),
        _ if terminated["reason"] == "StartError" => cannot("start", text(terminated, "/message")),
        _ if container["name"] == INSTALLER && terminated["exitCode"].as_i64().is_some_and(|code| code != 0) => cannot(
            "install the launcher from",
            format!("{} {}", text(terminated, "/reason"), text(terminated, "/message")).trim(),
        ),
        _ => None,
    }
}

fn because(what: &str, why: &str) -> String {
    if why.is_empty() { what.into() } else { format!("{what}: {}", why.trim_end()) }
}
