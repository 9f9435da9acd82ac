//! The charts that this process has fetched.
//!
//! They are held in memory, so nothing is left behind and none can vanish under a run. Each chart has a lock, so that
//! a fleet that needs the same chart fetches it once.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::Mutex as AsyncMutex;

use super::fetch::Archive;
use super::source::Remote;
use crate::Error;

const MAX_BYTES: usize = 128 << 20;
const MAX_CHARTS: usize = 256;
/// How long a range of versions keeps its meaning.
const RANGE_MAX_AGE: Duration = Duration::from_secs(300);
/// How long a failure is given to other runs too, so that a fleet does not hammer a repository that is down.
const FAILURE_MAX_AGE: Duration = Duration::from_secs(1);

static CHARTS: ChartCache = ChartCache::new(MAX_BYTES);

/// The chart. `fetch` is awaited only if no other run has the chart or is fetching it.
pub(super) async fn get(
    remote: &Remote,
    revision: &str,
    fetch: impl Future<Output = Result<Archive, Error>>,
) -> Result<Arc<Archive>, Error> {
    if remote.exact {
        CHARTS.get(&CacheKey { remote: remote.clone(), revision: None }, Duration::MAX, fetch).await
    } else {
        CHARTS.get(&CacheKey { remote: remote.clone(), revision: Some(revision.into()) }, RANGE_MAX_AGE, fetch).await
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct CacheKey {
    remote: Remote,
    /// For a range of versions, the revision of the Synthesizer for which it was resolved.
    revision: Option<String>,
}

#[derive(Default)]
enum LastFetch {
    #[default]
    None,
    Succeeded {
        at: Instant,
        archive: Arc<Archive>,
    },
    Failed {
        at: Instant,
        complaint: String,
    },
}

struct ChartCache {
    max_bytes: usize,
    entries: Mutex<BTreeMap<CacheKey, Entry>>,
}

struct Entry {
    /// Locked by whoever is fetching.
    last_fetch: Arc<AsyncMutex<LastFetch>>,
    last_used: Instant,
    bytes: usize,
}

impl ChartCache {
    const fn new(max_bytes: usize) -> Self {
        Self { max_bytes, entries: Mutex::new(BTreeMap::new()) }
    }

    async fn get(
        &self,
        key: &CacheKey,
        max_age: Duration,
        fetch: impl Future<Output = Result<Archive, Error>>,
    ) -> Result<Arc<Archive>, Error> {
        let last_fetch = self.touch(key, None);
        let mut last_fetch = last_fetch.lock().await;
        let stale = match &*last_fetch {
            LastFetch::Succeeded { at, archive } if at.elapsed() < max_age => return Ok(archive.clone()),
            LastFetch::Failed { at, complaint } if at.elapsed() < FAILURE_MAX_AGE => {
                return Err(Error::Fetch(complaint.clone()));
            }
            LastFetch::Succeeded { archive, .. } => Some(archive.clone()),
            LastFetch::Failed { .. } | LastFetch::None => None,
        };

        let archive = match (fetch.await, stale) {
            (Ok(archive), _) => Arc::new(archive),
            // The version that the range meant before is still in the range.
            (Err(Error::Helm(_)), Some(stale)) => stale,
            (Err(Error::Helm(complaint)), None) => {
                self.touch(key, Some(0));
                *last_fetch = LastFetch::Failed { at: Instant::now(), complaint: complaint.clone() };
                return Err(Error::Fetch(complaint));
            }
            (Err(other), _) => return Err(other),
        };
        self.touch(key, Some(archive.bytes.len()));
        *last_fetch = LastFetch::Succeeded { at: Instant::now(), archive: archive.clone() };
        Ok(archive)
    }

    /// Marks an entry as just used and notes its size, if one is given. Then drops the least recently used entries
    /// until the rest fit.
    fn touch(&self, key: &CacheKey, bytes: Option<usize>) -> Arc<AsyncMutex<LastFetch>> {
        let mut entries = self.entries.lock().unwrap_or_else(PoisonError::into_inner);
        let new = || Entry { last_fetch: Arc::default(), last_used: Instant::now(), bytes: 0 };
        let entry = entries.entry(key.clone()).or_insert_with(new);
        entry.last_used = Instant::now();
        if let Some(bytes) = bytes {
            entry.bytes = bytes;
        }
        let last_fetch = entry.last_fetch.clone();

        while entries.len() > MAX_CHARTS || entries.values().map(|entry| entry.bytes).sum::<usize>() > self.max_bytes {
            let oldest = entries.iter().min_by_key(|(_, entry)| entry.last_used);
            let Some(oldest) = oldest.map(|(key, _)| key.clone()) else { break };
            entries.remove(&oldest);
        }
        last_fetch
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(chart: &str) -> CacheKey {
        let remote = Remote { repo: None, chart: chart.into(), version: String::new(), exact: false };
        CacheKey { remote, revision: None }
    }

    /// The name of the archive that the cache gives, when a fetch would give one called `fresh`, or fail.
    async fn get(cache: &ChartCache, chart: &str, max_age: Duration, fresh: Option<&str>) -> String {
        let fetched = fresh
            .map(|name| Archive { name: name.into(), version: String::new(), bytes: vec![0; 4] })
            .ok_or(Error::Helm("down".into()));
        cache
            .get(&key(chart), max_age, async { fetched })
            .await
            .map_or_else(|error| error.to_string(), |archive| archive.name.clone())
    }

    #[tokio::test]
    async fn the_chart_unused_for_longest_makes_room() {
        let cache = ChartCache::new(8);
        for chart in ["a", "b", "a", "c"] {
            get(&cache, chart, Duration::MAX, Some("old")).await;
        }
        assert_eq!(get(&cache, "a", Duration::MAX, Some("new")).await, "old");
        assert_eq!(get(&cache, "b", Duration::MAX, Some("new")).await, "new");
    }

    #[tokio::test]
    async fn a_range_is_looked_up_again_and_survives_an_outage() {
        let cache = ChartCache::new(8);
        for (fresh, expected) in [(Some("1"), "1"), (Some("2"), "2"), (None, "2")] {
            assert_eq!(get(&cache, "a", Duration::ZERO, fresh).await, expected);
        }
        assert_eq!(get(&cache, "b", Duration::ZERO, None).await, "cannot fetch the chart: down");
    }

    #[tokio::test]
    async fn a_cancelled_fetch_leaves_the_work_to_the_next_run() {
        let cache = ChartCache::new(8);
        let key = key("a");
        let hung = cache.get(&key, Duration::MAX, std::future::pending());
        assert!(tokio::time::timeout(Duration::ZERO, hung).await.is_err());
        assert_eq!(get(&cache, "a", Duration::MAX, Some("1")).await, "1");
    }
}
