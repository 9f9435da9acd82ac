//! The charts that this process has fetched. They are held in memory, so nothing is left behind and none can vanish
//! under a run.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::fetch::Archive;
use super::source::Remote;
use crate::Error;

const MAX_BYTES: usize = 128 << 20;
const MAX_CHARTS: usize = 256;
/// How long a range of versions keeps its meaning.
const RANGE_LIFE: Duration = Duration::from_secs(300);
/// How long a failure answers for others, so that a fleet does not hammer a repository that is down.
const FAILURE_LIFE: Duration = Duration::from_secs(1);

static CHARTS: Cache = Cache::new(MAX_BYTES);

/// The chart, from `fetch` only if no other run has it or is getting it.
pub(super) async fn get(
    remote: &Remote,
    revision: &str,
    fetch: impl Future<Output = Result<Archive, Error>>,
) -> Result<Arc<Archive>, Error> {
    let (revision, life) = if remote.exact { ("", Duration::MAX) } else { (revision, RANGE_LIFE) };
    CHARTS.get(&(remote.clone(), revision.into()), life, fetch).await
}

type Key = (Remote, String);
/// The last attempt, and when it ended.
type Attempt = Option<(Instant, Result<Arc<Archive>, String>)>;

struct Cache {
    max_bytes: usize,
    entries: Mutex<BTreeMap<Key, Entry>>,
}

struct Entry {
    /// Locked by whoever is fetching.
    attempt: Arc<tokio::sync::Mutex<Attempt>>,
    used: Instant,
    bytes: usize,
}

impl Cache {
    const fn new(max_bytes: usize) -> Self {
        Self { max_bytes, entries: Mutex::new(BTreeMap::new()) }
    }

    async fn get(
        &self,
        key: &Key,
        life: Duration,
        fetch: impl Future<Output = Result<Archive, Error>>,
    ) -> Result<Arc<Archive>, Error> {
        let attempt = self.touch(key, None);
        let mut attempt = attempt.lock().await;
        let earlier = match &*attempt {
            Some((ended, Ok(archive))) if ended.elapsed() < life => return Ok(archive.clone()),
            Some((ended, Err(why))) if ended.elapsed() < FAILURE_LIFE => return Err(Error::Fetch(why.clone())),
            other => other.as_ref().and_then(|(_, outcome)| outcome.clone().ok()),
        };
        let outcome = match fetch.await {
            Ok(archive) => Ok(Arc::new(archive)),
            // What the range meant before is still in the range.
            Err(Error::Helm(why)) => earlier.ok_or(why),
            Err(other) => return Err(other),
        };
        self.touch(key, Some(outcome.as_ref().map_or(0, |archive| archive.bytes.len())));
        *attempt = Some((Instant::now(), outcome.clone()));
        outcome.map_err(Error::Fetch)
    }

    /// Marks an entry as just used, and drops those unused for longest until all fit.
    fn touch(&self, key: &Key, bytes: Option<usize>) -> Arc<tokio::sync::Mutex<Attempt>> {
        let mut entries = self.entries();
        let new = || Entry { attempt: Arc::default(), used: Instant::now(), bytes: 0 };
        let entry = entries.entry(key.clone()).or_insert_with(new);
        (entry.used, entry.bytes) = (Instant::now(), bytes.unwrap_or(entry.bytes));
        let attempt = entry.attempt.clone();
        while (entries.len() > MAX_CHARTS || entries.values().map(|entry| entry.bytes).sum::<usize>() > self.max_bytes)
            && let Some(oldest) = entries.iter().min_by_key(|(_, entry)| entry.used).map(|(key, _)| key.clone())
        {
            entries.remove(&oldest);
        }
        attempt
    }

    fn entries(&self) -> MutexGuard<'_, BTreeMap<Key, Entry>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(chart: &str) -> Key {
        (Remote { repo: None, chart: chart.into(), version: String::new(), exact: false }, String::new())
    }

    /// The name of the archive that the cache gives, when a fetch would give one called `fresh`, or fail.
    async fn get(cache: &Cache, chart: &str, life: Duration, fresh: Option<&str>) -> String {
        let fetched =
            fresh.map(|name| Archive { name: name.into(), bytes: vec![0; 4] }).ok_or(Error::Helm("down".into()));
        cache
            .get(&key(chart), life, async { fetched })
            .await
            .map_or_else(|error| error.to_string(), |it| it.name.clone())
    }

    #[tokio::test]
    async fn the_chart_unused_for_longest_makes_room() {
        let cache = Cache::new(8);
        for chart in ["a", "b", "a", "c"] {
            get(&cache, chart, Duration::MAX, Some("old")).await;
        }
        assert_eq!(get(&cache, "a", Duration::MAX, Some("new")).await, "old");
        assert_eq!(get(&cache, "b", Duration::MAX, Some("new")).await, "new");
    }

    #[tokio::test]
    async fn a_range_is_looked_up_again_and_survives_an_outage() {
        let cache = Cache::new(8);
        for (fresh, expected) in [(Some("1"), "1"), (Some("2"), "2"), (None, "2")] {
            assert_eq!(get(&cache, "a", Duration::ZERO, fresh).await, expected);
        }
        assert_eq!(get(&cache, "b", Duration::ZERO, None).await, "cannot fetch the chart: down");
    }

    #[tokio::test]
    async fn a_cancelled_fetch_leaves_the_work_to_the_next_run() {
        let (cache, key) = (Cache::new(8), key("a"));
        let hung = cache.get(&key, Duration::MAX, std::future::pending());
        assert!(tokio::time::timeout(Duration::ZERO, hung).await.is_err());
        assert_eq!(get(&cache, "a", Duration::MAX, Some("1")).await, "1");
    }
}
