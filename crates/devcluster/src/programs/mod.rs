//! Finding the servers and their clients, and installing those that are missing.

mod cache;
mod error;
mod packages;
mod program;
mod releases;
mod route;
mod search;
mod staging;
mod system;
mod version;

use std::path::{Path, PathBuf};

pub use self::program::Program;
use self::search::Search;
use self::version::{Need, Version};
use crate::Error;

/// Usable copies of the servers' programs.
#[derive(Clone, Debug)]
pub struct Programs {
    pub(crate) etcd: Found,
    pub(crate) api_server: Found,
    pub(crate) controller_manager: Option<Found>,
    pub(crate) nats: Found,
}

/// A copy of a program whose version will do.
#[derive(Clone, Debug)]
pub(crate) struct Found {
    /// Absolute, because servers run in their own folders.
    pub(crate) path: PathBuf,
    pub(crate) version: Version,
}

impl Program {
    /// Finds or installs this one program, as [`Programs::locate`] does the servers.
    pub fn locate(self, progress: &dyn Fn(&str)) -> Result<PathBuf, Error> {
        Search::new(Need::of(self), progress).find_or_install().map(|found| found.path)
    }

    /// Finds or installs a Helm that is no older than the one whose functions Rondo's templates follow.
    pub fn locate_current_helm(progress: &dyn Fn(&str)) -> Result<PathBuf, Error> {
        Search::new(Need::current_helm(), progress).find_or_install().map(|found| found.path)
    }
}

impl Programs {
    /// Takes each program from the first of: its override variable, `PATH`, the cache, conda-forge, apt, `go install`
    /// and its publisher's release. `progress` hears of every install and of everything passed over.
    pub fn locate(progress: &dyn Fn(&str)) -> Result<Programs, Error> {
        let etcd = Search::new(Need::of(Program::Etcd), progress).find_or_install()?;
        let api_server = Search::new(Need::of(Program::ApiServer), progress).find_or_install()?;
        let mut search = Search::new(Need::controller_manager_for(api_server.version), progress);
        let controller_manager =
            if cfg!(target_os = "linux") { Some(search.find_or_install()?) } else { search.find()? };
        if controller_manager.is_none() {
            progress(
                "kube-controller-manager is not published for this system: \
                 there will be no garbage collection, and deleted namespaces will stay",
            );
        }
        let nats = Search::new(Need::of(Program::Nats), progress).find_or_install()?;
        Ok(Programs { etcd, api_server, controller_manager, nats })
    }

    /// Where a server is. Only the controller manager can be absent, and never on Linux.
    pub fn path(&self, program: Program) -> Option<&Path> {
        let found = match program {
            Program::Etcd => &self.etcd,
            Program::ApiServer => &self.api_server,
            Program::ControllerManager => self.controller_manager.as_ref()?,
            Program::Nats => &self.nats,
            Program::Helm | Program::Kubectl => return None,
        };
        Some(&found.path)
    }
}
