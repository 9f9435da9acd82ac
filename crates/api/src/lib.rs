//! Rondo's Kubernetes kinds, annotations and bus messages, for programs that work with Rondo.
//!
//! The four kinds are a superset of Eno's `eno.azure.io/v1`, and [`crds`] generates their definitions.
//! Later versions add fields to these structs, so build them with `..Default::default()` and match them with `..`.

mod composition;
mod crd;
pub mod keys;
mod kind;
pub mod messages;
pub mod reasons;
mod slice;
mod status;
mod symphony;
mod synthesizer;

pub use composition::*;
pub use crd::crds;
pub use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta, OwnerReference, Time};
pub use slice::*;
pub use status::*;
pub use symphony::*;
pub use synthesizer::*;

/// The API group of the four kinds.
pub const GROUP: &str = "eno.azure.io";
/// The `apiVersion` of the four kinds.
pub const API_VERSION: &str = "eno.azure.io/v1";

/// Zero values are left out when writing, as Eno leaves them out.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
