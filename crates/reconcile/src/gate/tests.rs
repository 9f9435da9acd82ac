use std::sync::LazyLock;

use rondo_api::messages::ObjectRef;
use rondo_api::{Composition, Decision, HeldDeletion, Synthesizer, keys};
use rondo_cluster::DeleteOptions;
use rondo_manifest::marks::Origin;
use rondo_objects::identity::{Key, subject};
use rondo_slices::fixtures::{composition, from};
use serde_json::{Value, json};

use super::*;

const BY_PERSON: Purpose = Purpose::Teardown(DeletedBy::Person);
const BY_RONDO: Purpose = Purpose::Teardown(DeletedBy::Rondo);

fn object(api_version: &str, kind: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a", "namespace": "home", "uid": kind}})
}

fn with(mut object: Value, patch: Value) -> Value {
    json_patch::merge(&mut object, &patch);
    object
}

fn claim() -> Value {
    object("v1", "PersistentVolumeClaim")
}

fn annotated(object: Value, key: &str, value: &str) -> Value {
    with(object, json!({"metadata": {"annotations": {key: value}}}))
}

fn loss(name: &str) -> Loss {
    Loss { object: name.into(), uid: name.into() }
}

/// A live object, with what would go along.
#[derive(Clone)]
struct Thing {
    live: Value,
    contents: Contents,
}

fn alone(live: Value) -> Thing {
    Thing { live, contents: Contents::default() }
}

fn owning(live: Value, claim: Value) -> Thing {
    Thing { live, contents: Contents { claims: vec![claim], ..Default::default() } }
}

fn owning_a_claim(live: Value) -> Thing {
    owning(live, claim())
}

fn holding(live: Value, losses: &[&str]) -> Thing {
    let losses = losses.iter().map(|name| loss(name)).collect();
    Thing { live, contents: Contents { losses, ..Default::default() } }
}

fn namespace_with(dependent: Dependent) -> Thing {
    Thing { live: object("v1", "Namespace"), contents: Contents { dependents: vec![dependent], ..Default::default() } }
}

/// Asks as a reconcile does, which gives each fact only when the gate wants it.
fn ask(
    thing: &Thing,
    purpose: Purpose,
    approvals: &Approvals,
    adjust: impl Fn(&mut DeletionRequest),
) -> Result<Permit, Refusal> {
    let object = subject(&thing.live, "");
    let mut request = DeletionRequest::new(purpose, &object, &thing.live, Origin::Made, approvals);
    adjust(&mut request);
    let mut facts = DeletionFacts::default();
    loop {
        match decide(&request, &facts) {
            Verdict::Permit(permit) => return Ok(permit),
            Verdict::Refuse(refusal) => return Err(refusal),
            Verdict::AskWhoWantsIt => facts.wanted_by = Some(Vec::new()),
            Verdict::AskForContents => facts.contents = Some(thing.contents.clone()),
        }
    }
}

/// `d`eleted, `h`eld for approval, `k`ept for good, or `w`aiting for something else.
fn letter(answer: Result<Permit, Refusal>) -> char {
    match answer {
        Ok(_) => 'd',
        Err(Refusal::AwaitsApproval { .. }) => 'h',
        Err(refusal) if refusal.is_final() => 'k',
        Err(_) => 'w',
    }
}

/// The gate's answers for each purpose that can delete an object of an output.
fn row(thing: &Thing, adjust: impl Fn(&mut DeletionRequest)) -> String {
    let purposes = [Purpose::Prune, BY_PERSON, BY_RONDO, Purpose::Recreate, Purpose::Patch, Purpose::Hook];
    purposes.iter().map(|purpose| letter(ask(thing, *purpose, &Approvals::default(), &adjust))).collect()
}

