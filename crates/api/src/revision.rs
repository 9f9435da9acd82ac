//! The SynthesizerRevision kind.

use crate::SynthesizerSpec;
use crate::kind::{fields, kind};

kind! {
    /// One version of a Synthesizer, named `SYNTHESIZER-N`. Only Rondo writes these.
    SynthesizerRevision, "synthesizerrevisions", ClusterResourceScope, RevisionSpec, RevisionStatus,
    crate::RONDO_GROUP, "rondo.dev/v1"
}

fields! {
    /// A copy of all that can affect a Synthesizer's output.
    #[schemars(extend("x-kubernetes-validations" = [{"rule": "self == oldSelf", "message": "a revision is immutable"}]))]
    pub struct RevisionSpec {
        /// The Synthesizer's name.
        required synthesizer: String,
        /// The revision's number.
        #[schemars(range(min = 1, max = 1_000_000_000))]
        required revision: i64,
        /// The UID that the Synthesizer had.
        #[serde(rename = "synthesizerUID")]
        synthesizer_uid: String,
        /// The generation that the Synthesizer had.
        generation: i64,
        /// The spec that the Synthesizer had, without `rollout`.
        source: SynthesizerSpec,
    }
}

fields! {
    /// Empty, since all that is known of a revision or a snapshot has to survive a restore without statuses.
    pub struct RevisionStatus {}
}
