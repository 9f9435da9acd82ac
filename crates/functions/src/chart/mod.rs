//! What a synthesis of a chart is: an install, an upgrade, a takeover, or no change at all.

pub mod hooks;

pub mod objects;
pub mod values;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rondo_api::{Composition, Release, Synthesis};
use rondo_slices::codec::Cipher;

/// Among the results of an installed chart whose hooks are placed in groups, so that the next run can tell.
pub const UPGRADE_NOTE: &str = "hooks are placed for an upgrade";

/// What the digests of a release are sealed for.
const CONTEXT: &str = "release";

/// What is done to a release.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// It is installed, or its install goes on.
    Install,
    /// It is changed.
    Upgrade,
    /// Its objects exist, and nothing says what they were made from. They are kept as they are, and no hook runs.
    TakeOver,
}

/// The record of a Composition's current release.
pub fn recorded(composition: &Composition) -> Option<&Release> {
    composition.status.current_synthesis.as_ref()?.release.as_ref()
}

/// Whether no hook of the current synthesis is still to run.
pub fn is_finished(composition: &Composition) -> bool {
    let current = composition.status.current_synthesis.as_ref();
    recorded(composition).map_or(current.is_some_and(|current| current.ready.is_some()), |release| release.done)
}

/// A record as it is stored. Its digests cover secret values, and have to outlive a rotation of the key.
pub fn seal(release: &Release, keys: &dyn Cipher) -> Release {
    let seal = |digest: &str| {
        let (key, sealed) = keys.seal(CONTEXT, digest.as_bytes());
        format!("{key}.{}", BASE64_STANDARD.encode(sealed))
    };
    Release { digest: seal(&release.digest), lookups: seal(&release.lookups), ..*release }
}

/// Whether a sealed record is of a run that looked up more than its own objects. Both digests are then equally long.
pub fn has_looked_up(release: &Release) -> bool {
    release.lookups.len() >= release.digest.len()
}

/// The record that was sealed, unless its key is lost.
pub fn open(release: &Release, keys: &dyn Cipher) -> Option<Release> {
    let open = |stored: &str| {
        let (key, sealed) = stored.rsplit_once('.')?;
        String::from_utf8(keys.open(key, CONTEXT, &BASE64_STANDARD.decode(sealed).ok()?)?).ok()
    };
    Some(Release { digest: open(&release.digest)?, lookups: open(&release.lookups)?, ..*release })
}

impl Operation {
    /// What a changed chart means for a Composition, going by its status.
    pub fn next(composition: &Composition) -> Self {
        let status = &composition.status;
        // The status keeps only two syntheses, and an upgrade may fail more often than that.
        let follows_an_install =
            |one: &Synthesis| one.ready.is_some() || one.results.iter().any(|result| result.message == UPGRADE_NOTE);
        match recorded(composition) {
            Some(release) if release.install && !release.done => Self::Install,
            Some(_) => Self::Upgrade,
            None if status.current_synthesis.iter().chain(&status.previous_synthesis).any(follows_an_install) => {
                Self::Upgrade
            }
            None => Self::Install,
        }
    }
}
