//! Whole applications: a small one of our own, and on request real ones.

use rondo_devcluster::Options;

use crate::support::*;

/// Applies a file as a template, drops one object from it, and deletes the rest.
fn goes_through(world: &World, name: &str, text: &str, count: usize, dropped: usize) {
    let (objects, app) = (parse(text), world.app(name));
    app.template(text).ready();
    let before: Vec<_> = objects.iter().map(|object| world.live(object)).collect();
    assert_eq!(before.iter().filter(|live| live.marked()).count(), count);

    let mut documents: Vec<_> = text.split("\n---\n").filter(|document| !parse(document).is_empty()).collect();
    documents.remove(dropped);
    app.template(&documents.join("\n---\n")).ready();
    for (index, (object, before)) in objects.iter().zip(&before).enumerate() {
        assert_eq!(
            world.get(object).map(|live| live.uid()),
            (index != dropped).then(|| before.uid()),
            "{}",
            object.name()
        );
    }
    app.delete().gone();
    objects.iter().for_each(|object| world.until_gone(object));
}

/// Each application is a name, a text, how many objects that has, and which of them is dropped.
fn in_one_process_and_in_four(applications: &[(&str, &str, usize, usize)]) {
    // Webhooks and fixed names would get in the way of other tests.
    let plane = Kube::private_plane(Options::default());
    for roles in [&["watcher,synthesizer,slicer,applier"][..], &["watcher", "synthesizer", "slicer", "applier"]] {
        let world = World::on_own_plane(&plane);
        let _processes: Vec<Process> = roles.iter().map(|roles| world.spawn(&["--roles", roles])).collect();
        applications.iter().for_each(|(name, text, count, dropped)| goes_through(&world, name, text, *count, *dropped));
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
    in_one_process_and_in_four(&[("small", &objects.map(|object| object.to_string()).join("\n---\n"), 5, 2)]);
}

#[test]
#[ignore = "it needs RONDO_SAMPLES"]
fn real_applications() {
    let [shop, ingress] = ["manifests/online-boutique.yaml", "manifests/ingress-nginx.yaml"].map(sample);
    in_one_process_and_in_four(&[("shop", &shop, 35, 4), ("ingress", &ingress, 19, 12)]);
}
