//! Where a chart comes from.

use std::net::IpAddr;
use std::path::PathBuf;

use rondo_api::Helm;

#[derive(Debug, PartialEq)]
pub(super) enum Source {
    /// Or an archive.
    Folder(PathBuf),
    Remote(Remote),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Remote {
    /// The URL of a chart repository; none for a registry.
    pub(super) repo: Option<String>,
    /// A name in `repo`, or an `oci://` reference.
    pub(super) chart: String,
    pub(super) version: String,
    /// Whether it always means the same archive.
    pub(super) exact: bool,
}

impl Source {
    pub(super) fn parse(spec: &Helm, folders: bool) -> Result<Self, String> {
        let (repo, chart, version) = (spec.repo.trim_end_matches('/'), spec.chart.as_str(), spec.version.trim());
        if [repo, chart].iter().any(|url| authority(url).contains('@')) {
            return Err("spec.helm holds credentials in a URL; give them to Rondo in Helm's own configuration".into());
        }
        if [repo, chart, version].iter().any(|field| field.contains(char::is_control)) {
            return Err("spec.helm.chart, repo and version may hold no line break or other control character".into());
        }
        let (repo, chart) = match repo.split_once("://") {
            _ if repo.is_empty() && chart.starts_with("oci://") => (None, chart.into()),
            _ if repo.is_empty() => return Self::folder(chart, folders),
            _ if chart.is_empty() || chart.starts_with(['/', '.']) || chart.contains("://") => {
                return Err("with spec.helm.repo, spec.helm.chart must be the name of a chart in it".into());
            }
            Some(("oci", _)) => (None, format!("{repo}/{chart}")),
            Some(("http" | "https", _)) => (Some(repo.into()), chart.into()),
            _ => return Err("spec.helm.repo must start with https://, http:// or oci://".into()),
        };
        let tag = chart.rsplit('/').next().and_then(|name| name.split_once(':')).map_or("", |(_, tag)| tag);
        let exact = is_exact(version) || repo.is_none() && (chart.contains("@sha256:") || is_exact(tag));
        Ok(Self::Remote(Remote { repo, chart, version: version.into(), exact }))
    }

    fn folder(chart: &str, allowed: bool) -> Result<Self, String> {
        match chart.starts_with(['/', '.']) {
            false => Err(format!("the chart {chart:?} needs spec.helm.repo, or an oci:// reference for its name")),
            true if !allowed => Err(format!(
                "the chart {chart:?} is a folder, which is for `rondo dev` and `rondo render`; \
                 push it to a repository or registry"
            )),
            true if chart.starts_with('.') => Err(format!("the chart {chart:?} must be an absolute path")),
            true => Ok(Self::Folder(chart.into())),
        }
    }
}

impl Remote {
    /// As with Docker, a registry on this machine needs no TLS.
    pub(super) fn is_local_registry(&self) -> bool {
        let authority = authority(&self.chart);
        let host = authority.rsplit_once(':').filter(|_| !authority.ends_with(']')).map_or(authority, |(host, _)| host);
        host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback())
    }
}

fn authority(url: &str) -> &str {
    url.split_once("://").and_then(|(_, rest)| rest.split('/').next()).unwrap_or_default()
}

/// To Helm, `1.2` is a range.
pub(super) fn is_exact(version: &str) -> bool {
    semver::Version::parse(version.strip_prefix('v').unwrap_or(version)).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(repo: &str, chart: &str, version: &str) -> Result<Source, String> {
        Source::parse(
            &Helm { repo: repo.into(), chart: chart.into(), version: version.into(), ..Helm::default() },
            true,
        )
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
            let message = parse(repo, chart, "").unwrap_err();
            assert!(message.contains(why) && !message.contains("hunter2"), "{message}");
        }
    }
}
