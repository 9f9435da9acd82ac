//! The ResourceSlice kind.

use crate::Time;
use crate::kind::{fields, kind};
use crate::messages::ObjectRef;

kind! {
    /// A part of the output of a synthesis. Only Rondo writes these.
    ResourceSlice, "resourceslices", NamespaceResourceScope, SliceSpec, SliceStatus
}

fields! {
    /// The manifests of a slice.
    pub struct SliceSpec {
        /// The version of Rondo's slice format; absent if Eno wrote the slice.
        format: i64,
        /// The synthesis that wrote the slice.
        #[serde(rename = "synthesisUUID")]
        synthesis_uuid: String,
        /// The objects that are wanted, and those that are to be pruned.
        resources: Vec<Manifest>,
    }
}

fields! {
    /// One object, or one part of a large one.
    pub struct Manifest {
        /// The object as JSON text, unless it is encoded.
        manifest: String,
        /// The object, if it is sealed or large. In a slice of format 3, all of the entries.
        encoded: Option<Encoded>,
        /// Whether the object is no longer wanted, and is to be pruned.
        deleted: bool,
        /// Identifies the synthesis since which the object has been wanted without a break.
        since: String,
        /// For an object that is to be pruned, how many objects were wanted before it was dropped. The prune limit is a share of that.
        among: i64,
        /// Set if an earlier synthesis applied the object.
        prior: Option<Prior>,
        /// For the hooks of an event, how far an earlier synthesis got with them.
        hooks: Option<Box<HookProgress>>,
    }
}

fields! {
    /// A compressed and perhaps sealed manifest.
    pub struct Encoded {
        /// The version of the encoding.
        version: i64,
        /// The object's identity and what deleting it takes, as JSON text.
        header: String,
        /// The key that sealed it, if it is sealed.
        #[serde(rename = "keyID")]
        key_id: String,
        /// This part of the content, in base64.
        data: String,
        /// How many more parts follow, each as the next entry of the synthesis.
        more: i64,
    }
}

fields! {
    /// What an earlier synthesis knew of an object.
    pub struct Prior {
        /// The object as that synthesis left it; absent if Eno applied it.
        live: Option<Live>,
        /// Whether that synthesis applied this very manifest.
        unchanged: bool,
        /// Whether Eno applied it with no field to manage, so that the object bears no trace of that.
        bare: bool,
        /// Whether Eno recorded that it had applied the object, and did not merely list it.
        confirmed: bool,
    }
}

fields! {
    /// What became of the manifests of a slice.
    pub struct SliceStatus {
        /// One for each entry of the spec, in order. For a slice of format 4, the list is in its Composition's `status.sliceStates`.
        resources: Vec<ResourceState>,
        /// In a slice of format 3, that list as compressed JSON in base64.
        packed: String,
    }
}

fields! {
    /// What became of one manifest.
    pub struct ResourceState {
        /// Whether it has been applied or, if it is to be pruned, its deletion has begun.
        reconciled: bool,
        /// When it became ready.
        ready: Option<Time>,
        /// Whether Rondo is done with the object: it is gone, released or left alone.
        deleted: bool,
        /// Why it could not be applied or deleted.
        reconciliation_error: String,
        /// What it waits for.
        waiting: String,
        /// The synthesis that this describes, if the entry is looked at afresh for each one.
        synthesis: String,
        /// The object as last seen.
        live: Option<Live>,
        /// Whether any change to the object calls for another look.
        follow: bool,
        /// How often the object is compared in full, in milliseconds.
        interval_millis: i64,
        /// A digest of the operations that a Patch has applied.
        patched: String,
        /// Under `--resource-filter`, a digest of the filter of the part that looks after the object.
        part: String,
        /// For the hooks of an event, how far they have come.
        hooks: Option<Box<HookProgress>>,
        /// The object's live health, from when it is ready under `rondo.dev/health: auto`.
        monitored: Option<Box<Monitored>>,
    }
}

fields! {
    /// The live health of an object that has become ready.
    pub struct Monitored {
        /// Why the object is down; absent if it is not.
        outage: String,
        /// A resourceVersion at which the object is known to have been healthy.
        healthy_version: String,
    }
}

fields! {
    /// How far the hooks of one event have come.
    pub struct HookProgress {
        /// The install or upgrade that this is about.
        run: String,
        /// Digests of the names of the Jobs and Pods that have succeeded.
        finished: Vec<String>,
        /// The hook that is waited for.
        awaited: Option<ObjectRef>,
        /// The synthesis in which that hook has failed.
        failed: String,
        /// Whether all hooks have succeeded.
        succeeded: bool,
        /// Whether the hooks that ask to be deleted on success have been deleted.
        done: bool,
    }
}

fields! {
    /// The fingerprint of a live object.
    pub struct Live {
        /// Its UID.
        uid: String,
        /// Its resourceVersion. An older view of the object says nothing about drift.
        resource_version: String,
        /// Its `rondo.dev/hash` mark; absent if the Composition does not own it.
        mark: String,
        /// A digest of the fields that Rondo's field manager holds.
        fields: String,
        /// Whether the object existed before the Composition wanted it. This is kept in case it loses its marks.
        adopted: bool,
        /// Whether it has drifted and was left so.
        drifted: bool,
        /// Whether it has been removed and was left so.
        gone: bool,
        /// Whether it was already terminating when it was applied, so that it has to be created again.
        awaited: bool,
        /// Whether it has failed permanently, as a Job does.
        failed: bool,
    }
}
