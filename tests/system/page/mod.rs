//! The web page. The tests that need a browser are ignored by default, and `tests/page/run` runs them.

mod actions;
mod browser;
mod screens;
mod server;

use std::process::Command;

use crate::author::Following;
use crate::support::*;

/// Markup that would run if it were not escaped. A Role may have it as its name.
const HOSTILE: &str = r#""'><img src=x onerror="document.title='run'">"#;

/// A `rondo ui`.
struct Page {
    url: String,
    _process: Following,
}

impl Page {
    fn new(world: &World) -> Self {
        Self::start(&mut world.command(&["ui"]))
    }

    fn start(command: &mut Command) -> Self {
        let process = Following::start(command);
        process.until("Ctrl-C");
        Self { url: process.text().lines().next().unwrap().into(), _process: process }
    }

    fn at(&self, screen: &str) -> String {
        format!("{}{screen}", self.url)
    }

    /// The markup of a screen, once it has this part.
    #[track_caller]
    fn markup(&self, screen: &str, part: &str) -> String {
        until(&format!("{part:?} in {screen:?}"), || {
            Some(fetch_text(&self.at(screen))).filter(|text| text.contains(part))
        })
    }
}

/// The screen of a Composition.
fn screen_of(world: &World, name: &str) -> String {
    format!("composition?namespace={}&name={name}", world.namespace)
}

/// A Synthesizer's spec that gives each Composition the ConfigMap `NAME-out` with this value.
fn version(value: &str) -> Value {
    json!({"template": resource_list(&[&kv("{{ .Composition.metadata.name }}-out", value)])})
}

/// Three Compositions with the value `1`, of which it returns the canary. The others get a new value only after
/// approval.
fn canary_and_two_others(world: &World) -> App<'_> {
    let mut canary = world.app("canary");
    let steps = json!([
        {"name": "first", "selector": {"matchLabels": {"ring": "canary"}}},
        {"name": "production", "approval": true},
    ]);
    canary.synthesizer["spec"]["rollout"] = json!({"steps": steps});
    let others = ["one", "two"].map(|name| canary.sibling(name));
    canary.composition["metadata"]["labels"] = json!({"ring": "canary"});
    canary.function(version("1")).ready();
    for app in &others {
        app.create().ready();
    }
    canary
}
