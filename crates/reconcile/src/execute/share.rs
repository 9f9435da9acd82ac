//! Objects that several Compositions want: one owns and writes, and the others hold claims.

use rondo_api::{Prior, ResourceState, keys};
use rondo_cluster::Verb;
use rondo_manifest::desired::{Desired, pinned};
use rondo_manifest::marks::{self, Ownership};
use rondo_objects::identity::Key;
use rondo_store::records::Presence;
use serde_json::{Value, json};

use crate::execute::Executor;
use crate::execute::requests::Place;
use crate::execute::write::Wish;
use crate::pass::{Action, Fault, Outcome};
use crate::reach;

impl Executor<'_> {
    /// Claims an object that carries another set's marks. `None` if that Composition is gone, so that it is ours to take.
    pub(crate) async fn share(
        &self,
        wish: &Wish<'_>,
        live: &Value,
        other: Option<&Key>,
    ) -> Result<Option<Outcome>, Fault> {
        let (owner, object) = (self.task.owner, &wish.place.object);
        if let Some(other) = other
            && self.record.presence(other).await? == Presence::Gone
        {
            return Ok(None);
        }
        if let Some(refusal) = reach::refusal_to_share(owner, other, object) {
            return Err(Fault::stalled(refusal));
        }
        let claimed = !marks::annotation(live, &owner.claim_key()).is_empty();
        let live = if claimed {
            live.clone()
        } else {
            let annotations = json!({owner.claim_key(): owner.key.to_string()});
            let claim = pinned(json!({"metadata": {"annotations": annotations}}), live);
            self.send_as(&format!("rondo-claim-{}", owner.set), Verb::Merge, wish.place, &claim, false).await?
        };
        // The owner's manifest may be sealed where ours is not, or the other way round.
        let theirs = marks::content_of(marks::annotation(&live, keys::HASH));
        let agreed = [None, Some(&self.task.hash_key)]
            .into_iter()
            .any(|key| Desired::hash(&wish.desired.content, &wish.modes, key) == theirs);
        let mut outcome =
            Outcome::of(ResourceState { follow: true, ..self.observed(wish.index, &wish.modes, Some(&live)) });
        if !agreed {
            let fault = Fault::stalled(format!(
                "Composition {} owns it, and wants other content",
                marks::annotation(&live, keys::OWNER)
            ));
            let seen = outcome.state.live;
            outcome = self.failed(wish.index, fault).await;
            (outcome.state.live, outcome.state.follow) = (seen, true);
        }
        Ok(Some(outcome.with(if claimed { Action::Unchanged } else { Action::Claimed }, object, Vec::new())))
    }

    /// The first other Composition that claims an object and will go on wanting it.
    pub(crate) async fn heir(&self, live: &Value) -> Result<Option<Key>, Fault> {
        for claimant in self.task.owner.claimants(live) {
            if self.record.presence(&claimant).await? == Presence::Alive {
                return Ok(Some(claimant));
            }
        }
        Ok(None)
    }

    /// Takes our marks or our claim off an object, and hands it to a claimant if it was ours. True if it was.
    pub(crate) async fn let_go(&self, place: &Place, live: &Value, record: Option<&Prior>) -> Result<bool, Fault> {
        let owner = self.task.owner;
        let ours = matches!(owner.judge(live, &place.object, record), Ownership::Marked | Ownership::Recorded { .. });
        let heir = if ours { self.heir(live).await? } else { None };
        let has_marks =
            marks::set_label(live) == owner.set || marks::annotation(live, keys::OWNER) == owner.key.to_string();
        if heir.is_some() || ours && has_marks {
            self.merge(place, live, owner.release(live, heir.as_ref())).await?;
        } else if !marks::annotation(live, &owner.claim_key()).is_empty() {
            self.merge(place, live, json!({"metadata": {"annotations": {owner.claim_key(): null}}})).await?;
        }
        Ok(ours)
    }
}
