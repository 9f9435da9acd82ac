//! A marker in a Secret is looked for wherever Rondo writes, under any encoding that is no encryption.

use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use rondo_api::API_VERSION;
use rondo_devcluster::Nats;
use rondo_slices::codec;

use crate::operations::{LISTEN, file, get};
use crate::support::*;

const MARKER: &str = "marker 7f3a9c1e!";
/// The bytes with which zstd's output begins.
const ZSTD: &[u8] = b"\x28\xb5\x2f\xfd";

/// Whether the bytes have the marker, under at most `layers` of base64 or compression.
fn holds(bytes: &[u8], layers: usize) -> bool {
    if String::from_utf8_lossy(bytes).contains(MARKER) {
        return true;
    }
    if layers == 0 {
        return false;
    }
    if bytes.starts_with(ZSTD)
        && let Ok(unpacked) = codec::unpack(bytes, &mut (1 << 24))
        && holds(&unpacked, layers - 1)
    {
        return true;
    }
    base64_decodings(bytes).any(|decoded| holds(&decoded, layers - 1))
}

/// Decodes each run of base64 characters that could hold the marker. The encoded text may begin anywhere in a run, so
/// each of the four alignments is tried.
fn base64_decodings(bytes: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let runs = bytes.split(|byte| !byte.is_ascii_alphanumeric() && !b"+/".contains(byte));
    let aligned = runs.filter(|run| run.len() > MARKER.len()).flat_map(|run| (0..4).map(move |skip| &run[skip..]));
    aligned.filter_map(|run| {
        let whole_groups = &run[..run.len() / 4 * 4];
        BASE64_STANDARD_NO_PAD.decode(run).or_else(|_| BASE64_STANDARD_NO_PAD.decode(whole_groups)).ok()
    })
}

/// The contents of all files under a folder, joined.
fn files(folder: &Path) -> Vec<u8> {
    let read = |path: &Path| if path.is_dir() { files(path) } else { std::fs::read(path).unwrap_or_default() };
    std::fs::read_dir(folder).into_iter().flatten().flatten().flat_map(|entry| read(&entry.path())).collect()
}

/// The outputs that wait in the object store.
fn payloads(world: &World) -> Vec<Vec<u8>> {
    block_on(async {
        let jetstream = async_nats::jetstream::new(world.bus.client.clone());
        let store = jetstream.get_object_store(format!("{}_PAYLOADS", world.namespace.to_uppercase())).await.unwrap();
        let mut payloads = Vec::new();
        for work in world.heard("work.slice").iter().filter_map(|work| work["object"].as_str()) {
            if let Ok(mut object) = store.get(work).await {
                let mut payload = Vec::new();
                tokio::io::copy(&mut object, &mut payload).await.unwrap();
                payloads.push(payload);
            }
        }
        payloads
    })
}

/// The places that have the marker.
fn leaks(world: &World, nats: &Nats) -> Vec<&'static str> {
    // The server writes its files a moment after it answers.
    let canary = uuid::Uuid::new_v4().to_string();
    world.publish("event.canary", &canary);
    let store = until("the store", || {
        Some(files(&nats.store())).filter(|store| String::from_utf8_lossy(store).contains(&canary))
    });

    let listed = |version, kind| vec![json!(world.list(version, kind)).to_string().into_bytes()];
    let places = [
        ("the store", vec![store]),
        ("messages", world.bus.messages("").iter().map(|message| message.payload.to_vec()).collect()),
        ("slices", listed(API_VERSION, "ResourceSlice")),
        ("statuses", listed(API_VERSION, "Composition")),
        ("events", listed("v1", "Event")),
        ("logs", vec![world.log().into()]),
        ("metrics", vec![get(world, 0, "/metrics").1.into()]),
    ];
    places.into_iter().filter(|(_, all)| all.iter().any(|bytes| holds(bytes, 3))).map(|(place, _)| place).collect()
}

