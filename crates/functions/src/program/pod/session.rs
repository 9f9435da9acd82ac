//! The worker's side of the launcher's protocol, which the crate `rondo_launcher` describes.

use std::io;
use std::time::{Duration, Instant};

use rondo_launcher::{Ending, FrameTag, HEADER_BYTES, PROTOCOL, RunReport, RunRequest};
use rondo_limits::MAX_OUTPUT_BYTES;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::timeout;

use crate::process::StderrTail;
use crate::program::stdin;
use crate::{Error, Invocation, Output, offload, output};

/// How long the launcher may take over its own steps.
const LAUNCHER_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_FRAME_BYTES: usize = 1 << 20;

/// A conversation with one launcher. It must be dropped after a run that was lost, was cut short or left residue.
pub(super) struct Session {
    reader: Box<dyn AsyncRead + Unpin>,
    writer: Box<dyn AsyncWrite + Unpin>,
}

/// A run that is ready to be sent to any pod.
pub(super) struct EncodedRun {
    frames: Vec<u8>,
    program: String,
    limit: Duration,
}

/// The launcher went away.
#[derive(Debug)]
pub(super) enum LauncherLost {
    /// The function has not started, so another pod may run it.
    BeforeRun,
    /// The function may have started.
    DuringRun(io::Error),
}

/// A run that has ended.
pub(super) struct FinishedRun {
    /// What the run has left in the pod, if anything. Such a pod must not be used again.
    pub residue: Option<String>,
    stdout: Result<Vec<u8>, Error>,
    limit: Duration,
    spent: Duration,
}

impl EncodedRun {
    pub async fn new(command: &[String], invocation: Invocation) -> Result<Self, Error> {
        let Invocation { inputs, optional_refs, env, timeout, .. } = invocation;
        let program = command.first().ok_or(Error::EmptyCommand)?.clone();
        for (name, value) in &env {
            if name.is_empty() || name.contains(['=', '\0']) || value.contains('\0') {
                let reason = "it has no name, a = in its name, or a NUL character";
                return Err(Error::Env { name: name.clone(), reason });
            }
        }

        let request = RunRequest { command: command.to_vec(), env, timeout };
        let encode = move || {
            let run = FrameTag::Run.frame(&serde_json::to_vec(&request)?)?;
            let stdin = FrameTag::Stdin.frame(stdin::encode(inputs, optional_refs).as_bytes())?;
            Ok([run, stdin].concat())
        };
        let frames = offload::run(|_| encode().map_err(Error::worker("encode the inputs"))).await?;
        Ok(Self { frames, program, limit: timeout })
    }
}

impl Session {
    /// Waits for the launcher's greeting. The error is `InvalidData` if the launcher is of another version.
    pub async fn open(
        reader: impl AsyncRead + Unpin + 'static,
        writer: impl AsyncWrite + Unpin + 'static,
    ) -> io::Result<Self> {
        let mut session = Self { reader: Box::new(reader), writer: Box::new(writer) };
        match timeout(LAUNCHER_TIMEOUT, read_frame(&mut session.reader)).await?? {
            (FrameTag::Hello, greeting) if greeting == PROTOCOL.as_bytes() => Ok(session),
            _ => Err(io::ErrorKind::InvalidData.into()),
        }
    }

    /// Runs the function once.
    pub async fn run(&mut self, run: &EncodedRun) -> Result<FinishedRun, LauncherLost> {
        let started = Instant::now();
        let mut has_begun = false;
        let Self { reader, writer } = self;

        let sending = async {
            writer.write_all(&run.frames).await?;
            writer.flush().await
        };
        let receiving = async {
            timeout(LAUNCHER_TIMEOUT, read_frame(reader)).await??;
            has_begun = true;
            timeout(run.limit + LAUNCHER_TIMEOUT, read_until_end(reader, run, started)).await?
        };
        match tokio::try_join!(sending, receiving) {
            Ok(((), finished)) => Ok(finished),
            Err(cause) if has_begun => Err(LauncherLost::DuringRun(cause)),
            Err(_) => Err(LauncherLost::BeforeRun),
        }
    }
}

impl FinishedRun {
    /// Parses what the function wrote. The pod is not needed for that, and may already serve the next run.
    pub async fn output(self) -> Result<Output, Error> {
        let stdout = self.stdout?;
        offload::run_within(self.limit, self.spent, move |stop| output::parse(&stdout, stop)).await
    }
}

async fn read_frame(reader: &mut (impl AsyncRead + Unpin)) -> io::Result<(FrameTag, Vec<u8>)> {
    let mut header = [0; HEADER_BYTES];
    reader.read_exact(&mut header).await?;
    let (tag, length) = FrameTag::parse(header)?;
    if length > MAX_FRAME_BYTES {
        return Err(io::ErrorKind::InvalidData.into());
    }

    let mut body = vec![0; length];
    reader.read_exact(&mut body).await?;
    Ok((tag, body))
}

/// Collects a run's output until the launcher reports its end.
async fn read_until_end(
    reader: &mut (impl AsyncRead + Unpin),
    run: &EncodedRun,
    started: Instant,
) -> io::Result<FinishedRun> {
    let finished = |stdout, residue| FinishedRun { residue, stdout, limit: run.limit, spent: started.elapsed() };
    let mut stdout = Vec::new();
    let mut stderr = StderrTail::default();
    loop {
        let (tag, body) = read_frame(reader).await?;
        match tag {
            FrameTag::Stdout if stdout.len() + body.len() > MAX_OUTPUT_BYTES => {
                return Ok(finished(Err(Error::TooLarge), Some("a function that still writes".into())));
            }
            FrameTag::Stdout => stdout.extend(body),
            FrameTag::Stderr => stderr.push(&body),
            FrameTag::End => {
                let RunReport { ending, residue } = serde_json::from_slice(&body)?;
                return Ok(finished(check_ending(ending, &stderr, run).map(|()| stdout), residue));
            }
            _ => return Err(io::ErrorKind::InvalidData.into()),
        }
    }
}

/// Turns every ending but a clean exit into an error.
fn check_ending(ending: Ending, stderr: &StderrTail, run: &EncodedRun) -> Result<(), Error> {
    let cut_short = |status: String| Error::Failed { status, stderr: stderr.interrupted() };
    Err(match ending {
        Ending::Exited(0) => return Ok(()),
        Ending::Exited(code) => Error::Failed { status: format!("exit status {code}"), stderr: stderr.finished() },
        Ending::Signalled(signal) => cut_short(format!("killed by signal {signal}")),
        Ending::OutOfMemory => cut_short(rondo_launcher::OUT_OF_MEMORY.into()),
        Ending::Runaway => cut_short("it left processes that cannot be ended".into()),
        Ending::TimedOut => Error::Timeout { limit: run.limit, stderr: stderr.interrupted() },
        Ending::NotFound => {
            cut_short(format!("command {:?}, or its interpreter, was not found in the image", run.program))
        }
        Ending::Unstartable(cause) => Error::Start { command: run.program.clone(), cause: io::Error::other(cause) },
    })
}
