//! A parsed template.

use std::collections::HashMap;
use std::rc::Rc;

use super::budget::Charge;
use super::functions::Function;
use super::text::Text;
use super::value::Value;

/// A variable's place in the frame of its template. `$` has the first.
pub(super) type Slot = usize;

/// The templates that `define` and `block` name.
pub(super) type Definitions = HashMap<String, Rc<Template>>;

pub(super) struct Program {
    pub(super) main: Template,
    pub(super) definitions: Rc<Definitions>,
    pub(super) _charge: Charge,
}

pub(super) struct Template {
    pub(super) body: Vec<Node>,
    pub(super) slots: usize,
}

pub(super) enum Node {
    Text {
        text: Text,
        line: usize,
    },
    /// Prints its value, unless it sets a variable.
    Action(Pipeline),
    /// A chain of `if` and `with`, of which the first true one runs.
    Choice {
        branches: Vec<Branch>,
        otherwise: Vec<Node>,
    },
    Range {
        over: Pipeline,
        body: Vec<Node>,
        otherwise: Vec<Node>,
    },
    Call {
        name: String,
        dot: Option<Pipeline>,
        line: usize,
    },
    Break,
    Continue,
}

pub(super) struct Branch {
    pub(super) condition: Pipeline,
    /// True for `with`.
    pub(super) moves_dot: bool,
    pub(super) body: Vec<Node>,
}

pub(super) struct Pipeline {
    /// The variables to set. Only `range` has two.
    pub(super) targets: Vec<Slot>,
    /// Whether they are new, as after `:=`.
    pub(super) declares: bool,
    pub(super) first: Operand,
    /// Each takes the value so far as its last argument.
    pub(super) rest: Vec<Call>,
    /// How it was written, for errors.
    pub(super) source: Text,
    pub(super) line: usize,
}

pub(super) struct Call {
    pub(super) function: &'static Function,
    pub(super) arguments: Vec<Operand>,
    pub(super) source: Text,
    pub(super) line: usize,
}

pub(super) enum Operand {
    Dot,
    Constant(Value),
    Variable(Slot),
    Call(Box<Call>),
    Pipeline(Box<Pipeline>),
    Fields { base: Box<Operand>, names: Vec<String>, source: Text, line: usize },
}
