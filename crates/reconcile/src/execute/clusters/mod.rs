//! The way to any Composition's records and objects.

mod foresee;

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use rondo_api::Composition;
use rondo_api::messages::ObjectRef;
use rondo_cluster::{Cluster, Error};
use rondo_manifest::marks::Owner;
use rondo_manifest::policy::PruneLimit;
use rondo_objects::identity::{self, Key};
use rondo_objects::target::{self, Target};
use rondo_pacing::SharedRead;
use rondo_slices::entry::Entry;
use rondo_slices::history::History;
use rondo_slices::keys::Keys;
use rondo_store::eno::LeftByEno;
use rondo_store::records::{self, Presence};
use rondo_store::targets::{self, Targets, Unavailable};
use tokio::sync::OnceCell;
use tokio::time::Instant;

use self::foresee::Foresight;
use super::record::{Record, presence};
use crate::gate::{Loss, Refusal};
use crate::plan::{Fault, Goal, Settings, still_applies};

/// The way to the cluster that holds the Compositions, and to their targets.
#[derive(Clone, Copy)]
pub struct Clusters<'a> {
    /// The cluster that holds the Compositions.
    pub home: &'a Cluster,
    /// The clients of their targets.
    pub targets: &'a Targets,
    /// How objects are applied.
    pub settings: &'a Settings,
    /// The field manager that writes objects.
    pub field_manager: &'a str,
    /// What Eno's slices list.
    pub left_by_eno: &'a LeftByEno,
}

impl Clusters<'_> {
    /// The cluster that a Composition's objects go to, as whoever acts for it there. Nothing is recorded.
    pub async fn target(&self, composition: &Composition) -> Result<(Cluster, Owner), Fault> {
        let unavailable = |why: Unavailable| Fault::stalled(why.to_string());
        let (identity, home_mark) = if self.targets.of(composition) == Target::Home {
            (target::LOCAL.into(), "")
        } else {
            let cluster = self.targets.connect_for(composition).await.map_err(unavailable)?;
            let silent = |error| Fault::transient(format!("the target cluster at {}: {error}", cluster.url()));
            (targets::identity(&cluster).await.map_err(silent)?, self.targets.home_identity().await?)
        };

        let recorded = target::recorded(composition, self.settings.part_id(target::managed_cluster(composition)));
        if !recorded.is_empty() && recorded != identity {
            let message = format!("its objects are in cluster {recorded}, but the target here is cluster {identity}");
            return Err(Fault::stalled(message));
        }
        let cluster = self.targets.connect_as(composition).await.map_err(unavailable)?;
        Ok((cluster, Owner::of(composition, home_mark, self.field_manager)))
    }

    /// The gate's refusals if a Composition had these entries, and nothing had been approved. This only reads.
    pub async fn foresee_pruning(
        &self,
        composition: &Composition,
        entries: Vec<Entry>,
        keys: Arc<Keys>,
    ) -> Vec<Refusal> {
        let foresight = Foresight { clusters: *self, composition, keys, depth: 0 };
        foresight.refusals(entries, Goal::Apply(PruneLimit::None)).await
    }
}

/// Answers a reconcile's questions from the cluster that holds its Composition.
pub struct Live<'a> {
    clusters: Clusters<'a>,
    composition: &'a Composition,
    keys: Arc<Keys>,
    is_current: SharedRead<bool>,
    /// Once a read has shown that the synthesis is not current, it will never be again for this reconcile.
    is_superseded: Cell<bool>,
    history: OnceCell<History>,
    /// Within how many other Compositions this one is being looked into.
    depth: usize,
}

impl<'a> Live<'a> {
    /// For a reconcile that begins from `composition`, whose read began at `read_at`. All that has happened since, such
    /// as the wait for a slot or for a slow target, counts against the first write.
    pub fn new(
        clusters: Clusters<'a>,
        composition: &'a Composition,
        read_at: impl Into<Instant>,
        keys: Arc<Keys>,
    ) -> Self {
        let is_current = SharedRead::knowing(true, read_at.into());
        Self {
            clusters,
            composition,
            keys,
            is_current,
            is_superseded: false.into(),
            history: OnceCell::new(),
            depth: 0,
        }
    }

    async fn read_whether_current(&self) -> Result<bool, Error> {
        if !self.is_superseded.get() {
            let now = records::get::<Composition>(self.clusters.home, &Key::of(&self.composition.metadata)).await?;
            self.is_superseded.set(!now.is_some_and(|now| still_applies(self.composition, &now)));
        }
        Ok(!self.is_superseded.get())
    }
}

impl Record for Live<'_> {
    fn is_current(&self, age: Duration) -> LocalBoxFuture<'_, Result<bool, Error>> {
        self.is_current.get(Instant::now(), age, self.read_whether_current()).boxed_local()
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
        let keys = self.keys.clone();
        Foresight { clusters: self.clusters, composition: nested, keys, depth: self.depth + 1 }.losses().boxed_local()
    }
}
