//! Has the CRD of each API worked out on another thread, and remembers the result.
//!
//! Compiling a large schema, and checking every instance against it, can take seconds. Nobody else should wait for that.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use rondo_api::{Cause, Severity, Synthesizer, reasons};
use rondo_objects::identity::Key;
use rondo_objects::meta;
use rondo_objects::words::cause;
use rondo_typed::instance::Instance;
use rondo_typed::upkeep::Plan;
use rondo_typed::{definition, upkeep};
use serde_json::Value;

use super::served::{GATHER_CHANGES, ServedApi, version_of};
use crate::clock::Moment;
use crate::watcher::context::Context;
use crate::watcher::effect::Effect;
use crate::watcher::queue::Item;

/// What a plan was made from, apart from the instances.
#[derive(Clone, PartialEq)]
struct Basis {
    synthesizer_uid: String,
    generation: i64,
    is_rolled_out: bool,
    crd_version: Option<u64>,
}

impl Basis {
    fn of(synthesizer: &Synthesizer, served: Option<&ServedApi>) -> Self {
        Self {
            synthesizer_uid: meta::uid(&synthesizer.metadata).into(),
            generation: meta::generation(&synthesizer.metadata),
            is_rolled_out: upkeep::is_rolled_out(synthesizer),
            crd_version: served.map(|served| version_of(&served.crd)),
        }
    }
}

/// All that it takes to work out what becomes of an API's CRD.
pub struct CrdPlanning {
    synthesizer: Synthesizer,
    live: Arc<Value>,
    instances: Vec<Arc<Instance>>,
    basis: Basis,
    spec_changes: u64,
}

/// The result of [`CrdPlanning::run`].
pub struct PlannedCrd {
    synthesizer: String,
    basis: Basis,
    /// The API's count of changes to the specs of its instances, when they were read.
    spec_changes: u64,
    plan: Result<Plan, Cause>,
}

impl CrdPlanning {
    /// Does the work, which may take long.
    pub fn run(self) -> PlannedCrd {
        let Self { synthesizer, live, instances, basis, spec_changes } = self;
        let instances: Vec<&Instance> = instances.iter().map(Arc::as_ref).collect();
        let plan = definition::crd(&synthesizer.spec.api.clone().unwrap_or_default())
            .map_err(|flaw| cause(reasons::INVALID_API, Severity::Stalled, flaw.message))
            .and_then(|wanted| upkeep::plan(&synthesizer, wanted, &live, &instances));
        PlannedCrd { synthesizer: Key::of(&synthesizer.metadata).name, basis, spec_changes, plan }
    }

    /// What stands in for the result if [`run`](Self::run) does not return.
    pub fn failure(&self) -> PlannedCrd {
        let why = "cannot work out its CRD; the watcher's log says why";
        PlannedCrd {
            synthesizer: Key::of(&self.synthesizer.metadata).name,
            basis: self.basis.clone(),
            spec_changes: self.spec_changes,
            plan: Err(cause(reasons::INVALID_API, Severity::Stalled, why)),
        }
    }
}

impl PlannedCrd {
    fn writes(&self) -> bool {
        self.plan.as_ref().is_ok_and(|plan| plan.write.is_some())
    }

    /// Whether the plan would be another if the instances were.
    fn waits_for_instances(&self) -> bool {
        match &self.plan {
            Ok(plan) => plan.defaults_pending,
            Err(cause) => cause.reason == reasons::BREAKS_INSTANCES,
        }
    }
}

/// The plans by the names of their Synthesizers.
#[derive(Default)]
pub struct CrdPlans {
    /// Each with the time at which it came.
    finished: HashMap<String, (PlannedCrd, Moment)>,
    under_way: HashSet<String>,
}

impl CrdPlans {
    /// The plan for a Synthesizer's API as things stand. If there is none yet, the API is queued when there is.
    pub fn get(
        &mut self,
        cx: &mut Context,
        synthesizer: &Synthesizer,
        served: Option<&ServedApi>,
    ) -> Option<Result<Plan, Cause>> {
        let name = Key::of(&synthesizer.metadata).name;
        let basis = Basis::of(synthesizer, served);
        let Some((planned, came)) = self.finished.get(&name).filter(|(planned, _)| planned.basis == basis) else {
            self.ask(cx, synthesizer, served);
            return None;
        };
        let have_changed = served.is_some_and(|served| served.spec_changes != planned.spec_changes);
        // A CRD is written only if the plan has checked every instance. Any other plan serves while the next is made.
        let is_unchecked = have_changed && planned.writes();
        let plan = (!is_unchecked).then(|| planned.plan.clone());

        if is_unchecked || (have_changed && planned.waits_for_instances()) {
            match *came + GATHER_CHANGES {
                time if time > cx.now.moment => cx.queue.add_at(time, Item::Api(name)),
                _ => self.ask(cx, synthesizer, served),
            }
        }
        plan
    }

    fn ask(&mut self, cx: &mut Context, synthesizer: &Synthesizer, served: Option<&ServedApi>) {
        if !self.under_way.insert(Key::of(&synthesizer.metadata).name) {
            return;
        }
        cx.effects.push(Effect::PlanCrd(Box::new(CrdPlanning {
            synthesizer: synthesizer.clone(),
            live: served.map(|served| served.crd.clone()).unwrap_or_default(),
            instances: served.iter().flat_map(|served| served.instances.values().cloned()).collect(),
            basis: Basis::of(synthesizer, served),
            spec_changes: served.map_or(0, |served| served.spec_changes),
        })));
    }

    pub fn receive(&mut self, cx: &mut Context, planned: PlannedCrd) {
        self.under_way.remove(&planned.synthesizer);
        cx.queue.add(Item::Api(planned.synthesizer.clone()));
        self.finished.insert(planned.synthesizer.clone(), (planned, cx.now.moment));
    }

    pub fn forget(&mut self, synthesizer: &str) {
        self.finished.remove(synthesizer);
    }
}
