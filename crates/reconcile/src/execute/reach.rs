//! Keeps each write for an instance within its reach.

use std::collections::HashSet;

use futures::lock::Mutex;
use rondo_api::messages::ObjectRef;
use rondo_objects::identity;

use crate::execute::Executor;
use crate::pass::Fault;
use crate::reach::{self, Permission};

/// The Namespaces that a pass has found to be its Composition's. The lock lets one read serve all objects in them.
pub(crate) type OwnNamespaces = Mutex<HashSet<String>>;

impl Executor<'_> {
    /// Fails unless an object may be written.
    pub(crate) async fn check_reach(&self, object: &ObjectRef) -> Result<(), Fault> {
        let owner = self.task.owner;
        let Some(reach) = &owner.reach else { return Ok(()) };
        let refusal = || Fault::stalled(reach::refusal_to_write(object));
        let name = match reach::permission(reach, &owner.key.namespace, object) {
            Permission::Granted => return Ok(()),
            Permission::Refused => return Err(refusal()),
            Permission::IfOwn(name) => name,
        };
        let mut own = self.own_namespaces.lock().await;
        if own.contains(name) {
            return Ok(());
        }
        let namespace = identity::namespace(name);
        match self.locate(&namespace).await?.and_then(|(_, live)| live) {
            Some(live) if reach::has_marks(reach, owner, &live) => _ = own.insert(name.into()),
            Some(_) => return Err(refusal()),
            // A write creates it, or fails for lack of it.
            None => {}
        }
        Ok(())
    }
}
