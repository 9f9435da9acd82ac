//! Lists a collection and follows it.
//!
//! A watch lists, and then follows from the list's version. When the server ends the stream, it follows again from the
//! version that it has reached. After any failure it lists again.
//!
//! Unlike kube's watcher this reports the version that it has reached, without which an object's absence says nothing,
//! and lets the caller reduce each object before any is kept.

use std::time::Duration;

use futures::StreamExt;
use rondo_api::Severity;
use rondo_objects::identity::version_number;
use rondo_objects::rejection::Rejection;
use rondo_pacing::backoff;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::request::{JSON, METADATA, METADATA_LIST, decode};
use crate::{Cluster, Error, Path, REQUEST_TIMEOUT};

/// The server sends a bookmark every minute, so a longer silence is a dead connection.
const MAX_SILENCE: Duration = Duration::from_secs(150);
/// A server that ends every watch at once must not be asked in a tight loop.
const MIN_ROUND: Duration = Duration::from_millis(250);

/// What is listed or watched.
#[derive(Clone, Debug)]
pub struct Source {
    /// The collection, with its selectors.
    pub path: Path,
    /// Whether the metadata is enough.
    pub metadata_only: bool,
}

/// What a watch reports.
#[derive(Debug)]
pub enum Change<T> {
    /// All that there is, replacing what was known.
    Listed(Vec<T>),
    /// An object was added or changed.
    Applied(T),
    /// An object was deleted, or no longer matches.
    Removed(T),
    /// The server could not be asked. The watch goes on trying, and lists again when it can.
    Failed(Error),
    /// A list is about to be asked for.
    Listing,
}

/// A change to a collection.
pub enum Update<T> {
    /// All that there is, replacing what was known.
    Listed(Vec<T>),
    /// An object was added or changed.
    Applied(T),
    /// An object was deleted, or no longer matches.
    Removed(T),
}

