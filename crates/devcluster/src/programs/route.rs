//! The ways to install a program.

use std::fmt;
use std::path::PathBuf;

use super::error::InstallError;
use super::releases::Release;
use super::staging::Staging;
use super::system::tool;
use super::version::{HELM, NATS, Need};
use super::{Program, packages};

/// Where to get a program, with the name of its package there.
pub(super) enum Route {
    Conda(String),
    Apt(&'static str),
    Go(String),
    Release(Release),
}

impl Route {
    /// The routes that provide a program, in the order to try them.
    pub(super) fn all(need: Need) -> Vec<Route> {
        let mut routes = match need.program {
            Program::Etcd => vec![Route::Conda("etcd".into()), Route::Apt("etcd-server")],
            Program::ApiServer | Program::ControllerManager => {
                vec![Route::Conda(format!("kubernetes-server={}", need.kubernetes.series()))]
            }
            Program::Kubectl => {
                vec![Route::Conda(format!("kubernetes-client={}", need.kubernetes.series()))]
            }
            Program::Helm => vec![Route::Conda(format!("kubernetes-helm={}", HELM.series()))],
            Program::Nats => {
                vec![Route::Apt("nats-server"), Route::Go(format!("github.com/nats-io/nats-server/v2@v{NATS}"))]
            }
        };
        routes.push(Route::Release(Release::of(need)));
        routes
    }

    /// Names the tools that could take this route, if the machine has none of them.
    pub(super) fn missing_tool(&self) -> Option<String> {
        let any_of: &[&str] = match self {
            Route::Conda(_) => &packages::CONDA,
            Route::Apt(_) => &["apt-get"],
            Route::Go(_) => &["go"],
            Route::Release(_) => &["curl", "wget"],
        };
        let has_one = any_of.iter().any(|name| tool(name).is_some());
        if has_one { None } else { Some(any_of.join(" or ")) }
    }

    /// Returns the folder that holds the programs.
    pub(super) fn fetch(&self, staging: &Staging) -> Result<PathBuf, InstallError> {
        match self {
            Route::Conda(package) => packages::conda(package, staging),
            Route::Apt(package) => packages::apt(package, staging),
            Route::Go(module) => packages::go(module, staging),
            Route::Release(release) => release.fetch(staging),
        }
    }

    /// How to take this route by hand.
    pub(super) fn instruction(&self) -> String {
        match self {
            Route::Conda(package) => format!("conda install -c conda-forge {package}"),
            Route::Apt(package) => format!("apt-get install {package}"),
            Route::Go(module) => format!("go install {module}"),
            Route::Release(release) => format!("download {}", release.url()),
        }
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Route::Conda(_) => "conda-forge",
            Route::Apt(_) => "apt",
            Route::Go(_) => "its Go module",
            Route::Release(_) => "its publisher's release",
        })
    }
}
