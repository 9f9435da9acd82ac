//! Facts about Kubernetes objects: identity, managed fields, patches and CEL.
//!
//! This crate is internal to Rondo, and its interface may change in any release.

pub mod builtin;
pub mod compare;
pub mod expr;
pub mod fields;
pub mod identity;
pub mod json;
pub mod kinds;
pub mod lists;
pub mod lookups;
pub mod meta;
pub mod names;
pub mod quantity;
pub mod quota;
pub mod rejection;
pub mod scope;
pub mod selector;
pub mod size;
pub mod stateful_set;
pub mod strategic;
pub mod target;
pub mod words;
