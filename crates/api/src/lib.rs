//! Rondo's Kubernetes kinds, annotations and bus messages, for programs that work with Rondo.
//!
//! Four kinds are a superset of Eno's `eno.azure.io/v1`, and [`crds`] generates the definitions of all.
//! Later versions add fields to these structs, so build them with `..Default::default()` and match them with `..`.

mod approval;
mod composition;
mod crd;
pub mod keys;
mod kind;
pub mod messages;
pub mod reasons;
mod revision;
mod rollout;
mod slice;
mod snapshot;
mod status;
mod symphony;
mod synthesizer;
mod typed;

pub use approval::*;
pub use composition::*;
pub use crd::crds;
pub use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta, OwnerReference, Time};
pub use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
pub use revision::*;
pub use rollout::*;
pub use slice::*;
pub use snapshot::*;
pub use status::*;
pub use symphony::*;
pub use synthesizer::*;
pub use typed::*;

/// The API group of the kinds that Eno has too.
pub const GROUP: &str = "eno.azure.io";
/// The `apiVersion` of the kinds that Eno has too.
pub const API_VERSION: &str = "eno.azure.io/v1";

/// The API group of SynthesizerRevision and InputSnapshot.
pub const RONDO_GROUP: &str = "rondo.dev";

/// Zero values are left out when writing, as Eno leaves them out.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
