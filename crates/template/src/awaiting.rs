//! Values that are awaited and missing.
//!
//! Such a value is a text that holds a token. It travels through variables and functions as any text does, so the
//! output shows which objects depend on it. Other tokens record the places where something was awaited and not printed.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use serde_json::Value as Json;

use crate::Outcome;
use crate::syntax::{Node, Operand, Pipeline, Slot};
use crate::text::Text;
use crate::value::{Value, descend};

/// What a token stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    /// The value itself.
    Value,
    /// A call of `await` whose value was not printed there.
    Call,
    /// A block that was skipped, and may have printed anything.
    Block,
    /// The same, if it prints only whole documents.
    Documents,
}

const MARKS: [Mark; 4] = [Mark::Value, Mark::Call, Mark::Block, Mark::Documents];

/// The functions that change a dict in place.
pub(crate) const CHANGERS: [&str; 6] = ["set", "unset", "merge", "mergeOverwrite", "mustMerge", "mustMergeOverwrite"];

/// A token in a text. The number is that of its reason.
pub type Token = (Range<usize>, Mark, usize);

/// What one run awaits.
pub struct Waits {
    /// Begins every token. It is random, so that no input holds it.
    prefix: String,
    reasons: Vec<Text>,
    numbers: BTreeMap<Text, usize>,
    /// The calls that have yet to leave a token in the output.
    pub(crate) unmarked: Vec<usize>,
    /// The reason for a skipped block without which the rest of the output cannot be trusted.
    pub(crate) stops: Option<usize>,
}

impl Waits {
    pub(crate) fn new() -> Self {
        let prefix = format!("awaited{}", uuid::Uuid::new_v4().simple());
        Self { prefix, reasons: Vec::new(), numbers: BTreeMap::new(), unmarked: Vec::new(), stops: None }
    }

    pub fn reasons(&self) -> impl Iterator<Item = &str> {
        self.reasons.iter().map(|reason| &**reason)
    }

    pub fn reason(&self, number: usize) -> &str {
        self.reasons.get(number).map_or("", |reason| reason)
    }

    pub fn stopping(&self) -> Option<String> {
        Some(self.reason(self.stops?).into())
    }

    /// The value for an expression that is awaited and missing.
    pub(crate) fn begin(&mut self, expression: &str, line: usize) -> Outcome<Value> {
        let reason = Text::new(format!("it awaits {expression} (template line {line})"))?;
        let number = *self.numbers.entry(reason.clone()).or_insert(self.reasons.len());
        self.reasons.extend((number == self.reasons.len()).then_some(reason));
        if !self.unmarked.contains(&number) {
            self.unmarked.push(number);
        }
        self.value(number)
    }

    pub(crate) fn value(&self, number: usize) -> Outcome<Value> {
        Value::text(self.token(Mark::Value, number))
    }

    pub(crate) fn token(&self, mark: Mark, number: usize) -> String {
        format!("{}{}{number}x", self.prefix, mark as u8)
    }

