//! What one Composition is made from and what it has made, each part with how it stands.

use rondo_api::messages::ObjectRef;
use rondo_api::{
    API_VERSION, Composition, InputRevision, Ref, Severity, Synthesis, Synthesizer, keys, phases, reasons,
};
use rondo_functions::chart::UPGRADE_NOTE;
use rondo_objects::identity::{self, Key};
use rondo_objects::meta;
use rondo_objects::words::count;
use rondo_reconcile::order;
use rondo_schedule::owed;
use rondo_schedule::rollout::{History, Role, Rollout, Source, step_name, step_of};
use rondo_slices::entry::Entry;
use rondo_status::{dependencies, inputs, lifecycle};
use rondo_typed::member;
use serde::Serialize;
use serde_json::{Map, Value};

use super::{Row, manifest};
use crate::rollout;

/// How a part stands by Rondo's own record.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// It has become ready.
    Ready,
    /// It is next, and something has to happen first.
    Waiting,
    /// Its turn has not come, or it plays no part.
    Idle,
    /// Something is wrong with it.
    Failed,
}

/// How an object is at this moment. Readiness lasts once it is reached, and this does not.
#[derive(Clone, PartialEq, Serialize)]
#[serde(rename_all = "lowercase", tag = "state", content = "message")]
pub enum Health {
    /// It passes its checks, and the rules of kstatus.
    Healthy,
    /// It does not, for this reason.
    Unhealthy(String),
    /// It cannot be read.
    Unknown,
}

/// The Synthesizer, an input, a dependency or an object.
#[derive(Serialize)]
pub struct Part {
    /// The ref, if it is an input.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub key: String,
    /// What it is.
    #[serde(flatten)]
    pub object: ObjectRef,
    /// How it stands.
    pub state: State,
    /// What it waits for, or what is wrong.
    pub message: String,
    /// Its health, if it is an applied object that has any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub health: Option<Health>,
    /// What somebody else has done to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drift: Option<String>,
    /// For an object, what its manifest is found by.
    #[serde(skip)]
    pub id: String,
    /// Whether it is an object that is no longer wanted.
    #[serde(skip)]
    pub unwanted: bool,
}

impl Part {
    /// Why it is unhealthy, if it was ready and is no longer well.
    pub fn relapse(&self) -> Option<&str> {
        match &self.health {
            Some(Health::Unhealthy(why)) if self.state == State::Ready => Some(why),
            _ => None,
        }
    }
}

/// A readiness group.
#[derive(Serialize)]
pub struct Group {
    /// Its number.
    pub group: i64,
    /// Its objects, in the order of applying.
    pub objects: Vec<Part>,
}

/// One Composition with all of its parts.
#[derive(Serialize)]
pub struct Detail {
    /// It as a whole.
    #[serde(flatten)]
    pub row: Row,
    /// The instance that it stands for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instance: Option<ObjectRef>,
    /// The Synthesizer.
    pub source: Part,
    /// Its inputs.
    pub inputs: Vec<Part>,
    /// The Compositions that it depends on.
    pub dependencies: Vec<Part>,
    /// Its objects.
    pub groups: Vec<Group>,
    /// The function's warnings, and what could not be read.
    pub warnings: Vec<String>,
    /// What the function has said that is neither a warning nor an error.
    pub results: Vec<String>,
    /// What `spec.outputs` yields.
    pub outputs: Map<String, Value>,
    /// What the outputs that have no value yet await.
    #[serde(rename = "awaitedOutputs")]
    pub awaited_outputs: Vec<String>,
    /// Whether all of its slices could be read.
    #[serde(skip)]
    pub complete: bool,
}

fn part(object: ObjectRef, (state, message): (State, &str)) -> Part {
    let (key, health, drift, id, unwanted) = Default::default();
    Part { key, object, state, message: message.into(), health, drift, id, unwanted }
}

impl Detail {
    /// The objects of all groups.
    pub fn objects(&self) -> impl Iterator<Item = &Part> {
        self.groups.iter().flat_map(|group| &group.objects)
    }

    /// What is wrong with the live objects that the status does not show, such as `1 object is unhealthy`.
    pub fn live_trouble(&self) -> Option<String> {
        let say = |number: usize, one: &str, many: &str| {
            (number > 0).then(|| format!("{} {}", count(number, "object"), if number == 1 { one } else { many }))
        };
        let unhealthy = say(self.objects().filter_map(Part::relapse).count(), "is unhealthy", "are unhealthy");
        let drifted = say(self.objects().filter(|part| part.drift.is_some()).count(), "has drifted", "have drifted");
        unhealthy.into_iter().chain(drifted).reduce(|first, second| format!("{first}, and {second}"))
    }

