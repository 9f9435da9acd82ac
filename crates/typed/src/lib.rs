//! Typed APIs: the CRD that a Synthesizer defines, and the Composition behind each instance.
//!
//! A Synthesizer's `spec.api` defines a kind of its own, whose objects are called *instances*. Rondo keeps one
//! Composition for each instance, with a copy of the instance in its spec. Nothing in this crate does I/O.
//!
//! - **The CRD.** [`definition`] makes it from `spec.api`, with `simple` and `markers` parsing the SimpleSchema
//!   notation. [`upkeep`] decides when the live CRD may be changed.
//! - **Instances.** [`instance`] decides the next write for one, and [`member`] builds its Composition.
//! - **Schemas.** [`validate`] checks an object against one, [`defaults`] applies its defaults, and [`outline`] reduces
//!   it to the names that a template may use.
//!
//! This crate is internal to Rondo, and its interface may change in any release.

pub mod defaults;
pub mod definition;
pub mod instance;
mod markers;
pub mod member;
pub mod outline;
mod schema;
mod simple;
mod spec_schema;
pub mod upkeep;
pub mod validate;
