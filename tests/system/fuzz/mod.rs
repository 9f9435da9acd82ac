//! No input makes one of Rondo's own parsers panic or overflow its stack. These tests need no server.

mod mutator;

use std::time::Duration;

use rondo_api::messages::{ApplyWork, Job, Receipt, Request, SliceWork};
use rondo_api::{Composition, keys};
use rondo_bus::Address;
use rondo_functions::{Error, Input, Invocation, template};
use rondo_manifest::policy::{PruneLimit, parse_duration};
use rondo_manifest::{desired, overrides};
use rondo_objects::expr::{Expr, Scope};
use rondo_objects::{fields, health, identity, selector};
use rondo_slices::codec::Content;
use rondo_slices::keys::Keys;
use rondo_slices::{output, packing, slicing, stored, synthesized};

use self::mutator::fuzz;
use crate::support::*;

fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into()
}

/// Has a bit of everything that Rondo reads in a live object.
fn live() -> Value {
    let container = json!({r#"k:{"name":"main"}"#: {".": {}, "f:image": {}}});
    let fields = json!({"f:spec": {"f:replicas": {}, "f:template": {"f:spec": {"f:containers": container}}}});
    let entry = |manager, operation| {
        json!({
            "manager": manager,
            "operation": operation,
            "apiVersion": "apps/v1",
            "fieldsV1": fields,
        })
    };
    let condition = json!({"type": "Available", "status": "True", "lastTransitionTime": "2024-01-01T00:00:00Z"});
    deployment("web", "a:1").with(json!({
        "metadata": {"generation": 2, "managedFields": [entry("eno", "Apply"), entry("eno", "Update"), entry("helm", "Update")]},
        "spec": {"replicas": 3},
        "status": {"observedGeneration": 2, "replicas": 3, "updatedReplicas": 3, "conditions": [condition]},
    }))
}

/// Stores objects in slices, and checks that they read back unchanged. Returns whether they were a valid output.
fn round_trip(objects: Vec<Value>) -> bool {
    let Ok(objects) = output::validate(objects, "home") else { return false };
    let composition = Composition::default();
    let keys = Keys::new(&[1; 32], []).unwrap();
    let contents = synthesized::to_contents(objects, synthesized::SecretInputs::None, &Default::default());
    let slices =
        slicing::slice(&composition, "1", contents.clone(), &[], &keys, slicing::Layout::Compact).unwrap().created;

    let back = stored::read(&slices, &keys, &identity::job(&composition, "")).objects;
    for entry in &back {
        desired::clean(serde_json::from_str(&entry.content.as_ref().unwrap().text).unwrap(), &entry.object);
    }
    assert_eq!(back.into_iter().map(|entry| entry.content.unwrap()).collect::<Vec<Content>>(), contents);
    true
}

#[test]
fn yaml_and_json_read_back_as_what_was_read() {
    let examples = [
        "a: &x {b: [1, 0x1F, 017, 1_0.5e3, yes, ~], 'c': \"\\u00e9\\n\"}#c\nd: *x\ne: {<<: [*x], 2: !!str 3}\n",
        "%YAML 1.1\n---\na: |+2\n    text\n\nb: >-\n  folded\n? c\n: - !!binary aGk=\n  - - é\n...\n--- # c\nd: !!float 1\n",
        "{\"kind\": \"RoleList\", \"apiVersion\": \"v1\", \"items\": [\n{\"a\": 1.5e3},\n{\"kind\": \"List\", \"items\": []}]}\n{\"b\": \"\\ud83d\\ude00\"}",
        "{\"a\": null}\nkind: List\nitems:\n- a: 1\r\n- {b: -.5}\n",
    ];

    fuzz(&examples, 5000, |input| {
        let Ok(found) = rondo_yaml::objects(input) else { return false };
        for one in &found {
            assert_eq!(parse(&one.object.to_string()), std::slice::from_ref(&one.object));
        }
        true
    });
}

#[test]
fn templates_and_their_functions() {
    let lines = include_str!("../../../crates/template/tests/engine/helm.txt").lines();
    let examples: Vec<_> = lines
        .filter(|line| line.contains("{{"))
        .flat_map(|line| [line].into_iter().chain(line.split_inclusive("}} ")))
        .collect();

    fuzz(&examples, 5000, |input| {
        let inputs = vec![Input { key: "a".into(), object: json!({"b": [1, "c", null]}) }];
        let timeout = Duration::from_millis(200);
        let call = Invocation { composition: json!({}), inputs, timeout, ..Default::default() };
        match block_on(template::run(&lossy(input), call)) {
            Err(error @ Error::Worker { .. }) => panic!("{error}"),
            result => !matches!(result, Err(Error::Template { .. })),
        }
    });
}

#[test]
fn expressions_and_quantities() {
    let examples = [
        "self.status.conditions.filter(c, c.type == 'Available' && has(c.status)).map(c, [c, 1u, 2.5])",
        "compareResourceQuantities('1.5Gi', '12e-3') + compareResourceQuantities('500m', '+.5E2') * 3 % 2",
        r"'a1é'.matches(r'^(?i)[a-z\d]{1,3}(é|\pL)+$') ? {'k': b'\x00'} : null",
        "'héllo'.substring(1, 3).replace('l', 'x', 1).split('', 2).join('-').lastIndexOf('é', 1) + 'abc'.charAt(1).indexOf('b', 0)",
        "lists.range(4).slice(1, 3).sortBy(x, -x).distinct() + [[1]].flatten(1) + ['%s %.2f %x'.format(['a', 1.0, 7])]",
        "[timestamp('2024-03-01T23:00:00Z') + parse_duration('1h30m'), timestamp(1).getHours('+02:00'), int('4'), base64.decode('aGk')]",
    ];
    let object = live();

    fuzz(&examples, 3000, |input| {
        let scope = Scope { object: &object, composition: &Value::Null, path_managed: None };
        // A panic of the CEL library is caught, and is an error like any other.
        Expr::parse(&lossy(input)).and_then(|expr| expr.eval(&scope)).is_ok()
    });
}

#[test]
fn overrides_and_their_paths() {
    let examples = [
        r#"[{"path": "self.spec.template.spec.containers[name='main'].image", "condition": "!pathManagedByEno", "value": {"a": [1]}}]"#,
        r#"[{"Path": "self.spec['a.b\\\\'].c", "valueExpression": "self.spec"}, {"path": "self.status.conditions[*].type"}]"#,
        r#"[{"path": "self.metadata.managedFields[0]", "value": 1}, {"path": "self.metadata", "value": null}]"#,
    ];
    let live = live();

    fuzz(&examples, 3000, |input| {
        let Ok(parsed) = overrides::parse(&lossy(input)) else { return false };
        let mut manifest = live.clone();
        let applied = overrides::apply(&parsed, &mut manifest, Some(&live), &Value::Null, "eno").is_ok();
        assert_eq!(desired::clean(manifest, &identity::subject(&live, "home")).name(), "web");
        applied
    });
}

#[test]
fn a_valid_output_is_stored_and_reads_back() {
    let noted = kv("a", "1").group(5).note(keys::RECONCILE_INTERVAL, "1h2.5m").note(keys::DELETION_GROUP, "-1");
    let sealed = secret("s", json!({"k": "v"})).with(json!({"data": {"d": "aGk="}})).within("other");
    let guarded = sealed.clone().overridden(json!([{"path": "self.metadata.annotations.a", "value": "b"}]));
    let examples = [
        noted,
        guarded,
        widget_crd("g"),
        deleting_patch(&sealed),
        patch(&sealed, json!([{"op": "remove", "path": "/a"}])),
    ];

    fuzz(&examples.map(|object| object.to_string()), 5000, |input| {
        rondo_yaml::objects(input).is_ok_and(|found| round_trip(found.into_iter().map(|one| one.object).collect()))
    });
}

#[test]
fn damaged_slices() {
    let composition = Composition::default();
    let keys = Keys::new(&[1; 32], []).unwrap();
    let objects = [kv("a", "1"), secret("s", json!({"k": "v"})), kv("packed", &"<".repeat(70_000))];
    let examples = objects.map(|object| {
        let output = synthesized::to_contents(vec![object], synthesized::SecretInputs::None, &Default::default());
        json!(slicing::slice(&composition, "1", output, &[], &keys, slicing::Layout::Compact).unwrap().created[0].spec)
            .to_string()
    });
    let mut packed =
        rondo_api::ResourceSlice { spec: serde_json::from_str(&examples[0]).unwrap(), ..Default::default() };
    packed.spec.format = rondo_slices::format::PACKED;
    let examples = [&examples[..], &[json!(packing::pack(packed).unwrap().spec).to_string()]].concat();

    fuzz(&examples, 3000, |input| {
        let Ok(spec) = serde_json::from_slice(input) else { return false };
        let slices = [packing::unpack(rondo_api::ResourceSlice { spec, ..Default::default() })];
        slicing::slice(&composition, "2", Vec::new(), &slices, &keys, slicing::Layout::Compact).is_ok()
    });
}

#[test]
fn managed_fields_and_statuses() {
    fuzz(&[live().to_string()], 3000, |input| {
        let Ok(live) = serde_json::from_slice::<Value>(input) else { return false };
        let entries = rondo_manifest::marks::managed_fields(&live);
        fields::fingerprint(entries, "eno");
        fields::losers(entries, entries.get(1..).unwrap_or_default(), "eno");
        health::evaluate(&live);
        true
    });
}

#[test]
fn messages() {
    let job = Job { namespace: "a".into(), name: "b.c".into(), uid: "1".into(), synthesis: "2".into() };
    let hints = json!({"due": [1000], "strays": [{"apiVersion": "v1", "kind": "Pod", "name": "p"}]});
    let examples = [
        json!({"version": 1, "job": job, "hints": hints, "retry": "Stalled", "keyID": "k", "data": "aGk="}),
        json!({"namespace": "a", "name": "b", "id": "c"}),
    ];

    fuzz(&examples.map(|message| message.to_string()), 3000, |input| {
        // `|` and not `||`, so that every decoder gets every input.
        rondo_bus::decode::<ApplyWork>(input).is_ok()
            | rondo_bus::decode::<SliceWork>(input).is_ok()
            | rondo_bus::decode::<Receipt>(input).is_ok()
            | rondo_bus::decode::<Request>(input).is_ok()
    });
}

#[test]
fn settings() {
    let examples =
        ["tier=web, zone notin (a, b),!legacy,a!=b", "25%", "1h2.5m3µs", "nats://ann:a%2Fb@a:1, tls://[::1]"];

    fuzz(&examples, 5000, |input| {
        let text = lossy(input);
        // `|` and not `||`, so that every parser gets every input.
        text.parse::<selector::Labels>().is_ok()
            | text.parse::<PruneLimit>().is_ok()
            | parse_duration(&text).is_ok()
            | Address::from(text.as_str()).check().is_ok()
    });
}

#[test]
fn kubeconfigs() {
    let key = rcgen::KeyPair::generate().unwrap();
    let certificate = base64(rcgen::CertificateParams::default().self_signed(&key).unwrap().pem());
    let example = |cluster: Value, user: Value| {
        let cluster = cluster.with(json!({"server": "https://[::1]:6443/a"}));
        let contexts = json!([{"name": "a", "context": {"cluster": "a", "user": "a"}}]);
        json!({
            "current-context": "a",
            "contexts": contexts,
            "clusters": [{"name": "a", "cluster": cluster}],
            "users": [{"name": "a", "user": user}],
        })
        .to_string()
    };
    let trusting = || json!({"certificate-authority-data": certificate});
    let examples = [
        example(
            trusting().with(json!({"proxy-url": "socks5://a:b@c:1"})),
            json!({"token": "a\n", "as": "b", "as-user-extra": {"c": ["d"]}}),
        ),
        example(trusting().with(json!({"tls-server-name": "a"})), json!({"username": "a\u{0}", "password": "é"})),
        example(
            trusting(),
            json!({"client-certificate-data": certificate, "client-key-data": base64(key.serialize_pem())}),
        ),
    ];

    fuzz(&examples, 3000, |input| {
        let config = rondo_kube::Config::untrusted(&lossy(input));
        block_on(async { config.and_then(rondo_kube::connect) }).is_ok()
    });
}