#[test]
fn the_answer_for_each_kind_of_object_origin_and_purpose() {
    let finalized = json!({"metadata": {"finalizers": ["example.com/tidy"]}});
    let database = object("example.com/v1", "Database");
    let stateful_set = |policy: &str| {
        let policy = json!({"whenDeleted": policy});
        let spec = json!({"persistentVolumeClaimRetentionPolicy": policy, "volumeClaimTemplates": [{}]});
        alone(with(object("apps/v1", "StatefulSet"), json!({"spec": spec})))
    };
    let child = object(rondo_api::API_VERSION, "Composition");
    let unseen = Thing { live: database.clone(), contents: Contents { is_blind: true, ..Default::default() } };
    let owning_scratch = owning(database.clone(), annotated(claim(), keys::PRUNE, "true"));

    // Each text has a letter for a prune, a person's teardown, Rondo's teardown, a recreation, a Patch and a hook.
    let table = [
        // The object; made by Rondo; adopted; nobody's.
        ("a ConfigMap", alone(object("v1", "ConfigMap")), "dddddd", "dddddd", "kkkkdd"),
        ("a Secret", alone(object("v1", "Secret")), "dddddd", "kkkkdd", "kkkkdd"),
        (
            "a Service with a finalizer",
            alone(with(object("v1", "Service"), finalized.clone())),
            "dddddd",
            "dddddd",
            "kkkkdd",
        ),
        ("a claim", alone(claim()), "hdhhhk", "kkkkkk", "kkkkkk"),
        ("a volume", alone(object("v1", "PersistentVolume")), "hdhhhk", "kkkkkk", "kkkkkk"),
        ("a custom resource", alone(database.clone()), "dddddd", "dddddd", "kkkkdd"),
        ("one with a finalizer", alone(with(database.clone(), finalized)), "hdhhhk", "kkkkkk", "kkkkkk"),
        ("one that cannot be seen", unseen, "hdhhhk", "kkkkkk", "kkkkkk"),
        ("one that owns a claim", owning_a_claim(database), "hdhdhk", "kkkdkk", "kkkkkk"),
        ("one that owns a disposable claim", owning_scratch, "dddddd", "dddddd", "kkkkdd"),
        ("a ConfigMap that owns a claim", owning_a_claim(object("v1", "ConfigMap")), "hdhdhk", "kkkdkk", "kkkkkk"),
        ("a StatefulSet that retains", stateful_set("Retain"), "dddddd", "dddddd", "kkkkdd"),
        ("one that deletes its claims", stateful_set("Delete"), "hdhdhk", "kkkdkk", "kkkkkk"),
        ("an empty Namespace", alone(object("v1", "Namespace")), "dddkdd", "kkkkdd", "kkkkdd"),
        ("one with contents", holding(object("v1", "Namespace"), &["x"]), "hdhkhk", "kkkkkk", "kkkkkk"),
        ("one with a protected object", namespace_with(Dependent::Protected("x".into())), "wkkkww", "kkkkww", "kkkkww"),
        ("one with another's object", namespace_with(Dependent::Claimed("x".into())), "wwwkww", "kkkkww", "kkkkww"),
        ("one with a held object", namespace_with(Dependent::Held("x".into())), "hwhkhk", "kkkkkk", "kkkkkk"),
        ("a child without data", alone(child.clone()), "dddddd", "dddddd", "kkkkdd"),
        ("a child with data", holding(child, &["x"]), "hdhhhk", "kkkkkk", "kkkkkk"),
    ];
    for (name, thing, made, adopted, foreign) in table {
        let by_origin = [Origin::Made, Origin::Adopted, Origin::Foreign]
            .map(|origin| row(&thing, |request| request.origin = origin.clone()));
        assert_eq!(by_origin, [made, adopted, foreign], "{name}");
        assert_eq!(row(&thing, |request| request.protected = true), "kkkkkk", "{name}, protected");
        let anothers = |request: &mut DeletionRequest| request.origin = Origin::OtherComposition("a/b".into());
        assert_eq!(row(&thing, anothers), "kkkkkk", "{name}, of another Composition");

        // A manifest's consent ends the wait for approval, and for nothing else.
        let disposable = row(&thing, |request| request.disposable = true);
        assert!(!disposable.contains('h'), "{name}, disposable: {disposable}");
        let adopted_and_disposable = row(&thing, |request| {
            request.origin = Origin::Adopted;
            request.disposable = true;
        });
        assert_eq!(adopted_and_disposable, adopted, "{name}, adopted and disposable");
    }
}

#[test]
fn a_protected_claim_protects_its_owner() {
    let owner = owning(object("apps/v1", "StatefulSet"), annotated(claim(), keys::PRUNE, "false"));
    assert_eq!(row(&owner, |_| {}), "wkkdww");
}

