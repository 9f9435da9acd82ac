//! Reads the events and dead letters that NATS has kept.
//!
//! They are fetched one by one. A consumer would be faster, but whoever may create a consumer can have the server
//! publish anywhere, and a monitor must not be able to.

use std::ops::Range;
use std::time::SystemTime;

use async_nats::jetstream::message::StreamMessage;
use async_nats::jetstream::stream::{self, RawMessageErrorKind};
use futures::stream::iter;
use futures::{Stream, StreamExt, TryStreamExt};
use rondo_api::messages::{DeadLetter, Event};
use rondo_objects::identity::Key;

use crate::store::Store;
use crate::{Bus, Error, cannot, decode};

/// How many sequence numbers one chain of requests searches.
const STRETCH: u64 = 256;
/// How many chains of requests run at once.
const CONCURRENCY: usize = 32;

/// The messages of a stream that have certain subjects.
#[derive(Clone)]
struct History {
    stream: stream::Stream,
    subjects: String,
}

impl History {
    fn sequences(&self) -> Range<u64> {
        let state = &self.stream.cached_info().state;
        state.first_sequence.max(1)..state.last_sequence + 1
    }

    /// The first message from a sequence number on.
    async fn first(&self, from: u64) -> Result<Option<StreamMessage>, Error> {
        match self.stream.get_first_raw_message_by_subject(&self.subjects, from).await {
            Err(error) if error.kind() == RawMessageErrorKind::NoMessageFound => Ok(None),
            found => found.map(Some).map_err(cannot("read what NATS has kept")),
        }
    }

    async fn within(&self, sequences: Range<u64>) -> Result<Vec<StreamMessage>, Error> {
        let mut found = Vec::new();
        let mut from = sequences.start;
        while from < sequences.end
            && let Some(message) = self.first(from).await?
            && message.sequence < sequences.end
        {
            from = message.sequence + 1;
            found.push(message);
        }
        Ok(found)
    }

    /// The newest messages, the last first. A stream can only be read forwards, so ever longer stretches are searched.
    async fn newest(&self, count: usize) -> Result<Vec<StreamMessage>, Error> {
        let Range { start, mut end } = self.sequences();
        let mut stretch = count as u64;
        let mut found = Vec::new();
        while found.len() < count && end > start {
            let from = end.saturating_sub(stretch).max(start);
            found.extend(self.within(from..end).await?.into_iter().rev());
            end = from;
            stretch *= 2;
        }
        found.truncate(count);
        Ok(found)
    }

    /// The sequence numbers from a time on, by bisection.
    async fn since(&self, time: SystemTime) -> Result<Range<u64>, Error> {
        let Range { start: mut low, end } = self.sequences();
        let mut high = end;
        while low < high {
            let middle = low.midpoint(high);
            match self.first(middle).await? {
                Some(message) if SystemTime::from(message.time) < time => low = message.sequence + 1,
                _ => high = middle,
            }
        }
        Ok(low..end)
    }
}

impl Bus {
    async fn history(&self, store: Store, subjects: &str) -> Result<History, Error> {
        let name = self.names.stream(store);
        let stream = self.jetstream.get_stream(&name).await.map_err(cannot(format!("read the stream {name}")))?;
        Ok(History { stream, subjects: format!("{}.{subjects}", self.names.subjects(store)) })
    }

    /// An empty namespace or name stands for any.
    async fn event_history(&self, Key { namespace, name }: &Key) -> Result<History, Error> {
        let namespace = if namespace.is_empty() { "*" } else { namespace };
        let name = if name.is_empty() { ">" } else { name };
        self.history(Store::Events, &format!("*.{namespace}.{name}")).await
    }

    /// The events from a time until now, in order. An empty namespace or name stands for any.
    pub async fn events_since(
        &self,
        time: SystemTime,
        of: &Key,
    ) -> Result<impl Stream<Item = Result<Event, Error>> + use<>, Error> {
        let history = self.event_history(of).await?;
        let Range { start, end } = history.since(time).await?;

        let read = move |from: u64| {
            let history = history.clone();
            async move { history.within(from..end.min(from + STRETCH)).await }
        };
        let stretches = iter((start..end).step_by(STRETCH as usize)).map(read).buffered(CONCURRENCY);
        Ok(stretches.map_ok(|messages| iter(events(messages).map(Ok))).try_flatten())
    }

    /// A Composition's newest events, the last first.
    pub async fn recent_events(&self, of: &Key, count: usize) -> Result<Vec<Event>, Error> {
        let newest = self.event_history(of).await?.newest(count).await?;
        Ok(events(newest).collect())
    }

    /// The newest dead letters with their sequence numbers, the last first.
    pub async fn recent_dead_letters(&self, count: usize) -> Result<Vec<(u64, DeadLetter)>, Error> {
        let newest = self.history(Store::Dead, ">").await?.newest(count).await?;
        Ok(newest.iter().filter_map(|stored| Some((stored.sequence, decode(&stored.payload).ok()?))).collect())
    }
}

/// Messages that are no events are skipped.
fn events(messages: Vec<StreamMessage>) -> impl Iterator<Item = Event> {
    messages.into_iter().filter_map(|message| decode(&message.payload).ok())
}
