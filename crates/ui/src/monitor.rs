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
/// An older look says nothing of the present.
const FRESH: Duration = Duration::from_secs(20);
/// How many rates are kept.
pub const RATES: usize = 60;

/// One look.
pub struct Sample {
    taken: Instant,
    pub pipeline: Pipeline,
    /// Deliveries a second for each stage, between one look and the next, the oldest first.
    pub rates: VecDeque<[f64; 4]>,
}

#[derive(Default)]
pub struct Monitor {
    bus: OnceCell<Bus>,
    last: RefCell<Option<Rc<Sample>>>,
    asked: Notify,
}

impl Monitor {
    pub fn ask(&self) {
        self.asked.notify_one();
    }

    pub fn sample(&self) -> Option<Rc<Sample>> {
        self.last.borrow().clone().filter(|sample| sample.taken.elapsed() < FRESH)
    }

    /// NATS, if Rondo's streams were there at the last look.
    pub fn bus(&self) -> Option<&Bus> {
        let found = self.last.borrow().as_ref().is_some_and(|sample| sample.pipeline.dead_letters.is_ok());
        self.bus.get().filter(|bus| found && bus.is_connected())
    }

    pub async fn run(&self, site: &Site) {
        loop {
            self.asked.notified().await;
            let bus = match self.bus.get() {
                Some(bus) => Ok(bus),
                None => match Bus::connect_once(&site.config.nats, site.config.names.clone(), "rondo-ui").await {
                    Ok(bus) => Ok(self.bus.get_or_init(|| bus)),
                    Err(error) => Err(error.to_string()),
                },
            };
            let taken = Instant::now();
            let pipeline = Pipeline::read(site.home(), &site.reader.installation, bus).await;
            let rates = self.sample().map(|before| before.rates_until(&pipeline, taken)).unwrap_or_default();
            self.last.replace(Some(Rc::new(Sample { taken, pipeline, rates })));
            tokio::time::sleep(PAUSE).await;
        }
    }
}

impl Sample {
    fn rates_until(&self, next: &Pipeline, time: Instant) -> VecDeque<[f64; 4]> {
        let delivered = |pipeline: &Pipeline, index: usize| Some(pipeline.stages.get(index)?.queue.as_ref()?.delivered);
        let rate = |index| {
            let more = delivered(next, index)
                .zip(delivered(&self.pipeline, index))
                .map_or(0, |(now, then)| now.saturating_sub(then));
            more as f64 / (time - self.taken).as_secs_f64()
        };
        let kept = self.rates.iter().skip((self.rates.len() + 1).saturating_sub(RATES));
        kept.copied().chain([std::array::from_fn(rate)]).collect()
    }
}
