//! Internal to Rondo: applies a desired set of objects to one cluster
