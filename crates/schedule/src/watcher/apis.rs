//! Keeps the CRD of each Synthesizer's API, from its creation until its last instance has gone.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::time::Duration;

use rondo_api::{Api, ApiStatus, Cause, GROUP, Severity, Synthesizer, SynthesizerStatus, reasons};
use rondo_cluster::Update;
use rondo_objects::compare::merge_diff;
use rondo_objects::identity::{self, Key, text, version_number};
use rondo_objects::meta;
use rondo_objects::meta::terminating;
use rondo_objects::words::{cause, count, first_few};
use rondo_typed::definition;
use rondo_typed::instance::{Instance, is_held};
use rondo_typed::upkeep::{self, owner};
use serde_json::{Value, json};

use super::index::Index;
use super::queue::{Item, Priority};
use super::{Effect, Holding, InstanceWatch, Moment, Watcher, Write, WriteError, Written};
use crate::rollout::{self, Notice};

/// Between tries of a write that was refused.
const RETRY: Duration = Duration::from_secs(5);

/// The CRD of an API, and its instances.
#[derive(Default)]
pub struct Served {
    pub crd: Value,
    pub watch: Option<InstanceWatch>,
    /// Whether the watch has listed, or why it cannot.
    pub listed: Option<Result<(), String>>,
    pub instances: BTreeMap<Key, Rc<Instance>>,
}

#[derive(Default)]
pub struct Apis {
    /// Whether the CRDs have been listed.
    listed: bool,
    /// Whether the CRD of Synthesizers is there to stay. If not, all instances are let go.
    pub installed: bool,
    /// By the name of the CRD.
    pub served: BTreeMap<String, Served>,
    /// Instances, each with its CRD, by the name that their Composition has.
    pub by_composition: Index<Key, (String, Key)>,
    attempts: HashMap<String, Attempt>,
}

/// The last write of a Synthesizer's CRD.
struct Attempt {
    wanted: Value,
    generation: i64,
    outcome: Option<Outcome>,
}

enum Outcome {
    /// The CRD then had this version.
    Stored(String),
    /// It is tried again at this time.
    Refused(Cause, Moment),
}

/// How an API stands; `None` while that is about to change.
type Standing = Option<Result<bool, Cause>>;

impl Watcher {
    pub(super) fn definitions_changed(&mut self, update: Update<Value>) {
        let name = |crd: &Value| text(crd, "/metadata/name").to_owned();
        match update {
            Update::Applied(crd) => self.put_definition(name(&crd), Some(crd)),
            Update::Removed(crd) => self.put_definition(name(&crd), None),
            Update::Listed(all) => {
                let known = self.apis.served.keys().cloned().chain([format!("synthesizers.{GROUP}")]);
                let mut changes: BTreeMap<_, _> = known.map(|name| (name, None)).collect();
                changes.extend(all.into_iter().map(|crd| (name(&crd), Some(crd))));
                changes.into_iter().for_each(|(name, crd)| self.put_definition(name, crd));
                self.apis.listed = true;
            }
        }
        // One may wait for a name that another has.
        let concerned =
            self.cache.synthesizers.iter().filter(|(_, one)| one.spec.api.is_some() || is_held(&one.metadata));
        concerned.for_each(|(name, _)| self.queue.add(Item::Api(name.clone())));
    }

    fn put_definition(&mut self, name: String, crd: Option<Value>) {
        if name == format!("synthesizers.{GROUP}") {
            self.apis.installed = crd.is_some_and(|crd| !terminating(&crd));
            return Vec::from_iter(self.apis.served.keys().cloned()).iter().for_each(|name| self.wake_instances(name));
        }
        let crd = crd.filter(|crd| !owner(crd).is_empty());
        let watch = crd.as_ref().filter(|crd| upkeep::is_established(crd)).map(|crd| InstanceWatch {
            crd: name.clone(),
            uid: text(crd, "/metadata/uid").into(),
            kind: upkeep::kind(crd),
        });
        let served = self.apis.served.entry(name.clone()).or_default();
        if served.watch != watch {
            let (old, new) = (served.watch.clone(), watch.clone());
            old.iter().for_each(|old| self.instances_changed(old, Ok(Update::Listed(Vec::new()))));
            self.effects.extend(old.map(|old| Effect::WatchInstances(old, false)));
            self.effects.extend(new.map(|new| Effect::WatchInstances(new, true)));
            self.apis.served.insert(name.clone(), Served { watch, ..Served::default() });
        }
        match crd {
            Some(crd) => self.apis.served.entry(name).or_default().crd = crd,
            None => _ = self.apis.served.remove(&name),
        }
    }

