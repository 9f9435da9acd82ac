//! The functions that an expression may call.

use std::ops::RangeInclusive;

use cel::common::types::{CelInt, CelString, STRING_TYPE};
use cel::common::value::CowVal;
use cel::{DeclarationError, Env, ExecutionError, extensions};

use crate::quantity::Quantity;

const COMPARE_QUANTITIES: &str = "compareResourceQuantities";

/// Adds cel-go's extensions for strings, lists and encoders, and Eno's own function, to the standard library.
pub(super) fn declare(env: &mut Env) -> Result<(), DeclarationError> {
    env.add_extension(extensions::strings)?;
    env.add_extension(extensions::lists)?;
    env.add_extension(extensions::encoders)?;
    env.add_overload(COMPARE_QUANTITIES, COMPARE_QUANTITIES, vec![STRING_TYPE, STRING_TYPE], compare_quantities)
}

/// How many arguments `name(..)` takes. An `Env` cannot be asked what it declares.
pub(super) fn function_arity(name: &str) -> Option<RangeInclusive<usize>> {
    Some(match name {
        "bool" | "bytes" | "double" | "duration" | "dyn" | "int" | "string" | "timestamp" | "type" | "uint"
        | "size" => 1..=1,
        "base64.decode" | "base64.encode" | "lists.range" | "strings.quote" => 1..=1,
        "matches" | COMPARE_QUANTITIES => 2..=2,
        _ => return None,
    })
}

/// How many arguments `x.name(..)` takes.
pub(super) fn method_arity(name: &str) -> Option<RangeInclusive<usize>> {
    Some(match name {
        "size" | "lowerAscii" | "upperAscii" | "trim" | "reverse" | "distinct" | "sort" => 0..=0,
        "join" | "flatten" => 0..=1,
        "getDate" | "getDayOfMonth" | "getDayOfWeek" | "getDayOfYear" | "getFullYear" | "getHours"
        | "getMilliseconds" | "getMinutes" | "getMonth" | "getSeconds" => 0..=1,
        "contains" | "startsWith" | "endsWith" | "matches" | "charAt" | "format" => 1..=1,
        "indexOf" | "lastIndexOf" | "split" | "substring" => 1..=2,
        "slice" => 2..=2,
        "replace" => 2..=3,
        _ => return None,
    })
}

fn compare_quantities<'b, 'v>(args: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let quantity = |index: usize, which: &str| {
        let text = args.get(index).and_then(|arg| arg.downcast_ref::<CelString>());
        text.and_then(|text| Quantity::parse(text)).ok_or_else(|| {
            let message = format!("the {which} argument is not a quantity");
            ExecutionError::function_error(COMPARE_QUANTITIES, message)
        })
    };
    let order = quantity(0, "first")?.compare(&quantity(1, "second")?);
    Ok(CowVal::owned(CelInt::from(order as i64)))
}
