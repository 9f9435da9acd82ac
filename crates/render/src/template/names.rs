//! Finds the names in a template that its data cannot have, without running it.
//!
//! At run time a misspelt field is merely missing, which `if` and `default` take for a wish to leave something out. So
//! every branch is read beforehand, following each value through variables, `with`, `range`, `dict` and `include` to
//! its place in the outline of the data. A value that cannot be followed may have any field.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use rondo_plan::typed::validate::advice;
use serde_json::Value as Json;

use super::Fault;
use super::syntax::{Call, Definitions, Node, Operand, Pipeline, Program, Template};
use super::value::Value;

/// Templates that call each other with ever new data are followed only so far.
const MAX_DEPTH: usize = 200;
const MAX_STEPS: usize = 1_000_000;

/// Only the first counts, but the template may turn out to add some of them itself.
const MAX_FINDINGS: usize = 100;

/// What is known of a value.
#[derive(Clone)]
enum Known<'a> {
    Nothing,
    /// It is a constant string.
    Text(Rc<str>),
    /// It is the part of the data that has this path and outline.
    Data {
        path: Rc<str>,
        outline: &'a Json,
    },
    /// The template has made it with `dict`.
    Dict(Rc<RefCell<BTreeMap<Rc<str>, Known<'a>>>>),
}

/// A name that the outline lacks.
struct Unknown {
    path: String,
    fault: Fault,
}

struct Reader<'a> {
    definitions: &'a Definitions,
    /// The variables of the template that is being read.
    frame: Vec<Known<'a>>,
    unknown: Vec<Unknown>,
    /// The paths at and below which the template may itself add fields to the data.
    changed: Vec<String>,
    /// The templates that have been read with a part of the data as their dot, each with that part's path.
    read: HashSet<(String, Rc<str>)>,
    depth: usize,
    steps: usize,
}

