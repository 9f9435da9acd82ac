//! Whole applications: a small one of our own, and on request real ones.

use rondo_devcluster::Options;

use crate::support::*;

struct Application<'a> {
    name: &'a str,
    /// Its manifests, as a stream of YAML documents.
    text: &'a str,
    /// How many objects that has.
    count: usize,
    /// The index of the object that is dropped from the second version.
    dropped: usize,
}

/// Applies an application as a template, drops one object from it, and deletes the rest.
fn goes_through(world: &World, application: &Application) {
    let Application { name, text, count, dropped } = *application;
    let objects = parse(text);
    let app = world.app(name);
    app.template(text).ready();
    let before: Vec<_> = objects.iter().map(|object| world.live(object)).collect();
    assert_eq!(before.iter().filter(|live| live.marked()).count(), count);

    let mut documents: Vec<_> = text.split("\n---\n").filter(|document| !parse(document).is_empty()).collect();
    documents.remove(dropped);
    app.template(&documents.join("\n---\n")).ready();
    for (index, (object, before)) in objects.iter().zip(&before).enumerate() {
        let expected_uid = if index == dropped { None } else { Some(before.uid()) };
        assert_eq!(world.get(object).map(|live| live.uid()), expected_uid, "{}", object.name());
    }

    app.delete().gone();
    for object in &objects {
        world.until_gone(object);
    }
}

/// Takes each application through its life with all roles in one process, and again with a process for each.
fn in_one_process_and_in_four(applications: &[Application]) {
    // Webhooks and fixed names would get in the way of other tests.
    let plane = Kube::private_plane(Options::default());
    for roles in [&["watcher,synthesizer,slicer,applier"][..], &["watcher", "synthesizer", "slicer", "applier"]] {
        let world = World::on_own_plane(&plane);
        let _processes: Vec<Process> = roles.iter().map(|roles| world.spawn(&["--roles", roles])).collect();
        for application in applications {
            goes_through(&world, application);
        }
    }
}

#[test]
fn a_small_application() {
    let objects = [
        service("web"),
        deployment("web", "one"),
        job("setup", "one"),
        kv("config", "1"),
        dead_webhook("small", &["pods"]),
    ];
    let text = objects.map(|object| object.to_string()).join("\n---\n");
    in_one_process_and_in_four(&[Application { name: "small", text: &text, count: 5, dropped: 2 }]);
}

#[test]
#[ignore = "it needs RONDO_SAMPLES"]
fn real_applications() {
    let [shop, ingress] = ["manifests/online-boutique.yaml", "manifests/ingress-nginx.yaml"].map(sample);
    in_one_process_and_in_four(&[
        Application { name: "shop", text: &shop, count: 35, dropped: 4 },
        Application { name: "ingress", text: &ingress, count: 19, dropped: 12 },
    ]);
}
