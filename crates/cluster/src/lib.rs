//! A JSON client for one API server, over a small trait for the transport.
//!
//! [`Cluster`] is the client. `verbs` has its reads and writes, `watch` its lists and watches, and `discovery` finds a
//! kind's path. All of them send their requests through `request`, which paces, retries and decodes them.
//!
//! This crate is internal to Rondo, and its interface may change in any release.

mod access;
mod client;
mod connector;
mod delete;
mod discovery;
mod error;
mod path;
mod printer_columns;
mod request;
mod survey;
mod throttle;
pub mod transport;
mod verbs;
mod watch;

pub use access::Right;
pub use client::Cluster;
pub use connector::{Connector, ConnectorError};
pub use delete::{DeleteOptions, OwnRecord};
pub use discovery::Resource;
pub use error::{Error, root_cause};
pub use path::Path;
pub use request::REQUEST_TIMEOUT;
pub use survey::Survey;
pub use verbs::Verb;
pub use watch::{Change, Source, Update};
