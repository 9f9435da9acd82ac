//! Files that other projects wrote.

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

#[test]
fn real_manifests_in_one_process_and_in_four() {
    let (Some(shop), Some(ingress)) =
        (sample("manifests/online-boutique.yaml"), sample("manifests/ingress-nginx.yaml"))
    else {
        return;
    };
    // The ingress controller's webhook and fixed names would get in the way of other tests.
    let plane = Kube::private_plane(Options::default());
    for roles in [&["watcher,synthesizer,slicer,applier"][..], &["watcher", "synthesizer", "slicer", "applier"]] {
        let world = World::on_own_plane(&plane);
        let _processes: Vec<Process> = roles.iter().map(|roles| world.spawn(&["--roles", roles])).collect();
        goes_through(&world, "shop", &shop, 35, 4);
        goes_through(&world, "ingress", &ingress, 19, 12);
    }
}

/// Whatever `theirs` accepts or stores, `ours` does too.
fn assert_superset(ours: &Value, theirs: &Value, path: &str) {
    assert!(ours.is_object(), "{path} is missing");
    let int_or_string = |schema: &Value| schema["x-kubernetes-int-or-string"] == true;
    assert_eq!(int_or_string(ours), int_or_string(theirs), "{path}");
    for key in ["type", "default", "maxItems", "maxLength", "enum"].into_iter().filter(|_| !int_or_string(ours)) {
        assert_eq!(ours[key], theirs[key], "{key} of {path}");
    }
    assert!(ours["format"] == theirs["format"] || ours["format"] == "int64", "format of {path}");
    let all = |schema: &Value, key: &str| schema[key].as_array().cloned().unwrap_or_default();
    assert!(all(ours, "required").iter().all(|field| all(theirs, "required").contains(field)), "required of {path}");
    let rules = |schema| {
        all(schema, "x-kubernetes-validations").into_iter().map(|rule| rule["rule"].clone()).collect::<Vec<_>>()
    };
    assert!(rules(theirs).iter().all(|rule| rules(ours).contains(rule)), "rules of {path}");
    for (name, property) in theirs["properties"].as_object().into_iter().flatten() {
        assert_superset(&ours["properties"][name], property, &format!("{path}.{name}"));
    }
    for key in ["items", "additionalProperties"].into_iter().filter(|key| theirs[*key].is_object()) {
        assert_superset(&ours[key], &theirs[key], &format!("{path}[]"));
    }
}

#[test]
fn the_crds_are_a_superset_of_enos() {
    for ours in rondo_api::crds() {
        let Some(text) =
            sample(&format!("eno-crds/eno.azure.io_{}.yaml", ours["spec"]["names"]["plural"].as_str().unwrap()))
        else {
            return;
        };
        let theirs = parse(&text).remove(0);
        for part in [
            "/metadata/name",
            "/spec/names",
            "/spec/scope",
            "/spec/versions/0/additionalPrinterColumns",
            "/spec/versions/0/subresources",
        ] {
            assert_eq!(ours.pointer(part), theirs.pointer(part), "{part}");
        }
        let schema = |crd: &Value| crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"].clone();
        assert_superset(&schema(&ours), &schema(&theirs), ours.name());
    }
}
