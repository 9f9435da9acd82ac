//! The rules of a rollout, judged by the journal alone.

use std::collections::{BTreeMap, BTreeSet};

use rondo_api::phases;
use rondo_objects::json::text;
use rondo_simulation::objects::Manifest;
use rondo_simulation::{Function, Record};
use serde_json::Value;

use super::fleet::{Input, MEMBERS, Quality};
use crate::trials::{Violation, require};

/// Something that a history can reach, and that puts a rule to the test.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Feature {
    UnhealthyCanary,
    FailedPreflight,
    Rollback,
    ApprovedStep,
    SynthesisOfOldVersionDuringRollout,
    BadInputOnCanary,
    NothingProved,
    RefusedEdit,
    Undo,
    Remade,
    Restored,
}

/// One of the two things that a rollout brings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    Revision(i64),
    /// The deferred input, by its resourceVersion.
    Input(u64),
}

/// What a Composition runs: a revision, and a content of the deferred input.
pub type Version = [Change; 2];

#[derive(Default)]
pub struct Judge {
    pub reached: BTreeSet<Feature>,
    /// What was on offer when a person approved the step `production`.
    approved: BTreeSet<Change>,
    /// What was on offer when a person told a rollout to go on without proof.
    waived: BTreeSet<Change>,
    qualities: BTreeMap<Change, Quality>,
    /// What each member has had.
    had: BTreeSet<(String, Change)>,
    /// What each member has now.
    running: BTreeMap<String, Version>,
    /// What all members had when the first synthesis of the history was done.
    first: Option<Version>,
    /// How many records of the journal have been judged.
    pub judged: usize,
}

impl Judge {
    /// Judges the records that it has not seen yet.
    pub fn catch_up(&mut self, journal: &[Record]) -> Result<(), Violation> {
        while let Some(record) = journal.get(self.judged) {
            self.judged += 1;
            let Record::Changed(_, _, change) = record else { continue };
            let Some(after) = &change.after else { continue };

            match change.id.kind.as_str() {
                "SynthesizerRevision" => self.note_revision(after),
                "ConfigMap" if after.name() == Input::Deferred.key() => self.note_input(after),
                "Synthesizer" => self.note_status(&after["status"]),
                "Composition" => {
                    let current = &after["status"]["currentSynthesis"];
                    let was = change.before.as_ref().map(|before| &before["status"]["currentSynthesis"]["uuid"]);
                    if was.is_some_and(|was| *was != current["uuid"]) {
                        self.check_synthesis(after.name(), version_of(current))?;
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// The newest revision and the present content of the deferred input.
    pub fn newest(&self) -> Version {
        let revision = self.qualities.keys().rfind(|change| matches!(change, Change::Revision(_)));
        [*revision.unwrap(), *self.qualities.keys().last().unwrap()]
    }

    /// What all members run, if that is the same.
    pub fn common_version(&self) -> Option<Version> {
        let versions = BTreeSet::from_iter(self.running.values());
        if versions.len() != 1 {
            return None;
        }
        versions.first().map(|version| **version)
    }

    /// Whether a version is healthy, or a person has let it pass without proof.
    pub fn may_be_stable(&self, version: Version) -> bool {
        version.iter().all(|change| self.qualities[change] == Quality::Good || self.waived.contains(change))
    }

    /// A person approves the rollout of a revision, with whatever content of the input it has by now.
    pub fn approve(&mut self, revision: i64) {
        self.approved.extend(self.on_offer(revision));
    }

    /// A person tells the rollout of a revision to go on, although a batch has proved nothing.
    pub fn waive_proof(&mut self, revision: i64) {
        self.waived.extend(self.on_offer(revision));
    }

    fn on_offer(&self, revision: i64) -> Vec<Change> {
        let inputs = self.qualities.keys().filter(|change| matches!(change, Change::Input(_)));
        inputs.copied().chain([Change::Revision(revision)]).collect()
    }

    fn note_revision(&mut self, revision: &Value) {
        let quality = match serde_json::from_str(text(revision, "/spec/source/template")).unwrap() {
            Function::Emit(objects) if objects.len() == 1 => Quality::Good,
            Function::Emit(_) => Quality::Unhealthy,
            _ => Quality::Unrenderable,
        };
        self.qualities.insert(Change::Revision(revision["spec"]["revision"].as_i64().unwrap()), quality);
    }

    fn note_input(&mut self, input: &Value) {
        let quality = if text(input, "/data/k").starts_with("bad") { Quality::Unhealthy } else { Quality::Good };
        self.qualities.insert(Change::Input(input.version()), quality);
    }

    fn note_status(&mut self, status: &Value) {
        let has_failed_preflight = |(_, report): (&String, &Value)| report["failed"] == 1;
        let features = [
            (Feature::Rollback, status["phase"] == phases::ROLLED_BACK),
            (
                Feature::FailedPreflight,
                status["preflights"].as_object().into_iter().flatten().any(has_failed_preflight),
            ),
            (Feature::NothingProved, status["rollout"]["position"]["unproven"] == true),
            (Feature::RefusedEdit, status["api"]["cause"].is_object()),
        ];
        self.reached.extend(features.into_iter().filter(|(_, is_reached)| *is_reached).map(|(feature, _)| feature));
    }

    fn check_synthesis(&mut self, name: &str, version: Version) -> Result<(), Violation> {
        let first = *self.first.get_or_insert(version);
        for change in version {
            if !first.contains(&change) {
                self.check_turn(name, change)?;
            }
            self.had.insert((name.into(), change));
        }

        let is_ahead = |other: &Version| other[0] > version[0] || other[1] > version[1];
        if ring_of(name) != "canary" && self.running.values().any(is_ahead) {
            self.reached.insert(Feature::SynthesisOfOldVersionDuringRollout);
        }
        self.running.insert(name.into(), version);
        Ok(())
    }

    /// Beyond the canaries, only a good and approved change commits, and only after all earlier rings have had it.
    fn check_turn(&mut self, name: &str, change: Change) -> Result<(), Violation> {
        let ring = ring_of(name);
        let quality = self.qualities[&change];
        require!(quality != Quality::Unrenderable, "the preflight has let {change:?} through");

        if ring != "canary" {
            require!(quality == Quality::Good || self.waived.contains(&change), "{name} gets the bad {change:?}");
            require!(self.approved.contains(&change), "{name} gets {change:?} without approval");
            for (earlier, _) in MEMBERS.into_iter().take_while(|(_, other)| *other != ring) {
                require!(self.had.contains(&(earlier.into(), change)), "{name} gets {change:?} before {earlier}");
            }
            self.reached.insert(Feature::ApprovedStep);
        } else if quality == Quality::Unhealthy {
            let is_input = matches!(change, Change::Input(_));
            self.reached.insert(if is_input { Feature::BadInputOnCanary } else { Feature::UnhealthyCanary });
        }
        Ok(())
    }
}

fn ring_of(name: &str) -> &'static str {
    MEMBERS.into_iter().find(|(member, _)| *member == name).unwrap().1
}

fn version_of(synthesis: &Value) -> Version {
    let input = Input::Deferred.version_read_by(synthesis);
    [Change::Revision(synthesis["revision"].as_i64().unwrap()), Change::Input(input)]
}
