//! A loopback relay between one Rondo process and one NATS server, which can be cut.

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use crate::support::block_on;

pub struct Relay {
    pub url: String,
    cut: watch::Sender<bool>,
    _task: AbortOnDropHandle<()>,
}

impl Relay {
    pub fn to(server: String) -> Self {
        block_on(async {
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            let (cut, is_cut) = watch::channel(false);
            let url = format!("nats://{}", listener.local_addr().unwrap());
            let task = tokio::spawn(async move {
                let mut connections = JoinSet::new();
                loop {
                    while connections.try_join_next().is_some() {}
                    connections.spawn(carry(listener.accept().await.unwrap().0, server.clone(), is_cut.clone()));
                }
            });
            Self { url, cut, _task: AbortOnDropHandle::new(task) }
        })
    }

    /// From now on, connections stay open and nothing passes.
    pub fn cut(&self) {
        self.cut.send_replace(true);
    }

    /// Ends a cut. The open connections break, and what was sent meanwhile is lost.
    pub fn restore(&self) {
        self.cut.send_replace(false);
    }
}

/// Carries one connection until it ends or is cut. A cut connection stays open and silent until the cut is over.
async fn carry(mut client: TcpStream, server: String, mut is_cut: watch::Receiver<bool>) -> std::io::Result<()> {
    let mut server = TcpStream::connect(server).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    tokio::select! {
        biased;
        _ = is_cut.wait_for(|cut| *cut) => {}
        ended = tokio::io::copy_bidirectional(&mut client, &mut server) => return ended.map(drop),
    }
    let _ = is_cut.wait_for(|cut| !cut).await;
    Ok(())
}
