//! From slices to objects: what is written, in which order, and what may be deleted.

pub mod adoption;
pub mod before_write;
pub mod cascade;
pub mod compare;
pub mod desired;
pub mod fields;
pub mod gate;
pub mod hooks;
pub mod hub;
pub mod marks;
pub mod order;
pub mod overrides;
pub mod parting;
pub mod pass;
pub mod patch;
pub mod placeholders;
pub mod policy;
pub mod quota;
pub mod reach;
pub mod recreate;
pub mod rejection;
pub mod strategic;
pub mod update;
