//! The web page. Every screen is drawn here, and a small script fetches it again to keep it live.
//!
//! A request passes `guard`, and `routes` gives it to one of the `screens` or to `actions`. They draw on the `site`,
//! which keeps the fleet, the state of the stages and the previews up to date in the background.
//!
//! This crate is internal to Rondo, and its interface may change in any release.

mod actions;
mod cache;
mod guard;
mod monitor;
mod previews;
mod query;
mod routes;
mod screens;
mod site;

use std::convert::Infallible;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rondo_config::Config;
use tokio::net::TcpListener;
use tokio::task::spawn_local;

use self::site::Site;

/// A page that listens, and has yet to answer.
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    site: Rc<Site>,
}

impl Server {
    /// Listens on a loopback address. The page acts with the credentials of `config`, and shows its shard.
    pub async fn bind(address: SocketAddr, config: Config) -> Result<Self> {
        ensure!(
            address.ip().is_loopback(),
            "{address} is not on loopback, and the page acts with your credentials; \
             use `ssh -L` to reach it from elsewhere"
        );
        let listener = TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
        Ok(Self { address: listener.local_addr()?, listener, site: Rc::new(Site::new(config)?) })
    }

    /// The page's address, with the secret that every request needs.
    pub fn url(&self) -> String {
        format!("http://{}/{}/", self.address, self.site.secret)
    }

    /// Answers until it is dropped. It has to run on a local task set.
    ///
    /// `axum::serve` would move connections to other threads, and would put no time limit on a request's headers.
    pub async fn serve(self) -> Infallible {
        let router = routes::router(&self.site);
        loop {
            let Ok((stream, _)) = self.listener.accept().await else {
                // Out of file descriptors, most likely.
                tokio::time::sleep(Duration::from_secs(1)).await;
                continue;
            };
            let service = TowerToHyperService::new(router.clone());
            spawn_local(http1::Builder::new().timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), service));
        }
    }
}
