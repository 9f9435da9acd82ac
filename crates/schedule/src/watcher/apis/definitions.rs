//! Keeps the CRD of each Synthesizer's API, from its creation until its last instance has gone.
//!
//! A look makes at most one write. The Synthesizer gets its finalizer first, and then its CRD. A CRD that it no longer
//! wants is deleted when that has no instance, and the finalizer goes after the last CRD.

use std::collections::HashMap;
use std::time::Duration;

use rondo_api::{Api, Severity, Synthesizer, reasons};
use rondo_objects::identity::Key;
use rondo_objects::meta;
use rondo_objects::words::{cause, count, first_few};
use rondo_typed::instance::is_held;
use rondo_typed::{definition, upkeep};
use serde_json::Value;

use super::claims;
use super::planning::CrdPlans;
use super::served::{InstanceList, ServedApi, ServedApis, version_of, watch_of};
use super::status::{ApiState, write_status};
use crate::clock::Moment;
use crate::watcher::context::Context;
use crate::watcher::effect::{FinalizerChange, Write};
use crate::watcher::event::WriteError;
use crate::watcher::queue::{Item, Priority};

/// The time between tries to get a CRD that has been refused.
const RETRY_INTERVAL: Duration = Duration::from_secs(5);

/// The last write of a Synthesizer's CRD.
struct CrdWrite {
    spec: Value,
    /// The generation of the Synthesizer that it was made for.
    generation: i64,
    state: CrdWriteState,
}

enum CrdWriteState {
    UnderWay,
    /// The CRD then had this version.
    Stored(u64),
    Refused {
        message: String,
        retry_at: Moment,
    },
}

#[derive(Default)]
pub struct Definitions {
    /// By the name of the Synthesizer.
    last_writes: HashMap<String, CrdWrite>,
    pub plans: CrdPlans,
}

impl Definitions {
    pub fn look(&mut self, cx: &mut Context, apis: &ServedApis, name: &str) {
        let synthesizer = match cx.cache.synthesizers.get(name) {
            Some(synthesizer) if apis.is_listed && has_or_had_api(synthesizer) => synthesizer.clone(),
            _ => {
                self.last_writes.remove(name);
                self.plans.forget(name);
                return;
            }
        };

        if let Some(change) = finalizer_change(apis, name, &synthesizer) {
            let write = Write::ApiFinalizer(synthesizer.metadata.clone().into(), change);
            cx.write(Item::Api(name.into()), Priority::Status, write);
            return;
        }
        let state = self.converge(cx, apis, &synthesizer);
        write_status(cx, &synthesizer, state);
    }

    /// Asks for the next write that the Synthesizer's CRDs need, and says how its API stands.
    fn converge(&mut self, cx: &mut Context, apis: &ServedApis, synthesizer: &Synthesizer) -> ApiState {
        if !apis.is_installed {
            if meta::deleting(&synthesizer.metadata) {
                return ApiState::Undecided;
            }
            return ApiState::invalid("an API needs this release's CRDs, with their labels");
        }

        let api = wanted_api(synthesizer);
        let state = match api {
            Some(api) => self.define(cx, apis, synthesizer, api),
            None => ApiState::Settled { defaults_pending: false },
        };
        // An API with a mistake in it may be meant to be any of the Synthesizer's CRDs, so none is retired meanwhile.
        if !matches!(state, ApiState::Settled { .. }) {
            return state;
        }

        let name = Key::of(&synthesizer.metadata).name;
        let wanted_crd = api.map(definition::name);
        let unwanted = apis.owned_by(&name).find(|served| Some(served.name()) != wanted_crd.as_deref());
        unwanted.map_or(state, |served| retire(cx, synthesizer, served))
    }

