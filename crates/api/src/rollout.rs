//! How a Synthesizer's changes are to reach its Compositions, and how far they have come.

use std::collections::BTreeMap;

use crate::kind::fields;
use crate::{IntOrString, SnapshotSet, Time};

const DURATION: &str = r"^(0|([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h)){1,4})$";

fields! {
    /// Takes each change through the Compositions in steps, and stops it if they fail.
    pub struct RolloutPolicy {
        /// A Composition is in the first step that matches it. Those that none matches go last.
        #[schemars(length(max = 32), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
        steps: Vec<Step>,
        /// A Composition that is not ready and healthy this long after its batch began has failed; 10m by default.
        #[schemars(pattern(DURATION))]
        progress_deadline: String,
        /// How many Compositions may fail, as a count or a percentage that is rounded down; none by default.
        #[schemars(extend("minimum" = 0, "pattern" = "^(100|[0-9]{1,2})%$"))]
        max_failures: Option<IntOrString>,
        /// What happens when more fail: `Pause`, the default, or `Rollback`.
        on_failure: OnFailure,
        /// How long a healthy batch is watched before the next begins; `--rollout-cooldown` by default.
        #[schemars(pattern(DURATION))]
        cooldown: String,
    }
}

/// What happens when more Compositions fail than a rollout allows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[non_exhaustive]
pub enum OnFailure {
    /// No more Compositions get the change.
    #[default]
    Pause,
    /// The Compositions that have the change go back to the stable revision.
    Rollback,
}

fields! {
    /// Some Compositions, which get a change after those of earlier steps.
    pub struct Step {
        /// Its name.
        #[schemars(length(min = 1, max = 63), pattern(r"^[A-Za-z0-9]([-_.A-Za-z0-9]*[A-Za-z0-9])?$"))]
        required name: String,
        /// The labels of its Compositions; by default it takes all that are left.
        selector: Selector,
        /// How long they all have to stay healthy before the next step begins.
        #[schemars(pattern(DURATION))]
        soak: String,
        /// Whether it waits for `rondo rollout approve` before it begins.
        approval: bool,
        /// Its largest batch; `--rollout-max-batch` by default.
        #[schemars(range(min = 1, max = 1_000_000))]
        max_batch: Option<i64>,
    }
}

fields! {
    /// A label selector. An object has to meet all of it.
    pub struct Selector {
        /// Labels that it must have.
        match_labels: BTreeMap<String, String>,
        /// Further requirements.
        #[schemars(length(max = 32))]
        match_expressions: Vec<Requirement>,
    }
}

fields! {
    /// What one label has to be.
    #[schemars(extend("x-kubernetes-validations" = [{
        "rule": "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
        "message": "In and NotIn need values, and Exists and DoesNotExist take none",
    }]))]
    pub struct Requirement {
        /// The label's key.
        #[schemars(length(min = 1))]
        required key: String,
        /// How its value is tested.
        #[schemars(extend("enum" = ["In", "NotIn", "Exists", "DoesNotExist"]))]
        required operator: String,
        /// The values, for `In` and `NotIn`.
        values: Vec<String>,
    }
}

fields! {
    /// The rollout under `spec.rollout`, which all shards follow.
    pub struct RolloutState {
        /// `Progressing`, `AwaitingApproval`, `Paused`, `RollingBack`, `RolledBack` or `Complete`.
        phase: String,
        /// What it waits for, or how it ended.
        message: String,
        /// The id that the approve, resume and undo annotations have to name. It changes after a resume, an undo or an edit of the steps.
        id: String,
        /// Counts the rollouts. A new revision begins one, and so does a change of a deferred input.
        number: i64,
        /// The revision that is being rolled out.
        revision: i64,
        /// The revision of the Compositions whose turn has not come, and of new ones.
        stable_revision: i64,
        /// The revision that was rolled back.
        rejected_revision: i64,
        /// Why that revision was rolled back.
        rejection: String,
        /// Why the rollout has paused by itself.
        failure: String,
        /// How each step stands. The last is that of the Compositions that no selector matches.
        steps: Vec<StepStatus>,
        /// The first few Compositions that have failed or are waited for.
        blockers: Vec<Blocker>,
        /// The steps that have been approved.
        approved: Vec<String>,
        /// How far it has come.
        position: Position,
        /// When it began, was last resumed, or began to roll back.
        since: Option<Time>,
        /// The number of the last rollout that ended.
        ended: i64,
        /// The number of the last rollout that completed.
        completed: i64,
        /// Whether Compositions still have the differing revisions that they had when `spec.rollout` was added.
        uneven: bool,
        /// The snapshots of deferred inputs that are being rolled out. Of each input, the latest of them counts.
        snapshots: SnapshotSet,
        /// The snapshots for the Compositions whose turn has not come, and for new ones.
        stable_snapshots: SnapshotSet,
        /// The snapshots that were rolled back.
        rejected_snapshots: SnapshotSet,
        /// Those of them that went back together with the rejected revision. The next revision brings them again.
        rejected_with_revision: SnapshotSet,
        /// The first few inputs that it changes, or that its rollback takes back.
        changed_inputs: Vec<String>,
        /// The number of the latest snapshot among those changes.
        newest_snapshot: i64,
        /// Whether it changes an input that several Compositions read.
        changes_shared_input: bool,
        /// What was stable before, the oldest first. An undo returns to the last of these.
        earlier: Vec<StableVersion>,
        /// The revisions whose rollout has failed or was undone.
        failed_revisions: Vec<i64>,
    }
}

