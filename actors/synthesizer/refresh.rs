//! Runs a function again because something that it looked up has changed, and writes only if the result has too.

use jiff::Timestamp;
use rondo_api::messages::{EventType, REFRESHED, Receipt, SynthesizeWork};
use rondo_api::{Composition, Synthesis};
use rondo_objects::meta;
use rondo_status::refresh::{self, Verdict};
use rondo_store::records;

use super::Synthesizer;
use crate::runtime::context::says;
use crate::runtime::worker::{Attempt, Failure};

impl Synthesizer {
    pub(super) async fn refresh(
        &self,
        composition: Composition,
        work: &SynthesizeWork,
        attempt: &Attempt,
    ) -> Result<(), Failure> {
        if !self.dispatch_if_changed(composition, work, attempt).await? {
            self.context
                .bus
                .send_receipt(&Receipt { job: work.job.clone(), token: REFRESHED.into(), ..Default::default() })
                .await;
        }
        Ok(())
    }

    /// Whether a synthesis has come of it.
    async fn dispatch_if_changed(
        &self,
        composition: Composition,
        work: &SynthesizeWork,
        attempt: &Attempt,
    ) -> Result<bool, Failure> {
        let (context, SynthesizeWork { job, refreshes, .. }) = (&*self.context, work);
        let is_meant = |before: &&Synthesis| before.uuid == *refreshes && meta::uid(&composition.metadata) == job.uid;
        let Some(before) = refresh::followed(&composition).filter(is_meant) else { return Ok(false) };
        let mut ran = self.run(&composition, &Synthesis { refresh: true, ..before.clone() }, job, attempt).await?;
        if ran.run.inputs.as_ref().is_some_and(|read| refresh::is_overtaken(&composition, before, read)) {
            return Ok(false);
        }
        match refresh::judge(&composition, &mut ran.run, Timestamp::now()) {
            Verdict::Same => return Ok(false),
            Verdict::Note => {
                records::update_status(&context.home, composition, |next| refresh::note(next, refreshes, &ran.run))
                    .await?;
                return Ok(false);
            }
            Verdict::Loop(cause) => (ran.output, ran.run.blocked) = (None, Some(cause)),
            Verdict::Changed => {}
        }
        let dispatch = |next: &mut Composition| refresh::dispatch(next, refreshes, job, Timestamp::now());
        let Some(composition) = records::update_status(&context.home, composition, dispatch).await? else {
            return Ok(false);
        };
        if let Some(synthesis) = &composition.status.in_flight_synthesis {
            context
                .report(EventType::Dispatched, &composition, synthesis, says("something that it looked up changed"))
                .await;
        }
        self.conclude(composition, job, ran, attempt).await.map(|()| true)
    }
}
