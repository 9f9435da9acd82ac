//! The gate's rules. The numbers are those of the list in the parent module.

use rondo_api::{Decision, keys};
use rondo_manifest::marks::{self, Origin};
use rondo_objects::identity::{describe, is_container, is_kind};
use rondo_objects::kinds;
use rondo_objects::meta::terminating;
use serde_json::{Value, json};

use super::approvals;
use super::contents::{Contents, Dependent, Loss};
use super::permit::{Permit, Propagation};
use super::purpose::Purpose;
use super::refusal::{ApprovalReason, Refusal};
use super::request::{DeletionFacts, DeletionRequest, is_disposable};

/// What the gate answers.
#[derive(Debug, PartialEq)]
pub enum Verdict {
    /// The object may be deleted.
    Permit(Permit),
    /// The object may not be deleted.
    Refuse(Refusal),
    /// The answer depends on [`DeletionFacts::wanted_by`].
    AskWhoWantsIt,
    /// The answer depends on [`DeletionFacts::contents`].
    AskForContents,
}

/// Decides whether an object may be deleted.
pub fn decide(request: &DeletionRequest, facts: &DeletionFacts) -> Verdict {
    if let Err(refusal) = check_object(request) {
        return Verdict::Refuse(refusal);
    }

    // Rule 2.
    if request.purpose.yields_to_other_compositions() {
        let Some(others) = &facts.wanted_by else { return Verdict::AskWhoWantsIt };
        if let Some(other) = others.first() {
            return Verdict::Refuse(Refusal::WantedBy(other.clone()));
        }
    }

    // Rule 3.
    if terminating(request.live) {
        return Verdict::Refuse(Refusal::AlreadyGoing);
    }

    let nothing = Contents::default();
    let contents = match &facts.contents {
        Some(contents) => contents,
        None if contents_matter(request) => return Verdict::AskForContents,
        None => &nothing,
    };
    if let Err(refusal) = check_losses(request, contents) {
        return Verdict::Refuse(refusal);
    }

    let notice = notice_for_nested(request, contents);
    Verdict::Permit(Permit::for_object(request.live, propagation(request, contents), notice))
}

/// Decides about an object of which nothing more can be found out, such as one that is delivered in a ManifestWork.
/// Whatever could hold data is taken to hold some.
pub fn decide_blindly(request: &DeletionRequest) -> Result<Permit, Refusal> {
    let contents = Contents { is_blind: true, ..Default::default() };
    let facts = DeletionFacts { wanted_by: Some(Vec::new()), contents: Some(contents) };
    match decide(request, &facts) {
        Verdict::Permit(permit) => Ok(permit),
        Verdict::Refuse(refusal) => Err(refusal),
        Verdict::AskWhoWantsIt | Verdict::AskForContents => Err(Refusal::InDoubt),
    }
}

/// Rule 1, which needs no further reads.
fn check_object(request: &DeletionRequest) -> Result<(), Refusal> {
    if request.purpose == Purpose::Recreate && is_container(&request.object.kind) {
        return Err(Refusal::IsContainer);
    }
    check_ownership(request)?;
    if request.protected {
        return Err(Refusal::Protected);
    }
    if request.purpose.is_removal() && request.approvals.decision(&request.own_loss()) == Some(Decision::Keep) {
        return Err(Refusal::KeptByApproval);
    }
    Ok(())
}

fn check_ownership(request: &DeletionRequest) -> Result<(), Refusal> {
    let kind = &request.object.kind;
    let needs_ownership = request.purpose.needs_ownership();
    // An adopted Namespace, CRD or Secret may hold what no manifest brings back, even if it looks empty.
    let must_be_made_by_rondo = is_container(kind) || is_kind(kind, "", "Secret");

    match &request.origin {
        Origin::OtherComposition(owner) => Err(Refusal::OwnedBy(owner.clone())),
        Origin::Foreign if needs_ownership => Err(Refusal::NotOwned),
        Origin::Adopted if needs_ownership && must_be_made_by_rondo => Err(Refusal::NotMadeByRondo),
        Origin::Made | Origin::Adopted | Origin::Foreign => Ok(()),
    }
}

/// Whether it is worth the reads to find out what would go with the object.
fn contents_matter(request: &DeletionRequest) -> bool {
    let kind = &request.object.kind;
    // A claim owns at most the scratch claims that fill it.
    if kinds::is_claim(kind) || request.purpose == Purpose::Leftover {
        return false;
    }
    if request.purpose == Purpose::Recreate || kinds::may_hold_data(kind) {
        return true;
    }
    // Any other object may own a claim. That is not worth the search if Rondo made the object and has consent.
    let may_lose_claims = request.origin == Origin::Made && request.has_consent();
    !may_lose_claims
}

