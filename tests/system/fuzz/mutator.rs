//! Makes inputs from examples, the same ones for the same seed.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, set_hook, take_hook};
use std::sync::Once;

/// What parsers tend to trip over.
const AWKWARD: &[&str] = &[
    "9223372036854775807",
    "-9223372036854775808",
    "18446744073709551616",
    "4294967296",
    "-1",
    "0",
    "1e308",
    "1e-400",
    "é",
    "İ",
    "ß",
    "😀",
    "\u{feff}",
    "\u{2028}",
    "\u{85}",
    "\0",
    "\r",
    "\n",
    "\t",
    " ",
    "\\",
    "\"",
    "'",
    "`",
    "\"\"",
    "null",
    "nil",
    "[]",
    "{}",
    "%",
    "*",
    ".",
    "-",
    "#",
    "\\u",
    "\\ud800",
    "(list)",
    "(dict)",
    ".nope",
];

/// How many times the usual number of inputs to try.
fn factor() -> usize {
    std::env::var("RONDO_FUZZ").map_or(1, |factor| factor.parse().expect("RONDO_FUZZ is a number"))
}

thread_local! {
    static PANICKED: Cell<bool> = const { Cell::new(false) };
}

/// Rondo catches panics in its CEL library, and so also those in its own CEL functions. Those are faults, so a hook
/// notes each panic whose source is in this workspace.
fn note_own_panics() {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = take_hook();
        set_hook(Box::new(move |panic| {
            if panic.location().is_some_and(|location| location.file().starts_with("crates")) {
                PANICKED.set(true);
            }
            usual(panic);
        }));
    });
}

/// Gives `parse` `count` mutations of the examples. It returns whether it accepted one, and must accept some and refuse
/// some. A panic fails the test, and shows the input and the seed.
pub fn fuzz(examples: &[impl AsRef<[u8]>], count: usize, parse: impl Fn(&[u8]) -> bool) {
    let seed = std::env::var("RONDO_SEED").unwrap_or_default();
    let mut random = Random(u64::from_str_radix(&rondo_objects::identity::digest(&[&seed], 16), 16).unwrap());
    let examples: Vec<&[u8]> = examples.iter().map(AsRef::as_ref).collect();
    let count = count * factor();
    let mut accepted = 0;

    note_own_panics();
    for _ in 0..count {
        let mut input = random.pick(&examples).to_vec();
        for _ in 0..=random.below(3) {
            random.mutate(&mut input, &examples);
        }
        match catch_unwind(AssertUnwindSafe(|| parse(&input))) {
            Ok(was_accepted) if !PANICKED.take() => accepted += usize::from(was_accepted),
            _ => panic!("RONDO_SEED={seed:?}: {}", input.escape_ascii()),
        }
    }

    eprintln!("{accepted} of {count} inputs were accepted");
    assert!(accepted > count / 50 && accepted < count, "the inputs do not try both sides");
}

struct Random(u64);

impl Random {
    /// A linear congruential generator, of which only the high bits are used.
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.0 >> 33) as usize % limit
    }

    fn pick<T: Copy>(&mut self, all: &[T]) -> T {
        all[self.below(all.len())]
    }

    /// A few bytes or, as often, a whole word, since swapping those keeps an input valid.
    fn part(&mut self, bytes: &[u8]) -> std::ops::Range<usize> {
        let at = self.below(bytes.len() + 1);
        if self.below(2) == 0 {
            return at..bytes.len().min(at + self.below(12));
        }
        let is_separator = |byte: &u8| byte.is_ascii() && !byte.is_ascii_alphanumeric();
        let start = bytes[..at].iter().rposition(is_separator).map_or(0, |before| before + 1);
        start..bytes[at..].iter().position(is_separator).map_or(bytes.len(), |after| at + after)
    }

    /// Replaces a part of the input with nothing, a random byte, copies of itself, an awkward token or a part of an
    /// example.
    fn mutate(&mut self, input: &mut Vec<u8>, examples: &[&[u8]]) {
        let part = self.part(input);
        let other = self.pick(examples);
        let replacement = match self.below(12) {
            0 => Vec::new(),
            1 => vec![self.below(256) as u8],
            2 => input[part.clone()].repeat(self.pick(&[2, 3, 200, 3000])),
            3..8 => self.pick(AWKWARD).into(),
            _ => other[self.part(other)].to_vec(),
        };
        input.splice(part, replacement);
        input.truncate(1 << 16);
    }
}
