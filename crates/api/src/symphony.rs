//! The Symphony kind.

use std::collections::BTreeMap;

use crate::kind::{fields, kind};
use crate::{Binding, EnvVar, SynthesizerRef, Time};

kind! {
    /// A group of Compositions that share bindings.
    Symphony, "symphonies", NamespaceResourceScope, SymphonySpec, SymphonyStatus
}

fields! {
    /// The Compositions of a Symphony.
    pub struct SymphonySpec {
        /// One variation for each Composition.
        variations: Vec<Variation>,
        /// Bindings that every Composition gets.
        bindings: Vec<Binding>,
        /// Environment variables that every Composition gets.
        #[schemars(length(max = 50))]
        synthesis_env: Vec<EnvVar>,
    }
}

fields! {
    /// One Composition of a Symphony.
    pub struct Variation {
        /// Its Synthesizer, which also identifies the variation.
        synthesizer: SynthesizerRef,
        /// Labels to set on it. An empty value removes one.
        labels: BTreeMap<String, String>,
        /// Annotations to set on it. An empty value removes one.
        annotations: BTreeMap<String, String>,
        /// Bindings that add to the Symphony's or replace them.
        bindings: Vec<Binding>,
        /// Environment variables that add to the Symphony's or replace them.
        #[schemars(length(max = 25))]
        synthesis_env: Vec<EnvVar>,
        /// Leaves it out of the Symphony's status.
        optional: bool,
        /// Variations that must be ready first.
        #[schemars(length(max = 50))]
        depends_on: Vec<VariationRef>,
    }
}

fields! {
    /// Another variation of the same Symphony.
    pub struct VariationRef {
        /// The name of its Synthesizer.
        synthesizer: String,
    }
}

fields! {
    /// How far all the required Compositions of a Symphony have come.
    pub struct SymphonyStatus {
        /// The generation that this describes.
        observed_generation: i64,
        /// When the last Composition was synthesized.
        synthesized: Option<Time>,
        /// When the last Composition was reconciled.
        reconciled: Option<Time>,
        /// When the last Composition became ready.
        ready: Option<Time>,
        /// Why some variation has no up-to-date Composition.
        error: String,
    }
}