    pub(super) fn api_written(&mut self, item: &Item, result: Result<&mut Written, &WriteError>) {
        match (item, result) {
            (Item::Instance(crd, _), Ok(written)) => {
                written.instance.take().into_iter().for_each(|one| self.instance_written(crd, one))
            }
            (Item::Api(name), result) => {
                let Some(attempt) = self.apis.attempts.get_mut(name).filter(|attempt| attempt.outcome.is_none()) else {
                    return;
                };
                match result {
                    Ok(Written { definition: Some(crd), .. }) => {
                        let version = |crd: &Value| version_number(text(crd, "/metadata/resourceVersion"));
                        attempt.outcome = Some(Outcome::Stored(version(crd).to_string()));
                        if self
                            .apis
                            .served
                            .get(text(crd, "/metadata/name"))
                            .is_none_or(|known| version(&known.crd) < version(crd))
                        {
                            self.definitions_changed(Update::Applied(crd.take()));
                        }
                    }
                    Err(error) if error.lasting => {
                        let why = cause(
                            reasons::INVALID_API,
                            Severity::Stalled,
                            format!("cannot write its CRD: {}", error.message),
                        );
                        attempt.outcome = Some(Outcome::Refused(why, self.now.moment + RETRY));
                    }
                    _ => _ = self.apis.attempts.remove(name),
                }
                self.queue.add(item.clone());
            }
            _ => {}
        }
    }

    pub(super) fn api(&mut self, name: &String) {
        let concerned =
            |one: &&Rc<Synthesizer>| one.spec.api.is_some() || one.status.api.is_some() || is_held(&one.metadata);
        let Some(synthesizer) =
            self.cache.synthesizers.get(name).filter(concerned).cloned().filter(|_| self.apis.listed)
        else {
            return drop(self.apis.attempts.remove(name));
        };
        let Synthesizer { metadata, spec, .. } = &*synthesizer;
        let api = spec.api.as_ref().filter(|_| !meta::deleting(metadata));
        let own = Vec::from_iter(self.apis.served.values().filter(|served| owner(&served.crd) == name));
        let holding = match is_held(metadata) {
            true if !self.apis.installed => {
                let is_free = |served: &&Served| {
                    served.listed.is_some() && !served.instances.values().any(|one| is_held(&one.metadata))
                };
                (meta::deleting(metadata) && own.iter().all(is_free)).then_some(Holding::Release)
            }
            true => (api.is_none() && own.is_empty()).then_some(Holding::LetGo),
            false => (api.is_some() && self.apis.installed).then_some(Holding::Hold),
        };
        if let Some(holding) = holding {
            return self.write(
                Item::Api(name.clone()),
                Priority::Status,
                Write::HoldSynthesizer(metadata.clone().into(), holding),
            );
        }
        let standing = match spec.api.as_ref() {
            _ if !self.apis.installed && meta::deleting(metadata) => None,
            _ if !self.apis.installed => Some(Err(cause(
                reasons::INVALID_API,
                Severity::Stalled,
                "an API needs this release's CRDs, with their labels",
            ))),
            // One with a mistake may be meant to be any of those that it has.
            Some(api) if !meta::deleting(metadata) => match self.define(&synthesizer, api) {
                Some(Ok(pending)) => self.retire(name, &definition::name(api)).map(|retired| retired.map(|_| pending)),
                other => other,
            },
            _ => self.retire(name, ""),
        };
        standing.into_iter().for_each(|standing| self.report_api(&synthesizer, standing));
    }

