//! Looks at the stages every few seconds while somebody has the page open, and keeps their rates.

use std::cell::{OnceCell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::time::{Duration, Instant};

use rondo_bus::Bus;
use rondo_inspect::pipeline::Pipeline;
use tokio::sync::Notify;

use crate::site::Site;

const PAUSE: Duration = Duration::from_secs(2);
/// An older sample says nothing of the present.
const MAX_SAMPLE_AGE: Duration = Duration::from_secs(20);
/// How many rates are kept.
pub const RATES: usize = 60;

/// The stages at one moment.
pub struct Sample {
    taken: Instant,
    pub pipeline: Pipeline,
    /// Deliveries a second for each stage, between one sample and the next, the oldest first.
    pub rates: VecDeque<[f64; 4]>,
}

#[derive(Default)]
pub struct Monitor {
    bus: OnceCell<Bus>,
    last: RefCell<Option<Rc<Sample>>>,
    asked: Notify,
}

impl Monitor {
    /// Has another sample taken soon.
    pub fn ask(&self) {
        self.asked.notify_one();
    }

    /// The last sample, if it is recent.
    pub fn sample(&self) -> Option<Rc<Sample>> {
        self.last.borrow().clone().filter(|sample| sample.taken.elapsed() < MAX_SAMPLE_AGE)
    }

    /// NATS, if Rondo's streams were there at the last sample.
    pub fn bus(&self) -> Option<&Bus> {
        let has_streams = self.last.borrow().as_ref().is_some_and(|sample| sample.pipeline.dead_letters.is_ok());
        if !has_streams {
            return None;
        }
        self.bus.get().filter(|bus| bus.is_connected())
    }

    /// Takes a sample whenever one has been asked for, with a pause between two.
    pub async fn run(&self, site: &Site) {
        loop {
            self.asked.notified().await;
            let bus = self.connect(site).await.map_err(|error| error.to_string());
            let taken = Instant::now();
            let pipeline = Pipeline::read(site.home(), &site.reader.installation, bus).await;
            let rates = self.sample().map(|before| before.rates_until(&pipeline, taken)).unwrap_or_default();
            self.last.replace(Some(Rc::new(Sample { taken, pipeline, rates })));
            tokio::time::sleep(PAUSE).await;
        }
    }

    async fn connect(&self, site: &Site) -> Result<&Bus, rondo_bus::Error> {
        if let Some(bus) = self.bus.get() {
            return Ok(bus);
        }
        let bus = Bus::connect_once(&site.config.nats, site.config.names.clone(), "rondo-ui").await?;
        Ok(self.bus.get_or_init(|| bus))
    }
}

impl Sample {
    /// This sample's rates, followed by the rate between it and the next.
    fn rates_until(&self, next: &Pipeline, time: Instant) -> VecDeque<[f64; 4]> {
        let delivered = |pipeline: &Pipeline, stage: usize| Some(pipeline.stages.get(stage)?.queue.as_ref()?.delivered);
        let rate = |stage| {
            let deliveries = match (delivered(&self.pipeline, stage), delivered(next, stage)) {
                (Some(before), Some(after)) => after.saturating_sub(before),
                _ => 0,
            };
            deliveries as f64 / (time - self.taken).as_secs_f64()
        };

        let mut rates = self.rates.clone();
        rates.push_back(std::array::from_fn(rate));
        if rates.len() > RATES {
            rates.pop_front();
        }
        rates
    }
}
