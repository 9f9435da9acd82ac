//! Internal to Rondo: its decisions, as pure functions
