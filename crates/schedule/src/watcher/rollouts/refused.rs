//! Finds the refused writes that only a Synthesizer's status can show.

use rondo_api::Synthesizer;
use rondo_objects::identity::Key;
use rondo_objects::words::shorten;

use crate::watcher::cache::WatcherCache;
use crate::watcher::context::Context;
use crate::watcher::queue::Item;
use crate::watcher::refusals::WriteKind;

const MAX_MESSAGE: usize = 1000;

/// The Synthesizer that an item belongs to.
pub fn synthesizer_of<'a>(cache: &'a WatcherCache, item: &Item) -> Option<&'a Synthesizer> {
    let of_composition = |key: &Key| cache.synthesizer_of(cache.composition(key)?);
    match item {
        Item::Api(name) | Item::Rollout(name) | Item::History(name) => cache.synthesizers.get(name).map(AsRef::as_ref),
        Item::Composition(key) => of_composition(key),
        Item::Slice(key) => of_composition(&cache.slices.get(key)?.owner()),
        Item::Instance(crd, _) => {
            let defines = |one: &&Synthesizer| one.status.api.as_ref().is_some_and(|api| api.name == *crd);
            cache.synthesizers.values().map(AsRef::as_ref).find(defines)
        }
        Item::Symphony(_) | Item::Namespace(_) | Item::InterimWrites | Item::Sweep => None,
    }
}

/// One of the refusals that concern a Synthesizer, if there are any. The Synthesizer is looked at again when it lapses.
pub fn first(cx: &mut Context, name: &String) -> Option<String> {
    cx.refusals.forget_lapsed(cx.now.moment);
    let (item, _, refusal) = cx.refusals.all().find(|(item, kind, _)| {
        let is_shown_elsewhere = matches!(item, Item::Composition(_)) && *kind != WriteKind::Status;
        !is_shown_elsewhere
            && synthesizer_of(&cx.cache, item).is_some_and(|one| one.metadata.name.as_ref() == Some(name))
    })?;

    let message = match item {
        Item::Composition(key) => format!("Composition {key}: {}", refusal.message),
        Item::Instance(_, key) => format!("instance {key}: {}", refusal.message),
        Item::Slice(key) => format!("ResourceSlice {key}: {}", refusal.message),
        _ => refusal.message.clone(),
    };
    cx.queue.add_at(refusal.lapses_at(), Item::Rollout(name.clone()));
    Some(shorten(&message, MAX_MESSAGE))
}
