//! Rewrites an expression so that it pays for its work before doing it.
//!
//! Operands pass through functions whose names start with `@`, which no source text can spell.

use std::mem::take;

use cel::common::ast::{CallExpr, EntryExpr, Expr as Node, LiteralValue, operators as op};
use cel::common::functions::Function;
use cel::common::types::{CelDouble, CelInt, CelList, CelMap, CelString, DYN_TYPE, Kind};
use cel::common::value::{CowVal, Val};
use cel::{Context, DeclarationError, Env, ExecutionError, IdedExpr};

use super::cost::{self, BYTES_PER_UNIT};

/// Pays for all of a value.
const WHOLE: &str = "@whole";
/// Pays for the right side of `in`, unless that is a map.
const SEARCHED: &str = "@searched";
/// Pays for the argument of `size`, unless that is a map or a list.
const COUNTED: &str = "@counted";
/// Pays for an index or key.
const KEY: &str = "@key";
/// Wraps the operand of `has`.
const TESTED: &str = "@tested";
/// Pays for all turns of a macro's loop.
const ITERATED: &str = "@iterated";
/// Pays the surcharge of a function, and calls it.
const FUNCTION: &str = "@function";
/// Pays the surcharge of a method, and calls it.
const METHOD: &str = "@method";

/// Rewrites a checked tree.
pub(super) fn install(tree: &mut IdedExpr) {
    operand(tree, WHOLE);
}

/// Rewrites a subtree, and returns the price of passing through it once.
fn rewrite(tree: &mut IdedExpr) -> usize {
    1 + match &mut tree.expr {
        Node::Select(select) if select.test => operand(&mut select.operand, TESTED),
        Node::Select(select) => select.field.len() / BYTES_PER_UNIT + rewrite(&mut select.operand),
        Node::Call(call) => rewrite_call(call),
        Node::List(list) => list.elements.iter_mut().map(|item| operand(item, WHOLE)).sum(),
        Node::Map(map) => (map.entries.iter_mut())
            .map(|entry| match &mut entry.expr {
                EntryExpr::MapEntry(entry) => operand(&mut entry.key, WHOLE) + operand(&mut entry.value, WHOLE),
                EntryExpr::StructField(_) => 0,
            })
            .sum(),
        Node::Comprehension(fold) => {
            let turn = rewrite(&mut fold.loop_cond) + rewrite(&mut fold.loop_step);
            let once = rewrite(&mut fold.iter_range) + operand(&mut fold.accu_init, WHOLE);
            let turn = literal(LiteralValue::Int(i64::try_from(turn).unwrap_or(i64::MAX).into()));
            fold.iter_range = call(ITERATED, vec![take(&mut fold.iter_range), turn]);
            once + rewrite(&mut fold.result)
        }
        Node::Literal(value) => match value {
            LiteralValue::String(text) => text.len() / BYTES_PER_UNIT,
            LiteralValue::Bytes(data) => data.inner().len() / BYTES_PER_UNIT,
            _ => 0,
        },
        Node::Ident(name) => name.len() / BYTES_PER_UNIT,
        Node::Struct(_) | Node::Unspecified => 0,
    }
}

fn rewrite_call(call: &mut CallExpr) -> usize {
    if cost::has_surcharge(&call.func_name) {
        let dispatcher = if call.target.is_some() { METHOD } else { FUNCTION };
        let name = std::mem::replace(&mut call.func_name, dispatcher.to_owned());
        let receiver = call.target.take().map(|target| *target);
        call.args.splice(..0, [literal(LiteralValue::String(name.into()))].into_iter().chain(receiver));
        return call.args.iter_mut().map(rewrite).sum();
    }
    let name = call.func_name.as_str();
    let operands = call.target.as_deref_mut().into_iter().chain(&mut call.args);
    let prices = operands.enumerate().map(|(position, tree)| match (name, position) {
        (op::LOGICAL_AND | op::LOGICAL_OR | op::LOGICAL_NOT | op::NOT_STRICTLY_FALSE, _)
        | (op::CONDITIONAL, _)
        | (op::INDEX, 0) => rewrite(tree),
        // The interpreter appends in place only while `@result + [item]` keeps its shape.
        (op::ADD, 0) if matches!(&tree.expr, Node::Ident(name) if name.starts_with('@')) => 1,
        (op::INDEX, _) => operand(tree, KEY),
        (op::IN, 1) => operand(tree, SEARCHED),
        ("size", _) => operand(tree, COUNTED),
        _ => operand(tree, WHOLE),
    });
    prices.sum()
}

/// Rewrites a subtree and passes its value through the function `meter`. Returns the subtree's fixed price.
fn operand(tree: &mut IdedExpr, meter: &str) -> usize {
    let price = rewrite(tree);
    // Literals are part of the fixed price, and the items of a list have their own meters.
    let is_paid_for = meter == WHOLE && matches!(tree.expr, Node::Literal(_) | Node::List(_));
    if !is_paid_for {
        *tree = call(meter, vec![take(tree)]);
    }
    price
}

fn call(function: &str, args: Vec<IdedExpr>) -> IdedExpr {
    let call = CallExpr { func_name: function.to_owned(), target: None, args };
    IdedExpr { id: 0, expr: Node::Call(call) }
}

fn literal(value: LiteralValue) -> IdedExpr {
    IdedExpr { id: 0, expr: Node::Literal(value) }
}

