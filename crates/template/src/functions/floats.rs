//! Arithmetic on fractions. As in Helm it is decimal, so `addf 0.1 0.2` is 0.3.

use super::numbers::{finite, to_float};
use super::{Args, Function, MANY, plain};
use crate::Outcome;
use crate::value::Value;

pub(super) static ALL: &[Function] = &[
    plain("addf", 1..=MANY, |a| fold(a, add)),
    plain("add1f", 1..=1, |a| finite(add(to_float(a.any(0))?, 1.0))),
    plain("subf", 1..=MANY, |a| fold(a, |left, right| add(left, -right))),
    plain("mulf", 1..=MANY, |a| fold(a, |left, right| exactly(left, right, Decimal::times).unwrap_or(left * right))),
    plain("divf", 1..=MANY, |a| fold(a, |left, right| exactly(left, right, Decimal::over).unwrap_or(left / right))),
    plain("maxf", 1..=MANY, |a| fold(a, f64::max)),
    plain("minf", 1..=MANY, |a| fold(a, f64::min)),
    plain("round", 2..=3, round),
];

/// The decimal places of a quotient.
const PLACES: i32 = 16;

fn fold(args: Args<'_>, operation: fn(f64, f64) -> f64) -> Outcome<Value> {
    let mut rest = args.from(1).map(|index| to_float(args.any(index)));
    finite(rest.try_fold(to_float(args.any(0))?, |result, next| next.map(|next| operation(result, next)))?)
}

fn add(left: f64, right: f64) -> f64 {
    exactly(left, right, Decimal::plus).unwrap_or(left + right)
}

/// Nothing if the digits do not fit.
fn exactly(left: f64, right: f64, operation: fn(Decimal, Decimal) -> Option<Decimal>) -> Option<f64> {
    let Decimal { digits, exponent } = operation(Decimal::of(left)?, Decimal::of(right)?)?;
    format!("{digits}e{exponent}").parse().ok()
}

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

    /// The digits for an exponent that is no greater.
    fn at(self, exponent: i32) -> Option<i128> {
        self.digits.checked_mul(10_i128.checked_pow((self.exponent - exponent).try_into().ok()?)?)
    }

    fn plus(self, other: Self) -> Option<Self> {
        let exponent = self.exponent.min(other.exponent);
        Some(Self { digits: self.at(exponent)?.checked_add(other.at(exponent)?)?, exponent })
    }

    fn times(self, other: Self) -> Option<Self> {
        Some(Self { digits: self.digits.checked_mul(other.digits)?, exponent: self.exponent + other.exponent })
    }

    fn over(self, other: Self) -> Option<Self> {
        let twice = self.at(other.exponent - PLACES)?.checked_mul(2)?.checked_div(other.digits)?;
        Some(Self { digits: twice / 2 + twice % 2, exponent: -PLACES })
    }
}

/// As in Helm, a negative number is always rounded down.
fn round(args: Args<'_>) -> Outcome<Value> {
    let threshold = args.values.get(2).map_or(Ok(0.5), to_float)?;
    let scale = 10_f64.powf(args.int(1)? as f64);
    let scaled = to_float(args.any(0))? * scale;
    finite(if scaled.fract() >= threshold { scaled.ceil() } else { scaled.floor() } / scale)
}
