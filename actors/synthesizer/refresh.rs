//! Runs a function again because something that it looked up has changed.
//!
//! Unlike other syntheses, a refresh is put in flight only after its function has run, and only if the result has
//! changed. Otherwise the watcher just gets a receipt. The decisions are in `rondo_status::refresh`.

use jiff::Timestamp;
use rondo_api::messages::{EventType, REFRESHED, Receipt, SynthesizeWork};
use rondo_api::{Composition, Synthesis};
use rondo_objects::meta;
use rondo_status::refresh::{self, Verdict};
use rondo_store::records;

use super::Synthesizer;
use super::synthesis::FinishedRun;
use crate::runtime::context::says;
use crate::runtime::worker::{Attempt, Failure};

impl Synthesizer {
    pub(super) async fn refresh(
        &self,
        composition: Composition,
        work: &SynthesizeWork,
        attempt: &Attempt,
    ) -> Result<(), Failure> {
        let context = &*self.context;
        let Some((composition, finished)) = self.dispatch_if_changed(composition, work, attempt).await? else {
            let receipt = Receipt { job: work.job.clone(), token: REFRESHED.into(), ..Default::default() };
            context.bus.send_receipt(&receipt).await;
            return Ok(());
        };

        let Some(synthesis) = composition.status.in_flight_synthesis.clone() else { return Ok(()) };
        let why = says("something that it looked up changed");
        context.report(EventType::Dispatched, &composition, &synthesis, why).await;
        self.conclude(composition, &synthesis, &work.job, finished, attempt).await
    }

    /// Runs the function. If the result has changed, puts a synthesis in flight, and returns the updated Composition
    /// with that result.
    async fn dispatch_if_changed(
        &self,
        composition: Composition,
        work: &SynthesizeWork,
        attempt: &Attempt,
    ) -> Result<Option<(Composition, FinishedRun)>, Failure> {
        let home = &self.context.home;
        let SynthesizeWork { job, refreshes, .. } = work;
        let Some(before) = synthesis_to_refresh(&composition, work) else { return Ok(None) };

        let mut finished = self.run(&composition, &Synthesis { refresh: true, ..before.clone() }, job, attempt).await?;
        if let Some(inputs) = &finished.run.inputs
            && refresh::is_overtaken(&composition, before, inputs)
        {
            return Ok(None);
        }

        match refresh::assess(&composition, &mut finished.run, Timestamp::now()) {
            Verdict::Same => return Ok(None),
            Verdict::Note => {
                records::update_status(home, composition, |next| {
                    refresh::record_lookups(next, refreshes, &finished.run)
                })
                .await?;
                return Ok(None);
            }
            Verdict::Loop(cause) => {
                finished.output = None;
                finished.run.blocked = Some(cause);
            }
            Verdict::Changed => {}
        }

        let dispatch = |next: &mut Composition| refresh::dispatch(next, refreshes, job, Timestamp::now());
        let dispatched = records::update_status(home, composition, dispatch).await?;
        Ok(dispatched.map(|composition| (composition, finished)))
    }
}

/// The synthesis that the work names, if its lookups are still followed.
fn synthesis_to_refresh<'a>(composition: &'a Composition, work: &SynthesizeWork) -> Option<&'a Synthesis> {
    if meta::uid(&composition.metadata) != work.job.uid {
        return None;
    }
    refresh::followed(composition).filter(|followed| followed.uuid == work.refreshes)
}
