//! Keeps the fleet in step with the cluster.

use std::cell::{Ref, RefCell};
use std::time::Duration;

use anyhow::Result;
use rondo_api::{Composition, InputSnapshot, Synthesizer, SynthesizerRevision};
use rondo_cluster::{Change, Cluster, Error, Path, Source, Update};
use rondo_inspect::fleet::{Fleet, Member};
use rondo_inspect::records;
use rondo_objects::selector::Shard;
use tokio::sync::watch;

/// A list that takes longer is shown as loading.
const LOADING_AFTER: Duration = Duration::from_millis(700);

/// The kinds that the page watches.
#[derive(Clone, Copy)]
pub enum WatchedKind {
    Compositions,
    Synthesizers,
    Revisions,
    Snapshots,
}

/// How one watch stands.
#[derive(Clone, Default)]
enum WatchState {
    /// The first list is on its way.
    #[default]
    Listing,
    /// There has been no list, for this reason.
    Unavailable(Error),
    Current,
    /// What was listed is no longer kept up to date, for this reason.
    Stale(Error),
}

impl WatchState {
    fn fail(&mut self, error: Error) {
        *self = match self {
            Self::Listing | Self::Unavailable(_) => Self::Unavailable(error),
            Self::Current | Self::Stale(_) => Self::Stale(error),
        };
    }
}

#[derive(Default)]
pub struct FleetCache {
    fleet: RefCell<Fleet>,
    /// One for each [`WatchedKind`].
    watches: watch::Sender<[WatchState; 4]>,
}

impl FleetCache {
    /// Runs the watches, for ever.
    pub async fn follow(&self, home: &Cluster, shard: &Shard) {
        let compositions = Path::all::<Composition>(shard.namespace.as_deref().unwrap_or_default());
        let compositions = compositions.with("labelSelector", &shard.labels.to_string());
        let member = |json: &str| serde_json::from_str(json).ok().map(Member::new);
        tokio::join!(
            self.watch(home, WatchedKind::Compositions, compositions, member, Fleet::update_members),
            self.watch(
                home,
                WatchedKind::Synthesizers,
                Path::all::<Synthesizer>(""),
                |json| serde_json::from_str(json).ok(),
                Fleet::update_synthesizers
            ),
            self.watch(
                home,
                WatchedKind::Revisions,
                Path::all::<SynthesizerRevision>(""),
                |json| serde_json::from_str(json).ok(),
                Fleet::update_revisions
            ),
            self.watch(
                home,
                WatchedKind::Snapshots,
                Path::all::<InputSnapshot>(""),
                |json| serde_json::from_str(json).ok(),
                Fleet::update_snapshots
            ),
        );
    }

    async fn watch<T>(
        &self,
        home: &Cluster,
        kind: WatchedKind,
        path: Path,
        reduce: impl Fn(&str) -> Option<T>,
        update_fleet: fn(&mut Fleet, Update<T>),
    ) {
        let report = |change: Change<T>, _| match change.into_update() {
            Ok(None) => {}
            Ok(Some(update)) => {
                update_fleet(&mut self.fleet.borrow_mut(), update);
                self.watches.send_modify(|states| states[kind as usize] = WatchState::Current);
            }
            Err(error) => self.watches.send_modify(|states| states[kind as usize].fail(error)),
        };
        home.watch_always(&Source { path, metadata_only: false }, reduce, report).await;
    }

    /// Whether a kind has been listed, once every kind has had a moment to be. Fails if this kind cannot be listed.
    pub async fn has(&self, home: &Cluster, kind: WatchedKind) -> Result<bool> {
        let mut watches = self.watches.subscribe();
        let all_answered = watches.wait_for(|states| !states.iter().any(|state| matches!(state, WatchState::Listing)));
        drop(tokio::time::timeout(LOADING_AFTER, all_answered).await);

        match &self.watches.borrow()[kind as usize] {
            WatchState::Listing => Ok(false),
            WatchState::Unavailable(error) => Err(records::failure(home, error)),
            WatchState::Current | WatchState::Stale(_) => Ok(true),
        }
    }

    /// Why what has been listed is no longer kept up to date, if it is not.
    pub fn outage(&self) -> Option<Error> {
        self.watches.borrow().iter().find_map(|state| match state {
            WatchState::Stale(error) => Some(error.clone()),
            _ => None,
        })
    }

    /// The fleet as it is now. It must not be held while anything is awaited, since the watches write to it.
    pub fn fleet(&self) -> Ref<'_, Fleet> {
        self.fleet.borrow_mut().update_places();
        self.fleet.borrow()
    }
}
