//! Tests of the resolver's rules, with files in place of a cluster.

use std::cell::Cell;

use rondo_api::keys;
use rondo_objects::identity::{Identity, Key};
use rondo_slices::mask::Mask;

use super::*;

fn composition() -> Composition {
    serde_json::from_value(json!({"metadata": {"namespace": "shop", "name": "admin"}})).unwrap()
}

fn secrets() -> Rc<SecretsRead> {
    Rc::new(SecretsRead::new(Mask::default(), Key::new("shop", "admin")))
}

fn object(kind: &str, namespace: &str, name: &str) -> ObjectRef {
    identity::object(&identity::kind("v1", kind), &Key::new(namespace, name))
}

fn secret(value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "stringData": {"key": value}})
}

/// Files in which every object exists, and says where it was looked for.
fn echo(asked: &ObjectRef, _live: Option<Value>) -> Option<Value> {
    Some(json!({"namespace": asked.namespace}))
}

#[tokio::test]
async fn an_object_is_read_once_however_its_namespace_is_spelled() {
    let reads = Cell::new(0);
    let files = |asked: &ObjectRef, live| {
        reads.set(reads.get() + 1);
        echo(asked, live)
    };
    let composition = composition();
    let resolver = Resolver::new(None, Some(&files), &composition, &[], secrets());

    for namespace in ["", "shop"] {
        assert_eq!(resolver.look_up(object("ConfigMap", namespace, "a")).await, Ok(json!({"namespace": "shop"})));
        assert_eq!(resolver.look_up(object("Namespace", namespace, "shop")).await, Ok(json!({"namespace": ""})));
    }
    assert_eq!(reads.get(), 2);
}

#[tokio::test]
async fn another_namespace_must_be_listed_unless_the_object_is_in_the_output() {
    let composition = composition();
    let allowed = [Lookup { kind: "ConfigMap".into(), namespace: "shared".into(), ..Default::default() }];
    let resolver = Resolver::new(None, Some(&echo), &composition, &allowed, secrets());
    assert_eq!(resolver.look_up(object("ConfigMap", "shared", "a")).await, Ok(json!({"namespace": "shared"})));
    assert_eq!(resolver.answers().check_rights(&[]), Ok(()));

    let unlisted = object("ConfigMap", "other", "a");
    assert_eq!(resolver.look_up(unlisted.clone()).await, Ok(json!({})));
    let refusal = resolver.answers().check_rights(&[]).unwrap_err();
    assert!(refusal.message().ends_with("spec.lookups lacks {kind: ConfigMap, namespace: other}"), "{refusal:?}");
    assert_eq!(resolver.answers().check_rights(&[Identity::from(&unlisted)]), Ok(()));

    assert!(resolver.look_up(object("ConfigMap", "other", "")).await.is_err());
    assert!(resolver.answers().check_rights(&[Identity::from(&unlisted)]).is_err());
}

#[tokio::test]
async fn only_new_lookups_count_against_the_limit() {
    let composition = composition();
    let resolver = Resolver::new(None, None, &composition, &[], secrets());
    for number in 0..MAX_LOOKUPS {
        resolver.look_up(object("ConfigMap", "", &format!("n{number}"))).await.unwrap();
    }
    assert!(resolver.look_up(object("ConfigMap", "", "n0")).await.is_ok());
    let refusal = resolver.look_up(object("ConfigMap", "", "another")).await.unwrap_err();
    assert!(refusal.message().contains("more than the limit of 1000 lookups"), "{refusal:?}");
}

#[tokio::test]
async fn helm_finds_nothing_in_files_and_an_unfollowed_lookup_leaves_only_its_secrets() {
    let composition = composition();
    let resolver = Resolver::new(None, Some(&|_, _| Some(secret("hunter2"))), &composition, &[], secrets());
    let unfollowed = resolver.unfollowed();
    assert!(matches!(unfollowed.look_up_for_helm(&object("Secret", "shop", "a")).await, Answer::Absent));
    assert!(!resolver.secrets.any());

    unfollowed.look_up(object("Secret", "shop", "a")).await.unwrap();
    assert!(resolver.secrets.any() && resolver.secrets.mask().is_in("hunter2"));
    assert_eq!(resolver.records(), []);
}

#[test]
fn outputs_see_no_secret_value_but_the_compositions_name() {
    let secrets = secrets();
    let redacted = || secrets.redact_for_outputs(json!({"data": {"user": "admin", "password": "hunter2"}}));
    secrets.learn(&secret("admin"));
    assert_eq!(redacted()["data"], json!({"user": "admin", "password": "hunter2"}));

    secrets.learn(&secret("hunter2"));
    assert_eq!(redacted()["data"], json!({"user": "admin"}));
}

#[test]
fn the_record_of_a_list_tells_own_changes_from_others() {
    let record = |own_version: &str, other_version: &str| {
        let marks = json!({keys::HASH: own_version});
        let items = vec![
            json!({"metadata": {"name": "own", "resourceVersion": own_version, "annotations": marks}}),
            json!({"metadata": {"name": "other", "resourceVersion": other_version}}),
        ];
        let asked = object("ConfigMap", "shop", "");
        let mut answers = Answers::default();
        answers.insert(asked.clone(), Answer::Found(rondo_objects::lists::new(&asked.kind, items)));
        answers.records(|live| live["metadata"]["name"] == "own").remove(0)
    };
    let [before, own_changed, other_changed] = [record("1", "1"), record("2", "1"), record("1", "2")];
    assert!(own_changed.version != before.version && own_changed.mark != before.mark);
    assert_eq!(own_changed.others, before.others);
    assert!(other_changed.version != before.version && other_changed.others != before.others);
    assert_eq!(other_changed.mark, before.mark);
}
