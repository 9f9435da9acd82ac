//! A deterministic Kubernetes API server in memory, for tests.
//!
//! [`Server`] holds the objects, answers a [`Call`] at once, and logs every [`Change`]. A [`Watch`] is a position in
//! that log, so it lags for as long as its owner does not read it. Kubernetes' own controllers (the garbage collector,
//! and those that empty Namespaces and CRDs) act only when [`Server::run_controller`] is called.
//!
//! [`Model`] puts the server behind Rondo's `Transport`. A client's request waits there until the test decides its
//! [`Delivery`], so a test can let anything happen between two requests, refuse one, or lose an answer.
//!
//! The model has no access control, admission, quotas, schemas or paging, and hardly any defaults. Every list is atomic
//! in a server-side apply, except finalizers and owner references. What depends on those needs a real server.

mod call;
mod controllers;
mod discovery;
mod fields;
mod kinds;
mod network;
mod object;
mod refusal;
mod selector;
mod server;
mod validation;
mod watch;
mod writes;

pub use call::{Call, Verb};
pub use kinds::{Kind, Scope, definition};
pub use network::{Delivery, Exchange, Model, Waiting};
pub use object::{Id, metadata_only};
pub use refusal::Refusal;
pub use selector::Selection;
pub use server::{Change, Server, Snapshot};
pub use watch::{Watch, WatchEvent};
