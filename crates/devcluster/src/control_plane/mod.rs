//! etcd, kube-apiserver and kube-controller-manager, started in that order.

mod api_server;
mod audit;
mod controllers;
mod credentials;
mod etcd;
mod probe;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

pub use credentials::key_pair;

use self::api_server::ApiServer;
use self::credentials::Identity;
use crate::port::Port;
use crate::process::{Folder, Server};
use crate::{Error, Programs, random};

/// What a [`ControlPlane`] runs besides etcd and the API server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    /// Record clients' requests in [`ControlPlane::audit_log`]. Off by default.
    pub audit: bool,
    /// Run garbage collection, namespace deletion and the other controllers that need no node. On by default; no
    /// effect where [`Programs::locate`] reported that there is no controller manager.
    pub controllers: bool,
}

impl Default for Options {
    fn default() -> Options {
        Options { audit: false, controllers: true }
    }
}

/// A Kubernetes control plane without nodes, on 127.0.0.1. Dropping it stops it and removes its files.
pub struct ControlPlane {
    // Fields drop in order: each server stops before the one it depends on.
    _controllers: Option<Server>,
    /// The API server's process, unless it has been stopped.
    running: Mutex<Option<Server>>,
    _etcd: Server,
    api_server: ApiServer,
    port: Port,
    url: String,
    kubeconfig: PathBuf,
}

impl ControlPlane {
    /// Starts the servers, and waits for `/readyz`, the `default` and `kube-system` namespaces and, with controllers,
    /// the default service account.
    pub fn start(programs: &Programs, options: Options) -> Result<ControlPlane, Error> {
        Self::start_with(programs, options, &[], &[])
    }

    /// Like [`start`](Self::start), with more `flags` for the API server. The audit log also has the request and
    /// response of each write to the resources in `audited_bodies`, which are given as API group and plural.
    pub fn start_with(
        programs: &Programs,
        options: Options,
        audited_bodies: &[(&str, &str)],
        flags: &[String],
    ) -> Result<ControlPlane, Error> {
        let folder = Folder::in_memory()?;
        let manager = if options.controllers { programs.controller_manager.as_ref() } else { None };
        let etcd = etcd::start(&programs.etcd.path, &folder)?;
        let options = Options { controllers: manager.is_some(), ..options };
        let api_server = ApiServer::configure(&programs.api_server.path, &folder, options, audited_bodies, flags)?;
        let (port, running) = Port::serve(|port| api_server.start(port))?;
        let controllers = match manager {
            Some(manager) => Some(controllers::start(&manager.path, &api_server, &port)?),
            None => None,
        };
        Ok(ControlPlane {
            kubeconfig: api_server.write_kubeconfig("kubeconfig", &port, Identity::Admin)?,
            url: api_server::url(&port),
            _controllers: controllers,
            running: Mutex::new(Some(running)),
            _etcd: etcd,
            api_server,
            port,
        })
    }

    /// `https://127.0.0.1:port`, the same across restarts.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// An administrator's kubeconfig, which only this user can read.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// Writes an administrator's kubeconfig whose requests have `user` as `impersonatedUser.username` in the audit log.
    pub fn kubeconfig_as(&self, user: &str) -> Result<PathBuf, Error> {
        // A user's name need not be a valid file name.
        let name = format!("kubeconfig-{}", random::token()?);
        self.api_server.write_kubeconfig(&name, &self.port, Identity::AdminAs(user))
    }

    /// With [`Options::audit`], a file of JSON lines: a `ResponseComplete` event for each request of a client, and also
    /// a `ResponseStarted` event for each watch. The control plane's own requests are left out.
    pub fn audit_log(&self) -> Option<&Path> {
        self.api_server.audit_log.as_deref()
    }

    /// Kills the API server, and keeps its address and data for a restart.
    pub fn stop_api_server(&self) {
        self.running.lock().unwrap_or_else(PoisonError::into_inner).take();
    }

    /// Kills the API server, which breaks every watch, and waits for a new one with the same address and data.
    pub fn restart_api_server(&self) -> Result<(), Error> {
        let mut running = self.running.lock().unwrap_or_else(PoisonError::into_inner);
        drop(running.take());
        *running = Some(self.api_server.start(&self.port)?);
        Ok(())
    }
}

impl fmt::Debug for ControlPlane {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ControlPlane").field("url", &self.url).finish_non_exhaustive()
    }
}