    /// Sees to it that the CRD is as the API says. The answer is whether a default waits.
    fn define(&mut self, synthesizer: &Synthesizer, api: &Api) -> Standing {
        let (name, generation) = (Key::of(&synthesizer.metadata).name, meta::generation(&synthesizer.metadata));
        let stalled = |reason, why: String| Some(Err(cause(reason, Severity::Stalled, why)));
        let wanted = match definition::crd(api) {
            Ok(wanted) => wanted,
            Err(flaw) => return stalled(reasons::INVALID_API, flaw.message),
        };
        let same = |served: &&Served| {
            identity::defined_by(&served.crd) == (&*api.group, &*api.kind)
                || served.crd["metadata"]["name"] == wanted["metadata"]["name"]
        };
        let none = Served { listed: Some(Ok(())), ..Served::default() };
        let served = self.apis.served.values().find(same).unwrap_or(&none);
        let (live, first) = (&served.crd, owner(&served.crd));
        let is_abandoned = !self.cache.synthesizers.contains_key(first)
            && served.listed == Some(Ok(()))
            && served.instances.is_empty();
        if let Some(first) = self.had_it_first(synthesizer, &definition::name(api)).filter(|_| live.is_null()) {
            self.queue.after(RETRY, Item::Api(name));
            return stalled(
                reasons::NAME_TAKEN,
                format!("Synthesizer {first} has defined {} first", definition::name(api)),
            );
        }
        if first != name && !is_abandoned {
            return stalled(
                reasons::NAME_TAKEN,
                format!("Synthesizer {first} has defined {} first", text(live, "/metadata/name")),
            );
        }
        if live.is_object()
            && (&live["metadata"]["name"], identity::defined_by(live))
                != (&wanted["metadata"]["name"], identity::defined_by(&wanted))
        {
            let why = format!(
                "{} has the kind {}, and neither can change without the other",
                text(live, "/metadata/name"),
                identity::defined_by(live).1
            );
            return stalled(reasons::NAME_TAKEN, why);
        }
        if terminating(live) {
            return Some(Err(cause(
                reasons::DELETING,
                Severity::Waiting,
                "its CRD is being deleted, and will be created again",
            )));
        }
        match (&served.listed, live.is_object().then(|| upkeep::unserved(live)).flatten()) {
            (Some(Err(why)), _) => return unwatched(synthesizer, &definition::name(api), why),
            (None, _) if served.watch.is_some() => return None,
            (None, Some(why)) if why.severity == Severity::Waiting => return None,
            _ => {}
        }
        let instances = Vec::from_iter(served.instances.values().map(Rc::as_ref));
        let (write, pending) = match upkeep::plan(synthesizer, wanted, live, &instances) {
            Ok(plan) => (plan.write, plan.defaults_pending),
            Err(why) => return Some(Err(why)),
        };
        let done = Some(upkeep::unserved(live).map_or(Ok(pending), Err));
        let Some(write) = write else { return done };
        let earlier =
            self.apis.attempts.get(&name).filter(|one| one.generation == generation && one.wanted == write["spec"]);
        let refusal = match earlier.and_then(|attempt| attempt.outcome.as_ref()) {
            // The server has spelled it in its own way.
            Some(Outcome::Stored(version)) if live["metadata"]["resourceVersion"] == **version => return done,
            Some(Outcome::Refused(why, again)) => Some((why.clone(), *again)),
            _ => None,
        };
        let (item, wanted) = (Item::Api(name.clone()), write["spec"].clone());
        if let Some((why, again)) = refusal.filter(|(_, again)| self.now.moment < *again) {
            self.queue.at(again, item);
            return Some(Err(why));
        }
        if self.try_write(item, Priority::Status, Write::Define(write)) {
            self.apis.attempts.insert(name, Attempt { wanted, generation, outcome: None });
        }
        None
    }

    /// The Synthesizer that has kept another from a CRD, and will make that again if it has been deleted.
    fn had_it_first(&self, second: &Synthesizer, crd: &str) -> Option<String> {
        let is_refused = |one: &Synthesizer| {
            one.status
                .api
                .as_ref()
                .and_then(|api| api.cause.as_ref())
                .is_some_and(|why| why.reason == reasons::NAME_TAKEN)
        };
        let claims = |one: &Synthesizer| one.spec.api.as_ref().is_some_and(|api| definition::name(api) == crd);
        let mut others =
            self.cache.synthesizers.iter().filter(|(_, one)| claims(one) && !meta::deleting(&one.metadata));
        let first = others.find(|(_, one)| one.status.api.is_some() && !is_refused(one));
        first.filter(|_| is_refused(second)).map(|(name, _)| name.clone())
    }

