//! Walks the tree of a template.

mod calls;
mod out;

use std::rc::Rc;

use self::out::Out;
use crate::awaiting::{Effects, Mark, Waits, edge_text};
use crate::budget::{self, Charge};
use crate::functions::Body;
use crate::rendered::Rendered;
use crate::source_map::SourceMap;
use crate::stand_ins::Skeleton;
use crate::syntax::{Branch, Call, Definitions, Node, Operand, Pipeline, Program, Template};
use crate::text::Text;
use crate::value::Value;
use crate::{AtLine, Host, OnMissing, Outcome, TemplateError};

/// Of blocks, pipelines and template calls together. An unoptimised build needs a few KiB of stack for each.
const MAX_DEPTH: usize = 1000;

/// How many templates deep a skipped block is searched for the start of a document.
const INCLUDES: usize = 4;

pub(crate) fn render(
    program: &Program,
    dot: Value,
    host: &dyn Host,
    on_missing: OnMissing,
) -> Result<Rendered, TemplateError> {
    let mut machine = Machine {
        definitions: Vec::new(),
        frame: Vec::new(),
        depth: 0,
        host,
        waits: Waits::new(),
        awaiting: if on_missing == OnMissing::Await { Awaiting::Text } else { Awaiting::No },
        may_be_empty: false,
    };
    let mut skeleton = Skeleton::default();
    let mut map = SourceMap::default();
    machine.program(program, dot, 1, &mut Out::Output(&mut skeleton, &mut map))?;
    Ok(Rendered { skeleton, map, waits: machine.waits, may_be_empty: machine.may_be_empty })
}

struct Machine<'a> {
    /// Those of the source, then those of each running `tpl`.
    definitions: Vec<Rc<Definitions>>,
    /// The variables of the running template.
    frame: Vec<Value>,
    depth: usize,
    host: &'a dyn Host,
    waits: Waits,
    awaiting: Awaiting,
    may_be_empty: bool,
}

/// How far what is running is awaited.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Awaiting {
    No,
    /// It prints outputs, or a text that is awaited. What a missing value would make an error is awaited instead.
    Text,
    /// It is within the argument of `await`, where all that is made from a missing value is missing.
    Expression,
}

enum Flow {
    Next,
    Break,
    Continue,
}

