//! Internal to Rondo: a private Kubernetes control plane and NATS server on loopback.
//!
//! [`Programs::locate`] finds or installs the real servers; [`ControlPlane`] and [`Nats`] run them. Every call blocks.
//! [`Program::locate`] does the same for `helm` and `kubectl`, which only some callers need.
//! The servers and their files go when their value is dropped or the owning process ends, even by `SIGKILL`.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `RONDO_ETCD`, `RONDO_KUBE_APISERVER`, `RONDO_KUBE_CONTROLLER_MANAGER`, `RONDO_NATS_SERVER`, `RONDO_HELM`, `RONDO_KUBECTL` | The program to use. An unusable one is an error |
//! | `RONDO_CACHE_DIR` | Where installed programs are kept. Default: `$XDG_CACHE_HOME/rondo`, else `~/.cache/rondo` |
//! | `RONDO_DOWNLOAD_MIRROR` | Fetch the release file `https://HOST/PATH` from `$RONDO_DOWNLOAD_MIRROR/HOST/PATH` |

mod control_plane;
mod error;
mod nats;
mod port;
mod process;
mod programs;
mod random;

pub use control_plane::{ControlPlane, Options, key_pair};
pub use error::Error;
pub use nats::Nats;
pub use programs::{Program, Programs};
pub use random::token;

// Test binaries keep these in statics.
const _: () = {
    const fn shareable<T: Send + Sync>() {}
    shareable::<(ControlPlane, Nats, Programs, Error)>();
};
