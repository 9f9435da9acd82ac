//! What the jobs of one reconcile share.

use rondo_cluster::Cluster;
use rondo_manifest::marks::Owner;

use super::client::{TargetClient, WriteMode};
use super::gatekeeper::Gatekeeper;
use super::reach::ReachGuard;
use super::record::Record;
use super::sharing::Sharing;

/// The ways to the clusters, and the caches, that last for one reconcile.
pub struct Session<'a> {
    pub client: TargetClient<'a>,
    pub record: &'a dyn Record,
    pub gatekeeper: Gatekeeper<'a>,
    pub reach: ReachGuard<'a>,
    pub sharing: Sharing<'a>,
}

impl<'a> Session<'a> {
    pub fn new(cluster: &'a Cluster, record: &'a dyn Record, owner: &'a Owner, mode: WriteMode) -> Self {
        let client = TargetClient::new(cluster, record, &owner.manager, mode);
        let sharing = Sharing { client, record, owner };
        Self {
            client,
            record,
            gatekeeper: Gatekeeper::new(client, record, sharing),
            reach: ReachGuard::new(client, owner),
            sharing,
        }
    }
}
