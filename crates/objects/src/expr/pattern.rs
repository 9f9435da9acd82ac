//! Estimates of what a regular expression takes to compile, made without compiling it.

/// Roughly how long a pattern is with its counted repetitions written out.
pub(super) fn states(pattern: &str) -> usize {
    let (mut states, mut before) = (0_usize, "");
    for piece in pattern.split('{') {
        let counts = piece.split_once('}').map_or("", |(counts, _)| counts).split(',');
        let count = counts.filter_map(|count| count.trim().parse().ok()).max().unwrap_or(1);
        let repeats_group = before.trim_end_matches(['?', '*', '+', ' ']).ends_with([')', '}']);
        states = match repeats_group {
            true => states.saturating_mul(usize::max(count, 1)),
            false => states.saturating_add(count),
        };
        (states, before) = (states.saturating_add(piece.len()), piece);
    }
    states
}

/// The cost of compiling it.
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

/// How deep groups and repetitions of repetitions nest, or more. The compiler recurses over them.
pub(super) fn depth(pattern: &str) -> usize {
    let (mut open, mut deepest, mut stacked, mut classes) = (0_usize, 0, 0, 0_usize);
    let (mut previous, mut may_be_comment) = (' ', false);
    let mut chars = pattern.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '\\' => _ = chars.next(),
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
