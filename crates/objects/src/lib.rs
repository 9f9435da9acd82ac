//! Facts about Kubernetes objects, as pure functions over JSON. Nothing here does I/O or reads a clock.
//!
//! | Subject | Modules |
//! |---|---|
//! | Which object this is | [`identity`], [`names`], [`scope`], [`builtin`], [`target`] |
//! | Its metadata | [`meta`], [`selector`], [`fields`] (managed fields) |
//! | What its kind means | [`kinds`], [`stateful_set`], [`health`] (the rules of kstatus) |
//! | Comparing and patching | [`compare`], [`json`], [`strategic`], [`size`] |
//! | What the API server refuses | [`rejection`], [`quota`], [`quantity`] |
//! | What functions are given | [`lists`], [`lookups`] |
//! | CEL | [`expr`] |
//! | Wording for messages | [`words`] |
//! | Only for Eno's users | [`eno`] |
//!
//! This crate is internal to Rondo, and its interface may change in any release.

pub mod builtin;
pub mod compare;
pub mod eno;
pub mod expr;
pub mod fields;
pub mod health;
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
