//! Picks the server, the user and the proxy from a kubeconfig.

use std::path::Path;

use http::Uri;
use kube::config::{AuthInfo, Cluster, Kubeconfig};

use crate::error::{ConfigError, ConnectError, SetupError};
use crate::kubeconfig;
use crate::proxy::Proxy;

/// kube-client panics if a server's URL is too long to take a path.
const MAX_URL_LENGTH: usize = 2048;

/// Where an API server is, and how to log in.
#[derive(Clone)]
pub struct Config {
    /// The namespace of the context.
    pub default_namespace: String,
    pub(crate) inner: kube::Config,
    pub(crate) proxy: Option<Proxy>,
}

impl Config {
    /// What kubectl would use: the given file, else `KUBECONFIG` or the home folder's, else the pod's own account.
    pub fn load(file: Option<&Path>, context: Option<&str>) -> Result<Self, ConnectError> {
        let loaded = match file {
            Some(file) => kubeconfig::read(file)
                .and_then(|kubeconfig| Self::from_kubeconfig(kubeconfig, context))
                .map_err(|cause| SetupError::GivenFile { file: file.into(), cause }),
            None => Self::from_default_files(context).map_err(SetupError::DefaultFiles),
        };
        Ok(loaded?)
    }

    /// The configuration in a kubeconfig that a Composition's author wrote. It may not run a program or name a file.
    pub fn untrusted(text: &str) -> Result<Self, ConnectError> {
        let loaded = kubeconfig::parse_untrusted(text).and_then(|kubeconfig| Self::from_kubeconfig(kubeconfig, None));
        Ok(loaded.map_err(SetupError::Untrusted)?)
    }

    /// The same server, with no credentials.
    pub fn anonymous(mut self) -> Self {
        self.inner.auth_info = AuthInfo::default();
        self
    }

    fn from_default_files(context: Option<&str>) -> Result<Self, ConfigError> {
        let kubeconfig = kubeconfig::read_default_files()?;
        if kubeconfig.current_context.is_none() && context.is_none() {
            return Self::new(kube::Config::incluster().map_err(ConfigError::NoContext)?, None);
        }
        Self::from_kubeconfig(kubeconfig, context)
    }

    fn from_kubeconfig(mut kubeconfig: Kubeconfig, context: Option<&str>) -> Result<Self, ConfigError> {
        if let Some(context) = context {
            kubeconfig.current_context = Some(context.into());
        }

        let mut proxy_url = None;
        if let Some(cluster) = current_cluster(&mut kubeconfig) {
            // With no value here kube-client parses `HTTPS_PROXY`, and fails on one that kubectl would not even read.
            proxy_url = cluster.proxy_url.replace("unused".into());

            // kubectl takes base64 that is folded into lines, and a server without a scheme. kube-client takes neither.
            if let Some(data) = &mut cluster.certificate_authority_data {
                data.retain(|c| !c.is_whitespace());
            }
            if let Some(server) = &mut cluster.server
                && !server.contains("://")
            {
                server.insert_str(0, "https://");
            }
        }
        Self::new(kube::Config::try_from(kubeconfig)?, proxy_url.as_deref())
    }

    fn new(inner: kube::Config, proxy_url: Option<&str>) -> Result<Self, ConfigError> {
        check_server(&inner.cluster_url)?;
        let proxy = match proxy_url {
            Some(text) => Some(Proxy::parse("its proxy-url", text)?),
            None => Proxy::from_environment(&inner.cluster_url)?,
        };
        Ok(Self { default_namespace: inner.default_namespace.clone(), inner, proxy })
    }
}

fn current_cluster(kubeconfig: &mut Kubeconfig) -> Option<&mut Cluster> {
    let current = kubeconfig.current_context.as_ref()?;
    let context = kubeconfig.contexts.iter().find(|named| named.name == *current)?.context.as_ref()?;
    kubeconfig.clusters.iter_mut().find(|named| named.name == context.cluster)?.cluster.as_mut()
}

fn check_server(url: &Uri) -> Result<(), ConfigError> {
    if !matches!(url.scheme_str(), Some("http" | "https")) || url.host().is_none_or(str::is_empty) {
        return Err(ConfigError::InvalidServer);
    }
    // The URL is shown in statuses, so it must not hold a password.
    let has_user = url.authority().is_some_and(|authority| authority.as_str().contains('@'));
    if has_user || url.to_string().len() > MAX_URL_LENGTH {
        return Err(ConfigError::UnsafeServer);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn untrusted(mut cluster: Value, user: Value) -> Result<Config, String> {
        if cluster["server"].is_null() {
            cluster["server"] = "localhost:6443".into();
        }
        let kubeconfig = json!({
            "current-context": "main",
            "contexts": [{"name": "main", "context": {"cluster": "main", "user": "main"}}],
            "clusters": [{"name": "main", "cluster": cluster}],
            "users": [{"name": "main", "user": user}],
        });
        Config::untrusted(&kubeconfig.to_string()).map_err(|error| error.to_string())
    }

    #[test]
    fn an_untrusted_kubeconfig_may_not_run_a_program_or_name_a_file() {
        let refusal =
            |field| Some(format!("it sets {field}, but may not run a program or name a file; embed the credentials"));
        for (field, value) in [
            ("exec", json!({"command": "plugin"})),
            ("auth-provider", json!({"name": "gcp"})),
            ("tokenFile", json!("file")),
            ("client-certificate", json!("file")),
            ("client-key", json!("file")),
        ] {
            assert_eq!(untrusted(json!({}), json!({field: value})).err(), refusal(field));
        }
        let authority = "certificate-authority";
        assert_eq!(untrusted(json!({authority: "file"}), json!({})).err(), refusal(authority));
    }

    #[test]
    fn an_empty_path_names_no_file_and_a_server_needs_no_scheme() {
        let config = untrusted(json!({"certificate-authority": ""}), json!({"tokenFile": ""})).unwrap();
        assert_eq!(config.inner.cluster_url, "https://localhost:6443/");
    }

    #[test]
    fn no_error_repeats_a_secret() {
        for (cluster, user) in [
            (json!({"server": "https://ann:hunter2@localhost"}), json!({})),
            (json!({"proxy-url": "ftp://ann:hunter2@localhost"}), json!({})),
            (json!({}), json!({"token": {"hunter2": "hunter2"}})),
        ] {
            let error = untrusted(cluster, user).err().unwrap();
            assert!(!error.contains("hunter"), "{error}");
        }
    }
}
