//! CEL as Eno offers it to readiness checks and overrides.
//!
//! The `cel` crate neither checks names nor counts work, so an expression is checked once when it
//! is parsed (`check`), and rewritten (`meter`) so that it pays for what it does (`cost`).

mod check;
mod cost;
mod json;
mod library;
mod meter;
mod pattern;
#[cfg(test)]
mod tests;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock};

use cel::common::ast::{Expr as Node, operators};
use cel::common::types::CelBool;
use cel::{ExecutionError, IdedExpr, ParseErrors};
use serde_json::Value;

pub use self::cost::ObjectBudget;

/// The longest source text, in bytes.
const MAX_LENGTH: usize = 16 * 1024;
/// How deep an expression may nest, with its macros expanded.
const MAX_NESTING: usize = 96;
/// How deep a value may nest. Parsed JSON stops at 128.
const MAX_VALUE_DEPTH: usize = 160;
/// How deep a regular expression may nest.
const MAX_PATTERN_DEPTH: usize = 24;
/// The work of one evaluation. A unit is about one operation, one value or 32 bytes of text.
const MAX_COST: usize = 2_000_000;
/// The work of all readiness checks of an object, or of all its overrides.
const MAX_OBJECT_COST: usize = 4_000_000;

const SELF: &str = "self";
const COMPOSITION: &str = "composition";
const PATH_MANAGED: &str = "pathManagedByEno";

/// Why an expression was refused, or gave no value.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ExprError {
    /// The text is not CEL.
    #[error("syntax error at line {line}, column {column}: {message}")]
    Syntax {
        /// The line, from 1.
        line: usize,
        /// The column, from 1.
        column: usize,
        /// What the parser found there.
        message: String,
    },
    /// A name is neither a variable nor a type.
    #[error("there is no variable named `{0}`")]
    UnknownVariable(String),
    /// A call names no function.
    #[error("there is no function named `{0}`")]
    UnknownFunction(String),
    /// A function is called with the wrong number of arguments, or as a method when it is none.
    #[error("`{0}` cannot be called with these arguments")]
    BadCall(String),
    /// The text is too long.
    #[error("the expression is longer than the limit of {MAX_LENGTH} bytes")]
    TooLong,
    /// The expression nests too deeply.
    #[error("the expression nests deeper than the limit of {MAX_NESTING} levels")]
    TooNested,
    /// The evaluation built a value that nests too deeply.
    #[error("a value nests deeper than the limit of {MAX_VALUE_DEPTH} levels")]
    ValueTooDeep,
    /// The argument of `matches` nests too deeply.
    #[error("a regular expression nests deeper than the limit of {MAX_PATTERN_DEPTH} levels")]
    PatternTooDeep,
    /// The argument of `matches` cannot be compiled.
    #[error("`matches` was given an invalid regular expression")]
    InvalidPattern,
    /// The evaluation took too much time or memory.
    #[error("the evaluation costs more than the limit of {MAX_COST} units")]
    TooCostly,
    /// The earlier expressions of the object took too much time.
    #[error("the object's expressions together cost more than the limit of {MAX_OBJECT_COST} units")]
    TooCostlyTogether,
    /// The result has no JSON form.
    #[error("the result holds {0}, which JSON cannot express")]
    NotJson(&'static str),
    /// Any other failure, such as a missing key.
    #[error("{0}")]
    Failed(String),
}

impl ExprError {
    /// Whether Rondo could not finish an evaluation that Eno might have, so that nothing is known of its result.
    pub fn is_inconclusive(&self) -> bool {
        matches!(
            self,
            Self::TooCostly
                | Self::TooCostlyTogether
                | Self::ValueTooDeep
                | Self::PatternTooDeep
                | Self::InvalidPattern
        )
    }
}

/// What the variables of an expression stand for.
#[derive(Debug, Clone, Copy)]
pub struct Scope<'a> {
    /// `self`.
    pub object: &'a Value,
    /// `composition`.
    pub composition: &'a Value,
    /// `pathManagedByEno`, which only overrides have.
    pub path_managed: Option<bool>,
}

/// A checked expression. Clones share it, and two are equal if their sources are.
#[derive(Clone)]
pub struct Expr(Arc<Compiled>);

struct Compiled {
    source: String,
    tree: IdedExpr,
    reads: check::Reads,
    is_lookup: bool,
}

impl Expr {
    /// Parses `source`, and checks that its variables and functions exist.
    pub fn parse(source: &str) -> Result<Self, ExprError> {
        if source.len() > MAX_LENGTH {
            return Err(ExprError::TooLong);
        }
        let parser = env()?.parser();
        let mut tree = catch_panic(|| parser.parse(source))?.map_err(syntax_error)?;
        let reads = check::check(&mut tree)?;
        let is_lookup = match &tree.expr {
            Node::Ident(_) | Node::Select(_) => true,
            Node::Call(call) => call.func_name == operators::INDEX,
            _ => false,
        };
        meter::install(&mut tree);
        Ok(Self(Arc::new(Compiled { source: source.to_owned(), tree, reads, is_lookup })))
    }

