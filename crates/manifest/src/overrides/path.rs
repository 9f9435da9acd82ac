//! The paths of overrides, such as `self.spec.containers[name="app"].image`.

use serde_json::json;

/// Keeps the recursion over a path, and the depth of what it creates, small.
const MAX_STEPS: usize = 64;

/// One step down from `self`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum PathStep {
    /// `.name` or `["name"]`.
    Key(String),
    /// `[3]`.
    Index(usize),
    /// `[*]`.
    Every,
    /// `[field="text"]`.
    Where { field: String, text: String },
}

impl PathStep {
    /// How managedFields spell this step, if they can.
    pub(super) fn managed_key(&self) -> Option<String> {
        match self {
            Self::Key(key) => Some(format!("f:{key}")),
            Self::Where { field, text } => Some(format!("k:{}", json!({ field: text }))),
            Self::Index(_) | Self::Every => None,
        }
    }
}

/// Why a path was refused.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum PathError {
    /// Something else stands where the syntax needs this.
    #[error("expected {expected} at character {position}")]
    Syntax {
        /// What would have been right.
        expected: &'static str,
        /// Where, counted from 1.
        position: usize,
    },
    /// The path is too long.
    #[error("it has more steps than the limit of {MAX_STEPS}")]
    TooLong,
}

pub(super) fn parse(source: &str) -> Result<Vec<PathStep>, PathError> {
    let mut parser = Parser { source, rest: source.trim_start() };
    parser.dots();
    if parser.clone().name() != Some("self") {
        return Err(parser.expected("`self`"));
    }
    parser.name();
    let mut steps = Vec::new();
    while !parser.rest.is_empty() {
        if steps.len() == MAX_STEPS {
            return Err(PathError::TooLong);
        }
        steps.push(parser.step()?);
    }
    Ok(steps)
}

