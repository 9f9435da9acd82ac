//! A parsed template.

use std::collections::HashMap;
use std::rc::Rc;

use crate::budget::Charge;
use crate::functions::Function;
use crate::text::Text;
use crate::value::Value;

/// A variable's place among the variables of its template. `$` has the first.
pub(crate) type Slot = usize;

/// The templates that `define` and `block` name.
pub(crate) type Definitions = HashMap<String, Rc<Template>>;

/// All that one source holds.
pub(crate) struct Program {
    /// What stands outside any `define`.
    pub(crate) main: Template,
    pub(crate) definitions: Rc<Definitions>,
    /// Counts the memory of the tree.
    pub(super) _charge: Charge,
}

pub(crate) struct Template {
    pub(crate) body: Vec<Node>,
    /// How many variables the template has at most at one time.
    pub(crate) slots: usize,
}

pub(crate) enum Node {
    /// The text between two actions.
    Text {
        text: Text,
        line: usize,
    },
    /// Prints the pipeline's value, unless the pipeline sets a variable.
    Action(Pipeline),
    /// A chain of `if` and `with`, of which the first true one runs.
    Choice {
        branches: Vec<Branch>,
        otherwise: Vec<Node>,
    },
    /// `otherwise` runs if there is nothing to range over.
    Range {
        over: Pipeline,
        body: Vec<Node>,
        otherwise: Vec<Node>,
    },
    /// `template` or `block`.
    TemplateCall {
        name: String,
        argument: Option<Pipeline>,
        line: usize,
    },
    Break,
    Continue,
}

pub(crate) struct Branch {
    pub(crate) condition: Pipeline,
    /// True for `with`, whose body sees the condition's value as `.`.
    pub(crate) moves_dot: bool,
    pub(crate) body: Vec<Node>,
}

/// Such as `$name := .a | default "b" | upper`.
pub(crate) struct Pipeline {
    /// The variables to set. Only `range` has two.
    pub(crate) targets: Vec<Slot>,
    /// Whether the variables are new, as after `:=`.
    pub(crate) declares: bool,
    pub(crate) first: Operand,
    /// Each call takes the value so far as its last argument.
    pub(crate) rest: Vec<Call>,
    /// The start of the pipeline as it was written, without its variables, for messages.
    pub(crate) source: Text,
    pub(crate) line: usize,
}

/// A function with its arguments, such as `default "b"`.
pub(crate) struct Call {
    pub(crate) function: &'static Function,
    pub(crate) arguments: Vec<Operand>,
    /// The start of the call as it was written, for messages.
    pub(crate) source: Text,
    pub(crate) line: usize,
}

pub(crate) enum Operand {
    Dot,
    Constant(Value),
    Variable(Slot),
    Call(Box<Call>),
    /// A pipeline in parentheses.
    Pipeline(Box<Pipeline>),
    /// Such as `.a.b` or `$x.a`.
    Fields {
        base: Box<Operand>,
        names: Vec<String>,
        source: Text,
        line: usize,
    },
}
