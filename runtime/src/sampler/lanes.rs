//! Eight floats at a time. The sampler is written once against [`Lanes`], whose operations are
//! all exactly specified, so every implementation draws the very same tokens.

use core::array::from_fn;

pub(super) const LANES: usize = 8;

/// A *condition* is a value whose lanes are all ones or all zeros.
pub(super) trait Lanes: Copy {
    fn splat(value: f32) -> Self;
    fn load(values: &[f32; LANES]) -> Self;
    /// Each value in the high half of its lane, which is how bfloat16 widens.
    fn load_high(halves: &[u16; LANES]) -> Self;
    fn to_array(self) -> [f32; LANES];
    fn add(self, other: Self) -> Self;
    fn sub(self, other: Self) -> Self;
    fn mul(self, other: Self) -> Self;
    /// `other` where either is NaN.
    fn min(self, other: Self) -> Self;
    /// `other` where either is NaN.
    fn max(self, other: Self) -> Self;
    fn and(self, other: Self) -> Self;
    fn or(self, other: Self) -> Self;
    /// A condition; false where either is NaN.
    fn at_most(self, other: Self) -> Self;
    /// A condition; false where either is NaN.
    fn above(self, other: Self) -> Self;
    /// Shifts each lane's bits left by 23, into the exponent.
    fn shift_into_exponent(self) -> Self;
    /// Shifts each lane's bits right by 3, from half precision's exponent to single's.
    fn shift_exponent_down(self) -> Self;
    /// A condition's lanes as bits.
    fn bits(self) -> u8;
    /// Moves the lanes that `bits` names to the front. The other lanes are unspecified.
    fn compress(self, bits: u8) -> Self;

    #[inline(always)]
    fn splat_bits(bits: u32) -> Self {
        Self::splat(f32::from_bits(bits))
    }

    #[inline(always)]
    fn abs(self) -> Self {
        self.and(Self::splat_bits(0x7fff_ffff))
    }

    #[inline(always)]
    fn load_f16(halves: &[u16; LANES]) -> Self {
        let high = Self::load_high(halves);
        // Multiplying by 2^112 moves the exponent's bias from 15 to 127, subnormals included.
        let magnitude = high.abs().shift_exponent_down().mul(Self::splat_bits(239 << 23));
        let not_finite = magnitude.above(Self::splat(65504.0)).and(Self::splat(f32::INFINITY));
        magnitude.or(not_finite).or(high.and(Self::splat(-0.0)))
    }

    /// `2^-self` for `self` from 0 to 126, within a few units in the last place; exactly 1 at 0.
    #[inline(always)]
    fn halvings(self) -> Self {
        // The subtraction rounds to a whole number and leaves the power's exponent in the low bits.
        let magic = Self::splat((3 << 22) as f32 + 127.0);
        let rounded = magic.sub(self);
        let fraction = magic.sub(rounded).sub(self);
        // Taylor's series of 2^x, for x from -1/2 to 1/2.
        let mut series = Self::splat(1.540_353e-4);
        for term in [1.333_355_8e-3, 9.618_129e-3, 5.550_411e-2, 0.240_226_5, LN_2, 1.0] {
            series = series.mul(fraction).add(Self::splat(term));
        }
        series.mul(rounded.shift_into_exponent())
    }
}

const LN_2: f32 = core::f32::consts::LN_2;

#[derive(Clone, Copy)]
pub(super) struct Portable([f32; LANES]);

impl Portable {
    #[inline(always)]
    fn zip(self, other: Self, operation: impl Fn(f32, f32) -> f32) -> Self {
        Self(from_fn(|lane| operation(self.0[lane], other.0[lane])))
    }

    #[inline(always)]
    fn zip_bits(self, other: Self, operation: impl Fn(u32, u32) -> u32) -> Self {
        self.zip(other, |a, b| f32::from_bits(operation(a.to_bits(), b.to_bits())))
    }

    #[inline(always)]
    fn compare(self, other: Self, holds: impl Fn(f32, f32) -> bool) -> Self {
        self.zip(other, |a, b| f32::from_bits(if holds(a, b) { u32::MAX } else { 0 }))
    }
}

impl Lanes for Portable {
    fn splat(value: f32) -> Self {
        Self([value; LANES])
    }
    fn load(values: &[f32; LANES]) -> Self {
        Self(*values)
    }
    fn load_high(halves: &[u16; LANES]) -> Self {
        Self(halves.map(|half| f32::from_bits(u32::from(half) << 16)))
    }
    fn to_array(self) -> [f32; LANES] {
        self.0
    }
    fn add(self, other: Self) -> Self {
        self.zip(other, |a, b| a + b)
    }
    fn sub(self, other: Self) -> Self {
        self.zip(other, |a, b| a - b)
    }
    fn mul(self, other: Self) -> Self {
        self.zip(other, |a, b| a * b)
    }
    fn min(self, other: Self) -> Self {
        self.zip(other, |a, b| if a < b { a } else { b })
    }
    fn max(self, other: Self) -> Self {
        self.zip(other, |a, b| if a > b { a } else { b })
    }
    fn and(self, other: Self) -> Self {
        self.zip_bits(other, |a, b| a & b)
    }
    fn or(self, other: Self) -> Self {
        self.zip_bits(other, |a, b| a | b)
    }
    fn at_most(self, other: Self) -> Self {
        self.compare(other, |a, b| a <= b)
    }
    fn above(self, other: Self) -> Self {
        self.compare(other, |a, b| a > b)
    }
    fn shift_into_exponent(self) -> Self {
        Self(self.0.map(|value| f32::from_bits(value.to_bits() << 23)))
    }
    fn shift_exponent_down(self) -> Self {
        Self(self.0.map(|value| f32::from_bits(value.to_bits() >> 3)))
    }
    fn bits(self) -> u8 {
        (0..LANES).fold(0, |bits, lane| bits | u8::from(self.0[lane].is_sign_negative()) << lane)
    }
    fn compress(self, bits: u8) -> Self {
        let (mut front, mut len) = ([0.0; LANES], 0);
        for (lane, value) in self.0.into_iter().enumerate() {
            front[len] = value;
            len += usize::from(bits >> lane & 1);
        }
        Self(front)
    }
}