    /// `synthesizer` is the one that the Composition picks, or why none could be had.
    pub(super) fn new(
        composition: &Composition,
        synthesizer: Result<&Synthesizer, String>,
        history: &History,
        entries: &[Entry],
    ) -> Self {
        let made_from = synthesizer
            .as_ref()
            .ok()
            .map(|synthesizer| Source::of(composition, &Synthesizer::clone(synthesizer).into(), history));
        let refs = made_from.iter().flat_map(|source| &source.synthesizer.spec.refs);
        let results = |wanted: fn(&str) -> bool| {
            let all = lifecycle::newest(composition).into_iter().flat_map(|synthesis| &synthesis.results);
            all.filter(move |one| wanted(&one.severity) && one.message != UPGRADE_NOTE).map(|one| one.message.clone())
        };
        let idle =
            made_from.iter().flat_map(|source| inputs::idle_bindings(composition, &source.synthesizer.spec.refs));
        Self {
            row: Row::of(composition),
            instance: member::object(composition),
            inputs: refs.map(|reference| input(composition, reference)).collect(),
            source: source(composition, &synthesizer, history),
            dependencies: dependencies::of(composition).map(|key| dependency(composition, &key)).collect(),
            groups: groups(entries, meta::deleting(&composition.metadata)),
            warnings: results(|severity| severity == "warning").chain(idle).collect(),
            results: results(|severity| !["warning", "error"].contains(&severity)).collect(),
            outputs: composition.status.outputs.clone(),
            awaited_outputs: composition.status.lookups.awaited_outputs.clone(),
            complete: true,
        }
    }
}

fn source(composition: &Composition, synthesizer: &Result<&Synthesizer, String>, history: &History) -> Part {
    let (status, kind) = (&composition.status, identity::kind(API_VERSION, "Synthesizer"));
    let synthesizer = match synthesizer {
        Ok(synthesizer) => synthesizer,
        Err(why) => {
            let missing = status.simplified.status == reasons::MISSING_SYNTHESIZER;
            let object = identity::object(&kind, &Key::new("", &composition.spec.synthesizer.name));
            return part(object, (if missing { State::Failed } else { State::Idle }, why));
        }
    };
    let (phase, waits) = rollout::standing(synthesizer);
    let revision = status.current_synthesis.as_ref().map_or(0, |current| current.revision);
    let has = if revision > 0 { format!("revision {revision}") } else { String::new() };
    let say = |text: String| if has.is_empty() { text } else { format!("{has}; {text}") };
    let rollout = Rollout::of(synthesizer, history);
    let standing = match (&status.in_flight_synthesis, &status.current_synthesis, rollout) {
        _ if let Some(hold) = status.hold.as_ref().filter(|hold| hold.reason == reasons::MISSING_REVISION) => {
            (State::Failed, hold.message.clone())
        }
        (Some(Synthesis { blocked: Some(cause), .. }), ..) => {
            (if cause.severity == Severity::Waiting { State::Waiting } else { State::Failed }, cause.message.clone())
        }
        (Some(failed), ..) if failed.canceled.is_some() => {
            (State::Failed, "its last run failed, and is tried again".into())
        }
        (Some(_), ..) => (State::Waiting, "it is queued or running".into()),
        (None, None, _) => (State::Idle, "it has not run yet".into()),
        _ if composition.spec.synthesizer.revision.is_some() => (State::Ready, format!("pinned to {has}")),
        (.., Some(rollout)) if matches!(rollout.role(composition), Role::Pending | Role::Suspended) => {
            let step = step_name(rollout.policy, step_of(rollout.policy, &composition.metadata));
            (State::Waiting, say(format!("it awaits its turn in step {step}, and the rollout is {phase}: {waits}")))
        }
        (.., Some(_)) if phase != phases::COMPLETE => (State::Ready, say(format!("the rollout is {phase}: {waits}"))),
        (.., Some(_)) => (State::Ready, has.clone()),
        (None, Some(current), _) if owed::up_to_date(current, synthesizer) => (State::Ready, has.clone()),
        _ if meta::annotation(&composition.metadata, keys::IGNORE_SIDE_EFFECTS) == Some("true") => {
            (State::Idle, say("it has changed, but this Composition ignores side effects".into()))
        }
        _ => (
            State::Waiting,
            say(format!(
                "it has changed, and the rollout has not reached this Composition: {waits}. Without spec.rollout, any synthesis brings the change"
            )),
        ),
    };
    let standing = (standing.0, standing.1.as_str());
    part(identity::object(&kind, &Key::of(&synthesizer.metadata)), standing)
}

