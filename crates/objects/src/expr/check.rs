//! Refuses unknown names and deep nesting before an expression is ever run.

use std::collections::BTreeSet;

use cel::IdedExpr;
use cel::common::ast::{CallExpr, EntryExpr, Expr as Node};

use super::{COMPOSITION, ExprError, MAX_NESTING, PATH_MANAGED, SELF, library};

const MACROS: [&str; 7] = ["has", "all", "exists", "exists_one", "map", "filter", "sortBy"];
const TYPES: [&str; 10] = ["bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"];

/// What an expression reads of its variables, so that the rest need not be converted.
#[derive(Default)]
pub(super) struct Reads {
    pub object: Part,
    pub composition: Part,
}

/// The part of one variable that is read.
#[derive(Default)]
pub(super) struct Part {
    /// Whether the variable is used as a whole, as in `size(self)`.
    pub whole: bool,
    /// The top-level fields that are selected, such as `spec` in `self.spec.replicas`.
    pub fields: BTreeSet<String>,
}

/// Checks the tree, and turns calls such as `base64.encode(x)` into calls of the dotted name.
pub(super) fn check(tree: &mut IdedExpr) -> Result<Reads, ExprError> {
    let mut checker = Checker::default();
    checker.visit(tree, 1)?;
    Ok(checker.reads)
}

/// Whether this spells `google.protobuf.Timestamp` or `google.protobuf.Duration`.
fn is_dotted_type(node: &Node) -> bool {
    let Node::Select(name) = node else { return false };
    let Node::Select(package) = &name.operand.expr else { return false };
    matches!(&package.operand.expr, Node::Ident(root) if root == "google")
        && package.field == "protobuf"
        && matches!(name.field.as_str(), "Timestamp" | "Duration")
}

#[derive(Default)]
struct Checker {
    /// The variables of the macros around the node that is being visited.
    locals: Vec<String>,
    reads: Reads,
}

impl Checker {
    fn visit(&mut self, tree: &mut IdedExpr, depth: usize) -> Result<(), ExprError> {
        if depth > MAX_NESTING {
            return Err(ExprError::TooNested);
        }
        let depth = depth + 1;
        if is_dotted_type(&tree.expr) {
            return Ok(());
        }
        match &mut tree.expr {
            Node::Literal(_) => Ok(()),
            Node::Ident(name) => self.variable(name, None),
            Node::Select(select) => match &select.operand.expr {
                Node::Ident(name) => self.variable(name, Some(&select.field)),
                _ => self.visit(&mut select.operand, depth),
            },
            Node::Call(call) => {
                resolve(call)?;
                let mut operands = call.target.as_deref_mut().into_iter().chain(&mut call.args);
                operands.try_for_each(|operand| self.visit(operand, depth))
            }
            Node::List(list) => list.elements.iter_mut().try_for_each(|x| self.visit(x, depth)),
            Node::Map(map) => map.entries.iter_mut().try_for_each(|entry| match &mut entry.expr {
                EntryExpr::MapEntry(entry) => {
                    self.visit(&mut entry.key, depth)?;
                    self.visit(&mut entry.value, depth)
                }
                EntryExpr::StructField(entry) => Err(unsupported(&entry.field)),
            }),
            Node::Comprehension(fold) => {
                self.visit(&mut fold.iter_range, depth)?;
                self.visit(&mut fold.accu_init, depth)?;
                let outer = self.locals.len();
                self.locals.extend([fold.accu_var.clone(), fold.iter_var.clone()]);
                for part in [&mut fold.loop_cond, &mut fold.loop_step, &mut fold.result] {
                    self.visit(part, depth)?;
                }
                self.locals.truncate(outer);
                Ok(())
            }
            Node::Struct(message) => Err(unsupported(&message.type_name)),
            Node::Unspecified => Err(ExprError::Failed("the expression is incomplete".to_owned())),
        }
    }

    fn variable(&mut self, name: &str, field: Option<&str>) -> Result<(), ExprError> {
        if self.locals.iter().any(|local| local == name) {
            return Ok(());
        }
        // A leading dot reaches past the variables of macros.
        let part = match name.trim_start_matches('.') {
            SELF => &mut self.reads.object,
            COMPOSITION => &mut self.reads.composition,
            name if name == PATH_MANAGED || TYPES.contains(&name) => return Ok(()),
            _ => return Err(ExprError::UnknownVariable(name.to_owned())),
        };
        match field {
            Some(field) => {
                part.fields.insert(field.to_owned());
            }
            None => part.whole = true,
        }
        Ok(())
    }
}

fn unsupported(name: &str) -> ExprError {
    ExprError::Failed(format!("there is no message type named `{name}`"))
}

/// Checks that a call names a known function and has the right number of arguments.
fn resolve(call: &mut CallExpr) -> Result<(), ExprError> {
    if let Some(Node::Ident(namespace)) = call.target.as_ref().map(|target| &target.expr) {
        let dotted = format!("{namespace}.{}", call.func_name);
        if library::function_arity(&dotted).is_some() {
            call.func_name = dotted;
            call.target = None;
        }
    }
    let name = call.func_name.as_str();
    // Operators and the helpers of macros have names that nobody can type.
    if name.contains(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '.') {
        return Ok(());
    }

    let as_function = library::function_arity(name);
    let as_method = library::method_arity(name);
    if as_function.is_none() && as_method.is_none() && !MACROS.contains(&name) {
        return Err(ExprError::UnknownFunction(name.to_owned()));
    }
    let arity = if call.target.is_some() { as_method } else { as_function };
    match arity {
        Some(arity) if arity.contains(&call.args.len()) => Ok(()),
        _ => Err(ExprError::BadCall(name.to_owned())),
    }
}
