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
use crate::wire::{plain_json, shrink_to_fit};
use crate::{Bus, DecodeError, Endpoint, Error, Names, Service, Stage, cannot, decode};

/// How much of a body is kept.
const MAX_BODY_BYTES: usize = 64 * 1024;

/// A dead letter as it is stored.
#[derive(Serialize, Deserialize)]
struct StoredLetter {
    #[serde(flatten)]
    letter: DeadLetter,
    /// Whether the letter has only the start of the message's body.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    cut: bool,
}

/// Why a dead letter is not replayed.
#[derive(Debug, thiserror::Error)]
enum ReplayError {
    #[error("expected the sequence number of a dead letter")]
    BadRequest,
    #[error("there is no dead letter {0}")]
    NotFound(u64),
    #[error("dead letter {sequence} cannot be replayed: {cause}")]
    Unreplayable { sequence: u64, cause: Unreplayable },
    #[error(transparent)]
    Bus(#[from] Error),
}

#[derive(Debug, thiserror::Error)]
enum Unreplayable {
    #[error(transparent)]
    Malformed(#[from] DecodeError),
    #[error("its subject is none that its stage handles")]
    ForeignSubject,
    #[error("only the start of its body was kept")]
    Truncated,
}

impl ReplayError {
    /// NATS services answer with HTTP's status codes.
    fn code(&self) -> u16 {
        match self {
            Self::BadRequest => 400,
            Self::NotFound(_) => 404,
            Self::Unreplayable { .. } => 422,
            Self::Bus(_) => 503,
        }
    }
}

impl Bus {
    /// Keeps a message that a stage cannot handle, with the reason.
    pub async fn dead_letter(&self, stage: Stage, subject: &str, body: &[u8], reason: &str) -> Result<(), Error> {
        let letter = DeadLetter {
            reason: shorten(reason, 2048),
            subject: subject.into(),
            body: String::from_utf8_lossy(&body[..body.len().min(MAX_BODY_BYTES)]).into(),
            version: VERSION,
        };
        let stored = StoredLetter { letter, cut: body.len() > MAX_BODY_BYTES };

        let shorter = |StoredLetter { letter, cut }: &mut StoredLetter| {
            *cut |= !letter.body.is_empty();
            letter.body.truncate(letter.body.floor_char_boundary(letter.body.len() / 2));
            letter.reason = shorten(&letter.reason, 400);
        };
        let encoded = shrink_to_fit(stored, self.max_body(Store::Dead), plain_json, shorter)?;
        self.store(Store::Dead, self.names.dead(stage), "", encoded).await
    }

    /// How many dead letters there are.
    pub async fn dead_letters(&self) -> Result<u64, Error> {
        let stream = self.jetstream.get_stream(self.names.stream(Store::Dead)).await;
        Ok(stream.map_err(cannot("count the dead letters"))?.cached_info().state.messages)
    }

    /// Replays the dead letters whose sequence numbers operators send, for as long as the connection lives.
    pub async fn serve_replays(&self, service: &Service) -> Result<(), Error> {
        let subscribing = self.client.queue_subscribe(self.names.replays(), Stage::Watcher.as_str().into());
        let mut requests = subscribing.await.map_err(cannot("listen for replays"))?;
        while let Some(request) = requests.next().await {
            let began = Instant::now();
            let result = self.replay(&request.payload).await;
            let message = result.as_ref().err().map(ReplayError::to_string);
            service.count(Endpoint::Replay, began.elapsed(), message.as_deref());

            let mut headers = HeaderMap::new();
            let answer = match result {
                Ok(subject) => json!({"version": VERSION, "subject": subject}),
                Err(error) => {
                    headers.insert(NATS_SERVICE_ERROR, error.to_string().replace(char::is_control, " "));
                    headers.insert(NATS_SERVICE_ERROR_CODE, error.code().to_string());
                    json!({"version": VERSION, "error": message})
                }
            };
            if let Some(inbox) = inbox(&request) {
                let _ = self.client.publish_with_headers(inbox, headers, answer.to_string().into()).await;
            }
        }
        Ok(())
    }

    /// Moves a dead letter back to its queue, and returns the subject.
    async fn replay(&self, request: &[u8]) -> Result<String, ReplayError> {
        let Ok(sequence @ 1..) = String::from_utf8_lossy(request).trim().parse::<u64>() else {
            return Err(ReplayError::BadRequest);
        };

        let stream = self.jetstream.get_stream_no_info(self.names.stream(Store::Dead)).await;
        let stream = stream.map_err(cannot("read the dead letters"))?;
        let stored = match stream.get_raw_message(sequence).await {
            Err(error) if error.kind() == RawMessageErrorKind::NoMessageFound => {
                return Err(ReplayError::NotFound(sequence));
            }
            stored => stored.map_err(cannot("read the dead letters"))?,
        };
        let DeadLetter { subject, body, .. } = replayable(&self.names, &stored.subject, &stored.payload)
            .map_err(|cause| ReplayError::Unreplayable { sequence, cause })?;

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

/// A letter goes back only to the queue of the stage that gave it up, so a replay lets no stage write to another's.
fn replayable(names: &Names, stored_at: &str, payload: &[u8]) -> Result<DeadLetter, Unreplayable> {
    let StoredLetter { letter, cut } = decode(payload)?;
    let stage = Stage::ALL.into_iter().find(|stage| names.dead(*stage) == stored_at);
    if !stage.is_some_and(|stage| is_in_queue(names, stage, &letter.subject)) {
        return Err(Unreplayable::ForeignSubject);
    }
    if cut || letter.body.len() >= MAX_BODY_BYTES {
        return Err(Unreplayable::Truncated);
    }
    Ok(letter)
}

fn is_in_queue(names: &Names, stage: Stage, subject: &str) -> bool {
    let is_plain = subject.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c));
    match stage {
        Stage::Watcher => subject == names.requests(),
        Stage::Applier if is_for_a_part(names, subject) => is_plain,
        _ => is_plain && subject.starts_with(&format!("{}.", names.queue(stage))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_letter_goes_back_whole_and_only_to_the_stage_that_gave_it_up() {
        let allowed = |stage: &str, subject: &str, body: &str| {
            let letter = json!({"subject": subject, "body": body}).to_string();
            replayable(&Names::default(), &format!("rondo.dead.{stage}"), letter.as_bytes()).is_ok()
        };
        assert!(
            allowed("watcher", "rondo.request.synthesize", "{}") && allowed("applier", "rondo.work.apply.a.b", "{}")
        );
        assert!(!allowed("applier", "rondo.work.apply.a.b", &"x".repeat(MAX_BODY_BYTES)));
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
