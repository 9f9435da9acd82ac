//! Runs a template, by walking its tree.
//!
//! This file has blocks and pipelines, `calls` has function calls, and `includes` has `include` and `tpl`. `skipped`
//! deals with a block whose condition is awaited. An error ends the run, so no method restores the interpreter's state
//! on its way out with one.

mod calls;
mod includes;
mod sink;
mod skipped;

use std::mem;
use std::rc::Rc;

use self::sink::Sink;
use crate::awaiting::{AwaitedValues, MarkerKind};
use crate::budget::{self, Charge};
use crate::error::{AtLine, ErrorCause, TemplateError};
use crate::host::Host;
use crate::rendered::Rendered;
use crate::source_map::SourceMap;
use crate::stand_ins::Skeleton;
use crate::syntax::{Definitions, Node, Operand, Pipeline, Program, Template};
use crate::text::{Origin, Text};
use crate::value::Value;

/// How deep blocks, pipelines and template calls may nest together. An unoptimised build needs a few KiB of stack for
/// each level.
const MAX_DEPTH: usize = 1000;

/// What happens when a template prints a missing value without `await`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnMissing {
    /// The template fails.
    Fail,
    /// The value is awaited, as if the template had called `await`.
    Await,
}

pub(crate) fn run(
    program: &Program,
    dot: Value,
    host: &dyn Host,
    on_missing: OnMissing,
) -> Result<Rendered, TemplateError> {
    let mut interpreter = Interpreter {
        host,
        definitions: Vec::new(),
        variables: Vec::new(),
        depth: 0,
        awaited: AwaitedValues::new(),
        await_mode: match on_missing {
            OnMissing::Fail => AwaitMode::Off,
            OnMissing::Await => AwaitMode::Text,
        },
        may_be_empty: false,
    };
    let mut skeleton = Skeleton::default();
    let mut source_map = SourceMap::default();
    interpreter.run_program(program, dot, 1, &mut Sink::Output(&mut skeleton, &mut source_map))?;
    Ok(Rendered { skeleton, source_map, awaited: interpreter.awaited, may_be_empty: interpreter.may_be_empty })
}

struct Interpreter<'a> {
    host: &'a dyn Host,
    /// The named templates of the source, then those of each running `tpl`.
    definitions: Vec<Rc<Definitions>>,
    /// The variables of the running template, by slot.
    variables: Vec<Value>,
    depth: usize,
    awaited: AwaitedValues,
    await_mode: AwaitMode,
    /// Whether the template has called `nothing`.
    may_be_empty: bool,
}

/// What a missing value does at the point that is running, from the strictest mode to the most lenient.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum AwaitMode {
    /// Printing a missing value, or giving it to a function that needs a value, is an error.
    Off,
    /// What would be such an error is awaited instead. This holds under [`OnMissing::Await`], and within a template
    /// whose text is awaited, as in `await (include "a" .)`.
    Text,
    /// Within the argument of `await`, all that is made from a missing value is missing too.
    Expression,
}

/// How a block has ended.
enum BlockExit {
    Completed,
    Break,
    Continue,
}

