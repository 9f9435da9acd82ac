//! An instance, from its creation on.

use super::*;
use crate::author::run;

#[test]
fn an_instance_is_validated_rendered_and_told_how_it_stands() {
    let plane = plane();
    let world = World::on_own_plane(&plane);
    world.start(&[]);
    let composed =
        json!({"metadata": {"labels": {"tier": "web"}}, "spec": {"synthesisEnv": [{"name": "A", "value": "1"}]}});
    let api = json!({"copyLabels": ["ring"], "columns": [{"name": "Size", "output": "size"}], "composition": composed});
    let outputs = r#"size: {{ if .Instance.spec.note }}{{ fail "no notes" }}{{ end }}{{ .Instance.spec.size }}"#;
    offer(&world, json!({"api": api, "outputs": outputs}));

    let huge = instance("shop", json!({"size": "huge"}));
    assert_has(
        &world.write(Verb::Apply, world.path(&huge), "test", &huge).unwrap_err().to_string(),
        "Unsupported value",
    );

    let labels = json!({"ring": "canary", "tier": "mine", "shard": "other"});
    let shop =
        instance("shop", json!({})).with(json!({"metadata": {"labels": labels}})).note("rondo.dev/prune", "false");
    world.apply(&shop);
    assert_eq!(is(&world, &shop, "Ready", "")["status"]["outputs"], json!({"size": "small"}));
    let member = world.live(&composition("shop"));
    assert_eq!(member["metadata"]["labels"], json!({"ring": "canary", "tier": "web"}));
    assert_eq!(member["spec"]["synthesisEnv"][0]["value"], "1");
    assert!(member["metadata"]["annotations"].get("rondo.dev/prune").is_none());

    world.edit(&shop, json!({"spec": {"size": "large"}}));
    assert_eq!(is(&world, &shop, "Ready", "")["status"]["outputs"], json!({"size": "large"}));
    assert_eq!(rendered(&world, "shop"), json!({"size": "large"}));

    let rondo = |arguments: &[&str]| run(world.command(arguments).args(["-n", &world.namespace]), "");
    assert_has(&rondo(&["status", "webapps/shop"]).exits(0).out, "/shop (Composition webapp-shop)  Ready");
    assert_has(&rondo(&["synthesize", "WebApp/shop", "--wait"]).exits(0).out, "webapp-shop is ready");
    assert_has(&rondo(&["status", "webapp/none"]).exits(1).err, "nor does one for an instance webapp/none");

    // Its author may read nothing but the instance and its events.
    world.edit(&shop, json!({"spec": {"note": "a"}}));
    is(&world, &shop, "Stalled", "no notes");
    wait("the instance's event", || {
        let is_about_it =
            |event: &Value| event["involvedObject"]["kind"] == "WebApp" && text(event, "/message").contains("no notes");
        world.list("v1", "Event").iter().any(is_about_it)
    });

    // A Composition of somebody else's has the name that the next instance's would get.
    let foreign = world.app("webapp-blog");
    foreign.emit(&[]).ready();
    let blog = world.apply(&instance("blog", json!({})));
    is(&world, &blog, "Stalled", "exists and is not this instance's");

    world.delete(&blog);
    world.until_gone(&blog);
    assert!(world.alive(&foreign.composition));
    assert!(foreign.get()["spec"].get("instance").is_none());
}

#[test]
fn what_rondo_has_not_seen_says_so_in_its_status() {
    let plane = plane();
    let world = World::on_own_plane(&plane);
    world.start(&[]);
    offer(&world, json!({}));
    ready(&world, "first", json!({}));

    world.stop();
    for new in [instance("second", json!({})), world.app("bare").composition, world.app("bare").synthesizer] {
        world.apply(&new);
        assert_eq!(world.live(&new)["status"], json!({"observedGeneration": 0}), "{new}");
    }
}

#[test]
fn a_program_gets_the_instance_as_an_input() {
    let plane = plane();
    let world = World::on_own_plane(&plane);
    world.start(&[]);
    let seen = world.folder.path().join("seen");
    let command = json!(["sh", "-c", format!("cat > {seen:?}; echo '{}'", resource_list(&[&kv("out", "")]))]);
    let mut program = synthesizer(json!({"image": "none", "command": command}));
    program["spec"].as_object_mut().unwrap().remove("template");

    api_is(&world, &world.apply(&program), "");
    ready(&world, "shop", json!({}));

    let input = serde_json::from_slice::<Value>(&std::fs::read(seen).unwrap()).unwrap()["items"][0].take();
    assert_eq!(input["metadata"]["annotations"]["eno.azure.io/input-key"], "instance");
    assert_eq!(input["kind"], "WebApp");
    assert_eq!(input["spec"], json!({"size": "small"}));
}

#[test]
fn an_instance_costs_three_more_writes_than_a_composition_and_none_at_rest() {
    let plane = plane();
    let world = World::on_own_plane(&plane);
    world.start(&[]);
    offer(&world, json!({}));
    let writes = |name: &str| {
        let concerns_it = |request: &&Request| request.writes() && request.name.contains(name);
        world
            .requests()
            .iter()
            .filter(concerns_it)
            .map(|one| format!("{} {}", one.verb, one.resource))
            .collect::<Vec<_>>()
    };

    let bare = world.app("bare");
    bare.emit(&[&kv("bare", "")]).ready();
    ready(&world, "shop", json!({}));
    ready(&world, "blog", json!({}));
    world.barrier();

    let mut plain = writes("bare");
    plain.retain(|write| !write.contains("synthesizer"));
    assert!(writes("shop").len() <= plain.len() + 3, "{:?} and {plain:?}", writes("shop"));

    // The server turns watches away while its cache of a new kind starts, so those until now do not count.
    let is_watch = |one: &Request| one.verb == "watch" && one.resource == "webapps";
    let all_watches = || world.requests().into_iter().filter(is_watch).count();
    let earlier_watches = all_watches();
    let before = (writes("shop"), writes("webapp"));
    world.start(&[]);
    world.barrier();
    assert_eq!((writes("shop"), writes("webapp")), before);

    world.stop();
    // The log has a line for the end of the first process's watch, and two for the start and end of the second's.
    let watches = || all_watches() - earlier_watches;
    wait("the watches to end", || watches() >= 3);
    assert_eq!(watches(), 3);
}
