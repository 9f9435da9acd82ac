//! An audit log from which clients' requests can be counted exactly.

use serde_json::json;

use super::credentials::CONTROL_PLANE_USER;
use crate::{Error, process::Folder};

pub(super) const LOG: &str = "audit.jsonl";
const POLICY: &str = "audit-policy.json";

/// Writes the policy and returns the API server's flags.
pub(super) fn configure(folder: &Folder) -> Result<[String; 4], Error> {
    let policy = json!({
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "omitStages": ["RequestReceived", "Panic"],
        "rules": [
            { "level": "None", "users": ["system:apiserver", CONTROL_PLANE_USER] },
            { "level": "Metadata", "verbs": ["watch"] },
            { "level": "Metadata", "omitStages": ["ResponseStarted"] },
        ],
    });
    folder.write(POLICY, &policy.to_string())?;
    Ok([
        format!("--audit-policy-file={POLICY}"),
        format!("--audit-log-path={LOG}"),
        "--audit-log-mode=blocking".into(),
        // In megabytes. A rotation would hide events from readers.
        "--audit-log-maxsize=1000000".into(),
    ])
}
