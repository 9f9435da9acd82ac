//! Downloads a chart. Only these commands see the operator's credentials, and none of them runs a chart's templates.

use std::fmt::Display;
use std::path::Path;
use std::process::Command;
use std::{fs, io};

use rondo_yaml::list::text;
use serde_json::{Value, json};

use super::archive::ChartFiles;
use super::index::{self, Entry, MAX_INDEX_BYTES};
use super::session::{Session, pass_on};
use super::source::Remote;
use crate::Error;

/// The variables that say where credentials are.
const CREDENTIAL_VARIABLES: [&str; 6] =
    ["HOME", "XDG_CONFIG_HOME", "HELM_CONFIG_HOME", "HELM_REGISTRY_CONFIG", "HELM_REPOSITORY_CONFIG", "DOCKER_CONFIG"];
const MAX_ARCHIVE_BYTES: u64 = 32 << 20;
/// The repository's name in the private list of repositories.
const ALIAS: &str = "source";

/// A packed chart.
pub(super) struct Archive {
    /// The name in its `Chart.yaml`.
    pub name: String,
    /// The version in its `Chart.yaml`. A repository may call the file anything.
    pub version: String,
    pub bytes: Vec<u8>,
}

pub(super) async fn pull(session: &Session, remote: &Remote) -> Result<Archive, Error> {
    let bytes = match &remote.repo {
        Some(url) => pull_from_repository(session, url, remote).await?,
        None => {
            let mut pull = pull_command(session, &remote.version);
            if remote.is_local_registry() {
                pull.arg("--plain-http");
            }
            download(session, pull, &remote.chart, Download::CHART).await?
        }
    };

    let reading = session.offload(move |_| {
        let metadata = ChartFiles::unpack(&bytes).and_then(|files| files.metadata());
        let metadata = metadata.map_err(|why| Error::Helm(format!("the download is not a chart: {why}")))?;
        Ok(Archive { name: text(&metadata, "name").into(), version: text(&metadata, "version").into(), bytes })
    });
    reading.await
}

async fn pull_from_repository(session: &Session, url: &str, remote: &Remote) -> Result<Vec<u8>, Error> {
    // With the operator's whole list, Helm would want a cached index of every repository in it.
    let mut repository = operator_entry(session, url).await?.unwrap_or_else(|| json!({"url": url}));
    repository["name"] = ALIAS.into();
    write(&session.path("repositories.yaml"), &json!({"repositories": [repository]})).await?;

    let whole_index = download_index(session).await?;
    let chart = remote.chart.clone();
    let versions = session.offload(move |_| Ok(index::versions(&whole_index, &chart))).await?;
    let versions = versions.map_err(|why| Error::Helm(format!("the index of {url} is invalid: {why}")))?;

    let Remote { chart, version, .. } = remote;
    if versions.is_empty() {
        return Err(Error::Helm(format!("chart {chart:?} not found in {url}")));
    }
    match pull_listed(session, chart, &versions, version, Download::CHART).await {
        // Helm's own words name the alias, and advise a command that would not help.
        Err(Error::Helm(complaint)) if complaint.contains("no chart version found") => {
            Err(Error::Helm(format!("chart {chart:?} version {version:?} not found in {url}")))
        }
        pulled => pulled,
    }
}

/// Has Helm download the repository's index without reading it. With the repository's credentials, Helm downloads
/// whatever its cached index calls a chart, so that lists `index.yaml` as one.
async fn download_index(session: &Session) -> Result<Vec<u8>, Error> {
    let as_chart = Entry { version: Some("0.0.0".into()), urls: Some(vec!["index.yaml".into()]) };
    pull_listed(session, "index", &[as_chart], "", Download::INDEX).await
}

/// Has Helm choose the `wanted` one among these versions, and download it.
async fn pull_listed(
    session: &Session,
    chart: &str,
    versions: &[Entry],
    wanted: &str,
    what: Download,
) -> Result<Vec<u8>, Error> {
    let cached_index = session.path(&format!("cache/repository/{ALIAS}-index.yaml"));
    write(&cached_index, &index::of_one_chart(chart, versions)).await?;
    download(session, pull_command(session, wanted), &format!("{ALIAS}/{chart}"), what).await
}

async fn write(file: &Path, content: &Value) -> Result<(), Error> {
    let writing = async {
        tokio::fs::create_dir_all(file.parent().unwrap_or(file)).await?;
        tokio::fs::write(file, content.to_string()).await
    };
    writing.await.map_err(Error::worker("write to a scratch folder"))
}

/// What is downloaded.
struct Download {
    name: &'static str,
    max_bytes: u64,
}

impl Download {
    const CHART: Self = Self { name: "chart", max_bytes: MAX_ARCHIVE_BYTES };
    const INDEX: Self = Self { name: "index", max_bytes: MAX_INDEX_BYTES };

    /// Reads the one file that `helm pull` has written.
    fn read(&self, folder: &Path) -> Result<Vec<u8>, Error> {
        let failed = |cause| Error::Worker { doing: "read what helm fetched", cause };
        let first = fs::read_dir(folder).map_err(failed)?.next();
        let file = first.unwrap_or_else(|| Err(io::ErrorKind::NotFound.into())).map_err(failed)?;
        if file.metadata().map_err(failed)?.len() > self.max_bytes {
            return Err(self.too_large());
        }
        fs::read(file.path()).map_err(failed)
    }

    fn too_large(&self) -> Error {
        Error::Helm(format!("the {} is larger than the limit of {} MiB", self.name, self.max_bytes >> 20))
    }
}

/// Runs a `helm pull` of `reference`, and returns the file.
async fn download(session: &Session, mut pull: Command, reference: &str, what: Download) -> Result<Vec<u8>, Error> {
    let folder = session.path(&format!("download-{}", what.name));
    pull.arg("--destination").arg(&folder).arg("--").arg(reference);
    tokio::fs::create_dir(&folder).await.map_err(Error::worker("create a scratch folder"))?;
    match session.run(pull, b"").await {
        Ok(_) => session.offload(move |_| what.read(&folder)).await,
        // Helm holds a download in memory. That is the repository's doing, and not the Synthesizer's.
        Err(error @ Error::OutOfMemory) => Err(Error::Helm(format!("to download the {}, {error}", what.name))),
        Err(error) => Err(error),
    }
}

/// `helm pull` with the operator's credentials and the session's own list of repositories.
fn pull_command(session: &Session, version: &str) -> Command {
    let mut command = as_operator(session, &["pull", &format!("--version={version}")]);
    command.env("HELM_REPOSITORY_CONFIG", session.path("repositories.yaml"));
    command
}

/// `helm` with the operator's credentials.
fn as_operator(session: &Session, arguments: &[&str]) -> Command {
    let mut command = session.command(arguments);
    pass_on(&mut command, &CREDENTIAL_VARIABLES);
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
