//! Cuts a YAML stream at its separators, as kubectl does before it parses anything.

const BYTE_ORDER_MARK: char = '\u{feff}';

/// The text between two separators.
pub(crate) struct StreamPart<'a> {
    pub(crate) text: &'a str,
    pub(crate) lines_before: usize,
}

/// The parts of a stream. Any part may start with a byte-order mark, as joined files do, and loses that here.
pub(crate) fn parts(stream: &str) -> impl Iterator<Item = StreamPart<'_>> {
    let mut rest = Some(stream);
    let mut lines_passed = 0;
    std::iter::from_fn(move || {
        let text = rest.take()?;
        let lines_before = lines_passed;
        let mut end = 0;
        let mut follows_directive = false;
        for line in text.split_inclusive('\n') {
            lines_passed += breaks(line);
            // The separator after a directive, such as `%YAML 1.1`, belongs to its document.
            if is_separator(line) && !follows_directive {
                rest = Some(&text[end + line.len()..]);
                break;
            }
            follows_directive = line.starts_with('%');
            end += line.len();
        }
        Some(StreamPart { text: text[..end].trim_start_matches(BYTE_ORDER_MARK), lines_before })
    })
}

/// How many lines end in a text, as YAML counts them.
pub fn breaks(text: &str) -> usize {
    text.matches(['\n', '\r']).count() - text.matches("\r\n").count()
}

/// Whether a line is `---` with at most a comment after it.
fn is_separator(line: &str) -> bool {
    let Some(rest) = line.trim_start_matches(BYTE_ORDER_MARK).strip_prefix("---") else { return false };
    let rest = rest.trim();
    // For YAML a lone carriage return ends the comment, so content may follow.
    let is_comment = rest.starts_with('#') && !rest.contains('\r');
    rest.is_empty() || is_comment
}
