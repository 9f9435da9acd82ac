//! Annotations, labels and finalizers.

/// The prefix of Eno's keys. They are removed from an object before it is written.
pub const ENO_PREFIX: &str = "eno.azure.io/";
/// The prefix of Rondo's own keys.
pub const RONDO_PREFIX: &str = "rondo.dev/";
/// The finalizer on Compositions, Symphonies and ResourceSlices.
pub const FINALIZER: &str = "eno.azure.io/cleanup";

/// On an object or Composition: never create, update or delete.
pub const DISABLE_RECONCILIATION: &str = "eno.azure.io/disable-reconciliation";
/// On an object or Composition: create and delete only.
pub const DISABLE_UPDATES: &str = "eno.azure.io/disable-updates";
/// On an object or Composition: write the whole object, dropping the fields of others.
pub const REPLACE: &str = "eno.azure.io/replace";
/// On an object or Composition: `orphan` or `foreground`.
pub const DELETION_STRATEGY: &str = "eno.azure.io/deletion-strategy";
/// On an object or Composition: how often to compare in full.
pub const RECONCILE_INTERVAL: &str = "eno.azure.io/reconcile-interval";
/// On an object or Composition: compare in full at the default interval.
pub const USE_DEFAULT_RECONCILE_INTERVAL: &str = "eno.azure.io/use-default-reconcile-interval";
/// On an object, alone or with a suffix: a CEL readiness check.
pub const READINESS: &str = "eno.azure.io/readiness";
/// On an object: its place in the order of applying.
pub const READINESS_GROUP: &str = "eno.azure.io/readiness-group";
/// On an object: its place in the order of deleting a Composition.
pub const DELETION_GROUP: &str = "eno.azure.io/deletion-group";
/// On an object: whether its errors are swallowed.
pub const FAIL_OPEN: &str = "eno.azure.io/fail-open";
/// On an object: conditional changes to its manifest.
pub const OVERRIDES: &str = "eno.azure.io/overrides";
/// On an object: it is held back, for this reason.
pub const AWAIT: &str = "rondo.dev/await";

/// On a workload: has `rondo dev` pretend that it fails. A real cluster ignores it.
pub const DEV_FAIL: &str = "rondo.dev/dev-fail";
/// On an object or Composition: `correct`, `report` or `ignore`.
pub const DRIFT: &str = "rondo.dev/drift";
/// On an object or Composition: `none` or `auto`.
pub const HEALTH: &str = "rondo.dev/health";
/// On an object or Composition: `fail` or `recreate`.
pub const ON_IMMUTABLE: &str = "rondo.dev/on-immutable";
/// On an object, a live object, a Composition or an instance: `false` forbids deletion. In the manifest of an object
/// that holds data, `true` allows its deletion without approval.
pub const PRUNE: &str = "rondo.dev/prune";
/// On an object or Composition: `true` sets an owner reference where Kubernetes allows one.
pub const OWNER_REFERENCE: &str = "rondo.dev/owner-reference";
/// On an object or Composition: `true` allows taking over an object that exists already.
pub const ADOPT: &str = "rondo.dev/adopt";
/// On a Composition: another tool has installed its chart, which has this `.Release.Revision`.
pub const IMPORTED_REVISION: &str = "rondo.dev/imported-revision";
/// On a chart's object: the revision in which Rondo last changed it, from the second on.
pub const RELEASE_REVISION: &str = "rondo.dev/release-revision";
/// On a chart's object: why the server refuses to apply its manifest, so that Rondo writes it as Helm 3 does.
pub const CLIENT_SIDE: &str = "rondo.dev/client-side";
/// On an object or Composition: `managed` or `referred`.
pub const LIFECYCLE: &str = "rondo.dev/lifecycle";

/// On a Composition: the most that one synthesis may prune, as a count or a percentage.
pub const PRUNE_LIMIT: &str = "rondo.dev/prune-limit";
/// On a Composition: the UUID of a synthesis that may exceed the prune limit.
pub const APPROVE_PRUNE: &str = "rondo.dev/approve-prune";
/// On a Composition or Synthesizer: the ids of held deletions that may go ahead, with commas between them.
pub const APPROVE_DELETION: &str = "rondo.dev/approve-deletion";
/// On a Composition or Synthesizer: the ids of held deletions whose objects are to be released instead.
pub const APPROVE_RELEASE: &str = "rondo.dev/approve-release";
/// On a Composition: `KEY=TEXT` pairs with commas between them. Each new text makes a new generated value.
pub const ROTATE: &str = "rondo.dev/rotate";
/// Label on a Secret of generated values.
pub const GENERATED: &str = "rondo.dev/generated";
/// On that Secret: digests of the pairs of `rondo.dev/rotate` that have been answered.
pub const ROTATED: &str = "rondo.dev/rotated";
/// On a Composition or input: whether changes cause no synthesis.
pub const IGNORE_SIDE_EFFECTS: &str = "eno.azure.io/ignore-side-effects";
/// On a Composition: forces a synthesis while it holds the newest UUID.
pub const FORCE_RESYNTHESIS: &str = "eno.azure.io/force-resynthesis";
/// On a Composition: let it go without clean-up once its Symphony is gone.
pub const FORCE_DELETE_WHEN_SYMPHONY_GONE: &str = "eno.azure.io/forceDeleteWhenSymphonyGone";
/// Label on a Composition whose Symphony is being deleted: its objects stay.
pub const SYMPHONY_DELETING: &str = "eno.azure.io/symphony-deleting";
/// On a Composition: a field for the logs.
pub const OPERATION_ID: &str = "eno.azure.io/operationID";
/// On a Composition: a field for the logs.
pub const OPERATION_ORIGIN: &str = "eno.azure.io/operationOrigin";

