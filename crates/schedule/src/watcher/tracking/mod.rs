//! The small forms in which the watcher keeps slices, live objects and namespaces, and when a slice and a live object
//! disagree.

mod namespace;
mod object;
mod observed;
mod slice;

pub use self::namespace::Namespace;
pub use self::object::{Interest, Suspicion, TrackedObject};
pub use self::observed::{ObservedMarks, ObservedMetadata};
pub use self::slice::SliceSummary;
