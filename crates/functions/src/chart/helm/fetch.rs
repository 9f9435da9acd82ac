//! Downloads a chart. Only these commands see the operator's credentials, and none of them runs a chart's templates.

use std::fmt::Display;
use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

use rondo_yaml::list::text;
use serde_json::Value;

use super::session::Session;
use super::source::{self, Remote};
use crate::Error;

/// The variables that say where credentials and trusted certificates are, and how to reach the network.
const OPERATOR_VARIABLES: [&str; 14] = [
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

/// A packed chart.
pub(super) struct Archive {
    /// The name of the file without its ending, such as `web-1.2.3`.
    pub name: String,
    pub bytes: Vec<u8>,
}

impl Archive {
    /// The version in the archive's name. Both the chart's name and its version may have dashes, and a registry spells
    /// the `+` of a version as `_`.
    pub fn version(&self) -> Option<String> {
        let mut endings = self.name.match_indices('-').map(|(dash, _)| self.name[dash + 1..].replace('_', "+"));
        endings.find(|ending| source::is_exact(ending))
    }
}

pub(super) async fn pull(session: &Session, remote: &Remote) -> Result<Archive, Error> {
    let mut pull = with_private_list(session, &["pull", &format!("--version={}", remote.version)]);
    let mut chart = remote.chart.clone();
    if let Some(url) = &remote.repo {
        // `helm pull --repo` ignores the operator's entry for a URL, so such an entry is repeated in the private list.
        if let Some(entry) = operator_entry(session, url).await? {
            add_to_private_list(session, url, &entry).await?;
            chart = format!("{ALIAS}/{chart}");
        } else {
            pull.arg(format!("--repo={url}"));
        }
    } else if remote.is_local_registry() {
        pull.arg("--plain-http");
    }

    let folder = session.path("download");
    pull.arg("--destination").arg(&folder).arg("--").arg(chart);
    tokio::fs::create_dir(&folder).await.map_err(Error::worker("create a scratch folder"))?;
    session.run(pull, b"").await?;
    session.offload(move |_| read_download(&folder)).await
}

/// `helm` with the operator's credentials.
fn as_operator(session: &Session, arguments: &[&str]) -> Command {
    let mut command = session.command(arguments);
    for name in OPERATOR_VARIABLES {
        if let Some(value) = env::var_os(name) {
            command.env(name, value);
        }
    }
    command
}

/// `helm` with the operator's credentials and the session's own list of repositories. With the operator's list, Helm
/// would want a cached index of every repository in it.
fn with_private_list(session: &Session, arguments: &[&str]) -> Command {
    let mut command = as_operator(session, arguments);
    command.env("HELM_REPOSITORY_CONFIG", session.path("repositories.yaml"));
    command
}

/// The entry for a URL in the operator's list of repositories.
async fn operator_entry(session: &Session, url: &str) -> Result<Option<Value>, Error> {
    let printed = session.run(as_operator(session, &["env", "HELM_REPOSITORY_CONFIG"]), b"").await?;
    let file = String::from_utf8_lossy(&printed).trim_end().to_owned();
    let unreadable = |why: &dyn Display| Error::Helm(format!("cannot read {file}: {why}"));

    let bytes = match tokio::fs::read(&file).await {
        Ok(bytes) => bytes,
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(unreadable(&error)),
    };
    let documents = rondo_yaml::objects(&bytes).map_err(|error| unreadable(&error))?;
    let mut entries = documents.iter().filter_map(|document| document.object["repositories"].as_array()).flatten();
    Ok(entries.find(|entry| text(entry, "url").trim_end_matches('/') == url).cloned())
}

async fn add_to_private_list(session: &Session, url: &str, entry: &Value) -> Result<(), Error> {
    let mut add = with_private_list(session, &["repo", "add"]);
    add.args(repo_add_flags(entry)).args(["--", ALIAS, url]);
    session.run(add, field_as_text(entry, "password").as_bytes()).await?;
    Ok(())
}

/// The flags of `helm repo add` that repeat an entry. The password goes to stdin, where other processes cannot see it.
fn repo_add_flags(entry: &Value) -> Vec<String> {
    let mut flags = Vec::new();
    for (field, flag) in
        [("username", "username"), ("caFile", "ca-file"), ("certFile", "cert-file"), ("keyFile", "key-file")]
    {
        let value = field_as_text(entry, field);
        if !value.is_empty() {
            flags.push(format!("--{flag}={value}"));
        }
    }
    flags.push("--password-stdin".into());
    if entry["insecure_skip_tls_verify"] == true {
        flags.push("--insecure-skip-tls-verify".into());
    }
    if entry["pass_credentials_all"] == true {
        flags.push("--pass-credentials".into());
    }
    flags
}

/// A field of an entry. Helm reads an unquoted `1234` as text here.
fn field_as_text(entry: &Value, field: &str) -> String {
    match &entry[field] {
        Value::Number(number) => number.to_string(),
        _ => text(entry, field).into(),
    }
}

/// Reads the one file that `helm pull` has written.
fn read_download(folder: &Path) -> Result<Archive, Error> {
    let failed = |cause| Error::Worker { doing: "read the chart that helm fetched", cause };
    let first = fs::read_dir(folder).map_err(failed)?.next();
    let file = first.unwrap_or_else(|| Err(io::ErrorKind::NotFound.into())).map_err(failed)?;
    if file.metadata().map_err(failed)?.len() > MAX_ARCHIVE_BYTES {
        return Err(Error::Chart(format!("the chart is larger than the limit of {} MiB", MAX_ARCHIVE_BYTES >> 20)));
    }

    let name = file.file_name().to_string_lossy().trim_end_matches(".tgz").into();
    Ok(Archive { name, bytes: fs::read(file.path()).map_err(failed)? })
}
