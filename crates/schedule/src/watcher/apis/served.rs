//! The cache of the CRDs that Rondo has made for APIs, and of their instances.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use rondo_api::Cause;
use rondo_api::{GROUP, Synthesizer};
use rondo_cluster::Update;
use rondo_objects::identity::{self, Key, version_number};
use rondo_objects::json::text;
use rondo_objects::meta;
use rondo_typed::instance::Instance;
use rondo_typed::{member, upkeep};
use serde_json::Value;

use crate::watcher::cache::changes_by_key;
use crate::watcher::context::Context;
use crate::watcher::effect::Effect;
use crate::watcher::event::WatchDenied;
use crate::watcher::index::Index;
use crate::watcher::queue::Item;
use crate::watcher::watch_id::InstanceWatch;

/// A look at an API reads all of its instances, so the changes of instances are gathered for this long.
pub const GATHER_CHANGES: Duration = Duration::from_millis(500);

/// How far the watch of an API's instances has come.
#[derive(Default, PartialEq)]
pub enum InstanceList {
    /// There is no watch yet, or it has yet to answer.
    #[default]
    Pending,
    Complete,
    Denied(WatchDenied),
}

/// The CRD of an API, and its instances.
#[derive(Default)]
pub struct ServedApi {
    pub crd: Arc<Value>,
    /// Set once the CRD is established.
    watch: Option<InstanceWatch>,
    pub list: InstanceList,
    pub instances: BTreeMap<Key, Arc<Instance>>,
    /// Counts the instances that have come, gone or got another `spec`.
    pub spec_changes: u64,
    /// What is wrong with an instance that has no `spec`, once an instance has needed to know.
    lack_of_spec: OnceCell<Result<(), Cause>>,
}

impl ServedApi {
    /// The name of the CRD.
    pub fn name(&self) -> &str {
        name_of(&self.crd)
    }

    /// The name of the Synthesizer that defined the CRD.
    pub fn owner(&self) -> &str {
        upkeep::owner(&self.crd)
    }

    /// Refuses an instance that has no `spec` although the schema needs one.
    pub fn check_spec(&self, instance: &Instance) -> Result<(), Cause> {
        if !instance.spec.is_null() {
            return Ok(());
        }
        self.lack_of_spec.get_or_init(|| upkeep::check_spec(&self.crd, instance)).clone()
    }

    /// Whether the instances are about to be listed.
    pub fn is_listing(&self) -> bool {
        self.watch.is_some() && self.list == InstanceList::Pending
    }
}

fn name_of(crd: &Value) -> &str {
    text(crd, "/metadata/name")
}

pub fn version_of(crd: &Value) -> u64 {
    version_number(text(crd, "/metadata/resourceVersion"))
}

/// Names the watch of a CRD's instances.
pub fn watch_of(crd: &Value) -> InstanceWatch {
    InstanceWatch { crd: name_of(crd).into(), uid: text(crd, "/metadata/uid").into(), kind: upkeep::kind(crd) }
}

#[derive(Default)]
pub struct ServedApis {
    /// Whether the CRDs have been listed.
    pub is_listed: bool,
    /// Whether the CRD of Synthesizers is there to stay. If not, Rondo is being uninstalled, and lets all instances go.
    pub is_installed: bool,
    by_crd: BTreeMap<String, ServedApi>,
    /// Instances, each with the name of its CRD, by the key that their Composition has or would have.
    by_composition: Index<Key, (String, Key)>,
}

impl ServedApis {
    pub fn get(&self, crd: &str) -> Option<&ServedApi> {
        self.by_crd.get(crd)
    }

    pub fn all(&self) -> impl Iterator<Item = &ServedApi> {
        self.by_crd.values()
    }

    pub fn owned_by(&self, synthesizer: &str) -> impl Iterator<Item = &ServedApi> {
        self.all().filter(move |served| served.owner() == synthesizer)
    }

    pub fn definitions_changed(&mut self, cx: &mut Context, update: Update<Value>) {
        let is_list = matches!(update, Update::Listed(_));
        let mut changes = BTreeMap::from_iter(changes_by_key(update, &self.by_crd, |crd| name_of(crd).to_owned()));

        // The CRD of Synthesizers has the label of APIs too, so that this watch shows when Rondo is uninstalled.
        let own_name = format!("synthesizers.{GROUP}");
        if is_list {
            self.is_listed = true;
            changes.entry(own_name.clone()).or_insert(None);
        }
        let concerns_all = changes.contains_key(&own_name);
        for (name, crd) in changes {
            if name == own_name {
                self.is_installed = crd.is_some_and(|crd| !meta::terminating(&crd));
                self.queue_all_instances(cx);
            } else {
                self.put_definition(cx, name, crd.filter(|crd| !upkeep::owner(crd).is_empty()));
            }
        }

        // An API that is not served may be waiting for a name that another has.
        for (name, synthesizer) in &cx.cache.synthesizers {
            if concerns_all || synthesizer.status.api.as_ref().is_some_and(|api| api.cause.is_some()) {
                cx.queue.add(Item::Api(name.clone()));
            }
        }
    }

