//! Keeps the record of a Composition's health that a rollout goes by.

use jiff::Timestamp;
use rondo_api::{Composition, Health};
use rondo_objects::meta::stamp;

/// What one look at a Composition's live objects has found.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Finding {
    /// What is wrong; empty if all is healthy.
    pub trouble: String,
    /// Whether that will not pass by itself.
    pub failed: bool,
    /// Whether an object's own status shows it, rather than Rondo failing to read or write.
    pub shown: bool,
    /// A digest of the objects' UIDs and generations.
    pub generations: String,
}

/// Whether the current synthesis is one that came with a Composition's last turn, or after it.
pub fn has_its_turn(composition: &Composition) -> bool {
    let status = &composition.status;
    status
        .turn
        .as_ref()
        .zip(status.current_synthesis.as_ref())
        .is_some_and(|(turn, current)| current.turn == turn.number && [0, current.revision].contains(&turn.revision))
}

/// Whether a Composition is healthy, once all of its parts have answered this check.
pub fn answer(composition: &Composition, check: &str) -> Option<bool> {
    let (health, parts) = (&composition.status.health, &composition.status.target.parts);
    let answers =
        || health.iter().filter(|one| one.check == check && (parts.is_empty() || parts.contains_key(&one.part)));
    (answers().count() >= parts.len().max(1)).then(|| answers().all(|one| one.healthy))
}

/// Records what was found in the objects of the current synthesis. What was found before a turn never counts for it.
pub fn record_health(composition: &mut Composition, check: &str, part: &str, found: &Finding, now: Timestamp) {
    let number: i64 = check.split('/').next().and_then(|number| number.parse().ok()).unwrap_or(0);
    let for_a_later_turn = composition.status.turn.as_ref().is_none_or(|turn| turn.number < number);
    if !for_a_later_turn && !has_its_turn(composition) {
        return;
    }
    let (all, healthy) = (&mut composition.status.health, found.trouble.is_empty());
    let old = all.extract_if(.., |one| one.part == part).next().unwrap_or_default();
    // What somebody has scaled or edited may take its time again.
    let relapse = old.healthy && !healthy && found.shown && old.generations == found.generations;
    all.push(Health {
        part: part.into(),
        check: check.into(),
        healthy,
        since: old.since.filter(|_| old.healthy == healthy).or(Some(stamp(now))),
        message: found.trouble.clone(),
        failed: old.failed.or(Some(stamp(now))).filter(|_| found.failed),
        proved: old.proved || healthy,
        relapsed: if relapse { Some(stamp(now)) } else { old.relapsed },
        relapse: if relapse { found.trouble.clone() } else { old.relapse },
        generations: found.generations.clone(),
    });
    all.sort_by(|a, b| a.part.cmp(&b.part));
}

/// Whether a Composition's target cannot be reached.
pub fn is_out_of_reach(composition: &Composition) -> bool {
    let cause =
        composition.status.current_synthesis.as_ref().and_then(|current| current.progress.as_ref()?.cause.as_ref());
    cause.is_some_and(|cause| cause.reason == rondo_api::reasons::TARGET_UNAVAILABLE)
}
