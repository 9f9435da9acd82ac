//! A revision goes step by step under `spec.rollout`, and a bad one stays small.

use rondo_objects::selector::Shard;
use rondo_simulation::story::*;

/// Compositions of one Synthesizer, which read the input `shared`. The label `ring` is a name without its digits.
struct Fleet<'a> {
    world: &'a World,
    pattern: App<'a>,
    members: Vec<App<'a>>,
}

/// The object of each member, which is healthy unless its value is `bad` or somebody has set `data.down`.
fn version(value: &str) -> Value {
    map("$NAME", json!({"k": value, "input": "$INPUT(shared)"}))
        .note(keys::READINESS, "self.data.k != 'bad' && !has(self.data.down)")
}

fn step(ring: &str) -> Value {
    json!({"name": ring, "selector": {"matchLabels": {"ring": ring}}})
}

fn step_with_approval(ring: &str) -> Value {
    step(ring).with(json!({"approval": true}))
}

impl<'a> Fleet<'a> {
    /// With every member ready at version `1`.
    fn new(world: &'a World, names: &[&str], rollout: Value) -> Self {
        Self::with_input(world, names, rollout, json!({}))
    }

    /// As [`Self::new`], with more in the ref of the input.
    fn with_input(world: &'a World, names: &[&str], rollout: Value, reference: Value) -> Self {
        world.apply(&kv("shared", "first"));
        let pattern = world.app("fleet").input("shared", reference);
        let mut fleet = Self { world, pattern, members: Vec::new() };
        fleet.set_rollout(rollout);
        fleet.publish(&[&version("1")]);

        for name in names {
            fleet.add(name);
        }
        for member in &fleet.members {
            member.ready();
        }
        fleet
    }

    fn add(&mut self, name: &str) {
        let mut member = self.pattern.sibling(name);
        member.composition["metadata"]["labels"] = json!({"ring": name.trim_end_matches(char::is_numeric)});
        member.create();
        self.members.push(member);
    }

    /// Sets `spec.rollout` for the next revision that is published.
    fn set_rollout(&mut self, rollout: Value) {
        self.pattern.synthesizer = self.pattern.synthesizer.clone().with(json!({"spec": {"rollout": rollout}}));
    }

    fn publish(&self, objects: &[&Value]) {
        let template = Function::Emit(objects.iter().copied().cloned().collect()).to_template();
        self.world.apply(&self.pattern.synthesizer.clone().with(json!({"spec": {"template": template}})));
    }

    fn status(&self) -> Value {
        self.world.live(&self.pattern.synthesizer)["status"].take()
    }

    /// Expects that the rollout comes to rest in this phase, with this part in its message. Returns its state.
    #[track_caller]
    fn is(&self, phase: &str, part: &str) -> Value {
        self.world.run_for(Duration::from_secs(3600));
        let mut status = self.status();
        let is_so = status["phase"] == phase && text(&status, "/rollout/message").contains(part);
        assert!(is_so, "the rollout is not {phase} with {part:?}: {status:#}");
        status["rollout"].take()
    }

    fn annotate(&self, annotations: Value) {
        self.world.edit(&self.pattern.synthesizer, json!({"metadata": {"annotations": annotations}}));
    }

    fn rollout_id(&self) -> String {
        text(&self.status(), "/rollout/id").into()
    }

    /// As `rondo rollout resume` does.
    fn resume(&self) {
        self.annotate(json!({keys::PAUSE: null, keys::RESUME: self.rollout_id()}));
    }

    /// Each member's version, with spaces between.
    fn versions(&self) -> String {
        let versions: Vec<_> = self.members.iter().map(|member| self.world.value(member.composition.name())).collect();
        versions.join(" ")
    }

    /// Changes the input, and expects that every member gets it.
    #[track_caller]
    fn spread_input(&self, value: &str) {
        self.world.set_value("shared", value);
        self.world.settle();
        for member in &self.members {
            assert_eq!(self.world.live(&kv(member.composition.name(), ""))["data"]["input"], value);
        }
    }
}

