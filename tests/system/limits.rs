//! Real use fits, and what does not is refused by name, in a process that is aborted if it needs more than its cap.

use std::process::{Command, Stdio};

use rondo_api::keys;
use rustix::process::Signal;

use crate::bad_input::{each_breaks, script};
use crate::operations::file;
use crate::support::*;

/// Starts all four roles in one process, which may allocate so many MiB. Functions have so long that a slow machine
/// cuts none short.
fn capped(world: &World, mebibytes: usize) -> Process {
    let rondo = world.run_command(&["--pod-timeout=10m"]);
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"ulimit -d "$0" && exec "$@""#, &(mebibytes << 10).to_string()]);
    shell.arg(rondo.get_program()).args(rondo.get_args()).stdin(Stdio::null()).stdout(Stdio::null());
    shell.envs(rondo.get_envs().filter_map(|(name, value)| Some((name, value?))));
    world.spawn_command(shell)
}

fn template(source: &str) -> Value {
    json!({"template": source})
}

/// The spec of a Synthesizer whose program prints this output.
fn printing(world: &World, output: impl AsRef<[u8]>) -> Value {
    json!({"command": ["cat", file(world, &uuid::Uuid::new_v4().to_string(), output)], "template": null})
}

/// Lists within lists.
fn nested(levels: usize) -> Value {
    (1..levels).fold(json!([]), |inner, _| Value::Array(vec![inner]))
}

#[test]
fn a_template_past_a_limit_is_refused_by_name() {
    let world = World::idle();
    let rondo = capped(&world, 1536);
    let cases: [(&str, &[&str]); 5] = [
        ("{{ $s := `ab` }}{{ range 99 }}{{ $s = print $s $s }}{{ end }}", &["larger than the limit of 128 MiB"]),
        (
            "{{ $d := dict }}{{ range 999 }}{{ $_ := set $d (print .) (repeat 10000000 `a`) }}{{ end }}",
            &["limit of 512 MiB"],
        ),
        ("{{ define `a` }}{{ include `a` . }}{{ end }}{{ include `a` . }}", &["deeper than the limit"]),
        ("a: {{ repeat 100000 `[` }}", &["deeper than the limit of 100 levels"]),
        ("{\"items\": [{{ repeat 100000 `{},` }}{}]}", &["more objects than the limit of 100000"]),
    ];

    each_breaks(&world, &cases.map(|(source, parts)| (template(source), parts)));
    rondo.stop();

    world.start(&["--pod-timeout=1s"]);
    world.app("endless").template("{{ range 9223372036854775807 }}{{ end }}").fails("timed out after 1s");
}

#[test]
fn no_function_passes_the_limit_of_memory() {
    let world = World::with(&["--function-memory-limit=100Mi"]);
    let limit: &[&str] = &["more than the limit of 100 MiB of memory"];
    // `tail` keeps all of a line, and neither of these alone passes the limit.
    let holder = "(head -c 70000000 /dev/zero; sleep 100) | tail";
    let dense = template("kind: A\nv: [{{ repeat 500000 `{a: 1},` }}]");

    each_breaks(&world, &[(dense, limit), (script(&format!("{holder} & {holder}")), limit)]);
}

#[test]
fn an_output_past_a_limit_is_refused_by_name() {
    let world = World::idle();
    let rondo = capped(&world, 1536);
    // Each anchor is a list of two aliases of the one before.
    let doubling = (0..40).fold("a0: &a0 x".to_owned(), |text, n| format!("{text}\na{0}: &a{0} [*a{n}, *a{n}]", n + 1));
    // A text of 2 MB that is 1.2 GB as JSON, in which each of these characters takes six bytes.
    let copies = format!("text: &t \"{}\"\nitems: [{}] # ", r"\0".repeat(1_000_000), "{a: *t},".repeat(200));
    let copies = [copies.as_bytes(), b"in Latin-1: \xe9"].concat();
    let checked = |name: usize, bytes: usize| kv(&name.to_string(), "").note(keys::READINESS, &" ".repeat(bytes));
    let list = |objects: Vec<Value>| printing(&world, json!({"items": objects}).to_string());

    each_breaks(
        &world,
        &[
            (script("test $(ulimit -d) = 1572864 && yes"), &["larger than the limit of 128 MiB"]),
            (script("yes the last words | head -c 200000000 >&2; exit 3"), &["exit status 3: the last words\n"]),
            (printing(&world, doubling), &["aliases expand to more than the limit of 32 MiB plus"]),
            (printing(&world, copies), &["larger as JSON than the limit of 256 MiB"]),
            (list(vec![kv("a", &"x".repeat(8 << 20))]), &["object 1 of the output is larger than the limit of 8 MiB"]),
            (list(vec![checked(0, 20_000)]), &["longer than the limit of 16384 bytes"]),
            (list(vec![checked(0, 256 << 10)]), &["checks and overrides than the limit of 256 KiB"]),
            (list((0..1100).map(|n| checked(n, 16_000)).collect()), &["checks and overrides than the limit of 16 MiB"]),
            (list((0..1001).map(|n| object("v1", &format!("K{n}"), "a")).collect()), &["kinds than the limit of 1000"]),
        ],
    );
    rondo.stop();
}

