//! Typed APIs: a kind that a Synthesizer defines, and the Composition behind each of its instances.

pub mod defaults;
pub mod definition;
pub mod instance;
mod markers;
pub mod member;
pub mod outline;
mod simple;
pub mod upkeep;
pub mod validate;
