//! Keeps the Compositions of each Symphony as its variations say.

use std::rc::Rc;

use rondo_api::{Composition, Symphony};
use rondo_objects::identity::Key;
use rondo_objects::meta;

use super::context::Context;
use super::effect::Write;
use super::queue::{Item, Priority};
use crate::symphony;

pub fn look(cx: &mut Context, key: &Key, symphony: Rc<Symphony>) {
    // The index goes by name, so it may list the Compositions of an earlier Symphony with this name.
    let is_controlled = |member: &&Composition| {
        meta::controller(&member.metadata, "Symphony").is_some_and(|owner| owner.uid == meta::uid(&symphony.metadata))
    };
    let candidates = cx.cache.by_symphony.get(key).filter_map(|member| cx.cache.composition(&member));
    let members: Vec<&Composition> = candidates.filter(is_controlled).collect();

    let actions = symphony::plan(&symphony, &members);
    if !actions.is_empty() {
        cx.write(Item::Symphony(key.clone()), Priority::Status, Write::Symphony(symphony, actions));
    }
}

#[cfg(test)]
mod tests {
    use rondo_api::keys;
    use rondo_cluster::Update;
    use rondo_slices::fixtures::from;
    use serde_json::json;

    use super::*;
    use crate::symphony::Action;
    use crate::watcher::Event;
    use crate::watcher::testing::{Harness, composition};

    #[test]
    fn a_composition_of_an_earlier_symphony_with_the_same_name_is_not_taken_over() {
        let mut harness = Harness::new();
        let mut leftover = composition("leftover");
        let owner = json!({"apiVersion": "v1", "kind": "Symphony", "name": "all", "uid": "old", "controller": true});
        leftover.metadata.owner_references = Some(vec![from(owner)]);
        harness.put_composition(leftover);

        let metadata = json!({"name": "all", "namespace": "home", "uid": "new", "finalizers": [keys::FINALIZER]});
        let symphony = from(json!({"metadata": metadata, "spec": {"variations": [{"synthesizer": {"name": "s"}}]}}));
        let seen = harness.send(Event::Symphonies(Update::Applied(symphony)));
        assert!(
            matches!(&seen.writes[..], [Write::Symphony(_, actions)] if matches!(actions[..], [Action::Create(_)]))
        );
    }
}