fields! {
    /// A revision together with the deferred inputs that it has run with.
    pub struct StableVersion {
        /// The revision.
        revision: i64,
        /// The snapshots of the inputs.
        snapshots: SnapshotSet,
    }
}

fields! {
    /// How far a rollout has come.
    pub struct Position {
        /// A digest of the steps' names and selectors.
        layout: String,
        /// Whether the preflight has passed.
        preflighted: bool,
        /// The index of the present step.
        step: i64,
        /// The rank of the last Composition of that step whose turn has come.
        admitted: String,
        /// The rank after which the last batch began.
        batch_after: String,
        /// The rank of a ready Composition that has joined the last batch, because the others could prove nothing.
        witness: String,
        /// The size that the last batch was allowed.
        batch: i64,
        /// Since when the rollout has had no Composition to wait for.
        settled: Option<Time>,
        /// How many steps are past their soak.
        soaked: i64,
        /// Whether the step has paused, or was then resumed, with no Composition healthy.
        unproven: bool,
    }
}

fields! {
    /// How one step of a rollout stands.
    pub struct StepStatus {
        /// Its name.
        name: String,
        /// `Pending`, `Progressing`, `Soaking`, `Complete`, or `Skipped` if it has no Composition to update.
        phase: String,
        /// How many of its Compositions the rollout concerns.
        total: i64,
        /// How many of those have had their turn.
        updated: i64,
        /// How many have proved healthy.
        healthy: i64,
        /// How many have failed.
        failed: i64,
    }
}

fields! {
    /// A Composition that is in the way of a rollout.
    pub struct Blocker {
        /// Its namespace and name.
        composition: String,
        /// What is wrong with it, or what it waits for.
        message: String,
        /// Whether it has failed.
        failed: bool,
    }
}

fields! {
    /// What came of rendering a revision for the Compositions of one shard, with nothing stored.
    pub struct Preflight {
        /// The number of the rollout.
        number: i64,
        /// The shard's `--composition-namespace`.
        namespace: String,
        /// The shard's `--composition-label-selector`.
        selector: String,
        /// How many Compositions failed. Counting stops soon after there are too many.
        failed: i64,
        /// The first few Compositions that failed.
        failures: Vec<Blocker>,
        /// The deletions of data that the revision would bring, and that have to be approved first.
        deletions: Vec<crate::HeldDeletion>,
        /// How many deletions the status has no room for. Their Compositions ask about them in their turn.
        unlisted: i64,
    }
}

fields! {
    /// A Composition's turn in a rollout.
    pub struct Turn {
        /// The Synthesizer's name.
        synthesizer: String,
        /// The number of the rollout.
        number: i64,
        /// The revision that it got; absent if it got only a deferred input.
        revision: i64,
        /// When the turn came.
        began: Option<Time>,
        /// Whether its failure counts: it was healthy before, or an earlier rollout had broken it.
        counts: bool,
    }
}

fields! {
    /// The health of a Composition's live objects, which is followed while a rollout depends on it.
    pub struct Health {
        /// Under `--resource-filter`, the part that this is about.
        part: String,
        /// The request of the rollout that this answers.
        check: String,
        /// Whether all objects are applied, ready and healthy.
        healthy: bool,
        /// When `healthy` last changed.
        since: Option<Time>,
        /// What is wrong.
        message: String,
        /// Since when the fault has been a permanent one.
        failed: Option<Time>,
        /// Whether it has been healthy since its turn.
        proved: bool,
        /// When an object last became unhealthy although nobody had changed it.
        relapsed: Option<Time>,
        /// What was wrong at the last relapse.
        relapse: String,
        /// A digest of the objects' UIDs and generations.
        generations: String,
    }
}

/// The phases of a rollout.
pub mod phases {
    /// It is under way, or waits for something that needs nobody.
    pub const PROGRESSING: &str = "Progressing";
    /// Its next step, or the deletions that its preflight has found, wait for an approval.
    pub const AWAITING_APPROVAL: &str = "AwaitingApproval";
    /// Somebody has paused it, or it has failed.
    pub const PAUSED: &str = "Paused";
    /// Compositions are going back to the stable revision.
    pub const ROLLING_BACK: &str = "RollingBack";
    /// The Compositions are back at the stable revision, and the newest revision is not in use.
    pub const ROLLED_BACK: &str = "RolledBack";
    /// Only as the phase of a Synthesizer: its API cannot be served, or the API server refuses a write for it.
    pub const STALLED: &str = "Stalled";
    /// It has reached all Compositions.
    pub const COMPLETE: &str = "Complete";
}
