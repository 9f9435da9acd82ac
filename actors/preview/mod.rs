//! What the actors would do, worked out without writing anything.
