//! A parsed template.

use std::collections::HashMap;
use std::rc::Rc;

use crate::budget::Charge;
use crate::functions::Function;
use crate::text::Text;
use crate::value::Value;

/// A variable's place in the frame of its template. `$` has the first.
pub(crate) type Slot = usize;

/// The templates that `define` and `block` name.
pub(crate) type Definitions = HashMap<String, Rc<Template>>;

pub(crate) struct Program {
    pub(crate) main: Template,
    pub(crate) definitions: Rc<Definitions>,
    pub(crate) _charge: Charge,
}

pub(crate) struct Template {
    pub(crate) body: Vec<Node>,
    pub(crate) slots: usize,
}

pub(crate) enum Node {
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

pub(crate) struct Branch {
    pub(crate) condition: Pipeline,
    /// True for `with`.
    pub(crate) moves_dot: bool,
    pub(crate) body: Vec<Node>,
}

pub(crate) struct Pipeline {
    /// The variables to set. Only `range` has two.
    pub(crate) targets: Vec<Slot>,
    /// Whether they are new, as after `:=`.
    pub(crate) declares: bool,
    pub(crate) first: Operand,
    /// Each takes the value so far as its last argument.
    pub(crate) rest: Vec<Call>,
    /// How it was written, for errors.
    pub(crate) source: Text,
    pub(crate) line: usize,
}

pub(crate) struct Call {
    pub(crate) function: &'static Function,
    pub(crate) arguments: Vec<Operand>,
    pub(crate) source: Text,
    pub(crate) line: usize,
}

pub(crate) enum Operand {
    Dot,
    Constant(Value),
    Variable(Slot),
    Call(Box<Call>),
    Pipeline(Box<Pipeline>),
    Fields { base: Box<Operand>, names: Vec<String>, source: Text, line: usize },
}