    /// The text that was parsed.
    pub fn source(&self) -> &str {
        &self.0.source
    }

    /// Whether the result is only looked up, as in `self.status.conditions`, and not computed.
    pub fn is_lookup(&self) -> bool {
        self.0.is_lookup
    }

    /// Whether the expression uses the variable `composition`.
    pub fn reads_composition(&self) -> bool {
        let read = &self.0.reads.composition;
        read.whole || !read.fields.is_empty()
    }

    /// Evaluates the expression, unless earlier ones have used up the object's budget.
    pub fn eval_within(&self, budget: &ObjectBudget, scope: &Scope<'_>) -> Result<Value, ExprError> {
        budget.check()?;
        self.eval(scope)
    }

    /// Evaluates the expression. Bytes come out in base64, timestamps and durations as text.
    pub fn eval(&self, scope: &Scope<'_>) -> Result<Value, ExprError> {
        let Compiled { tree, reads, .. } = &*self.0;
        let mut context = cel::Context::with_env(env()?);
        context.add_variable_as_val(SELF, json::bind(scope.object, &reads.object));
        context.add_variable_as_val(COMPOSITION, json::bind(scope.composition, &reads.composition));
        if let Some(managed) = scope.path_managed {
            context.add_variable_as_val(PATH_MANAGED, Box::new(CelBool::from(managed)));
        }

        let within_limits = cost::limited(|| catch_panic(|| context.resolve(tree)))?;
        match within_limits? {
            Ok(value) => json::export(&value),
            Err(ExecutionError::FunctionError { function, .. }) if function == "matches" => {
                Err(ExprError::InvalidPattern)
            }
            Err(error) => Err(ExprError::Failed(describe(&error))),
        }
    }
}

impl std::fmt::Debug for Expr {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Expr").field(&self.source()).finish()
    }
}

impl PartialEq for Expr {
    fn eq(&self, other: &Self) -> bool {
        self.source() == other.source()
    }
}

impl Eq for Expr {}

/// The environment, built on first use.
fn env() -> Result<Arc<cel::Env>, ExprError> {
    static ENV: LazyLock<Result<Arc<cel::Env>, cel::DeclarationError>> = LazyLock::new(|| {
        let mut env = cel::Env::stdlib().with_optional_support(false);
        library::declare(&mut env)?;
        env.add_extension(meter::extension)?;
        Ok(Arc::new(env))
    });
    ENV.clone().map_err(|error| ExprError::Failed(error.to_string()))
}

/// Keeps a fault in the `cel` crate from spreading beyond the one expression.
fn catch_panic<T>(work: impl FnOnce() -> T) -> Result<T, ExprError> {
    catch_unwind(AssertUnwindSafe(work))
        .map_err(|_| ExprError::Failed("the CEL library failed on this expression".to_owned()))
}

fn syntax_error(errors: ParseErrors) -> ExprError {
    if errors.errors.iter().any(|error| error.msg.to_lowercase().contains("recursion")) {
        return ExprError::TooNested;
    }
    let ((line, column), message) =
        errors.errors.into_iter().next().map(|error| (error.pos, error.msg)).unwrap_or_default();
    ExprError::Syntax {
        line: line.max(1).unsigned_abs(),
        column: column.max(1).unsigned_abs(),
        message: message.trim_start_matches("Syntax error: ").chars().take(200).collect(),
    }
}

/// An error in words that hold no operand. The `cel` crate's own messages print them, but a message ends up in a
/// status, and `self` may be a Secret.
fn describe(error: &ExecutionError) -> String {
    use ExecutionError as E;
    match error {
        E::NoSuchKey(key) => format!("no such key: {key:.100}"),
        E::NoSuchOverload(overload) => overload.to_string(),
        E::UndeclaredReference(name) => format!("`{name}` is not available here"),
        E::UnexpectedType { got, want } => format!("expected {want}, found {got}"),
        E::FunctionError { function, message } => match function.as_str() {
            "int" | "uint" | "double" | "bool" | "duration" | "timestamp" | "base64.decode" => {
                format!("`{function}` cannot convert its argument")
            }
            "timezone" => "the time zone is not valid".to_owned(),
            _ => format!("`{function}` failed: {message}"),
        },
        E::UnsupportedBinaryOperator(name, left, right) => {
            format!("`{name}` does not apply to {} and {}", left.type_of(), right.type_of())
        }
        E::DivisionByZero(_) | E::RemainderByZero(_) => "division by zero".to_owned(),
        E::Overflow(name, ..) => format!("`{name}` overflowed"),
        E::IndexOutOfBounds(_) => "an index is out of range".to_owned(),
        E::DuplicateKey(_) => "a map has the same key twice".to_owned(),
        _ => "a value has the wrong type for its use".to_owned(),
    }
}
