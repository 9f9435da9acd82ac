//! Calls a function, and decides what a missing or awaited argument does to its result.

use std::collections::BTreeSet;

use super::{AwaitMode, Interpreter};
use crate::awaiting::{MarkerKind, ReasonId};
use crate::budget::Charge;
use crate::error::{AtLine, ErrorCause, TemplateError};
use crate::functions::{Args, CHANGE_A_DICT, Function, Implementation};
use crate::host::LookupArgs;
use crate::syntax::Call;
use crate::value::Value;

/// The functions that are there to replace a missing value.
const REPLACE_MISSING: [&str; 4] = ["default", "coalesce", "dig", "ternary"];
/// The functions whose result depends on what a list or dict holds, and may not show that.
const INSPECT_MEMBERS: [&str; 6] = ["has", "uniq", "without", "compact", "sortAlpha", "deepEqual"];

impl Interpreter<'_> {
    /// `piped` is the value from before a `|`, which becomes the last argument.
    pub(super) fn eval_call(&mut self, call: &Call, piped: Option<Value>, dot: &Value) -> Result<Value, TemplateError> {
        let _charge = Charge::new(call.arguments.len() * size_of::<Value>()).at(call.line)?;
        let outer_mode = self.await_mode;
        if call.function.is_await() {
            self.await_mode = AwaitMode::Expression;
        }

        let mut values = Vec::with_capacity(call.arguments.len() + 1);
        for argument in &call.arguments {
            let value = self.eval_operand(argument, dot)?;
            if self.short_circuits(call.function, &value) {
                return Ok(value);
            }
            values.push(value);
        }
        values.extend(piped);
        self.await_mode = outer_mode;

        let args = Args { values: &values, source: &call.source };
        match call.function.implementation {
            Implementation::Include if !self.is_awaited(args.any(0)) => self.include(args, call.line),
            Implementation::Tpl if !self.is_awaited(args.any(0)) => self.tpl(args, call.line),
            _ => self.apply(call, args).at(call.line),
        }
    }

    /// Whether `and` or `or` ends with this argument. An awaited argument ends both, since the rest depends on it.
    fn short_circuits(&self, function: &Function, argument: &Value) -> bool {
        match function.implementation {
            Implementation::And => !argument.is_true() || self.is_awaited(argument),
            Implementation::Or => argument.is_true() || self.is_awaited(argument),
            _ => false,
        }
    }

    /// Within `await`, a function of a missing value is missing too. A comparison with that value, for one, would give
    /// an answer that nobody knows yet.
    fn missing_argument_to_pass_on<'v>(&self, function: &Function, values: &'v [Value]) -> Option<&'v Value> {
        if self.await_mode != AwaitMode::Expression
            || !matches!(function.implementation, Implementation::Native(_))
            || REPLACE_MISSING.contains(&function.name)
        {
            return None;
        }
        first_missing(values)
    }

    /// The awaited values on which the result of a call depends.
    fn awaited_arguments(&self, function: &Function, values: &[Value]) -> Result<BTreeSet<ReasonId>, ErrorCause> {
        let mut reasons = BTreeSet::new();
        if self.awaited.is_empty() {
            return Ok(reasons);
        }
        for value in values {
            if INSPECT_MEMBERS.contains(&function.name) {
                self.awaited.collect_nested_reasons(value, 0, &mut reasons)?;
            } else {
                self.awaited.collect_reasons(value, &mut reasons);
            }
        }
        Ok(reasons)
    }

    /// Makes a call that runs no template.
    fn apply(&mut self, call: &Call, args: Args<'_>) -> Result<Value, ErrorCause> {
        let function = call.function;
        if let Some(missing) = self.missing_argument_to_pass_on(function, args.values) {
            return Ok(missing.clone());
        }

        let awaited = self.awaited_arguments(function, args.values)?;
        let result = match function.implementation {
            Implementation::And | Implementation::Or => return Ok(args.last().clone()),
            Implementation::Await => return self.await_value(call, args.last()),
            Implementation::Nothing => {
                self.may_be_empty = true;
                Value::text("")
            }
            Implementation::Lookup if awaited.is_empty() => self.lookup(args),
            // Nobody knows yet which object or template is meant, so the result is awaited.
            Implementation::Lookup | Implementation::Include | Implementation::Tpl => Ok(Value::Null),
            Implementation::Native(native) | Implementation::Assertion(native) => function.run(native, args),
        };

        if !awaited.is_empty() {
            return self.result_of_awaited(function, args.values, result.ok(), &awaited);
        }
        result.or_else(|cause| self.handle_failure(function, args, cause))
    }

    /// A failure that may only mean that something is not there yet gives a missing value, if that can be awaited.
    fn handle_failure(&self, function: &Function, args: Args<'_>, cause: ErrorCause) -> Result<Value, ErrorCause> {
        if matches!(function.implementation, Implementation::Assertion(_)) {
            return Err(cause);
        }

        let may_be_absence = cause.is_index_out_of_range() || args.values.iter().any(Value::is_absent);
        if may_be_absence && self.await_mode != AwaitMode::Off {
            return Ok(first_missing(args.values).cloned().unwrap_or_else(|| args.missing()));
        }
        Err(cause.within(function.name))
    }

    /// The result of a function that was given awaited values is awaited too, unless it merely holds them.
    fn result_of_awaited(
        &mut self,
        function: &Function,
        arguments: &[Value],
        result: Option<Value>,
        awaited: &BTreeSet<ReasonId>,
    ) -> Result<Value, ErrorCause> {
        if let Some(result) = result
            && (self.merely_holds(function, arguments) || self.is_awaited(&result))
        {
            return Ok(result);
        }

        if CHANGE_A_DICT.contains(&function.name)
            && let Some(reason) = awaited.first()
        {
            self.awaited.block_output(*reason);
        }
        let markers = awaited.iter().map(|reason| self.awaited.marker(MarkerKind::Value, *reason));
        Value::text(markers.collect::<String>())
    }

    /// Whether a call only puts its awaited arguments into a list or dict, where their markers can still be seen. An
    /// awaited key would leave it open which entry is meant.
    fn merely_holds(&self, function: &Function, arguments: &[Value]) -> bool {
        let is_awaited = |value| self.is_awaited(value);
        match function.name {
            "list" | "tuple" | "append" | "push" | "prepend" => true,
            "dict" => !arguments.iter().step_by(2).any(is_awaited),
            "set" => !arguments.iter().take(2).any(is_awaited),
            _ => false,
        }
    }

    fn is_awaited(&self, value: &Value) -> bool {
        self.awaited.reason_in_value(value).is_some()
    }

    /// The function `await`.
    fn await_value(&mut self, call: &Call, value: &Value) -> Result<Value, ErrorCause> {
        if !has_to_be_awaited(value) {
            return Ok(value.clone());
        }
        let expression = match (call.source.strip_prefix("await "), value) {
            (Some(argument), _) => argument.trim(),
            (None, Value::Missing(missing)) => &missing.expression,
            (None, _) => "a value",
        };
        self.awaited.begin(expression, call.line)
    }

    /// The function `lookup`.
    fn lookup(&self, args: Args<'_>) -> Result<Value, ErrorCause> {
        let lookup = LookupArgs {
            api_version: args.text(0)?,
            kind: args.text(1)?,
            namespace: args.text(2)?,
            name: args.text(3)?,
        };
        Ok(self.host.lookup(lookup)?.0)
    }
}

fn first_missing(values: &[Value]) -> Option<&Value> {
    values.iter().find(|value| matches!(value, Value::Missing(_)))
}

/// An empty dict is what `lookup` gives for an absent object. `false`, `0` and an empty list are real values.
fn has_to_be_awaited(value: &Value) -> bool {
    match value {
        Value::Missing(_) | Value::Null => true,
        Value::Text(_) | Value::Dict(_) => !value.is_true(),
        _ => false,
    }
}
