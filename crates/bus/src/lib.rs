//! Internal to Rondo: subjects, streams, locks and sealed payloads on NATS JetStream