    /// Sees to it that the CRD is as the API says.
    fn define(&mut self, cx: &mut Context, apis: &ServedApis, synthesizer: &Synthesizer, api: &Api) -> ApiState {
        let served = apis.all().find(|served| claims::overlaps(served, api));
        // The plan has to know the instances, so it waits for their list.
        if let Some(served) = served {
            if let Some(state) = obstacle_to_update(cx, synthesizer, api, served) {
                return state;
            }
        } else if let Some(claim) = claims::earlier_claim(&cx.cache, synthesizer, api) {
            cx.queue.add_after(RETRY_INTERVAL, Item::Api(Key::of(&synthesizer.metadata).name));
            return ApiState::Blocked(claim);
        }

        let plan = match self.plans.get(cx, synthesizer, served) {
            Some(Ok(plan)) => plan,
            Some(Err(cause)) => return ApiState::Blocked(cause),
            None => return ApiState::Undecided,
        };
        let live = served.map_or(&Value::Null, |served| &served.crd);
        match plan.write {
            Some(crd) if !self.has_stored(synthesizer, &crd, live) => self.write_crd(cx, synthesizer, crd),
            _ => match upkeep::unserved(live) {
                Some(cause) => ApiState::Blocked(cause),
                None => ApiState::Settled { defaults_pending: plan.defaults_pending },
            },
        }
    }

    /// How the last write fared, if it was that of the same CRD for the same generation.
    fn last_try(&self, synthesizer: &Synthesizer, crd: &Value) -> Option<&CrdWriteState> {
        let last = self.last_writes.get(synthesizer.metadata.name.as_ref()?)?;
        let is_same = last.generation == meta::generation(&synthesizer.metadata) && last.spec == crd["spec"];
        is_same.then_some(&last.state)
    }

    /// Whether `live` is what the server made of `crd`. It may have spelled that in its own way.
    fn has_stored(&self, synthesizer: &Synthesizer, crd: &Value, live: &Value) -> bool {
        match self.last_try(synthesizer, crd) {
            Some(CrdWriteState::Stored(version)) => live.is_object() && version_of(live) == *version,
            _ => false,
        }
    }

    /// Asks for the write of a CRD, unless the same write was refused a moment ago.
    fn write_crd(&mut self, cx: &mut Context, synthesizer: &Synthesizer, crd: Value) -> ApiState {
        let name = Key::of(&synthesizer.metadata).name;
        let item = Item::Api(name.clone());
        if let Some(CrdWriteState::Refused { message, retry_at }) = self.last_try(synthesizer, &crd)
            && cx.now.moment < *retry_at
        {
            cx.queue.add_at(*retry_at, item);
            let state = ApiState::invalid(format!("cannot write its CRD: {message}"));
            // By the next try there may be instances that this plan has not checked.
            self.plans.forget(&name);
            return state;
        }

        let spec = crd["spec"].clone();
        if cx.write(item, Priority::Status, Write::Define(crd)) {
            self.plans.forget(&name);
            let generation = meta::generation(&synthesizer.metadata);
            self.last_writes.insert(name, CrdWrite { spec, generation, state: CrdWriteState::UnderWay });
        }
        ApiState::Undecided
    }

    /// The write of a Synthesizer's CRD that is under way. An API's other writes are not remembered.
    fn write_under_way(&mut self, name: &str) -> Option<&mut CrdWrite> {
        self.last_writes.get_mut(name).filter(|write| matches!(write.state, CrdWriteState::UnderWay))
    }

    /// Takes note that a write for an API has succeeded. `stored` is the CRD, if that is what was written.
    pub fn write_succeeded(&mut self, cx: &mut Context, apis: &mut ServedApis, name: &str, stored: Option<Value>) {
        let Some(write) = self.write_under_way(name) else { return };
        if let Some(crd) = stored {
            write.state = CrdWriteState::Stored(version_of(&crd));
            apis.put_definition_if_newer(cx, crd);
        } else {
            self.last_writes.remove(name);
        }
        cx.queue.add(Item::Api(name.into()));
    }

