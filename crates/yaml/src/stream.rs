//! Cuts a YAML stream at its separators, as kubectl does before it parses anything.

/// The parts, each with the number of lines before it. Any may start with a byte-order mark, as joined files do.
pub(crate) fn parts(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let (mut rest, mut lines_before) = (Some(text), 0);
    std::iter::from_fn(move || {
        let (text, start) = (rest.take()?, lines_before);
        let (mut end, mut has_directive) = (0, false);
        for line in text.split_inclusive('\n') {
            lines_before += breaks(line);
            if is_separator(line) && !has_directive {
                rest = Some(&text[end + line.len()..]);
                break;
            }
            // The separator after a directive belongs to its document.
            has_directive = line.starts_with('%');
            end += line.len();
        }
        Some((start, text[..end].trim_start_matches('\u{feff}')))
    })
}

/// How many lines end in a text, as YAML counts them.
pub fn breaks(text: &str) -> usize {
    text.matches(['\n', '\r']).count() - text.matches("\r\n").count()
}

fn is_separator(line: &str) -> bool {
    let rest = line.trim_start_matches('\u{feff}').strip_prefix("---").map(str::trim);
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('#') && !rest.contains('\r'))
}
