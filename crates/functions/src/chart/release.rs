//! The record of a chart's release in a Composition's status, and what follows from it. Nothing here does I/O.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rondo_api::{Composition, Release, Synthesis};
use rondo_manifest::policy;
use rondo_slices::codec::Cipher;

use super::helm::RenderAs;

/// A result of each synthesis that places its hooks in groups for an upgrade. The next synthesis can tell from it that
/// the chart is installed.
pub const UPGRADE_NOTE: &str = "hooks are placed for an upgrade";

/// The context for which the digests of a release are sealed.
const SEALING_CONTEXT: &str = "release";

/// What a synthesis does to a release.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// The release is installed, or its install goes on.
    Install,
    /// The release is changed.
    Upgrade,
    /// The objects exist, but nothing says what they were made from. They are kept as they are, and no hook runs.
    TakeOver,
}

impl Operation {
    /// What a changed chart means for a Composition, going by its status.
    pub(super) fn next(composition: &Composition) -> Self {
        let is_installed = match recorded(composition) {
            Some(release) => !release.install || release.done,
            None => {
                let status = &composition.status;
                status.current_synthesis.iter().chain(&status.previous_synthesis).any(shows_an_install)
            }
        };
        if is_installed { Self::Upgrade } else { Self::Install }
    }

    /// What the chart is told. A release that is taken over exists already, so to the chart that is an upgrade.
    pub(super) fn render_as(self) -> RenderAs {
        match self {
            Self::Install => RenderAs::Install,
            Self::Upgrade | Self::TakeOver => RenderAs::Upgrade,
        }
    }
}

/// The note counts too, because the status keeps only two syntheses and an upgrade may fail more often than that.
fn shows_an_install(synthesis: &Synthesis) -> bool {
    synthesis.ready.is_some() || synthesis.results.iter().any(|result| result.message == UPGRADE_NOTE)
}

/// The record of a Composition's current release, still sealed.
pub(super) fn recorded(composition: &Composition) -> Option<&Release> {
    composition.status.current_synthesis.as_ref()?.release.as_ref()
}

/// The `.Release.Revision` that a Composition's objects have been rendered with, as far as the Composition tells.
pub(super) fn current_revision(composition: &Composition) -> i64 {
    let revision = match &composition.status.current_synthesis {
        // Releases before 0.3.0 recorded no number, and rendered every chart with 1.
        Some(_) => recorded(composition).map(|release| release.revision),
        None => policy::imported_revision(composition).ok().flatten(),
    };
    revision.unwrap_or(0).max(1)
}

/// Whether no hook of the current synthesis is still to run.
pub(super) fn is_finished(composition: &Composition) -> bool {
    match recorded(composition) {
        Some(release) => release.done,
        None => composition.status.current_synthesis.as_ref().is_some_and(|current| current.ready.is_some()),
    }
}

/// A record as it is stored. Its digests cover secret values, so they cannot be stored in the open. They are sealed
/// and not keyed, because they have to outlive a rotation of the key.
pub(super) fn seal(release: &Release, keys: &dyn Cipher) -> Release {
    let seal = |digest: &str| {
        let (key, sealed) = keys.seal(SEALING_CONTEXT, digest.as_bytes());
        format!("{key}.{}", BASE64_STANDARD.encode(sealed))
    };
    Release { digest: seal(&release.digest), lookups: seal(&release.lookups), ..*release }
}

/// The record that was sealed, unless its key is lost.
pub(super) fn open(release: &Release, keys: &dyn Cipher) -> Option<Release> {
    let open = |stored: &str| {
        let (key, encoded) = stored.rsplit_once('.')?;
        let sealed = BASE64_STANDARD.decode(encoded).ok()?;
        String::from_utf8(keys.open(key, SEALING_CONTEXT, &sealed)?).ok()
    };
    Some(Release { digest: open(&release.digest)?, lookups: open(&release.lookups)?, ..*release })
}

/// Whether a sealed record is of a run that looked up more than its own objects. This needs no key: the digest of the
/// lookups is either empty or as long as the other digest, and sealing keeps that difference in length.
pub fn has_looked_up(release: &Release) -> bool {
    release.lookups.len() >= release.digest.len()
}

#[cfg(test)]
mod tests {
    use rondo_slices::keys::Keys;
    use serde_json::{Value, json};

    use super::*;

    fn with_status(status: Value) -> Composition {
        serde_json::from_value(json!({"status": status})).unwrap()
    }

    #[test]
    fn an_install_goes_on_until_its_hooks_are_done() {
        for (release, expected) in [
            (json!({"install": true}), Operation::Install),
            (json!({"install": true, "done": true}), Operation::Upgrade),
            (json!({"install": false}), Operation::Upgrade),
        ] {
            let composition = with_status(json!({"currentSynthesis": {"release": release}}));
            assert_eq!(Operation::next(&composition), expected, "{release}");
        }
    }

    #[test]
    fn without_a_record_a_chart_is_installed_if_a_synthesis_shows_that() {
        for (status, expected) in [
            (json!({}), Operation::Install),
            (json!({"currentSynthesis": {}}), Operation::Install),
            (json!({"previousSynthesis": {"ready": "2026-01-01T00:00:00Z"}}), Operation::Upgrade),
            (json!({"currentSynthesis": {"results": [{"message": UPGRADE_NOTE}]}}), Operation::Upgrade),
        ] {
            assert_eq!(Operation::next(&with_status(status.clone())), expected, "{status}");
        }
    }

    #[test]
    fn a_sealed_record_opens_only_with_its_key_but_shows_whether_it_has_lookups() {
        let [keys, other_keys] = [1, 2].map(|byte| Keys::new(&[byte; 32], []).unwrap());
        for lookups in [String::new(), "b".repeat(32)] {
            let release = Release { digest: "a".repeat(32), lookups, ..Default::default() };
            let sealed = seal(&release, &keys);
            assert_eq!(has_looked_up(&sealed), !release.lookups.is_empty());
            assert_eq!(open(&sealed, &other_keys), None);
            assert_eq!(open(&sealed, &keys), Some(release));
        }
    }
}
