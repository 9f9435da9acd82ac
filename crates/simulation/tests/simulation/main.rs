//! Tests that run the real stages over the model cluster.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod fleet;
mod stories;
