//! For tests of one behaviour, which read as given, when, then.
//!
//! ```
//! use rondo_simulation::story::*;
//!
//! let world = World::new();
//! let app = world.running(&[&kv("a", "1"), &kv("b", "1")]);
//!
//! app.emit(&[&kv("a", "2")]).ready();
//!
//! assert_eq!(world.live(&kv("a", ""))["data"]["k"], "2");
//! assert_eq!(world.deleted("configmaps"), ["b"]);
//! ```
//!
//! An action such as [`App::emit`] or [`World::edit`] only changes the cluster. Rondo moves when the test states an
//! expectation such as [`App::ready`], or calls [`World::settle`]. It then runs until it is at rest, with the timers
//! of ten minutes fired, so "nothing happens" can be asserted right afterwards. A failing test prints the end of the journal.

mod app;
mod world;

pub use std::time::Duration;

pub use rondo_api::messages::EventType;
pub use rondo_api::{Decision, keys};
pub use rondo_model::{Call, Delivery, Refusal, Verb};
pub use rondo_objects::json::text;
pub use serde_json::{Value, json};

pub use self::app::App;
pub use self::world::World;
pub use crate::objects::*;
pub use crate::{Function, NAMESPACE, Options, Site, Stage};

/// Expects that a text has this part.
#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}
