//! Short tests of one behaviour each, filed by behaviour. `rondo_simulation::story` says how to write one.

mod adoption;
mod bad_input;
mod deletion;
mod dependencies;
mod drift;
mod health;
mod held_deletions;
mod held_updates;
mod hooks;
mod inputs;
mod nested;
mod order;
mod overrides;
mod ownership;
mod patches;
mod pruning;
mod quiet;
mod quotas;
mod readiness;
mod refusals;
mod rollouts;
mod scheduling;
mod slices;
mod unwritten;
mod updates;
