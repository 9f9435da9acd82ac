//! Finds the names in a template that its data cannot have, without running it.
//!
//! At run time a misspelt field is merely missing, which `if` and `default` take for a wish to leave something out. So
//! every branch is read beforehand, following each value through variables, `with`, `range`, `dict` and `include` to
//! its place in the outline of the data. A value that cannot be followed may have any field.
//!
//! One place in a template can see several values, as in a helper that two parts of the data share. A name there is a
//! typo only if none of them has it.

mod known;

use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use self::known::{Known, Path, Site};
use crate::syntax::{Call, Definitions, Node, Operand, Pipeline, Program, Template};
use crate::value::Value;
use crate::{Host, TemplateError};

/// Templates that call each other with ever new data are followed only so far.
const MAX_DEPTH: usize = 200;
const MAX_STEPS: usize = 1_000_000;

/// Only the first counts, but some may turn out to exist after all.
const MAX_FINDINGS: usize = 100;

/// A name that the outline lacks.
struct Unknown {
    path: Path,
    mention: (Site, Rc<str>),
    fault: TemplateError,
}

struct Reader<'a> {
    host: &'a dyn Host,
    definitions: &'a Definitions,
    /// The variables of the template that is being read.
    frame: Vec<Known<'a>>,
    unknown: Vec<Unknown>,
    /// The paths at and below which the template may itself add fields to the data.
    changed: Vec<Path>,
    /// The names that some value may have where they are mentioned.
    plausible: HashSet<(Site, Rc<str>)>,
    /// The templates that have been read with a part of the data as their dot, each with that part's path.
    read: HashSet<(String, Path)>,
    depth: usize,
    steps: usize,
}

