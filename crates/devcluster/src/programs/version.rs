//! Which versions will do, and which to install.

use std::fmt;

use super::Program;

/// The Kubernetes release to install. The envtest archive of this version also supplies etcd.
pub(super) const KUBERNETES: Version = Version(1, 34, 1);
pub(super) const NATS: Version = Version(2, 15, 3);
pub(super) const HELM: Version = Version(4, 2, 0);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Version(pub(super) u32, pub(super) u32, pub(super) u32);

impl Version {
    /// The first `major.minor.patch` in `text`.
    pub(super) fn find(text: &str) -> Option<Version> {
        text.split(|c: char| !c.is_ascii_digit() && c != '.').find_map(|word| {
            let mut numbers = word.split('.').map(|number| number.parse().ok());
            Some(Version(numbers.next()??, numbers.next()??, numbers.next()??))
        })
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.0, self.1, self.2)
    }
}

/// A program and the versions of it that will do.
#[derive(Clone, Copy)]
pub(super) struct Need {
    pub(super) program: Program,
    /// The Kubernetes release to install it from.
    pub(super) kubernetes: Version,
    oldest: Version,
    below: Option<Version>,
}

impl Need {
    pub(super) fn of(program: Program) -> Need {
        let oldest = match program {
            Program::Etcd => Version(3, 4, 0),
            Program::ApiServer | Program::ControllerManager | Program::Kubectl => Version(1, 30, 0),
            Program::Helm => Version(3, 14, 0),
            Program::Nats => Version(2, 9, 10),
        };
        Need { program, kubernetes: KUBERNETES, oldest, below: None }
    }

    pub(super) fn current_helm() -> Need {
        Need { oldest: HELM, ..Need::of(Program::Helm) }
    }

    /// Kubernetes supports a controller manager of the API server's minor version or the one before.
    pub(super) fn controller_manager_for(api_server: Version) -> Need {
        let Version(major, minor, _) = api_server;
        Need {
            program: Program::ControllerManager,
            kubernetes: api_server,
            oldest: Version(major, minor.saturating_sub(1), 0),
            below: Some(Version(major, minor.saturating_add(1), 0)),
        }
    }

    pub(super) fn check(self, version: Version) -> Result<(), String> {
        if version < self.oldest {
            Err(format!("version {version} is older than {}", self.oldest))
        } else if self.below.is_some_and(|below| version >= below) {
            Err(format!("version {version} is newer than kube-apiserver {}", self.kubernetes))
        } else {
            Ok(())
        }
    }
}

impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} or later", self.program, self.oldest)?;
        self.below.map_or(Ok(()), |below| write!(f, ", below {below}"))
    }
}
