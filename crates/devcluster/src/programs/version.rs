//! Which versions will do, and which to install.

use std::fmt;

use super::Program;
use super::error::Unusable;

/// The Kubernetes release to install. The envtest archive of this version also supplies etcd.
pub(super) const KUBERNETES: Version = Version::new(1, 34, 1);
pub(super) const NATS: Version = Version::new(2, 15, 3);
pub(super) const HELM: Version = Version::new(4, 2, 0);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Version {
    major: u32,
    minor: u32,
    patch: u32,
}

impl Version {
    const fn new(major: u32, minor: u32, patch: u32) -> Version {
        Version { major, minor, patch }
    }

    /// `major.minor`, with which conda installs the newest patch release.
    pub(super) fn series(self) -> String {
        format!("{}.{}", self.major, self.minor)
    }

    /// The first `major.minor.patch` in `text`.
    pub(super) fn find(text: &str) -> Option<Version> {
        text.split(|c: char| !c.is_ascii_digit() && c != '.').find_map(|word| {
            let mut numbers = word.split('.').map(|number| number.parse().ok());
            let major = numbers.next()??;
            let minor = numbers.next()??;
            let patch = numbers.next()??;
            Some(Version { major, minor, patch })
        })
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.major, self.minor, self.patch)
    }
}

/// A program and the versions of it that will do.
#[derive(Clone, Copy)]
pub(super) struct Need {
    pub(super) program: Program,
    /// The Kubernetes release to install it from.
    pub(super) kubernetes: Version,
    oldest: Version,
    /// The first version that is too new.
    below: Option<Version>,
}

impl Need {
    pub(super) fn of(program: Program) -> Need {
        let oldest = match program {
            Program::Etcd => Version::new(3, 4, 0),
            Program::ApiServer | Program::ControllerManager | Program::Kubectl => Version::new(1, 30, 0),
            Program::Helm => Version::new(3, 17, 0),
            Program::Nats => Version::new(2, 9, 10),
        };
        Need { program, kubernetes: KUBERNETES, oldest, below: None }
    }

    /// The Helm whose functions Rondo's templates follow, or a later one.
    pub(super) fn current_helm() -> Need {
        Need { oldest: HELM, ..Need::of(Program::Helm) }
    }

    /// Kubernetes supports a controller manager of the API server's minor version or the one before.
    pub(super) fn controller_manager_for(api_server: Version) -> Need {
        let Version { major, minor, .. } = api_server;
        Need {
            program: Program::ControllerManager,
            kubernetes: api_server,
            oldest: Version::new(major, minor.saturating_sub(1), 0),
            below: Some(Version::new(major, minor.saturating_add(1), 0)),
        }
    }

    pub(super) fn check(self, version: Version) -> Result<(), Unusable> {
        if version < self.oldest {
            return Err(Unusable::TooOld { version, oldest: self.oldest });
        }
        if self.below.is_some_and(|below| version >= below) {
            return Err(Unusable::TooNew { version, api_server: self.kubernetes });
        }
        Ok(())
    }
}

impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} or later", self.program, self.oldest)?;
        if let Some(below) = self.below {
            write!(f, ", below {below}")?;
        }
        Ok(())
    }
}
