//! A revision goes step by step under `spec.rollout`, and a bad one stays small.

mod inputs;
mod steps;
mod undo;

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

    /// As `rondo rollout undo` does. `argument` follows the rollout's id in the annotation.
    fn undo(&self, argument: &str) {
        self.annotate(json!({keys::UNDO: format!("{}{argument}", self.rollout_id())}));
    }

    fn approve(&self, step: &str) {
        self.annotate(json!({keys::APPROVE: format!("{}/{step}", self.rollout_id())}));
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
