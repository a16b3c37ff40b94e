//! Spells sets of numbers, by an automaton that compares digits with the bounds and divides by
//! the divisors as it reads.

use std::cmp::Ordering::{self, Equal, Greater, Less};
use std::ops::RangeInclusive;

use super::machine::Machine;
use crate::formats::json_schema::algebra::{Bound, Divisor, NumberShape, Problem, Stop};
use crate::grammar::{ExprId, Grammar};
use crate::json::Decimal;
use crate::limits::Budget;
use crate::regular::Language;

const MOST_STATES: usize = 50_000;
/// Dividing takes a state for each remainder, so the few multiples of a larger number are listed.
const LARGE_DIVISOR: u64 = 1_000;
const MOST_MULTIPLES: i64 = 5_000;

/// One number, without an exponent unless it is very long. JavaScript and Python write an
/// exponent sooner, and their spellings are allowed too.
pub(super) fn constant(number: &Decimal, typed_integer: bool, grammar: &mut Grammar) -> ExprId {
    let mut texts = Vec::from_iter(number.to_plain(400));
    if number.is_integer() && !typed_integer {
        texts.extend(texts.first().map(|plain| format!("{plain}.0")));
    }
    if texts.is_empty() || !typed_integer && !(-3..=16).contains(&number.whole_digits()) {
        let (mantissa, power) = number.to_scientific();
        texts.extend([format!("{mantissa}e{power:+}"), format!("{mantissa}e{power:+03}")]);
    }
    let options = Vec::from_iter(texts.into_iter().map(|text| grammar.literal(text)));
    grammar.choice(options)
}

pub(super) fn spell(
    shape: &NumberShape,
    grammar: &mut Grammar,
    budget: &Budget,
) -> Result<ExprId, Stop> {
    if shape.divisors.iter().any(|(by, _)| by.significand > LARGE_DIVISOR)
        && let Some(members) = shape.members(MOST_MULTIPLES)
    {
        budget.spend(50 * members.len())?;
        let options = Vec::from_iter(members.iter().map(|number| constant(number, true, grammar)));
        return Ok(grammar.choice(options));
    }
    let mirrored = |bound: &Option<Bound>| {
        bound.as_ref().map(|bound| Bound { value: bound.value.negated(), ..*bound })
    };
    let mut options =
        vec![magnitudes(shape, shape.lower.clone(), shape.upper.clone(), grammar, budget)?];
    // `-0` is left out where no negative number is allowed, so that a minus is too.
    if shape.lower.as_ref().is_none_or(|lower| lower.value.is_negative()) {
        let (lower, upper) = (mirrored(&shape.upper), mirrored(&shape.lower));
        let parts = [grammar.literal("-"), magnitudes(shape, lower, upper, grammar, budget)?];
        options.push(grammar.sequence(parts));
    }
    Ok(grammar.choice(options))
}

/// The numbers of a shape from `lower` to `upper` that are written without a sign.
fn magnitudes(
    shape: &NumberShape,
    lower: Option<Bound>,
    upper: Option<Bound>,
    grammar: &mut Grammar,
    budget: &Budget,
) -> Result<ExprId, Stop> {
    let zero = Decimal::default();
    if upper.as_ref().is_some_and(|upper| !upper.admits(zero.cmp(&upper.value), Less)) {
        return Ok(Grammar::NOTHING);
    }
    let lower = lower.filter(|lower| !lower.admits(zero.cmp(&lower.value), Greater));
    let has_exponent = shape.divisors.is_empty();
    let powers = powers_between(lower.as_ref(), upper.as_ref());
    let is_unbounded = lower.is_none() && upper.is_none();
    let plain = Digits::new(shape, lower, upper).spell(grammar, budget)?;
    if !has_exponent {
        return Ok(plain);
    }
    let (letter, digit) = (grammar.chars([('e', 'e'), ('E', 'E')]), grammar.chars([('0', '9')]));
    let digits = grammar.repeat(digit, 1, None);
    let parts = if is_unbounded {
        let sign = grammar.chars([('+', '+'), ('-', '-')]);
        vec![plain, letter, grammar.repeat(sign, 0, Some(1)), digits]
    } else {
        // With one digit before the point, the exponent alone keeps the number within bounds.
        let fraction = [grammar.literal("."), digits];
        let (first, fraction) = (grammar.chars([('1', '9')]), grammar.sequence(fraction));
        let exponent = exponents(powers, grammar, budget)?;
        vec![first, grammar.repeat(fraction, 0, Some(1)), letter, exponent]
    };
    let scientific = grammar.sequence(parts);
    Ok(grammar.choice([plain, scientific]))
}

