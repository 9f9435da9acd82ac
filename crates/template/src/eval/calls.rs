//! Calls a function, and runs those that need the interpreter's help.

use std::collections::BTreeSet;

use super::{Awaiting, Machine, Out};
use crate::awaiting::{CHANGERS, Mark};
use crate::budget::Charge;
use crate::functions::dicts::deep_copy;
use crate::functions::{Args, Body, OUT_OF_RANGE};
use crate::pieces::Origin;
use crate::syntax::Call;
use crate::text::{Buffer, Text};
use crate::value::Value;
use crate::{AtLine, Lookup, Outcome, TemplateError, parser};

/// The functions that are there to stand in for a missing value.
const REPLACERS: [&str; 4] = ["default", "coalesce", "dig", "ternary"];
/// Those whose result depends on what a list or dict holds, and may not show that.
const INSPECTORS: [&str; 6] = ["has", "uniq", "without", "compact", "sortAlpha", "deepEqual"];

impl Machine<'_> {
    pub(super) fn call(&mut self, call: &Call, piped: Option<Value>, dot: &Value) -> Result<Value, TemplateError> {
        let Call { function, arguments, source, line } = call;
        let _charge = Charge::new(arguments.len() * size_of::<Value>()).at(*line)?;
        let (mut values, outer) = (Vec::with_capacity(arguments.len() + 1), self.awaiting);
        if matches!(function.body, Body::Await) {
            self.awaiting = Awaiting::Expression;
        }
        for argument in arguments {
            let value = self.operand(argument, dot)?;
            if matches!(function.body, Body::FirstThatIs(truth) if value.is_true() == truth || self.waits.in_value(&value).is_some())
            {
                return Ok(value);
            }
            values.push(value);
        }
        self.awaiting = outer;
        values.extend(piped);
        let args = Args { values: &values, source };
        let (name, missing) = (function.name, values.iter().find(|value| matches!(value, Value::Missing(_))));
        // A comparison with a missing value would give an answer that nobody knows yet.
        if let (Some(missing), Awaiting::Expression, Body::Plain(_)) = (missing, outer, function.body)
            && !REPLACERS.contains(&name)
        {
            return Ok(missing.clone());
        }
        let mut awaited = BTreeSet::new();
        for value in &values {
            self.waits.gather(value, INSPECTORS.contains(&name), 0, &mut awaited).at(*line)?;
        }
        let outcome = match function.body {
            Body::Include | Body::Tpl if self.waits.in_value(&values[0]).is_none() => return self.include(call, args),
            Body::FirstThatIs(_) => return Ok(args.last().clone()),
            Body::Await if is_lacking(args.last()) => return self.begin_to_await(call, args.last()),
            Body::Await => return Ok(args.last().clone()),
            Body::Nothing => {
                self.may_be_empty = true;
                Value::text("")
            }
            Body::Lookup if awaited.is_empty() => self.look_up(args),
            Body::Lookup | Body::Include | Body::Tpl => Ok(Value::Null),
            Body::Plain(run) | Body::Speaking(run) => function.run(run, args),
        };
        match outcome {
            outcome if !awaited.is_empty() => self.made_from(name, &values, outcome.ok(), &awaited).at(*line),
            Ok(value) => Ok(value),
            Err(cause) if matches!(function.body, Body::Speaking(_)) => Err(cause).at(*line),
            Err(cause) if outer != Awaiting::No && (cause == OUT_OF_RANGE || values.iter().any(Value::is_absent)) => {
                Ok(missing.cloned().unwrap_or(Value::missing(source)))
            }
            Err(cause) => Err(format!("{name}: {cause}")).at(*line),
        }
    }

    /// The result of a function that was given awaited values. It is awaited too, unless it merely holds them.
    fn made_from(
        &mut self,
        name: &str,
        arguments: &[Value],
        result: Option<Value>,
        awaited: &BTreeSet<usize>,
    ) -> Outcome<Value> {
        let is_awaited = |value: &Value| self.waits.in_value(value).is_some();
        let holds = match name {
            "list" | "tuple" | "append" | "push" | "prepend" => true,
            "dict" => !arguments.iter().step_by(2).any(is_awaited),
            "set" => !arguments.iter().take(2).any(is_awaited),
            _ => false,
        };
        match result {
            Some(result) if holds || is_awaited(&result) => Ok(result),
            _ => {
                self.waits.stops = self.waits.stops.or(awaited.first().copied().filter(|_| CHANGERS.contains(&name)));
                Value::text(String::from_iter(awaited.iter().map(|number| self.waits.token(Mark::Value, *number))))
            }
        }
    }

    /// Runs `include` or `tpl`.
    fn include(&mut self, Call { function, line, .. }: &Call, args: Args<'_>) -> Result<Value, TemplateError> {
        let blame = |cause| TemplateError { line: *line, cause: format!("{}: {cause}", function.name) };
        let first = args.text(0).map_err(blame)?;
        let outer = self.awaiting;
        self.awaiting = outer.min(Awaiting::Text);
        // The calls that led to its argument belong where it is called.
        let unmarked = std::mem::take(&mut self.waits.unmarked);
        let text = if matches!(function.body, Body::Tpl) {
            self.tpl(first, args.last(), *line)?
        } else {
            let mut text = Buffer::default();
            if !self.named(first, args.last().clone(), *line, &mut Out::String(&mut text))? {
                return Err(blame("no template has this name".into()));
            }
            text.into_text().map_err(blame)?
        };
        self.waits.unmarked.extend(unmarked);
        self.awaiting = outer;
        Ok(Value::Text(text))
    }

    /// Runs each piece of `source` as a template of its own, so that text gives text and cannot reach into an action
    /// that the author has written around it.
    fn tpl(&mut self, source: &Text, dot: &Value, line: usize) -> Result<Text, TemplateError> {
        let mut failed_line = line;
        let mut run = |source: &Text| {
            if !source.contains("{{") {
                return Ok(source.clone());
            }
            // What a template from outside writes counts as the author's within it, so it may change no dict of theirs.
            let dot = if source.origin() == Origin::Template { dot.clone() } else { deep_copy(dot, 0)? };
            let mut text = Buffer::default();
            let program = parser::parse(source, Some(line));
            let ran = program.and_then(|program| self.program(&program, dot, line, &mut Out::String(&mut text)));
            ran.map_err(|fault| {
                failed_line = fault.line;
                fault.cause
            })?;
            text.into_text()
        };
        let advice = match source.pieces() {
            [] => "",
            _ => "; each string from outside in its text runs by itself, unless you pass that through raw",
        };
        source.changed_run_by_run("tpl", &mut run).map_err(|cause| cause + advice).at(failed_line)
    }

    fn begin_to_await(&mut self, Call { source, line, .. }: &Call, lacking: &Value) -> Result<Value, TemplateError> {
        let expression = match (lacking, source.strip_prefix("await ")) {
            (_, Some(argument)) => argument.trim(),
            (Value::Missing(missing), None) => &missing.expression,
            _ => "a value",
        };
        self.waits.begin(expression, *line).at(*line)
    }

    fn look_up(&self, args: Args<'_>) -> Outcome<Value> {
        let lookup =
            Lookup { api_version: args.text(0)?, kind: args.text(1)?, namespace: args.text(2)?, name: args.text(3)? };
        Ok(self.host.lookup(lookup)?.0)
    }
}

/// Whether `await` has to wait. An empty dict is what `lookup` gives for an absent object.
fn is_lacking(value: &Value) -> bool {
    !value.is_true() && matches!(value, Value::Missing(_) | Value::Null | Value::Text(_) | Value::Dict(_))
}
