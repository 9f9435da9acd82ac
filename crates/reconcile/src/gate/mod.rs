//! The gate through which every deletion goes.
//!
//! Whoever wants an object deleted describes that in a [`Request`], and [`decide`] gives a [`Permit`] or a [`Refusal`].
//! The Kubernetes client deletes nothing without a permit. Some facts take further reads, so the gate asks for them
//! only when they matter, and is then called again.

mod approvals;
mod permit;
mod refusal;

pub use approvals::{Approvals, approved_ids, bounded, foreseen_deletions, from_synthesizer, reports_under_way};
pub use permit::Permit;
pub use refusal::{Loss, Refusal};
use rondo_api::messages::ObjectRef;
use rondo_api::{Decision, keys};
use rondo_manifest::marks::{self, Origin};
use rondo_objects::identity::{Key, describe, is_container, is_kind};
use rondo_objects::kinds;
use rondo_objects::meta::terminating;
use serde_json::{Value, json};

use super::cascade::{Contents, Dependent};

/// Who has deleted a Composition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeletedBy {
    /// A person has, or has deleted its instance or its parent.
    Person,
    /// Rondo has, because it has left a parent's output or a Symphony.
    Rondo,
}

/// Why an object is to be deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// It has left the output.
    Prune,
    /// Its Composition is being deleted.
    Teardown(DeletedBy),
    /// An immutable field has to change.
    Recreate,
    /// It is a StatefulSet that stays, but deletes claims by getting fewer replicas.
    Shrink,
    /// A Patch deletes it.
    Patch,
    /// It is a chart's hook, whose policy deletes it.
    Hook,
    /// Nothing needs it any more: a pod that a recreated StatefulSet has left, or a ManifestWork that has been emptied.
    Leftover,
}

/// A deletion that somebody wants.
#[derive(Clone, Debug)]
pub struct Request<'a> {
    /// Why.
    pub purpose: Purpose,
    /// The object, without a namespace if it has none.
    pub object: &'a ObjectRef,
    /// The object as it was read. Behind a hub this is its manifest.
    pub live: &'a Value,
    /// How it came to be.
    pub origin: Origin,
    /// Whether its manifest, its Composition or the live object says that it is to stay.
    pub protected: bool,
    /// Whether its data may go without approval, as when its manifest says so.
    pub disposable: bool,
    /// How the prune limit is passed, if it is.
    pub over_limit: Option<&'a str>,
    /// A wanted object of its kind that the server has refused, and that may be meant to replace it.
    pub failed_successor: Option<&'a ObjectRef>,
    /// What people have decided.
    pub approvals: &'a Approvals,
}

/// What takes further reads to find out. Each is `None` until the gate has asked for it.
#[derive(Default)]
pub struct Facts {
    /// The other Compositions that want the object and stay.
    pub wanted_by: Option<Vec<Key>>,
    /// What would go with it.
    pub contents: Option<Contents>,
}

/// What the gate says.
#[derive(Debug, PartialEq)]
pub enum Verdict {
    /// The object may be deleted.
    Permit(Permit),
    /// It may not.
    Refuse(Refusal),
    /// That depends on [`Facts::wanted_by`].
    AskWhoWantsIt,
    /// That depends on [`Facts::contents`].
    AskForContents,
}

/// Whether a manifest, or the live object that was made from it, allows its data to go without approval.
pub fn is_disposable(manifest: &Value) -> bool {
    marks::annotation(manifest, keys::PRUNE) == "true"
}

/// Decides whether an object may be deleted.
pub fn decide(request: &Request, facts: &Facts) -> Verdict {
    if let Some(refusal) = request.refusal_of_the_object() {
        return Verdict::Refuse(refusal);
    }
    if request.is_removal() || request.purpose == Purpose::Patch {
        let Some(others) = &facts.wanted_by else { return Verdict::AskWhoWantsIt };
        if let Some(other) = others.first() {
            return Verdict::Refuse(Refusal::WantedBy(other.clone()));
        }
    }
    if terminating(request.live) {
        return Verdict::Refuse(Refusal::AlreadyGoing);
    }
    let nothing = Contents::default();
    let contents = match &facts.contents {
        Some(contents) => contents,
        None if request.contents_matter() => return Verdict::AskForContents,
        None => &nothing,
    };
    match request.refusal_of_the_losses(contents) {
        Some(refusal) => Verdict::Refuse(refusal),
        None => Verdict::Permit(Permit::for_object(
            request.live,
            request.spares_dependents(contents),
            request.notice(contents),
        )),
    }
}

