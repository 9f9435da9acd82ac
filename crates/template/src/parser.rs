//! Builds the tree of a template, and resolves its variables and functions.

use std::mem;
use std::rc::Rc;

use crate::budget::{self, Charge};
use crate::lexer::{self, Kind, Token};
use crate::syntax::{Branch, Call, Definitions, Node, Operand, Pipeline, Program, Slot, Template};
use crate::text::Text;
use crate::value::Value;
use crate::{AtLine, TemplateError, functions};

/// Of blocks and parentheses together.
const MAX_NESTING: usize = 100;
/// How much of an expression an error shows.
const EXCERPT_BYTES: usize = 120;

/// `caller` is the line of the `tpl` that `source` was given to. Errors then point there, and quote none of `source`,
/// which may come from an input.
pub(crate) fn parse(source: &str, caller: Option<usize>) -> Result<Program, TemplateError> {
    let program = Parser::new(source, caller).and_then(Parser::program);
    program.map_err(|fault| match caller {
        Some(line) => TemplateError { line, cause: format!("tpl: line {} of its text: {}", fault.line, fault.cause) },
        None => fault,
    })
}

struct Parser<'a> {
    source: &'a str,
    caller: Option<usize>,
    next: Token<'a>,
    later: std::vec::IntoIter<Token<'a>>,
    /// Where the last token that was taken ends.
    taken_to: usize,
    nesting: usize,
    scope: Scope<'a>,
    definitions: Definitions,
    charge: Charge,
}

/// What the template being parsed can see.
struct Scope<'a> {
    /// A variable's position is its slot.
    variables: Vec<&'a str>,
    slots: usize,
    in_range: bool,
}

impl Default for Scope<'_> {
    fn default() -> Self {
        Self { variables: vec!["$"], slots: 1, in_range: false }
    }
}

/// What ended a run of nodes. The rest of that action has not been taken.
#[derive(PartialEq)]
enum Ending {
    End,
    Else,
    Source,
}

impl<'a> Parser<'a> {
    fn new(source: &'a str, caller: Option<usize>) -> Result<Self, TemplateError> {
        let mut charge = Charge::default();
        let later = lexer::tokens(source, &mut charge)?.into_iter();
        let next = Token { kind: Kind::End, start: 0, end: 0, line: 1 };
        let (scope, definitions) = Default::default();
        let mut parser = Self { source, caller, next, later, taken_to: 0, nesting: 0, scope, definitions, charge };
        parser.take();
        Ok(parser)
    }

    fn program(mut self) -> Result<Program, TemplateError> {
        match self.nodes()? {
            (body, Ending::Source) => {
                let main = Template { body, slots: self.scope.slots };
                Ok(Program { main, definitions: Rc::new(self.definitions), _charge: self.charge })
            }
            (_, Ending::End) => self.fail("{{end}} has nothing to close"),
            (_, Ending::Else) => self.fail("{{else}} is outside if, with and range"),
        }
    }

