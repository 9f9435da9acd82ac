//! What a reconcile asks of the cluster that holds the Compositions.

use std::time::Duration;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use rondo_api::Composition;
use rondo_api::messages::ObjectRef;
use rondo_cluster::{Cluster, Error, Path};
use rondo_objects::identity::Key;
use rondo_objects::meta::terminating;
use rondo_slices::history::History;
use rondo_store::records::Presence;

use crate::gate::Loss;
use crate::plan::Fault;

/// The questions that a reconcile has about its own Composition, and about others.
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

/// Whether a Composition exists.
pub async fn presence(home: &Cluster, composition: &Key) -> Result<Presence, Error> {
    Ok(match home.get_metadata(&Path::of::<Composition>(composition)).await? {
        None => Presence::Gone,
        Some(found) if terminating(&found) => Presence::Leaving,
        Some(_) => Presence::Alive,
    })
}