/// Fails at the first name that `outline` lacks. If that is null, there is nothing to check.
pub(super) fn check(program: &Program, outline: &Json) -> Result<(), Fault> {
    if outline.is_null() {
        return Ok(());
    }
    let mut reader = Reader {
        definitions: &program.definitions,
        frame: Vec::new(),
        unknown: Vec::new(),
        changed: Vec::new(),
        read: HashSet::new(),
        depth: 0,
        steps: 0,
    };
    reader.template(&program.main, Known::Data { path: "".into(), outline });
    let Reader { unknown, changed, .. } = reader;
    let is_added = |path: &str| {
        changed.iter().filter_map(|start| path.strip_prefix(start)).any(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    unknown.into_iter().find(|one| !is_added(&one.path)).map_or(Ok(()), |one| Err(one.fault))
}

fn complaint(parent: &str, name: &str, known: &serde_json::Map<String, Json>) -> String {
    let lack = match parent {
        ".Inputs" => "the Synthesizer has no ref with that key",
        ".Generated" => "spec.generate has no such key",
        _ if parent.starts_with(".Instance.spec") => "the API's schema has no such field",
        _ => "there is no such field",
    };
    let advice =
        if known.is_empty() { String::new() } else { advice(name, known.keys().map(String::as_str), "there are") };
    format!("{parent}.{name}: {lack}{advice}")
}

impl<'a> Known<'a> {
    /// Any item of a list, or any value of a map.
    fn element(&self) -> Self {
        let Self::Data { path, outline } = self else { return Self::Nothing };
        match (outline.get("items"), outline.get("additionalProperties")) {
            (Some(outline), _) => Self::Data { path: format!("{path}.*").into(), outline },
            (None, Some(values)) if outline.get("properties").is_none() => {
                Self::Data { path: format!("{path}.*").into(), outline: values }
            }
            _ => Self::Nothing,
        }
    }

    fn is_empty_dict(&self) -> bool {
        matches!(self, Self::Dict(entries) if entries.borrow().is_empty())
    }
}

impl<'a> Reader<'a> {
    fn template(&mut self, template: &Template, dot: Known<'a>) {
        let mut frame = vec![dot.clone()];
        frame.resize(template.slots, Known::Nothing);
        let caller = std::mem::replace(&mut self.frame, frame);
        self.block(&template.body, &dot);
        self.frame = caller;
    }

    fn named(&mut self, name: &str, dot: Known<'a>) {
        let is_worth_reading = match &dot {
            Known::Data { path, .. } => self.read.insert((name.into(), path.clone())),
            Known::Dict(_) => true,
            Known::Nothing | Known::Text(_) => false,
        };
        if let Some(template) = self.definitions.get(name).filter(|_| is_worth_reading) {
            self.template(template, dot);
        }
    }

    /// Goes one level down, unless a limit has been reached.
    fn deeper<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.steps += 1;
        if self.depth == MAX_DEPTH || self.steps > MAX_STEPS {
            return None;
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        Some(result)
    }

    fn block(&mut self, nodes: &[Node], dot: &Known<'a>) {
        for node in nodes {
            if self.deeper(|reader| reader.node(node, dot)).is_none() {
                return;
            }
        }
    }

    fn node(&mut self, node: &Node, dot: &Known<'a>) {
        match node {
            Node::Text { .. } | Node::Break | Node::Continue => {}
            Node::Action(pipeline) => _ = self.pipeline(pipeline, dot),
            Node::Choice { branches, otherwise } => {
                for branch in branches {
                    let subject = self.pipeline(&branch.condition, dot);
                    self.block(&branch.body, if branch.moves_dot { &subject } else { dot });
                }
                self.block(otherwise, dot);
            }
            Node::Range { over, body, otherwise } => {
                let element = self.pipeline(over, dot).element();
                for (slot, known) in over.targets.iter().rev().zip([element.clone(), Known::Nothing]) {
                    self.frame[*slot] = if over.declares { known } else { Known::Nothing };
                }
                self.block(body, &element);
                self.block(otherwise, dot);
            }
            Node::Call { name, dot: argument, .. } => {
                let argument = argument.as_ref().map_or(Known::Nothing, |argument| self.pipeline(argument, dot));
                self.named(name, argument);
            }
        }
    }

    fn pipeline(&mut self, pipeline: &Pipeline, dot: &Known<'a>) -> Known<'a> {
        let mut known = self.operand(&pipeline.first, dot);
        for call in &pipeline.rest {
            known = self.call(call, Some(known), dot);
        }
        for slot in &pipeline.targets {
            // After `=` in a branch, a variable may hold either value.
            self.frame[*slot] = if pipeline.declares { known.clone() } else { Known::Nothing };
        }
        known
    }

    fn operand(&mut self, operand: &Operand, dot: &Known<'a>) -> Known<'a> {
        let known = self.deeper(|reader| match operand {
            Operand::Dot => dot.clone(),
            Operand::Constant(Value::Text(text)) => Known::Text(Rc::from(&**text)),
            Operand::Constant(_) => Known::Nothing,
            Operand::Variable(slot) => reader.frame[*slot].clone(),
            Operand::Call(call) => reader.call(call, None, dot),
            Operand::Pipeline(pipeline) => reader.pipeline(pipeline, dot),
            Operand::Fields { base, names, line, .. } => {
                let base = reader.operand(base, dot);
                names.iter().fold(base, |parent, name| reader.field(&parent, name, *line))
            }
        });
        known.unwrap_or(Known::Nothing)
    }

    fn field(&mut self, parent: &Known<'a>, name: &str, line: usize) -> Known<'a> {
        let (path, outline) = match parent {
            Known::Data { path, outline } => (path, *outline),
            Known::Dict(entries) => return entries.borrow().get(name).cloned().unwrap_or(Known::Nothing),
            Known::Nothing | Known::Text(_) => return Known::Nothing,
        };
        let Some(fields) = outline["properties"].as_object() else { return parent.element() };
        if let Some(outline) = fields.get(name) {
            return Known::Data { path: format!("{path}.{name}").into(), outline };
        }
        if outline.get("additionalProperties").is_none() && self.unknown.len() < MAX_FINDINGS {
            let fault = Fault { line, cause: complaint(path, name, fields) };
            self.unknown.push(Unknown { path: format!("{path}.{name}"), fault });
        }
        Known::Nothing
    }

    /// What `index` would give.
    fn lookup(&mut self, start: &Known<'a>, keys: &[Known<'a>], line: usize) -> Known<'a> {
        keys.iter().fold(start.clone(), |parent, key| match key {
            Known::Text(name) => self.field(&parent, name, line),
            _ => parent.element(),
        })
    }

    /// Notes that the template changes a dict: under one key, or anywhere.
    fn change(&mut self, dict: &Known<'a>, key: Option<&Known<'a>>) {
        match (dict, key) {
            (Known::Data { path, .. }, Some(Known::Text(name))) => self.changed.push(format!("{path}.{name}")),
            (Known::Data { path, .. }, _) => self.changed.push(path.to_string()),
            (Known::Dict(entries), Some(Known::Text(name))) => _ = entries.borrow_mut().remove(name),
            (Known::Dict(entries), _) => {
                // A merge reaches into what the dict holds.
                let held = entries.take();
                held.values().for_each(|inner| self.change(inner, None));
            }
            (Known::Nothing | Known::Text(_), _) => {}
        }
    }

    fn call(&mut self, call: &Call, piped: Option<Known<'a>>, dot: &Known<'a>) -> Known<'a> {
        let mut arguments: Vec<Known<'a>> = call.arguments.iter().map(|argument| self.operand(argument, dot)).collect();
        arguments.extend(piped);
        let line = call.line;
        match (call.function.name, arguments.as_slice()) {
            ("index" | "get", [start, keys @ ..]) => return self.lookup(start, keys, line),
            ("await" | "deepCopy" | "required", [.., value]) | ("omit", [value, ..]) => return value.clone(),
            ("default", [fallback, value]) if fallback.is_empty_dict() => return value.clone(),

            // It is as empty as a dict would be, which is all that `default` asks.
            ("list", []) => return Known::Dict(Rc::default()),
            ("first" | "last", [list]) => return list.element(),
            ("dict", pairs) => {
                let entry = |pair: &[Known<'a>]| match pair {
                    [Known::Text(key), value] => Some((key.clone(), value.clone())),
                    _ => None,
                };
                let entries: Option<BTreeMap<_, _>> = pairs.chunks(2).map(entry).collect();
                return entries.map_or(Known::Nothing, |entries| Known::Dict(Rc::new(entries.into())));
            }
            ("dig", [keys @ .., _, start]) => _ = self.lookup(start, keys, line),
            ("hasKey" | "pick", [dict, keys @ ..]) => {
                keys.chunks(1).for_each(|key| _ = self.lookup(dict, key, line));
            }
            ("include", [Known::Text(name), argument]) => self.named(name, argument.clone()),
            ("set", [dict, key, _]) => self.change(dict, Some(key)),
            ("merge" | "mergeOverwrite", [dict, ..]) => self.change(dict, None),
            _ => {}
        }
        Known::Nothing
    }
}
