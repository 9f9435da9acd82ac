//! Values that are made once.

use rondo_api::keys;

use super::documents;
use crate::support::*;

/// An output that shows the generated values.
fn login() -> Value {
    secret("login", json!({"password": "{{ .Generated.password }}", "id": "{{ .Generated.id }}"}))
}

/// The Secret in which Rondo keeps the values of the Composition `app`.
fn stored() -> Value {
    object("v1", "Secret", "app-rondo-generated")
}

/// A Synthesizer's spec that generates a password and an id, and outputs these objects.
fn spec(objects: &[&Value]) -> Value {
    json!({"generate": [{"key": "password"}, {"key": "id", "type": "uuid"}], "template": documents(objects)})
}

#[derive(Debug, PartialEq)]
struct Values {
    password: String,
    id: String,
}

/// The values that the live [`login`] has.
fn values(world: &World) -> Values {
    let live = world.live(&login());
    Values { password: plain(&live, "password"), id: plain(&live, "id") }
}

#[test]
fn a_value_outlives_everything_but_a_rotation() {
    let world = World::new();
    let app = world.app("app");
    app.function(spec(&[&login()])).ready();
    let first = values(&world);
    assert_eq!(first.password.len(), 32);
    assert!(first.password.chars().all(|c| c.is_ascii_alphanumeric()));
    assert_eq!(uuid::Uuid::parse_str(&first.id).unwrap().get_version_num(), 4);

    // Another synthesis, a version without the keys, other settings for them, and a loss of the sealing key and slices.
    app.resynthesize();
    app.function(json!({"template": kv("other", "").to_string()})).ready();
    app.function(
        spec(&[&login()]).with(json!({"generate": [{"key": "password", "length": 5}, {"key": "id", "type": "hex"}]})),
    )
    .ready();
    let uuid = app.uuid();
    world.stop();
    world.delete(&object("v1", "Secret", rondo_store::sealing::SECRET).within(&world.unique("system")));
    for slice in &app.slices() {
        world.destroy(slice);
    }
    world.start(&[]);
    let uuid = app.ready_after(&uuid);
    assert_eq!(values(&world), first);

    let uuid = app.annotate(keys::ROTATE, "password=1").ready_after(&uuid);
    let second = values(&world);
    assert_eq!(second.password.len(), 5);
    assert_eq!(second.id, first.id);

    let uuid = app.annotate(keys::ROTATE, "misspelt=1").ready_after(&uuid);
    assert_has(&app.current()["results"].to_string(), "which spec.generate does not have");
    app.annotate(keys::ROTATE, "password=1").ready_after(&uuid);
    assert_eq!(values(&world), second);

    app.delete().gone();
    assert!(!world.exists(&stored()));
}

#[test]
fn without_its_secret_a_composition_stalls_until_that_is_restored_or_a_rotation_is_asked_for() {
    let world = World::new();
    let app = world.app("app");
    app.function(spec(&[&login()])).ready();
    let first = values(&world);
    let backup = stored().with(json!({"data": world.live(&stored())["data"]}));

    world.delete(&stored());
    app.stalls("the generated value \"password\" is lost");
    assert!(!world.exists(&stored()));

    world.apply(&backup);
    app.ready();
    assert_eq!(values(&world), first);

    world.delete(&stored());
    app.stalls("is lost");
    app.annotate(keys::ROTATE, "password=new,id=new").ready();
    assert_ne!(values(&world), first);
}

#[test]
fn a_restore_that_brings_the_composition_before_its_secret_changes_no_value() {
    let world = World::new();
    let app = world.app("app").noted(keys::ROTATE, "password=old,id=old");
    app.function(spec(&[&login()])).ready();
    let first = values(&world);
    let live = world.live(&stored());

    world.stop();
    world.destroy(&app.composition);
    world.delete(&stored());
    app.create();
    world.start(&[]);
    app.stalls("is lost");

    world.apply(&live.with(json!({"metadata": {"uid": null, "resourceVersion": null, "managedFields": null}})));
    app.ready();
    assert_eq!(values(&world), first);
}

