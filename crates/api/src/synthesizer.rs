//! The Synthesizer kind.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Affinity, ResourceRequirements};
use serde_json::Value;

use crate::kind::{fields, kind};
use crate::{Api, ApiStatus, Condition, Preflight, RolloutPolicy, RolloutState, Selector, Time};

kind! {
    /// A template, chart or program that turns inputs into Kubernetes objects.
    Synthesizer, "synthesizers", ClusterResourceScope, SynthesizerSpec, SynthesizerStatus
}

fields! {
    /// The function, and the inputs that it takes.
    #[schemars(extend("x-kubernetes-validations" = [
        {
            "rule": "duration(self.execTimeout) <= duration(self.podTimeout)",
            "message": "podTimeout must be greater than execTimeout",
        },
        {
            "rule": "[has(self.template), has(self.helm), has(self.image)].filter(set, set).size() <= 1",
            "message": "set at most one of template, helm and image",
        },
    ]))]
    pub struct SynthesizerSpec {
        /// A kind of your own, whose objects are used in place of Compositions.
        api: Option<Api>,
        /// A Go template that yields a YAML stream. Set at most one of `template`, `helm` and `image`.
        template: Option<String>,
        /// A Helm chart.
        helm: Option<Helm>,
        /// A container image that holds the program.
        image: String,
        /// The program and its arguments.
        #[schemars(extend("default" = ["synthesize"]))]
        command: Vec<String>,
        /// Ignored, as in Eno, but it may not exceed `podTimeout`. The flag `--pod-timeout` limits a run.
        #[schemars(extend("default" = "10s"))]
        exec_timeout: String,
        /// Ignored, as in Eno.
        #[schemars(extend("default" = "2m"))]
        pod_timeout: String,
        /// Settings of the pods that run the image.
        pod_overrides: PodOverrides,
        /// Which runs may reuse a pod: those of any Composition (`shared`, the default), of one `namespace`, or none (`run`). A run whose author has set variables never shares a pod with another namespace.
        isolation: Isolation,
        /// The inputs.
        refs: Vec<Ref>,
        /// What the function may look up, besides the Composition's own namespace and objects.
        lookups: Vec<Lookup>,
        /// What an instance may write, besides its own namespace and the Namespaces that it makes.
        #[schemars(length(max = 100))]
        writes: Vec<WriteRule>,
        /// Random values that each Composition gets once, and keeps.
        #[schemars(length(max = 100), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["key"]))]
        generate: Vec<Generate>,
        /// A Go template that yields a mapping, which becomes each Composition's `status.outputs`.
        outputs: String,
        /// Changes to the function's output, in order.
        patches: Vec<OutputPatch>,
        /// How changes reach the Compositions. Without it, any synthesis takes the newest revision.
        rollout: Option<RolloutPolicy>,
    }
}

fields! {
    /// Objects that a function may look up.
    pub struct Lookup {
        /// The API group; empty for the core group.
        group: String,
        /// The kind.
        required kind: String,
        /// Only those of this namespace; by default those of any.
        namespace: String,
    }
}

fields! {
    /// Objects that an instance may write. In each field, `*` means any.
    pub struct WriteRule {
        /// The API group; empty for the core group.
        group: String,
        /// The kind.
        required kind: String,
        /// The namespace; empty for a cluster-scoped kind.
        namespace: String,
    }
}

fields! {
    /// A random value.
    pub struct Generate {
        /// The name under which the function sees it.
        #[schemars(length(max = 63), pattern(r"^[A-Za-z0-9_][-A-Za-z0-9_.]*$"))]
        required key: String,
        /// A `password` (the default) has letters and digits, `hex` has lower-case hex digits, and a `uuid` is of version 4.
        r#type: GenerateType,
        /// How many characters a password or a hex value has; 32 by default.
        #[schemars(range(min = 4, max = 1024))]
        length: Option<i64>,
    }
}

/// What a random value looks like.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum GenerateType {
    /// Letters and digits.
    #[default]
    Password,
    /// Lower-case hex digits.
    Hex,
    /// A UUID of version 4.
    Uuid,
}

fields! {
    /// A change to some objects of an output.
    pub struct OutputPatch {
        /// The objects to change; by default the one that the patch names.
        target: Option<PatchTarget>,
        /// A strategic merge patch, or a list of RFC 6902 operations, as YAML or JSON.
        #[schemars(length(min = 1))]
        required patch: String,
    }
}

fields! {
    /// Selects objects of an output. They have to match every field that is set.
    pub struct PatchTarget {
        /// A regular expression for the whole API group.
        group: String,
        /// A regular expression for the whole version, such as `v1`.
        version: String,
        /// A regular expression for the whole kind.
        kind: String,
        /// A regular expression for the whole name.
        name: String,
        /// A regular expression for the whole namespace. An object that names none is in the Composition's.
        namespace: String,
        /// A selector as kubectl takes it, such as `tier=web,!legacy`.
        label_selector: String,
        /// A selector of the same form for annotations.
        annotation_selector: String,
    }
}

