//! Keeps a StatefulSet from deleting claims by shrinking, until a person has approved that.

use rondo_manifest::marks::{Origin, Ownership};
use rondo_manifest::policy::Write;
use rondo_manifest::update;
use rondo_objects::{kinds, meta, stateful_set};
use serde_json::Value;

use crate::cascade::Contents;
use crate::execute::Executor;
use crate::execute::write::Wish;
use crate::gate::{self, Facts, Purpose, Refusal, Request};
use crate::pass::{Fault, KEEPS_ITS_PODS, Outcome};

impl Executor<'_> {
    /// The gate's refusal, if writing this wish over `live` would make a StatefulSet delete claims and may not.
    pub(crate) async fn refusal_to_shrink(&self, wish: &Wish<'_>, live: &Value) -> Result<Option<Refusal>, Fault> {
        let object = &wish.place.object;
        if !kinds::is_stateful_set(&object.kind) {
            return Ok(None);
        }
        let after =
            update::with_resulting_pods(&wish.desired.content, live, wish.modes.write, &self.task.owner.manager);
        if !stateful_set::sheds_claims(live, &after) {
            return Ok(None);
        }
        let had = stateful_set::ordinals(live);
        let keeps = stateful_set::ordinals(&after);
        let is_shed = |ordinal| had.contains(&ordinal) && !keeps.contains(&ordinal);
        let claims = self.claim_owners(&object.namespace).await?.of_stateful_set(live, is_shed);
        // The claims are its own work, whoever has made the StatefulSet.
        let request = Request {
            disposable: gate::is_disposable(&wish.desired.content),
            ..Request::new(Purpose::Shrink, object, live, Origin::Made, self.task.approvals)
        };
        let facts = Facts { contents: Some(Contents { claims, ..Default::default() }), ..Default::default() };
        let verdict = self.ask_gate_knowing(wish.index, &request, facts).await?;
        Ok(verdict.err().filter(|refusal| *refusal != Refusal::AlreadyGoing))
    }

    /// Applies all of a StatefulSet's manifest but the shrinking, which the gate has refused.
    pub(crate) async fn settle_unshrunk(
        &self,
        wish: &Wish<'_>,
        live: &Value,
        ownership: Ownership,
        refusal: Refusal,
    ) -> Result<Outcome, Fault> {
        let unshrunk = self.with_pods_of(wish, Some(live), live)?;
        let mut outcome = Box::pin(self.settle_own(&unshrunk, live, ownership)).await?;
        let fault = Fault::refused(KEEPS_ITS_PODS, refusal);
        outcome.state.reconciled = fault.awaits_decision();
        outcome.state.reconciliation_error = fault.cause.message.clone();
        Ok(Outcome { fault: Some(fault), ..outcome })
    }

    /// A new StatefulSet adopts the pods that its forerunner has left, and deletes the claims of those that it does not
    /// want. If there are such pods, this creates it with all of them, so that it then shrinks like any other.
    pub(crate) async fn create_unshrunk(&self, wish: &Wish<'_>) -> Result<Option<Value>, Fault> {
        let object = &wish.place.object;
        let wanted = &wish.desired.content;
        if self.task.dry_run
            || !kinds::is_stateful_set(&object.kind)
            || !stateful_set::deletes_claims(wanted, "whenScaled")
        {
            return Ok(None);
        }
        let pods = self.pods_of_stateful_sets(&object.namespace).await?;
        let Some(before) = stateful_set::with_pods(wanted, pods.iter().filter(|pod| !meta::terminating(pod))) else {
            return Ok(None);
        };
        self.create(&self.with_pods_of(wish, None, &before)?).await.map(Some)
    }

    fn with_pods_of<'w>(&self, wish: &Wish<'w>, live: Option<&Value>, before: &Value) -> Result<Wish<'w>, Fault> {
        let mut manifest = self.manifest(wish.entry, live)?;
        stateful_set::keep_pods(&mut manifest, before);
        Ok(Wish::new(wish.place, self.wish_from(wish.index, wish.entry, &wish.place.object, manifest)?))
    }

    /// The refusal that applying an entry would meet, if it is a StatefulSet that shrinks.
    pub(crate) async fn foresee_shrinking(&self, index: usize) -> Option<Refusal> {
        let entry = &self.entries[index];
        if !entry.wanted() || entry.awaits().is_some() || !kinds::is_stateful_set(&entry.stored.object.kind) {
            return None;
        }
        let (place, Some(live)) = self.locate(&entry.stored.object).await.ok()?? else { return None };
        let wish = self.wish(index, entry, &place, Some(&live)).ok()?;
        if !matches!(wish.modes.write, Write::Apply | Write::Replace) {
            return None;
        }
        self.refusal_to_shrink(&wish, &live).await.ok()?
    }
}