#[test]
fn no_other_trigger_brings_a_revision_before_its_step() {
    let world = World::new();
    let rollout = json!({"steps": [step("canary"), step_with_approval("production")]});
    let mut fleet = Fleet::new(&world, &["canary1", "canary2", "production1", "other1"], rollout);
    fleet.publish(&[&version("2")]);
    fleet.is("AwaitingApproval", "production");

    fleet.spread_input("second");
    fleet.members[2].resynthesize();
    fleet.add("production2");
    world.restart();
    fleet.spread_input("third");

    fleet.is("AwaitingApproval", "production");
    assert_eq!(fleet.versions(), "2 2 1 1 1");
}

#[test]
fn an_approved_step_waits_while_the_rollout_is_paused() {
    let world = World::new();
    let rollout = json!({"steps": [step("canary"), step_with_approval("production")]});
    let fleet = Fleet::new(&world, &["canary", "production"], rollout);
    fleet.publish(&[&version("2")]);
    fleet.is("AwaitingApproval", "production");

    fleet.annotate(json!({keys::PAUSE: "true", keys::APPROVE: format!("{}/production", fleet.rollout_id())}));
    fleet.is("Paused", "by hand");
    assert_eq!(fleet.versions(), "2 1");

    fleet.annotate(json!({keys::PAUSE: null}));
    fleet.is("Complete", "revision 2");
    assert_eq!(fleet.versions(), "2 2");
}

#[test]
fn no_shard_starts_a_step_while_another_is_away() {
    let shard = |prefix: &str, labels: &str| Options {
        shard: Shard { namespace: None, labels: labels.parse().unwrap() },
        prefix: prefix.into(),
        ..Options::default()
    };
    let canaries = shard("canaries", "ring=canary");
    let world = World::of_shards([canaries.clone(), shard("others", "ring!=canary")]);
    let fleet = Fleet::new(&world, &["canary", "other"], json!({"steps": [step("canary")]}));

    world.restart_with(|options| *options = shard("nobody", "ring=nobody"));
    fleet.publish(&[&version("2")]);
    world.settle();
    assert_eq!(fleet.versions(), "1 1");

    world.restart_with(|options| *options = canaries);
    fleet.is("Complete", "revision 2");
    assert_eq!(fleet.versions(), "2 2");
}

#[test]
fn a_revision_that_fails_the_preflight_touches_no_composition() {
    let world = World::new();
    let fleet = Fleet::new(&world, &["a", "b", "c"], json!({}));
    world.forget_requests();

    let broken_for_one = Function::FailFor("c".into(), vec![version("2")]);
    world.edit(&fleet.pattern.synthesizer, json!({"spec": {"template": broken_for_one.to_template()}}));

    fleet.is("Paused", "1 Composition failed the preflight");
    assert!(world.written("compositions").is_empty());
    assert!(world.written("configmaps").is_empty());
}

#[test]
fn a_deployment_that_never_comes_up_stops_the_rollout_without_any_readiness_check() {
    let world = World::new();
    let fleet = Fleet::new(&world, &["a", "b", "c"], json!({}));

    fleet.publish(&[&version("2"), &deployment("$NAME", "absent")]);
    fleet.is("Paused", "Deployment");
    assert_eq!(fleet.versions().matches('2').count(), 1);

    fleet.publish(&[&version("3")]);
    fleet.is("Complete", "revision 3");
}

#[test]
fn an_unhealthy_canary_is_rolled_back_and_the_others_never_get_its_revision() {
    let world = World::new();
    let rollout = json!({"steps": [step("canary")], "onFailure": "Rollback"});
    let fleet = Fleet::new(&world, &["canary", "other"], rollout);

    fleet.publish(&[&version("bad"), &kv("$NAME-extra", "1")]);

    fleet.is("RolledBack", "canary");
    assert_eq!(fleet.versions(), "1 1");
    assert_eq!(world.deleted("configmaps"), ["canary-extra"]);
}