/// The `k` for which every number from `10^k` up to `10^(k + 1)` is within the bounds, and is
/// neither zero nor infinite to a validator that reads it as a double.
fn powers_between(lower: Option<&Bound>, upper: Option<&Bound>) -> RangeInclusive<i64> {
    const DOUBLE: i64 = 307;
    let lower = lower.filter(|lower| !lower.value.is_zero());
    let first = lower.map_or(-DOUBLE, |lower| lower.value.whole_digits());
    let last = match upper {
        Some(upper) if upper.value.is_zero() => i64::MIN + 1,
        Some(upper) => upper.value.whole_digits() - 2,
        None => DOUBLE,
    };
    first.max(-DOUBLE)..=last.min(DOUBLE)
}

fn exponents(
    powers: RangeInclusive<i64>,
    grammar: &mut Grammar,
    budget: &Budget,
) -> Result<ExprId, Stop> {
    let (first, last) = powers.into_inner();
    let (plus, zero) = (grammar.literal("+"), grammar.literal("0"));
    let (plus, zero) = (grammar.repeat(plus, 0, Some(1)), grammar.repeat(zero, 0, Some(1)));
    let sides = [(plus, first.max(0), last), (grammar.literal("-"), (-last).max(1), -first)];
    let mut options = Vec::new();
    for (sign, least, most) in sides.into_iter().filter(|&(_, least, most)| least <= most) {
        let [least, most] = [least, most].map(|number| {
            Decimal::parse(&number.to_string()).map(|value| Bound { value, exclusive: false })
        });
        let least = least.filter(|least| !least.value.is_zero());
        let number = Digits::new(&NumberShape::integers(), least, most).spell(grammar, budget)?;
        options.push(grammar.sequence([sign, zero, number]));
    }
    Ok(grammar.choice(options))
}

struct Digits<'s> {
    /// Each with the direction of the numbers that it admits. None is negative.
    bounds: Vec<(Bound, Ordering)>,
    divisors: &'s [(Divisor, bool)],
    has_fraction: bool,
    /// How many digits before the point, and after it, are worth counting.
    counted: (i64, i64),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Position {
    /// After so many digits.
    Whole(i64),
    /// After a lone `0`.
    Zero,
    /// After the point and so many digits.
    Fraction(i64),
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct State {
    position: Position,
    /// How the digits so far compare with the leading digits of each bound.
    orders: [Ordering; 2],
    remainders: Vec<Remainder>,
}

/// The digits so far, modulo a divisor's significand.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Remainder {
    /// `all` is of all the digits. `rest` holds back the last `zeros`, as many as the divisor ends in.
    Open { all: u64, rest: u64, zeros: i64 },
    /// Only zeros may follow, or the number is no multiple.
    Settled { is_multiple: bool },
}

impl Remainder {
    fn push(self, digit: u8, by: Divisor) -> Self {
        let shift = |rest: u64, digit: u8| {
            ((u128::from(rest) * 10 + u128::from(digit)) % u128::from(by.significand)) as u64
        };
        match self {
            Self::Settled { is_multiple } => {
                Self::Settled { is_multiple: is_multiple && digit == 0 }
            }
            Self::Open { all, rest, zeros } => {
                let all = shift(all, digit);
                match digit {
                    0 if zeros < by.exponent => Self::Open { all, rest, zeros: zeros + 1 },
                    0 => Self::Open { all, rest: shift(rest, 0), zeros },
                    _ => Self::Open { all, rest: all, zeros: 0 },
                }
            }
        }
    }

    /// Whether the number is a multiple if it ends after `decimals` digits past the point.
    fn is_multiple(self, decimals: i64, by: Divisor) -> bool {
        let padding = (-by.exponent - decimals).clamp(0, 64);
        match (0..padding).fold(self, |remainder, _| remainder.push(0, by)) {
            Self::Open { rest, zeros, .. } => rest == 0 && zeros >= by.exponent,
            Self::Settled { is_multiple } => is_multiple,
        }
    }
}

