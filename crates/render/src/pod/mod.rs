//! Runs a function through the launcher in a pod.
