//! The rules of a rollout, judged by the journal alone.

use std::collections::{BTreeMap, BTreeSet};

use rondo_api::phases;
use rondo_objects::json::text;
use rondo_simulation::objects::Manifest;
use rondo_simulation::{Function, Record};
use serde_json::Value;

use super::play::{MEMBERS, Quality};
use crate::trials::{Violation, require};

/// Something that a history can reach, and that puts a rule to the test.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Feature {
    UnhealthyCanary,
    FailedPreflight,
    Rollback,
    ApprovedStep,
    SynthesisOfOldRevisionDuringRollout,
}

#[derive(Default)]
pub struct Judge {
    pub reached: BTreeSet<Feature>,
    /// The revisions whose step `production` a person has approved.
    pub approved: BTreeSet<i64>,
    qualities: BTreeMap<i64, Quality>,
    /// The revisions that each member has had.
    had: BTreeSet<(String, i64)>,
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
                "Synthesizer" => self.note_status(&after["status"]),
                "Composition" => {
                    let current = &after["status"]["currentSynthesis"];
                    let was = change.before.as_ref().map(|before| &before["status"]["currentSynthesis"]["uuid"]);
                    if was.is_some_and(|was| *was != current["uuid"]) {
                        self.check_turn(after.name(), current["revision"].as_i64().unwrap())?;
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    pub fn quality(&self, revision: i64) -> Quality {
        self.qualities[&revision]
    }

    pub fn newest_revision(&self) -> i64 {
        *self.qualities.keys().last().unwrap()
    }

    fn note_revision(&mut self, revision: &Value) {
        let quality = match serde_json::from_str(text(revision, "/spec/source/template")).unwrap() {
            Function::Emit(objects) if objects.is_empty() => Quality::Good,
            Function::Emit(_) => Quality::Unhealthy,
            _ => Quality::Unrenderable,
        };
        self.qualities.insert(revision["spec"]["revision"].as_i64().unwrap(), quality);
    }

    fn note_status(&mut self, status: &Value) {
        if status["phase"] == phases::ROLLED_BACK {
            self.reached.insert(Feature::Rollback);
        }
        if status["preflights"].as_object().into_iter().flatten().any(|(_, report)| report["failed"] == 1) {
            self.reached.insert(Feature::FailedPreflight);
        }
    }

    /// Beyond the canaries, only a good and approved revision commits, and only after all earlier rings have had it.
    fn check_turn(&mut self, name: &str, revision: i64) -> Result<(), Violation> {
        let (_, ring) = MEMBERS.into_iter().find(|(member, _)| *member == name).unwrap();
        let quality = self.quality(revision);
        require!(quality != Quality::Unrenderable, "the preflight has let revision {revision} through");

        if revision > 1 && ring != "canary" {
            require!(quality == Quality::Good, "{name} gets the bad revision {revision}");
            require!(self.approved.contains(&revision), "{name} gets revision {revision} without approval");
            for (earlier, _) in MEMBERS.into_iter().take_while(|(_, other)| *other != ring) {
                let has_had_it = self.had.contains(&(earlier.into(), revision));
                require!(has_had_it, "{name} gets revision {revision} before {earlier}");
            }
            self.reached.insert(Feature::ApprovedStep);
        }

        if quality == Quality::Unhealthy {
            self.reached.insert(Feature::UnhealthyCanary);
        }
        if ring != "canary" && self.had.iter().any(|(_, other)| *other > revision) {
            self.reached.insert(Feature::SynthesisOfOldRevisionDuringRollout);
        }
        self.had.insert((name.into(), revision));
        Ok(())
    }
}