#[test]
fn what_another_composition_wants_is_handed_over_without_approval() {
    let live = claim();
    let approvals = Approvals::default();
    let object = subject(&live, "");
    let facts = DeletionFacts { wanted_by: Some(vec![Key::new("home", "heir")]), contents: None };
    let answer = decide(&DeletionRequest::new(Purpose::Prune, &object, &live, Origin::Made, &approvals), &facts);
    assert_eq!(answer, Verdict::Refuse(Refusal::WantedBy(Key::new("home", "heir"))));
}

#[test]
fn a_permit_is_for_the_very_object_that_was_checked_and_a_recreation_spares_claims() {
    let live = with(object("example.com/v1", "Database"), json!({"metadata": {"resourceVersion": "7"}}));
    let options = |thing: Thing, purpose| ask(&thing, purpose, &Approvals::default(), |_| {}).unwrap().options();
    let preconditions = json!({"uid": "Database", "resourceVersion": "7"});
    assert_eq!(
        options(alone(live.clone()), Purpose::Recreate),
        json!({"preconditions": preconditions, "propagationPolicy": "Background"})
    );
    assert_eq!(options(owning_a_claim(live.clone()), Purpose::Recreate)["propagationPolicy"], "Orphan");
    assert_eq!(options(owning_a_claim(live), BY_PERSON)["propagationPolicy"], "Background");
}

#[test]
fn a_pruned_child_may_lose_what_its_parent_was_allowed_to_and_nothing_else() {
    let child = object(rondo_api::API_VERSION, "Composition");
    let contents = Contents { losses: vec![Loss::of(&subject(&claim(), ""), &claim())], ..Default::default() };
    let notice = |purpose| {
        let object = subject(&child, "");
        let approvals = Approvals::assuming_all();
        rules::notice_for_nested(&DeletionRequest::new(purpose, &object, &child, Origin::Made, &approvals), &contents)
    };
    assert_eq!(notice(BY_PERSON), None);

    let approvals = Approvals::default().with_parents(notice(Purpose::Prune).unwrap()[keys::PRUNED].as_str().unwrap());
    let is_permitted = |live: &Value| {
        decide_blindly(&DeletionRequest::new(BY_RONDO, &subject(live, ""), live, Origin::Made, &approvals)).is_ok()
    };
    assert!(is_permitted(&claim()));
    assert!(!is_permitted(&with(claim(), json!({"metadata": {"uid": "later"}}))));
}

fn in_synthesis(uuid: &str) -> Composition {
    Composition { status: from(json!({"currentSynthesis": {"uuid": uuid, "turn": 4}})), ..composition() }
}

/// The Composition, after somebody has decided about all that it holds of `thing`.
fn decided(mut composition: Composition, thing: &Thing, decision: Decision) -> Composition {
    let approvals = Approvals::of(&composition);
    let refusal = ask(thing, Purpose::Prune, &approvals, |_| {}).unwrap_err();
    let ids =
        Vec::from_iter(approvals.held_deletions(&refusal, Intent::Remove).into_iter().map(|held| held.id)).join(",");
    composition.metadata.annotations.get_or_insert_default().insert(decision.annotation().into(), ids);
    composition
}

fn pruned(thing: &Thing, composition: &Composition) -> char {
    letter(ask(thing, Purpose::Prune, &Approvals::of(composition), |_| {}))
}

#[test]
fn an_approval_is_for_what_was_shown_and_for_nothing_later() {
    let namespace = |losses: &[&str]| holding(object("v1", "Namespace"), losses);
    let shown = namespace(&["a", "b"]);
    let approved = decided(in_synthesis("1"), &shown, Decision::Delete);
    assert_eq!([pruned(&shown, &approved), pruned(&namespace(&["a"]), &approved)], ['d', 'd']);

    let made_again = Thing { live: with(shown.live.clone(), json!({"metadata": {"uid": "new"}})), ..shown.clone() };
    let next_synthesis = Composition { metadata: approved.metadata.clone(), ..in_synthesis("2") };
    assert_eq!(pruned(&namespace(&["a", "b", "c"]), &approved), 'h');
    assert_eq!(pruned(&made_again, &approved), 'h');
    assert_eq!(pruned(&shown, &next_synthesis), 'h');

    let kept = decided(in_synthesis("1"), &shown, Decision::Keep);
    let mut both = approved;
    both.metadata.annotations.get_or_insert_default().extend(kept.metadata.annotations.clone().unwrap());
    assert_eq!([pruned(&shown, &kept), pruned(&shown, &both)], ['k', 'k']);
}

