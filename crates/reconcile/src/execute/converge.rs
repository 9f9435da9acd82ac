//! Sees a wanted object through, with as few requests as it takes.

use crate::execute::Executor;
use crate::execute::requests::{Place, TRIES};
use crate::pass::{Fault, Need, Outcome};

impl Executor<'_> {
    pub(crate) async fn converge(&self, index: usize) -> Result<Option<Outcome>, Fault> {
        let entry = &self.entries[index];
        let read = match self.need(index)? {
            Need::Nothing => return Ok(None),
            Need::Wait(why) => return Ok(Some(Outcome::of(self.postponed(index, why)))),
            need => need == Need::Read,
        };
        let Some(place) = self.place(&entry.stored.object).await? else { return self.unserved(index).map(Some) };
        if let Some(twin) =
            self.index.naming(&place.object).find(|other| *other < index && self.entries[*other].wanted())
        {
            return self.duplicate(index, twin).map(Some);
        }

        self.attend(index, &place, read).await.map(Some)
    }

    /// Reads as little as it can, and writes until the object is as its manifest says.
    async fn attend(&self, index: usize, place: &Place, mut read: bool) -> Result<Outcome, Fault> {
        let entry = &self.entries[index];
        let mut live = if read { self.read(place).await? } else { None };
        let mut wish = self.wish(index, entry, place, live.as_ref())?;
        if !read && let Some(outcome) = self.skip(&wish) {
            return Ok(outcome);
        }
        if !read && self.reads_first(&wish) {
            (live, read) = (self.read(place).await?, true);
        }
        let (mut tries, mut earlier) = (0, None::<Outcome>);
        loop {
            tries += 1;
            match self.settle(&wish, live.as_ref()).await {
                // Any refusal of that may mean that it exists: the server finds a port taken before the name.
                Err(fault) if fault.conflict() && tries < TRIES || !read && fault.rejection.is_some() => {
                    (live, read) = (self.read(place).await?, true);
                    wish = self.wish(index, entry, place, live.as_ref())?;
                }
                Err(fault) => return self.explain(&wish, fault),
                Ok(mut outcome) => {
                    outcome.owner_reference = wish.desired.has_owner_reference();
                    if let Some(earlier) = earlier.take() {
                        (outcome.change, outcome.drifted) = (earlier.change, earlier.drifted);
                    }
                    // Overrides may have something else to say about what has just been written.
                    live = outcome.written.take().filter(|_| tries < TRIES && !self.task.dry_run);
                    let Some(written) = &live else { return Ok(outcome) };
                    let next = self.wish(index, entry, place, Some(written))?;
                    if next.desired.mark == wish.desired.mark {
                        return Ok(outcome);
                    }
                    (wish, earlier) = (next, Some(outcome));
                }
            }
        }
    }
}
