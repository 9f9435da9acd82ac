use std::fmt;

/// One of the servers. It displays as the name of its executable.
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
}

impl Program {
    pub(super) const ALL: [Program; 4] = [Program::Etcd, Program::ApiServer, Program::ControllerManager, Program::Nats];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Program::Etcd => "etcd",
            Program::ApiServer => "kube-apiserver",
            Program::ControllerManager => "kube-controller-manager",
            Program::Nats => "nats-server",
        }
    }

    pub(crate) fn variable(self) -> &'static str {
        match self {
            Program::Etcd => "RONDO_ETCD",
            Program::ApiServer => "RONDO_KUBE_APISERVER",
            Program::ControllerManager => "RONDO_KUBE_CONTROLLER_MANAGER",
            Program::Nats => "RONDO_NATS_SERVER",
        }
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
