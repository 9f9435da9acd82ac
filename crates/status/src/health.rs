//! Keeps `status.health`, the record of a Composition's live objects that a rollout goes by.
//!
//! A rollout asks for a *check*, whose name begins with the rollout's number. The applier looks at the live objects and
//! records what it finds under that name. Under `--resource-filter`, each part of the Composition answers for itself.

use jiff::Timestamp;
use rondo_api::{Composition, Health, reasons};
use rondo_objects::meta::stamp;

/// What one look at a Composition's live objects has found.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Finding {
    /// What is wrong. It is empty if all objects are healthy.
    pub trouble: String,
    /// Whether the trouble is permanent.
    pub failed: bool,
    /// Whether an object's own status shows the trouble, rather than Rondo failing to read or write the object.
    pub shown: bool,
    /// A digest of the objects' UIDs and generations.
    pub generations: String,
}

/// Whether the current synthesis came with the Composition's last turn in a rollout, or after it.
pub fn has_its_turn(composition: &Composition) -> bool {
    let (Some(turn), Some(current)) = (&composition.status.turn, &composition.status.current_synthesis) else {
        return false;
    };
    // A turn that brings only a deferred input names no revision.
    let has_the_revision = turn.revision == 0 || turn.revision == current.revision;
    current.turn == turn.number && has_the_revision
}

/// Whether a Composition is healthy, or `None` until all of its parts have answered this check.
pub fn answer(composition: &Composition, check: &str) -> Option<bool> {
    let parts = &composition.status.target.parts;
    let is_answer = |health: &&Health| health.check == check && (parts.is_empty() || parts.contains_key(&health.part));
    let mut answers = composition.status.health.iter().filter(is_answer);

    if answers.clone().count() < parts.len().max(1) {
        return None;
    }
    Some(answers.all(|health| health.healthy))
}

/// Records what a check has found in one part of the current synthesis.
pub fn record_health(composition: &mut Composition, check: &str, part: &str, found: &Finding, now: Timestamp) {
    // Once a turn has come, the health of the synthesis from before that turn must not count for it.
    let turn_has_come = composition.status.turn.as_ref().is_some_and(|turn| turn.number >= rollout_number(check));
    if turn_has_come && !has_its_turn(composition) {
        return;
    }

    let records = &mut composition.status.health;
    let old = records.extract_if(.., |health| health.part == part).next().unwrap_or_default();
    records.push(Health { part: part.into(), check: check.into(), ..updated(old, found, now) });
    records.sort_by(|a, b| a.part.cmp(&b.part));
}

fn rollout_number(check: &str) -> i64 {
    check.split('/').next().and_then(|number| number.parse().ok()).unwrap_or(0)
}

/// A part's record after a new finding.
fn updated(mut record: Health, found: &Finding, now: Timestamp) -> Health {
    let healthy = found.trouble.is_empty();
    // An object that somebody has scaled or edited may take its time to become healthy again.
    let is_untouched = record.generations == found.generations;
    if record.healthy && !healthy && found.shown && is_untouched {
        record.relapsed = Some(stamp(now));
        record.relapse = found.trouble.clone();
    }
    if record.healthy != healthy || record.since.is_none() {
        record.since = Some(stamp(now));
    }
    if found.failed {
        record.failed.get_or_insert(stamp(now));
    } else {
        record.failed = None;
    }

    record.healthy = healthy;
    record.proved |= healthy;
    record.message = found.trouble.clone();
    record.generations = found.generations.clone();
    record
}

/// Whether the last reconcile could not reach the Composition's target cluster.
pub fn is_out_of_reach(composition: &Composition) -> bool {
    let progress = composition.status.current_synthesis.as_ref().and_then(|current| current.progress.as_ref());
    let cause = progress.and_then(|progress| progress.cause.as_ref());
    cause.is_some_and(|cause| cause.reason == reasons::TARGET_UNAVAILABLE)
}

#[cfg(test)]
mod tests {
    use rondo_slices::fixtures::from;
    use serde_json::json;

    use super::*;

    const NOW: Timestamp = Timestamp::UNIX_EPOCH;

    #[test]
    fn only_trouble_that_an_untouched_object_shows_is_a_relapse() {
        let healthy = Health { healthy: true, generations: "1".into(), ..Default::default() };
        for (shown, generations, is_relapse) in [(true, "1", true), (true, "2", false), (false, "1", false)] {
            let found = Finding { trouble: "down".into(), shown, generations: generations.into(), failed: false };
            assert_eq!(updated(healthy.clone(), &found, NOW).relapsed.is_some(), is_relapse, "{found:?}");
        }
    }

    #[test]
    fn a_check_is_answered_once_every_part_has_answered() {
        let mut composition = from(json!({"status": {"target": {"parts": {"a": "local", "b": "local"}}}}));
        record_health(&mut composition, "1", "a", &Finding::default(), NOW);
        assert_eq!(answer(&composition, "1"), None);
        record_health(&mut composition, "1", "b", &Finding::default(), NOW);
        assert_eq!(answer(&composition, "1"), Some(true));
        assert_eq!(answer(&composition, "2"), None);
    }

    #[test]
    fn the_synthesis_from_before_a_turn_does_not_answer_for_it() {
        let mut composition = from(json!({"status": {"turn": {"number": 2}, "currentSynthesis": {"turn": 1}}}));
        record_health(&mut composition, "2", "", &Finding::default(), NOW);
        assert_eq!(answer(&composition, "2"), None);
    }
}
