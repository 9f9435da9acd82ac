//! Kubernetes quantities, compared without rounding.

use std::cmp::Ordering;

const EXPECTED_SIZE: &str = "expected a size of at least 1Ki, such as 512Mi or 2Gi";

/// A text that is not a size, or is one below 1Ki.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{EXPECTED_SIZE}")]
pub struct InvalidSize;

/// Parses a size such as `512Mi` or `2G` into bytes. A `B` may follow.
pub fn parse_size(text: &str) -> Result<u64, InvalidSize> {
    let quantity = Quantity::parse(text.strip_suffix('B').unwrap_or(text)).ok_or(InvalidSize)?;
    let thousandths = quantity.thousandths().ok_or(InvalidSize)?;
    match i64::try_from(thousandths / 1000) {
        Ok(bytes) if bytes >= 1024 => Ok(bytes.unsigned_abs()),
        _ => Err(InvalidSize),
    }
}

/// The number `sign * 0.digits * 10^magnitude`.
#[derive(Debug)]
pub(crate) struct Quantity {
    sign: i8,
    magnitude: i64,
    /// No zero at either end, so that a number has one spelling.
    digits: Vec<u8>,
}

impl Quantity {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let suffix = unsigned.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        let number = unsigned.strip_suffix(suffix)?;
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if fraction.contains('.') || whole.len() + fraction.len() == 0 {
            return None;
        }
        let (factor, exponent) = scale(suffix)?;

        // Long multiplication, from the last digit to the first.
        let mut digits = Vec::new();
        let mut carry = 0_u128;
        let mut source = whole.bytes().chain(fraction.bytes()).rev().peekable();
        while source.peek().is_some() || carry > 0 {
            carry += source.next().map_or(0, |digit| u128::from(digit - b'0') * factor);
            digits.push((carry % 10) as u8);
            carry /= 10;
        }
        trim_zeros(&mut digits);
        let magnitude = digits.len() as i64 - fraction.len() as i64 + i64::from(exponent);
        digits.reverse();
        trim_zeros(&mut digits);

        if digits.is_empty() {
            return Some(Self { sign: 0, magnitude: 0, digits });
        }
        let sign = if text.starts_with('-') { -1 } else { 1 };
        Some(Self { sign, magnitude, digits })
    }

    /// The number in thousandths, rounded towards zero; `None` if that does not fit.
    pub(crate) fn thousandths(&self) -> Option<i128> {
        let mut digits = self.digits.iter().copied().chain(std::iter::repeat(0));
        let mut size = 0_i128;
        for _ in 0..self.magnitude + 3 {
            size = size.checked_mul(10)?.checked_add(digits.next()?.into())?;
        }
        Some(size * i128::from(self.sign))
    }

    pub(crate) fn compare(&self, other: &Self) -> Ordering {
        let size = (self.magnitude, &self.digits).cmp(&(other.magnitude, &other.digits));
        self.sign.cmp(&other.sign).then(if self.sign < 0 { size.reverse() } else { size })
    }
}

fn trim_zeros(digits: &mut Vec<u8>) {
    while digits.pop_if(|digit| *digit == 0).is_some() {}
}

/// A suffix as a factor and a power of ten.
fn scale(suffix: &str) -> Option<(u128, i32)> {
    const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
    const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
    if let Some(index) = BINARY.iter().position(|known| *known == suffix) {
        Some((1024 << (10 * index), 0))
    } else if let Some(index) = DECIMAL.iter().position(|known| *known == suffix) {
        Some((1, 3 * index as i32 - 9))
    } else {
        Some((1, suffix.strip_prefix(['e', 'E'])?.parse().ok()?))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn compare(a: &str, b: &str) -> Ordering {
        Quantity::parse(a).unwrap().compare(&Quantity::parse(b).unwrap())
    }

    #[test]
    fn spellings_of_one_number_are_equal() {
        for (a, b) in [
            ("1", "1000m"),
            ("1000000u", "1000000000n"),
            ("1.5Gi", "1536Mi"),
            ("0.5Ki", "512"),
            ("1Ei", "1152921504606846976"),
            ("1024Ti", "1Pi"),
            ("1E", "1e18"),
            ("1000T", "1P"),
            ("1E3", "1k"),
            ("12e-3", "+.012"),
            ("5.", "005"),
            ("-0", "0.0e+9"),
        ] {
            assert_eq!(compare(a, b), Ordering::Equal, "{a} and {b}");
        }
    }

    #[test]
    fn orders_what_a_float_cannot_tell_apart() {
        let ascending = [
            "-1e2147483647",
            "-1Ki",
            "-1k",
            "0",
            "1e-400",
            "1n",
            "1G",
            "1Gi",
            "9007199254740992",
            "9007199254740993",
            "8Ei",
            "1e400",
        ];
        for (i, a) in ascending.iter().enumerate() {
            for (j, b) in ascending.iter().enumerate() {
                assert_eq!(compare(a, b), i.cmp(&j), "{a} and {b}");
            }
        }
    }

    #[test]
    fn refuses_what_is_no_quantity() {
        for text in ["", "Mi", ".", "1K", "1ki", "1 Gi", "1.2.3", "1e", "1e1.5", "--1", "1GiB", "1é"] {
            assert!(Quantity::parse(text).is_none(), "{text}");
        }
    }

    #[test]
    fn a_size_is_at_least_one_kibibyte() {
        assert_eq!(parse_size("1Ki"), Ok(1024));
        assert_eq!(parse_size("2MB"), Ok(2_000_000));
        for text in ["1023", "-1Gi", "8Ei", "big"] {
            assert_eq!(parse_size(text), Err(InvalidSize), "{text}");
        }
    }

    proptest! {
        #[test]
        fn agrees_with_integers(a in -3000..3000_i64, b in -3_000_000_000..3_000_000_000_i64) {
            prop_assert_eq!(compare(&format!("{a}Ki"), &format!("{b}m")), (a * 1_024_000).cmp(&b));
        }
    }
}