fields! {
    /// A Helm chart and its values.
    pub struct Helm {
        /// The chart's name in `repo`. Without that, an `oci://` reference or, in development, a folder.
        #[schemars(length(min = 1))]
        required chart: String,
        /// The URL of a chart repository, or of an OCI registry's folder.
        repo: String,
        /// A version or a range of them; the latest by default.
        version: String,
        /// A Go template that yields the values as YAML.
        values: String,
        /// The paths of values that the chart gets as integers, as from `helm --set`, such as `limits.bytes` or `ports[0]`. Other numbers are floats, as from a file.
        integers: Vec<String>,
        /// Leaves the values unchecked by the chart's `values.schema.json`, which may refer to a URL that is out of reach.
        skip_schema_validation: bool,
        /// What follows the `+` in the version that the chart's templates see. Flux puts a digest there.
        #[schemars(pattern(r"^[0-9A-Za-z.-]*$"))]
        build_metadata: String,
    }
}

/// Which runs of a Synthesizer's image may reuse a pod.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Isolation {
    /// The runs of any Composition.
    #[default]
    Shared,
    /// The runs of Compositions in one namespace.
    Namespace,
    /// None: each run has a new pod.
    Run,
}

fields! {
    /// Settings of the pods that run a Synthesizer's image.
    pub struct PodOverrides {
        /// The pods' labels.
        labels: BTreeMap<String, String>,
        /// The pods' annotations.
        annotations: BTreeMap<String, String>,
        /// The container's requests and limits.
        #[schemars(with = "Option<ResourceRequirements>")]
        resources: Option<Value>,
        /// Where the pods are scheduled.
        #[schemars(with = "Option<Affinity>")]
        affinity: Option<Value>,
    }
}

fields! {
    /// An input that a Synthesizer takes.
    pub struct Ref {
        /// The name under which the function sees it.
        required key: String,
        /// The input's kind, and optionally the object itself.
        required resource: RefResource,
        /// Rolls its changes out in batches, like a change to the Synthesizer.
        defer: bool,
        /// Lets synthesis go on without it.
        #[schemars(extend("default" = false))]
        optional: bool,
    }
}

fields! {
    /// The kind of an input.
    #[schemars(extend("x-kubernetes-validations" = [{
        "rule": "!has(self.selector) || !has(self.name) || self.name == ''",
        "message": "set at most one of name and selector",
    }]))]
    pub struct RefResource {
        /// The API group; empty for the core group.
        group: String,
        /// The API version; the server's preferred one by default.
        version: String,
        /// The kind.
        required kind: String,
        /// Binds this object for every Composition, whatever their own bindings say.
        name: String,
        /// The named object's namespace, by default the Composition's. With `selector`, the one to search, by default all.
        namespace: String,
        /// Makes the input the list of all objects with these labels.
        selector: Option<Selector>,
    }
}

fields! {
    /// How changes to a Synthesizer are reaching its Compositions.
    pub struct SynthesizerStatus {
        /// The generation that this describes.
        observed_generation: i64,
        /// The newest revision.
        revision: i64,
        /// How the rollout stands in a word, or `Stalled` if the API or a refused write is in the way.
        phase: String,
        /// `Ready`, `Reconciling` and `Stalled`.
        #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
        conditions: Vec<Condition>,
        /// How `spec.api` stands.
        api: Option<ApiStatus>,
        /// The writes that the API server refuses and that no other status can show, by the subject prefix of the shard.
        refusals: BTreeMap<String, String>,
        /// The rollout under `spec.rollout`.
        rollout: Option<RolloutState>,
        /// What each shard found when it rendered the revision ahead of the rollout, by subject prefix.
        preflights: BTreeMap<String, Preflight>,
        /// The latest rollout of each shard, by subject prefix. Under `spec.rollout`, each repeats `rollout` in short.
        rollouts: BTreeMap<String, Rollout>,
    }
}

fields! {
    /// The progress of deferred changes through a Synthesizer's Compositions.
    pub struct Rollout {
        /// The generation of the Synthesizer.
        generation: i64,
        /// `Progressing`, `Paused` or `Complete`, or under `spec.rollout` any of its phases.
        phase: String,
        /// What it waits for.
        message: String,
        /// How many Compositions use the Synthesizer.
        total: i64,
        /// How many of them await their turn.
        waiting: i64,
        /// The size that the last batch was allowed.
        batch: i64,
        /// When the last batch began.
        last_batch: Option<Time>,
    }
}
