//! kube-apiserver: how to start it, and how to reach it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::{fs, io};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;

use super::credentials::{Credentials, Identity};
use super::{Options, audit, etcd, probe};
use crate::Program;
use crate::error::{Doing, Error};
use crate::port::Port;
use crate::process::{Folder, Server};

const READINESS_PATHS: [&str; 3] = ["/readyz", "/api/v1/namespaces/default", "/api/v1/namespaces/kube-system"];

/// Everything about the API server that outlasts a restart.
pub(super) struct ApiServer {
    pub(super) folder: Arc<Folder>,
    pub(super) audit_log: Option<PathBuf>,
    program: PathBuf,
    flags: Vec<String>,
    credentials: Credentials,
}

impl ApiServer {
    /// Writes the server's credentials and audit policy into `folder`, and works out its flags.
    pub(super) fn configure(
        program: &Path,
        folder: &Arc<Folder>,
        options: Options,
        audited_bodies: &[(&str, &str)],
        more_flags: &[String],
    ) -> Result<ApiServer, Error> {
        let credentials = Credentials::generate()?;
        let mut flags = credentials.write(folder)?;
        flags.extend_from_slice(more_flags);
        let mut audit_log = None;
        if options.audit {
            flags.extend(audit::configure(folder, audited_bodies)?);
            audit_log = Some(folder.path().join(audit::LOG));
        }
        if !options.controllers {
            // These wait for a controller: one to create service accounts, the other to remove finalizers.
            flags.push("--disable-admission-plugins=ServiceAccount,StorageObjectInUseProtection".into());
        }
        Ok(ApiServer { folder: Arc::clone(folder), audit_log, program: program.into(), flags, credentials })
    }

    pub(super) fn start(&self, port: &Port) -> Result<Server, Error> {
        let mut command = Command::new(&self.program);
        command.args(&self.flags).arg("--cert-dir").arg(self.folder.path()).args([
            &format!("--etcd-servers={}", etcd::URL),
            &format!("--secure-port={}", port.address.port()),
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            // A loopback address is not a valid endpoint for the `kubernetes` Service.
            "--endpoint-reconciler-type=none",
            "--authorization-mode=RBAC",
            "--anonymous-auth=false",
            "--allow-privileged=true",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-cluster-ip-range=10.96.0.0/16",
        ]);
        Server::start(Program::ApiServer, &command, &self.folder, || {
            READINESS_PATHS.iter().try_for_each(|path| self.probe(port, path))
        })
    }

    /// Succeeds if the server answers a GET of `path` with 200.
    pub(super) fn probe(&self, port: &Port, path: &str) -> io::Result<()> {
        probe::get(port, &self.certificates()?, self.credentials.token(Identity::ControlPlane), path)
    }

    pub(super) fn write_kubeconfig(&self, name: &str, port: &Port, identity: Identity) -> Result<PathBuf, Error> {
        let authority = STANDARD.encode(self.certificates().doing("reading the API server's certificate")?);
        let mut user = json!({ "token": self.credentials.token(identity) });
        if let Identity::AdminAs(name) = identity {
            user["as"] = json!(name);
            user["as-groups"] = json!(["system:masters"]);
        }
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{ "name": "rondo", "cluster": { "server": url(port), "certificate-authority-data": authority } }],
            "users": [{ "name": "rondo", "user": user }],
            "contexts": [{ "name": "rondo", "context": { "cluster": "rondo", "user": "rondo" } }],
            "current-context": "rondo",
        });
        self.folder.write(name, &format!("{kubeconfig:#}\n"))
    }

    /// At its first start the server writes its certificate here, followed by the authority that it made to sign it.
    fn certificates(&self) -> io::Result<Vec<u8>> {
        fs::read(self.folder.path().join("apiserver.crt"))
    }
}

pub(super) fn url(port: &Port) -> String {
    format!("https://{}", port.address)
}
