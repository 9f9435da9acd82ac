//! Facts about Kubernetes objects and their kinds.

pub mod builtin;
pub mod identity;
pub mod kinds;
pub mod lists;
pub mod meta;
pub mod names;
pub mod quantity;
pub mod scope;
pub(crate) mod size;
pub mod stateful_set;
pub mod target;
