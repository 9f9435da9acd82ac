//! Reads the events and dead letters that NATS has kept.
//!
//! They are fetched one by one. A consumer would be faster, but whoever may create one can have the server publish anywhere.

use std::ops::Range;
use std::time::SystemTime;

use async_nats::jetstream::message::StreamMessage;
use async_nats::jetstream::stream::{self, RawMessageErrorKind};
use futures::stream::{iter, try_unfold};
use futures::{Stream, StreamExt, TryStreamExt};
use rondo_api::messages::{DeadLetter, Event};
use rondo_objects::identity::Key;

use crate::store::Store;
use crate::{Bus, Error, cannot, decode};

/// So many sequence numbers are searched by one chain of requests, and so many chains run at once.
const STRETCH: u64 = 256;
const WIDTH: usize = 32;

/// The messages of a stream that have certain subjects.
#[derive(Clone)]
struct Kept {
    stream: stream::Stream,
    subjects: String,
}

impl Kept {
    fn sequences(&self) -> Range<u64> {
        let state = &self.stream.cached_info().state;
        state.first_sequence.max(1)..state.last_sequence + 1
    }

    /// The first from a sequence number on.
    async fn first(&self, from: u64) -> Result<Option<StreamMessage>, Error> {
        match self.stream.get_first_raw_message_by_subject(&self.subjects, from).await {
            Err(error) if error.kind() == RawMessageErrorKind::NoMessageFound => Ok(None),
            found => found.map(Some).map_err(cannot("read what NATS has kept")),
        }
    }

    async fn within(&self, sequences: Range<u64>) -> Result<Vec<StreamMessage>, Error> {
        let next = async |from: u64| {
            let found = if from < sequences.end { self.first(from).await? } else { None };
            Ok(found.filter(|one| one.sequence < sequences.end).map(|one| (one.clone(), one.sequence + 1)))
        };
        try_unfold(sequences.start, next).try_collect().await
    }

    /// The newest, the last first. The stretch that is searched doubles, since a stream can only be read forwards.
    async fn newest(&self, count: usize) -> Result<Vec<StreamMessage>, Error> {
        let (Range { start, mut end }, mut found, mut stretch) = (self.sequences(), Vec::new(), count as u64);
        while found.len() < count && end > start {
            let from = end.saturating_sub(stretch).max(start);
            found.extend(self.within(from..end).await?.into_iter().rev());
            (end, stretch) = (from, stretch * 2);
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
            match self.first(middle).await?.filter(|one| SystemTime::from(one.time) < time) {
                Some(earlier) => low = earlier.sequence + 1,
                None => high = middle,
            }
        }
        Ok(low..end)
    }
}

impl Bus {
    async fn kept(&self, store: Store, subjects: &str) -> Result<Kept, Error> {
        let name = self.names.stream(store);
        let stream = self.jetstream.get_stream(&name).await.map_err(cannot(format!("read the stream {name}")))?;
        Ok(Kept { stream, subjects: format!("{}.{subjects}", self.names.subjects(store)) })
    }

    /// An empty namespace or name stands for any.
    async fn kept_events(&self, Key { namespace, name }: &Key) -> Result<Kept, Error> {
        let or = |token: &str, any: &str| if token.is_empty() { any.to_owned() } else { token.to_owned() };
        self.kept(Store::Events, &format!("*.{}.{}", or(namespace, "*"), or(name, ">"))).await
    }

    /// The events from a time until now, in order. An empty namespace or name stands for any.
    pub async fn events_since(
        &self,
        time: SystemTime,
        of: &Key,
    ) -> Result<impl Stream<Item = Result<Event, Error>> + use<>, Error> {
        let kept = self.kept_events(of).await?;
        let Range { start, end } = kept.since(time).await?;
        let read = move |from: u64| {
            let kept = kept.clone();
            async move { kept.within(from..end.min(from + STRETCH)).await }
        };
        let events =
            |stretch: Vec<StreamMessage>| iter(stretch.into_iter().filter_map(|one| decode(&one.payload).ok()).map(Ok));
        Ok(iter((start..end).step_by(STRETCH as usize)).map(read).buffered(WIDTH).map_ok(events).try_flatten())
    }

    /// A Composition's newest events, the last first.
    pub async fn recent_events(&self, of: &Key, count: usize) -> Result<Vec<Event>, Error> {
        Ok(self
            .kept_events(of)
            .await?
            .newest(count)
            .await?
            .iter()
            .filter_map(|one| decode(&one.payload).ok())
            .collect())
    }

    /// The newest dead letters with their sequence numbers, the last first.
    pub async fn recent_dead_letters(&self, count: usize) -> Result<Vec<(u64, DeadLetter)>, Error> {
        let newest = self.kept(Store::Dead, ">").await?.newest(count).await?;
        Ok(newest.iter().filter_map(|one| Some((one.sequence, decode(&one.payload).ok()?))).collect())
    }
}
