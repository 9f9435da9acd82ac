//! Revisions, and rollouts under `spec.rollout`.

mod failures;
mod revisions;
mod steps;

use rondo_api::keys;
use rondo_objects::json::text;

use crate::author::{Ran, run};
use crate::support::*;

/// Compositions of one Synthesizer. Each has the label `ring`, which is its name without digits.
struct Fleet<'a> {
    world: &'a World,
    apps: Vec<App<'a>>,
}

/// The object of each Composition, which is healthy unless its value is `bad` or somebody has set `data.down`.
fn version(value: &str) -> Value {
    let data = json!({"k": value, "input": "{{ .Inputs.shared.data.k }}"});
    map("{{ .Composition.metadata.name }}-out", data)
        .note(keys::READINESS, "self.data.k != 'bad' && !has(self.data.down)")
}

fn step(ring: &str, more: Value) -> Value {
    json!({"name": ring, "selector": {"matchLabels": {"ring": ring}}}).with(more)
}

fn member<'a>(like: &App<'a>, name: &str) -> App<'a> {
    let mut app = like.sibling(name);
    app.composition["metadata"]["labels"] = json!({"ring": name.trim_end_matches(char::is_numeric)});
    app
}

impl<'a> Fleet<'a> {
    /// Ready with the value `1`. All read the input `shared`.
    fn new(world: &'a World, names: &[&str], rollout: Value) -> Self {
        world.apply(&kv("shared", "first"));
        let mut pattern = world.app("fleet").input("shared", json!({}));
        pattern.synthesizer = pattern.synthesizer.clone().with(json!({"spec": {"rollout": rollout}}));
        let fleet = Self { world, apps: names.iter().map(|name| member(&pattern, name)).collect() };
        fleet.publish(&[&version("1")]);

        for app in &fleet.apps {
            app.create();
        }
        for app in &fleet.apps {
            app.ready();
        }
        fleet
    }

    fn synthesizer(&self) -> &Value {
        &self.apps[0].synthesizer
    }

    fn publish(&self, objects: &[&Value]) {
        self.world.apply(&self.synthesizer().clone().with(json!({"spec": {"template": resource_list(objects)}})));
    }

    /// Waits for a phase with this part in its message, once Rondo has seen all that was asked of it.
    #[track_caller]
    fn is(&self, phase: &str, part: &str) -> Value {
        let mut last = Value::Null;
        let found = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            wait(&format!("{phase}: {part}"), || {
                last = self.rollout(&["status", "-o", "json"]).json();
                last["phase"] == phase && text(&last, "/message").contains(part)
            })
        }));
        assert!(found.is_ok(), "it is {last}");
        last
    }

    /// Runs `rondo rollout` for the Synthesizer. The first argument is the subcommand.
    fn rollout(&self, arguments: &[&str]) -> Ran {
        run(self.world.command(&["rollout", arguments[0], self.synthesizer().name()]).args(&arguments[1..]), "")
    }

    fn output(&self, name: &str) -> Value {
        kv(&format!("{name}-out"), "")
    }

    /// One field of each Composition's object, with spaces between.
    fn values(&self, field: &str) -> String {
        let value = |app: &App| {
            text(&self.world.get(&self.output(app.composition.name())).unwrap_or_default()["data"][field], "")
                .to_owned()
        };
        Vec::from_iter(self.apps.iter().map(value)).join(" ")
    }

    /// Changes the input, and waits until all have it.
    fn edit_input(&self, value: &str) {
        self.world.apply(&kv("shared", value));
        wait("the input", || self.values("input").split(' ').all(|one| one == value));
    }

    fn revision(&self, number: i64) -> Value {
        object("rondo.dev/v1", "SynthesizerRevision", &format!("{}-{number}", self.synthesizer().name()))
    }

    /// The types of those conditions of the Synthesizer that are true.
    fn conditions(&self) -> String {
        let live = self.world.live(self.synthesizer());
        let holding = live["status"]["conditions"].as_array().unwrap().iter().filter(|one| one["status"] == "True");
        holding.map(|one| text(one, "/type")).collect()
    }
}
