//! Going back, and staying there.

use super::*;

#[test]
fn an_undo_lasts_until_it_is_resumed() {
    let world = World::new();
    let fleet = Fleet::new(&world, &["a", "b"], json!({}));
    fleet.publish(&[&version("2")]);
    fleet.is("Complete", "revision 2");

    fleet.undo("/1");
    fleet.is("RolledBack", "by hand");
    world.restart();
    fleet.spread_input("second");
    assert_eq!(fleet.versions(), "1 1");

    fleet.resume();
    fleet.is("Complete", "revision 2");
    assert_eq!(fleet.versions(), "2 2");
}

#[test]
fn each_undo_goes_further_back_and_a_revision_that_was_undone_has_to_be_confirmed() {
    let world = World::new();
    let fleet = Fleet::new(&world, &["a", "b"], json!({}));
    for value in ["2", "3", "4"] {
        fleet.publish(&[&version(value)]);
        fleet.is("Complete", value);
    }

    for versions in ["3 3", "2 2"] {
        fleet.undo("");
        fleet.is("RolledBack", "by hand");
        assert_eq!(fleet.versions(), versions);
    }

    fleet.undo("/3");
    world.settle();
    assert_eq!(fleet.versions(), "2 2");
    fleet.undo("/3/confirmed");
    world.settle();
    assert_eq!(fleet.versions(), "3 3");
}

#[test]
fn a_synthesizer_that_is_made_again_remembers_its_undo() {
    let world = World::new();
    let fleet = Fleet::new(&world, &["a", "b"], json!({}));
    fleet.publish(&[&version("2")]);
    fleet.is("Complete", "revision 2");
    fleet.undo("");
    fleet.is("RolledBack", "by hand");

    world.delete(&fleet.pattern.synthesizer);
    world.run_for(Duration::from_secs(2 * 3600));
    fleet.publish(&[&version("2")]);

    fleet.is("RolledBack", "by hand");
    fleet.spread_input("second");
    assert_eq!(fleet.versions(), "1 1");
}

#[test]
fn a_refused_edit_stalls_the_synthesizer_and_its_rollout_can_still_be_undone() {
    let world = World::new();
    let fleet = Fleet::new(&world, &["canary", "other"], json!({"steps": [step("canary")]}));
    fleet.publish(&[&version("bad")]);
    fleet.is("Paused", "canary");

    // The simulation refuses every API.
    let api = json!({"group": "example.com", "kind": "Thing", "schema": {"size": "string"}});
    world.edit(&fleet.pattern.synthesizer, json!({"spec": {"api": api}}));
    world.settle();
    fleet.undo("");
    world.settle();

    assert_eq!(fleet.versions(), "1 1");
    assert_eq!(fleet.status()["phase"], "Stalled");
}

#[test]
fn a_pause_outlasts_the_synthesizer() {
    let world = World::new();
    let fleet = Fleet::new(&world, &["a", "b"], json!({}));
    fleet.annotate(json!({keys::PAUSE: "true"}));
    fleet.publish(&[&version("2")]);
    fleet.is("Paused", "by hand");

    world.delete(&fleet.pattern.synthesizer);
    fleet.publish(&[&version("2")]);

    fleet.is("Paused", "by hand");
    assert_eq!(fleet.versions(), "1 1");
    fleet.resume();
    fleet.is("Complete", "revision 2");
}
