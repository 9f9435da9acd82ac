//! Works previews out in the background, since one of a large fleet takes longer than a page may.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use futures::{StreamExt, TryStreamExt};
use jiff::Timestamp;
use rondo_preview::{Fault, Outcome, Preview, alike};
use tokio::task::spawn_local;

use crate::site::Site;

/// A preview that nobody has looked at for this long is stopped and forgotten.
const ABANDONED: Duration = Duration::from_secs(15);

/// What is previewed.
#[derive(Clone, PartialEq)]
pub struct Subject {
    pub synthesizer: String,
    pub revision: i64,
    pub rollback: bool,
    /// Any other number has it worked out anew.
    pub run: i64,
}

pub struct Job {
    subject: Subject,
    pub began: Timestamp,
    /// How many Compositions are done, and how many there are.
    pub progress: Cell<(usize, usize)>,
    /// The outcomes, with like ones together.
    pub result: OnceCell<Result<Vec<Vec<Outcome>>, String>>,
    seen: Cell<Instant>,
}

#[derive(Default)]
pub struct Previews(RefCell<Vec<Rc<Job>>>);

impl Previews {
    /// The job for a subject, which is begun if there is none.
    pub fn job(&self, site: &Rc<Site>, subject: Subject) -> Rc<Job> {
        let mut jobs = self.0.borrow_mut();
        if let Some(job) = jobs.iter().find(|job| job.subject == subject) {
            job.seen.set(Instant::now());
            return job.clone();
        }
        let (began, seen) = (Timestamp::now(), Instant::now().into());
        let job = Rc::new(Job { subject, began, seen, progress: Cell::default(), result: OnceCell::new() });
        jobs.push(job.clone());
        spawn_local(job.clone().run(site.clone()));
        job
    }
}

impl Job {
    async fn run(self: Rc<Self>, site: Rc<Site>) {
        let working = async {
            let _ = self.result.set(self.work(&site).await.map_err(|error| format!("{error:#}")));
            std::future::pending::<()>().await;
        };
        let watched = async {
            while self.seen.get().elapsed() < ABANDONED {
                tokio::time::sleep_until((self.seen.get() + ABANDONED).into()).await;
            }
        };
        tokio::select! { () = working => {}, () = watched => {} }
        site.previews.0.borrow_mut().retain(|job| !Rc::ptr_eq(job, &self));
    }

    async fn work(&self, site: &Site) -> Result<Vec<Vec<Outcome>>> {
        let (Subject { synthesizer, revision, rollback, .. }, failed) =
            (&self.subject, |fault: Fault| anyhow!(fault.message));
        let mut preview = Preview::of_cluster(&site.config).await.map_err(failed)?;
        match rollback {
            true => preview.roll_back(synthesizer, Some(*revision)).await.map(drop),
            false => preview.roll_out(synthesizer, *revision).await,
        }
        .map_err(failed)?;
        self.progress.set((0, preview.affected()));
        let forecasts = preview.forecasts().inspect(|_| self.progress.update(|(done, all)| (done + 1, all)));
        Ok(alike(forecasts.map(|forecast| Outcome::new(forecast, |fault| fault.message.clone())).try_collect().await?))
    }
}
