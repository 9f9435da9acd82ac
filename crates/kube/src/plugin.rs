//! Runs a kubeconfig's credential plugin.
//!
//! kube-client can run one too, but it does so three times for each client, blocks the thread with no time limit, and
//! puts the plugin's output into its error. It never asks again for a certificate, or for a token that is refused.

use std::io::IsTerminal;
use std::process::Stdio;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use kube::config::{ExecAuthCluster, ExecConfig, ExecInteractiveMode};
use serde_json::{Value, json};
use tokio::process::Command;
use tokio::time::timeout;

use crate::credentials::{Credentials, Identity, bearer};
use crate::error::PluginError;

/// Shorter than the time limit of the request that waits for the plugin.
const PLUGIN_TIMEOUT: Duration = Duration::from_secs(60);

/// What a plugin has given.
pub(crate) struct IssuedCredentials {
    pub credentials: Credentials,
    pub expires: Option<Instant>,
}

/// Runs a plugin, and reads its ExecCredential. What the plugin says to a person goes to Rondo's stderr.
pub(crate) async fn run(plugin: &ExecConfig) -> Result<IssuedCredentials, PluginError> {
    let hint = plugin.install_hint.as_ref().map(|hint| hint.trim().to_owned());
    let child = command(plugin).spawn().map_err(|cause| PluginError::Start { cause, hint })?;

    let ended = timeout(PLUGIN_TIMEOUT, child.wait_with_output()).await;
    let output = ended.map_err(|_| PluginError::TimedOut(PLUGIN_TIMEOUT))?.map_err(PluginError::Wait)?;
    if !output.status.success() {
        return Err(PluginError::Failed(output.status));
    }
    parse(&output.stdout)
}

fn command(plugin: &ExecConfig) -> Command {
    let interactive = plugin.interactive_mode != Some(ExecInteractiveMode::Never) && std::io::stdin().is_terminal();
    let mut info =
        json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": {"interactive": interactive}});
    if let Some(cluster) = plugin.cluster.clone() {
        // `Config` has put a placeholder in `proxy_url`.
        info["spec"]["cluster"] = json!(ExecAuthCluster { proxy_url: None, ..cluster });
    }

    let mut command = Command::new(plugin.command.as_deref().unwrap_or_default());
    command.args(plugin.args.iter().flatten());
    for variable in plugin.env.iter().flatten() {
        if let (Some(name), Some(value)) = (variable.get("name"), variable.get("value")) {
            command.env(name, value);
        }
    }
    command.env("KUBERNETES_EXEC_INFO", info.to_string());
    command.stdin(if interactive { Stdio::inherit() } else { Stdio::null() });
    command.stdout(Stdio::piped()).kill_on_drop(true);
    command
}

fn parse(stdout: &[u8]) -> Result<IssuedCredentials, PluginError> {
    let answer: Value = serde_json::from_slice(stdout).map_err(|_| PluginError::NotJson)?;
    let field = |name: &str| answer["status"][name].as_str().filter(|value| !value.is_empty());

    let authorization = field("token").map(bearer).transpose()?;
    let certificate = field("clientCertificateData").map(Vec::from);
    let identity = Identity::from_parts(certificate, field("clientKeyData").map(Vec::from))?;
    if authorization.is_none() && identity.is_none() {
        return Err(PluginError::NoCredentials);
    }

    let expires = field("expirationTimestamp").and_then(instant_of);
    Ok(IssuedCredentials { credentials: Credentials { authorization, identity }, expires })
}

/// A time in the past counts as now.
fn instant_of(timestamp: &str) -> Option<Instant> {
    let left = timestamp.parse::<Timestamp>().ok()?.duration_since(Timestamp::now());
    Instant::now().checked_add(left.try_into().unwrap_or_default())
}
