//! Tests that run the real stages over the model cluster: stories of one behaviour each, and random histories.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod fleet;
mod histories;
mod regressions;
mod rollouts;
mod stories;
mod trials;
