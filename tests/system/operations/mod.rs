//! NATS as it is deployed, and monitoring.