fn input(composition: &Composition, reference: &Ref) -> Part {
    let (status, bound) = (&composition.status, inputs::bound(reference, composition));
    let find = |all: &[InputRevision]| all.iter().find(|input| input.key == reference.key).cloned();
    let (seen, read) =
        (find(&status.input_revisions), status.current_synthesis.as_ref().map(|one| find(&one.input_revisions)));
    let lacking = if reference.optional { State::Idle } else { State::Failed };
    let standing = match (&bound, &seen, read) {
        (None, ..) => (lacking, "nothing is bound to it"),
        _ if status.simplified.status.is_empty() => (State::Idle, ""),
        (_, None, _) if reference.optional => (lacking, "it is optional, and absent"),
        (_, None, _) => (lacking, "it does not exist, or cannot be read"),
        (_, _, Some(read)) if inputs::advanced(read.as_ref(), seen.as_ref()) => {
            (State::Waiting, "it has changed since the current synthesis")
        }
        _ if reference.resource.selector.is_some() => (State::Ready, "all that match its selector"),
        _ => (State::Ready, ""),
    };
    let object = identity::object(&inputs::kind(reference), &bound.unwrap_or_default());
    Part { key: reference.key.clone(), ..part(object, standing) }
}

fn dependency(composition: &Composition, key: &Key) -> Part {
    let status = composition.status.dependency_status.as_ref();
    let mut blockers = status.into_iter().flat_map(|status| &status.blocked_by);
    let standing = match blockers.find(|one| Key::new(&one.namespace, &one.name) == *key) {
        _ if status.is_some_and(|one| one.reason == reasons::CIRCULAR_DEPENDENCY) => (State::Idle, ""),
        Some(blocker) if blocker.reason == "DependencyNotFound" => (State::Failed, "it does not exist"),
        Some(_) => (State::Waiting, "it is not ready"),
        None if composition.status.current_synthesis.is_none() => (State::Idle, ""),
        None => (State::Ready, ""),
    };
    part(identity::object(&identity::kind(API_VERSION, "Composition"), key), standing)
}

fn groups(entries: &[Entry], deleting: bool) -> Vec<Group> {
    let (mut groups, mut blocking) = (Vec::new(), None);
    for wave in order::waves(entries) {
        let members = wave.steps.iter().flatten().chain(&wave.tombstones).map(|index| &entries[*index]);
        let members: Vec<_> = members.filter(|entry| !(entry.stored.deleted && entry.stored.state.deleted)).collect();
        let Some(group) = members.first().map(|entry| entry.rules.group.number) else { continue };
        let objects: Vec<_> = members.iter().map(|entry| object(entry, deleting, blocking)).collect();
        let holds = |(entry, part): (&&Entry, &Part)| {
            !entry.stored.deleted && part.state != State::Ready && !order::lets_pass(entry)
        };
        blocking = blocking.or(members.iter().zip(&objects).any(holds).then_some(group));
        groups.push(Group { group, objects });
    }
    groups
}

/// `blocking` is the first earlier group that is not ready.
fn object(Entry { stored, rules }: &Entry, deleting: bool, blocking: Option<i64>) -> Part {
    let state = &stored.state;
    let turn = blocking.map_or("it has not been applied yet".into(), |group| format!("it waits for group {group}"));
    let standing = match (state.reconciliation_error.as_str(), state.waiting.as_str()) {
        ("", "") if deleting && state.deleted => (State::Ready, "Rondo is done with it"),
        ("", "") if deleting => (State::Idle, "it is to be deleted"),
        ("", "") if stored.deleted && rules.group.explicit => (State::Idle, "it is to be pruned"),
        ("", "") if stored.deleted => (State::Idle, "it is to be pruned when all wanted objects are applied"),
        ("", "") if state.deleted => (State::Ready, "its reconciliation is disabled"),
        ("", "") if stored.patch && state.ready.is_some() => (State::Ready, "it is patched"),
        // An error of an object that fails open holds nothing up.
        (said, "") | ("", said) if state.reconciled && state.ready.is_some() => (State::Ready, said),
        ("", "") => (State::Idle, turn.as_str()),
        ("", why) if state.live.as_ref().is_some_and(|live| live.failed) => (State::Failed, why),
        ("", why) => (State::Waiting, why),
        (error, _) => (State::Failed, error),
    };
    Part { id: manifest::id(stored), unwanted: stored.deleted, ..part(stored.object.clone(), standing) }
}
