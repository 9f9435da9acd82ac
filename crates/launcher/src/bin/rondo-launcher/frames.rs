//! Frames on stdin and stdout.

use std::io::{self, Read, Write};

use rondo_launcher::{FrameTag, HEADER_BYTES};

/// The body of the next frame, which must have this tag.
pub fn receive(expected: FrameTag) -> io::Result<Vec<u8>> {
    let mut stdin = io::stdin().lock();
    let mut header = [0; HEADER_BYTES];
    stdin.read_exact(&mut header)?;
    let (tag, length) = FrameTag::parse(header)?;
    if tag != expected {
        return Err(io::Error::other(format!("expected {expected:?}, not {tag:?}")));
    }

    let mut body = vec![0; length];
    stdin.read_exact(&mut body)?;
    Ok(body)
}

/// Sends a frame whole, whichever thread calls.
pub fn send(tag: FrameTag, body: &[u8]) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(&tag.frame(body)?)?;
    stdout.flush()
}

/// Forwards all that comes from a pipe. Nothing is kept, since it would count against the function's memory.
pub fn forward(tag: FrameTag, mut pipe: impl Read) -> io::Result<()> {
    let mut chunk = vec![0; 64 << 10];
    loop {
        match pipe.read(&mut chunk) {
            Ok(0) => return Ok(()),
            Ok(read) => send(tag, &chunk[..read])?,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}
