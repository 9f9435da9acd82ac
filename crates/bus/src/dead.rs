//! Keeps the messages that a stage cannot handle, and sends one again when an operator asks.

use std::time::Instant;

use async_nats::HeaderMap;
use async_nats::jetstream::stream::RawMessageErrorKind;
use async_nats::service::{NATS_SERVICE_ERROR, NATS_SERVICE_ERROR_CODE};
use futures::StreamExt;
use rondo_api::messages::{DeadLetter, VERSION};
use rondo_objects::words::shorten;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::service::inbox;
use crate::store::Store;
use crate::wire::{fit, plain_json};
use crate::{Bus, Endpoint, Error, Names, Service, Stage, cannot, decode};

/// How much of a body is kept.
const BODY: usize = 64 * 1024;

/// A dead letter as it is stored.
#[derive(Serialize, Deserialize)]
struct Kept {
    #[serde(flatten)]
    letter: DeadLetter,
    /// Whether it has only the start of its body.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    cut: bool,
}

/// Why a dead letter is not replayed: an HTTP status code, and a sentence.
struct Refusal(u16, String);

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self(503, error.to_string())
    }
}

impl Bus {
    /// Keeps a message that a stage cannot handle, with the reason.
    pub async fn bury(&self, stage: Stage, subject: &str, body: &[u8], reason: &str) -> Result<(), Error> {
        let (cut, body) = (body.len() > BODY, String::from_utf8_lossy(&body[..body.len().min(BODY)]).into());
        let reason = shorten(reason, 2048);
        let letter = Kept { letter: DeadLetter { reason, subject: subject.into(), body, version: VERSION }, cut };
        let shorter = |Kept { letter, cut }: &mut Kept| {
            *cut |= !letter.body.is_empty();
            letter.body.truncate(letter.body.floor_char_boundary(letter.body.len() / 2));
            letter.reason = shorten(&letter.reason, 400);
        };
        let letter = fit(letter, self.room(Store::Dead), plain_json, shorter)?;
        self.store(Store::Dead, self.names.dead(stage), "", letter).await
    }

    /// How many dead letters there are.
    pub async fn dead_letters(&self) -> Result<u64, Error> {
        let stream = self.jetstream.get_stream(self.names.stream(Store::Dead)).await;
        Ok(stream.map_err(cannot("count the dead letters"))?.cached_info().state.messages)
    }

    /// Replays the dead letters whose sequence numbers it is sent, for as long as the connection lives.
    pub async fn serve_replays(&self, service: &Service) -> Result<(), Error> {
        let subscribing = self.client.queue_subscribe(self.names.replays(), Stage::Watcher.as_str().into());
        let mut requests = subscribing.await.map_err(cannot("listen for replays"))?;
        while let Some(request) = requests.next().await {
            let (began, mut headers) = (Instant::now(), HeaderMap::new());
            let result = self.replay(&request.payload).await;
            service.count(Endpoint::Replay, began.elapsed(), result.as_ref().err().map(|refusal| refusal.1.as_str()));
            let answer = match result {
                Ok(subject) => json!({"version": VERSION, "subject": subject}),
                Err(Refusal(code, error)) => {
                    headers.insert(NATS_SERVICE_ERROR, error.replace(char::is_control, " "));
                    headers.insert(NATS_SERVICE_ERROR_CODE, code.to_string());
                    json!({"version": VERSION, "error": error})
                }
            };
            if let Some(inbox) = inbox(&request) {
                let _ = self.client.publish_with_headers(inbox, headers, answer.to_string().into()).await;
            }
        }
        Ok(())
    }

    /// Moves a dead letter back to its queue, and returns the subject.
    async fn replay(&self, request: &[u8]) -> Result<String, Refusal> {
        let sequence = String::from_utf8_lossy(request).trim().parse().ok().filter(|sequence| *sequence > 0);
        let sequence = sequence.ok_or(Refusal(400, "expected the sequence number of a dead letter".into()))?;
        let stream = self.jetstream.get_stream_no_info(self.names.stream(Store::Dead)).await;
        let stream = stream.map_err(cannot("read the dead letters"))?;
        let stored = match stream.get_raw_message(sequence).await {
            Err(error) if error.kind() == RawMessageErrorKind::NoMessageFound => {
                return Err(Refusal(404, format!("there is no dead letter {sequence}")));
            }
            stored => stored.map_err(cannot("read the dead letters"))?,
        };
        let DeadLetter { subject, body, .. } = replayable(&self.names, &stored.subject, &stored.payload)
            .map_err(|why| Refusal(422, format!("dead letter {sequence} cannot be replayed: {why}")))?;
        let queue = if subject == self.names.requests() {
            Store::Requests
        } else if is_for_a_part(&self.names, &subject) {
            Store::Parts
        } else {
            Store::Work
        };
        self.store(queue, subject.clone(), "", body.into()).await?;
        stream.delete_message(sequence).await.map_err(cannot("remove the dead letter after its replay"))?;
        tracing::info!("replayed dead letter {sequence} to {subject}");
        Ok(subject)
    }
}

fn is_for_a_part(names: &Names, subject: &str) -> bool {
    subject.starts_with(&format!("{}.", names.subjects(Store::Parts)))
}

/// A letter goes back only to the queue of the stage that buried it, so a replay lets nobody write to another.
fn replayable(names: &Names, buried_at: &str, payload: &[u8]) -> Result<DeadLetter, String> {
    let Kept { letter, cut } = decode(payload)?;
    let plain = letter.subject.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c));
    let from_its_queue = match Stage::ALL.into_iter().find(|stage| names.dead(*stage) == buried_at) {
        Some(Stage::Watcher) => letter.subject == names.requests(),
        Some(Stage::Applier) if is_for_a_part(names, &letter.subject) => plain,
        Some(stage) => plain && letter.subject.starts_with(&format!("{}.", names.queue(stage))),
        None => false,
    };
    match (from_its_queue, !cut && letter.body.len() < BODY) {
        (true, true) => Ok(letter),
        (false, _) => Err("its subject is none that its stage handles".into()),
        (_, false) => Err("only the start of its body was kept".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_letter_goes_back_whole_and_only_to_the_stage_that_buried_it() {
        let allowed = |stage: &str, subject: &str, body: &str| {
            let letter = json!({"subject": subject, "body": body}).to_string();
            replayable(&Names::default(), &format!("rondo.dead.{stage}"), letter.as_bytes()).is_ok()
        };
        assert!(
            allowed("watcher", "rondo.request.synthesize", "{}") && allowed("applier", "rondo.work.apply.a.b", "{}")
        );
        assert!(!allowed("applier", "rondo.work.apply.a.b", &"x".repeat(BODY)));
        for (stage, subject) in [
            ("watcher", "rondo.work.apply.a.b"),
            ("slicer", "rondo.work.apply.a.b"),
            ("nobody", "rondo.work.apply.a.b"),
            ("applier", "rondo.work.apply.a b"),
            ("applier", "$JS.API.STREAM.MSG.DELETE.RONDO_DEAD"),
        ] {
            assert!(!allowed(stage, subject, "{}"), "{stage} {subject}");
        }
    }
}
