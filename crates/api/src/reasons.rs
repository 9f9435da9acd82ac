//! The words of `status.simplified.status` and of the conditions' `reason`.

/// All objects are applied and ready.
pub const READY: &str = "Ready";
/// All objects are applied, and some are not ready.
pub const NOT_READY: &str = "NotReady";
/// Some objects are not applied yet.
pub const RECONCILING: &str = "Reconciling";
/// Some objects are not applied, and will not be until somebody acts.
pub const STALLED: &str = "Stalled";
/// An object that has been ready is down.
pub const UNHEALTHY: &str = "Unhealthy";
/// The API server refuses one of Rondo's writes to its own kinds.
pub const WRITE_REFUSED: &str = "WriteRefused";
/// A synthesis is owed and has not begun.
pub const PENDING_SYNTHESIS: &str = "PendingSynthesis";
/// A synthesis is in flight.
pub const SYNTHESIZING: &str = "Synthesizing";
/// The last synthesis failed and will be tried again.
pub const SYNTHESIS_BACKOFF: &str = "SynthesisBackoff";
/// The whole synthesis awaits a value.
pub const AWAITING_VALUE: &str = "AwaitingValue";
/// The output changes what the function looks up, which changes the output, without end.
pub const LOOKUP_LOOP: &str = "LookupLoop";
/// The Synthesizer does not exist, or the selector does not pick exactly one.
pub const MISSING_SYNTHESIZER: &str = "MissingSynthesizer";
/// The revision that is to be rendered, or the snapshot of an input, does not exist.
pub const MISSING_REVISION: &str = "MissingRevision";
/// A required input is unbound, absent or unreadable.
pub const MISSING_INPUTS: &str = "MissingInputs";
/// The inputs are out of lockstep.
pub const MISMATCHED_INPUTS: &str = "MismatchedInputs";
/// A Composition of `dependsOn` is absent or not ready.
pub const WAITING_ON_DEPENDENCIES: &str = "WaitingOnDependencies";
/// `dependsOn` leads to a cycle.
pub const CIRCULAR_DEPENDENCY: &str = "CircularDependency";
/// Deletion waits for Compositions that depend on this one.
pub const WAITING_ON_DEPENDENTS: &str = "WaitingOnDependents";
/// The objects are being deleted.
pub const DELETING: &str = "Deleting";
/// `spec.suspend` is set.
pub const SUSPENDED: &str = "Suspended";

/// A Synthesizer's `api` has a mistake, or the server refuses its CRD.
pub const INVALID_API: &str = "InvalidAPI";
/// An instance has no spec, and so lacks a required field.
pub const INVALID_INSTANCE: &str = "InvalidInstance";
/// The CRD of an API, or the Composition of an instance, exists and is somebody else's.
pub const NAME_TAKEN: &str = "NameTaken";
/// A restored instance waits for its pinned Composition to be restored too.
pub const AWAITING_RESTORE: &str = "AwaitingRestore";
/// A change to an API's schema would invalidate instances, or drop their fields.
pub const BREAKS_INSTANCES: &str = "BreaksInstances";
/// The removal of an API waits until its instances are gone.
pub const WAITING_FOR_INSTANCES: &str = "WaitingForInstances";

/// An object could not be applied or deleted.
pub const APPLY_FAILED: &str = "ApplyFailed";
/// An object is not ready, not there or not gone yet.
pub const WAITING_FOR_OBJECTS: &str = "WaitingForObjects";
/// An object that is waited for has failed, and will not become ready by itself.
pub const OBJECT_FAILED: &str = "ObjectFailed";
/// Somebody keeps changing an object, so its next repair waits.
pub const REPAIR_DELAYED: &str = "RepairDelayed";
/// A deletion waits for approval, or is held back by what it would take along.
pub const DELETION_HELD: &str = "DeletionHeld";
/// The target cluster cannot be reached, or is not the one that it was.
pub const TARGET_UNAVAILABLE: &str = "TargetUnavailable";
/// A slice is missing or cannot be opened, which a new synthesis repairs.
pub const SLICES_LOST: &str = "SlicesLost";
/// An annotation of the Composition is malformed.
pub const INVALID_ANNOTATION: &str = "InvalidAnnotation";
