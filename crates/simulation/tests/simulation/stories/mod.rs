//! Short tests of one behaviour each, filed by behaviour. `rondo_simulation::story` says how to write one.

mod held_deletions;
mod hooks;
mod ownership;
mod patches;
mod pruning;
