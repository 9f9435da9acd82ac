//! Parses the expressions within an action.
//!
//! ```text
//! pipeline = [variables (":=" | "=")] (call | operand) {"|" call}
//! call     = function {operand} | operand method [operand]
//! operand  = term {field}
//! term     = "." | field | variable | constant | function | "(" pipeline ")"
//! ```

use super::Parser;
use crate::budget;
use crate::error::{AtLine, TemplateError};
use crate::functions::{self, Function};
use crate::syntax::lexer::{Token, TokenKind};
use crate::syntax::tree::{Call, Operand, Pipeline, Slot};
use crate::value::Value;

/// How many variables a pipeline may set.
#[derive(Clone, Copy)]
pub(super) enum MaxVariables {
    One = 1,
    /// As in `range $key, $value := …`.
    KeyAndValue = 2,
}

/// Where a call stands, which decides where its arguments come from.
#[derive(Clone, Copy, PartialEq)]
enum CallPosition {
    /// At the start of a pipeline, followed by its arguments.
    First,
    /// After a `|`, which gives it one more argument.
    AfterPipe,
    /// As an argument of another call, where it takes no arguments itself.
    Argument,
}

/// The variables that a pipeline sets.
#[derive(Default)]
struct Assignment<'a> {
    names: Vec<&'a str>,
    /// Whether the variables are new, as after `:=`.
    declares: bool,
}

impl<'a> Parser<'a> {
    pub(super) fn parse_pipeline(&mut self, max_variables: MaxVariables) -> Result<Pipeline, TemplateError> {
        let line = self.run_time_line();
        let Assignment { names, declares } = self.parse_assignment(max_variables)?;

        let start = self.next.start;
        let first = match self.next_function_name() {
            Some(name) => Operand::Call(Box::new(self.parse_call(name, CallPosition::First)?)),
            None => self.parse_operand_or_method(CallPosition::First)?,
        };
        let mut rest = Vec::new();
        while self.take_if(&TokenKind::Pipe) {
            rest.push(self.parse_call_after_pipe()?);
        }

        // The variables are resolved last, so that `$x := add $x 1` reads the outer `$x`.
        let mut targets = Vec::new();
        for name in names {
            targets.push(if declares { self.scope.declare(name) } else { self.resolve_variable(name)? });
        }
        Ok(Pipeline { targets, declares, first, rest, source: self.source_since(start)?, line })
    }

    /// Takes `$a :=`, `$a =` or `$a, $b :=` if that comes next.
    fn parse_assignment(&mut self, max_variables: MaxVariables) -> Result<Assignment<'a>, TemplateError> {
        let mut names = Vec::new();
        while names.len() < max_variables as usize
            && let Some(name) = self.next_assigned_variable()
        {
            names.push(name);
            self.take();
            let operator = self.take();
            if operator != TokenKind::Comma {
                return Ok(Assignment { names, declares: operator == TokenKind::Declare });
            }
        }

