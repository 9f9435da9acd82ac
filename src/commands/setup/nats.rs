//! The passwords and the certificate of the bundled NATS server.

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rondo_cluster::{Path, Verb};
use rondo_kube::Config;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::commands::manifests::{Install, nats};

/// Creates the Secrets that are missing. With TLS, it leaves the server's certificate and key in `tls_folder`.
pub async fn secrets(install: &Install, tls_folder: &std::path::Path) -> Result<()> {
    let cluster = rondo_kube::connect(Config::load(None, None)?)?;
    let secrets = Path::collection("v1", "secrets", &install.system_namespace);
    let create = async |name: &str, data: Value| {
        let secret = json!({"metadata": {"name": name}, "stringData": data});
        match cluster.write::<IgnoredAny>(Verb::Create, &secrets, &secret).await {
            Err(error) if error.code() == 409 => Ok(()),
            other => other.map(drop).with_context(|| format!("cannot create the Secret {name}")),
        }
    };
    for (user, _) in nats::users(&install.subject_prefix) {
        create(&nats::secret_name(install, user), json!({"NATS_USER": user, "NATS_PASSWORD": super::password()?}))
            .await?;
    }
    if !install.nats_tls {
        return Ok(());
    }
    let name = nats::tls_secret_name(install);
    create(&name, certificate(nats::host(install))?).await?;
    let secret: Value = cluster.get(&secrets.clone().named(&name)).await?.unwrap_or_default();
    for file in ["ca.crt", "tls.crt", "tls.key"] {
        let data = secret["data"][file].as_str().with_context(|| format!("the Secret {name} has no {file}"))?;
        let path = tls_folder.join(file);
        std::fs::write(&path, BASE64_STANDARD.decode(data)?)
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

/// A certificate for the Service and for a forwarded port. Its CA's key is not kept, so the CA signs nothing else.
fn certificate(host: String) -> Result<Value> {
    let mut ca = CertificateParams::default();
    ca.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    ca.distinguished_name.push(DnType::CommonName, format!("CA of {host}"));
    let ca = CertifiedIssuer::self_signed(ca, KeyPair::generate()?)?;
    let key = KeyPair::generate()?;
    let server = CertificateParams::new([host, "localhost".into(), "127.0.0.1".into()])?.signed_by(&key, &ca)?;
    Ok(json!({"ca.crt": ca.pem(), "tls.crt": server.pem(), "tls.key": key.serialize_pem()}))
}
