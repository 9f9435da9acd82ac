//! `spec.outputs`, and Compositions that read them.

use rondo_api::GROUP;

use super::{data_of, documents, rondo, shows};
use crate::support::*;

#[test]
fn outputs_are_kept_up_to_date_without_a_synthesis_and_only_they_reach_a_reader() {
    let world = World::new();
    let app = world.app("app").bind("misspelt", "x");
    let outputs = format!("address: {{{{ {}.k }}}}:80\nports: [80]", data_of("source"));
    let output = r#"{"items": [], "results": [{"severity": "info", "message": "all is well"}]}"#;

    let status = app.function(json!({"image": "none", "command": ["echo", output], "outputs": outputs})).ready();
    assert_eq!(status["outputs"], json!({"ports": [80]}));

    let reference = json!({"key": "app", "resource": {"group": GROUP, "version": "v1", "kind": "Composition"}});
    let reader = world.app("reader").reference(reference).bind("app", "app");
    reader.template(&echo("await .Inputs.app.status.outputs.address")).is("Reconciling", "it awaits .Inputs.app");
    let shown = rondo(&world, &["status", "app"], "").out;
    for part in ["ports: [80]", "… it awaits (lookup", "info: all is well", "the binding \"misspelt\" has no effect"]
    {
        assert_has(&shown, part);
    }

    for host in ["one", "two"] {
        world.apply(&kv("source", host));
        shows(&world, "reader-out", &format!("{host}:80"));
    }
    assert_eq!(app.uuid(), status["currentSynthesis"]["uuid"]);

    // A synthesis that leaves the outputs as they are does not reach the reader.
    let before = reader.ready()["currentSynthesis"]["uuid"].take();
    world.publish("request.synthesize", json!({"namespace": world.namespace, "name": "app"}));
    app.ready_after(status["currentSynthesis"]["uuid"].as_str().unwrap());
    world.barrier();
    assert_eq!(reader.ready()["currentSynthesis"]["uuid"], before);

    world.delete(&kv("source", ""));
    app.until("without an address", |status| status["outputs"] == json!({"ports": [80]}));
}

#[test]
fn outputs_see_no_secret_value() {
    let world = World::new();
    world.apply(&secret("given", json!({"k": "from an input"})));
    let app = world.app("app").input("given", json!({"resource": {"kind": "Secret"}}));
    // `a` to `d` would each hold a secret value, and `e` and `f` only a name.
    let outputs = format!(
        "{{a: '{{{{ .Generated.p }}}}', b: '{{{{ .Inputs.given.data.k }}}}', c: '{{{{ (lookup `v1` `Secret` `` `app-rondo-generated`).data.p }}}}', \
         d: '{{{{ {}.k }}}}', e: '{{{{ .Inputs.given.metadata.name }}}}', f: '{{{{ (lookup `v1` `ConfigMap` `` `copy`).metadata.name }}}}'}}",
        data_of("copy")
    );
    let copy = kv("copy", "{{ .Generated.p }} and {{ .Inputs.given.data.k | b64dec }}");

    app.function(json!({"generate": [{"key": "p"}], "template": documents(&[&copy]), "outputs": outputs}));
    let status = app.until("showing the copy", |status| status["outputs"]["f"].is_string());
    assert_eq!(status["outputs"], json!({"e": "given", "f": "copy"}));

    app.function(json!({"template": kv("a", "").to_string(), "outputs": "- 1"})).stalls("spec.outputs: ");
    app.function(json!({"template": kv("a", "").to_string(), "outputs": "a: {{ repeat 70000 `x` }}"}))
        .stalls("the limit of 64 KiB");
    app.emit(&[]).until("without outputs", |status| status.get("outputs").is_none());
}
