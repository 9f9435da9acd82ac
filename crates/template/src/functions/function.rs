//! What the engine knows of a function, and the constructors that the tables of functions use.
//!
//! Each constructor is named for its [`OriginRule`], which keeps a string from outside the template from coming out of
//! a function as the author's. [`making`] is always safe. Use [`keeping`] only for a function that builds its strings
//! with `Buffer::append` or `Text::part`, or makes none.

use std::ops::RangeInclusive;

use super::args::Args;
use crate::error::ErrorCause;
use crate::print;
use crate::text::{Origin, Text};
use crate::value::Value;

/// As the upper end of a count of arguments: no limit.
pub(super) const MANY: usize = usize::MAX;

pub(crate) struct Function {
    /// The name of a method begins with a dot.
    pub(crate) name: &'static str,
    pub(crate) implementation: Implementation,
    argument_count: RangeInclusive<usize>,
    origin_rule: OriginRule,
}

pub(crate) type NativeFn = fn(Args<'_>) -> Result<Value, ErrorCause>;

/// All but the first two are run by the interpreter itself.
#[derive(Clone, Copy)]
pub(crate) enum Implementation {
    Native(NativeFn),
    /// `required` and `fail`. Their errors are the author's own words, so they get no prefix and are never awaited.
    Assertion(NativeFn),
    And,
    Or,
    Include,
    Tpl,
    Lookup,
    Await,
    Nothing,
}

/// Where the strings in a function's result come from.
#[derive(Clone, Copy)]
enum OriginRule {
    /// The function makes new strings, which get the greatest origin among its arguments.
    Made,
    /// Like `Made`, but the strings are codes, which stay strings even if they happen to be all digits.
    Encoded,
    /// The function passes strings on with their pieces.
    Kept,
    /// The function changes one argument, whose pieces stay apart if they can. See [`Text::change`].
    Changed(Subject),
}

/// The index of the argument that a function changes.
#[derive(Clone, Copy)]
pub(super) struct Subject(pub(super) usize);

pub(super) const fn making(name: &'static str, argument_count: RangeInclusive<usize>, native: NativeFn) -> Function {
    Function { name, argument_count, implementation: Implementation::Native(native), origin_rule: OriginRule::Made }
}

pub(super) const fn encoding(name: &'static str, native: NativeFn) -> Function {
    Function { origin_rule: OriginRule::Encoded, ..making(name, 1..=1, native) }
}

pub(super) const fn keeping(name: &'static str, argument_count: RangeInclusive<usize>, native: NativeFn) -> Function {
    special(name, argument_count, Implementation::Native(native))
}

pub(super) const fn changing(
    name: &'static str,
    argument_count: RangeInclusive<usize>,
    subject: Subject,
    native: NativeFn,
) -> Function {
    Function { origin_rule: OriginRule::Changed(subject), ..making(name, argument_count, native) }
}

/// A function that the interpreter treats in a way of its own.
pub(super) const fn special(
    name: &'static str,
    argument_count: RangeInclusive<usize>,
    implementation: Implementation,
) -> Function {
    Function { name, argument_count, implementation, origin_rule: OriginRule::Kept }
}

impl Function {
    pub(crate) fn is_await(&self) -> bool {
        matches!(self.implementation, Implementation::Await)
    }

    pub(crate) fn is_method(&self) -> bool {
        self.name.starts_with('.')
    }

    pub(crate) fn check_argument_count(&self, given: usize) -> Result<(), ErrorCause> {
        if self.argument_count.contains(&given) {
            return Ok(());
        }
        let wanted = match (*self.argument_count.start(), *self.argument_count.end()) {
            (min, MANY) => format!("at least {min}"),
            (min, max) if min == max => min.to_string(),
            (min, max) => format!("{min} to {max}"),
        };
        Err(ErrorCause::new(format!("wrong number of arguments for {}: expected {wanted}, found {given}", self.name)))
    }

    /// Runs the function's `native` implementation, and gives the strings of the result their origin.
    pub(crate) fn run(&self, native: NativeFn, args: Args<'_>) -> Result<Value, ErrorCause> {
        match self.origin_rule {
            OriginRule::Kept => native(args),
            OriginRule::Changed(subject) => self.change_argument(subject, native, args),
            OriginRule::Made | OriginRule::Encoded => self.derive_origin(native(args)?, args),
        }
    }

    fn change_argument(&self, Subject(index): Subject, native: NativeFn, args: Args<'_>) -> Result<Value, ErrorCause> {
        let mut values = args.values.to_vec();
        let mut change = |segment: &Text| {
            values[index] = Value::Text(segment.clone());
            print::to_text(&native(Args { values: &values, ..args })?)
        };
        args.text(index)?.change(self.name, &mut change).map(Value::Text)
    }

    fn derive_origin(&self, result: Value, args: Args<'_>) -> Result<Value, ErrorCause> {
        let may_hold_strings = matches!(result, Value::Text(_) | Value::List(_) | Value::Dict(_));
        if !may_hold_strings {
            return Ok(result);
        }

        let mut origin = Origin::Template;
        for value in args.values {
            origin = origin.max(value.origin()?);
        }
        if origin == Origin::Untyped && matches!(self.origin_rule, OriginRule::Encoded) {
            origin = Origin::Typed;
        }
        result.with_origin(origin)
    }
}
