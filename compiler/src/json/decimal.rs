//! Exact decimal numbers of any size.

use std::cmp::Ordering;

/// `digits × 10^exponent`. Equal numbers have equal fields.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Decimal {
    negative: bool,
    /// Values from 0 to 9, with no zero at either end; none for zero.
    digits: Box<[u8]>,
    exponent: i64,
}

impl Decimal {
    /// Reads a number in JSON's syntax, with an exponent that fits 32 bits.
    pub fn parse(text: &str) -> Option<Self> {
        let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|b| b.is_ascii_digit());
        let magnitude = text.strip_prefix('-').unwrap_or(text);
        let (mantissa, exponent) = magnitude.split_once(['e', 'E']).unwrap_or((magnitude, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, "0"));
        if !is_digits(whole) || !is_digits(fraction) || whole.len() > 1 && whole.starts_with('0') {
            return None;
        }
        let exponent = i64::from(exponent.parse::<i32>().ok()?);
        let all = [whole, fraction].concat();
        let leading = all.trim_end_matches('0');
        let digits: Box<[u8]> = leading.trim_start_matches('0').bytes().map(|b| b - b'0').collect();
        if digits.is_empty() {
            return Some(Self::default());
        }
        let exponent = exponent + whole.len() as i64 - leading.len() as i64;
        Some(Self { negative: text.starts_with('-'), digits, exponent })
    }

    pub fn is_zero(&self) -> bool {
        self.digits.is_empty()
    }

    pub fn is_negative(&self) -> bool {
        self.negative
    }

    pub fn is_integer(&self) -> bool {
        self.exponent >= 0
    }

    pub fn negated(&self) -> Self {
        Self { negative: !self.negative && !self.is_zero(), ..self.clone() }
    }

    /// The power of ten of the last digit that is not zero.
    pub fn exponent(&self) -> i64 {
        self.exponent
    }

    /// How many digits stand before the point; zero or less for a magnitude below one.
    pub fn whole_digits(&self) -> i64 {
        self.exponent + self.digits.len() as i64
    }

    /// The digit that counts `10^power`.
    pub fn digit(&self, power: i64) -> u8 {
        let index = usize::try_from(self.whole_digits() - 1 - power);
        index.ok().and_then(|index| self.digits.get(index)).copied().unwrap_or(0)
    }

    /// The digits without the sign and the exponent, if they fit.
    pub fn significand(&self) -> Option<u64> {
        self.digits.iter().try_fold(0u64, |sum, &d| sum.checked_mul(10)?.checked_add(d.into()))
    }

    /// The value of a whole number that is not negative; `u64::MAX` for any greater one.
    pub fn as_count(&self) -> Option<u64> {
        let scale = || 10u64.checked_pow(self.exponent.try_into().ok()?);
        let exact = || self.significand()?.checked_mul(scale()?);
        (!self.negative && self.is_integer()).then(|| exact().unwrap_or(u64::MAX))
    }

    /// Whether this is a whole multiple of `significand × 10^exponent`, where the significand is
    /// not zero.
    pub fn is_multiple_of(&self, significand: u64, exponent: i64) -> bool {
        if self.exponent < exponent {
            return self.is_zero();
        }
        // Zeros supply only twos and fives, and 64 bits hold fewer than 64 of either.
        let zeros = std::iter::repeat_n(&0, (self.exponent - exponent).min(64) as usize);
        let step =
            |rest: u128, &digit: &u8| (rest * 10 + u128::from(digit)) % u128::from(significand);
        self.digits.iter().chain(zeros).fold(0, step) == 0
    }

    /// The number written without an exponent, unless that takes more than `longest` digits.
    pub fn to_plain(&self, longest: usize) -> Option<String> {
        let powers = self.exponent.min(0)..self.whole_digits().max(1);
        if powers.end - powers.start > longest as i64 {
            return None;
        }
        let mut text = String::from(if self.negative { "-" } else { "" });
        for power in powers.rev() {
            if power == -1 {
                text.push('.');
            }
            text.push(char::from(b'0' + self.digit(power)));
        }
        Some(text)
    }

    /// The digits with one before the point, and the power of ten to multiply them by.
    pub fn to_scientific(&self) -> (String, i64) {
        let power = self.whole_digits() - 1;
        let mantissa = Self { exponent: self.exponent - power, ..self.clone() };
        (mantissa.to_plain(self.digits.len() + 1).unwrap_or_default(), power)
    }
}

impl Ord for Decimal {
    fn cmp(&self, other: &Self) -> Ordering {
        let size = |number: &Self| (!number.is_zero(), number.whole_digits());
        let magnitude = size(self).cmp(&size(other)).then_with(|| self.digits.cmp(&other.digits));
        let signed = if self.negative { magnitude.reverse() } else { magnitude };
        other.negative.cmp(&self.negative).then(signed)
    }
}

impl PartialOrd for Decimal {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
