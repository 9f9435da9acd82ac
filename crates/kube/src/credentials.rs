//! Gets what proves who a client is: from the kubeconfig itself, from the files that it names, or from its plugin.

use std::io::IsTerminal;
use std::process::Stdio;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::HeaderValue;
use jiff::Timestamp;
use kube::config::{AuthInfo, ExecConfig, ExecInteractiveMode};
use rondo_objects::identity::text;
use secrecy::ExposeSecret;
use serde_json::{Value, json};
use tokio::process::Command;

/// How often files are read again, since whoever renews them tells nobody.
const REREAD: Duration = Duration::from_secs(60);
/// Within the time of the request that waits for it.
const PLUGIN_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, Default, PartialEq)]
pub struct Credentials {
    pub authorization: Option<HeaderValue>,
    /// A certificate and its key, in PEM.
    pub identity: Option<(Vec<u8>, Vec<u8>)>,
}

/// Credentials, and when they have to be fetched again.
pub type Fetched = (Credentials, Option<Instant>);

impl Credentials {
    /// Those that need no plugin.
    pub fn read(user: &AuthInfo) -> Result<Fetched, String> {
        let key_data = user.client_key_data.as_ref().map(ExposeSecret::expose_secret);
        let certificate =
            data_or_file("client certificate", user.client_certificate_data.as_deref(), &user.client_certificate)?;
        let identity = pair(certificate, data_or_file("client key", key_data, &user.client_key)?)?;

        // As in client-go, the file wins, and the token beside it serves while the file cannot be read.
        let token = user.token.as_ref().map(|token| token.expose_secret().to_owned());
        let token = match data_or_file("token", None, &user.token_file) {
            Ok(from_file) => from_file.map(|bytes| String::from_utf8_lossy(&bytes).into()).or(token),
            Err(error) => Some(token.ok_or(error)?),
        };
        let provided = user.auth_provider.as_ref().map(|provider| {
            let token = ["id-token", "access-token"].iter().find_map(|key| provider.config.get(*key).cloned());
            token.ok_or(format!("its auth-provider {} holds no token; use a credential plugin", provider.name))
        });
        let authorization = match (token.map(Ok).or(provided).transpose()?, &user.username) {
            (Some(token), _) => Some(bearer(&token)?),
            (None, Some(name)) => Some(basic(name, user.password.as_ref().map_or("", ExposeSecret::expose_secret))?),
            (None, None) => None,
        };
        let has_files = user.token_file.is_some() || user.client_certificate.is_some() || user.client_key.is_some();
        Ok((Self { authorization, identity }, has_files.then(|| Instant::now() + REREAD)))
    }

    /// A plugin is asked only if the kubeconfig has no token.
    pub async fn fetch(user: &AuthInfo) -> Result<Fetched, String> {
        let (own, reread) = Self::read(user)?;
        let Some(plugin) = user.exec.as_ref().filter(|_| own.authorization.is_none()) else { return Ok((own, reread)) };
        let command = plugin.command.as_deref().unwrap_or_default();
        let answer = run(command, plugin).await.and_then(|status| Self::answered(&status));
        let (given, expiry) = answer.map_err(|cause| format!("its credential plugin {command:?} {cause}"))?;
        Ok((Self { identity: given.identity.or(own.identity), ..given }, expiry))
    }

    fn answered(status: &Value) -> Result<Fetched, String> {
        let field = |pointer| Some(text(status, pointer)).filter(|value| !value.is_empty());
        let [certificate, key] = ["/clientCertificateData", "/clientKeyData"].map(|name| field(name).map(Vec::from));
        let authorization = field("/token").map(bearer).transpose()?;
        let given = Self { authorization, identity: pair(certificate, key)? };
        if given == Self::default() {
            return Err("gave neither a token nor a certificate".into());
        }
        let expiry = field("/expirationTimestamp").and_then(|time| time.parse::<Timestamp>().ok());
        let left = expiry.map(|time| time.duration_since(Timestamp::now()).try_into().unwrap_or_default());
        Ok((given, left.and_then(|left| Instant::now().checked_add(left))))
    }
}

fn data_or_file(what: &str, data: Option<&str>, file: &Option<String>) -> Result<Option<Vec<u8>>, String> {
    let decode = |data: &str| BASE64_STANDARD.decode(data.split_whitespace().collect::<String>());
    match (data, file) {
        (Some(data), _) => decode(data).map(Some).map_err(|_| format!("its {what} is not base64")),
        (_, Some(file)) => std::fs::read(file).map(Some).map_err(|error| format!("its {what} file {file}: {error}")),
        _ => Ok(None),
    }
}

fn pair<T>(certificate: Option<T>, key: Option<T>) -> Result<Option<(T, T)>, String> {
    match certificate.is_some() == key.is_some() {
        true => Ok(certificate.zip(key)),
        false => Err("a client certificate and its key work only together".into()),
    }
}

fn bearer(token: &str) -> Result<HeaderValue, String> {
    secret_header(format!("Bearer {}", token.trim()))
}

pub fn basic(name: &str, password: &str) -> Result<HeaderValue, String> {
    secret_header(format!("Basic {}", BASE64_STANDARD.encode(format!("{name}:{password}"))))
}

fn secret_header(text: String) -> Result<HeaderValue, String> {
    let mut value = HeaderValue::try_from(text).map_err(|_| "its token has a line end or control character inside")?;
    value.set_sensitive(true);
    Ok(value)
}

/// Runs a plugin, and returns the `status` of its ExecCredential. What it says to a person goes to our stderr.
async fn run(program: &str, plugin: &ExecConfig) -> Result<Value, String> {
    let interactive = plugin.interactive_mode != Some(ExecInteractiveMode::Never) && std::io::stdin().is_terminal();
    let mut info =
        json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": {"interactive": interactive}});
    if let Some(cluster) = plugin.cluster.clone() {
        info["spec"]["cluster"] = json!(kube::config::ExecAuthCluster { proxy_url: None, ..cluster });
    }
    let variables = plugin.env.iter().flatten().filter_map(|variable| variable.get("name").zip(variable.get("value")));
    let mut command = Command::new(program);
    command.args(plugin.args.iter().flatten()).envs(variables).env("KUBERNETES_EXEC_INFO", info.to_string());
    command.stdin(if interactive { Stdio::inherit() } else { Stdio::null() }).stdout(Stdio::piped()).kill_on_drop(true);
    let hint = plugin.install_hint.as_ref().map(|hint| format!("; {}", hint.trim())).unwrap_or_default();
    let child = command.spawn().map_err(|error| format!("cannot be started: {error}{hint}"))?;
    let output = tokio::time::timeout(PLUGIN_TIMEOUT, child.wait_with_output()).await;
    match output.map_err(|_| format!("gave no answer in {} s", PLUGIN_TIMEOUT.as_secs()))? {
        Ok(output) if output.status.success() => serde_json::from_slice::<Value>(&output.stdout)
            .map(|credential| credential.get("status").cloned().unwrap_or_default())
            .map_err(|_| "printed no ExecCredential in JSON".into()),
        Ok(output) => Err(format!("failed with {}", output.status)),
        Err(error) => Err(format!("failed: {error}")),
    }
}