    /// Takes in the answer to the write of a CRD, unless the watch is ahead of it.
    pub fn put_definition_if_newer(&mut self, cx: &mut Context, crd: Value) {
        if self.get(name_of(&crd)).is_none_or(|known| version_of(&known.crd) < version_of(&crd)) {
            self.definitions_changed(cx, Update::Applied(crd));
        }
    }

    fn put_definition(&mut self, cx: &mut Context, name: String, crd: Option<Value>) {
        if let Some(old) = self.get(&name) {
            cx.queue.add(Item::Api(old.owner().into()));
        }

        let old_watch = self.get(&name).and_then(|served| served.watch.clone());
        let new_watch = crd.as_ref().filter(|crd| upkeep::is_established(crd)).map(watch_of);
        if old_watch != new_watch {
            if let Some(old) = old_watch {
                self.instances_changed(cx, &old, Ok(Update::Listed(Vec::new())));
                cx.effects.push(Effect::StopInstanceWatch(old));
            }
            if let Some(new) = &new_watch {
                cx.effects.push(Effect::StartInstanceWatch(new.clone()));
            }
            self.by_crd.insert(name.clone(), ServedApi { watch: new_watch, ..ServedApi::default() });
        }

        match crd {
            Some(crd) => {
                cx.queue.add(Item::Api(upkeep::owner(&crd).into()));
                let served = self.by_crd.entry(name).or_default();
                served.crd = crd.into();
                served.lack_of_spec.take();
            }
            None => _ = self.by_crd.remove(&name),
        }
    }

    pub fn instances_changed(
        &mut self,
        cx: &mut Context,
        watch: &InstanceWatch,
        report: Result<Update<Box<Instance>>, WatchDenied>,
    ) {
        let Some(served) = self.by_crd.get_mut(&watch.crd) else { return };
        if served.watch.as_ref() != Some(watch) {
            return;
        }
        let api = Item::Api(served.owner().into());
        if cx.cache.synthesizers.get(served.owner()).is_some_and(|owner| may_wait_for_instances(owner)) {
            cx.queue.add_after(GATHER_CHANGES, api.clone());
        }

        match report {
            Ok(Update::Applied(instance)) => self.put_instance_if_newer(cx, &watch.crd, instance),
            Ok(Update::Removed(instance)) => self.put_instance(cx, &watch.crd, Key::of(&instance.metadata), None),
            Ok(list @ Update::Listed(_)) => {
                served.list = InstanceList::Complete;
                for (key, instance) in changes_by_key(list, &served.instances, |new| Key::of(&new.metadata)) {
                    self.put_instance(cx, &watch.crd, key, instance);
                }
                cx.queue.add(api);
            }
            Err(denial) => {
                served.list = InstanceList::Denied(denial);
                cx.queue.add(api);
            }
        }
    }

    /// Takes in an instance, unless this version or a later one is known.
    pub fn put_instance_if_newer(&mut self, cx: &mut Context, crd: &str, instance: Box<Instance>) {
        let version = |instance: &Instance| version_number(meta::version(&instance.metadata));
        let key = Key::of(&instance.metadata);
        let known = self.get(crd).and_then(|served| served.instances.get(&key));
        if known.is_none_or(|known| version(known) < version(&instance)) {
            self.put_instance(cx, crd, key, Some(instance));
        }
    }

    fn put_instance(&mut self, cx: &mut Context, crd: &str, key: Key, instance: Option<Box<Instance>>) {
        let Some(served) = self.by_crd.get_mut(crd) else { return };
        if served.instances.get(&key).map(|known| checked_part(known)) != instance.as_deref().map(checked_part) {
            served.spec_changes += 1;
        }
        let (_, kind) = identity::defined_by(&served.crd);
        let composition = member::key(kind, &key);
        let entry = (crd.to_owned(), key.clone());
        let item = Item::Instance(crd.into(), key.clone());

        let Some(mut instance) = instance else {
            served.instances.remove(&key);
            self.by_composition.remove(composition, &entry);
            cx.queue.forget(&item);
            cx.interim.forget(&item);
            return;
        };
        instance.metadata.managed_fields = None;
        if let Some(annotations) = &mut instance.metadata.annotations {
            annotations.remove(meta::LAST_APPLIED);
        }
        served.instances.insert(key, instance.into());
        self.by_composition.insert(composition, &entry);
        cx.queue.add(item);
    }

    /// Queues the instances that have, or want, the Composition with this key.
    pub fn queue_instances_of_composition(&self, cx: &mut Context, composition: &Key) {
        for (crd, key) in self.by_composition.get(composition) {
            cx.queue.add(Item::Instance(crd, key));
        }
    }

    fn queue_all_instances(&self, cx: &mut Context) {
        for (crd, served) in &self.by_crd {
            for key in served.instances.keys() {
                cx.queue.add(Item::Instance(crd.clone(), key.clone()));
            }
        }
    }
}

/// All of an instance that matters to a change of its CRD.
fn checked_part(instance: &Instance) -> (&Value, bool) {
    (&instance.spec, meta::deleting(&instance.metadata))
}

/// Whether a change to an instance may let a Synthesizer's API, or its deletion, go on.
fn may_wait_for_instances(synthesizer: &Synthesizer) -> bool {
    let is_unsettled = synthesizer.status.api.as_ref().is_some_and(|api| api.cause.is_some() || api.defaults_pending);
    is_unsettled || meta::deleting(&synthesizer.metadata)
}
