//! The control plane, as a client sees it.

use std::fs;
use std::path::Path;
use std::process::Command;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rondo_devcluster::{ControlPlane, Options};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::support::{PROGRAMS, eventually, mode, processes_with};

const MAPS: &str = "/api/v1/namespaces/default/configmaps";

/// curl, knowing only what a kubeconfig says.
struct Client {
    server: String,
    authority: NamedTempFile,
    headers: Vec<String>,
}

impl Client {
    fn new(kubeconfig: &Path) -> Client {
        let config: Value = serde_json::from_slice(&fs::read(kubeconfig).unwrap()).unwrap();
        let cluster = &config["clusters"][0]["cluster"];
        let user = &config["users"][0]["user"];
        let authority = NamedTempFile::new().unwrap();
        fs::write(&authority, STANDARD.decode(cluster["certificate-authority-data"].as_str().unwrap()).unwrap())
            .unwrap();
        let headers = [
            ("Authorization: Bearer", &user["token"]),
            ("Impersonate-User:", &user["as"]),
            ("Impersonate-Group:", &user["as-groups"][0]),
        ];
        let headers =
            headers.iter().filter_map(|(name, value)| Some(format!("-H{name} {}", value.as_str()?))).collect();
        Client { server: cluster["server"].as_str().unwrap().into(), authority, headers }
    }

    fn call(&self, path: &str, flags: &[&str]) -> Value {
        let mut curl = Command::new("curl");
        curl.args(["-sS", "--noproxy", "*", "--cacert"]).arg(self.authority.path()).args(&self.headers).args(flags);
        let output = curl.arg(format!("{}{path}", self.server)).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        serde_json::from_slice(&output.stdout).unwrap_or_default()
    }

    fn create(&self, path: &str, object: Value) -> Value {
        let created = self.call(path, &["-HContent-Type: application/json", "-d", &object.to_string()]);
        assert_ne!(created["kind"], "Status", "{created}");
        created
    }

    fn lacks(&self, path: &str) -> bool {
        self.call(path, &[])["code"] == 404
    }
}

#[test]
fn controllers_outlast_a_restart_and_only_clients_are_audited() {
    let cluster = ControlPlane::start(&PROGRAMS, Options { audit: true, ..Options::default() }).unwrap();
    let alice = Client::new(&cluster.kubeconfig_as("team/alice").unwrap());
    let owner = alice.create(MAPS, json!({ "metadata": { "name": "owner" } }));
    alice.call(&format!("{MAPS}?watch=1&timeoutSeconds=1"), &[]);

    cluster.restart_api_server().unwrap();

    let admin = Client::new(cluster.kubeconfig());
    assert_eq!(admin.call(&format!("{MAPS}/owner"), &[])["metadata"]["uid"], owner["metadata"]["uid"]);
    admin.create("/api/v1/namespaces", json!({ "metadata": { "name": "brief" } }));
    admin.call("/api/v1/namespaces/brief", &["-XDELETE"]);

    let reference =
        json!({ "apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": owner["metadata"]["uid"] });
    admin.create(MAPS, json!({ "metadata": { "name": "owned", "ownerReferences": [reference] } }));
    admin.call(&format!("{MAPS}/owner"), &["-XDELETE"]);

    eventually("the dependent is collected", || admin.lacks(&format!("{MAPS}/owned")));
    eventually("the namespace is gone", || admin.lacks("/api/v1/namespaces/brief"));

    let log = fs::read_to_string(cluster.audit_log().unwrap()).unwrap();
    let events: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(events.iter().all(|event| event["user"]["username"] == "admin" && event["level"] == "Metadata"), "{log}");
    let by_alice = events.iter().filter(|event| event["impersonatedUser"]["username"] == "team/alice");
    assert_eq!(
        by_alice
            .map(|event| [&event["verb"], &event["stage"]].map(|field| field.as_str().unwrap()))
            .collect::<Vec<_>>(),
        [["create", "ResponseComplete"], ["watch", "ResponseStarted"], ["watch", "ResponseComplete"]]
    );
}

#[test]
fn a_bare_control_plane_is_private_and_gone_once_dropped() {
    let cluster = ControlPlane::start(&PROGRAMS, Options { audit: false, controllers: false }).unwrap();
    let folder = cluster.kubeconfig().parent().unwrap().to_owned();
    assert_eq!(mode(&folder), 0o700);
    assert_eq!(mode(cluster.kubeconfig()), 0o600);
    assert_eq!(cluster.audit_log(), None);
    let running = processes_with(folder.to_str().unwrap()).concat();
    assert!(running.contains("kube-apiserver") && !running.contains("kube-controller-manager"), "{running}");

    let mut client = Client::new(cluster.kubeconfig());
    assert_eq!(client.server, cluster.url());
    assert_eq!(client.call("/api/v1/namespaces/kube-system", &[])["kind"], "Namespace");
    let pod =
        json!({ "metadata": { "name": "idle" }, "spec": { "containers": [{ "name": "idle", "image": "idle" }] } });
    client.create("/api/v1/namespaces/default/pods", pod);

    let accounts = "/api/v1/namespaces/default/serviceaccounts";
    client.create(accounts, json!({ "metadata": { "name": "robot" } }));
    let issued = client.create(&format!("{accounts}/robot/token"), json!({ "spec": {} }));
    client.headers = vec![format!("-HAuthorization: Bearer {}", issued["status"]["token"].as_str().unwrap())];
    assert_eq!(client.call(MAPS, &[])["code"], 403, "a service account is known, but has no rights");
    client.headers.clear();
    assert_eq!(client.call(MAPS, &[])["code"], 401);

    drop(cluster);
    assert!(!folder.exists());
    assert_eq!(processes_with(folder.to_str().unwrap()), [""; 0]);
}
