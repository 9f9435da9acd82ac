//! Rondo's Kubernetes kinds, annotations and bus messages
