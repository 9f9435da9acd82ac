//! Asks for a synthesis from outside the stages.

use rondo_api::messages::Request;

use crate::wire::encode;
use crate::{Bus, Error, cannot};

impl Bus {
    /// Asks for a synthesis, and waits until the server has the request. It creates no stream: under a mistaken
    /// prefix that would take the request, and nobody would ever read it.
    pub async fn request(&self, request: &Request) -> Result<(), Error> {
        let subject = self.names.requests();
        let doing = format!("publish to {subject}");
        let sent = self.jetstream.publish(subject.clone(), encode(request)?).await;
        let acknowledgement = sent.map_err(cannot(&doing))?;
        acknowledgement.await.map(drop).map_err(cannot(&doing))
    }
}
