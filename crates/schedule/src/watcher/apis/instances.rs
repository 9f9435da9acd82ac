//! Keeps a Composition for each instance, and tells the instance how that stands.

use std::time::Duration;

use rondo_api::{Cause, Composition, Severity, reasons};
use rondo_objects::identity::Key;
use rondo_objects::meta;
use rondo_objects::words::cause;
use rondo_typed::instance::{self, Action, Instance};
use rondo_typed::member;
use serde_json::json;

use super::served::{ServedApi, ServedApis};
use crate::rollout::Source;
use crate::watcher::cache::WatcherCache;
use crate::watcher::context::Context;
use crate::watcher::effect::Write;
use crate::watcher::queue::{Item, Priority};

/// How often an instance that can have no Composition is looked at. No event tells it that its Synthesizer is back.
const RECHECK_INTERVAL: Duration = Duration::from_secs(2);

pub fn look(cx: &mut Context, apis: &ServedApis, crd: &str, key: &Key) {
    let Some(served) = apis.get(crd) else { return };
    let Some(instance) = served.instances.get(key) else { return };
    let item = Item::Instance(crd.into(), key.clone());

    // The Composition with the right name may be somebody else's.
    let existing = cx.cache.composition(&member::key(&instance.kind, key));
    let own = existing.filter(|existing| member::crd_of(existing) == Some(crd));
    let wanted = wanted_composition(&cx.cache, served, instance, own);
    if wanted.is_err() {
        cx.queue.add_after(RECHECK_INTERVAL, item.clone());
    }

    let action = if !apis.is_installed {
        instance::is_held(&instance.metadata).then_some(Action::LetGo(None))
    } else if is_in_shard(cx, instance, own, wanted.as_ref().ok()) {
        instance::plan(instance, crd, existing, wanted, cx.now.time)
    } else {
        None
    };
    if !matches!(&action, Some(Action::Status(status)) if status.is_interim()) {
        cx.interim.forget(&item);
    } else if !cx.interim.is_due(&mut cx.queue, &item) {
        return;
    }

    if let Some(action) = action {
        let priority = if matches!(action, Action::Status(_)) { Priority::Status } else { Priority::PREREQUISITE };
        cx.write(item, priority, Write::Instance(crd.into(), instance.clone(), action));
    }
}

/// An instance belongs to the shard of its Composition. Without one, only its namespace is known to decide by.
fn is_in_shard(cx: &Context, instance: &Instance, own: Option<&Composition>, wanted: Option<&Composition>) -> bool {
    match (own, wanted) {
        (Some(own), _) => cx.is_in_shard(own),
        (None, Some(wanted)) if !meta::deleting(&instance.metadata) => cx.is_in_shard(wanted),
        (None, _) => cx.settings.shard.covers(&Key::of(&instance.metadata).namespace),
    }
}

/// The Composition that an instance is to have, or why it can have none. `own` is the one that it has.
fn wanted_composition(
    cache: &WatcherCache,
    served: &ServedApi,
    instance: &Instance,
    own: Option<&Composition>,
) -> Result<Composition, Cause> {
    let name = served.owner();
    let mut wanted = member::of(&json!(instance), served.name(), name, own);

    // If the instance has not changed, the Composition's own look brings it a new revision, when its turn has come.
    if own != Some(&wanted) {
        match source_with_api(cache, name, &wanted) {
            Some(source) => member::conform(&mut wanted, &source.synthesizer),
            None if own.is_none() => return Err(why_not_offered(cache, name, &wanted)),
            // An instance keeps the Composition that it has, whatever its Synthesizer says.
            None => {}
        }
    }
    served.check_spec(instance)?;
    Ok(wanted)
}

/// The revision that an instance's Composition would render, if that exists and has the instance's API.
fn source_with_api(cache: &WatcherCache, name: &str, composition: &Composition) -> Option<Source> {
    let source = Source::of(composition, cache.synthesizers.get(name)?, cache.history(name));
    let has_api = source.missing.is_none() && member::api_of(composition, &source.synthesizer).is_some();
    has_api.then_some(source)
}

fn why_not_offered(cache: &WatcherCache, name: &str, composition: &Composition) -> Cause {
    let live = cache.synthesizers.get(name);
    if live.is_some_and(|live| member::api_of(composition, live).is_some()) {
        let why = format!("it waits until the revision of Synthesizer {name} that has this API is rolled out");
        return cause(reasons::MISSING_REVISION, Severity::Waiting, why);
    }
    let why = format!("Synthesizer {name} does not offer this API any more");
    cause(reasons::MISSING_SYNTHESIZER, Severity::Stalled, why)
}
