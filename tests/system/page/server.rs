//! Whom the page answers, and what its answers may hold. These need no browser.

use http::{Method, Request};

use super::*;
use crate::author::run;

#[test]
fn it_answers_only_its_own_address_host_and_origin() {
    let world = World::idle();
    let page = Page::new(&world);
    let app = world.app("app");
    app.create();
    let origin = page.url.rsplitn(3, '/').last().unwrap();
    let ask = |method, url: &str, headers: &[(&str, &str)]| {
        let mut request = Request::builder().method(method).uri(url);
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        fetch(request.body(String::new()).unwrap())
    };
    let status = |url: &str, headers: &[(&str, &str)]| ask(Method::GET, url, headers).status().as_u16();

    assert_eq!([status(&page.url, &[]), status(&page.url, &[("host", "localhost:9000")])], [200; 2]);
    // None of these begins with the secret that the page's address has.
    for path in ["/", "/app.js", "//", "/00000000000000000000000000000000/", "/wrong/app.js", "/wrong/no/such"] {
        assert_eq!(status(&format!("{origin}{path}"), &[]), 403, "{path}");
    }

    for header in [
        ("host", "example.com"),
        ("host", "127.0.0.1.example.com"),
        ("origin", "http://127.0.0.1:1"),
        ("origin", "null"),
    ] {
        assert_eq!(status(&page.url, &[header]), 403, "{header:?}");
    }

    for (url, code) in
        [(page.url.clone(), 200), (page.at("app.js"), 200), (page.at("no/such"), 404), (origin.into(), 403)]
    {
        let response = ask(Method::GET, &url, &[]);
        assert_eq!(response.status(), code, "{url}");
        assert_has(response.headers()["content-security-policy"].to_str().unwrap(), "default-src 'none'");
    }

    // An action takes a POST from the page's own origin.
    let question = page.markup(&format!("confirm?action=suspend&namespace={}&name=app", world.namespace), "./act");
    let action = page.at(&links(&question, "act").remove(0));
    assert_eq!(status(&action, &[("origin", origin)]), 404);
    assert_eq!(ask(Method::POST, &action, &[]).status(), 403);
    assert_eq!(ask(Method::POST, &action, &[("origin", "http://example.com")]).status(), 403);
    assert!(app.get()["spec"]["suspend"].is_null());
    assert_eq!(ask(Method::POST, &action, &[("origin", origin)]).status(), 303);
    assert_eq!(app.get()["spec"]["suspend"], true);

    assert_has(&run(&mut world.command(&["ui", "--addr=0.0.0.0:0"]), "").exits(1).err, "is not on loopback");
}

/// The links of some markup to a screen.
fn links(markup: &str, screen: &str) -> Vec<String> {
    let all = markup.split("\"./").filter_map(|rest| rest.split_once('"')).map(|(link, _)| link.replace("&amp;", "&"));
    all.filter(|link| link.starts_with(&format!("{screen}?"))).collect()
}

#[test]
fn no_secret_value_is_in_any_answer_whether_or_not_slices_are_sealed() {
    const VALUE: &str = "correct-horse";
    for (flag, visible, previewed) in [
        ("--seal-secrets=true", "user:***@db", "user:***@next"),
        ("--seal-secrets=false", "All values are hidden", "all values are hidden"),
    ] {
        let world = World::with(&[flag]);
        world.apply(&secret("login", json!({"password": VALUE})));
        let mut app = world
            .app("app")
            .reference(json!({"key": "login", "resource": {"version": "v1", "kind": "Secret"}}))
            .bind("login", "login");
        app.synthesizer["spec"]["rollout"] = json!({"steps": [{"name": "all", "approval": true}]});
        let value = "{{ b64dec .Inputs.login.data.password }}";
        let page = Page::new(&world);
        let emit = |host: &str| {
            app.emit(&[&kv("url", &format!("user:{value}@{host}")), &secret("copy", json!({host: value}))])
        };
        emit("db").ready();
        world.until(&emit("next").synthesizer, |live| live["status"]["phase"] == "AwaitingApproval");

        let mut seen = page.markup(&screen_of(&world, "app"), "./manifest");
        let manifests =
            Vec::from_iter(links(&seen, "manifest").iter().map(|link| page.markup(link, "id=\"manifest\"")));
        assert!(manifests.len() == 2 && manifests.concat().contains(visible), "{manifests:?}");
        seen += &(manifests.concat()
            + &page.markup(&format!("preview?name={}&revision=2", app.synthesizer.name()), previewed));
        assert!(!seen.contains(VALUE) && !seen.contains(&base64(VALUE)[..12]), "{seen}");
    }
}

#[test]
#[ignore = "part of the long run"]
fn a_screen_stays_small_whatever_there_is_to_show() {
    let world = World::idle();
    let long = "n".repeat(200);
    let page = Page::new(&world);
    let first = world.app("first");
    first.template("nothing runs");
    for index in 0..400 {
        let app = first.sibling(&format!("{long}-{index}"));
        let error =
            format!("ConfigMap {}/{long}-{index}: port {index} is taken {}", world.namespace, "<&>".repeat(500));
        world.set_status(&app.create().composition, json!({"simplified": {"status": "Reconciling", "error": error}}));
    }

    let fleet = page.markup("", "and 399 more");
    let synthesizer = page.markup(&format!("synthesizer?name={}", first.synthesizer.name()), "of 401");
    assert_has(&page.markup("?page=9", "401–401 of 401"), &format!("{long}-99"));

    let world = World::new();
    let big = kv("big", &"\"<".repeat(100_000));
    let page = Page::new(&world);
    let objects = Vec::from_iter((0..150).map(|index| kv(&format!("{long}-{index}"), "1")));
    world.running(&Vec::from_iter([&big].into_iter().chain(&objects)));

    let graph = page.markup(&screen_of(&world, "app"), "1–60 of 151");
    let manifest = page.markup(&links(&graph, "manifest")[0], "1–1 of ");

    let sizes = [fleet, synthesizer, graph, manifest].map(|markup| markup.len());
    assert!(sizes.iter().all(|size| *size < 200_000), "{sizes:?}");
}
