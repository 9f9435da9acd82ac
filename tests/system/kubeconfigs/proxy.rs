//! A proxy on loopback that speaks HTTP's CONNECT and SOCKS5, and takes every host to be 127.0.0.1.

use std::sync::{Arc, Mutex};

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::task::AbortOnDropHandle;

use crate::support::*;

/// The user and password that the proxy wants, as they stand in a URL.
pub const LOGIN: &str = "ann:a%40b";

pub struct Proxy {
    pub address: String,
    /// The hosts that the proxy was asked for.
    pub hosts: Arc<Mutex<Vec<String>>>,
    _task: AbortOnDropHandle<()>,
}

impl Proxy {
    pub fn start() -> Self {
        let listener = block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let hosts = Arc::<Mutex<_>>::default();
        let seen = hosts.clone();
        let accept = async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(serve(BufReader::new(client), seen.clone()));
            }
        };
        Self {
            address,
            hosts,
            _task: block_on(futures::future::lazy(|_| AbortOnDropHandle::new(tokio::spawn(accept)))),
        }
    }
}

type Client = BufReader<TcpStream>;

async fn serve(mut client: Client, hosts: Arc<Mutex<Vec<String>>>) -> Option<()> {
    // A SOCKS client begins with its version number.
    let is_socks = client.fill_buf().await.ok()?.first() == Some(&5);
    let (host, port) =
        if is_socks { socks_handshake(&mut client).await? } else { connect_handshake(&mut client).await? };
    hosts.lock().unwrap().push(host);
    let mut server = TcpStream::connect(("127.0.0.1", port)).await.ok()?;
    tokio::io::copy_bidirectional(&mut client, &mut server).await.ok().map(drop)
}

/// Answers an HTTP CONNECT, and returns the host and port that it asks for.
async fn connect_handshake(client: &mut Client) -> Option<(String, u16)> {
    let mut head = String::new();
    // The head ends with a line that is only CR LF.
    while client.read_line(&mut head).await.ok()? > 2 {}
    if !head.contains(&format!("Basic {}", base64("ann:a@b"))) {
        let _ = client.write_all(b"HTTP/1.1 407 Who are you\r\n\r\n").await;
        return None;
    }
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.ok()?;
    let (host, port) = head.strip_prefix("CONNECT ")?.split(' ').next()?.rsplit_once(':')?;
    Some((host.into(), port.parse().ok()?))
}

/// RFC 1928, with the password of RFC 1929, for a host that is given by name.
async fn socks_handshake(client: &mut Client) -> Option<(String, u16)> {
    // Skips some bytes, and reads a text whose length is in the next byte.
    let counted = async |client: &mut Client, skip: usize| {
        client.read_exact(&mut vec![0; skip]).await.ok()?;
        let mut bytes = vec![0; client.read_u8().await.ok()?.into()];
        client.read_exact(&mut bytes).await.ok().and(String::from_utf8(bytes).ok())
    };
    counted(client, 1).await?;
    // Choose the method "user name and password", whatever the client has offered.
    client.write_all(&[5, 2]).await.ok()?;
    let known = [counted(client, 1).await?, counted(client, 0).await?] == ["ann", "a@b"];
    client.write_all(&[1, u8::from(!known)]).await.ok()?;
    if !known {
        return None;
    }

    let host = counted(client, 4).await?;
    let port = client.read_u16().await.ok()?;
    // Success, with 127.0.0.1:0 as the bound address.
    client.write_all(&[5, 0, 0, 1, 127, 0, 0, 1, 0, 0]).await.ok()?;
    Some((host, port))
}