    fn take(&mut self) -> Kind<'a> {
        self.taken_to = self.next.end;
        self.later.next().map_or(Kind::End, |token| mem::replace(&mut self.next, token).kind)
    }

    fn take_if(&mut self, kind: &Kind<'_>) -> bool {
        let found = self.next.kind == *kind;
        if found {
            self.take();
        }
        found
    }

    fn close(&mut self) -> Result<(), TemplateError> {
        if self.take_if(&Kind::Close) { Ok(()) } else { self.unexpected("}}") }
    }

    fn fail<T>(&self, cause: impl Into<String>) -> Result<T, TemplateError> {
        Err(cause.into()).at(self.next.line)
    }

    fn unexpected<T>(&self, wanted: &str) -> Result<T, TemplateError> {
        let found = if self.next.kind == Kind::Close { "}}" } else { self.excerpt(self.next.start, self.next.end) };
        self.fail(format!("expected {wanted}, found {found}"))
    }

    /// The line that errors get at run time.
    fn line(&self) -> usize {
        self.caller.unwrap_or(self.next.line)
    }

    fn excerpt(&self, start: usize, end: usize) -> &'a str {
        if self.caller.is_some() {
            return "something in the text given to tpl";
        }
        self.source.get(start..self.source.floor_char_boundary(end.min(start + EXCERPT_BYTES))).unwrap_or_default()
    }

    fn source_from(&self, start: usize) -> Result<Text, TemplateError> {
        Text::new(self.excerpt(start, self.taken_to)).at(self.next.line)
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T, TemplateError>) -> Result<T, TemplateError> {
        if self.nesting == MAX_NESTING {
            return self.fail(format!("blocks and parentheses nest deeper than the limit of {MAX_NESTING} levels"));
        }
        self.nesting += 1;
        let parsed = parse(self);
        self.nesting -= 1;
        parsed
    }

    /// Forgets the variables that `parse` declares.
    fn scoped<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T, TemplateError>) -> Result<T, TemplateError> {
        let visible = self.scope.variables.len();
        let parsed = parse(self);
        self.scope.variables.truncate(visible);
        parsed
    }

    fn nodes(&mut self) -> Result<(Vec<Node>, Ending), TemplateError> {
        let mut nodes = Vec::new();
        loop {
            let (line, source_line) = (self.line(), self.next.line);
            match self.take() {
                Kind::Text(text) => nodes.push(Node::Text { text: Text::new(text).at(source_line)?, line }),
                Kind::Open if self.take_if(&Kind::Word("end")) => return Ok((nodes, Ending::End)),
                Kind::Open if self.take_if(&Kind::Word("else")) => {
                    return Ok((nodes, Ending::Else));
                }
                Kind::Open => nodes.extend(self.action()?),
                _ => return Ok((nodes, Ending::Source)),
            }
        }
    }

    fn action(&mut self) -> Result<Option<Node>, TemplateError> {
        let opened = self.next.line;
        let node = match self.next.kind {
            Kind::Word("if" | "with") => self.scoped(|parser| parser.choice(opened))?,
            Kind::Word("range") => self.scoped(|parser| parser.range(opened))?,
            Kind::Word("template" | "block") => self.template_call(opened)?,
            Kind::Word("define") if self.nesting > 0 => {
                return self.fail("{{define}} cannot be inside a block");
            }
            Kind::Word("define") => {
                self.take();
                let name = self.template_name()?;
                return self.definition(name, opened).map(|()| None);
            }
            Kind::Word(word @ ("break" | "continue")) if !self.scope.in_range => {
                return self.fail(format!("{{{{{word}}}}} is outside a range"));
            }
            Kind::Word("break" | "continue") => {
                if self.take() == Kind::Word("break") {
                    Node::Break
                } else {
                    Node::Continue
                }
            }
            _ => Node::Action(self.pipeline(1)?),
        };
        self.close()?;
        Ok(Some(node))
    }

    /// Parses from the end of an opening action to the `else` or `end` of its block, and says whether it was `else`.
    fn body(&mut self, opened: usize) -> Result<(Vec<Node>, bool), TemplateError> {
        self.close()?;
        match self.nested(|parser| parser.scoped(Self::nodes))? {
            (_, Ending::Source) => Err("the block that starts here has no {{end}}".into()).at(opened),
            (nodes, ending) => Ok((nodes, ending == Ending::Else)),
        }
    }

    fn last_body(&mut self, opened: usize) -> Result<Vec<Node>, TemplateError> {
        match self.body(opened)? {
            (_, true) => self.fail("expected {{end}}, found {{else}}"),
            (nodes, false) => Ok(nodes),
        }
    }

    fn choice(&mut self, opened: usize) -> Result<Node, TemplateError> {
        let mut branches = Vec::new();
        while matches!(self.next.kind, Kind::Word("if" | "with")) {
            let moves_dot = self.take() == Kind::Word("with");
            let condition = self.pipeline(1)?;
            let (body, has_else) = self.body(opened)?;
            branches.push(Branch { condition, moves_dot, body });
            if !has_else {
                return Ok(Node::Choice { branches, otherwise: Vec::new() });
            }
        }
        Ok(Node::Choice { branches, otherwise: self.last_body(opened)? })
    }

    fn range(&mut self, opened: usize) -> Result<Node, TemplateError> {
        self.take();
        let over = self.pipeline(2)?;
        let outer = mem::replace(&mut self.scope.in_range, true);
        let (body, has_else) = self.body(opened)?;
        self.scope.in_range = outer;
        let otherwise = if has_else { self.last_body(opened)? } else { Vec::new() };
        Ok(Node::Range { over, body, otherwise })
    }

    fn template_call(&mut self, opened: usize) -> Result<Node, TemplateError> {
        let line = self.line();
        let defines = self.take() == Kind::Word("block");
        let name = self.template_name()?;
        let dot = if self.next.kind == Kind::Close && !defines { None } else { Some(self.pipeline(1)?) };
        if defines {
            self.define(name.clone(), opened)?;
        }
        Ok(Node::Call { name, dot, line })
    }

    fn template_name(&mut self) -> Result<String, TemplateError> {
        let Kind::String(name) = self.next.kind.clone() else {
            return self.unexpected("a quoted template name");
        };
        self.take();
        Ok(name)
    }

    fn definition(&mut self, name: String, opened: usize) -> Result<(), TemplateError> {
        self.define(name, opened)?;
        self.close()
    }

    fn define(&mut self, name: String, opened: usize) -> Result<(), TemplateError> {
        let outer = mem::take(&mut self.scope);
        let body = self.last_body(opened)?;
        let template = Template { body, slots: mem::replace(&mut self.scope, outer).slots };
        // As in Go, a blank definition gives way to any other.
        let is_blank = |template: &Template| {
            template.body.iter().all(|node| matches!(node, Node::Text { text, .. } if text.trim().is_empty()))
        };
        if self.definitions.get(&name).is_none_or(|earlier| is_blank(earlier)) {
            self.definitions.insert(name, Rc::new(template));
        } else if !is_blank(&template) {
            return Err("a template of this name is already defined".into()).at(opened);
        }
        Ok(())
    }

    fn pipeline(&mut self, max_targets: usize) -> Result<Pipeline, TemplateError> {
        let line = self.line();
        let (names, declares) = self.targets(max_targets)?;
        let start = self.next.start;
        let first = match self.function_call(false)? {
            Some(call) => Operand::Call(Box::new(call)),
            None => self.operand_or_method(false)?,
        };
        let mut rest = Vec::new();
        while self.take_if(&Kind::Pipe) {
            let call = match self.function_call(true)? {
                Some(call) => call,
                None if !matches!(self.next.kind, Kind::Pipe | Kind::RightParen | Kind::Close)
                    && let Operand::Call(call) = self.operand_or_method(true)?
                    && call.function.name.starts_with('.') =>
                {
                    *call
                }
                None => return self.unexpected("a function after |"),
            };
            rest.push(call);
        }
        // Variables come last, so that `$x := add $x 1` reads the outer one.
        let slot = |name| if declares { Ok(self.declare(name)) } else { self.variable(name) };
        let targets = names.into_iter().map(slot).collect::<Result<_, _>>()?;
        Ok(Pipeline { targets, declares, first, rest, source: self.source_from(start)?, line })
    }

    /// Takes `$a :=`, `$a =` or `$a, $b :=` if that comes next, and says whether the variables are new.
    fn targets(&mut self, max: usize) -> Result<(Vec<&'a str>, bool), TemplateError> {
        let mut names = Vec::new();
        while names.len() < max
            && let Kind::Variable(name) = self.next.kind
            && let [Token { kind: Kind::Declare | Kind::Assign | Kind::Comma, .. }, ..] = self.later.as_slice()
        {
            names.push(name);
            self.take();
            match self.take() {
                Kind::Comma => {}
                operator => return Ok((names, operator == Kind::Declare)),
            }
        }
        if names.is_empty() {
            Ok((names, false))
        } else {
            self.fail("a comma belongs only in: range $key, $value := …")
        }
    }

    fn declare(&mut self, name: &'a str) -> Slot {
        self.scope.variables.push(name);
        self.scope.slots = self.scope.slots.max(self.scope.variables.len());
        self.scope.variables.len() - 1
    }

    fn variable(&self, name: &str) -> Result<Slot, TemplateError> {
        budget::step().at(self.next.line)?;
        match self.scope.variables.iter().rposition(|known| *known == name) {
            Some(slot) => Ok(slot),
            None if self.caller.is_some() => self.fail("a variable is not defined"),
            None => self.fail(format!("variable {name} is not defined")),
        }
    }

    /// Parses a function with its arguments, if one comes next.
    fn function_call(&mut self, piped: bool) -> Result<Option<Call>, TemplateError> {
        match self.next.kind {
            Kind::Word("true" | "false" | "nil") => Ok(None),
            Kind::Word(name) => self.call(name, piped, true).map(Some),
            _ => Ok(None),
        }
    }

    /// Parses an operand, or a call such as `$version.Compare $other`.
    fn operand_or_method(&mut self, piped: bool) -> Result<Operand, TemplateError> {
        let (start, operand) = (self.next.start, self.operand()?);
        let has_argument = !matches!(self.next.kind, Kind::Pipe | Kind::RightParen | Kind::Close);
        let Operand::Fields { base, mut names, source, line } = operand else { return Ok(operand) };
        let Some(function) = names.last().and_then(|name| functions::method(name)).filter(|_| piped != has_argument)
        else {
            return Ok(Operand::Fields { base, names, source, line });
        };
        names.pop();
        let mut arguments = vec![Operand::Fields { base, names, source, line }];
        arguments.extend(has_argument.then(|| self.operand()).transpose()?);
        Ok(Operand::Call(Box::new(Call { function, arguments, source: self.source_from(start)?, line })))
    }

    fn call(&mut self, name: &str, piped: bool, takes_arguments: bool) -> Result<Call, TemplateError> {
        let Token { start, line: source_line, .. } = self.next;
        let line = self.line();
        let Some(function) = functions::find(name) else {
            return self.fail(match functions::why_withheld(name) {
                Some(reason) => format!("function {name} is not available: {reason}"),
                None if self.caller.is_some() => "a function is not defined".into(),
                None => format!("function {name} is not defined"),
            });
        };
        self.take();
        let mut arguments = Vec::new();
        while takes_arguments && !matches!(self.next.kind, Kind::Pipe | Kind::RightParen | Kind::Close) {
            if self.next.start == self.taken_to {
                return self.unexpected("a space");
            }
            arguments.push(self.operand()?);
        }
        function.check_count(arguments.len() + usize::from(piped)).at(source_line)?;
        Ok(Call { function, arguments, source: self.source_from(start)?, line })
    }

    fn operand(&mut self) -> Result<Operand, TemplateError> {
        let (start, line) = (self.next.start, self.line());
        let mut names = Vec::new();
        let base = match self.next.kind {
            Kind::Field(name) => {
                self.take();
                names.push(name.to_owned());
                Operand::Dot
            }
            _ => self.term()?,
        };
        while let Kind::Field(name) = self.next.kind
            && self.next.start == self.taken_to
        {
            self.take();
            names.push(name.to_owned());
        }
        if names.is_empty() {
            return Ok(base);
        }
        Ok(Operand::Fields { base: Box::new(base), names, source: self.source_from(start)?, line })
    }

    fn term(&mut self) -> Result<Operand, TemplateError> {
        let term = match self.next.kind {
            Kind::Dot
                if self
                    .later
                    .as_slice()
                    .first()
                    .is_some_and(|after| matches!(after.kind, Kind::Field(_)) && after.start == self.next.end) =>
            {
                return self.fail("a field name cannot start with two dots");
            }
            Kind::Dot => Operand::Dot,
            Kind::Variable(name) => Operand::Variable(self.variable(name)?),
            Kind::Int(int) => Operand::Constant(Value::Int(int)),
            Kind::Float(float) => Operand::Constant(Value::Float(float)),
            Kind::String(ref text) => Operand::Constant(Value::text(text).at(self.next.line)?),
            Kind::Word("nil") => Operand::Constant(Value::Null),
            Kind::Word(word @ ("true" | "false")) => Operand::Constant(Value::Bool(word == "true")),
            Kind::Word(name) => return Ok(Operand::Call(Box::new(self.call(name, false, false)?))),
            Kind::LeftParen => {
                self.take();
                let inner = self.nested(|parser| parser.pipeline(1))?;
                if self.next.kind != Kind::RightParen {
                    return self.unexpected(")");
                }
                Operand::Pipeline(Box::new(inner))
            }
            _ => return self.unexpected("a value"),
        };
        self.take();
        Ok(term)
    }
}
