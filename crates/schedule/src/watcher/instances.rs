//! Keeps a Composition for each instance, and tells the instance how that stands.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use rondo_api::{Cause, Composition, Severity, reasons};
use rondo_cluster::Update;
use rondo_objects::identity::{Key, version_number};
use rondo_objects::meta;
use rondo_objects::words::cause;
use rondo_typed::instance::{self, Action, Instance};
use rondo_typed::member;
use rondo_typed::upkeep::{self, owner};
use serde_json::json;

use super::queue::{Item, Priority};
use super::{InstanceWatch, Watcher, Write};
use crate::owed::Trigger;
use crate::rollout::Source;

/// The least time between looks at all instances of an API because one has changed.
const PAUSE: Duration = Duration::from_millis(500);

impl Watcher {
    pub(super) fn instances_changed(&mut self, watch: &InstanceWatch, update: Result<Update<Box<Instance>>, String>) {
        let Some(served) = self.apis.served.get_mut(&watch.crd).filter(|served| served.watch.as_ref() == Some(watch))
        else {
            return;
        };
        let (key, api) = (|one: &Instance| Key::of(&one.metadata), Item::Api(owner(&served.crd).into()));
        let waits = self.cache.synthesizers.get(owner(&served.crd)).is_some_and(|one| {
            meta::deleting(&one.metadata)
                || one.status.api.as_ref().is_some_and(|api| api.cause.is_some() || api.defaults_pending)
        });
        if waits {
            self.queue.after(PAUSE, api.clone());
        }
        match update {
            Ok(Update::Applied(one)) => self.instance_written(&watch.crd, one),
            Ok(Update::Removed(one)) => self.put_instance(&watch.crd, key(&one), None),
            Ok(Update::Listed(all)) => {
                let mut changes: BTreeMap<_, _> = served.instances.keys().map(|key| (key.clone(), None)).collect();
                changes.extend(all.into_iter().map(|one| (key(&one), Some(one))));
                served.listed = Some(Ok(()));
                changes.into_iter().for_each(|(key, one)| self.put_instance(&watch.crd, key, one));
                self.queue.add(api);
            }
            Err(why) => {
                served.listed = Some(Err(why));
                self.queue.add(api);
            }
        }
    }

    /// Takes in an instance, unless a later version of it is known.
    pub(super) fn instance_written(&mut self, crd: &str, one: Box<Instance>) {
        let (key, version) = (Key::of(&one.metadata), |one: &Instance| version_number(meta::version(&one.metadata)));
        let known = self.apis.served.get(crd).and_then(|served| served.instances.get(&key));
        if known.is_none_or(|known| version(known) < version(&one)) {
            self.put_instance(crd, key, Some(one));
        }
    }

    fn put_instance(&mut self, crd: &str, key: Key, one: Option<Box<Instance>>) {
        let Some(served) = self.apis.served.get_mut(crd) else { return };
        let (kind, item) =
            (rondo_objects::identity::defined_by(&served.crd).1, Item::Instance(crd.into(), key.clone()));
        self.apis.by_composition.set(member::key(kind, &key), &(crd.into(), key.clone()), one.is_some());
        match one {
            Some(mut one) => {
                one.metadata.managed_fields = None;
                one.metadata.annotations.iter_mut().for_each(|all| _ = all.remove(meta::LAST_APPLIED));
                served.instances.insert(key, one.into());
                self.queue.add(item);
            }
            None => {
                served.instances.remove(&key);
                self.queue.forget(&item);
            }
        }
    }

    /// Has the instances looked at that have, or want, the Composition of this name.
    pub(super) fn wake_instance(&mut self, composition: &Key) {
        self.apis.by_composition.get(composition).for_each(|(crd, key)| self.queue.add(Item::Instance(crd, key)));
    }

    pub(super) fn wake_instances(&mut self, crd: &String) {
        let keys = self.apis.served.get(crd).into_iter().flat_map(|served| served.instances.keys());
        keys.for_each(|key| self.queue.add(Item::Instance(crd.clone(), key.clone())));
    }

    pub(super) fn instance(&mut self, crd: &String, key: &Key) {
        let Some((served, one)) =
            self.apis.served.get(crd).and_then(|served| Some((served, served.instances.get(key)?.clone())))
        else {
            return;
        };
        let existing = self.cache.composition(&member::key(&one.kind, key));
        let own = existing.filter(|existing| member::crd_of(existing) == Some(crd));
        let (wanted, offered) = self.composition_for(&one, crd, owner(&served.crd), own);
        let offered = offered.and_then(|()| upkeep::check_spec(&served.crd, &one));
        let is_ours = match own {
            // Without its API, the labels that would choose a shard are not known.
            None if offered.is_err() || meta::deleting(&one.metadata) => self.settings.shard.covers(&key.namespace),
            _ => self.settings.shard.holds(&own.unwrap_or(&wanted).metadata),
        };
        let action = match self.apis.installed {
            false => instance::is_held(&one.metadata).then_some(Action::LetGo(None)),
            true if !is_ours => None,
            true => instance::plan(&one, crd, existing, offered.clone().map(|()| wanted), self.now.time),
        };
        let item = Item::Instance(crd.clone(), key.clone());
        if offered.is_err() {
            // Nothing else would tell it that its Synthesizer is back.
            self.queue.after(PAUSE * 4, item.clone());
        }
        let Some(action) = action else { return };
        let priority =
            if matches!(action, Action::Status(_)) { Priority::Status } else { Priority::Dispatch(Trigger::Initial) };
        self.write(item, priority, Write::Instance(crd.clone(), Rc::clone(&one), action));
    }

    /// The Composition that an instance is to have, and whether it can. One that it has stays, whatever its Synthesizer says.
    fn composition_for(
        &self,
        one: &Instance,
        crd: &str,
        name: &str,
        own: Option<&Composition>,
    ) -> (Composition, Result<(), Cause>) {
        let mut wanted = member::of(&json!(one), crd, name, own);
        let synthesizer = self.cache.synthesizers.get(name);
        let source = synthesizer.map(|synthesizer| Source::of(&wanted, synthesizer, self.cache.history(name)));
        let is_offered = synthesizer.is_some_and(|synthesizer| member::api_of(&wanted, synthesizer).is_some());
        let revision =
            source.filter(|source| source.missing.is_none() && member::api_of(&wanted, &source.synthesizer).is_some());
        match (revision, own) {
            // The Composition's own look brings it what a new revision says, when its turn has come.
            (_, Some(own)) if *own == wanted => {}
            (Some(source), _) => member::conform(&mut wanted, &source.synthesizer),
            (None, Some(_)) => {}
            (None, None) if is_offered => {
                let why = format!("it waits until the revision of Synthesizer {name} that has this API is rolled out");
                return (wanted, Err(cause(reasons::MISSING_REVISION, Severity::Waiting, why)));
            }
            (None, None) => {
                let why = format!("Synthesizer {name} does not offer this API any more");
                return (wanted, Err(cause(reasons::MISSING_SYNTHESIZER, Severity::Stalled, why)));
            }
        }
        (wanted, Ok(()))
    }
}
