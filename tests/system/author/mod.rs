//! The author's commands.
