//! The end of stderr, in whole lines: half a secret would not be recognised by whoever masks the message.

const KEPT_BYTES: usize = 2048;

/// Holds one byte more than is shown, to tell whether the rest starts a line.
#[derive(Default)]
pub(crate) struct StderrTail(Vec<u8>);

impl StderrTail {
    pub(crate) fn push(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
        self.0.drain(..self.0.len().saturating_sub(KEPT_BYTES + 1));
    }

    /// The text for a program that ended by itself, whose last line is whole even with no newline.
    pub(crate) fn finished(&self) -> String {
        self.show(&self.0)
    }

    /// The text for a program that was killed, perhaps in the middle of a line.
    pub(crate) fn interrupted(&self) -> String {
        let end = self.0.iter().rposition(|&byte| byte == b'\n').unwrap_or(0);
        self.show(&self.0[..end])
    }

    fn show(&self, bytes: &[u8]) -> String {
        let text = String::from_utf8_lossy(bytes);
        if self.0.len() <= KEPT_BYTES {
            return text.trim_end().into();
        }
        match text.trim_end().split_once('\n') {
            Some((_, whole_lines)) => whole_lines.into(),
            None => "(the last line of stderr is too long to show)".into(),
        }
    }
}
