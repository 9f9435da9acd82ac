//! Decides whether a run that gave no output is retried, or is recorded in the status.

use rondo_api::{Severity, reasons};
use rondo_functions::Problem;
use rondo_objects::words::{cause, shorten};
use rondo_slices::mask::Mask;
use rondo_slices::synthesized::Run;
use rondo_status::results;

use crate::runtime::worker::{Failure, QUIET_RETRIES};

const MAX_AWAITING_MESSAGE: usize = 1000;

/// Puts into `run` why it has no output, and returns that message, masked. It fails instead if the work is to be tried
/// again. `failures` is how often the work has failed before.
pub fn record_or_retry(problem: Problem, failures: u32, mask: &Mask, run: &mut Run) -> Result<String, Failure> {
    let why = mask.hide(problem.message());
    match problem {
        Problem::Busy => return Err(Failure::Busy),
        Problem::Transient(_) if failures < QUIET_RETRIES => return Err(Failure::Retry(anyhow::anyhow!(why))),
        Problem::Waiting(_) => {
            run.blocked = Some(cause(reasons::AWAITING_VALUE, Severity::Waiting, shorten(&why, MAX_AWAITING_MESSAGE)));
        }
        Problem::Transient(_) | Problem::Permanent(_) => {
            // An error that the function has reported itself is among the results already.
            if results::first_error(&run.results).is_none() {
                run.results.extend(results::presentable(vec![results::error_result(&why)], &Mask::default()));
            }
        }
    }
    Ok(why)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(problem: Problem, failures: u32, run: &mut Run) -> Result<String, Failure> {
        let mut mask = Mask::default();
        mask.extend(["hunter2".to_owned()]);
        record_or_retry(problem, failures, &mask, run)
    }

    #[test]
    fn a_transient_problem_is_recorded_only_after_some_retries() {
        let mut run = Run::default();
        let retried = record(Problem::transient("hunter2 is down"), QUIET_RETRIES - 1, &mut run);
        assert!(matches!(retried, Err(Failure::Retry(error)) if error.to_string() == "*** is down"));
        assert_eq!(run, Run::default());

        assert!(record(Problem::transient("hunter2 is down"), QUIET_RETRIES, &mut run).is_ok());
        assert_eq!(results::first_error(&run.results), Some("*** is down"));
    }

    #[test]
    fn a_permanent_problem_is_recorded_at_once_and_only_once() {
        let mut run = Run::default();
        for message in ["first", "second"] {
            assert!(record(Problem::permanent(message), 0, &mut run).is_ok());
        }
        assert_eq!(run.results, [results::error_result("first")]);
    }

    #[test]
    fn waiting_is_no_error_and_being_busy_is_never_recorded() {
        let mut run = Run::default();
        assert!(matches!(record(Problem::Busy, u32::MAX, &mut run), Err(Failure::Busy)));
        assert!(record(Problem::Waiting("an address".into()), 0, &mut run).is_ok());
        assert_eq!(run.blocked.unwrap().severity, Severity::Waiting);
        assert_eq!(run.results, []);
    }
}