    fn tokens<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Token> + 'a {
        let text = if self.reasons.is_empty() { "" } else { text };
        text.match_indices(&self.prefix).filter_map(|(start, prefix)| {
            let (digits, _) = text[start + prefix.len()..].split_once('x')?;
            let (mark, number) = digits.split_at_checked(1)?;
            let end = start + prefix.len() + digits.len() + 1;
            Some((start..end, *MARKS.get(mark.parse::<usize>().ok()?)?, number.parse().ok()?))
        })
    }

    /// All the tokens of a text, one after another.
    pub(crate) fn tokens_in(&self, text: &str) -> String {
        self.tokens(text).map(|(range, ..)| &text[range]).collect()
    }

    /// The reason that a text depends on, if there is one.
    pub fn in_text(&self, text: &str) -> Option<usize> {
        self.tokens(text).next().map(|(.., number)| number)
    }

    /// The same for a value. A list or dict is what it is, whatever it holds.
    pub(crate) fn in_value(&self, value: &Value) -> Option<usize> {
        if let Value::Text(text) = value { self.in_text(text) } else { None }
    }

    /// Adds the reasons that a text depends on or, if `deep`, any text in a value.
    pub(crate) fn gather(&self, value: &Value, deep: bool, depth: usize, found: &mut BTreeSet<usize>) -> Outcome<()> {
        match value {
            _ if self.reasons.is_empty() => {}
            Value::Text(text) => found.extend(self.tokens(text).map(|(.., number)| number)),
            Value::List(list) if deep => {
                list.iter().try_for_each(|item| self.gather(item, deep, descend(depth)?, found))?
            }
            Value::Dict(dict) if deep => {
                dict.entries().values().try_for_each(|entry| self.gather(entry, deep, descend(depth)?, found))?
            }
            _ => {}
        }
        Ok(())
    }

    /// A text with only the tokens of values, and the place of every token in that.
    pub fn only_values(&self, text: &str) -> (String, Vec<Token>) {
        let (mut kept, mut tokens, mut done) = (String::with_capacity(text.len()), Vec::new(), 0);
        for (range, mark, number) in self.tokens(text) {
            kept.push_str(text.get(done..range.start).unwrap_or_default());
            let start = kept.len();
            kept.push_str(if mark == Mark::Value { &text[range.clone()] } else { "" });
            tokens.push((start..kept.len(), mark, number));
            done = range.end;
        }
        kept.push_str(&text[done..]);
        (kept, tokens)
    }

    /// Removes the fields and items that hold a token. Returns the reason for the first.
    pub fn strip(&self, value: &mut Json) -> Option<usize> {
        let mut first = None;
        let mut keeps = |key: &str, value: &mut Json| {
            let own = self.in_text(key).or_else(|| self.in_text(value.as_str()?));
            first = first.or(own).or(self.strip(value));
            own.is_none()
        };
        match value {
            Json::Object(fields) => fields.retain(|key, field| keeps(key, field)),
            Json::Array(items) => items.retain_mut(|item| keeps("", item)),
            _ => {}
        }
        first
    }
}

/// What a block would have done besides printing.
#[derive(Default)]
pub(crate) struct Effects {
    /// The variables that it sets.
    pub(crate) slots: Vec<Slot>,
    /// Whether it changes a dict or ends a loop, which no token can stand for.
    pub(crate) untraceable: bool,
}

impl Effects {
    pub(crate) fn add(&mut self, nodes: &[Node], in_own_loop: bool) {
        for node in nodes {
            match node {
                Node::Text { .. } | Node::Call { .. } => {}
                Node::Action(pipeline) => self.add_pipeline(pipeline),
                Node::Choice { branches, otherwise } => {
                    for branch in branches {
                        self.add_pipeline(&branch.condition);
                        self.add(&branch.body, in_own_loop);
                    }
                    self.add(otherwise, in_own_loop);
                }
                Node::Range { over, body, otherwise } => {
                    self.add_pipeline(over);
                    self.add(body, true);
                    self.add(otherwise, in_own_loop);
                }
                Node::Break | Node::Continue => self.untraceable |= !in_own_loop,
            }
        }
    }

    fn add_pipeline(&mut self, pipeline: &Pipeline) {
        self.slots.extend(&pipeline.targets);
        self.untraceable |=
            pipeline.source.split([' ', '(', '|', '=', '\n', '\t']).any(|word| CHANGERS.contains(&word));
    }
}

/// The `first` or the last line that a block prints besides comments, if that is literal text.
pub(crate) fn edge_text<'a>(
    nodes: &'a [Node],
    first: bool,
    named: &impl Fn(&str) -> Option<&'a [Node]>,
    includes: usize,
) -> Option<&'a str> {
    let included = |name: &str| edge_text(named(name)?, first, named, includes.checked_sub(1)?);
    let mut edges = nodes.iter().filter_map(|node| match node {
        Node::Text { text, .. } => {
            let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
            if first { lines.next() } else { lines.next_back() }.map(Some)
        }
        Node::Action(Pipeline { targets, .. }) if !targets.is_empty() => None,
        Node::Action(Pipeline { first: Operand::Call(call), .. }) if call.function.name == "include" => {
            Some(if let Some(Operand::Constant(Value::Text(name))) = call.arguments.first() {
                included(name)
            } else {
                None
            })
        }
        Node::Call { name, .. } => Some(included(name)),
        Node::Choice { branches, .. } => {
            Some(branches.first().and_then(|one| edge_text(&one.body, first, named, includes)))
        }
        Node::Range { body, .. } => Some(edge_text(body, first, named, includes)),
        Node::Action(_) | Node::Break | Node::Continue => Some(None),
    });
    if first { edges.next() } else { edges.next_back() }?
}
