//! Follows what a Composition's synthesis reads: the inputs that its Synthesizer declares, and the objects that its
//! function looked up.
//!
//! Both are found through the same watches and kept in one subscription, so a change to either queues the Composition.
//! They differ in what comes of that. A changed input triggers a synthesis, and a changed lookup only a refresh.

use std::time::Duration;

use rondo_api::{Composition, GROUP, InputRevision, LookedUp, Ref, Synthesizer, keys};
use rondo_objects::identity::{self, Key, digest, is_kind, version_number};
use rondo_objects::selector;
use rondo_status::inputs::{self, Lack};
use rondo_status::lifecycle;

use crate::rollout::{InputHistory, KeptInput, Rollout};
use crate::watcher::context::Context;
use crate::watcher::credentials;
use crate::watcher::queue::Item;
use crate::watcher::refusals::WriteKind;
use crate::watcher::rollouts::UnkeptVersion;
use crate::watcher::watch_id::{Scope, WatchId};
use crate::watcher::watches::{Interests, ObjectView, Purpose, WatchHealth};

/// The least time between refreshes that stand in for a watch which Rondo is denied.
const SHORTEST_POLL: Duration = Duration::from_secs(1);

/// What the watches show of a Composition's inputs.
#[derive(Default)]
pub struct ObservedInputs {
    pub found: Vec<InputRevision>,
    /// A sentence for each input that holds the synthesis up.
    pub missing: Vec<String>,
    /// The keys of the inputs whose version has gone back, as after a restore.
    pub rewound: Vec<String>,
}

/// What a watch shows of one input.
enum InputState {
    /// The watch has yet to list.
    Unknown,
    Found(InputRevision),
    /// The input has an older version than the one that was read.
    Rewound(InputRevision),
    /// The input is optional, and there is none.
    Absent,
    /// The input holds the synthesis up, for this reason.
    Missing(String),
}

impl InputState {
    fn lacking(reference: &Ref, lack: Lack) -> Self {
        if reference.optional { Self::Absent } else { Self::Missing(lack.explain(reference)) }
    }
}

/// The objects that one look at a Composition has found it to read.
#[derive(Default)]
pub struct Reads {
    interests: Interests,
    /// Whether the look could not tell all that is read.
    is_partial: bool,
    /// The versions of deferred inputs that have no snapshot yet.
    pub unkept: Vec<UnkeptVersion>,
}

impl Reads {
    /// Keeps following what earlier looks found, because this look cannot tell all that is read.
    pub fn keep_earlier(&mut self) {
        self.is_partial = true;
    }

    /// Follows these reads from now on, instead of the Composition's earlier ones.
    pub fn subscribe(mut self, cx: &mut Context, key: &Key) {
        if self.is_partial {
            cx.watches.add_subscribed(&mut self.interests, key, Purpose::Reads);
        }
        cx.subscribe(key, Purpose::Reads, self.interests);
    }

    fn follow<'a>(&mut self, cx: &'a Context, watch: &WatchId, object: &Key) -> ObjectView<'a> {
        cx.watches.follow_or_narrow(&mut self.interests, watch, object)
    }

    /// Follows the inputs, and returns them as the watches show them; `None` until all of those watches have listed.
    /// Under a `rollout`, the snapshots stand in for the deferred inputs.
    pub fn inputs(
        &mut self,
        cx: &Context,
        key: &Key,
        composition: &Composition,
        synthesizer: &Synthesizer,
        rollout: Option<Rollout>,
    ) -> Option<ObservedInputs> {
        let mut inputs = ObservedInputs::default();
        let mut all_known = true;
        for reference in &synthesizer.spec.refs {
            let keeper = if reference.defer { rollout } else { None };
            match self.input(cx, key, composition, reference, keeper) {
                // The other inputs are still followed, so that their watches start too.
                InputState::Unknown => all_known = false,
                InputState::Found(revision) => inputs.found.push(revision),
                InputState::Rewound(revision) => {
                    inputs.rewound.push(reference.key.clone());
                    inputs.found.push(revision);
                }
                InputState::Absent => {}
                InputState::Missing(why) => inputs.missing.push(why),
            }
        }
        all_known.then_some(inputs)
    }

    fn input(
        &mut self,
        cx: &Context,
        key: &Key,
        composition: &Composition,
        reference: &Ref,
        keeper: Option<Rollout>,
    ) -> InputState {
        let Some(bound) = inputs::bound(reference, composition) else {
            return InputState::lacking(reference, Lack::Unbound);
        };
        let kind = inputs::kind(reference);
        let scope = match reference.resource.selector.as_ref().map(selector::to_query) {
            Some(Ok(selector)) => Scope::Selected(bound.namespace.clone(), selector),
            Some(Err(why)) => {
                return InputState::Missing(format!("the selector of input {:?} is invalid: {why}", reference.key));
            }
            // A Composition's metadata does not show whether its outputs have changed, and this scope reads it whole.
            None if is_kind(&kind, GROUP, "Composition") => Scope::Selected(String::new(), String::new()),
            None => Scope::All,
        };

        let view = self.follow(cx, &WatchId::home(&kind, scope), &bound);
        let object = if bound.name.is_empty() { bound } else { view.key.clone() };
        let is_current = !view.is_broken;
        let is_deleted = view.health == WatchHealth::Live && view.observed.is_none() && view.list.is_none();
        let live = match &view.health {
            WatchHealth::Starting => InputState::Unknown,
            WatchHealth::Unserved => InputState::lacking(reference, Lack::Unserved),
            // Not even an optional input is taken for absent only because it cannot be seen.
            WatchHealth::Denied(why) | WatchHealth::Failing(why) => {
                InputState::Missing(format!("input {:?} cannot be watched: {why}", reference.key))
            }
            WatchHealth::Live => input_in_live_watch(cx, key, composition, reference, view),
        };

        let Some(rollout) = keeper else { return live };
        let version = match &live {
            // The commit that brings a revision may delete an input that only the revision before it reads.
            InputState::Missing(_) if is_deleted && rollout.outlasts_input(composition, reference) => {
                return kept_input(cx, &rollout, composition, reference);
            }
            InputState::Unknown | InputState::Missing(_) => return live,
            InputState::Found(revision) | InputState::Rewound(revision) => revision.resource_version.as_str(),
            InputState::Absent => "",
        };
        let input = inputs::source(reference, object);
        let latest = rollout.history.snapshots.of_input(&input).and_then(InputHistory::latest);
        if is_current && latest.is_none_or(|latest| latest.seen_version() != version) {
            self.unkept.push(UnkeptVersion { key: reference.key.clone(), input, version: version.into() });
        }
        kept_input(cx, &rollout, composition, reference)
    }

    /// Follows the lookups of the last synthesis. If the watches show any of them changed, returns a digest of what
    /// was recorded and what is seen, which stays the same until either changes again.
    pub fn changed_lookups(&mut self, cx: &mut Context, key: &Key, composition: &Composition) -> Option<String> {
        let lookups = &composition.status.lookups;
        if lookups.objects.is_empty() {
            return None;
        }

        let access = credentials::access(cx, key, composition);
        let mut differences = Vec::new();
        let mut must_poll = false;
        for LookedUp { object, version: recorded, generated, .. } in &lookups.objects {
            let watch = match &access {
                _ if *generated => WatchId::home(&object.kind, Scope::Selected(String::new(), keys::GENERATED.into())),
                Some(access) => WatchId::new(access, &object.kind, Scope::All),
                None => {
                    self.keep_earlier();
                    return None;
                }
            };
            let view = self.follow(cx, &watch, &Key::new(&object.namespace, &object.name));
            must_poll |= view.is_denied();

            let seen = lookup_version(&view);
            if view.is_conclusive() && seen != *recorded {
                differences.push(format!("{} {recorded} {seen}", identity::describe(object)));
            }
        }

        if must_poll {
            // The number of the present period counts as a difference, so each period brings one refresh.
            let period = poll_period(cx, composition);
            differences.push((cx.now.moment.as_millis() / period.as_millis()).to_string());
            cx.queue.add_after(period, Item::Composition(key.clone()));
        }
        (!differences.is_empty()).then(|| digest(&[&lookups.digest, &differences.join("\n")], 16))
    }
}

