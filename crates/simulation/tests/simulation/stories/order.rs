//! An operator outlives the resources that it has to finalize, although nobody has spelled that out.

use rondo_simulation::story::*;

#[test]
fn an_operator_outlives_its_crd_and_the_resources_of_that() {
    for word in ["Reconciling", "Deleting"] {
        let world = World::new();
        let crd = widget_crd("shop").disposable();
        let own = widget("shop", "own").sticky().disposable();
        let operator = deployment("operator", "one");
        let app = world.running(&[&crd, &operator, &own]);
        let users = world.apply(&widget("shop", "users").sticky());

        if word == "Deleting" {
            app.delete();
        } else {
            app.emit(&[]);
        }
        app.is(word, "own: it is being deleted");
        assert!(world.alive(&operator) && world.alive(&crd));

        world.unblock(&own);
        app.is(word, &format!("{}: it is being deleted", crd.name()));
        assert!(world.live(&users).terminating());
        assert!(world.alive(&operator));

        world.unblock(&users);
        world.settle();
        assert!(!world.exists(&operator));
    }
}

#[test]
fn an_operator_with_a_readiness_group_is_pruned_after_its_resources() {
    let world = World::new();
    let crd = widget_crd("shop");
    let operator = deployment("operator", "one").group(1);
    let class = widget("shop", "class").sticky().disposable();
    let app = world.running(&[&crd, &operator, &class]);

    app.emit(&[&crd]).is("Reconciling", "class: it is being deleted");
    assert!(world.alive(&operator));

    world.unblock(&class);
    app.ready();
}

#[test]
fn an_operator_is_deleted_after_its_resources_if_only_some_of_them_have_a_deletion_group() {
    let world = World::new();
    let operator = deployment("operator", "one").group(1);
    let class = widget("shop", "class").sticky().disposable();
    let member = widget("shop", "member").note(keys::DELETION_GROUP, "-1");
    let app = world.running(&[&widget_crd("shop"), &operator, &class, &member]);

    app.delete().is("Deleting", "class");
    assert!(!world.exists(&member));
    assert!(world.alive(&operator));

    world.unblock(&class);
    app.gone();
}