#[test]
fn an_expression_or_override_past_a_limit_stalls_its_object_and_never_unprotects_it() {
    let world = World::idle();
    let rondo = capped(&world, 1536);
    let app = world.app("app");
    let costly = "lists.range(9000000) == []";
    app.emit(&[&kv("a", "1").note(keys::READINESS, costly)]).is("NotReady", "limit of 2000000 units");

    // A million million numbers.
    let multiply = |depth| json!({"path": format!("self.a{}", "[*]".repeat(depth)), "value": vec![0; 1000]});
    app.emit(&[&kv("a", "2").overridden((0..4).map(multiply).collect())]).fails("more than the limit of 3 MiB");

    let path = format!("self.metadata.annotations['{}']", keys::PRUNE);
    let guarded = kv("a", "3").overridden(json!([{"path": path, "condition": costly, "value": "false"}]));
    app.emit(&[&guarded]).fails("override 1: the evaluation costs more than the limit");
    app.delete().gone();
    assert_eq!(world.live(&guarded)["data"]["k"], "1");
    rondo.stop();
}

#[test]
fn the_largest_and_deepest_objects_pass_as_input_and_as_output() {
    let world = World::idle();
    let rondo = capped(&world, 1024);
    let value = base64(noise(3 << 18));
    world.apply(&secret("login", json!({"k": value})));
    world.define(&widget_crd(&world.namespace));
    let app = world.app("app").input("login", json!({"resource": {"kind": "Secret"}}));

    app.template(&echo(".Inputs.login.data.k | b64dec")).ready();
    assert!(world.live(&kv("app-out", ""))["data"]["k"] == value);
    assert!(value.len() == 1 << 20);
    assert_eq!(
        app.template("results: [{severity: error, message: 'saw {{ .Inputs.login.data.k }}'}]").fails("saw"),
        "saw ***"
    );

    let large = widget(&world.namespace, "large").with(json!({"spec": {"text": base64(noise(1_150_000))}}));
    let deep =
        widget(&world.namespace, "deep").with(json!({"spec": (1..99).fold(json!({}), |inner, _| json!({"a": inner}))}));
    let other = world.app("other");
    other.function(printing(&world, format!("{large}{deep}"))).ready();
    world.delete(&deep);
    assert!(world.live(&large)["spec"] == large["spec"]);
    assert!(world.until(&deep, |_| true)["spec"] == deep["spec"]);

    // The API server takes any nesting, and Rondo does not.
    let abyss = widget(&world.namespace, "abyss").with(json!({"spec": {"a": nested(200)}}));
    let path = world.path(&abyss).with("fieldManager", "test");
    block_on(world.cluster.write::<serde::de::IgnoredAny>(rondo_cluster::Verb::Apply, &path, &abyss)).unwrap();
    let kind = json!({"resource": {"group": format!("{}.example.com", world.namespace), "kind": "Widget"}});
    world.app("reader").input("abyss", kind).emit(&[]).fails("deeper than the limit of 127 levels");
    rondo.stop();
}

#[test]
fn a_slice_that_unpacks_past_the_limit_is_replaced() {
    let world = World::idle();
    let rondo = capped(&world, 1536);
    let app = world.running(&[&kv("a", "1")]);
    let uuid = app.uuid();
    let before = world.live(&kv("a", ""));

    // Each is within the limit, and together they are not.
    let data = base64(rondo_slices::codec::pack(&vec![0; 200 << 20]).unwrap());
    let entry = json!({"encoded": {"version": 1, "header": object("v1", "ConfigMap", "a").to_string(), "data": data}});
    world.edit(&app.slices()[0], json!({"spec": {"resources": vec![entry; 20]}}));
    app.annotate("example.com/nudge", "1").ready_after(&uuid);

    world.event("failed", "unpacks to more than the limit of 256 MiB");
    assert_eq!(world.live(&before).uid(), before.uid());
    rondo.stop();
}