impl<'s> Digits<'s> {
    fn new(shape: &'s NumberShape, lower: Option<Bound>, upper: Option<Bound>) -> Self {
        let bounds = [lower.map(|bound| (bound, Greater)), upper.map(|bound| (bound, Less))];
        let bounds = Vec::from_iter(bounds.into_iter().flatten());
        let values = || bounds.iter().map(|(bound, _)| &bound.value);
        let exponents = values()
            .map(Decimal::exponent)
            .chain(shape.divisors.iter().map(|pair| pair.0.exponent));
        let counted = (
            values().map(Decimal::whole_digits).fold(0, i64::max) + 1,
            1 - exponents.fold(0, i64::min),
        );
        Self {
            bounds,
            divisors: &shape.divisors,
            has_fraction: !shape.has_only_integers(),
            counted,
        }
    }

    fn spell(&self, grammar: &mut Grammar, budget: &Budget) -> Result<ExprId, Stop> {
        let mut machine = Machine::new(State {
            position: Position::Whole(0),
            orders: [Equal; 2],
            remainders: vec![Remainder::Open { all: 0, rest: 0, zeros: 0 }; self.divisors.len()],
        });
        while let Some(state) = machine.explore() {
            budget.spend(200 * (1 + self.divisors.len()))?;
            if machine.len() > MOST_STATES {
                return Err(Problem::LargeNumbers.into());
            }
            if !matches!(state.position, Position::Whole(0) | Position::Fraction(0))
                && self.accepts(&state)
            {
                machine.accept();
            }
            for digit in (0..10).filter(|_| state.position != Position::Zero) {
                machine.edge(char::from(b'0' + digit), self.after_digit(&state, digit));
            }
            if self.has_fraction && matches!(state.position, Position::Zero | Position::Whole(1..))
            {
                machine.edge('.', self.after_point(&state));
            }
        }
        let edges = machine.edges.iter().map(|&(from, label, to)| (from, label, label, to));
        let language = Language::from_transitions(&machine.accepting, edges, budget)?;
        Ok(language.to_expr(grammar, |grammar, ranges| grammar.chars(ranges.iter().copied())))
    }

    fn after_digit(&self, state: &State, digit: u8) -> State {
        let mut next = state.clone();
        next.position = match state.position {
            Position::Whole(0) if digit == 0 => return State { position: Position::Zero, ..next },
            Position::Fraction(count) => Position::Fraction((count + 1).min(self.counted.1)),
            Position::Whole(count) => Position::Whole((count + 1).min(self.counted.0)),
            Position::Zero => Position::Zero,
        };
        for (order, (bound, _)) in next.orders.iter_mut().zip(&self.bounds) {
            let power = match state.position {
                Position::Fraction(count) => -count - 1,
                Position::Whole(count) if count < bound.value.whole_digits() => {
                    bound.value.whole_digits() - count - 1
                }
                _ => {
                    *order = Greater;
                    continue;
                }
            };
            *order = order.then(digit.cmp(&bound.value.digit(power)));
        }
        for (remainder, &(by, _)) in next.remainders.iter_mut().zip(self.divisors) {
            if let Position::Fraction(count) = state.position
                && count >= -by.exponent
            {
                *remainder = Remainder::Settled { is_multiple: remainder.is_multiple(count, by) };
            }
            *remainder = remainder.push(digit, by);
        }
        next
    }

    /// With the whole part complete, its length settles the comparison with a longer bound.
    fn after_point(&self, state: &State) -> State {
        let mut next = State { position: Position::Fraction(0), ..state.clone() };
        let length = if let Position::Whole(count) = state.position { count } else { 0 };
        for (order, (bound, _)) in next.orders.iter_mut().zip(&self.bounds) {
            if length < bound.value.whole_digits() {
                *order = Less;
            }
        }
        if state.position == Position::Zero {
            let zero = |&(by, _): &(Divisor, bool)| Remainder::Open {
                all: 0,
                rest: 0,
                zeros: by.exponent.max(0),
            };
            next.remainders = self.divisors.iter().map(zero).collect();
        }
        next
    }

    fn accepts(&self, state: &State) -> bool {
        let (state, decimals) = match state.position {
            Position::Fraction(count) => (state, count),
            _ => (&self.after_point(state), 0),
        };
        let inside = |(&order, (bound, inward)): (&Ordering, &(Bound, Ordering))| {
            let rest = if bound.value.exponent() < -decimals { Less } else { Equal };
            bound.admits(order.then(rest), *inward)
        };
        let divides = |(remainder, &(by, wanted)): (&Remainder, &(Divisor, bool))| {
            remainder.is_multiple(decimals, by) == wanted
        };
        state.orders.iter().zip(&self.bounds).all(inside)
            && state.remainders.iter().zip(self.divisors).all(divides)
    }
}