/// The same for an object of which nothing more can be found out, as behind a hub.
pub fn decide_blindly(request: &Request) -> Result<Permit, Refusal> {
    let facts =
        Facts { wanted_by: Some(Vec::new()), contents: Some(Contents { is_blind: true, ..Default::default() }) };
    match decide(request, &facts) {
        Verdict::Permit(permit) => Ok(permit),
        Verdict::Refuse(refusal) => Err(refusal),
        Verdict::AskWhoWantsIt | Verdict::AskForContents => Err(Refusal::InDoubt),
    }
}

impl<'a> Request<'a> {
    /// A request for an object that nothing protects, and that no limit concerns.
    pub fn new(
        purpose: Purpose,
        object: &'a ObjectRef,
        live: &'a Value,
        origin: Origin,
        approvals: &'a Approvals,
    ) -> Self {
        Self {
            purpose,
            object,
            live,
            origin,
            approvals,
            protected: false,
            disposable: false,
            over_limit: None,
            failed_successor: None,
        }
    }

    /// Whether the data that goes needs nobody's approval.
    pub fn has_consent(&self) -> bool {
        self.disposable || self.purpose == Purpose::Teardown(DeletedBy::Person)
    }

    /// Whether the Composition is done with the object, so that releasing it would serve too.
    fn is_removal(&self) -> bool {
        matches!(self.purpose, Purpose::Prune | Purpose::Teardown(_))
    }

    /// The refusals that need no further reads.
    fn refusal_of_the_object(&self) -> Option<Refusal> {
        let kind = &self.object.kind;
        let needs_owning = self.is_removal() || self.purpose == Purpose::Recreate;
        if self.purpose == Purpose::Recreate && is_container(kind) {
            return Some(Refusal::IsContainer);
        }
        match &self.origin {
            Origin::OtherComposition(owner) => return Some(Refusal::OwnedBy(owner.clone())),
            Origin::Foreign if needs_owning => return Some(Refusal::NotOwned),
            Origin::Adopted if needs_owning && (is_container(kind) || is_kind(kind, "", "Secret")) => {
                return Some(Refusal::NotMadeByRondo);
            }
            Origin::Made | Origin::Adopted | Origin::Foreign => {}
        }
        if self.protected {
            return Some(Refusal::Protected);
        }
        if self.is_removal() && self.approvals.decision(&self.own_loss()) == Some(Decision::Keep) {
            return Some(Refusal::KeptByApproval);
        }
        None
    }

    /// Any object may own a claim, but an ordinary one that goes with consent is not worth the search. Nor is a claim,
    /// which owns at most the scratch claims that fill it.
    fn contents_matter(&self) -> bool {
        match self.purpose {
            _ if kinds::is_claim(&self.object.kind) => false,
            Purpose::Leftover => false,
            Purpose::Recreate => true,
            _ => kinds::may_hold_data(&self.object.kind) || !self.has_consent() || self.origin != Origin::Made,
        }
    }

    /// Whether the garbage collector is to leave the object's dependents, for its successor to adopt.
    fn spares_dependents(&self, contents: &Contents) -> bool {
        let kind = &self.object.kind;
        let may_own_claims = !contents.claims.is_empty() || contents.is_blind && kinds::is_custom(kind);
        self.purpose == Purpose::Recreate && (kinds::is_stateful_set(kind) || may_own_claims)
    }

    fn own_loss(&self) -> Loss {
        let loss = Loss::of(self.object, self.live);
        // A StatefulSet that shrinks is not lost, so the approval holds even if it is recreated on the way.
        if self.purpose == Purpose::Shrink { Loss { uid: String::new(), ..loss } } else { loss }
    }