#[test]
fn requests_at_any_rate_share_a_synthesis_and_let_the_running_one_finish() {
    let world = World::with(&["--pod-timeout=10m"]);
    let gate = world.folder.path().join("gate");
    let app = world.app("app");
    let path = gate.display();
    let output = resource_list(&[]);
    // The function waits for the gate, and fails if the same synthesis is run twice at once.
    app.script(&format!(
        "mkdir {path}.$SYNTHESIS_UUID || exit; until [ -e {path} ]; do sleep 0.1; done; rmdir {path}.$SYNTHESIS_UUID; echo '{output}'"
    ));
    let first = app.is("Synthesizing", "")["inFlightSynthesis"]["uuid"].take();

    for _ in 0..50 {
        world.publish("request.synthesize", json!({"namespace": world.namespace, "name": "app"}));
    }
    // A repeat of the running synthesis's own message does not disturb it either.
    let subject = format!("work.synthesize.{}.app", world.namespace);
    world.publish(&subject, until("the message", || world.heard(&subject).pop()));
    wait("all to be recorded", || world.stored("REQUESTS") == 0);

    std::fs::write(gate, "").unwrap();
    app.ready_after(first.as_str().unwrap());
    assert_eq!(app.ready()["previousSynthesis"]["uuid"], first);
    assert_eq!(world.heard("event.dispatched").len(), 2);
}

#[test]
fn a_function_and_its_children_die_with_a_worker_that_is_killed() {
    let world = World::idle();
    let rondo = world.spawn(&["--pod-timeout=10m"]);
    let note = world.folder.path().join("note");
    world.app("app").script(&format!("read -r input; sleep 300 & echo $$,$! > {}; wait", note.display()));
    let ids = until("the function", || std::fs::read_to_string(&note).ok().filter(|ids| ids.ends_with('\n')));
    let living = || {
        let states = Command::new("ps").args(["-o", "stat=", "-p", ids.trim()]).output().unwrap().stdout;
        String::from_utf8(states).unwrap().lines().filter(|state| !state.trim().starts_with('Z')).count()
    };
    assert_eq!(living(), 2);

    rondo.signal(Signal::KILL);
    wait("both to end", || living() == 0);
}

#[test]
#[ignore = "it takes 3 GiB of memory"]
fn runs_past_the_limit_of_memory_alone_or_together_are_refused_by_name() {
    let world = World::idle();
    let rondo = capped(&world, 3584);
    let copies = format!("# {}\na: &a {}\nb: [{}]", "-".repeat(22 << 20), "x".repeat(1 << 20), "*a,".repeat(2200));
    each_breaks(&world, &[(printing(&world, copies), &["the limit of 1024 MiB of memory"])]);
    world.app("app").delete().gone();

    // Eight of them, holding on to 480 MB each.
    let hog = "{{ $l := list }}{{ range 48 }}{{ $l = append $l (repeat 10000000 `a`) }}{{ end }}{{ range 9223372036854775807 }}{{ end }}";
    let hogs: Vec<_> = (0..8).map(|n| world.app(&format!("hog-{n}"))).collect();
    for app in &hogs {
        app.template(hog);
    }
    world.event("failed", "the limit of 2048 MiB of memory between them");
    world.barrier();
    for app in &hogs {
        app.delete().gone();
    }
    rondo.stop();
}

#[test]
#[ignore = "it takes minutes"]
fn twenty_thousand_objects_in_64_mib_are_applied_changed_and_pruned() {
    let plane = Kube::private_plane(rondo_devcluster::Options { audit: false, controllers: false });
    let world = World::on_own_plane(&plane);
    let rondo = capped(&world, 2048);
    let app = world.app("app");
    let live = || {
        let path = rondo_cluster::Path::collection("v1", "configmaps", &world.namespace);
        let source = rondo_cluster::Source { path, metadata_only: true };
        block_on(world.cluster.list(&source, |_| Some(()))).unwrap().0.len()
    };
    // The time limit of a wait is for each step forward, not for the whole.
    let reaches = |count: usize| {
        let mut last = live();
        while last != count {
            std::thread::sleep(std::time::Duration::from_secs(5));
            last = until("progress", || Some(live()).filter(|now| *now != last));
        }
    };

    let mut objects: Vec<_> = (0..20_000).map(|n| kv(&format!("m{n}"), &base64(noise(2500)))).collect();
    let emit = |objects: &[Value]| app.function(printing(&world, json!({"items": objects}).to_string()));
    assert!(json!(objects).to_string().len() > 64 << 20);
    emit(&objects);
    reaches(20_000);
    app.ready();

    objects[19_999] = kv("m19999", "changed");
    emit(&objects).ready();
    assert!([0, 19_999].iter().all(|n| world.live(&objects[*n])["data"] == objects[*n]["data"]));

    emit(&objects[..1]);
    reaches(1);
    app.ready();
    rondo.stop();
}
