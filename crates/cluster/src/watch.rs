//! Lists a collection and follows it. Unlike kube's watcher this reports the version that it has reached, without
//! which an object's absence says nothing, and lets the caller reduce each object before any is kept.

use std::time::Duration;

use futures::StreamExt;
use http::Method;
use rondo_objects::identity::version_number;
use rondo_objects::rejection::Rejection;
use rondo_pacing::backoff;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::{Cluster, Error, JSON, METADATA, METADATA_LIST, Path, REQUEST_TIMEOUT, accepted, decode};

/// The server sends a bookmark every minute, so a longer silence is a dead connection.
const SILENCE: Duration = Duration::from_secs(150);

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

impl<T> Change<T> {
    /// What has changed, which is nothing while a list is only beginning.
    pub fn into_update(self) -> Result<Option<Update<T>>, Error> {
        Ok(Some(match self {
            Self::Listed(all) => Update::Listed(all),
            Self::Applied(one) => Update::Applied(one),
            Self::Removed(one) => Update::Removed(one),
            Self::Failed(error) => return Err(error),
            Self::Listing => return Ok(None),
        }))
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
struct Line<'a> {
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
        let (mut items, mut path) = (Vec::new(), first.clone());
        loop {
            let page: Page = self.call(Method::GET, &path, accept, None).await?;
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
        let (mut position, mut failures) = (None::<String>, 0);
        loop {
            let began = Instant::now();
            let round = async {
                if self.has_gone_back(source, position.as_deref()).await? {
                    position = None;
                }
                let version = match &mut position {
                    Some(version) => version,
                    position => {
                        report(Change::Listing, 0);
                        let (items, version) = self.list(source, &reduce).await?;
                        report(Change::Listed(items), version_number(&version));
                        position.insert(version)
                    }
                };
                self.follow(source, version, &reduce, &mut report).await
            };
            match round.await {
                Ok(()) => failures = 0,
                Err(error) if error.code() == 404 => return error,
                Err(error) if error.code() == 401 => {
                    report(Change::Failed(error.clone()), 0);
                    return error;
                }
                // The history has expired, or the server is behind us after a restore.
                Err(error) if error.code() == 410 || error.to_string().contains("Too large resource version") => {
                    position = None
                }
                Err(error) => {
                    // The server may come back from a backup, whose versions mean something else.
                    position = None;
                    failures = if began.elapsed() > REQUEST_TIMEOUT { 1 } else { failures + 1 };
                    let backoff = if error.severity() == rondo_api::Severity::Stalled {
                        backoff::STALLED
                    } else {
                        backoff::WATCH
                    };
                    report(Change::Failed(error), 0);
                    sleep(backoff.delay(failures, source.path.as_str())).await;
                }
            }
            // A server that ends every watch at once must not be asked in a tight loop.
            sleep_until(began + Duration::from_millis(250)).await;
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

    /// A server that has been restored to before a watch's position would take the watch, and stay silent.
    async fn has_gone_back(&self, source: &Source, position: Option<&str>) -> Result<bool, Error> {
        let Some(position) = position else { return Ok(false) };
        let page: Page = self.call(Method::GET, &source.path.clone().with("limit", "1"), METADATA_LIST, None).await?;
        Ok(version_number(&page.metadata.resource_version) < version_number(position))
    }

    async fn follow<T>(
        &self,
        source: &Source,
        version: &mut String,
        reduce: &impl Fn(&str) -> Option<T>,
        report: &mut impl FnMut(Change<T>, u64),
    ) -> Result<(), Error> {
        let path = source
            .path
            .clone()
            .with("watch", "true")
            .with("allowWatchBookmarks", "true")
            .with("resourceVersion", version);
        let open = async {
            accepted(self.send(Method::GET, &path, if source.metadata_only { METADATA } else { JSON }, None).await?)
                .await
        };
        let mut body = timeout(REQUEST_TIMEOUT, open).await.map_err(|_| Error::silent())??;
        let mut buffer = Vec::new();
        while let Ok(Some(frame)) = timeout(SILENCE, body.next()).await {
            let data = frame?;
            for piece in data.split_inclusive(|byte| *byte == b'\n') {
                buffer.extend_from_slice(piece);
                if !piece.ends_with(b"\n") {
                    continue;
                }
                let text = std::mem::take(&mut buffer);
                let line: Line =
                    serde_json::from_slice(&text).map_err(|_| Error::Garbled("it is not a watch event".into()))?;
                let object = line.object.get();
                if line.r#type == "ERROR" {
                    return Err(Error::Rejected(decode::<Rejection>(object.as_bytes())?.into()));
                }
                *version = decode::<Versioned>(object.as_bytes())?.metadata.resource_version;
                let change = match line.r#type {
                    "BOOKMARK" => None,
                    "DELETED" => reduce(object).map(Change::Removed),
                    _ => reduce(object).map(Change::Applied),
                };
                change.into_iter().for_each(|change| report(change, version_number(version)));
            }
        }
        Ok(())
    }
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
