//! kube-controller-manager, with the controllers that make sense without a kubelet.

use std::path::Path;
use std::process::Command;

use super::api_server::ApiServer;
use super::credentials::Identity;
use crate::port::Port;
use crate::process::Server;
use crate::{Error, Program};

const CONTROLLERS: [&str; 8] = [
    "clusterrole-aggregation-controller",
    "garbage-collector-controller",
    "namespace-controller",
    "persistentvolume-protection-controller",
    "persistentvolumeclaim-protection-controller",
    "resourcequota-controller",
    "serviceaccount-controller",
    "ttl-after-finished-controller",
];

pub(super) fn start(program: &Path, api_server: &ApiServer, port: &Port) -> Result<Server, Error> {
    let kubeconfig = api_server.write_kubeconfig("kubeconfig-controllers", port, Identity::ControlPlane)?;
    let mut command = Command::new(program);
    command.arg("--kubeconfig").arg(kubeconfig).args([
        &format!("--controllers={}", CONTROLLERS.join(",")),
        "--leader-elect=false",
        "--secure-port=0",
        // At the default 20 requests a second, collecting thousands of objects takes minutes.
        "--kube-api-qps=1000",
        "--kube-api-burst=2000",
    ]);
    // It serves no port, so its first piece of work is the sign of life.
    Server::start(Program::ControllerManager, &command, &api_server.folder, || {
        api_server.probe(port, "/api/v1/namespaces/default/serviceaccounts/default")
    })
}