#[test]
fn a_deferred_input_goes_through_the_steps_and_its_failure_pauses_until_it_is_fixed() {
    let world = World::new();
    let rollout = json!({"steps": [step("canary")], "onFailure": "Rollback"});
    let fleet = Fleet::with_input(&world, &["canary", "other1", "other2"], rollout, json!({"defer": true}));
    fleet.publish(&[&version("$INPUT(shared)")]);
    fleet.is("Complete", "revision 2");

    world.set_value("shared", "bad");
    fleet.is("Paused", "canary");
    assert_eq!(fleet.versions(), "bad first first");

    fleet.spread_input("fixed");
    fleet.is("Complete", "revision 2");
}

#[test]
fn those_that_were_unhealthy_before_block_nobody_but_a_step_needs_one_that_is_healthy() {
    let world = World::new();
    let fleet = Fleet::new(&world, &["canary", "ill", "well"], json!({"steps": [step("canary")]}));
    let canary = &fleet.members[0];
    canary.edit_spec(json!({"suspend": true})).is("Suspended", "");
    world.edit(&kv("ill", ""), json!({"data": {"down": "yes"}}));

    fleet.publish(&[&version("2")]);
    fleet.is("Paused", "no Composition of step canary has proved healthy");
    assert_eq!(fleet.versions(), "1 1 1");

    fleet.resume();
    fleet.is("Complete", "revision 2");
    canary.edit_spec(json!({"suspend": false})).ready();
    assert_eq!(fleet.versions(), "2 2 2");
}

#[test]
fn failures_within_the_budget_are_passed_by() {
    let world = World::new();
    let fleet = Fleet::new(&world, &["a", "bad", "c"], json!({"maxFailures": "34%"}));

    fleet.publish(&[&version("$NAME")]);

    assert_eq!(fleet.is("Complete", "revision 2")["steps"][0]["failed"], 1);
    assert_eq!(fleet.versions(), "a bad c");
}

#[test]
fn an_undo_lasts_until_it_is_resumed() {
    let world = World::new();
    let fleet = Fleet::new(&world, &["a", "b"], json!({}));
    fleet.publish(&[&version("2")]);
    fleet.is("Complete", "revision 2");

    fleet.annotate(json!({keys::UNDO: format!("{}/1", fleet.rollout_id())}));
    fleet.is("RolledBack", "by hand");
    world.restart();
    fleet.spread_input("second");
    assert_eq!(fleet.versions(), "1 1");

    fleet.resume();
    fleet.is("Complete", "revision 2");
    assert_eq!(fleet.versions(), "2 2");
}

#[test]
fn pinning_or_suspending_an_unhealthy_canary_lets_nobody_else_have_its_revision() {
    for spec in [json!({"suspend": true}), json!({"synthesizer": {"revision": 1}})] {
        let world = World::new();
        let fleet = Fleet::new(&world, &["canary", "other"], json!({"steps": [step("canary")]}));
        fleet.publish(&[&version("bad")]);
        world.run_for(Duration::from_secs(30));
        assert_eq!(fleet.versions(), "bad 1");

        fleet.members[0].edit_spec(spec);

        fleet.is("Paused", "no Composition of step canary has proved healthy");
        assert_eq!(world.value("other"), "1");
    }
}

#[test]
fn the_edit_that_adds_a_rollout_is_rolled_out_and_a_restore_without_statuses_skips_no_step() {
    let world = World::new();
    let mut fleet = Fleet::new(&world, &["canary", "other"], Value::Null);

    fleet.set_rollout(json!({"steps": [step("canary"), step_with_approval("other")]}));
    fleet.publish(&[&version("2")]);
    fleet.is("AwaitingApproval", "other");
    assert_ne!(world.records_of_kind("SynthesizerRevision")[0].annotation(keys::STABLE), "");
    assert_eq!(fleet.versions(), "2 1");

    for member in &fleet.members {
        world.set_status(&member.composition, Value::Null);
    }
    world.set_status(&fleet.pattern.synthesizer, Value::Null);
    world.restart();
    fleet.spread_input("second");
    fleet.is("RolledBack", "a restore");
    assert_eq!(fleet.versions(), "1 1");

    fleet.resume();
    assert_eq!(fleet.is("AwaitingApproval", "other")["stableRevision"], 1);
    assert_eq!(fleet.versions(), "2 1");
}
