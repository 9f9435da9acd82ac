//! Deletes what is left over: unused slices, and Rondo's objects in a namespace that was removed by force.

pub mod namespaces;
pub mod slices;
#[cfg(test)]
mod tests;