/// On a Synthesizer: `true` pauses its rollouts.
pub const PAUSE: &str = "rondo.dev/pause";
/// On a Synthesizer: the id of a rollout that has failed or was undone, and is to go on.
pub const RESUME: &str = "rondo.dev/resume";
/// On a Synthesizer: the id of a rollout, a slash, and the names of approved steps with commas between them.
pub const APPROVE: &str = "rondo.dev/approve";
/// On a Synthesizer: the id of a rollout that is to be undone, perhaps with a slash and the revision to go back to.
/// A revision that has failed needs `/confirmed` after it.
pub const UNDO: &str = "rondo.dev/undo";
/// On a revision that has been the stable one: a number that is highest on the latest.
pub const STABLE: &str = "rondo.dev/stable";
/// On a Synthesizer and its newest revision: as much of `status.rollout` as has to outlive the status, as JSON.
pub const ROLLOUT_RECORD: &str = "rondo.dev/rollout-record";
/// On a snapshot: a later version of its input that has the same content.
pub const SEEN_VERSION: &str = "rondo.dev/seen-version";
/// On a revision: the version that its chart's range was resolved to.
pub const CHART_VERSION: &str = "rondo.dev/chart-version";

/// Label on the CRDs that Rondo follows: those of APIs, and that of Synthesizers, whose deletion releases the instances.
pub const API: &str = "rondo.dev/api";
/// On the CRD of an API: the name of the Synthesizer that defines it.
pub const DEFINED_BY: &str = "rondo.dev/defined-by";
/// On that CRD: the UID and generation of the Synthesizer that it was written from.
pub const DEFINED_AT: &str = "rondo.dev/defined-at";
/// On an instance's Composition: the name of the instance's CRD.
pub const INSTANCE_OF: &str = "rondo.dev/instance-of";
/// On that Composition: the keys of the labels and annotations that Rondo has set from the API.
pub const FROM_API: &str = "rondo.dev/from-api";
/// On an instance whose Composition is pinned: the revision, a slash, and the instance's UID.
pub const PINNED: &str = "rondo.dev/pinned";
/// On a Composition that is nested in an instance: the [`Reach`](crate::Reach) that it inherits, as JSON.
pub const REACH: &str = "rondo.dev/reach";
/// The finalizer on instances, and on a Synthesizer that has an API.
pub const API_FINALIZER: &str = "rondo.dev/instances";

/// On the watcher's Lease: `true` while it is held by a process that renders charts from folders.
pub const CHART_FOLDERS: &str = "rondo.dev/chart-folders";
/// On a role of an installation: the flags of `rondo manifests` that have set its rights.
pub const RIGHTS: &str = "rondo.dev/rights";

/// On an input: inputs that carry it must agree, and only a higher one is a change.
pub const REVISION: &str = "eno.azure.io/revision";
/// On an input: the Synthesizer generation that it was made for.
pub const SYNTHESIZER_GENERATION: &str = "eno.azure.io/synthesizer-generation";
/// On an input: the Composition generation that it was made for.
pub const COMPOSITION_GENERATION: &str = "eno.azure.io/composition-generation";
/// On a Namespace that was recreated so that what remained in it can be deleted.
pub const RECREATION_REASON: &str = "eno.azure.io/recreation-reason";

/// Label on an applied object: the set that owns it.
pub const SET: &str = "rondo.dev/set";
/// On an applied object: a digest of its identity and desired content.
pub const HASH: &str = "rondo.dev/hash";
/// On an applied object: the namespace and name of the Composition that owns it.
pub const OWNER: &str = "rondo.dev/owner";
/// On an object in a remote cluster: the identity of the cluster that holds its Composition.
pub const HOME: &str = "rondo.dev/home";
/// On an applied object that may outlive its Composition: `orphan`, `adopted`, or both with a comma between them.
pub const KEEP: &str = "rondo.dev/keep";
/// On an object that a Composition has let go of: its namespace and name, then `,adopted` if it had adopted the object.
pub const RELEASED_BY: &str = "rondo.dev/released-by";
/// On a nested Composition or instance that its parent is deleting: the ids of the data that may go with it.
pub const PRUNED: &str = "rondo.dev/pruned";
/// On the pod template of a chart's hook Job: a digest of the Job, so that any change runs it again.
pub const HOOK_DIGEST: &str = "rondo.dev/hook-digest";
/// On an object that was made as a hook: the install or upgrade, the event and the attempt that made it.
pub const HOOK_RUN: &str = "rondo.dev/hook-run";
/// On a Composition: `true` deletes it without running its delete hooks.
pub const SKIP_HOOKS: &str = "rondo.dev/skip-delete-hooks";
/// With a set as suffix, on an applied object: another Composition wants it too.
pub const CLAIM_PREFIX: &str = "claim.rondo.dev/";
