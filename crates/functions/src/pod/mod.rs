//! Runs a function through the launcher in a pod. The caller provides the pod, and the pipes to its launcher.

use std::io;
use std::time::{Duration, Instant};

use rondo_launcher::{Ending, HEADER, PROTOCOL, Report, Request, Tag};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::timeout;

use crate::local::stdin;
use crate::local::tail::Tail;
use crate::memory::OUTPUT_BYTES;
use crate::{Error, Invocation, Output, offload, output};

/// How long the launcher may take over its own steps.
const ANSWER: Duration = Duration::from_secs(20);
const MAX_FRAME: usize = 1 << 20;

/// A conversation with one launcher. It must be dropped after a run that was lost, cut short or left residue.
pub struct Session {
    reader: Box<dyn AsyncRead + Unpin>,
    writer: Box<dyn AsyncWrite + Unpin>,
}

/// A run that is ready to be sent to any pod.
pub struct Prepared {
    frames: Vec<u8>,
    program: String,
    limit: Duration,
}

/// The launcher went away.
#[derive(Debug)]
pub struct Lost {
    /// Whether the function may have started.
    pub begun: bool,
    /// What was noticed.
    pub cause: io::Error,
}

/// A run that has ended.
pub struct Finished {
    /// Why the pod must not be used again, if it must not.
    pub residue: Option<String>,
    stdout: Result<Vec<u8>, Error>,
    limit: Duration,
    spent: Duration,
}

impl Prepared {
    /// Encodes a run of `command`.
    pub async fn new(command: &[String], call: Invocation) -> Result<Self, Error> {
        let program = command.first().ok_or(Error::EmptyCommand)?.clone();
        let unfit =
            |(name, value): &&(String, String)| name.is_empty() || name.contains(['=', '\0']) || value.contains('\0');
        if let Some((name, _)) = call.env.iter().find(unfit) {
            return Err(Error::Env {
                name: name.clone(),
                reason: "it has no name, a = in its name, or a NUL character",
            });
        }
        let request = Request { command: command.to_vec(), env: call.env, timeout: call.timeout };
        let encode = move || {
            let input = stdin::encode(call.inputs, call.optional_refs);
            Ok([Tag::Run.frame(&serde_json::to_vec(&request)?)?, Tag::Stdin.frame(input.as_bytes())?].concat())
        };
        let frames = offload::run(|_| encode().map_err(Error::worker("encode the inputs"))).await?;
        Ok(Self { frames, program, limit: call.timeout })
    }
}

impl Session {
    /// Waits for the launcher's greeting. The error is `InvalidData` if it is of another version.
    pub async fn open(
        reader: impl AsyncRead + Unpin + 'static,
        writer: impl AsyncWrite + Unpin + 'static,
    ) -> io::Result<Self> {
        let mut session = Self { reader: Box::new(reader), writer: Box::new(writer) };
        match timeout(ANSWER, receive(&mut session.reader)).await?? {
            (Tag::Hello, greeting) if greeting == PROTOCOL.as_bytes() => Ok(session),
            _ => Err(io::ErrorKind::InvalidData.into()),
        }
    }

    /// Runs the function once.
    pub async fn run(&mut self, run: &Prepared) -> Result<Finished, Lost> {
        let (started, mut begun) = (Instant::now(), false);
        let Self { reader, writer } = self;
        let listen = async {
            timeout(ANSWER, receive(reader)).await??;
            begun = true;
            timeout(run.limit + ANSWER, collect(reader, run)).await?
        };
        let speak = async {
            writer.write_all(&run.frames).await?;
            writer.flush().await
        };
        match tokio::try_join!(speak, listen) {
            Ok(((), (stdout, residue))) => Ok(Finished { residue, stdout, limit: run.limit, spent: started.elapsed() }),
            Err(cause) => Err(Lost { begun, cause }),
        }
    }
}

impl Finished {
    /// Reads what the function wrote. The pod is not needed for that.
    pub async fn output(self) -> Result<Output, Error> {
        let stdout = self.stdout?;
        offload::run_within(self.limit, self.spent, move |stop| output::parse(&stdout, stop)).await
    }
}

async fn receive(reader: &mut (impl AsyncRead + Unpin)) -> io::Result<(Tag, Vec<u8>)> {
    let mut header = [0; HEADER];
    reader.read_exact(&mut header).await?;
    let (tag, length) = Tag::parse(header)?;
    if length > MAX_FRAME {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let mut body = vec![0; length];
    reader.read_exact(&mut body).await?;
    Ok((tag, body))
}

/// The stdout of a successful run, and the run's residue.
async fn collect(
    reader: &mut (impl AsyncRead + Unpin),
    run: &Prepared,
) -> io::Result<(Result<Vec<u8>, Error>, Option<String>)> {
    let (mut stdout, mut tail) = (Vec::new(), Tail::default());
    let report: Report = loop {
        match receive(reader).await? {
            (Tag::Stdout, bytes) if stdout.len() + bytes.len() > OUTPUT_BYTES => {
                return Ok((Err(Error::TooLarge), Some("a function that still writes".into())));
            }
            (Tag::Stdout, bytes) => stdout.extend(bytes),
            (Tag::Stderr, bytes) => tail.push(&bytes),
            (Tag::End, report) => break serde_json::from_slice(&report)?,
            _ => return Err(io::ErrorKind::InvalidData.into()),
        }
    };
    let cut_short = |status: String| Error::Failed { status, stderr: tail.interrupted() };
    let error = match report.ending {
        Ending::Exited(0) => return Ok((Ok(stdout), report.residue)),
        Ending::Exited(code) => Error::Failed { status: format!("exit status {code}"), stderr: tail.finished() },
        Ending::Signalled(signal) => cut_short(format!("killed by signal {signal}")),
        Ending::OutOfMemory => cut_short(rondo_launcher::OUT_OF_MEMORY.into()),
        Ending::Runaway => cut_short("it left processes that cannot be ended".into()),
        Ending::TimedOut => Error::Timeout { limit: run.limit, stderr: tail.interrupted() },
        Ending::NotFound => {
            cut_short(format!("command {:?}, or its interpreter, was not found in the image", run.program))
        }
        Ending::Unstartable(cause) => Error::Start { command: run.program.clone(), cause: io::Error::other(cause) },
    };
    Ok((Err(error), report.residue))
}