    /// Deletes a Synthesizer's CRDs, apart from the one to `keep`, each when its last instance has gone.
    fn retire(&mut self, name: &String, keep: &str) -> Standing {
        let is_retired = |(crd, served): &(&String, &Served)| *crd != keep && owner(&served.crd) == name;
        let Some((crd, served)) = self.apis.served.iter().find(is_retired) else { return Some(Ok(false)) };
        let watch = InstanceWatch {
            crd: crd.clone(),
            uid: text(&served.crd, "/metadata/uid").into(),
            kind: upkeep::kind(&served.crd),
        };
        match &served.listed {
            Some(Err(why)) => unwatched(self.cache.synthesizers.get(name)?, crd, why),
            _ if !served.instances.is_empty() => {
                let (number, names) = (
                    count(served.instances.len(), "instance"),
                    first_few(served.instances.keys().map(Key::to_string).collect()),
                );
                Some(Err(cause(
                    reasons::WAITING_FOR_INSTANCES,
                    Severity::Waiting,
                    format!("{crd} is served until its {number} are gone: {names}"),
                )))
            }
            _ if terminating(&served.crd) || served.listed.is_none() && served.watch.is_some() => None,
            _ => {
                self.write(Item::Api(name.clone()), Priority::Cleanup, Write::Undefine(watch));
                None
            }
        }
    }

    fn report_api(&mut self, Synthesizer { metadata, spec, status: old }: &Synthesizer, standing: Result<bool, Cause>) {
        let api = ApiStatus {
            observed_generation: meta::generation(metadata),
            name: spec.api.as_ref().map(definition::name).unwrap_or_default(),
            defaults_pending: standing == Ok(true),
            cause: standing.err(),
        };
        let mut status = old.clone();
        status.api = Some(api).filter(|api| spec.api.is_some() || api.cause.is_some());
        // Shards whose rights differ may be refused in different words.
        let refusal = |status: &SynthesizerStatus| {
            let api = status.api.as_ref()?;
            api.cause.as_ref().filter(|why| why.reason == reasons::INVALID_API).map(|_| api.observed_generation)
        };
        if status == *old || refusal(&status).is_some() && refusal(&status) == refusal(old) {
            return;
        }
        let stall =
            status.api.as_ref().and_then(|api| api.cause.clone()).filter(|why| why.severity == Severity::Stalled);
        let notice = stall.map(|why| Notice { reason: why.reason, message: why.message, warning: true });
        // If nothing is in the way any more, the conditions are the rollout's to set.
        status.conditions.retain(|_| old.api.as_ref().is_none_or(|api| api.cause.is_none()));
        rollout::show_api(&mut status, self.now.time);
        let patch = json!({"status": merge_diff(&json!(old), &json!(status))});
        self.write(
            Item::Api(Key::of(metadata).name),
            Priority::Status,
            Write::Rollout(metadata.clone().into(), patch, notice),
        );
    }
}

/// How an API stands whose instances this watcher may not see. The word of a shard that may is not contradicted.
fn unwatched(Synthesizer { metadata, status, .. }: &Synthesizer, crd: &str, why: &str) -> Standing {
    let is_told = status.api.as_ref().is_some_and(|api| {
        api.observed_generation == meta::generation(metadata)
            && api.cause.as_ref().is_none_or(|why| why.reason != reasons::RECONCILING)
    });
    let why = format!("cannot watch the instances of {crd}: {why}");
    (!is_told).then(|| Err(cause(reasons::INVALID_API, Severity::Stalled, why)))
}

/// Whether a new revision waits, because its function may rely on a schema that is not served.
pub fn holds_revision(Synthesizer { metadata, spec, status }: &Synthesizer) -> bool {
    let is_served = |api: &ApiStatus| {
        api.observed_generation == meta::generation(metadata)
            && api.cause.as_ref().is_none_or(|why| why.severity != Severity::Stalled)
    };
    spec.api.is_some()
        && spec.rollout.is_some()
        && status.rollout.is_some()
        && !status.api.as_ref().is_some_and(is_served)
}