/// Fails at the first name that `outline` lacks. If that is null, there is nothing to check.
pub(crate) fn check(program: &Program, host: &dyn Host) -> Result<(), TemplateError> {
    let outline = host.outline();
    if outline.is_null() {
        return Ok(());
    }
    let mut reader = Reader {
        host,
        definitions: &program.definitions,
        frame: Vec::new(),
        unknown: Vec::new(),
        changed: Vec::new(),
        plausible: HashSet::new(),
        read: HashSet::new(),
        depth: 0,
        steps: 0,
    };
    reader.template(&program.main, Known::Data { path: Path::default(), outline });
    let Reader { unknown, changed, plausible, .. } = reader;
    let is_typo =
        |one: &Unknown| !plausible.contains(&one.mention) && !changed.iter().any(|start| one.path.is_within(start));
    unknown.into_iter().find(is_typo).map_or(Ok(()), |one| Err(one.fault))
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
            Known::Dict(_) | Known::List(_) | Known::Either(_) => true,
            Known::Nothing | Known::Text(_) | Known::Position(_) => false,
        };
        if is_worth_reading && let Some(template) = self.definitions.get(name) {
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
            Operand::Constant(Value::Int(number)) => usize::try_from(*number).map_or(Known::Nothing, Known::Position),
            Operand::Constant(_) => Known::Nothing,
            Operand::Variable(slot) => reader.frame[*slot].clone(),
            Operand::Call(call) => reader.call(call, None, dot),
            Operand::Pipeline(pipeline) => reader.pipeline(pipeline, dot),
            Operand::Fields { base, names, line, .. } => {
                let base = reader.operand(base, dot);
                names.iter().fold(base, |parent, name| reader.field(&parent, name, Site::of(operand, *line)))
            }
        });
        known.unwrap_or(Known::Nothing)
    }

    fn field(&mut self, parent: &Known<'a>, name: &str, site: Site) -> Known<'a> {
        let found: Vec<Known<'a>> =
            parent.alternatives().iter().filter_map(|one| self.field_of_one(one, name, site)).collect();
        if !found.is_empty() {
            self.plausible.insert((site, name.into()));
        }
        match <[Known<'a>; 1]>::try_from(found) {
            Ok([only]) => only,
            Err(found) => Known::either(found),
        }
    }

    /// `None` if the value does not have the field.
    fn field_of_one(&mut self, parent: &Known<'a>, name: &str, site: Site) -> Option<Known<'a>> {
        let (path, outline) = match parent {
            Known::Data { path, outline } => (path, *outline),
            Known::Dict(entries) => return entries.borrow().get(name).cloned(),
            _ => return Some(Known::Nothing),
        };
        let Some(fields) = outline["properties"].as_object() else { return Some(parent.element()) };
        if let Some(outline) = fields.get(name) {
            return Some(Known::Data { path: path.join(name), outline });
        }
        if outline.get("additionalProperties").is_some() {
            return Some(Known::Nothing);
        }
        if self.unknown.len() < MAX_FINDINGS {
            let fault = TemplateError {
                line: site.line,
                cause: self.host.explain_unknown_field(
                    &path.text,
                    name,
                    &Vec::from_iter(fields.keys().map(String::as_str)),
                ),
            };
            self.unknown.push(Unknown { path: path.join(name), mention: (site, name.into()), fault });
        }
        None
    }

    /// What `index` would give.
    fn lookup(&mut self, start: &Known<'a>, keys: &[Known<'a>], site: Site) -> Known<'a> {
        keys.iter().fold(start.clone(), |parent, key| match (&parent, key) {
            (_, Known::Text(name)) => self.field(&parent, name, site),
            (Known::List(items), Known::Position(at)) => items.get(*at).cloned().unwrap_or(Known::Nothing),
            _ => parent.element(),
        })
    }

    /// Notes that the template sets a key of a dict.
    fn set(&mut self, dict: &Known<'a>, key: &Known<'a>) {
        match (dict, key) {
            (Known::Data { path, .. }, Known::Text(name)) => self.changed.push(path.join(name)),
            (Known::Data { path, .. }, _) => self.changed.push(path.clone()),
            (Known::Dict(entries), Known::Text(name)) => _ = entries.borrow_mut().insert(name.clone(), Known::Nothing),
            (Known::Dict(entries), _) => entries.borrow_mut().clear(),
            _ => {}
        }
    }

    /// Notes that the template merges other dicts into one, and returns what is then known of that.
    fn merge(&mut self, dict: &Known<'a>, sources: &[Known<'a>]) -> Known<'a> {
        let Some(added) = sources.iter().map(Known::entries).collect::<Option<Vec<_>>>() else {
            dict.alternatives().iter().for_each(|one| self.set(one, &Known::Nothing));
            return Known::Nothing;
        };
        for (name, value) in added.into_iter().flatten() {
            for one in dict.alternatives() {
                match one {
                    Known::Dict(entries) if !entries.borrow().contains_key(&name) => {
                        entries.borrow_mut().insert(name.clone(), value.clone());
                    }
                    _ => self.set(one, &Known::Text(name.clone())),
                }
            }
        }
        dict.clone()
    }

    fn call(&mut self, call: &Call, piped: Option<Known<'a>>, dot: &Known<'a>) -> Known<'a> {
        let mut arguments: Vec<Known<'a>> = call.arguments.iter().map(|argument| self.operand(argument, dot)).collect();
        arguments.extend(piped);
        let site = Site::of(call, call.line);
        match (call.function.name, arguments.as_slice()) {
            ("index" | "get", [start, keys @ ..]) => return self.lookup(start, keys, site),
            ("await" | "required", [.., value]) => return value.clone(),
            ("deepCopy" | "omit", [value, ..]) => return value.copied_at(site),
            ("default" | "or" | "coalesce" | "raw", values) | ("ternary", [values @ .., _]) => {
                return Known::either(values.iter().cloned());
            }
            ("list", items) => return Known::List(items.into()),
            ("first", [list @ Known::List(_)]) => return self.lookup(list, &[Known::Position(0)], site),
            ("first" | "last", [list]) => return list.element(),
            ("dict", pairs) => {
                let entry = |pair: &[Known<'a>]| match pair {
                    [Known::Text(key), value] => Some((key.clone(), value.clone())),
                    _ => None,
                };
                let entries: Option<BTreeMap<_, _>> = pairs.chunks(2).map(entry).collect();
                return entries.map_or(Known::Nothing, |entries| Known::Dict(Rc::new(entries.into())));
            }
            ("merge" | "mergeOverwrite", [dict, sources @ ..]) => return self.merge(dict, sources),
            ("dig", [keys @ .., _, start]) => _ = self.lookup(start, keys, site),
            ("hasKey" | "pick", [dict, keys @ ..]) => {
                keys.chunks(1).for_each(|key| _ = self.lookup(dict, key, site));
            }
            ("include", [Known::Text(name), argument]) => self.named(name, argument.clone()),
            ("set", [dict, key, _]) => dict.alternatives().iter().for_each(|one| self.set(one, key)),
            _ => {}
        }
        Known::Nothing
    }
}