    /// The change of annotations that a nested Composition or instance needs before it is deleted. Its own passes
    /// delete its objects, and ask this gate again, so whatever the parent could not see waits for approval there.
    fn notice(&self, contents: &Contents) -> Option<Value> {
        if !kinds::is_nested(&self.object.kind, self.live) {
            return None;
        }
        let allowed = if self.has_consent() { Value::Null } else { approvals::passed_on(&contents.losses).into() };
        (self.live["metadata"]["annotations"][keys::PRUNED] != allowed).then(|| json!({keys::PRUNED: allowed}))
    }

    /// The claims that go with the object.
    fn lost_claims<'c>(&self, contents: &'c Contents) -> &'c [Value] {
        if self.spares_dependents(contents) { &[] } else { &contents.claims }
    }

    /// The object and the data that goes with it; empty if no data is lost.
    fn lost_data(&self, contents: &Contents) -> Vec<Loss> {
        let claims = self.lost_claims(contents).iter().filter(|claim| !is_disposable(claim));
        let along: Vec<Loss> = claims.map(Loss::of_claim).chain(contents.losses.iter().cloned()).collect();
        let kind = &self.object.kind;
        let is_data = match self.purpose {
            Purpose::Shrink => true,
            Purpose::Recreate if kinds::is_stateful_set(kind) => false,
            Purpose::Leftover => false,
            _ if contents.is_blind && (kinds::is_custom(kind) || is_container(kind)) => true,
            _ => kinds::is_data_itself(kind, self.live),
        };
        if !is_data && along.is_empty() && !contents.dependents.iter().any(Dependent::is_held) {
            return Vec::new();
        }
        self.own_loss().followed_by(along)
    }

    fn refusal_of_the_losses(&self, contents: &Contents) -> Option<Refusal> {
        let data = self.lost_data(contents);
        if !data.is_empty() && self.origin != Origin::Made {
            return Some(Refusal::NotMadeByRondo);
        }

        let protected_claims = self.lost_claims(contents).iter().filter(|claim| marks::protected(claim));
        let mut dependents = contents.dependents.clone();
        dependents.extend(protected_claims.map(|claim| Dependent::Protected(Loss::of_claim(claim).object)));
        let (pending, blockers): (Vec<_>, Vec<_>) = dependents.into_iter().partition(Dependent::is_pending);
        let is_teardown = matches!(self.purpose, Purpose::Teardown(_));
        if is_teardown && blockers.iter().any(|blocker| matches!(blocker, Dependent::Protected(_))) {
            return Some(Refusal::HoldsProtected);
        }
        if !blockers.is_empty() {
            return Some(Refusal::InUse { object: self.own_loss(), by: blockers, data });
        }

        if !data.is_empty() && self.purpose == Purpose::Prune {
            if let Some(successor) = self.failed_successor {
                return Some(Refusal::SuccessorFailed(describe(successor)));
            }
            if let Some(successor) = &contents.awaited_successor {
                return Some(Refusal::SuccessorAwaited(describe(successor)));
            }
        }
        if let Some(refusal) = self.lack_of_approval(data) {
            return Some(refusal);
        }
        if pending.is_empty() { None } else { Some(Refusal::ContentsFirst(pending)) }
    }

    fn lack_of_approval(&self, data: Vec<Loss>) -> Option<Refusal> {
        let data = if self.has_consent() { Vec::new() } else { data };
        if self.purpose == Purpose::Hook && !data.is_empty() {
            // An approval would have to be given again at every upgrade.
            return Some(Refusal::HookHoldsData);
        }
        let is_approved = |loss: &Loss| self.approvals.decision(loss) == Some(Decision::Delete);
        let loses_data = !data.is_empty();
        let losses = match self.over_limit {
            Some(_) if !loses_data => vec![self.own_loss()],
            _ => data,
        };
        if losses.iter().all(is_approved) {
            return None;
        }
        let over_limit = self.over_limit.map(String::from);
        Some(Refusal::AwaitsApproval { purpose: self.purpose, losses, loses_data, over_limit })
    }
}

#[cfg(test)]
mod tests;
