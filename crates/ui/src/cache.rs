//! Keeps the fleet in step with the cluster.

use std::cell::{Ref, RefCell};
use std::time::Duration;

use anyhow::Result;
use rondo_api::{Composition, Synthesizer, SynthesizerRevision};
use rondo_cluster::{Cluster, Error, Path, Source, Update};
use rondo_inspect::fleet::{Fleet, Member};
use rondo_inspect::records;
use rondo_objects::selector::Shard;
use tokio::sync::watch;

/// A list that takes longer is shown as loading.
const PATIENCE: Duration = Duration::from_millis(700);

#[derive(Clone, Copy)]
pub enum Kind {
    Compositions,
    Synthesizers,
    Revisions,
}

/// How one watch stands.
#[derive(Clone, Default)]
struct Feed {
    listed: bool,
    failure: Option<Error>,
}

#[derive(Default)]
pub struct Cache {
    fleet: RefCell<Fleet>,
    feeds: watch::Sender<[Feed; 3]>,
}

impl Cache {
    pub async fn follow(&self, home: &Cluster, shard: &Shard) {
        let compositions = Path::all::<Composition>(shard.namespace.as_deref().unwrap_or_default());
        let compositions = compositions.with("labelSelector", &shard.labels.to_string());
        let member = |json: &str| serde_json::from_str(json).ok().map(Member::new);
        tokio::join!(
            self.feed(home, Kind::Compositions, compositions, member, Fleet::update_members),
            self.feed(
                home,
                Kind::Synthesizers,
                Path::all::<Synthesizer>(""),
                |json| serde_json::from_str(json).ok(),
                Fleet::update_synthesizers
            ),
            self.feed(
                home,
                Kind::Revisions,
                Path::all::<SynthesizerRevision>(""),
                |json| serde_json::from_str(json).ok(),
                Fleet::update_revisions
            ),
        );
    }

    async fn feed<T>(
        &self,
        home: &Cluster,
        kind: Kind,
        path: Path,
        reduce: impl Fn(&str) -> Option<T>,
        take: fn(&mut Fleet, Update<T>),
    ) {
        let report = |change: rondo_cluster::Change<T>, _| match change.into_update() {
            Ok(None) => {}
            Ok(Some(update)) => {
                take(&mut self.fleet.borrow_mut(), update);
                self.feeds.send_modify(|feeds| feeds[kind as usize] = Feed { listed: true, failure: None });
            }
            Err(error) => self.feeds.send_modify(|feeds| feeds[kind as usize].failure = Some(error)),
        };
        home.watch_always(&Source { path, metadata_only: false }, reduce, report).await;
    }

    /// Whether a kind has been listed, once every kind has had a moment to be. It fails if that one cannot be.
    pub async fn has(&self, home: &Cluster, kind: Kind) -> Result<bool> {
        let (mut feeds, answered) = (self.feeds.subscribe(), |feed: &Feed| feed.listed || feed.failure.is_some());
        drop(tokio::time::timeout(PATIENCE, feeds.wait_for(|feeds| feeds.iter().all(answered))).await);
        match &self.feeds.borrow()[kind as usize] {
            Feed { listed: false, failure: Some(error) } => Err(records::failure(home, error)),
            feed => Ok(feed.listed),
        }
    }

    /// Why what has been listed is no longer kept up to date, if it is not.
    pub fn outage(&self) -> Option<Error> {
        self.feeds.borrow().iter().filter(|feed| feed.listed).find_map(|feed| feed.failure.clone())
    }

    /// Not to be held while anything is awaited.
    pub fn fleet(&self) -> Ref<'_, Fleet> {
        self.fleet.borrow_mut().settle();
        self.fleet.borrow()
    }
}
