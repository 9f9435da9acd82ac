//! Finds out whether an unbound PersistentVolumeClaim only waits for its first use.

use rondo_api::ResourceState;
use rondo_api::messages::ObjectRef;
use rondo_manifest::readiness::health;
use rondo_objects::identity::{self, Key};
use rondo_objects::kinds;

use crate::execute::Executor;
use crate::pass::Outcome;

impl Executor<'_> {
    /// Takes a claim for ready if it is unbound only because its class binds at first use.
    pub(crate) async fn excuse_unused_claim(&self, index: usize, outcome: Outcome) -> Outcome {
        let (entry, state) = (&self.entries[index], &outcome.state);
        let waits = state.reconciled && state.ready.is_none() && entry.wanted() && entry.rules.checks.is_empty();
        if !(waits
            && kinds::is_claim(&entry.stored.object.kind)
            && self.binds_late(&entry.stored.object).await == Some(true))
        {
            return outcome;
        }
        let (ready, follow) = (Some(self.now()), !entry.rules.overrides.is_empty());
        Outcome { state: ResourceState { ready, follow, waiting: String::new(), ..outcome.state }, ..outcome }
    }

    async fn binds_late(&self, claim: &ObjectRef) -> Option<bool> {
        let live = self.locate(claim).await.ok()??.1?;
        let name = Key::new("", health::unused_claim_class(&live)?);
        let class = identity::object(&identity::kind("storage.k8s.io/v1", "StorageClass"), &name);
        // It may be in the same group, and a moment behind.
        let own = self.index.naming(&class).map(|index| &self.entries[index]).find(|entry| entry.wanted());
        let class = match self.locate(&class).await.ok().flatten().and_then(|(_, live)| live) {
            Some(live) => live,
            None => self.manifest(own?, None).ok()?,
        };
        Some(class["volumeBindingMode"] == "WaitForFirstConsumer")
    }
}
