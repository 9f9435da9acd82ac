//! The status of a Composition.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use crate::kind::{any_mapping, fields};
use crate::messages::ObjectRef;
use crate::{Health, Time, Turn};

fields! {
    /// What Rondo has observed of a Composition and done for it.
    pub struct CompositionStatus {
        /// The rest of the status in a word and a sentence.
        simplified: Simplified,
        /// `Ready`, `Reconciling` and `Stalled`.
        #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
        conditions: Vec<Condition>,
        /// The generation that `simplified` and `conditions` describe.
        observed_generation: i64,
        /// The synthesis that is running, or that failed and awaits its retry.
        in_flight_synthesis: Option<Synthesis>,
        /// The synthesis whose objects are applied.
        current_synthesis: Option<Synthesis>,
        /// The synthesis before the current one.
        previous_synthesis: Option<Synthesis>,
        /// What became of the manifests of each slice of format 4, by its name: the list that other slices have in `status.resources`, as compressed JSON in base64.
        slice_states: BTreeMap<String, String>,
        /// The inputs as last seen. Under `spec.rollout`, a deferred input is as its snapshot has it.
        input_revisions: Vec<InputRevision>,
        /// The Compositions that this one waits for.
        dependency_status: Option<DependencyStatus>,
        /// Why no synthesis can start.
        hold: Option<Cause>,
        /// The deletions that wait for `rondo approve`.
        held_deletions: Vec<crate::HeldDeletion>,
        /// What has been decided for its deletions by an annotation of its Synthesizer, by their ids.
        #[schemars(extend("x-kubernetes-map-type" = "atomic"))]
        approvals: BTreeMap<String, crate::Decision>,
        /// Where objects have been applied.
        target: TargetStatus,
        /// Requests for a synthesis that came over the bus.
        requests: Requests,
        /// The Composition's last turn in a rollout under `spec.rollout`.
        turn: Option<Turn>,
        /// The Composition's health, as that rollout last asked for it.
        health: Vec<Health>,
        /// What the Synthesizer's `spec.outputs` yields.
        #[schemars(schema_with = "any_mapping")]
        outputs: Map<String, Value>,
        /// What the last run looked up.
        lookups: Lookups,
        /// The keys of the values that have been generated, each with the last text that asked to rotate it.
        generated: BTreeMap<String, String>,
    }
}

fields! {
    /// What a run looked up. When any of it changes, the function runs again.
    pub struct Lookups {
        /// The objects and lists.
        objects: Vec<LookedUp>,
        /// A keyed digest of the run's output. A later run with the same output is not recorded.
        digest: String,
        /// How many syntheses in a row were caused only by the output of the synthesis before.
        loops: i64,
        /// The expressions of `spec.outputs` that have no value yet.
        awaited_outputs: Vec<String>,
    }
}

fields! {
    /// An object that a run looked up or, with an empty name, a list.
    pub struct LookedUp {
        /// What was asked for.
        #[serde(flatten)]
        required object: ObjectRef,
        /// Its resourceVersion, or a digest of those of a list. Absent if it did not exist.
        version: String,
        /// A digest of its `rondo.dev/hash` mark, if it is the Composition's own.
        mark: String,
        /// For a list, a digest of the versions of the objects that are not the Composition's own.
        others: String,
        /// Whether it is the Secret of generated values, which is beside the Composition and not in the target.
        generated: bool,
    }
}

fields! {
    /// A status in a word and a sentence.
    pub struct Simplified {
        /// The state, such as `Ready`.
        status: String,
        /// What is wrong, if anything is.
        error: String,
    }
}

fields! {
    /// A standard Kubernetes condition.
    pub struct Condition {
        /// The condition's type, such as `Ready`.
        required r#type: String,
        /// `True` or `False`.
        required status: String,
        /// The cause in a word.
        reason: String,
        /// The cause in a sentence.
        message: String,
        /// The generation that it describes.
        observed_generation: i64,
        /// When `status` last changed.
        last_transition_time: Option<Time>,
    }
}

fields! {
    /// One run of the Synthesizer, and what became of its output.
    pub struct Synthesis {
        /// Identifies the run. Only the one that was dispatched last may commit.
        uuid: String,
        /// The generation of the Composition that it was made from.
        observed_composition_generation: i64,
        /// The generation of the Synthesizer that it was made from.
        observed_synthesizer_generation: i64,
        /// The UID of the Synthesizer.
        #[serde(rename = "synthesizerUID")]
        synthesizer_uid: String,
        /// The revision of the Synthesizer.
        revision: i64,
        /// Whether a pin or `spec.rollout` chose the revision.
        pinned: bool,
        /// The number of the last rollout in which the Composition had had its turn.
        turn: i64,
        /// Whether a change to a looked-up object caused the synthesis. A refresh keeps the revision of the one before.
        refresh: bool,
        /// The `rondo.dev/rotate` annotation that it answers.
        rotate: String,
        /// When it was dispatched.
        initialized: Option<Time>,
        /// When its pod was created.
        pod_creation: Option<Time>,
        /// When the function ended.
        synthesized: Option<Time>,
        /// When all of its objects had been applied.
        reconciled: Option<Time>,
        /// When all of its objects had become ready.
        ready: Option<Time>,
        /// When it failed.
        canceled: Option<Time>,
        /// Why it gave no output, if only a change can fix that. It is then not retried.
        blocked: Option<Cause>,
        /// Counts the tries, from 1.
        attempts: i64,
        /// Whether a rollout dispatched it.
        deferred: bool,
        /// Whether the Composition was ready when a rollout reached it, so that the rollout waits for it.
        was_ready: bool,
        /// The ids of the requests that it answers.
        #[serde(rename = "requestIDs")]
        request_ids: Vec<String>,
        /// The slices that hold its output.
        resource_slices: Vec<SliceRef>,
        /// Slices of earlier syntheses that hold the last applied manifest of an object whose update waits.
        retained_slices: Vec<SliceRef>,
        /// What the function reported.
        results: Vec<FunctionResult>,
        /// The inputs that it read.
        input_revisions: Vec<InputRevision>,
        /// Under `spec.rollout`, the number of the snapshot that it reads for each deferred input, by the ref's key.
        snapshots: BTreeMap<String, i64>,
        /// How the last attempt to apply its objects ended.
        progress: Option<Progress>,
        /// For a chart, the install or upgrade that it stands for.
        release: Option<Release>,
        /// Where its objects may lie, if `api` or `writes` bounds its Composition or a parent of that.
        reach: Option<Reach>,
    }
}