impl<T> Change<T> {
    /// What has changed, which is nothing while a list is only beginning.
    pub fn into_update(self) -> Result<Option<Update<T>>, Error> {
        match self {
            Self::Listed(all) => Ok(Some(Update::Listed(all))),
            Self::Applied(one) => Ok(Some(Update::Applied(one))),
            Self::Removed(one) => Ok(Some(Update::Removed(one))),
            Self::Failed(error) => Err(error),
            Self::Listing => Ok(None),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Position {
    resource_version: String,
    r#continue: String,
}

#[derive(Deserialize)]
struct Page {
    #[serde(default)]
    metadata: Position,
    items: Option<Vec<Box<RawValue>>>,
}

#[derive(Deserialize)]
struct WatchEvent<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

#[derive(Deserialize)]
struct Versioned {
    metadata: Position,
}

impl Cluster {
    /// Lists a collection in pages, and returns what `reduce` keeps of each object's JSON with the list's version.
    pub async fn list<T>(
        &self,
        source: &Source,
        reduce: impl Fn(&str) -> Option<T>,
    ) -> Result<(Vec<T>, String), Error> {
        let (accept, page_size) = if source.metadata_only { (METADATA_LIST, "1000") } else { (JSON, "100") };
        let first = source.path.clone().with("limit", page_size);
        let mut items = Vec::new();
        let mut path = first.clone();
        loop {
            let page: Page = self.fetch(&path, accept).await?;
            items.extend(page.items.iter().flatten().filter_map(|item| reduce(item.get())));
            if page.metadata.r#continue.is_empty() {
                return Ok((items, page.metadata.resource_version));
            }
            path = first.clone().with("continue", &page.metadata.r#continue);
        }
    }

    /// Reports a collection and every change to it, each with the version reached. It ends only when the server no
    /// longer has the collection or refuses the credentials, for which the caller may have a remedy.
    pub async fn watch<T>(
        &self,
        source: &Source,
        reduce: impl Fn(&str) -> Option<T>,
        mut report: impl FnMut(Change<T>, u64),
    ) -> Error {
        let mut position = None;
        let mut failures = 0;
        loop {
            let began = Instant::now();
            match self.list_and_follow(source, position.take(), &reduce, &mut report).await {
                Ok(reached) => {
                    position = Some(reached);
                    failures = 0;
                }
                Err(error) if error.code() == 404 => return error,
                Err(error) if error.code() == 401 => {
                    report(Change::Failed(error.clone()), 0);
                    return error;
                }
                Err(error) if is_position_lost(&error) => {}
                // This lists again too, since the server may come back from a backup with other versions.
                Err(error) => {
                    failures = if began.elapsed() > REQUEST_TIMEOUT { 1 } else { failures + 1 };
                    let backoff = if error.severity() == Severity::Stalled { backoff::STALLED } else { backoff::WATCH };
                    report(Change::Failed(error), 0);
                    sleep(backoff.delay(failures, source.path.as_str())).await;
                }
            }
            sleep_until(began + MIN_ROUND).await;
        }
    }

    /// Like [`watch`](Self::watch), but it never ends.
    pub async fn watch_always<T>(
        &self,
        source: &Source,
        reduce: impl Fn(&str) -> Option<T>,
        mut report: impl FnMut(Change<T>, u64),
    ) {
        for pause in backoff::WATCH.delays(source.path.as_str()) {
            let error = self.watch(source, &reduce, &mut report).await;
            report(Change::Failed(error), 0);
            sleep(pause).await;
        }
    }

    /// Follows from `position`, or from a new list if that is of no use. Returns the version that it has reached.
    async fn list_and_follow<T>(
        &self,
        source: &Source,
        position: Option<String>,
        reduce: &impl Fn(&str) -> Option<T>,
        report: &mut impl FnMut(Change<T>, u64),
    ) -> Result<String, Error> {
        if let Some(version) = position
            && !self.is_behind(source, &version).await?
        {
            return self.follow(source, version, reduce, report).await;
        }

        report(Change::Listing, 0);
        let (items, version) = self.list(source, reduce).await?;
        report(Change::Listed(items), version_number(&version));
        self.follow(source, version, reduce, report).await
    }

    /// Whether the server has been restored to before a version. It would take a watch from there, and stay silent.
    async fn is_behind(&self, source: &Source, version: &str) -> Result<bool, Error> {
        let page: Page = self.fetch(&source.path.clone().with("limit", "1"), METADATA_LIST).await?;
        Ok(version_number(&page.metadata.resource_version) < version_number(version))
    }

    /// Reports the changes after `version` until the stream ends or falls silent, and returns the version reached.
    async fn follow<T>(
        &self,
        source: &Source,
        mut version: String,
        reduce: &impl Fn(&str) -> Option<T>,
        report: &mut impl FnMut(Change<T>, u64),
    ) -> Result<String, Error> {
        let path = source.path.clone().with("watch", "true").with("allowWatchBookmarks", "true");
        let accept = if source.metadata_only { METADATA } else { JSON };
        let mut body = self.stream(&path.with("resourceVersion", &version), accept).await?;

        let mut partial_line = Vec::new();
        while let Ok(Some(frame)) = timeout(MAX_SILENCE, body.next()).await {
            for piece in frame?.split_inclusive(|byte| *byte == b'\n') {
                partial_line.extend_from_slice(piece);
                if !piece.ends_with(b"\n") {
                    continue;
                }
                let (reached, change) = read_event(&std::mem::take(&mut partial_line), reduce)?;
                version = reached;
                if let Some(change) = change {
                    report(change, version_number(&version));
                }
            }
        }
        Ok(version)
    }
}

/// The version of one line of a watch, and its change unless it is a bookmark or `reduce` drops the object.
fn read_event<T>(line: &[u8], reduce: &impl Fn(&str) -> Option<T>) -> Result<(String, Option<Change<T>>), Error> {
    let event: WatchEvent =
        serde_json::from_slice(line).map_err(|_| Error::Garbled("it is not a watch event".into()))?;
    let object = event.object.get();
    if event.r#type == "ERROR" {
        return Err(Error::Rejected(decode::<Rejection>(object.as_bytes())?.into()));
    }

    let version = decode::<Versioned>(object.as_bytes())?.metadata.resource_version;
    let change = match event.r#type {
        "BOOKMARK" => None,
        "DELETED" => reduce(object).map(Change::Removed),
        _ => reduce(object).map(Change::Applied),
    };
    Ok((version, change))
}

/// Whether the server's history has expired, or the server is behind the watch after a restore.
fn is_position_lost(error: &Error) -> bool {
    error.code() == 410 || error.to_string().contains("Too large resource version")
}
