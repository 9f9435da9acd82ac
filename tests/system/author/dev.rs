//! `rondo dev` on a cluster that it is given. The tutorial's test has it follow files on a private one.

use super::*;

/// `rondo dev` on the shared cluster, following the world's file `app.json`.
fn dev(world: &World, flags: &[&str]) -> Command {
    let mut command = world.command(&["dev", "-f", "app.json", "--kubeconfig", plane().kubeconfig().to_str().unwrap()]);
    command.args(flags).current_dir(world.folder.path());
    command
}

#[test]
fn dev_keeps_out_of_a_cluster_that_is_in_use_and_deletes_nothing_there() {
    let world = World::new();
    let theirs = world.running(&[]);
    let app = world.app("ours").input("in", json!({}));
    let synthesizer = app.synthesizer.clone().with(json!({"spec": {"template": echo(".Inputs.in.data.k")}}));
    let save = |objects: &[&Value]| std::fs::write(world.folder.path().join("app.json"), file(objects)).unwrap();
    save(&[&synthesizer, &app.composition, &kv("in", "1")]);

    assert_has(&run(&mut dev(&world, &["--once"]), "").exits(1).err, "Rondo runs in this cluster already");

    world.stop();
    assert_has(&run(&mut dev(&world, &["--once"]), "").exits(1).err, &format!("Composition {}/app", world.namespace));
    assert!(!world.exists(&synthesizer));

    theirs.delete();
    world.unblock(&theirs.composition);
    for value in ["1", "2"] {
        save(&[&synthesizer, &app.composition, &kv("in", value)]);
        run(&mut dev(&world, &["--once"]), "").exits(0);
        assert_eq!(world.live(&kv("ours-out", ""))["data"]["k"], value);
    }

    let extra = kv("extra", "1");
    save(&[&extra]);
    let session = Following::start(&mut dev(&world, &[]));
    world.until(&extra, |_| true);
    save(&[]);
    session.until("extra has left the files, and stays");
    assert!(world.exists(&extra));
}
