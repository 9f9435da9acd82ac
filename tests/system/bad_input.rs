//! What goes wrong is named in the status, and leaves what was applied as it is.

use crate::support::*;

/// Breaks a working Composition in each way, and checks the error and that its object is untouched.
pub fn each_breaks(world: &World, cases: &[(Value, &[&str])]) {
    let kept = kv("kept", "1");
    let app = world.running(&[&kept]);
    let before = world.live(&kept);
    let synthesis = app.uuid();

    for (function, parts) in cases {
        let error = app.function(function.clone()).fails(parts[0]);

        for part in *parts {
            assert_has(&error, part);
        }
        assert_eq!(world.live(&kept), before);
        assert_eq!(app.uuid(), synthesis);
        assert_eq!(app.get()["status"]["conditions"][2]["status"], "True");
    }
    world.event("failed", cases[0].1[0]);
}

/// The spec of a Synthesizer that runs a shell script.
pub fn script(text: &str) -> Value {
    json!({"command": ["sh", "-c", text]})
}

#[test]
fn a_function_that_fails_hangs_or_prints_rubbish() {
    each_breaks(
        &World::with(&["--pod-timeout=2s"]),
        &[
            (script("echo the last words >&2; exit 2"), &["exit status 2", "Synthesizer error: ", "the last words"]),
            (script("echo '{\"items\": [ oops'"), &["line ", "Synthesizer error: "]),
            (json!({"command": ["no-such-command"]}), &["no-such-command", "Synthesizer error: ", "PATH"]),
            (script("true"), &["ResourceList", "Synthesizer error: "]),
            (script("echo {}"), &["ResourceList", "Synthesizer error: "]),
            (script(HANG), &["2s", "Synthesizer error: "]),
        ],
    );
}

#[test]
fn a_broken_template_or_an_output_that_is_not_valid() {
    each_breaks(
        &World::new(),
        &[
            (json!({"template": "a: 1\nb: {{ if }}"}), &["line 2"]),
            (json!({"template": "\n\na: {{ .Inputs.nope.data }}"}), &["line 3", "nope"]),
            (json!({"template": "{{ if false }}a: 1{{ end }}"}), &["ResourceList"]),
            (json!({"template": resource_list(&[&kv("a", "1"), &kv("a", "2")])}), &["a is in the output twice"]),
        ],
    );
}

#[test]
fn an_error_result_is_retried_until_a_clean_run_commits() {
    let world = World::new();
    let flag = world.folder.path().join("fixed");
    let success = resource_list(&[&kv("a", "good")]);
    let failure = json!({"items": [kv("a", "bad")], "results": [{"message": "not yet", "severity": "error"}]});
    let app = world.app("app");

    app.script(&format!("if [ -e {} ]; then echo '{success}'; else echo '{failure}'; fi", flag.display()));
    let status = app.until("failing again", |status| {
        status["simplified"]["status"] == "SynthesisBackoff"
            && status["inFlightSynthesis"]["attempts"].as_i64() > Some(1)
    });
    assert_eq!(status["simplified"]["error"], "not yet");
    assert!(status["currentSynthesis"].is_null());
    let in_flight = &status["inFlightSynthesis"];
    assert!(in_flight["synthesized"].is_string() && in_flight["resourceSlices"].is_null());
    assert_eq!(in_flight["results"], failure["results"]);

    std::fs::write(flag, "").unwrap();
    app.ready();
    assert_eq!(world.value("a"), "good");
}

#[test]
fn a_value_that_the_server_cannot_parse_stalls() {
    let world = World::new();
    let quota = |pods| object("v1", "ResourceQuota", "plan").with(json!({"spec": {"hard": {"pods": pods}}}));
    let app = world.running(&[&quota("1")]);
    app.emit(&[&quota("many")]).stalls("quantities must match");
    app.emit(&[&kv("a", "1").with(json!({"binaryData": {"b": "not base64"}}))]).stalls("illegal base64");
    assert_eq!(world.live(&quota(""))["spec"]["hard"]["pods"], "1");
}

#[test]
fn a_rejected_object_stops_neither_its_wave_nor_a_later_fix_and_prunes_nothing() {
    let world = World::new();
    let old = kv("old", "1");
    let fine = kv("fine", "1");
    let app = world.running(&[&old]);
    let unknown_field = deployment("web", "a").with(json!({"spec": {"nonsense": 1}})).group(-100);
    let error = app.emit(&[&invalid("bad"), &fine, &unknown_field]).fails("not a key");
    assert_has(&error, &format!("ConfigMap {}/bad", world.namespace));
    assert_has(&error, "web: .spec.nonsense: field not declared in schema");
    assert!(world.exists(&old) && world.exists(&fine));

    app.emit(&[&kv("renamed", "1"), &deployment("web", "")]).fails("image: Required value");
    assert!(world.exists(&old) && world.exists(&fine), "what the workload may still use stays");

    app.emit(&[&kv("bad", "1")]).ready();
    assert!(!world.exists(&old) && !world.exists(&fine));
}

#[test]
fn an_image_without_the_local_runtime_says_what_to_do() {
    World::with(&["--image-runtime=pod"]).app("app").script("true").fails("--image-runtime=local");
}