    pub fn write_failed(&mut self, cx: &mut Context, name: &str, error: &WriteError) {
        let Some(write) = self.write_under_way(name) else { return };
        if error.permanent {
            let retry_at = cx.now.moment + RETRY_INTERVAL;
            write.state = CrdWriteState::Refused { message: error.message.clone(), retry_at };
        } else {
            self.last_writes.remove(name);
        }
        cx.queue.add(Item::Api(name.into()));
    }
}

fn has_or_had_api(synthesizer: &Synthesizer) -> bool {
    synthesizer.spec.api.is_some() || synthesizer.status.api.is_some() || is_held(&synthesizer.metadata)
}

/// The API that a Synthesizer is to serve. One that is being deleted serves none.
fn wanted_api(synthesizer: &Synthesizer) -> Option<&Api> {
    if meta::deleting(&synthesizer.metadata) { None } else { synthesizer.spec.api.as_ref() }
}

fn finalizer_change(apis: &ServedApis, name: &str, synthesizer: &Synthesizer) -> Option<FinalizerChange> {
    let wants_api = wanted_api(synthesizer).is_some();
    if !is_held(&synthesizer.metadata) {
        return (wants_api && apis.is_installed).then_some(FinalizerChange::Add);
    }
    if apis.is_installed {
        let has_crd = apis.owned_by(name).next().is_some();
        return (!wants_api && !has_crd).then_some(FinalizerChange::RemoveUnlessDefined);
    }

    // Rondo is being uninstalled. The CRDs of APIs stay, but their instances have to be let go first.
    let is_let_go = |served: &ServedApi| {
        served.list != InstanceList::Pending && !served.instances.values().any(|instance| is_held(&instance.metadata))
    };
    let may_go = meta::deleting(&synthesizer.metadata) && apis.owned_by(name).all(is_let_go);
    may_go.then_some(FinalizerChange::Remove)
}

/// What keeps an existing CRD from being brought up to date now, if anything does.
fn obstacle_to_update(cx: &Context, synthesizer: &Synthesizer, api: &Api, served: &ServedApi) -> Option<ApiState> {
    if let Some(conflict) = claims::conflict(&cx.cache, synthesizer, api, served) {
        return Some(ApiState::Blocked(conflict));
    }
    if meta::terminating(&served.crd) {
        let why = "its CRD is being deleted, and will be created again";
        return Some(ApiState::Blocked(cause(reasons::DELETING, Severity::Waiting, why)));
    }

    // A change of the schema is checked against the instances, so it waits until those are known.
    match &served.list {
        InstanceList::Complete => None,
        InstanceList::Denied(denial) => Some(ApiState::unwatchable(synthesizer, served.name(), denial)),
        InstanceList::Pending => {
            let is_establishing = upkeep::unserved(&served.crd).is_some_and(|why| why.severity == Severity::Waiting);
            (served.is_listing() || is_establishing).then_some(ApiState::Undecided)
        }
    }
}

/// Deletes a CRD that its Synthesizer no longer wants, once its last instance has gone.
fn retire(cx: &mut Context, synthesizer: &Synthesizer, served: &ServedApi) -> ApiState {
    if let InstanceList::Denied(denial) = &served.list {
        return ApiState::unwatchable(synthesizer, served.name(), denial);
    }
    if !served.instances.is_empty() {
        let number = count(served.instances.len(), "instance");
        let names = first_few(served.instances.keys().map(Key::to_string).collect());
        let why = format!("{} is served until its {number} are gone: {names}", served.name());
        return ApiState::Blocked(cause(reasons::WAITING_FOR_INSTANCES, Severity::Waiting, why));
    }

    if !meta::terminating(&served.crd) && !served.is_listing() {
        let item = Item::Api(Key::of(&synthesizer.metadata).name);
        cx.write(item, Priority::Cleanup, Write::Undefine(watch_of(&served.crd)));
    }
    ApiState::Undecided
}