#[derive(Clone)]
struct Parser<'a> {
    source: &'a str,
    /// What is left, from the next token on.
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn step(&mut self) -> Result<PathStep, PathError> {
        let dotted = self.dots();
        if let Some(name) = self.name() {
            return Ok(PathStep::Key(name.to_owned()));
        }
        self.require('[', if dotted { "a field name" } else { "`.` or `[`" })?;
        let step = if self.eat('*') {
            PathStep::Every
        } else if let Some(field) = self.name() {
            self.require('=', "`=`")?;
            PathStep::Where { field: field.to_owned(), text: self.quoted()? }
        } else if self.rest.starts_with(['"', '\'']) {
            PathStep::Key(self.quoted()?)
        } else {
            let error = self.expected("a quoted key, an index, `*` or `field=\"text\"`");
            PathStep::Index(self.take_while(|c| c.is_ascii_digit()).parse().map_err(|_| error)?)
        };
        self.require(']', "`]`")?;
        Ok(step)
    }

    /// Skips the dots before a step, and says whether there were any. Eno's grammar allows any number, also none.
    fn dots(&mut self) -> bool {
        !self.take_while(|c| c == '.' || c.is_whitespace()).is_empty()
    }

    fn name(&mut self) -> Option<&'a str> {
        let starts = self.rest.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
        starts.then(|| self.take_while(|c| c.is_ascii_alphanumeric() || c == '_'))
    }

    fn quoted(&mut self) -> Result<String, PathError> {
        let mut chars = self.rest.chars();
        let quote = chars.next().filter(|c| matches!(c, '"' | '\''));
        let quote = quote.ok_or_else(|| self.expected("quoted text"))?;
        let mut text = String::new();
        loop {
            self.rest = chars.as_str();
            match chars.next().ok_or_else(|| self.expected("a closing quote"))? {
                c if c == quote => break,
                '\\' => {
                    let escaped = chars.next().ok_or_else(|| self.expected("a character after the backslash"))?;
                    // As in Eno, a backslash before any other character stands for itself.
                    if !matches!(escaped, '"' | '\'' | '\\') {
                        text.push('\\');
                    }
                    text.push(escaped);
                }
                c => text.push(c),
            }
        }
        self.rest = chars.as_str().trim_start();
        Ok(text)
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let (token, rest) = self.rest.split_at(self.rest.find(|c| !wanted(c)).unwrap_or(self.rest.len()));
        self.rest = rest.trim_start();
        token
    }

    /// Skips `symbol` if it comes next, and says whether it did.
    fn eat(&mut self, symbol: char) -> bool {
        let Some(rest) = self.rest.strip_prefix(symbol) else { return false };
        self.rest = rest.trim_start();
        true
    }

    fn require(&mut self, symbol: char, expected: &'static str) -> Result<(), PathError> {
        if self.eat(symbol) { Ok(()) } else { Err(self.expected(expected)) }
    }

    fn expected(&self, expected: &'static str) -> PathError {
        let position = self.source.chars().count() - self.rest.chars().count() + 1;
        PathError::Syntax { expected, position }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    fn quoted() -> impl Strategy<Value = (String, String)> {
        (r#"[a-z.é/ \[\]="'\\]{0,6}"#, "[\"']").prop_map(|(text, quote)| {
            let escaped = text.replace('\\', r"\\").replace(&quote, &format!(r"\{quote}"));
            (format!("{quote}{escaped}{quote}"), text)
        })
    }

    /// A step, and one way to write it.
    fn step() -> impl Strategy<Value = (String, PathStep)> {
        let name = "[A-Za-z_][A-Za-z0-9_]{0,5}";
        prop_oneof![
            name.prop_map(|name| (format!(".{name}"), PathStep::Key(name))),
            quoted().prop_map(|(source, key)| (format!("[{source}]"), PathStep::Key(key))),
            any::<usize>().prop_map(|index| (format!("[{index}]"), PathStep::Index(index))),
            Just(("[*]".to_owned(), PathStep::Every)),
            (name, " ?", quoted()).prop_map(|(field, gap, (source, text))| {
                (format!("[{gap}{field}{gap}={gap}{source}{gap}]"), PathStep::Where { field, text })
            }),
        ]
    }

    #[test]
    fn dots_are_as_free_as_in_eno() {
        for source in ["self.data.['a'].[0].b", ".self..data['a'][0]b", "self data . ['a'][0].b"] {
            assert_eq!(parse(source), parse("self.data.a[0].b"), "{source}");
        }
    }

    #[test]
    fn errors_say_what_is_missing_and_where() {
        for (source, expected) in [
            ("spec.replicas", "expected `self` at character 1"),
            ("selfish.a", "expected `self` at character 1"),
            ("self.", "expected a field name at character 6"),
            ("self.a-b", "expected `.` or `[` at character 7"),
            ("self[name]", "expected `=` at character 10"),
            ("self[name=app]", "expected quoted text at character 11"),
            ("self['é", "expected a closing quote at character 8"),
            ("self[1", "expected `]` at character 7"),
            ("self[-1]", "expected a quoted key, an index, `*` or `field=\"text\"` at character 6"),
        ] {
            assert_eq!(parse(source).unwrap_err().to_string(), expected, "{source}");
        }
        assert_eq!(parse(&format!("self{}", ".a".repeat(65))), Err(PathError::TooLong));
    }

    proptest! {
        #[test]
        fn every_spelling_parses_to_its_steps(steps in vec(step(), 0..6)) {
            let (source, steps): (String, Vec<PathStep>) = steps.into_iter().unzip();
            prop_assert_eq!(parse(&format!("self{source}")), Ok(steps));
        }

        #[test]
        fn an_error_points_into_the_text(source in r#"self[a1é. *="'\\\[\]]{0,12}"#) {
            if let Err(PathError::Syntax { position, .. }) = parse(&source) {
                prop_assert!((1..=source.chars().count() + 1).contains(&position));
            }
        }
    }
}
