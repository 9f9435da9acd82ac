//! What a Synthesizer's status says about its API.

use rondo_api::{ApiStatus, Cause, Severity, Synthesizer, SynthesizerStatus, reasons};
use rondo_objects::compare::merge_diff;
use rondo_objects::identity::Key;
use rondo_objects::meta;
use rondo_objects::words::cause;
use rondo_typed::definition;
use serde_json::json;

use crate::rollout::{self, History, Notice};
use crate::watcher::context::Context;
use crate::watcher::effect::Write;
use crate::watcher::event::WatchDenied;
use crate::watcher::queue::{Item, Priority};

/// How a Synthesizer's API stands.
pub enum ApiState {
    /// A write or a list is under way, or another shard knows better. The status stays as it is.
    Undecided,
    /// Nothing is in the way. A changed default may still wait for the rollout.
    Settled {
        defaults_pending: bool,
    },
    Blocked(Cause),
}

impl ApiState {
    pub fn invalid(why: impl Into<String>) -> Self {
        Self::Blocked(cause(reasons::INVALID_API, Severity::Stalled, why.into()))
    }

    /// The state of an API whose instances this watcher may not see. It does not contradict a shard that may.
    pub fn unwatchable(synthesizer: &Synthesizer, crd: &str, denial: &WatchDenied) -> Self {
        let is_reported = synthesizer.status.api.as_ref().is_some_and(|api| {
            api.observed_generation == meta::generation(&synthesizer.metadata)
                && api.cause.as_ref().is_none_or(|cause| cause.reason != reasons::RECONCILING)
        });
        if is_reported {
            return Self::Undecided;
        }
        Self::invalid(format!("cannot watch the instances of {crd}: {denial}"))
    }
}

/// Writes `status.api`, and the conditions that follow from it, if they have changed.
pub fn write_status(cx: &mut Context, synthesizer: &Synthesizer, state: ApiState) {
    let Synthesizer { metadata, spec, status: old } = synthesizer;
    let mut api = ApiStatus {
        observed_generation: meta::generation(metadata),
        name: spec.api.as_ref().map(definition::name).unwrap_or_default(),
        defaults_pending: false,
        cause: None,
    };
    match state {
        ApiState::Undecided => return,
        ApiState::Settled { defaults_pending } => api.defaults_pending = defaults_pending,
        ApiState::Blocked(cause) => api.cause = Some(cause),
    }

    let mut new = old.clone();
    new.api = (spec.api.is_some() || api.cause.is_some()).then_some(api);
    // Shards whose rights differ may be refused in different words, and must not keep overwriting each other.
    let repeats_refusal = invalid_generation(&new).is_some() && invalid_generation(&new) == invalid_generation(old);
    if new == *old || repeats_refusal {
        return;
    }

    // The conditions showed the old cause. If there is no new one, the rollout sets them afresh.
    if api_cause(old).is_some() {
        new.conditions.clear();
    }
    rollout::show_obstacle(&mut new, cx.now.time);

    let stall = api_cause(&new).filter(|cause| cause.severity == Severity::Stalled).cloned();
    let notice = stall.map(|stall| Notice { reason: stall.reason, message: stall.message, warning: true });
    let patch = json!({"status": merge_diff(&json!(old), &json!(new))});
    let write = Write::Rollout(metadata.clone().into(), patch, notice);
    cx.write(Item::Api(Key::of(metadata).name), Priority::Status, write);
}

fn api_cause(status: &SynthesizerStatus) -> Option<&Cause> {
    status.api.as_ref()?.cause.as_ref()
}

/// The generation whose API a status calls invalid, if it calls any so.
fn invalid_generation(status: &SynthesizerStatus) -> Option<i64> {
    let api = status.api.as_ref()?;
    (api.cause.as_ref()?.reason == reasons::INVALID_API).then_some(api.observed_generation)
}

/// The status of the API as it is now, once Rondo has looked at that.
fn present_status(synthesizer: &Synthesizer) -> Option<&ApiStatus> {
    synthesizer.status.api.as_ref().filter(|api| api.observed_generation == meta::generation(&synthesizer.metadata))
}

/// Whether the present `spec.api` will not be served until somebody acts.
pub fn has_refused_api(synthesizer: &Synthesizer) -> bool {
    let cause = present_status(synthesizer).and_then(|api| api.cause.as_ref());
    cause.is_some_and(|cause| cause.severity == Severity::Stalled)
}

/// Whether a new revision has to wait, because its function may rely on a schema that is not served.
pub fn holds_back_revision(synthesizer: &Synthesizer, history: &History) -> bool {
    let is_served = present_status(synthesizer).is_some() && !has_refused_api(synthesizer);
    synthesizer.spec.api.is_some() && !is_served && rollout::has_a_state(synthesizer, history)
}
