//! A command in a container, over `pods/exec`.

use k8s_openapi::api::core::v1::Pod;
use kube::api::{Api, AttachParams, AttachedProcess};
use rondo_cluster::{Error, REQUEST_TIMEOUT};
use rondo_objects::identity::Key;
use rondo_objects::rejection::Rejection;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::timeout;

use crate::Https;

const BUFFER_BYTES: usize = 64 << 10;

/// A running command. Dropping it hangs up.
pub struct Exec {
    _process: AttachedProcess,
}

impl Https {
    /// Starts a command, and returns it with its stdout and stdin.
    pub async fn exec(
        &self,
        pod: &Key,
        container: &str,
        command: Vec<String>,
    ) -> Result<(Exec, impl AsyncRead + Unpin + use<>, impl AsyncWrite + Unpin + use<>), Error> {
        let streams = AttachParams::default().container(container).stdin(true).stdout(true).stderr(false);
        let streams = streams.max_stdin_buf_size(BUFFER_BYTES).max_stdout_buf_size(BUFFER_BYTES);
        let pods = Api::<Pod>::namespaced(self.client().await?, &pod.namespace);

        let started = timeout(REQUEST_TIMEOUT, pods.exec(&pod.name, command, &streams)).await;
        let mut process = started.map_err(|_| Error::timed_out(REQUEST_TIMEOUT))?.map_err(|error| match error {
            kube::Error::Api(status) => {
                Error::Rejected(Rejection { code: status.code, message: status.message, ..Default::default() }.into())
            }
            other => Error::unreachable(other),
        })?;

        let (Some(stdout), Some(stdin)) = (process.stdout(), process.stdin()) else {
            return Err(Error::Garbled("it has no streams".into()));
        };
        Ok((Exec { _process: process }, stdout, stdin))
    }
}
