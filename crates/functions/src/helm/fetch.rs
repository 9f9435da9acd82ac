//! Downloads a chart. Only these commands see the operator's credentials, and none of them runs a chart's templates.

use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

use serde_json::Value;

use super::program::Session;
use super::source::Remote;
use crate::Error;
use crate::read::list::text;
use crate::read::{self};

/// Where credentials and trusted certificates are, and the way out to the network.
const PASSED_ON: [&str; 14] = [
    "HOME",
    "XDG_CONFIG_HOME",
    "HELM_CONFIG_HOME",
    "HELM_REGISTRY_CONFIG",
    "HELM_REPOSITORY_CONFIG",
    "DOCKER_CONFIG",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "NO_PROXY",
    "https_proxy",
    "http_proxy",
    "no_proxy",
];
const MAX_ARCHIVE_BYTES: u64 = 32 << 20;
/// The repository's name in the private list of repositories.
const ALIAS: &str = "source";

pub(super) struct Archive {
    /// Such as `web-1.2.3`.
    pub(super) name: String,
    pub(super) bytes: Vec<u8>,
}

pub(super) async fn pull(session: &Session, remote: &Remote) -> Result<Archive, Error> {
    let mut pull = with_private_list(session, &["pull", &format!("--version={}", remote.version)]);
    let mut chart = remote.chart.clone();
    match &remote.repo {
        Some(url) if add_if_configured(session, url).await? => chart = format!("{ALIAS}/{chart}"),
        Some(url) => drop(pull.arg(format!("--repo={url}"))),
        None => drop(pull.args(remote.is_local_registry().then_some("--plain-http"))),
    }
    let folder = session.path("download");
    pull.arg("--destination").arg(&folder).arg("--").arg(chart);
    tokio::fs::create_dir(&folder).await.map_err(Error::worker("create a scratch folder"))?;
    session.run(pull, b"").await?;
    session.offload(move |_| take(&folder)).await
}

fn as_operator(session: &Session, arguments: &[&str]) -> Command {
    let mut command = session.command(arguments);
    command.envs(PASSED_ON.into_iter().filter_map(|name| Some((name, env::var_os(name)?))));
    command
}

/// Helm would want a cached index of every repository in the operator's list.
fn with_private_list(session: &Session, arguments: &[&str]) -> Command {
    let mut command = as_operator(session, arguments);
    command.env("HELM_REPOSITORY_CONFIG", session.path("repositories.yaml"));
    command
}

/// `helm pull --repo` ignores the operator's entry for a URL, so that entry is repeated in the private list.
async fn add_if_configured(session: &Session, url: &str) -> Result<bool, Error> {
    let answer = session.run(as_operator(session, &["env", "HELM_REPOSITORY_CONFIG"]), b"").await?;
    let file = String::from_utf8_lossy(&answer).trim_end().to_owned();
    let unreadable = |why: String| Error::Helm(format!("cannot read {file}: {why}"));
    let list = match tokio::fs::read(&file).await {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
        bytes => bytes.map_err(|error| unreadable(error.to_string()))?,
    };
    let list = read::objects(&list).map_err(|error| unreadable(error.to_string()))?;
    let mut entries = list.iter().filter_map(|list| list.object["repositories"].as_array()).flatten();
    let Some(entry) = entries.find(|entry| text(entry, "url").trim_end_matches('/') == url) else { return Ok(false) };
    let mut add = with_private_list(session, &["repo", "add"]);
    add.args(flags(entry)).args(["--", ALIAS, url]);
    session.run(add, scalar(entry, "password").as_bytes()).await.map(|_| true)
}

/// Helm takes an unquoted `1234` for text here.
fn scalar(entry: &Value, field: &str) -> String {
    entry[field].as_number().map_or_else(|| text(entry, field).into(), ToString::to_string)
}

fn flags(entry: &Value) -> Vec<String> {
    let valued = [("username", "username"), ("caFile", "ca-file"), ("certFile", "cert-file"), ("keyFile", "key-file")]
        .map(|(field, flag)| (flag, scalar(entry, field)))
        .into_iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(flag, value)| format!("--{flag}={value}"));
    let switches = [
        ("--password-stdin", true),
        ("--insecure-skip-tls-verify", entry["insecure_skip_tls_verify"] == true),
        ("--pass-credentials", entry["pass_credentials_all"] == true),
    ];
    valued.chain(switches.into_iter().filter(|(_, on)| *on).map(|(flag, _)| flag.into())).collect()
}

fn take(folder: &Path) -> Result<Archive, Error> {
    let failed = || Error::worker("read the chart that helm fetched");
    let only = fs::read_dir(folder).and_then(|mut files| files.next().ok_or(io::ErrorKind::NotFound)?);
    let file = only.map_err(failed())?;
    if file.metadata().map_err(failed())?.len() > MAX_ARCHIVE_BYTES {
        return Err(Error::Chart(format!("the chart is larger than the limit of {} MiB", MAX_ARCHIVE_BYTES >> 20)));
    }
    let name = file.file_name().to_string_lossy().trim_end_matches(".tgz").into();
    Ok(Archive { name, bytes: fs::read(file.path()).map_err(failed())? })
}
