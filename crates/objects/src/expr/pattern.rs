//! Estimates of what a regular expression takes to compile, made without compiling it.

/// Roughly how long a pattern is with its counted repetitions written out.
pub(super) fn states(pattern: &str) -> usize {
    let mut states = 0_usize;
    let mut before = "";
    for piece in pattern.split('{') {
        let counts = piece.split_once('}').map_or("", |(counts, _)| counts).split(',');
        let count: usize = counts.filter_map(|count| count.trim().parse().ok()).max().unwrap_or(1);

        let repeats_group = before.trim_end_matches(['?', '*', '+', ' ']).ends_with([')', '}']);
        states = if repeats_group { states.saturating_mul(count.max(1)) } else { states.saturating_add(count) };
        states = states.saturating_add(piece.len());
        before = piece;
    }
    states
}

/// The cost of compiling a pattern.
pub(super) fn price(pattern: &str) -> usize {
    // A Unicode class compiles to hundreds of states of its own.
    let wide = [r"\d", r"\D", r"\w", r"\W", r"\p", r"\P"].iter().any(|c| pattern.contains(c));
    let mut price = states(pattern).saturating_mul(if wide { 200 } else { 10 }).saturating_add(200);
    // Ignoring case takes a look at every character of every class.
    let mut flags = pattern.split("(?").skip(1).filter_map(|rest| rest.split([')', ':', '<']).next());
    if flags.any(|flags| flags.contains('i')) {
        let classes: usize = ["[", r"\p", r"\P"].iter().map(|c| pattern.matches(c).count()).sum();
        price = price.saturating_add(classes.saturating_mul(20_000));
    }
    price
}

/// An upper bound on how deep groups and repetitions of repetitions nest. The compiler recurses over them.
pub(super) fn depth(pattern: &str) -> usize {
    let mut open = 0_usize;
    let mut deepest = 0;
    let mut stacked = 0;
    // A `)` closes no group inside a character class, or after a `#` that may have begun a comment.
    let mut classes = 0_usize;
    let mut may_be_comment = false;
    let mut previous = ' ';

    let mut chars = pattern.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '\\' => {
                chars.next();
            }
            '#' => may_be_comment = true,
            '[' => {
                classes += 1;
                chars.next_if_eq(&'^');
                chars.next_if_eq(&']');
            }
            ']' => classes = classes.saturating_sub(1),
            '(' => open += 1,
            ')' if classes == 0 && !may_be_comment => open = open.saturating_sub(1),
            '*' | '+' | '?' | '{' if matches!(previous, '*' | '+' | '?' | '}') => stacked += 1,
            _ => {}
        }
        deepest = deepest.max(open);
        if !c.is_whitespace() {
            previous = c;
        }
    }
    deepest + stacked
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_real_parentheses_close_a_group() {
        for (pattern, expected) in
            [("(a)(b)(c)", 1), (r"\(\(a", 0), ("((a)+|b)*", 2), (r"(\)(a))", 2), ("([])]([)](a)))", 3), ("a++{2}?", 3)]
        {
            assert_eq!(depth(pattern), expected, "{pattern}");
        }
    }

    #[test]
    fn counts_add_up_in_a_row_and_multiply_when_nested() {
        assert!((200..250).contains(&states("a{100}b{1,100}")));
        assert!((10_000..12_000).contains(&states("(a{100}){100}")));
    }
}
