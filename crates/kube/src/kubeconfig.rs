//! Reads kubeconfig files as kubectl does, and screens the kubeconfigs that tenants supply.
//!
//! kube-client does the parsing and merging. Unlike kubectl it fails if a file in `KUBECONFIG` is missing, and takes an
//! empty string for a value. It trusts every kubeconfig.

use std::path::{Path, PathBuf};

use kube::config::{AuthInfo, Cluster, Kubeconfig};
use secrecy::ExposeSecret;

use crate::error::ConfigError;

/// Reads one file.
pub(crate) fn read(file: &Path) -> Result<Kubeconfig, ConfigError> {
    let mut kubeconfig = Kubeconfig::read_from(file)?;

    // kube-client has joined each path to the kubeconfig's folder, so an empty path now ends in a slash.
    let was_empty = |path: &mut String| path.ends_with('/');
    for cluster in clusters(&mut kubeconfig) {
        cluster.certificate_authority.take_if(was_empty);
    }
    for user in users(&mut kubeconfig) {
        for path in [&mut user.token_file, &mut user.client_certificate, &mut user.client_key] {
            path.take_if(was_empty);
        }
    }

    drop_empty_values(&mut kubeconfig);
    Ok(kubeconfig)
}

/// Merges those files of `KUBECONFIG` that exist. Without that variable, reads the file in the home folder.
pub(crate) fn read_default_files() -> Result<Kubeconfig, ConfigError> {
    let files: Vec<PathBuf> = match std::env::var_os("KUBECONFIG") {
        Some(list) if !list.is_empty() => std::env::split_paths(&list).collect(),
        _ => std::env::home_dir().map(|home| home.join(".kube/config")).into_iter().collect(),
    };

    let mut merged = Kubeconfig::default();
    for file in files {
        if file.exists() {
            let next = read(&file).map_err(|cause| ConfigError::InFile { file, cause: cause.into() })?;
            merged = merged.merge(next)?;
        }
    }
    Ok(merged)
}

/// Parses a tenant's kubeconfig, and refuses one that would have Rondo run a program or read a file.
pub(crate) fn parse_untrusted(text: &str) -> Result<Kubeconfig, ConfigError> {
    // The parser's message quotes the text, which holds credentials.
    let mut kubeconfig = Kubeconfig::from_yaml(text).map_err(|_| ConfigError::Malformed)?;
    drop_empty_values(&mut kubeconfig);

    for user in users(&mut kubeconfig) {
        for (field, is_set) in [
            ("exec", user.exec.is_some()),
            ("auth-provider", user.auth_provider.is_some()),
            ("tokenFile", user.token_file.is_some()),
            ("client-certificate", user.client_certificate.is_some()),
            ("client-key", user.client_key.is_some()),
        ] {
            if is_set {
                return Err(ConfigError::ForbiddenField(field));
            }
        }
    }
    if clusters(&mut kubeconfig).any(|cluster| cluster.certificate_authority.is_some()) {
        return Err(ConfigError::ForbiddenField("certificate-authority"));
    }
    Ok(kubeconfig)
}

/// To kubectl an empty value is no value, and tools write many.
fn drop_empty_values(kubeconfig: &mut Kubeconfig) {
    drop_if_empty(&mut kubeconfig.current_context);
    for context in kubeconfig.contexts.iter_mut().filter_map(|named| named.context.as_mut()) {
        drop_if_empty(&mut context.namespace);
    }
    for cluster in clusters(kubeconfig) {
        drop_if_empty(&mut cluster.certificate_authority);
        drop_if_empty(&mut cluster.certificate_authority_data);
        drop_if_empty(&mut cluster.proxy_url);
        drop_if_empty(&mut cluster.tls_server_name);
    }
    for user in users(kubeconfig) {
        for secret in [&mut user.token, &mut user.client_key_data] {
            secret.take_if(|secret| secret.expose_secret().trim().is_empty());
        }
        drop_if_empty(&mut user.username);
        drop_if_empty(&mut user.token_file);
        drop_if_empty(&mut user.impersonate);
        drop_if_empty(&mut user.impersonate_uid);
        drop_if_empty(&mut user.client_certificate);
        drop_if_empty(&mut user.client_certificate_data);
        drop_if_empty(&mut user.client_key);
    }
}

fn drop_if_empty(value: &mut Option<String>) {
    value.take_if(|text| text.is_empty());
}

fn clusters(kubeconfig: &mut Kubeconfig) -> impl Iterator<Item = &mut Cluster> {
    kubeconfig.clusters.iter_mut().filter_map(|named| named.cluster.as_mut())
}

fn users(kubeconfig: &mut Kubeconfig) -> impl Iterator<Item = &mut AuthInfo> {
    kubeconfig.auth_infos.iter_mut().filter_map(|named| named.auth_info.as_mut())
}