/// A deferred input as the Composition's snapshot has it.
fn kept_input(cx: &Context, rollout: &Rollout, composition: &Composition, reference: &Ref) -> InputState {
    if let KeptInput::Snapshot(snapshot) = rollout.kept_input(composition, reference) {
        return match &snapshot.version {
            Some(version) => InputState::Found(InputRevision { key: reference.key.clone(), ..version.clone() }),
            None if reference.optional => InputState::Absent,
            None => InputState::Missing(format!("input {:?} has yet to be rolled out", reference.key)),
        };
    }
    let item = Item::History(Key::of(&rollout.synthesizer.metadata).name);
    match cx.refusals.get(&item, WriteKind::Snapshot) {
        Some(refusal) => InputState::Missing(format!("input {:?}: {}", reference.key, refusal.message)),
        None => InputState::Unknown,
    }
}

fn input_in_live_watch(
    cx: &Context,
    key: &Key,
    composition: &Composition,
    reference: &Ref,
    view: ObjectView,
) -> InputState {
    if cx.settings.confine_bindings
        && let Some(why) = inputs::trespass(reference, composition, &view.key)
    {
        return InputState::Missing(why);
    }

    let newest = lifecycle::newest(composition);
    let last_read = newest.and_then(|newest| newest.input_revisions.iter().find(|input| input.key == reference.key));
    // The last synthesis has seen more than a broken watch, which may show an absence or a list that is outdated.
    if view.is_broken && (reference.optional || (view.list.is_some() && last_read.is_some())) {
        return last_read.cloned().map_or(InputState::Absent, InputState::Found);
    }
    if let Some(list) = view.list {
        return InputState::Found(inputs::revision(&reference.key, &list.to_string(), |_| None));
    }
    let Some(observed) = view.observed else { return InputState::lacking(reference, Lack::Absent(view.key)) };

    // An older version usually means that the watch is behind. A list that began after the status was seen cannot be.
    let revision = InputRevision { key: reference.key.clone(), ..observed.revision.clone() };
    let listed_after_status = cx.cache.last_changed.get(key).is_some_and(|changed| *changed < view.listed_at);
    let is_older = last_read
        .is_some_and(|read| version_number(&revision.resource_version) < version_number(&read.resource_version));
    if listed_after_status && is_older { InputState::Rewound(revision) } else { InputState::Found(revision) }
}

/// The version of an object or a list in the form in which a lookup records it; empty for an absent object.
fn lookup_version(view: &ObjectView) -> String {
    match view.list {
        Some(list) if view.health == WatchHealth::Live => list.to_string(),
        _ => view.version().cloned().unwrap_or_default(),
    }
}

fn poll_period(cx: &Context, composition: &Composition) -> Duration {
    let is_ready = lifecycle::newest(composition).is_some_and(|newest| newest.ready.is_some());
    let period = if is_ready { cx.settings.intervals.default } else { cx.settings.poll_interval };
    period.max(SHORTEST_POLL)
}
