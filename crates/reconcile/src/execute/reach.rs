//! Keeps each write for an instance within its reach.

use std::collections::HashSet;

use futures::lock::Mutex;
use rondo_api::messages::ObjectRef;
use rondo_manifest::marks::Owner;
use rondo_objects::identity;

use super::client::TargetClient;
use crate::plan::Fault;
use crate::reach::{self, Permission};

/// Checks objects against the reach of one Composition.
pub struct ReachGuard<'a> {
    client: TargetClient<'a>,
    owner: &'a Owner,
    /// The Namespaces that were found to be the Composition's. The lock lets one read serve all objects in them.
    own_namespaces: Mutex<HashSet<String>>,
}

impl<'a> ReachGuard<'a> {
    pub fn new(client: TargetClient<'a>, owner: &'a Owner) -> Self {
        Self { client, owner, own_namespaces: Mutex::default() }
    }

    /// Fails unless an object may be written.
    pub async fn check(&self, object: &ObjectRef) -> Result<(), Fault> {
        let Some(reach) = &self.owner.reach else { return Ok(()) };
        let refusal = || Fault::stalled(reach::refusal_to_write(object));
        let name = match reach::permission(reach, &self.owner.key.namespace, object) {
            Permission::Granted => return Ok(()),
            Permission::Refused => return Err(refusal()),
            Permission::IfOwn(name) => name,
        };

        let mut own = self.own_namespaces.lock().await;
        if own.contains(name) {
            return Ok(());
        }
        let Some(namespace) = self.client.read_any_version(&identity::namespace(name)).await? else {
            // The write creates the Namespace, or fails for lack of it.
            return Ok(());
        };
        if !reach::has_marks(reach, self.owner, &namespace) {
            return Err(refusal());
        }
        own.insert(name.into());
        Ok(())
    }
}
