//! Internal to Rondo: a private Kubernetes control plane and NATS server on loopback
