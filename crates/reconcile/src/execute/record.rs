//! Answers a pass's questions from the cluster that holds the Compositions.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use rondo_api::Composition;
use rondo_api::messages::ObjectRef;
use rondo_cluster::{Cluster, Error, Path};
use rondo_objects::identity::{self, Key};
use rondo_objects::meta;
use rondo_slices::history::History;
use rondo_slices::keys::Keys;
use rondo_store::records;
use rondo_store::records::Presence;
use tokio::sync::{Mutex, OnceCell};
use tokio::time::Instant;

use crate::execute::Clusters;
use crate::gate::Loss;
use crate::pass::{Fault, still_applies};

/// What a pass needs to ask of the cluster that holds the Compositions.
pub trait Record {
    /// Whether the synthesis is still current, by a read that began at most `age` before this call.
    fn is_current(&self, age: Duration) -> LocalBoxFuture<'_, Result<bool, Error>>;
    /// The manifests of earlier syntheses.
    fn history(&self) -> LocalBoxFuture<'_, Result<&History, Error>>;
    /// The other Compositions that have output an object since Eno's time, when objects got no marks or claims.
    fn unmarked_users<'a>(&'a self, object: &'a ObjectRef) -> LocalBoxFuture<'a, Result<Vec<(Key, Presence)>, Error>>;
    /// Whether another Composition exists.
    fn presence<'a>(&'a self, composition: &'a Key) -> LocalBoxFuture<'a, Result<Presence, Error>>;
    /// The data that deleting a nested Composition would lose; `None` if that cannot be told.
    fn losses_with<'a>(&'a self, _nested: &'a Composition) -> LocalBoxFuture<'a, Result<Option<Vec<Loss>>, Fault>> {
        async { Ok(None) }.boxed_local()
    }
}

/// The record of a Composition that exists.
pub struct Live<'a> {
    clusters: Clusters<'a>,
    composition: &'a Composition,
    keys: Arc<Keys>,
    /// When the last check began, and what it found.
    checked: Mutex<(Instant, bool)>,
    history: OnceCell<History>,
    /// Within how many other Compositions it is being looked into.
    depth: usize,
}

impl<'a> Live<'a> {
    /// For a pass that begins from `composition`, whose read began at `read_at`. All that has happened since, such as
    /// the wait for a slot or for a slow target, counts against the first write.
    pub fn new(
        clusters: Clusters<'a>,
        composition: &'a Composition,
        read_at: impl Into<Instant>,
        keys: Arc<Keys>,
    ) -> Self {
        Self {
            clusters,
            composition,
            keys,
            checked: Mutex::new((read_at.into(), true)),
            history: OnceCell::new(),
            depth: 0,
        }
    }

    /// The same for a Composition that is looked into, within so many others.
    pub(crate) fn nested(clusters: Clusters<'a>, composition: &'a Composition, keys: Arc<Keys>, depth: usize) -> Self {
        Self { depth, ..Self::new(clusters, composition, Instant::now(), keys) }
    }
}

impl Record for Live<'_> {
    fn is_current(&self, age: Duration) -> LocalBoxFuture<'_, Result<bool, Error>> {
        let asked = Instant::now();
        async move {
            // Callers that queue here share the next read, which begins after all of them asked.
            let mut checked = self.checked.lock().await;
            if checked.1 && checked.0 + age <= asked {
                let began = Instant::now();
                let now = records::get::<Composition>(self.clusters.home, &Key::of(&self.composition.metadata)).await?;
                *checked = (began, now.is_some_and(|now| still_applies(self.composition, &now)));
            }
            Ok(checked.1)
        }
        .boxed_local()
    }

    fn history(&self) -> LocalBoxFuture<'_, Result<&History, Error>> {
        let read = async || {
            let slices = records::earlier_slices(self.clusters.home, self.composition).await?;
            Ok(History::read(&slices, &*self.keys, &identity::job(self.composition, "")))
        };
        self.history.get_or_try_init(read).boxed_local()
    }

    fn unmarked_users<'a>(&'a self, object: &'a ObjectRef) -> LocalBoxFuture<'a, Result<Vec<(Key, Presence)>, Error>> {
        self.clusters.left_by_eno.users(self.clusters.home, self.composition, object).boxed_local()
    }

    fn presence<'a>(&'a self, composition: &'a Key) -> LocalBoxFuture<'a, Result<Presence, Error>> {
        presence(self.clusters.home, composition).boxed_local()
    }

    fn losses_with<'a>(&'a self, nested: &'a Composition) -> LocalBoxFuture<'a, Result<Option<Vec<Loss>>, Fault>> {
        self.clusters.losses_with(nested, self.keys.clone(), self.depth + 1).boxed_local()
    }
}

/// Whether a Composition exists.
pub async fn presence(home: &Cluster, composition: &Key) -> Result<Presence, Error> {
    Ok(match home.get_metadata(&Path::of::<Composition>(composition)).await? {
        None => Presence::Gone,
        Some(found) if meta::terminating(&found) => Presence::Leaving,
        Some(_) => Presence::Alive,
    })
}
