//! Objects that several Compositions desire: one owns and writes, and the others hold claims.

use rondo_api::{Prior, keys};
use rondo_cluster::Verb;
use rondo_manifest::desired::pinned;
use rondo_manifest::marks::{self, Owner, Ownership};
use rondo_objects::identity::Key;
use rondo_store::records::Presence;
use serde_json::{Value, json};

use super::client::{Place, TargetClient};
use super::record::Record;
use crate::plan::{Action, Change, Fault};

/// Claims and releases objects for one Composition.
#[derive(Clone, Copy)]
pub struct Sharing<'a> {
    pub client: TargetClient<'a>,
    pub record: &'a dyn Record,
    pub owner: &'a Owner,
}

impl Sharing<'_> {
    /// Puts our claim on another Composition's object, and returns the object; `None` if it had the claim already.
    pub async fn claim(&self, place: &Place, live: &Value) -> Result<Option<Value>, Fault> {
        if self.has_claimed(live) {
            return Ok(None);
        }
        let owner = self.owner;
        let claim = pinned(json!({"metadata": {"annotations": {owner.claim_key(): owner.key.to_string()}}}), live);
        // Under a manager of its own, so that the owner's next apply leaves the claim.
        let manager = format!("rondo-claim-{}", owner.set);
        self.client.as_manager(&manager).write(Verb::Merge, place, &claim).await.map(Some)
    }

    /// The first other Composition that claims an object and will go on desiring it.
    pub async fn heir(&self, live: &Value) -> Result<Option<Key>, Fault> {
        for claimant in self.owner.claimants(live) {
            if self.record.presence(&claimant).await? == Presence::Alive {
                return Ok(Some(claimant));
            }
        }
        Ok(None)
    }

    /// Takes our marks or our claim off an object. If it was ours, it goes to its heir, and that change is returned.
    pub async fn release(&self, place: &Place, live: &Value, record: Option<&Prior>) -> Result<Option<Change>, Fault> {
        let owner = self.owner;
        let is_ours =
            matches!(owner.ownership(live, &place.object, record), Ownership::Marked | Ownership::Recorded { .. });
        let heir = if is_ours { self.heir(live).await? } else { None };
        let has_marks =
            marks::set_label(live) == owner.set || marks::annotation(live, keys::OWNER) == owner.key.to_string();

        if heir.is_some() || is_ours && has_marks {
            self.client.merge(place, live, owner.release(live, heir.as_ref())).await?;
        } else if self.has_claimed(live) {
            self.client.merge(place, live, json!({"metadata": {"annotations": {owner.claim_key(): null}}})).await?;
        }
        Ok(is_ours.then(|| Change::new(Action::Released, &place.object)))
    }

    fn has_claimed(&self, live: &Value) -> bool {
        !marks::annotation(live, &self.owner.claim_key()).is_empty()
    }
}
