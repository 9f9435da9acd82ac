//! A chart as `helm` finds it on this machine: a folder, or an archive in the session's folder.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use super::archive::ChartFiles;
use super::cache;
use super::fetch::{self, Archive};
use super::session::Session;
use super::source::{Remote, Source};
use crate::Error;

/// The chart's path, and the download if it has one. A range of versions is resolved anew for each `revision`.
pub(super) async fn of(
    session: &Session,
    source: &Source,
    revision: &str,
) -> Result<(PathBuf, Option<Arc<Archive>>), Error> {
    let remote = match source {
        Source::Folder(path) => return Ok((path.clone(), None)),
        Source::Remote(remote) => remote,
    };
    let archive = download(session, remote, revision).await?;
    let path = session.path("chart.tgz");
    let writing = session.offload(move |_| {
        fs::write(&path, &archive.bytes).map_err(Error::worker("store the chart"))?;
        Ok((path, Some(archive)))
    });
    writing.await
}

pub(super) async fn download(session: &Session, remote: &Remote, revision: &str) -> Result<Arc<Archive>, Error> {
    session.within_limit(cache::get(remote, revision, fetch::pull(session, remote))).await
}

/// The path of a changed copy of a chart. The session makes the copy of each `name` once.
pub(super) async fn of_copy(
    session: &Session,
    chart: &Path,
    name: &str,
    change: impl FnOnce(&mut ChartFiles) -> io::Result<()> + Send + 'static,
) -> Result<PathBuf, Error> {
    let copy = session.path(&format!("{name}.tgz"));
    if copy.exists() {
        return Ok(copy);
    }

    let original = if chart.is_dir() { package(session, chart).await? } else { chart.to_owned() };
    let copying = session.offload(move |_| {
        let repack = || {
            let mut files = ChartFiles::unpack(&fs::read(original)?)?;
            change(&mut files)?;
            files.pack()
        };
        let bytes = repack().map_err(|error| Error::Chart(format!("cannot read the chart: {error}")))?;
        fs::write(&copy, bytes).map_err(Error::worker("store the chart"))?;
        Ok(copy)
    });
    copying.await
}

/// Has Helm pack a folder, since it knows which of the files belong to the chart.
async fn package(session: &Session, folder: &Path) -> Result<PathBuf, Error> {
    let destination = session.path("packaged");
    let mut command = session.command(&["package", "--destination"]);
    command.arg(&destination).arg("--").arg(folder);
    session.run(command, b"").await?;

    let first = fs::read_dir(destination).and_then(|mut files| files.next().ok_or(io::ErrorKind::NotFound)?);
    Ok(first.map_err(Error::worker("read the packaged chart"))?.path())
}