fields! {
    /// Where the objects of an instance may lie, besides its own namespace.
    pub struct Reach {
        /// What its Synthesizer lists, and those of its parents.
        writes: Vec<crate::WriteRule>,
        /// The Compositions that it is nested in, as `NAMESPACE/NAME`. It may write where they may.
        parents: Vec<String>,
        /// The Namespaces that were found to be its own.
        namespaces: Vec<String>,
    }
}

fields! {
    /// An install or upgrade of a chart. A synthesis that finds nothing changed has that of the one before.
    pub struct Release {
        /// Whether it is the install, and not an upgrade or the takeover of objects that were there.
        install: bool,
        /// Whether the release has been ready, or is a takeover and so has no hooks to run.
        done: bool,
        /// What the chart sees as `.Release.Revision`. It counts the changes, from 1.
        revision: i64,
        /// A sealed digest of the chart, values, patches and capabilities.
        digest: String,
        /// A sealed digest of what the chart looked up, besides its own objects.
        lookups: String,
    }
}

fields! {
    /// A ResourceSlice of the Composition's namespace.
    pub struct SliceRef {
        /// Its name.
        name: String,
    }
}

fields! {
    /// A message from a function.
    pub struct FunctionResult {
        /// The text.
        message: String,
        /// `error` fails the synthesis.
        severity: String,
        /// Free-form details.
        tags: BTreeMap<String, String>,
    }
}

fields! {
    /// The version of one input.
    pub struct InputRevision {
        /// The key of the ref.
        key: String,
        /// The object's UID.
        uid: String,
        /// The object's resourceVersion.
        resource_version: String,
        /// Its `eno.azure.io/revision` annotation.
        revision: Option<i64>,
        /// Its `eno.azure.io/synthesizer-generation` annotation.
        synthesizer_generation: Option<i64>,
        /// Its `eno.azure.io/composition-generation` annotation.
        composition_generation: Option<i64>,
        /// Its `eno.azure.io/ignore-side-effects` annotation.
        ignore_side_effects: Option<bool>,
    }
}

fields! {
    /// Whether other Compositions hold this one back.
    pub struct DependencyStatus {
        /// Whether the Composition is held back.
        blocked: bool,
        /// `WaitingOnDependencies`, `CircularDependency` or `WaitingOnDependents`.
        reason: String,
        /// The Compositions that hold it back.
        blocked_by: Vec<BlockedBy>,
    }
}

fields! {
    /// A Composition that holds another back.
    pub struct BlockedBy {
        /// Its name.
        name: String,
        /// Its namespace.
        namespace: String,
        /// `DependencyNotFound`, `DependencyNotReady` or `DependentNotDeleted`.
        reason: String,
    }
}

fields! {
    /// How the last attempt to apply a synthesis ended.
    pub struct Progress {
        /// A digest of the labels and annotations that the Composition had.
        context: String,
        /// What is in the way.
        cause: Option<Cause>,
        /// The objects that have been ready and are down, and why.
        outage: String,
        /// Whether some objects carry an owner reference to the Composition.
        owner_references: bool,
        /// Under `--resource-filter`, what is in the way of each part, by a digest of its filter.
        parts: BTreeMap<String, Cause>,
    }
}

fields! {
    /// Something that is in the way.
    pub struct Cause {
        /// The cause in a word.
        reason: String,
        /// The cause in a sentence.
        message: String,
        /// What it takes to go on.
        severity: Severity,
    }
}

/// What it takes to get past a cause.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    serde::Serialize,
    serde::Deserialize,
    schemars::JsonSchema,
)]
pub enum Severity {
    /// Nothing is wrong; something else has to happen first.
    #[default]
    Waiting,
    /// A transient fault, which may go away by itself.
    Retrying,
    /// A fault that somebody has to fix.
    Stalled,
}

fields! {
    /// Where a Composition's objects have been applied.
    pub struct TargetStatus {
        /// The identity of the cluster: `local`, or one derived from a remote cluster.
        cluster: String,
        /// In place of `cluster` under `--resource-filter`: the cluster of each part, by a digest of its filter.
        parts: BTreeMap<String, String>,
        /// Every kind that a synthesis has held, so that its objects can be found by their marks.
        kinds: Vec<KindRef>,
    }
}

fields! {
    /// A kind of object.
    #[derive(Eq, Hash, PartialOrd, Ord)]
    pub struct KindRef {
        /// Its group and version.
        api_version: String,
        /// Its name.
        kind: String,
    }
}

fields! {
    /// The ids of requests for a synthesis.
    pub struct Requests {
        /// The requests that await their synthesis.
        pending: Vec<String>,
        /// The latest requests that were accepted; a repeat of one is ignored.
        seen: Vec<String>,
    }
}
