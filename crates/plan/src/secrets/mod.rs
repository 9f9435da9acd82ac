//! Keeps secret values out of all that is shown.

pub mod conceal;
pub mod generated;
pub mod mask;
pub mod messages;
pub mod survivors;