impl Machine<'_> {
    fn deeper<T>(
        &mut self,
        line: usize,
        run: impl FnOnce(&mut Self) -> Result<T, TemplateError>,
    ) -> Result<T, TemplateError> {
        budget::step().at(line)?;
        if self.depth == MAX_DEPTH {
            return Err(format!("calls and blocks nest deeper than the limit of {MAX_DEPTH} levels")).at(line);
        }
        self.depth += 1;
        let outcome = run(self);
        self.depth -= 1;
        outcome
    }

    fn program(&mut self, program: &Program, dot: Value, line: usize, out: &mut Out<'_>) -> Result<(), TemplateError> {
        self.definitions.push(program.definitions.clone());
        self.template(&program.main, dot, line, out)?;
        self.definitions.pop();
        Ok(())
    }

    fn named(&mut self, name: &str, dot: Value, line: usize, out: &mut Out<'_>) -> Result<bool, TemplateError> {
        match self.definitions.iter().rev().find_map(|definitions| definitions.get(name)).cloned() {
            Some(template) => self.template(&template, dot, line, out).map(|()| true),
            None => Ok(false),
        }
    }

    fn template(
        &mut self,
        template: &Template,
        dot: Value,
        line: usize,
        out: &mut Out<'_>,
    ) -> Result<(), TemplateError> {
        let _charge = Charge::new(template.slots * size_of::<Value>()).at(line)?;
        let mut frame = vec![dot.clone()];
        frame.resize(template.slots, Value::Null);
        let caller = std::mem::replace(&mut self.frame, frame);
        self.block(&template.body, &dot, line, out)?;
        self.frame = caller;
        Ok(())
    }

    fn block(&mut self, nodes: &[Node], dot: &Value, line: usize, out: &mut Out<'_>) -> Result<Flow, TemplateError> {
        self.deeper(line, |machine| {
            for node in nodes {
                if let flow @ (Flow::Break | Flow::Continue) = machine.node(node, dot, line, out)? {
                    return Ok(flow);
                }
            }
            Ok(Flow::Next)
        })
    }

    fn node(&mut self, node: &Node, dot: &Value, block_line: usize, out: &mut Out<'_>) -> Result<Flow, TemplateError> {
        match node {
            Node::Text { text, line } => out.literal(text, *line).at(*line)?,
            Node::Action(pipeline) => {
                let value = self.pipeline(pipeline, dot)?;
                if pipeline.targets.is_empty() {
                    self.print(pipeline, value, out)?;
                }
                self.mark_calls(pipeline.line, out)?;
            }
            Node::Choice { branches, otherwise } => {
                for Branch { condition, moves_dot, body } in branches {
                    let Some(value) = self.subject(condition, node, dot, out)? else { return Ok(Flow::Next) };
                    if value.is_true() {
                        return self.block(body, if *moves_dot { &value } else { dot }, condition.line, out);
                    }
                }
                return self.block(otherwise, dot, block_line, out);
            }
            Node::Range { over, body, otherwise } => {
                if let Some(subject) = self.subject(over, node, dot, out)?
                    && !self.range(over, subject, body, out)?
                {
                    return self.block(otherwise, dot, over.line, out);
                }
            }
            Node::Call { name, dot: argument, line } => {
                let dot = argument.as_ref().map_or(Ok(Value::Null), |argument| self.pipeline(argument, dot))?;
                if !self.named(name, dot, *line, out)? {
                    return Err("no template has this name".into()).at(*line);
                }
            }
            Node::Break => return Ok(Flow::Break),
            Node::Continue => return Ok(Flow::Continue),
        }
        Ok(Flow::Next)
    }

    fn print(&mut self, pipeline: &Pipeline, value: Value, out: &mut Out<'_>) -> Result<(), TemplateError> {
        let line = pipeline.line;
        let value = match value {
            // It is an output, or part of a text that is awaited as a whole.
            Value::Missing(_) | Value::Null if self.awaiting != Awaiting::No => {
                self.waits.begin(&pipeline.source, line).at(line)?
            }
            Value::Null => return Err(format!("{} is null", &*pipeline.source)).at(line),
            value => value,
        };
        out.print(&value, &self.waits, line).at(line)
    }

    /// Leaves a token where `await` has been called in vain.
    fn mark_calls(&mut self, line: usize, out: &mut Out<'_>) -> Result<(), TemplateError> {
        let calls = std::mem::take(&mut self.waits.unmarked);
        calls.into_iter().try_for_each(|number| out.mark(&self.waits.token(Mark::Call, number))).at(line)
    }

    /// What decides which part of a `node` runs. If that is awaited and missing, none does.
    fn subject(
        &mut self,
        of: &Pipeline,
        node: &Node,
        dot: &Value,
        out: &mut Out<'_>,
    ) -> Result<Option<Value>, TemplateError> {
        let value = self.pipeline(of, dot)?;
        self.mark_calls(of.line, out)?;
        let Some(number) = self.waits.in_value(&value) else { return Ok(Some(value)) };
        let (mut effects, skipped) = (Effects::default(), std::slice::from_ref(node));
        effects.add(skipped, false);
        for slot in effects.slots {
            self.frame[slot] = self.waits.value(number).at(of.line)?;
        }
        self.waits.stops = self.waits.stops.or(effects.untraceable.then_some(number));
        let named = |name: &str| self.definitions.iter().rev().find_map(|all| Some(&all.get(name)?.body[..]));
        let edge = |first| edge_text(skipped, first, &named, INCLUDES).unwrap_or_default();
        let is_between = || {
            let mut lines = out.as_str().lines().rev().map(|line| self.waits.only_values(line).0);
            lines.find(|line| !line.trim().is_empty()).is_none_or(|line| line.trim() == "---")
        };
        let is_whole = edge(true).starts_with("---") || edge(false).ends_with("---") && is_between();
        let mark = if is_whole { Mark::Documents } else { Mark::Block };
        out.mark(&self.waits.token(mark, number)).map(|()| None).at(of.line)
    }

    /// Says whether there was anything to range over.
    fn range(
        &mut self,
        over: &Pipeline,
        subject: Value,
        body: &[Node],
        out: &mut Out<'_>,
    ) -> Result<bool, TemplateError> {
        let _charge;
        let turns: Box<dyn Iterator<Item = (Value, Value)>> = match &subject {
            Value::Missing(_) | Value::Null => return Ok(false),
            Value::List(list) => Box::new((0..).map(Value::Int).zip(list.iter().cloned())),
            Value::Int(count) => Box::new((0..*count).map(|index| (Value::Int(index), Value::Int(index)))),
            Value::Dict(dict) => {
                let entries;
                (entries, _charge) = dict.snapshot().at(over.line)?;
                Box::new(entries.into_iter().map(|(key, value)| (Value::Text(key), value)))
            }
            other => {
                return Err(format!("range: {}", other.unfit("a list, dict or integer"))).at(over.line);
            }
        };
        let mut ran = false;
        for (key, item) in turns {
            ran = true;
            for (slot, value) in over.targets.iter().rev().zip([&item, &key]) {
                self.frame[*slot] = value.clone();
            }
            if let Flow::Break = self.block(body, &item, over.line, out)? {
                break;
            }
        }
        Ok(ran)
    }

    fn pipeline(&mut self, pipeline: &Pipeline, dot: &Value) -> Result<Value, TemplateError> {
        self.deeper(pipeline.line, |machine| {
            let (outer, is_await) = (machine.awaiting, |call: &Call| matches!(call.function.body, Body::Await));
            let last_await = pipeline.rest.iter().rposition(is_await);
            let at = |index: usize| if last_await >= Some(index) { Awaiting::Expression } else { outer };
            machine.awaiting = at(0);
            let mut value = machine.operand(&pipeline.first, dot)?;
            for (index, call) in pipeline.rest.iter().enumerate() {
                machine.awaiting = at(index);
                value = machine.call(call, Some(value), dot)?;
            }
            machine.awaiting = outer;
            for slot in &pipeline.targets {
                machine.frame[*slot] = value.clone();
            }
            Ok(value)
        })
    }

    fn operand(&mut self, operand: &Operand, dot: &Value) -> Result<Value, TemplateError> {
        match operand {
            Operand::Dot => Ok(dot.clone()),
            Operand::Constant(value) => Ok(value.clone()),
            Operand::Variable(slot) => Ok(self.frame[*slot].clone()),
            Operand::Call(call) => self.call(call, None, dot),
            Operand::Pipeline(pipeline) => self.pipeline(pipeline, dot),
            Operand::Fields { base, names, source, line } => {
                let base = self.operand(base, dot)?;
                self.fields(base, names, source).at(*line)
            }
        }
    }

    fn fields(&self, mut value: Value, names: &[String], source: &Text) -> Outcome<Value> {
        for name in names {
            value = match &value {
                Value::Dict(dict) => dict.get(name).unwrap_or_else(|| Value::missing(source)),
                Value::Missing(_) | Value::Null => return Ok(Value::missing(source)),
                // So the matches of a selector read as the result of a lookup does.
                Value::List(_) if name == "items" => value,
                other => {
                    let unfit = || format!("{} looks for a field in {}", &**source, other.describe());
                    return self.waits.value(self.waits.in_value(other).ok_or_else(unfit)?);
                }
            };
        }
        Ok(value)
    }
}
