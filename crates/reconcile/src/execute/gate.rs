//! Asks the gate, and finds out what it needs to know.

use rondo_manifest::marks::Origin;
use rondo_objects::identity::{Key, is_container, text};
use rondo_objects::{kinds, stateful_set};
use rondo_store::records::Presence;
use serde_json::Value;

use crate::cascade::Contents;
use crate::execute::Executor;
use crate::execute::requests::Place;
use crate::gate::{self, Facts, Permit, Purpose, Refusal, Request, Verdict};
use crate::pass::Fault;

impl Executor<'_> {
    /// The gate's answer about the object of the entry at `index`. It fails if a fact cannot be found out.
    pub(crate) async fn ask_gate(&self, index: usize, request: &Request<'_>) -> Result<Result<Permit, Refusal>, Fault> {
        self.ask_gate_knowing(index, request, Facts::default()).await
    }

    /// The same, where some facts are at hand.
    pub(crate) async fn ask_gate_knowing(
        &self,
        index: usize,
        request: &Request<'_>,
        mut facts: Facts,
    ) -> Result<Result<Permit, Refusal>, Fault> {
        loop {
            match gate::decide(request, &facts) {
                Verdict::Permit(permit) => return Ok(Ok(permit)),
                Verdict::Refuse(refusal) => return Ok(Err(refusal)),
                Verdict::AskWhoWantsIt => facts.wanted_by = Some(self.wanted_by(request).await?),
                Verdict::AskForContents => facts.contents = Some(Box::pin(self.contents(index, request)).await?),
            }
        }
    }

    /// Deletes an object that nothing needs any more, unless the gate refuses. Returns what remains of it.
    pub(crate) async fn delete_leftover(&self, place: &Place, live: &Value) -> Result<Option<Value>, Fault> {
        let request = Request::new(Purpose::Leftover, &place.object, live, Origin::Foreign, self.task.approvals);
        match gate::decide_blindly(&request) {
            Ok(permit) => self.delete(place, permit).await,
            Err(_) => Ok(Some(live.clone())),
        }
    }

    async fn wanted_by(&self, request: &Request<'_>) -> Result<Vec<Key>, Fault> {
        if let Some(heir) = self.heir(request.live).await? {
            return Ok(vec![heir]);
        }
        let users = self.record.unmarked_users(request.object).await?.into_iter();
        Ok(users.filter(|(_, presence)| *presence == Presence::Alive).map(|(user, _)| user).collect())
    }

    async fn contents(&self, index: usize, request: &Request<'_>) -> Result<Contents, Fault> {
        let Request { object, live, .. } = request;
        if is_container(&object.kind) {
            return self.contents_of_container(index, object, live).await;
        }
        let owners = self.claim_owners(&object.namespace).await?;
        let claims = owners.owned_by(text(live, "/metadata/uid"));
        let is_nested = kinds::is_nested(&object.kind, live);
        let mut contents = Contents { claims, is_blind: owners.is_blind && !is_nested, ..Default::default() };
        // The controller gives the claims their owner only when it next looks at them.
        if kinds::is_stateful_set(&object.kind) && stateful_set::deletes_claims(live, "whenDeleted") {
            contents.claims.extend(owners.of_stateful_set(live, |_| true));
        }
        if is_nested && (!request.has_consent() || request.origin != Origin::Made) {
            contents.losses = self.losses_of_nested(object, live).await?;
        }
        if !contents.losses.is_empty() && request.purpose == Purpose::Prune {
            contents.awaited_successor = self.awaited_successor(&object.kind).await?;
        }
        Ok(contents)
    }
}