/// Declares the functions that rewritten expressions call.
pub(super) fn extension(env: &mut Env) -> Result<(), DeclarationError> {
    let mut declare = |name: &str, arity: usize, function: Function| {
        let parameters = (0..arity).map(|_| DYN_TYPE).collect();
        env.add_overload(name, &format!("{name}/{arity}"), parameters, function)
    };
    declare(WHOLE, 1, |args| pass(args, &[]))?;
    declare(SEARCHED, 1, |args| pass(args, &[Kind::Map]))?;
    declare(COUNTED, 1, |args| pass(args, &[Kind::Map, Kind::List]))?;
    declare(KEY, 1, key)?;
    declare(TESTED, 1, tested)?;
    declare(ITERATED, 2, iterated)?;
    for arity in 2..=5 {
        declare(FUNCTION, arity, |args| dispatch(args, CallStyle::Function))?;
        declare(METHOD, arity, |args| dispatch(args, CallStyle::Method))?;
    }
    Ok(())
}

type Args<'b, 'v> = Vec<CowVal<'b, 'v>>;
type CallResult<'b, 'v> = Result<CowVal<'b, 'v>, ExecutionError>;

fn last<'b, 'v>(args: &mut Args<'b, 'v>) -> CallResult<'b, 'v> {
    args.pop().ok_or(ExecutionError::MissingArgumentOrTarget)
}

/// Pays for a value, unless its kind is one that the operation does not walk through.
fn pass<'b, 'v>(mut args: Args<'b, 'v>, free: &[Kind]) -> CallResult<'b, 'v> {
    let value = last(&mut args)?;
    if !free.contains(&value.get_type().kind()) {
        cost::spend_on(value.as_ref())?;
    }
    Ok(value)
}

fn key<'b, 'v>(args: Args<'b, 'v>) -> CallResult<'b, 'v> {
    let key = pass(args, &[])?;
    // The interpreter's own error for such an index holds a copy of the whole list.
    let whole = |number: f64| number.fract() == 0.0 && number.abs() < i64::MAX as f64;
    match key.downcast_ref::<CelDouble>() {
        Some(number) if !whole(*number.inner()) => Err(ExecutionError::IndexOutOfBounds(cel::Value::Null)),
        _ => Ok(key),
    }
}

/// As in cel-go, `has(x.y)` is false, not an error, when `x` is null or otherwise no map.
fn tested<'b, 'v>(mut args: Args<'b, 'v>) -> CallResult<'b, 'v> {
    let value = last(&mut args)?;
    Ok(if value.get_type().kind() == Kind::Map { value } else { CowVal::owned(CelMap::default()) })
}

/// Pays for all turns of a loop ahead, since `all` and `exists` carry on after an error.
fn iterated<'b, 'v>(mut args: Args<'b, 'v>) -> CallResult<'b, 'v> {
    let turn = last(&mut args)?.downcast_ref::<CelInt>().map_or(0, |price| *price.inner());
    let mut range = last(&mut args)?;
    cost::spend(1)?;
    if let Some(map) = range.downcast_ref::<CelMap>() {
        // Hash order would give an override another value, and so a write, on every reconcile.
        let mut keys: Vec<_> = map.inner().keys().collect();
        keys.sort_unstable();
        let keys: Vec<Box<dyn Val + 'v>> = keys.into_iter().map(|key| key.inner().clone_as_boxed()).collect();
        range = CowVal::owned(CelList::from(keys));
    }
    let turns = range.downcast_ref::<CelList>().map_or(0, |list| list.len());
    cost::spend(turns.saturating_mul(usize::try_from(turn).unwrap_or(usize::MAX)))?;
    cost::spend_on(range.as_ref())?;
    Ok(range)
}

#[derive(Clone, Copy)]
enum CallStyle {
    /// `name(a, b)`.
    Function,
    /// `a.name(b)`.
    Method,
}

/// Makes a call whose price depends on all its arguments together. The first argument names the function.
fn dispatch<'b, 'v>(args: Args<'b, 'v>, style: CallStyle) -> CallResult<'b, 'v> {
    let mut args = args.into_iter();
    let name = args.next().and_then(|name| Some(name.downcast_ref::<CelString>()?.to_string()));
    let name = name.ok_or(ExecutionError::MissingArgumentOrTarget)?;
    let weights = args.as_slice().iter().map(|arg| cost::spend_on(arg.as_ref()));
    let weight = weights.sum::<Result<usize, _>>()?;
    cost::spend_on_call(&name, args.as_slice(), weight)?;

    // The crate offers no way to call a method but through an expression.
    let env = super::env().map_err(|error| ExecutionError::function_error(&name, error))?;
    let mut context = Context::with_env(env);
    let mut args: Vec<_> = args.collect();
    if name == "matches"
        && let Some(pattern) = args.get_mut(1)
        && let Some(in_go) = pattern.downcast_ref::<CelString>()
    {
        *pattern = CowVal::owned(CelString::from(rondo_go_regex::to_rust(in_go.inner())));
    }
    let mut variables = ["a", "b", "c", "d"].into_iter().zip(args).map(|(variable, value)| {
        context.add_variable_as_val(variable, value.into_owned());
        IdedExpr { id: 0, expr: Node::Ident(variable.to_owned()) }
    });
    let target = match style {
        CallStyle::Method => variables.next().map(Box::new),
        CallStyle::Function => None,
    };
    let call = CallExpr { func_name: name, target, args: variables.collect() };
    let result = context.resolve(&IdedExpr { id: 0, expr: Node::Call(call) })?;
    Ok(CowVal::Owned(Box::<dyn Val>::try_from(result)?))
}
