//! Reads a template's output, and holds back the objects that depend on an awaited value.

use std::collections::BTreeSet;
use std::ops::Range;

use rondo_objects::identity::text as text_at;
use rondo_slices::awaited::hold;
use rondo_template::{Mark, Rendered, Token, Waits};
use serde_json::json;

use crate::offload::Stop;
use crate::{Error, Output, output};

/// `origin` says where a line of the text came from.
pub(super) fn read(
    rendered: &Rendered,
    stop: &Stop,
    origin: impl Fn(usize) -> Option<String>,
) -> Result<Output, Error> {
    let waits = &rendered.waits;
    let text = rendered.text();
    if waits.reasons().next().is_none() {
        return output::of_documents(rendered.read(text, None, stop), stop, origin);
    }
    let (text, tokens) = waits.only_values(text);
    let printed: BTreeSet<usize> = tokens.iter().filter(|token| token.1 != Mark::Call).map(|token| token.2).collect();
    let first_content = text.split_inclusive('\n').take_while(|line| !has_content(line)).map(str::len).sum::<usize>();
    // A reason that has left no token was awaited in a text that was then thrown away.
    let mut unnamed: BTreeSet<usize> = (0..waits.reasons().count()).collect();
    tokens.iter().for_each(|token| _ = unnamed.remove(&token.2));
    let (mut outside, mut held, mut rest) = (unnamed.first().copied(), Output::default(), String::new());

    let (mut tokens, mut lines) = (&tokens[..], 0);
    for range in documents(&text) {
        let (own, document);
        (own, tokens) = tokens.split_at(tokens.partition_point(|token| token.0.start <= range.end));
        document = &text[range];
        let (is_blank, mut holding) = (!document.lines().any(has_content), Vec::new());
        for token @ (place, mark, number) in own {
            let is_outside =
                *mark != Mark::Value && (is_blank || place.start <= first_content || *mark == Mark::Documents);
            outside = outside.or(is_outside.then_some(*number));
            match mark {
                // The objects that print it are held, and need not be beside it.
                Mark::Call if printed.contains(number) => continue,
                Mark::Value => {}
                Mark::Call if !is_outside => {}
                Mark::Call | Mark::Block | Mark::Documents => _ = unnamed.insert(*number),
            }
            holding.extend(
                (!is_blank && *mark != Mark::Documents && (!is_outside || *mark == Mark::Block)).then_some(token),
            );
        }
        let breaks = document.matches('\n').count();
        match holding.first() {
            None => rest.push_str(document),
            Some((.., number)) => {
                rest.push_str(&"\n".repeat(breaks));
                match output::of_documents(rendered.read(document, None, stop), stop, |line| origin(lines + line)) {
                    Ok(read) => append(&mut held, hold_back(read, &holding, waits)),
                    Err(_) => _ = unnamed.insert(*number),
                }
            }
        }
        lines += breaks;
    }
    for number in unnamed {
        let mut stand_in = json!({});
        hold(&mut stand_in, waits.reason(number));
        append(&mut held, Output { items: vec![stand_in], origins: vec!["the template".into()], ..Output::default() });
    }
    let mut output = match output::of_documents(rendered.read(&rest, None, stop), stop, origin) {
        Err(Error::Blank) => Output::default(),
        read => read?,
    };
    append(&mut output, held);
    Ok(Output { awaits: outside.map(|number| waits.reason(number).into()), ..output })
}

/// Holds the items of one document that have a value's token, or all of them if its other tokens say so.
fn hold_back(mut read: Output, tokens: &[&Token], waits: &Waits) -> Output {
    let in_items = read.items.iter().any(|item| waits.in_text(&item.to_string()).is_some());
    let of_all = tokens.iter().find(|token| token.1 != Mark::Value || !in_items).map(|token| token.2);
    for item in &mut read.items {
        // Without its namespace it would be taken for another object.
        if waits.in_text(text_at(item, "/metadata/namespace")).is_some() {
            item["metadata"]["name"].take();
        }
        waits.strip(item).or(of_all).into_iter().for_each(|number| hold(item, waits.reason(number)));
    }
    read.results.retain(|result| waits.in_text(&format!("{result:?}")).is_none());
    read
}

fn append(output: &mut Output, mut more: Output) {
    output.items.append(&mut more.items);
    output.origins.append(&mut more.origins);
    output.results.append(&mut more.results);
}

fn is_separator(line: &str) -> bool {
    line.strip_prefix("---").is_some_and(|rest| rest.is_empty() || rest.starts_with(char::is_whitespace))
}

fn has_content(line: &str) -> bool {
    let line = if is_separator(line) { &line[3..] } else { line }.trim();
    !line.is_empty() && !line.starts_with('#')
}

/// Each begins with its separator, except for the first, which may be empty.
fn documents(text: &str) -> Vec<Range<usize>> {
    let (mut ranges, mut start, mut position) = (Vec::new(), 0, 0);
    for line in text.split_inclusive('\n') {
        if is_separator(line) {
            ranges.push(std::mem::replace(&mut start, position)..position);
        }
        position += line.len();
    }
    ranges.push(start..position);
    ranges
}
