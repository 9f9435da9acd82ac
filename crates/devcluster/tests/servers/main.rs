//! The crate against the real servers, and its installer against a mirror on loopback.
#![cfg(test)]

mod cleanup;
mod control_plane;
mod install;
mod mirror;
mod nats;
mod support;
