//! The parsed form of `ResourceState::synthesis`.

use std::fmt;

use rondo_api::ResourceState;

const DELETION: &str = "deletion";
const HELD: &str = "held";

/// What an entry's recorded state is about, and so when the entry needs another look.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StateScope<'a> {
    /// Every synthesis with this manifest, so that a slice of plain objects is not rewritten for each. Stored as `""`.
    AnySynthesis,
    /// One synthesis. Stored as `UUID`.
    Synthesis(&'a str),
    /// One synthesis, and one state of the Composition, which overrides can read. Stored as `UUID/CONTEXT`.
    SynthesisAndContext { synthesis: &'a str, context: &'a str },
    /// One synthesis, in which the object changed while it was held back, so that its readiness has yet to be evaluated
    /// anew. Stored as `UUID/held`.
    ChangedWhileHeld(&'a str),
    /// The deletion of the Composition. Stored as `deletion`.
    Deletion,
}

impl<'a> StateScope<'a> {
    pub fn of(state: &'a ResourceState) -> Self {
        match state.synthesis.as_str() {
            "" => Self::AnySynthesis,
            DELETION => Self::Deletion,
            stored => match stored.rsplit_once('/') {
                None => Self::Synthesis(stored),
                Some((synthesis, HELD)) => Self::ChangedWhileHeld(synthesis),
                Some((synthesis, context)) => Self::SynthesisAndContext { synthesis, context },
            },
        }
    }

    /// Whether the state was recorded for the synthesis with this UUID.
    pub fn is_about(self, uuid: &str) -> bool {
        match self {
            Self::Synthesis(synthesis)
            | Self::SynthesisAndContext { synthesis, .. }
            | Self::ChangedWhileHeld(synthesis) => synthesis == uuid,
            Self::AnySynthesis | Self::Deletion => false,
        }
    }
}

/// Writes the stored form.
impl fmt::Display for StateScope<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AnySynthesis => Ok(()),
            Self::Synthesis(synthesis) => f.write_str(synthesis),
            Self::SynthesisAndContext { synthesis, context } => write!(f, "{synthesis}/{context}"),
            Self::ChangedWhileHeld(synthesis) => write!(f, "{synthesis}/{HELD}"),
            Self::Deletion => f.write_str(DELETION),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_stored_form_is_read_and_written_back_as_it_was() {
        for (stored, scope, is_about_u) in [
            ("", StateScope::AnySynthesis, false),
            ("u", StateScope::Synthesis("u"), true),
            ("v", StateScope::Synthesis("v"), false),
            ("u/abc", StateScope::SynthesisAndContext { synthesis: "u", context: "abc" }, true),
            ("u/", StateScope::SynthesisAndContext { synthesis: "u", context: "" }, true),
            ("u/held", StateScope::ChangedWhileHeld("u"), true),
            ("deletion", StateScope::Deletion, false),
        ] {
            let state = ResourceState { synthesis: stored.into(), ..Default::default() };
            assert_eq!(StateScope::of(&state), scope);
            assert_eq!(scope.to_string(), stored);
            assert_eq!(scope.is_about("u"), is_about_u, "{stored}");
        }
    }
}