#[test]
fn a_long_list_of_contents_can_be_approved_and_its_end_still_counts() {
    let names = Vec::from_iter((0..5000).map(|number| number.to_string()));
    let namespace =
        |count: usize| holding(object("v1", "Namespace"), &Vec::from_iter(names[..count].iter().map(String::as_str)));
    let approved = decided(in_synthesis("1"), &namespace(4999), Decision::Delete);
    assert_eq!([pruned(&namespace(4999), &approved), pruned(&namespace(5000), &approved)], ['d', 'h']);
}

#[test]
fn the_prune_limit_holds_ordinary_objects_and_does_not_stand_aside() {
    let over = |request: &mut DeletionRequest| request.over_limit = Some("too many");
    let refusal = ask(&alone(object("v1", "ConfigMap")), Purpose::Prune, &Approvals::default(), over).unwrap_err();
    assert_eq!(refusal.to_string(), "too many");
    assert!(!refusal.awaits_decision());
    assert_eq!(refusal.lost_data(), []);

    let refusal = ask(&alone(claim()), Purpose::Prune, &Approvals::default(), over).unwrap_err();
    assert_eq!(refusal.to_string(), "too many");
    assert!(!refusal.awaits_decision());
    assert_eq!(refusal.lost_data(), [Loss::of_claim(&claim())]);
}

#[test]
fn shrinking_needs_approval_and_a_leftover_needs_none() {
    let answer = |live: Value, purpose| letter(ask(&alone(live), purpose, &Approvals::default(), |_| {}));
    assert_eq!(answer(object("apps/v1", "StatefulSet"), Purpose::Shrink), 'h');

    let finalized = json!({"metadata": {"finalizers": ["example.com/tidy"]}});
    let work = with(object("work.open-cluster-management.io/v1", "ManifestWork"), finalized);
    assert_eq!(answer(work, Purpose::Leftover), 'd');
}

#[test]
fn data_waits_for_a_successor_even_with_consent() {
    static SUCCESSOR: LazyLock<ObjectRef> = LazyLock::new(|| subject(&claim(), ""));
    let failed = |request: &mut DeletionRequest| {
        request.failed_successor = Some(&*SUCCESSOR);
        request.disposable = true;
    };
    assert!(matches!(
        ask(&alone(claim()), Purpose::Prune, &Approvals::assuming_all(), failed),
        Err(Refusal::SuccessorFailed(_))
    ));

    let mut child = holding(object(rondo_api::API_VERSION, "Composition"), &["x"]);
    child.contents.awaited_successor = Some(SUCCESSOR.clone());
    assert!(matches!(
        ask(&child, Purpose::Prune, &Approvals::assuming_all(), |_| {}),
        Err(Refusal::SuccessorAwaited(_))
    ));
}

#[test]
fn a_rollouts_approval_counts_from_the_turn_until_the_rollout_ends() {
    let thing = alone(claim());
    let mut member = in_synthesis("1");
    let refusal = ask(&thing, Purpose::Prune, &Approvals::default(), |_| {}).unwrap_err();
    let deletions = Approvals::of(&member).foreseen(&refusal, 4);
    let deletions =
        Vec::from_iter(deletions.into_iter().map(|deletion| HeldDeletion { composition: "home/c".into(), ..deletion }));
    let synthesizer = |ended: i64| -> Synthesizer {
        let preflights = json!({"rondo": {"number": 4, "deletions": deletions}});
        let status = json!({"rollout": {"number": 4, "ended": ended}, "preflights": preflights});
        from(json!({"metadata": {"annotations": {keys::APPROVE_DELETION: deletions[0].id}}, "status": status}))
    };
    let mut answer_after = |turn: i64, ended: i64| {
        member.status.turn = Some(from(json!({"number": turn})));
        member.status.approvals = from_synthesizer(&member, &synthesizer(ended));
        pruned(&thing, &member)
    };
    assert_eq!([answer_after(3, 3), answer_after(4, 3), answer_after(4, 4)], ['h', 'd', 'h']);
}
