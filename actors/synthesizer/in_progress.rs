//! Keeps a worker from running one job twice at once.
//!
//! A worker so busy that it misses a heartbeat is sent the message again, and a second run would only make it busier.

use std::cell::RefCell;
use std::rc::{Rc, Weak};

use rondo_api::messages::Job;

#[derive(Default)]
pub struct JobsInProgress(RefCell<Vec<Weak<Job>>>);

impl JobsInProgress {
    /// Counts a job as in progress until the result is dropped. `None` if it is in progress already.
    pub fn begin(&self, job: &Job) -> Option<Rc<Job>> {
        let mut jobs = self.0.borrow_mut();
        jobs.retain(|other| other.strong_count() > 0);
        if jobs.iter().filter_map(Weak::upgrade).any(|other| *other == *job) {
            return None;
        }
        let job = Rc::new(job.clone());
        jobs.push(Rc::downgrade(&job));
        Some(job)
    }
}

#[cfg(test)]
mod tests {
    use rondo_objects::identity;

    use super::*;

    #[test]
    fn a_job_can_begin_again_only_after_it_has_ended() {
        let jobs = JobsInProgress::default();
        let [first, second] = ["1", "2"].map(|synthesis| identity::job(&Default::default(), synthesis));

        let running = jobs.begin(&first);
        assert!(running.is_some() && jobs.begin(&first).is_none());
        assert!(jobs.begin(&second).is_some());

        drop(running);
        assert!(jobs.begin(&first).is_some());
    }
}
