//! What a worker and the launcher in its pod say to each other. Internal to Rondo, with no promise of stability.
//!
//! Each frame is a [`FrameTag`], a big-endian length of four bytes, and that many bytes. The launcher opens with
//! `Hello`. For each run, the worker sends `Run` and `Stdin`. The launcher answers with `Begun`, any number of `Stdout`
//! and `Stderr`, and `End`.

use std::io;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The body of `Hello`. It changes whenever the frames do.
pub const PROTOCOL: &str = "rondo-launcher/1";
/// Where Rondo's image has the launcher.
pub const IN_IMAGE: &str = "/usr/local/bin/rondo-launcher";
/// The launcher's name in the folder in which it installs itself.
pub const INSTALLED_AS: &str = "launcher";
/// What a Composition's status says of a kill for memory, whether the launcher or the node reports it.
pub const OUT_OF_MEMORY: &str = "it ran out of memory and was killed; see podOverrides.resources";
/// The bytes before a frame's body.
pub const HEADER_BYTES: usize = 5;

/// What a frame holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum FrameTag {
    /// [`PROTOCOL`].
    Hello = b'H',
    /// A [`RunRequest`], as JSON.
    Run = b'R',
    /// All of the function's input.
    Stdin = b'I',
    /// Nothing. A pod that ends before this has not run the function.
    Begun = b'B',
    /// Some of the function's stdout.
    Stdout = b'O',
    /// Some of the function's stderr.
    Stderr = b'E',
    /// A [`RunReport`], as JSON.
    End = b'X',
}

impl FrameTag {
    const ALL: [Self; 7] = [Self::Hello, Self::Run, Self::Stdin, Self::Begun, Self::Stdout, Self::Stderr, Self::End];

    /// The frame that carries `body`.
    pub fn frame(self, body: &[u8]) -> io::Result<Vec<u8>> {
        let length = u32::try_from(body.len()).map_err(io::Error::other)?;
        Ok([&[self as u8][..], &length.to_be_bytes(), body].concat())
    }

    /// The tag of a frame, and the length of its body.
    pub fn parse([tag, length @ ..]: [u8; HEADER_BYTES]) -> io::Result<(Self, usize)> {
        let tag = Self::ALL.into_iter().find(|known| *known as u8 == tag).ok_or(io::ErrorKind::InvalidData)?;
        Ok((tag, u32::from_be_bytes(length) as usize))
    }
}

/// One run. It is not `Debug`, because variables may be confidential.
#[derive(Serialize, Deserialize)]
pub struct RunRequest {
    /// The program and its arguments.
    pub command: Vec<String>,
    /// What is added to the container's environment.
    pub env: Vec<(String, String)>,
    /// When the function is killed.
    pub timeout: Duration,
}

/// How a run ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunReport {
    /// What became of the function.
    pub ending: Ending,
    /// What the run has left that could not be cleared away, if anything. Such a pod must not be used again.
    pub residue: Option<String>,
}

/// What became of a function.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    /// The function exited with this status.
    Exited(i32),
    /// The function died of this signal.
    Signalled(i32),
    /// The kernel killed one of the function's processes for want of memory.
    OutOfMemory,
    /// The function's time was up.
    TimedOut,
    /// The function left processes that could not be ended.
    Runaway,
    /// The image has no such command.
    NotFound,
    /// The function could not be started, for this reason.
    Unstartable(String),
}
