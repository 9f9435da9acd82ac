//! The search for one program: in its override variable, on `PATH`, in the cache, and then by each way to install it.

use std::path::Path;

use super::cache::Cache;
use super::error::InstallError;
use super::route::Route;
use super::staging::Staging;
use super::version::Need;
use super::{Found, Program, system};
use crate::Error;

pub(super) struct Search<'a> {
    need: Need,
    progress: &'a dyn Fn(&str),
    /// Each place that was tried and why it failed, for the error if all do.
    attempts: Vec<String>,
}

impl<'a> Search<'a> {
    pub(super) fn new(need: Need, progress: &'a dyn Fn(&str)) -> Search<'a> {
        Search { need, progress, attempts: Vec::new() }
    }

    /// Looks for a copy that is already on this machine.
    pub(super) fn find(&mut self) -> Result<Option<Found>, Error> {
        let program = self.need.program;
        if let Some(chosen) = system::variable(program.variable()) {
            // Someone who names a program must not silently get another.
            return match system::examine(Path::new(&chosen), self.need) {
                Ok(found) => Ok(Some(found)),
                Err(reason) => Err(Error::Override { program, reason: format!("{}: {reason}", chosen.display()) }),
            };
        }
        for path in system::on_path(program.name()) {
            match system::examine(&path, self.need) {
                Ok(found) => return Ok(Some(found)),
                Err(reason) => self.pass_over(format!("{}: {reason}", path.display())),
            }
        }
        if self.attempts.is_empty() {
            self.attempts.push("PATH: not found".into());
        }
        Ok(Cache::from_environment()?.get(self.need))
    }

    pub(super) fn find_or_install(mut self) -> Result<Found, Error> {
        if let Some(found) = self.find()? {
            return Ok(found);
        }

        let cache = Cache::from_environment()?;
        let _lock = cache.lock(self.progress)?;
        // Whoever held the lock may have installed it.
        if let Some(found) = cache.get(self.need) {
            return Ok(found);
        }
        self.attempts.push(format!("{}: not found", cache.root.display()));

        let routes = Route::all(self.need);
        for route in &routes {
            if let Some(tool) = route.missing_tool() {
                self.attempts.push(format!("{route}: no {tool} on PATH"));
                continue;
            }
            match self.install(route, &cache) {
                Ok(found) => return Ok(found),
                Err(reason) => self.pass_over(format!("{route}: {reason}")),
            }
        }
        Err(self.unavailable(&routes))
    }

    /// The error that lists every attempt, and says how to install the program by hand.
    fn unavailable(self, routes: &[Route]) -> Error {
        let program = self.need.program;
        let instructions: Vec<_> = routes.iter().map(Route::instruction).collect();
        let advice = format!(
            "Install {}, and put it on PATH or name it in {}. Any of these provides it:\n  {}",
            self.need,
            program.variable(),
            instructions.join("\n  ")
        );
        Error::Unavailable { program, attempts: self.attempts, advice }
    }

    fn install(&self, route: &Route, cache: &Cache) -> Result<Found, InstallError> {
        let program = self.need.program;
        (self.progress)(&format!("installing {program} from {route}"));
        let staging = Staging::new(cache)?;
        let unpacked = route.fetch(&staging)?;
        let found = cache.put(program, staging.extract(&unpacked, self.need)?)?;

        // Some packages hold two of the programs. Keeping the other saves a download, so an error here does no harm.
        for other in Program::ALL.map(Need::of) {
            if cache.get(other).is_none()
                && let Ok(staged) = staging.extract(&unpacked, other)
            {
                let _ = cache.put(other.program, staged);
            }
        }
        Ok(found)
    }

    fn pass_over(&mut self, attempt: String) {
        (self.progress)(&format!("{}: passing over {attempt}", self.need.program));
        self.attempts.push(attempt);
    }
}