#[test]
fn the_values_stay_with_objects_that_outlive_their_composition_and_a_program_sees_them() {
    let world = World::new();
    let app = world.app("app");
    app.function(spec(&[&login().note(keys::PRUNE, "false")])).ready();
    let encoded = base64(&values(&world).password);

    app.delete().gone();
    let script = format!(
        r#"case $(cat) in *'"password":"{encoded}"'*'"eno.azure.io/input-key":"generated"'*) echo '{}';; esac"#,
        kv("seen", "")
    );
    app.function(spec(&[]).with(json!({"template": null, "image": "none", "command": ["sh", "-c", script]}))).ready();

    assert!(world.exists(&kv("seen", "")));
}

#[test]
fn workers_that_race_end_with_one_value() {
    use rondo_functions::generated::Store;
    let world = World::idle();
    let composition = serde_json::from_value(world.app("app").composition.within(&world.namespace)).unwrap();
    let wanted = [rondo_api::Generate { key: "password".into(), ..Default::default() }];

    // Both have read that there is none before either writes.
    let stores = [(); 2].map(|()| block_on(Store::open(&world.cluster, &Default::default(), &composition)).unwrap());
    let secrets =
        stores.map(|store| block_on(store.complete(&composition, &wanted, &mut Default::default())).ok().unwrap());

    assert_eq!(secrets.map(|one| plain(&one, "password")), [(); 2].map(|()| plain(&world.live(&stored()), "password")));
}

#[test]
fn a_symphony_that_is_made_again_keeps_its_values() {
    let world = World::new();
    let synthesizer = world.apply(&world.app("db").synthesizer.with(json!({"spec": spec(&[&login()])})));
    let variations = json!([{"synthesizer": {"name": synthesizer.name()}}]);
    let symphony = object(rondo_api::API_VERSION, "Symphony", "all").with(json!({"spec": {"variations": variations}}));

    let [before, after] = [(); 2].map(|()| {
        world.apply(&symphony);
        world.until(&symphony, |live| live["status"]["ready"].is_string());
        let found = values(&world);
        world.delete(&symphony);
        world.until_gone(&symphony);
        found
    });

    assert_eq!(before, after);
    let hash = rondo_objects::identity::digest(&["all", synthesizer.name()], 8);
    assert!(world.exists(&object("v1", "Secret", &format!("all-{}-{hash}-rondo-generated", synthesizer.name()))));
}

#[test]
fn no_new_value_is_drawn_beside_old_data() {
    let world = World::new();
    let templates = [claim("data", "1Gi").with(json!({"apiVersion": null, "kind": null}))];
    let set = deployment("db", "one").with(json!({"kind": "StatefulSet", "spec": {"volumeClaimTemplates": templates}}));
    for (name, output, restored) in [("own", claim("data", "1Gi"), "data"), ("of-a-set", set, "data-db-0")] {
        world.apply(&claim(restored, "1Gi"));

        let app = world.app(name);
        app.function(spec(&[&output]))
            .stalls(&format!("PersistentVolumeClaim {}/{restored} is older", world.namespace));
        assert!(!world.exists(&object("v1", "Secret", &format!("{name}-rondo-generated"))));
        app.annotate(keys::ROTATE, "password=new,id=new").ready();
    }
}

#[test]
fn a_composition_that_is_made_again_gets_new_values_while_its_old_objects_are_still_going() {
    let world = World::new();
    let app = world.app("app");
    let slow = deployment("web", "one").sticky();
    app.function(spec(&[&login(), &slow])).ready();
    let first = values(&world);

    app.delete().gone();
    app.function(spec(&[&login()]));

    world.until(&login(), |_| true);
    assert_ne!(values(&world), first);
}

#[test]
fn nothing_is_stored_for_a_function_that_has_never_succeeded_and_nothing_that_was_stored_is_lost() {
    let world = World::new();
    let app = world.app("app");
    let failing = spec(&[&kv("a", "{{ .Env.SIZE }}")]);

    app.function(failing.clone()).stalls("SIZE");
    assert!(!world.exists(&stored()));
    app.delete().gone();

    world.apply(&secret(stored().name(), json!({"password": "from-a-backup"})));
    app.function(failing).stalls("SIZE");
    app.delete().gone();
    assert_eq!(plain(&world.live(&stored()), "password"), "from-a-backup");
}