#[test]
fn a_secret_value_is_nowhere_through_a_life_of_successes_and_failures() {
    let nats = Nats::start(programs()).unwrap();
    let world = World::on_own_nats(&nats);
    let _watched = world.spawn(&[LISTEN[0], "--roles=watcher,synthesizer,applier"]);
    world.apply(&secret("login", json!({"password": MARKER})));
    let [app, large] =
        ["app", "large"].map(|name| world.app(name).input("login", json!({"resource": {"kind": "Secret"}})));
    let password = ".Inputs.login.data.password | b64dec";
    app.template(&echo(password));
    let bulk = secret("bulk", json!({"password": MARKER, "bulk": base64(noise(560_000))}));
    large.script(&format!("cat {}", file(&world, "bulk", bulk.to_string())));

    // With no slicer, both outputs wait in NATS.
    wait("both outputs", || world.heard("work.slice").len() >= 2);
    assert_eq!(payloads(&world).iter().map(|payload| holds(payload, 3)).collect::<Vec<_>>(), [false]);
    assert_eq!(leaks(&world, &nats), [""; 0]);

    let _slicer = world.spawn(&["--roles=slicer"]);
    large.ready();
    app.ready();
    world.edit(&kv("app-out", ""), json!({"data": {"k": "tampered"}}));
    world.until(&kv("app-out", ""), |live| live["data"]["k"] == MARKER);
    world.event("drifted", "app-out");
    assert_eq!(leaks(&world, &nats), [""; 0]);
    large.delete().gone();

    let value = format!("{{{{ {password} | quote }}}}");
    let noted = |key: &str, text: &str| {
        kv("a", "").note(key, text).to_string().replace("VALUE", &format!("{{{{ {password} }}}}"))
    };

    for (template, error) in [
        (format!("{{{{ fail ({password}) }}}}"), "Synthesizer error"),
        (
            format!(
                "results: [{{severity: error, message: 'on purpose'}}, {{severity: {value}, message: {value}, tags: {{ {value}: {value} }} }}]"
            ),
            "on purpose",
        ),
        (noted("rondo.dev/drift", "VALUE"), "rondo.dev/drift"),
        (noted("eno.azure.io/readiness", "'VALUE' 'VALUE'"), "syntax error"),
        (
            format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: a, labels: {{l: {value}}}}}}}"),
            "Invalid value",
        ),
        (
            format!("{{apiVersion: v1, kind: Service, metadata: {{name: a}}, spec: {{ports: {value}}}}}"),
            "expected list",
        ),
    ] {
        app.template(&template).fails(error);
        world.event("failed", error);
        assert!(!holds(app.get().to_string().as_bytes(), 3), "{}", app.get());
    }

    app.template(&noted("eno.azure.io/readiness", "self.data['VALUE']")).is("NotReady", "no such key: ***");
    assert_eq!(leaks(&world, &nats), [""; 0]);

    app.script("cat >&2; exit 1").fails("\"password\":\"***\"");
    app.delete().gone();
    assert_eq!(leaks(&world, &nats), [""; 0]);
}

#[test]
fn generated_and_looked_up_values_are_nowhere_either() {
    let nats = Nats::start(programs()).unwrap();
    let world = World::on_own_nats(&nats);
    world.start(&[LISTEN[0]]);
    // A value that is in its Secret already counts as generated, and can be searched for.
    world.apply(&secret("generated-rondo-generated", json!({"p": MARKER})));
    let login = secret("login", json!({"p": MARKER})).with(json!({"metadata": {"labels": {"login": "yes"}}}));
    world.apply(&login);
    let selected = json!({
        "version": "v1",
        "kind": "Secret",
        "namespace": world.namespace,
        "selector": {"matchLabels": {"login": "yes"}},
    });

    for (name, value, spec) in [
        ("generated", ".Generated.p", json!({"generate": [{"key": "p"}]})),
        ("one", "((lookup `v1` `Secret` `` `login`).data.p | b64dec)", json!({})),
        ("all", "((last (lookup `v1` `Secret` .Composition.metadata.namespace ``).items).data.p | b64dec)", json!({})),
        ("selected", "((first .Inputs.all).data.p | b64dec)", json!({"refs": [{"key": "all", "resource": selected}]})),
    ] {
        let app = world.app(name);
        let out = format!("{name}-out");
        let outputs = format!("copy: {{{{ toJson (lookup `v1` `ConfigMap` `` `{out}`) }}}}");
        let with = |template: String| spec.clone().with(json!({"template": template, "outputs": outputs}));
        app.function(with(echo(value)))
            .until("showing the copy", |status| status["outputs"]["copy"]["kind"] == "ConfigMap");
        assert_eq!(world.live(&kv(&out, ""))["data"]["k"], MARKER);
        let held = kv(&out, "").note("rondo.dev/await", &format!("for {{{{ {value} }}}}"));
        app.function(with(held.to_string())).is("Reconciling", "for ***");
        app.function(with(format!("{{{{ fail {value} }}}}"))).fails("***");
    }

    assert_eq!(leaks(&world, &nats), [""; 0]);
}

#[test]
fn the_search_finds_a_value_that_is_not_known_to_be_secret() {
    let nats = Nats::start(programs()).unwrap();
    let world = World::on_own_nats(&nats);
    world.start(&[LISTEN[0]]);
    let app = world.app("app");
    let text = base64(format!("x{MARKER}"));
    app.script(&format!("cat {}", file(&world, "large", kv("a", &(text.clone() + &" ".repeat(400_000))).to_string())));
    app.ready();
    assert_eq!(leaks(&world, &nats), ["slices"]);

    app.script(&format!("echo {text} >&2; exit 1")).fails("exit status 1");
    let all = ["the store", "messages", "slices", "statuses", "events", "logs"];
    wait("the value to be everywhere", || leaks(&world, &nats) == all);
}
