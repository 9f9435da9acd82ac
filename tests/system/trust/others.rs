//! Those with rights on NATS, on what Rondo stores, or on what it applies.

use std::time::Duration;

use futures::{FutureExt, StreamExt};
use rondo_api::{GROUP, keys};

use super::*;
use crate::secrets::sealing_key;

/// Sends a message as a NATS user, and waits until a stream has stored it.
fn request(installation: &Installation, user: &str, subject: &str, body: Value) {
    let client = permissions::client(&installation.nats, user);
    let subject = format!("{}.{subject}", installation.world.namespace);
    let request = async_nats::Request::new().payload(body.to_string().into()).timeout(Some(Duration::from_secs(150)));
    block_on(client.send_request(subject, request)).unwrap();
}

/// A publisher can ask for a synthesis, and cannot send work.
pub fn publisher(installation: &Installation) {
    let world = installation.world;
    let app = world.app("asked");
    app.emit(&[]).ready();
    let before = app.uuid();
    request(installation, "publisher", "request.synthesize", json!({"namespace": world.namespace, "name": "asked"}));
    app.ready_after(&before);

    let work = format!("{}.work.apply.a.b", world.namespace);
    let client = permissions::client(&installation.nats, "publisher");
    block_on(client.publish(work.clone(), "{}".into())).unwrap();
    wait("the refusal", || installation.nats.violations().iter().any(|line| line.contains(&work)));
}

/// Somebody with full access to NATS can neither read an output nor have one of their own applied.
pub fn operator_of_nats(installation: &Installation) {
    let world = installation.world;
    let client = permissions::client(&installation.nats, "admin");
    let mut all = block_on(client.subscribe(">")).unwrap();
    block_on(client.flush()).unwrap();
    let app = world.app("overheard");
    app.emit(&[&kv("overheard", "the content of a manifest")]).ready();

    let mut heard = Vec::new();
    wait("the event", || {
        heard.extend(block_on(async { all.next().now_or_never().flatten() }));
        heard.last().is_some_and(|last| last.subject.ends_with(&format!("event.ready.{}.overheard", world.namespace)))
    });
    assert!(heard.iter().all(|message| !String::from_utf8_lossy(&message.payload).contains("content of a manifest")));
    assert!(heard.iter().any(|message| message.subject.contains(".work.slice.")));

    // An output that is not sealed with Rondo's key is never stored.
    let job =
        json!({"namespace": world.namespace, "name": "overheard", "uid": app.get().uid(), "synthesis": app.uuid()});
    let forged = job.with(json!({"manifests": [{"text": kv("forged", "1").to_string()}]}));
    request(installation, "admin", &format!("work.slice.{}.overheard", world.namespace), forged);
    app.resynthesize();
    assert!(!world.exists(&kv("forged", "")));
}

/// A Composition whose output is sealed, because it has read a Secret.
fn sealed<'a>(world: &'a World, name: &str) -> App<'a> {
    let reference =
        json!({"key": "db", "resource": {"version": "v1", "kind": "Secret", "namespace": "other", "name": "db"}});
    let app = world.app(name).reference(reference);
    app.template(&echo(".Inputs.db.data.password | b64dec")).ready();
    app
}

/// A reader of slices sees the manifests, unless they are sealed.
pub fn reader_of_slices(installation: &Installation) {
    let world = installation.world;
    let user = installation.user("reader").may("get", (GROUP, "resourceslices", ""), &world.namespace);
    let read = |app: &App| user.get(&app.slices()[0]).unwrap()["spec"].to_string();

    assert_has(&read(&world.app("overheard")), "the content of a manifest");
    let slice = read(&sealed(world, "sealed"));
    assert!(slice.contains("keyID") && !slice.contains(PASSWORD), "{slice}");
}

/// A writer of slices decides what Rondo applies.
pub fn writer_of_slices(installation: &Installation) {
    let world = installation.world;
    let app = world.app("tampered");
    app.emit(&[&kv("tampered", "1")]).ready();
    let user = installation.user("tamperer").may("patch", (GROUP, "resourceslices", ""), &world.namespace);
    let manifest = kv("tampered", "2").within(&world.namespace).to_string();

    user.edit(&app.slices()[0], json!({"spec": {"resources": [{"manifest": manifest}]}})).unwrap();
    world.delete(&kv("tampered", ""));

    world.until(&kv("tampered", ""), |live| live["data"]["k"] == "2");
}

/// With the sealing key, a reader of slices opens the sealed ones too.
pub fn reader_of_the_key(installation: &Installation) {
    let world = installation.world;
    let user = installation.user("viewer").may("get", (GROUP, "resourceslices", ""), &world.namespace);
    let open = |user: &User| {
        let keys = block_on(rondo_store::sealing::peek(&user.cluster, &world.unique("system"))).unwrap();
        let app = world.app("sealed");
        let slices =
            Vec::from_iter(app.slices().iter().map(|slice| serde_json::from_value(user.get(slice).unwrap()).unwrap()));
        let job = rondo_objects::identity::job(&serde_json::from_value(app.get()).unwrap(), "");
        rondo_slices::stored::read(&slices, &keys, &job).objects.remove(0).content.ok().map(|content| content.text)
    };

    assert_eq!(open(&user), None);

    let user = user.may("get", ("", "secrets", sealing_key(world).name()), &world.unique("system"));
    assert_has(&open(&user).unwrap(), PASSWORD);
}

/// Whoever runs a target cluster gets the objects for it, and none of Rondo's own credentials.
pub fn owner_of_a_target(installation: &Installation) {
    let world = installation.world;
    let app = world.app("remote");
    let remote = Kube::new(remote_plane(), &world.namespace);
    assert!(remote.live(&kv("remote-out", "")).marked());

    // A kubeconfig cannot have Rondo send its own token, or any other file.
    let mut kubeconfig = parse(&std::fs::read_to_string(remote_plane().kubeconfig()).unwrap()).remove(0);
    kubeconfig["users"][0]["user"] = json!({"tokenFile": installation.plane.kubeconfig()});
    world.apply(&secret("far", json!({"kubeconfig": kubeconfig.to_string()})));
    app.fails("cannot use the kubeconfig in Secret");
    world.barrier();
}

/// Somebody who may change an object can keep Rondo from deleting it.
pub fn editor_of_an_object(installation: &Installation) {
    let world = installation.world;
    let app = world.app("protected");
    let kept = kv("kept", "1");
    app.emit(&[&kept, &kv("pruned", "1")]).ready();
    let user = installation.user("protector").may("patch", ("", "configmaps", "kept"), &world.namespace);

    user.edit(&kept, json!({"metadata": {"annotations": {keys::PRUNE: "false"}}})).unwrap();
    app.delete().gone();

    assert!(world.alive(&kept));
    assert!(!world.exists(&kv("pruned", "")));
}
