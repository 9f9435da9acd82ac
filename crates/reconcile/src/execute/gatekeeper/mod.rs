//! Asks the gate whether an object may be deleted, and reads the facts that the gate asks for in turn.

mod claim_owners;
mod containers;
mod memo;
mod nested;

use std::rc::Rc;

use rondo_api::KindRef;
use rondo_api::messages::ObjectRef;
use rondo_manifest::marks::Origin;
use rondo_objects::identity::{Key, is_container};
use rondo_objects::json::text;
use rondo_objects::{kinds, stateful_set};
use rondo_store::records::Presence;
use serde_json::Value;

use self::claim_owners::ClaimOwners;
pub use self::containers::{has_finalizing_resources, held_by};
use self::memo::Memo;
use super::client::{Place, TargetClient};
use super::record::Record;
use super::sharing::Sharing;
use crate::gate::{self, Contents, DeletionFacts, DeletionRequest, Permit, Purpose, Refusal, Verdict};
use crate::plan::{EntryRef, Fault, Task};

/// What the gate says in the end.
pub type GateAnswer = Result<Permit, Refusal>;

/// Asks the gate for one reconcile, and remembers the facts that many deletions have in common.
pub struct Gatekeeper<'a> {
    client: TargetClient<'a>,
    record: &'a dyn Record,
    sharing: Sharing<'a>,
    /// By namespace, so that pruning many objects takes one list of claims.
    claim_owners: Memo<String, Rc<ClaimOwners>>,
    /// By kind, a new nested object that has yet to claim its objects.
    awaited_successors: Memo<KindRef, Option<ObjectRef>>,
}

impl<'a> Gatekeeper<'a> {
    pub fn new(client: TargetClient<'a>, record: &'a dyn Record, sharing: Sharing<'a>) -> Self {
        Self { client, record, sharing, claim_owners: Memo::new(), awaited_successors: Memo::new() }
    }

    /// The gate's answer to a request that is made for `entry`. Fails if a fact cannot be found out.
    pub async fn ask(&self, entry: EntryRef<'_>, request: &DeletionRequest<'_>) -> Result<GateAnswer, Fault> {
        self.ask_knowing(entry, request, DeletionFacts::default()).await
    }

    /// Like [`Self::ask`], where these claims are known to be all that would be lost.
    pub async fn ask_about_claims(
        &self,
        entry: EntryRef<'_>,
        request: &DeletionRequest<'_>,
        claims: Vec<Value>,
    ) -> Result<GateAnswer, Fault> {
        let contents = Some(Contents { claims, ..Default::default() });
        self.ask_knowing(entry, request, DeletionFacts { contents, ..Default::default() }).await
    }

    async fn ask_knowing(
        &self,
        entry: EntryRef<'_>,
        request: &DeletionRequest<'_>,
        mut facts: DeletionFacts,
    ) -> Result<GateAnswer, Fault> {
        loop {
            match gate::decide(request, &facts) {
                Verdict::Permit(permit) => return Ok(Ok(permit)),
                Verdict::Refuse(refusal) => return Ok(Err(refusal)),
                Verdict::AskWhoWantsIt => facts.wanted_by = Some(self.wanted_by(request).await?),
                // Boxed, because few deletions need this large future.
                Verdict::AskForContents => facts.contents = Some(Box::pin(self.contents(entry, request)).await?),
            }
        }
    }

    /// The claims of a namespace with their owners. An empty name stands for all namespaces, since a cluster-scoped
    /// object may own claims in any.
    pub async fn claim_owners(&self, namespace: &str) -> Result<Rc<ClaimOwners>, Fault> {
        let read = async || ClaimOwners::read(self.client.cluster, namespace).await.map(Rc::new);
        self.claim_owners.get_or_try_init(namespace.into(), read).await.map_err(|error| {
            let mut fault = Fault::from(error);
            fault.cause.message = format!("cannot tell whether volume claims would go with it: {fault}");
            fault
        })
    }

    /// The other Compositions that desire the object, and stay.
    async fn wanted_by(&self, request: &DeletionRequest<'_>) -> Result<Vec<Key>, Fault> {
        if let Some(heir) = self.sharing.heir(request.live).await? {
            return Ok(vec![heir]);
        }
        let users = self.record.unmarked_users(request.object).await?.into_iter();
        Ok(users.filter(|(_, presence)| *presence == Presence::Alive).map(|(user, _)| user).collect())
    }

    /// What would go with the object.
    async fn contents(&self, entry: EntryRef<'_>, request: &DeletionRequest<'_>) -> Result<Contents, Fault> {
        let DeletionRequest { object, live, .. } = *request;
        if is_container(&object.kind) {
            return containers::contents(self, entry, object, live).await;
        }

        let owners = self.claim_owners(&object.namespace).await?;
        let claims = owners.owned_by(text(live, "/metadata/uid"));
        let is_nested = kinds::is_nested(&object.kind, live);
        let mut contents = Contents { claims, is_blind: owners.is_incomplete && !is_nested, ..Default::default() };
        // The controller gives the claims their owner only when it next looks at them.
        if kinds::is_stateful_set(&object.kind) && stateful_set::deletes_claims_when_deleted(live) {
            contents.claims.extend(owners.of_stateful_set(live, |_| true));
        }

        let cluster = self.client.cluster;
        if is_nested && (!request.has_consent() || request.origin != Origin::Made) {
            contents.losses = nested::losses(cluster, self.record, entry.task().owner, object, live).await?;
        }
        if !contents.losses.is_empty() && request.purpose == Purpose::Prune {
            let search = async || nested::awaited_successor(cluster, entry.inventory, &object.kind).await;
            contents.awaited_successor = self.awaited_successors.get_or_try_init(object.kind.clone(), search).await?;
        }
        Ok(contents)
    }
}

/// Deletes an object that nothing needs any more, unless the gate refuses. Returns what remains of the object.
pub async fn delete_leftover(
    client: &TargetClient<'_>,
    task: &Task<'_>,
    place: &Place,
    live: &Value,
) -> Result<Option<Value>, Fault> {
    let request = DeletionRequest::new(Purpose::Leftover, &place.object, live, Origin::Foreign, task.approvals);
    match gate::decide_blindly(&request) {
        Ok(permit) => client.delete(place, permit).await,
        Err(_) => Ok(Some(live.clone())),
    }
}
