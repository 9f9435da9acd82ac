//! Works previews out in the background, since one of a large fleet takes longer than a page may.

use std::cell::{Cell, OnceCell, RefCell};
use std::pin::pin;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use futures::StreamExt;
use jiff::Timestamp;
use rondo_preview::{CompositionDiff, Diagnostic, Preview, group_similar};
use tokio::task::spawn_local;

use crate::site::Site;

/// A preview that nobody has looked at for this long is stopped and forgotten.
const ABANDONED_AFTER: Duration = Duration::from_secs(15);

/// What is previewed.
#[derive(Clone, PartialEq)]
pub struct PreviewSubject {
    pub synthesizer: String,
    pub change: RevisionChange,
    /// The button "Preview again" raises this, which makes it another subject.
    pub run: i64,
}

/// A move of all Compositions to a revision.
#[derive(Clone, Copy, PartialEq)]
pub enum RevisionChange {
    RollOut(i64),
    RollBack(i64),
}

/// How many Compositions have been previewed.
#[derive(Clone, Copy, Default)]
pub struct PreviewProgress {
    pub done: usize,
    pub all: usize,
}

/// A preview that is being worked out, or has been.
pub struct PreviewJob {
    subject: PreviewSubject,
    pub began: Timestamp,
    pub progress: Cell<PreviewProgress>,
    /// The outcomes, with like ones together.
    pub result: OnceCell<Result<Vec<Vec<CompositionDiff>>>>,
    last_viewed: Cell<Instant>,
}

#[derive(Default)]
pub struct Previews(RefCell<Vec<Rc<PreviewJob>>>);

impl Previews {
    /// The job for a subject, which is begun if there is none.
    pub fn job(&self, site: &Rc<Site>, subject: PreviewSubject) -> Rc<PreviewJob> {
        let mut jobs = self.0.borrow_mut();
        if let Some(job) = jobs.iter().find(|job| job.subject == subject) {
            job.last_viewed.set(Instant::now());
            return job.clone();
        }

        let job = Rc::new(PreviewJob {
            subject,
            began: Timestamp::now(),
            progress: Cell::default(),
            result: OnceCell::new(),
            last_viewed: Cell::new(Instant::now()),
        });
        jobs.push(job.clone());
        spawn_local(job.clone().run(site.clone()));
        job
    }
}

impl PreviewJob {
    /// Works the preview out, and keeps the job until it is abandoned.
    async fn run(self: Rc<Self>, site: Rc<Site>) {
        let working = async {
            let _ = self.result.set(self.work(&site).await);
            std::future::pending::<()>().await;
        };
        let abandoned = async {
            while self.last_viewed.get().elapsed() < ABANDONED_AFTER {
                tokio::time::sleep_until((self.last_viewed.get() + ABANDONED_AFTER).into()).await;
            }
        };
        tokio::select! { () = working => {}, () = abandoned => {} }
        site.previews.0.borrow_mut().retain(|job| !Rc::ptr_eq(job, &self));
    }

    async fn work(&self, site: &Site) -> Result<Vec<Vec<CompositionDiff>>> {
        let failed = |fault: Diagnostic| anyhow!(fault.message);
        let synthesizer = &self.subject.synthesizer;
        let mut preview = Preview::of_cluster(&site.config).await.map_err(failed)?;
        match self.subject.change {
            RevisionChange::RollOut(revision) => preview.roll_out(synthesizer, revision).await.map_err(failed)?,
            RevisionChange::RollBack(revision) => {
                preview.roll_back(synthesizer, Some(revision)).await.map_err(failed)?;
            }
        }

        let all = preview.affected();
        self.progress.set(PreviewProgress { done: 0, all });
        let mut outcomes = Vec::new();
        let mut forecasts = pin!(preview.compositions());
        while let Some(forecast) = forecasts.next().await {
            outcomes.push(CompositionDiff::new(forecast, |fault| fault.message.clone())?);
            self.progress.set(PreviewProgress { done: outcomes.len(), all });
        }
        Ok(group_similar(outcomes))
    }
}
