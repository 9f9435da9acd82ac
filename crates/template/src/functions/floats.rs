//! Arithmetic on fractions. As in Helm it is decimal, so `addf 0.1 0.2` is 0.3.

use super::args::Args;
use super::function::{Function, MANY, making};
use super::numbers::{finite, to_float};
use crate::error::ErrorCause;
use crate::value::Value;

pub(super) static ALL: &[Function] = &[
    making("addf", 1..=MANY, |a| fold(a, add)),
    making("add1f", 1..=1, |a| finite(add(to_float(a.any(0))?, 1.0))),
    making("subf", 1..=MANY, |a| fold(a, |left, right| add(left, -right))),
    making("mulf", 1..=MANY, |a| fold(a, |left, right| exactly(left, right, Decimal::times).unwrap_or(left * right))),
    making("divf", 1..=MANY, |a| fold(a, |left, right| exactly(left, right, Decimal::over).unwrap_or(left / right))),
    making("maxf", 1..=MANY, |a| fold(a, f64::max)),
    making("minf", 1..=MANY, |a| fold(a, f64::min)),
    making("round", 2..=3, round),
];

/// The decimal places of a quotient.
const QUOTIENT_PLACES: i32 = 16;

fn fold(args: Args<'_>, operation: fn(f64, f64) -> f64) -> Result<Value, ErrorCause> {
    let mut result = to_float(args.any(0))?;
    for value in &args.values[1..] {
        result = operation(result, to_float(value)?);
    }
    finite(result)
}

fn add(left: f64, right: f64) -> f64 {
    exactly(left, right, Decimal::plus).unwrap_or(left + right)
}

/// Does an operation in decimal. Returns `None` if the digits do not fit.
fn exactly(left: f64, right: f64, operation: fn(Decimal, Decimal) -> Option<Decimal>) -> Option<f64> {
    let Decimal { digits, exponent } = operation(Decimal::of(left)?, Decimal::of(right)?)?;
    format!("{digits}e{exponent}").parse().ok()
}

/// The number `digits` × 10^`exponent`.
#[derive(Clone, Copy)]
struct Decimal {
    digits: i128,
    exponent: i32,
}

impl Decimal {
    fn of(float: f64) -> Option<Self> {
        let text = format!("{float:e}");
        let (mantissa, exponent) = text.split_once('e')?;
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let exponent = exponent.parse::<i32>().ok()? - i32::try_from(fraction.len()).ok()?;
        Some(Self { digits: format!("{whole}{fraction}").parse().ok()?, exponent })
    }

    /// The digits that the number has with another exponent, which may be no greater than its own.
    fn digits_at(self, exponent: i32) -> Option<i128> {
        self.digits.checked_mul(10_i128.checked_pow((self.exponent - exponent).try_into().ok()?)?)
    }

    fn plus(self, other: Self) -> Option<Self> {
        let exponent = self.exponent.min(other.exponent);
        Some(Self { digits: self.digits_at(exponent)?.checked_add(other.digits_at(exponent)?)?, exponent })
    }

    fn times(self, other: Self) -> Option<Self> {
        Some(Self { digits: self.digits.checked_mul(other.digits)?, exponent: self.exponent + other.exponent })
    }

    fn over(self, other: Self) -> Option<Self> {
        // Doubling first rounds a half away from zero.
        let twice = self.digits_at(other.exponent - QUOTIENT_PLACES)?.checked_mul(2)?.checked_div(other.digits)?;
        Some(Self { digits: twice / 2 + twice % 2, exponent: -QUOTIENT_PLACES })
    }
}

/// `round NUMBER PLACES [THRESHOLD]`. As in Helm, a negative number is always rounded down.
fn round(args: Args<'_>) -> Result<Value, ErrorCause> {
    let threshold = args.values.get(2).map_or(Ok(0.5), to_float)?;
    let scale = 10_f64.powf(args.int(1)? as f64);
    let scaled = to_float(args.any(0))? * scale;
    let rounded = if scaled.fract() >= threshold { scaled.ceil() } else { scaled.floor() };
    finite(rounded / scale)
}