impl Interpreter<'_> {
    /// Goes one level down, unless the run should stop or is too deep.
    fn deeper<T>(
        &mut self,
        line: usize,
        run: impl FnOnce(&mut Self) -> Result<T, TemplateError>,
    ) -> Result<T, TemplateError> {
        budget::check_stop().at(line)?;
        if self.depth == MAX_DEPTH {
            return Err(too_deep(line));
        }
        self.depth += 1;
        let result = run(self);
        self.depth -= 1;
        result
    }

    fn run_program(
        &mut self,
        program: &Program,
        dot: Value,
        line: usize,
        out: &mut Sink<'_>,
    ) -> Result<(), TemplateError> {
        self.definitions.push(program.definitions.clone());
        self.run_template(&program.main, dot, line, out)?;
        self.definitions.pop();
        Ok(())
    }

    fn find_template(&self, name: &str) -> Option<&Rc<Template>> {
        self.definitions.iter().rev().find_map(|definitions| definitions.get(name))
    }

    /// The template that `template` or `include` calls. An error repeats the name only if the template's author wrote
    /// it, since a value may be a secret.
    fn called_template(&self, name: &str, origin: Origin) -> Result<Rc<Template>, ErrorCause> {
        self.find_template(name).cloned().ok_or_else(|| match origin {
            Origin::Template => ErrorCause::new(format!("no template is named {name:?}")),
            _ => ErrorCause::new("no template has this name, which comes from a value"),
        })
    }

    fn run_template(
        &mut self,
        template: &Template,
        dot: Value,
        line: usize,
        out: &mut Sink<'_>,
    ) -> Result<(), TemplateError> {
        let _charge = Charge::new(template.slots * size_of::<Value>()).at(line)?;
        let mut variables = vec![dot.clone()];
        variables.resize(template.slots, Value::Null);

        let callers_variables = mem::replace(&mut self.variables, variables);
        self.run_block(&template.body, &dot, line, out)?;
        self.variables = callers_variables;
        Ok(())
    }

    fn run_block(
        &mut self,
        nodes: &[Node],
        dot: &Value,
        line: usize,
        out: &mut Sink<'_>,
    ) -> Result<BlockExit, TemplateError> {
        self.deeper(line, |this| {
            for node in nodes {
                let exit = this.run_node(node, dot, line, out)?;
                if !matches!(exit, BlockExit::Completed) {
                    return Ok(exit);
                }
            }
            Ok(BlockExit::Completed)
        })
    }

    fn run_node(
        &mut self,
        node: &Node,
        dot: &Value,
        block_line: usize,
        out: &mut Sink<'_>,
    ) -> Result<BlockExit, TemplateError> {
        match node {
            Node::Text { text, line } => out.write_literal(text, *line).at(*line)?,
            Node::Action(pipeline) => self.run_action(pipeline, dot, out)?,
            Node::Choice { branches, otherwise } => {
                for branch in branches {
                    let Some(value) = self.eval_condition(&branch.condition, node, dot, out)? else {
                        return Ok(BlockExit::Completed);
                    };
                    if value.is_true() {
                        let dot = if branch.moves_dot { &value } else { dot };
                        return self.run_block(&branch.body, dot, branch.condition.line, out);
                    }
                }
                return self.run_block(otherwise, dot, block_line, out);
            }
            Node::Range { over, body, otherwise } => {
                let Some(subject) = self.eval_condition(over, node, dot, out)? else {
                    return Ok(BlockExit::Completed);
                };
                let turns = self.run_range(over, subject, body, out)?;
                if turns == 0 {
                    return self.run_block(otherwise, dot, over.line, out);
                }
            }
            Node::TemplateCall { name, argument, line } => {
                let dot = match argument {
                    Some(argument) => self.eval_pipeline(argument, dot)?,
                    None => Value::Null,
                };
                let template = self.called_template(name, Origin::Template).at(*line)?;
                self.run_template(&template, dot, *line, out)?;
            }
            Node::Break => return Ok(BlockExit::Break),
            Node::Continue => return Ok(BlockExit::Continue),
        }
        Ok(BlockExit::Completed)
    }

    fn run_action(&mut self, pipeline: &Pipeline, dot: &Value, out: &mut Sink<'_>) -> Result<(), TemplateError> {
        let value = self.eval_pipeline(pipeline, dot)?;
        if pipeline.targets.is_empty() {
            self.print(pipeline, value, out).at(pipeline.line)?;
        }
        self.mark_await_calls(out).at(pipeline.line)
    }

    fn print(&mut self, pipeline: &Pipeline, mut value: Value, out: &mut Sink<'_>) -> Result<(), ErrorCause> {
        if value.is_absent() && self.await_mode != AwaitMode::Off {
            value = self.awaited.begin(&pipeline.source, pipeline.line)?;
        }
        if matches!(value, Value::Null) {
            return Err(ErrorCause::new(format!("{} is null", pipeline.source.as_str())));
        }
        out.write_value(&value, &self.awaited, pipeline.line)
    }

    /// Leaves a marker for each call of `await` that has had to wait since the last action.
    fn mark_await_calls(&mut self, out: &mut Sink<'_>) -> Result<(), ErrorCause> {
        for reason in self.awaited.take_unmarked_calls() {
            out.write_marker(&self.awaited.marker(MarkerKind::Call, reason))?;
        }
        Ok(())
    }

    /// The value that decides which part of `node`, an `if`, `with` or `range`, runs. If that value is awaited, no part
    /// runs, and the result is `None`.
    fn eval_condition(
        &mut self,
        condition: &Pipeline,
        node: &Node,
        dot: &Value,
        out: &mut Sink<'_>,
    ) -> Result<Option<Value>, TemplateError> {
        let value = self.eval_pipeline(condition, dot)?;
        self.mark_await_calls(out).at(condition.line)?;
        if let Some(reason) = self.awaited.reason_in_value(&value) {
            self.skip(node, reason, out).at(condition.line)?;
            return Ok(None);
        }
        Ok(Some(value))
    }

    /// Runs `body` for each member of `subject`, and returns how often it has run.
    fn run_range(
        &mut self,
        over: &Pipeline,
        subject: Value,
        body: &[Node],
        out: &mut Sink<'_>,
    ) -> Result<u64, TemplateError> {
        let _charge;
        let members: Box<dyn Iterator<Item = (Value, Value)>> = match &subject {
            Value::Missing(_) | Value::Null => return Ok(0),
            Value::List(list) => Box::new((0..).map(Value::Int).zip(list.iter().cloned())),
            Value::Int(count) => Box::new((0..*count).map(|index| (Value::Int(index), Value::Int(index)))),
            Value::Dict(dict) => {
                let entries;
                (entries, _charge) = dict.snapshot().at(over.line)?;
                Box::new(entries.into_iter().map(|(key, value)| (Value::Text(key), value)))
            }
            other => return Err(other.type_error("a list, dict or integer").within("range").at(over.line)),
        };

        let mut turns = 0;
        for (key, item) in members {
            turns += 1;
            // The last variable gets the item, and the one before it, if any, gets the key.
            for (slot, value) in over.targets.iter().rev().zip([&item, &key]) {
                self.variables[*slot] = value.clone();
            }
            if matches!(self.run_block(body, &item, over.line, out)?, BlockExit::Break) {
                break;
            }
        }
        Ok(turns)
    }

    fn eval_pipeline(&mut self, pipeline: &Pipeline, dot: &Value) -> Result<Value, TemplateError> {
        self.deeper(pipeline.line, |this| {
            // In `.a | upper | await`, all that comes before the last `await` is its argument.
            let outer_mode = this.await_mode;
            let last_await = pipeline.rest.iter().rposition(|call| call.function.is_await());
            let mode_at = |index: usize| match last_await {
                Some(last_await) if index <= last_await => AwaitMode::Expression,
                _ => outer_mode,
            };

            this.await_mode = mode_at(0);
            let mut value = this.eval_operand(&pipeline.first, dot)?;
            for (index, call) in pipeline.rest.iter().enumerate() {
                this.await_mode = mode_at(index);
                value = this.eval_call(call, Some(value), dot)?;
            }
            this.await_mode = outer_mode;

            for slot in &pipeline.targets {
                this.variables[*slot] = value.clone();
            }
            Ok(value)
        })
    }

    fn eval_operand(&mut self, operand: &Operand, dot: &Value) -> Result<Value, TemplateError> {
        match operand {
            Operand::Dot => Ok(dot.clone()),
            Operand::Constant(value) => Ok(value.clone()),
            Operand::Variable(slot) => Ok(self.variables[*slot].clone()),
            Operand::Call(call) => self.eval_call(call, None, dot),
            Operand::Pipeline(pipeline) => self.eval_pipeline(pipeline, dot),
            Operand::Fields { base, names, source, line } => {
                let base = self.eval_operand(base, dot)?;
                self.follow_fields(base, names, source).at(*line)
            }
        }
    }

    /// `source` is the whole expression, such as `.a.b`.
    fn follow_fields(&self, mut value: Value, names: &[String], source: &Text) -> Result<Value, ErrorCause> {
        for name in names {
            value = match &value {
                Value::Dict(dict) => dict.get(name).unwrap_or_else(|| Value::missing(source)),
                Value::Missing(_) | Value::Null => return Ok(Value::missing(source)),
                // A list is its own `items`, so that it can be used like the list object that `lookup` returns.
                Value::List(_) if name == "items" => value,
                // A field of an awaited value is awaited too.
                other if let Some(reason) = self.awaited.reason_in_value(other) => return self.awaited.value(reason),
                other => {
                    let message = format!("{} looks for a field in {}", source.as_str(), other.describe());
                    return Err(ErrorCause::new(message));
                }
            };
        }
        Ok(value)
    }
}

fn too_deep(line: usize) -> TemplateError {
    ErrorCause::new(format!("calls and blocks nest deeper than the limit of {MAX_DEPTH} levels")).at(line)
}
