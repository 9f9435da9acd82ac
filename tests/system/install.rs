//! What `rondo manifests` prints.
