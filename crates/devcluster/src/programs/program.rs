//! The programs that this crate can find or install.

use std::fmt;

/// One of the servers, or a client of theirs. It displays as the name of its executable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Program {
    /// `etcd`
    Etcd,
    /// `kube-apiserver`
    ApiServer,
    /// `kube-controller-manager`
    ControllerManager,
    /// `nats-server`
    Nats,
    /// `helm`
    Helm,
    /// `kubectl`
    Kubectl,
}

impl Program {
    pub(super) const ALL: [Program; 6] =
        [Program::Etcd, Program::ApiServer, Program::ControllerManager, Program::Nats, Program::Helm, Program::Kubectl];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Program::Etcd => "etcd",
            Program::ApiServer => "kube-apiserver",
            Program::ControllerManager => "kube-controller-manager",
            Program::Nats => "nats-server",
            Program::Helm => "helm",
            Program::Kubectl => "kubectl",
        }
    }

    /// The environment variable with which a user chooses a copy of the program.
    pub(crate) fn variable(self) -> &'static str {
        match self {
            Program::Etcd => "RONDO_ETCD",
            Program::ApiServer => "RONDO_KUBE_APISERVER",
            Program::ControllerManager => "RONDO_KUBE_CONTROLLER_MANAGER",
            Program::Nats => "RONDO_NATS_SERVER",
            Program::Helm => "RONDO_HELM",
            Program::Kubectl => "RONDO_KUBECTL",
        }
    }

    /// The arguments that make it say its version, and reach no server.
    pub(super) fn version_arguments(self) -> &'static [&'static str] {
        match self {
            Program::Helm => &["version", "--short"],
            Program::Kubectl => &["version", "--client"],
            _ => &["--version"],
        }
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
