//! The HTTPS transport to a real API server, from a kubeconfig.
//!
//! kube-client parses and merges kubeconfigs, verifies the server, sets the impersonation headers and runs `pods/exec`.
//! hyper-util speaks to proxies. Rondo promises that whatever works with kubectl works with it, and kube-client's own
//! client falls short of that for credentials and proxies. Each module here begins by saying where.
//!
//! This crate is internal to Rondo, and its interface may change in any release.

mod client;
mod config;
mod connection;
mod connector;
mod credentials;
mod dialer;
mod error;
mod exec;
mod kubeconfig;
mod plugin;
mod proxy;
mod transport;

pub use config::Config;
pub use connector::KubeconfigConnector;
pub use dialer::Dialer;
pub use error::{ConnectError, InvalidProxy};
pub use exec::Exec;
pub use proxy::Proxy;
pub use transport::{Https, connect};
