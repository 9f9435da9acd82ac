//! Prepares the services of docker-compose.yml. Each has a volume with its own credentials and no others.

use std::collections::BTreeMap;
use std::fs::{self, OpenOptions};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use clap::Parser;
use rondo_bus::Stage;
use rondo_cluster::Cluster;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::commands::manifests::{Install, nats};

/// The volume of the API server.
const PLANE: &str = "control-plane";
/// A folder of the host, in which the user finds a kubeconfig.
const HOST: &str = "host";
const ADMIN: &str = "admin";
const SERVER: &str = "https://kube-apiserver:6443";
/// The user that the stages run as.
const STAGE_USER: u32 = 65532;

/// The secrets of all services. Their file in the control plane's volume is written last, so that its presence shows
/// that the other files were written.
#[derive(Serialize, Deserialize)]
struct Credentials {
    /// The API server's bearer tokens, by user.
    tokens: BTreeMap<String, String>,
    /// The NATS passwords, by user.
    passwords: BTreeMap<String, String>,
}

impl Credentials {
    fn read(volumes: &Path) -> Result<Self> {
        Ok(serde_json::from_slice(&fs::read(volumes.join(PLANE).join("credentials.json"))?)?)
    }

    fn create(volumes: &Path, install: &Install) -> Result<Self> {
        let mut credentials = Self { tokens: BTreeMap::new(), passwords: BTreeMap::new() };
        for user in Stage::ALL.map(Stage::as_str).into_iter().chain([ADMIN]) {
            credentials.tokens.insert(user.into(), super::password()?);
        }
        for (user, _) in nats::users(&install.subject_prefix) {
            credentials.passwords.insert(user.into(), super::password()?);
        }

        // A stage goes by its ServiceAccount's name, so that the roles of `rondo manifests` bind it.
        let line = |(user, token): (&String, &String)| match user.as_str() {
            ADMIN => format!("{token},{ADMIN},{ADMIN},system:masters\n"),
            _ => format!("{token},system:serviceaccount:{}:{},{user}\n", install.system_namespace, install.name(user)),
        };
        let (private, public) = rondo_devcluster::key_pair()?;
        for (file, text) in [
            ("tokens.csv", credentials.tokens.iter().map(line).collect()),
            ("service-accounts.key", private),
            ("service-accounts.pub", public),
            ("credentials.json", serde_json::to_string(&credentials)?),
        ] {
            write(&volumes.join(PLANE), file, &text, None)?;
        }
        Ok(credentials)
    }

    fn password(&self, user: &str) -> &str {
        self.passwords.get(user).map_or("", String::as_str)
    }
}

/// Creates the credentials unless they exist, and writes the configuration of NATS and of each stage. That is written
/// each time, since a newer Rondo may need other subjects.
pub fn credentials(volumes: &Path) -> Result<()> {
    let install = Install::try_parse_from(["rondo"])?;
    let credentials = Credentials::read(volumes).or_else(|_| Credentials::create(volumes, &install))?;
    let configuration = nats::configuration(&install.subject_prefix, |user| credentials.password(user).into());
    write(&volumes.join("nats"), "nats.conf", &configuration, None)?;
    for role in Stage::ALL.map(Stage::as_str) {
        let settings = format!("nats-user = {role:?}\nnats-password = {:?}\n", credentials.password(role));
        write(&volumes.join(role), "rondo.toml", &settings, Some(STAGE_USER))?;
    }
    Ok(())
}

/// Waits for the API server, installs the CRDs and roles, and writes the kubeconfigs of the stages and of the user.
pub async fn install(volumes: &Path, api_port: u16, nats_port: u16) -> Result<()> {
    let install = Install::try_parse_from(["rondo"])?;
    let credentials = Credentials::read(volumes)?;
    let kubeconfig = |user: &str, server: &str| -> Result<String> {
        let certificate = fs::read(volumes.join(PLANE).join("apiserver.crt")).context("it has no certificate yet")?;
        let cluster = json!({
            "server": server,
            "tls-server-name": "kubernetes",
            "certificate-authority-data": BASE64_STANDARD.encode(certificate),
        });
        Ok(serde_saphyr::to_string(&json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "rondo",
            "clusters": [{"name": "rondo", "cluster": cluster}],
            "users": [{"name": user, "user": {"token": credentials.tokens.get(user)}}],
            "contexts": [{"name": "rondo", "context": {"cluster": "rondo", "user": user}}],
        }))?)
    };
    let connect = async || -> Result<Cluster> {
        write(&volumes.join(PLANE), "kubeconfig", &kubeconfig(ADMIN, SERVER)?, None)?;
        let cluster =
            rondo_kube::connect(rondo_kube::Config::load(Some(&volumes.join(PLANE).join("kubeconfig")), None)?)?;
        // A new API server makes the namespace `default` last.
        let default_namespace = rondo_cluster::Path::collection("v1", "namespaces", "").named("default");
        cluster.get::<Value>(&default_namespace).await?.context("it has no namespaces yet")?;
        Ok(cluster)
    };
    let cluster = loop {
        match connect().await {
            Ok(cluster) => break cluster,
            Err(error) => tracing::info!("waiting for the API server: {error:#}"),
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    };
    let objects = rondo_api::crds().into_iter().chain(install.access_objects()?);
    let list = json!({"kind": "List", "items": Vec::from_iter(objects)});
    let manifests = crate::files::parse("Rondo's manifests", list.to_string().into())?;
    crate::commands::dev::apply::Inventory::new(&cluster, "default").apply(&manifests).await?;

    for role in Stage::ALL.map(Stage::as_str) {
        write(&volumes.join(role), "kubeconfig", &kubeconfig(role, SERVER)?, Some(STAGE_USER))?;
    }
    let host = volumes.join(HOST);
    let owner = Some(fs::metadata(&host)?.uid());
    write(&host, "kubeconfig", &kubeconfig(ADMIN, &format!("https://127.0.0.1:{api_port}"))?, owner)?;
    let variables = format!(
        "export KUBECONFIG=\"$PWD/.rondo/kubeconfig\"\nexport NATS_URL=nats://127.0.0.1:{nats_port}\n\
         export NATS_USER=operator\nexport NATS_PASSWORD={}\n",
        credentials.password("operator")
    );
    write(&host, "env", &variables, owner)
}

/// Replaces a file at once, with one that only its owner can read.
fn write(folder: &Path, name: &str, text: &str, owner: Option<u32>) -> Result<()> {
    let path = folder.join(name);
    let draft = folder.join(format!(".{name}"));
    let replace = || {
        let mut file = OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
        file.write_all(text.as_bytes())?;
        fchown(&file, owner, None)?;
        fs::rename(&draft, &path)
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}
