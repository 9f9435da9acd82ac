//! The HTTPS transport to a real API server, from a kubeconfig.
//!
//! This crate is internal to Rondo, and its interface may change in any release.

mod config;
mod connect;
mod credentials;
mod exec;
mod proxy;

mod transport;

pub use config::{Config, ConnectError};
pub use exec::Exec;
pub use proxy::{Dialer, Proxy};
pub use transport::{Https, connect};