/// Rules 4 to 8, which are about what would go with the object.
fn check_losses(request: &DeletionRequest, contents: &Contents) -> Result<(), Refusal> {
    // Rule 4.
    let data = lost_data(request, contents);
    if !data.is_empty() && request.origin != Origin::Made {
        return Err(Refusal::NotMadeByRondo);
    }

    // Rule 5.
    let (pending, blockers): (Vec<_>, Vec<_>) =
        dependents(request, contents).into_iter().partition(Dependent::is_pending);
    // A Composition that is being deleted does not wait for somebody to lift a protection.
    let is_teardown = matches!(request.purpose, Purpose::Teardown(_));
    if is_teardown && blockers.iter().any(Dependent::is_protected) {
        return Err(Refusal::HoldsProtected);
    }
    if !blockers.is_empty() {
        return Err(Refusal::InUse { object: request.own_loss(), by: blockers, data });
    }

    if !data.is_empty() && request.purpose == Purpose::Prune {
        check_successors(request, contents)?;
    }
    check_approval(request, data)?;

    // Rule 8.
    if !pending.is_empty() {
        return Err(Refusal::ContentsFirst(pending));
    }
    Ok(())
}

/// Rule 6. Neither consent nor an approval lifts it.
fn check_successors(request: &DeletionRequest, contents: &Contents) -> Result<(), Refusal> {
    if let Some(successor) = request.failed_successor {
        return Err(Refusal::SuccessorFailed(describe(successor)));
    }
    if let Some(successor) = &contents.awaited_successor {
        return Err(Refusal::SuccessorAwaited(describe(successor)));
    }
    Ok(())
}

/// Rule 7. `data` is what [`lost_data`] gives.
fn check_approval(request: &DeletionRequest, data: Vec<Loss>) -> Result<(), Refusal> {
    let data_needs_approval = !data.is_empty() && !request.has_consent();
    if data_needs_approval && request.purpose == Purpose::Hook {
        // An approval would have to be given again at every upgrade.
        return Err(Refusal::HookHoldsData);
    }

    let (losses, reason) = match request.over_limit {
        Some(excess) if data_needs_approval => (data, ApprovalReason::DataAndPruneLimit(excess.into())),
        Some(excess) => (vec![request.own_loss()], ApprovalReason::PruneLimit(excess.into())),
        None if data_needs_approval => (data, ApprovalReason::Data),
        None => return Ok(()),
    };
    if losses.iter().all(|loss| request.approvals.decision(loss) == Some(Decision::Delete)) {
        return Ok(());
    }
    Err(Refusal::AwaitsApproval { purpose: request.purpose, losses, reason })
}

/// The object followed by the data that goes with it. Empty if no data is lost.
fn lost_data(request: &DeletionRequest, contents: &Contents) -> Vec<Loss> {
    let claims = lost_claims(request, contents).iter().filter(|claim| !is_disposable(claim));
    let mut along: Vec<Loss> = claims.map(Loss::of_claim).collect();
    along.extend(contents.losses.iter().cloned());

    let holds_data = !along.is_empty() || contents.dependents.iter().any(Dependent::is_held);
    if holds_data || counts_as_data(request, contents) { request.own_loss().followed_by(along) } else { Vec::new() }
}

/// Whether the deletion loses data even if nothing is known to go with the object.
fn counts_as_data(request: &DeletionRequest, contents: &Contents) -> bool {
    let kind = &request.object.kind;
    match request.purpose {
        // The gate is asked about a shrink only if that deletes claims.
        Purpose::Shrink => true,
        Purpose::Leftover => false,
        // The claims of a recreated StatefulSet stay for its successor.
        Purpose::Recreate if kinds::is_stateful_set(kind) => false,
        Purpose::Prune | Purpose::Teardown(_) | Purpose::Recreate | Purpose::Patch | Purpose::Hook => {
            let may_hide_data = contents.is_blind && (kinds::is_custom(kind) || is_container(kind));
            may_hide_data || kinds::is_data_itself(kind, request.live)
        }
    }
}

/// The objects that must not go along with this one.
fn dependents(request: &DeletionRequest, contents: &Contents) -> Vec<Dependent> {
    let mut dependents = contents.dependents.clone();
    for claim in lost_claims(request, contents) {
        if marks::protected(claim) {
            dependents.push(Dependent::Protected(Loss::of_claim(claim).object));
        }
    }
    dependents
}

/// The claims that go with the object.
fn lost_claims<'c>(request: &DeletionRequest, contents: &'c Contents) -> &'c [Value] {
    match propagation(request, contents) {
        Propagation::Background => &contents.claims,
        Propagation::Orphan => &[],
    }
}

/// An object that is recreated, and may own claims, leaves its dependents for its successor to adopt.
fn propagation(request: &DeletionRequest, contents: &Contents) -> Propagation {
    if request.purpose != Purpose::Recreate {
        return Propagation::Background;
    }
    let kind = &request.object.kind;
    let may_hide_claims = contents.is_blind && kinds::is_custom(kind);
    if kinds::is_stateful_set(kind) || !contents.claims.is_empty() || may_hide_claims {
        Propagation::Orphan
    } else {
        Propagation::Background
    }
}

/// The change of annotations that tells a nested Composition or instance which data may go with it.
///
/// The child deletes its own objects, and asks this gate again. So whatever the parent could not see waits for approval
/// there. With consent the annotation is removed, and the child's teardown counts as a person's.
pub(super) fn notice_for_nested(request: &DeletionRequest, contents: &Contents) -> Option<Value> {
    if !kinds::is_nested(&request.object.kind, request.live) {
        return None;
    }
    let allowed = if request.has_consent() { Value::Null } else { approvals::passed_on(&contents.losses).into() };
    if request.live["metadata"]["annotations"][keys::PRUNED] == allowed {
        return None;
    }
    Some(json!({keys::PRUNED: allowed}))
}
