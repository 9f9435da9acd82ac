//! Where a chart comes from, as `spec.helm` says.

use std::net::IpAddr;
use std::path::PathBuf;

use rondo_api::Helm;

use crate::Error;

#[derive(Debug, PartialEq)]
pub(super) enum Source {
    /// A folder or an archive on this machine.
    Folder(PathBuf),
    Remote(Remote),
}

/// A chart in a repository or a registry.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Remote {
    /// The URL of a chart repository; none for a registry.
    pub repo: Option<String>,
    /// A name in `repo`, or an `oci://` reference.
    pub chart: String,
    pub version: String,
    /// Whether these fields always mean the same archive.
    pub exact: bool,
}

/// Why `spec.helm` names no chart that may be used.
#[derive(Debug, thiserror::Error)]
pub(super) enum InvalidSource {
    #[error("spec.helm holds credentials in a URL; give them to Rondo in Helm's own configuration")]
    CredentialsInUrl,
    #[error("spec.helm.chart, repo and version may hold no line break or other control character")]
    ControlCharacter,
    #[error("with spec.helm.repo, spec.helm.chart must be the name of a chart in it")]
    NotAName,
    #[error("spec.helm.repo must start with https://, http:// or oci://")]
    UnknownScheme,
    #[error("the chart {0:?} needs spec.helm.repo, or an oci:// reference for its name")]
    NoRepo(String),
    #[error(
        "the chart {0:?} is a folder, which is for `rondo dev` and `rondo render`; \
         push it to a repository or registry"
    )]
    FolderNotAllowed(String),
    #[error("the chart {0:?} must be an absolute path")]
    RelativePath(String),
}

impl From<InvalidSource> for Error {
    fn from(invalid: InvalidSource) -> Self {
        Self::Chart(invalid.to_string())
    }
}

impl Source {
    /// Reads `spec.helm`. A folder must then pass [`Self::check_folder`].
    pub fn parse(spec: &Helm) -> Result<Self, InvalidSource> {
        let repo = spec.repo.trim_end_matches('/');
        let chart = spec.chart.as_str();
        let version = spec.version.trim();
        if [repo, chart].iter().any(|url| authority(url).contains('@')) {
            return Err(InvalidSource::CredentialsInUrl);
        }
        if [repo, chart, version].iter().any(|field| field.contains(char::is_control)) {
            return Err(InvalidSource::ControlCharacter);
        }

        let is_path = chart.starts_with(['/', '.']);
        if repo.is_empty() {
            return if chart.starts_with("oci://") {
                Ok(Self::Remote(Remote::in_registry(chart.into(), version)))
            } else if is_path {
                Ok(Self::Folder(chart.into()))
            } else {
                Err(InvalidSource::NoRepo(chart.into()))
            };
        }

        if chart.is_empty() || is_path || chart.contains("://") {
            return Err(InvalidSource::NotAName);
        }
        match repo.split_once("://") {
            Some(("oci", _)) => Ok(Self::Remote(Remote::in_registry(format!("{repo}/{chart}"), version))),
            Some(("http" | "https", _)) => Ok(Self::Remote(Remote::in_repository(repo, chart, version))),
            _ => Err(InvalidSource::UnknownScheme),
        }
    }

    /// Refuses a folder if folders are not allowed, or if its path is relative.
    pub fn check_folder(&self, allow_folders: bool) -> Result<(), InvalidSource> {
        let Self::Folder(path) = self else { return Ok(()) };
        if !allow_folders {
            return Err(InvalidSource::FolderNotAllowed(path.display().to_string()));
        }
        if path.is_relative() {
            return Err(InvalidSource::RelativePath(path.display().to_string()));
        }
        Ok(())
    }
}

impl Remote {
    fn in_repository(repo: &str, chart: &str, version: &str) -> Self {
        Self { repo: Some(repo.into()), chart: chart.into(), version: version.into(), exact: is_exact(version) }
    }

    fn in_registry(reference: String, version: &str) -> Self {
        let exact = is_exact(version) || reference.contains("@sha256:") || tag(&reference).is_some_and(is_exact);
        Self { repo: None, chart: reference, version: version.into(), exact }
    }

    /// Whether the registry is on this machine. As with Docker, it then needs no TLS.
    pub fn is_local_registry(&self) -> bool {
        let authority = authority(&self.chart);
        let host = match authority.rsplit_once(':') {
            Some((host, _port)) if !authority.ends_with(']') => host,
            _ => authority,
        };
        host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback())
    }
}

/// The part of a URL between its scheme and its path.
fn authority(url: &str) -> &str {
    url.split_once("://").and_then(|(_, rest)| rest.split('/').next()).unwrap_or_default()
}

/// What follows the colon in the last part of a reference.
pub(super) fn tag(reference: &str) -> Option<&str> {
    let name = reference.rsplit('/').next()?;
    name.split_once(':').map(|(_, tag)| tag)
}

/// Whether a version has all three numbers. To Helm, `1.2` is a range.
pub(super) fn is_exact(version: &str) -> bool {
    semver::Version::parse(version.strip_prefix('v').unwrap_or(version)).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(repo: &str, chart: &str, version: &str) -> Result<Source, InvalidSource> {
        let spec = Helm { repo: repo.into(), chart: chart.into(), version: version.into(), ..Helm::default() };
        let source = Source::parse(&spec)?;
        source.check_folder(true)?;
        Ok(source)
    }

    fn remote(repo: &str, chart: &str, version: &str) -> Remote {
        match parse(repo, chart, version) {
            Ok(Source::Remote(remote)) => remote,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn only_a_whole_version_or_a_digest_is_exact() {
        let exact = |chart, version| remote("", chart, version).exact;
        assert!(["1.2.3", "v1.2.3", "1.2.3-rc.1+b"].iter().all(|version| exact("oci://r/c", version)));
        assert!(!["", "1.2", "^1.2.3", "1.2.x", "1.2.3 - 2.0.0"].iter().any(|version| exact("oci://r:1/c", version)));
        assert!(exact("oci://r/c@sha256:00", "") && exact("oci://r/c:1.2.3", "") && !exact("oci://r/c:latest", ""));
    }

    #[test]
    fn a_registry_may_be_spelled_in_either_field() {
        assert_eq!(remote("oci://r/charts/", "c", "1"), remote("", "oci://r/charts/c", "1"));
    }

    #[test]
    fn only_loopback_registries_go_without_tls() {
        let local = |host: &&str| remote("", &format!("oci://{host}/c"), "").is_local_registry();
        assert!(["localhost", "localhost:5000", "127.0.0.1:1", "[::1]", "[::1]:1"].iter().all(local));
        assert!(!["example.com", "localhost.example.com", "127.0.0.1.example.com:1"].iter().any(local));
    }

    #[test]
    fn what_is_refused_is_told_why() {
        for (repo, chart, why) in [
            ("", "nginx", "needs spec.helm.repo"),
            ("", "--post-renderer=x", "needs spec.helm.repo"),
            ("", "./chart", "absolute path"),
            ("file:///charts", "c", "must start with"),
            ("https://r", "/charts/c", "the name of a chart"),
            ("https://me:hunter2@r", "c", "credentials"),
            ("https://r", "c\n", "line break"),
        ] {
            let message = parse(repo, chart, "").unwrap_err().to_string();
            assert!(message.contains(why) && !message.contains("hunter2"), "{message}");
        }
    }
}
