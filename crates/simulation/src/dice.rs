//! The chance in a simulation. A seed fixes all of it.

use std::hash::{DefaultHasher, Hash, Hasher};

/// A stretch of moves that dice choose.
#[derive(Clone, Copy, Debug, Default)]
pub struct Turbulence {
    /// How many moves are made.
    pub moves: usize,
    /// Fixes the choices.
    pub seed: u64,
    /// Of a hundred requests or messages, about so many meet with a fault.
    pub fault_percent: u64,
}

/// Something that goes wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Fault {
    /// The server answers a request with status 500.
    RequestRefused,
    /// A request has its effect, and its answer is lost.
    AnswerLost,
    /// A read that allows the server's cache gets the object as it was before its last change.
    CacheBehind,
    /// A worker dies just before a request.
    CrashBeforeRequest,
    /// A worker dies just after a request has had its effect.
    CrashAfterRequest,
    /// A message or a receipt never arrives.
    MessageLost,
    /// A message or a receipt arrives twice.
    MessageDoubled,
}

pub struct Dice {
    turbulence: Turbulence,
    rolls: u64,
}

impl Dice {
    pub fn new(turbulence: Turbulence) -> Self {
        Self { turbulence, rolls: 0 }
    }

    /// A number below `limit`.
    pub fn roll(&mut self, limit: u64) -> u64 {
        self.rolls += 1;
        self.scramble(self.rolls) % limit
    }

    /// One of these faults, or as a rule none.
    pub fn fault(&mut self, faults: &[Fault]) -> Option<Fault> {
        if self.roll(100) < self.turbulence.fault_percent {
            Some(faults[self.roll(faults.len() as u64) as usize])
        } else {
            None
        }
    }

    /// The index of one of these lanes. Each lane has a speed of its own for the whole turbulence, since with equal
    /// chances no watch would ever fall far behind, and no worker would be overtaken by a whole synthesis.
    pub fn choose(&mut self, lanes: &[impl Hash]) -> usize {
        const SPEEDS: [u64; 4] = [1, 8, 32, 32];
        let speeds: Vec<u64> = lanes.iter().map(|lane| SPEEDS[self.scramble(lane) as usize % SPEEDS.len()]).collect();

        let mut roll = self.roll(speeds.iter().sum());
        let mut index = 0;
        while roll >= speeds[index] {
            roll -= speeds[index];
            index += 1;
        }
        index
    }

    fn scramble(&self, value: impl Hash) -> u64 {
        let mut hasher = DefaultHasher::new();
        (self.turbulence.seed, value).hash(&mut hasher);
        hasher.finish()
    }
}