        if !names.is_empty() {
            return Err(self.error("a comma belongs only in: range $key, $value := …"));
        }
        Ok(Assignment::default())
    }

    /// The variable that comes next, if it is set there and not read.
    fn next_assigned_variable(&self) -> Option<&'a str> {
        match (&self.next.kind, &self.after_next()?.kind) {
            (TokenKind::Variable(name), TokenKind::Declare | TokenKind::Assign | TokenKind::Comma) => Some(name),
            _ => None,
        }
    }

    fn resolve_variable(&self, name: &str) -> Result<Slot, TemplateError> {
        // The search takes as long as there are variables.
        budget::check_stop().at(self.next.line)?;
        match self.scope.find(name) {
            Some(slot) => Ok(slot),
            None if self.may_quote_source() => Err(self.error(format!("variable {name} is not defined"))),
            None => Err(self.error("a variable is not defined")),
        }
    }

    fn resolve_function(&self, name: &str) -> Result<&'static Function, TemplateError> {
        if let Some(function) = functions::find(name) {
            return Ok(function);
        }
        match functions::why_withheld(name) {
            Some(reason) => Err(self.error(format!("function {name} is not available: {reason}"))),
            None if self.may_quote_source() => Err(self.error(format!("function {name} is not defined"))),
            None => Err(self.error("a function is not defined")),
        }
    }

    fn next_function_name(&self) -> Option<&'a str> {
        match self.next.kind {
            TokenKind::Word("true" | "false" | "nil") => None,
            TokenKind::Word(name) => Some(name),
            _ => None,
        }
    }

    /// Whether the next token ends a call, and so is no argument.
    fn is_at_end_of_call(&self) -> bool {
        matches!(self.next.kind, TokenKind::Pipe | TokenKind::RightParen | TokenKind::Close)
    }

    fn parse_call_after_pipe(&mut self) -> Result<Call, TemplateError> {
        if let Some(name) = self.next_function_name() {
            return self.parse_call(name, CallPosition::AfterPipe);
        }
        if !self.is_at_end_of_call()
            && let Operand::Call(call) = self.parse_operand_or_method(CallPosition::AfterPipe)?
            && call.function.is_method()
        {
            return Ok(*call);
        }
        Err(self.unexpected("a function after |"))
    }

    /// Parses a call of the function `name`, which is the next token.
    fn parse_call(&mut self, name: &str, position: CallPosition) -> Result<Call, TemplateError> {
        let Token { start, line: source_line, .. } = self.next;
        let line = self.run_time_line();
        let function = self.resolve_function(name)?;
        self.take();

        let mut arguments = Vec::new();
        while position != CallPosition::Argument && !self.is_at_end_of_call() {
            if self.next_is_adjacent() {
                return Err(self.unexpected("a space"));
            }
            arguments.push(self.parse_operand()?);
        }

        let piped = usize::from(position == CallPosition::AfterPipe);
        function.check_argument_count(arguments.len() + piped).at(source_line)?;
        Ok(Call { function, arguments, source: self.source_since(start)?, line })
    }

    /// Parses an operand, or a call of a method such as `$version.Compare $other`.
    fn parse_operand_or_method(&mut self, position: CallPosition) -> Result<Operand, TemplateError> {
        let start = self.next.start;
        let mut operand = self.parse_operand()?;

        // A method takes one argument, which is either written or piped. Otherwise its name is an ordinary field.
        let is_written = !self.is_at_end_of_call();
        let is_piped = position == CallPosition::AfterPipe;
        if is_written == is_piped {
            return Ok(operand);
        }
        let Operand::Fields { names, line, .. } = &mut operand else { return Ok(operand) };
        let Some(function) = names.last().and_then(|name| functions::find_method(name)) else { return Ok(operand) };

        // What is left of the operand is the method's object.
        names.pop();
        let line = *line;
        let mut arguments = vec![operand];
        if is_written {
            arguments.push(self.parse_operand()?);
        }
        Ok(Operand::Call(Box::new(Call { function, arguments, source: self.source_since(start)?, line })))
    }

    fn parse_operand(&mut self) -> Result<Operand, TemplateError> {
        let start = self.next.start;
        let line = self.run_time_line();
        let mut names = Vec::new();
        let base = match self.next.kind {
            TokenKind::Field(name) => {
                self.take();
                names.push(name.to_owned());
                Operand::Dot
            }
            _ => self.parse_term()?,
        };
        while let TokenKind::Field(name) = self.next.kind
            && self.next_is_adjacent()
        {
            self.take();
            names.push(name.to_owned());
        }

        if names.is_empty() {
            return Ok(base);
        }
        Ok(Operand::Fields { base: Box::new(base), names, source: self.source_since(start)?, line })
    }

    fn parse_term(&mut self) -> Result<Operand, TemplateError> {
        let term = match self.next.kind {
            TokenKind::Dot if self.next_is_followed_by_field() => {
                return Err(self.error("a field name cannot start with two dots"));
            }
            TokenKind::Dot => Operand::Dot,
            TokenKind::Variable(name) => Operand::Variable(self.resolve_variable(name)?),
            TokenKind::Int(int) => Operand::Constant(Value::Int(int)),
            TokenKind::Float(float) => Operand::Constant(Value::Float(float)),
            TokenKind::String(ref text) => Operand::Constant(Value::text(text).at(self.next.line)?),
            TokenKind::Word("nil") => Operand::Constant(Value::Null),
            TokenKind::Word("true") => Operand::Constant(Value::Bool(true)),
            TokenKind::Word("false") => Operand::Constant(Value::Bool(false)),
            TokenKind::Word(name) => {
                return Ok(Operand::Call(Box::new(self.parse_call(name, CallPosition::Argument)?)));
            }
            TokenKind::LeftParen => return self.parse_parenthesized(),
            _ => return Err(self.unexpected("a value")),
        };
        self.take();
        Ok(term)
    }

    fn parse_parenthesized(&mut self) -> Result<Operand, TemplateError> {
        self.take();
        let inner = self.nested(|parser| parser.parse_pipeline(MaxVariables::One))?;
        if !self.take_if(&TokenKind::RightParen) {
            return Err(self.unexpected(")"));
        }
        Ok(Operand::Pipeline(Box::new(inner)))
    }

    fn next_is_followed_by_field(&self) -> bool {
        self.after_next().is_some_and(|after| matches!(after.kind, TokenKind::Field(_)) && after.start == self.next.end)
    }
}
