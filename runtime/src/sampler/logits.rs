//! Logits in host memory, and the portable way to mask them.

use super::{SampleError, check_len};

pub(super) const F16_MINUS_INFINITY: u16 = 0xfc00;
pub(super) const BF16_MINUS_INFINITY: u16 = 0xff80;

/// Logits to read. The 16-bit types are given as their bits.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Logits<'a> {
    /// IEEE single precision.
    F32(&'a [f32]),
    /// IEEE half precision.
    F16(&'a [u16]),
    /// bfloat16.
    Bf16(&'a [u16]),
}

/// One row of logits to mask. The 16-bit types are given as their bits.
#[derive(Debug)]
#[non_exhaustive]
pub enum LogitsMut<'a> {
    /// IEEE single precision.
    F32(&'a mut [f32]),
    /// IEEE half precision.
    F16(&'a mut [u16]),
    /// bfloat16.
    Bf16(&'a mut [u16]),
}

impl<'a, T: AsRef<[f32]> + ?Sized> From<&'a T> for Logits<'a> {
    fn from(values: &'a T) -> Self {
        Self::F32(values.as_ref())
    }
}

impl<'a, T: AsMut<[f32]> + ?Sized> From<&'a mut T> for LogitsMut<'a> {
    fn from(values: &'a mut T) -> Self {
        Self::F32(values.as_mut())
    }
}

impl Logits<'_> {
    pub(super) fn last_row(self, width: usize) -> Result<Self, SampleError> {
        fn last<T>(values: &[T], width: usize) -> Result<&[T], SampleError> {
            let len = values.len();
            check_len("logits", len, width)?;
            if !len.is_multiple_of(width) {
                return Err(SampleError::PartialRow { len, width });
            }
            Ok(&values[len - width..])
        }
        match self {
            Self::F32(values) => last(values, width).map(Self::F32),
            Self::F16(bits) => last(bits, width).map(Self::F16),
            Self::Bf16(bits) => last(bits, width).map(Self::Bf16),
        }
    }
}

impl LogitsMut<'_> {
    pub(super) fn len(&self) -> usize {
        match self {
            Self::F32(values) => values.len(),
            Self::F16(bits) | Self::Bf16(bits) => bits.len(),
        }
    }

    pub(super) fn refuse_portably(self, bitmask: &[u32]) {
        match self {
            Self::F32(values) => refuse(values, bitmask, f32::NEG_INFINITY),
            Self::F16(bits) => refuse(bits, bitmask, F16_MINUS_INFINITY),
            Self::Bf16(bits) => refuse(bits, bitmask, BF16_MINUS_INFINITY),
        }
    }
}

/// Writes `fill` wherever `bitmask` has no bit, and past its end.
pub(super) fn refuse<T: Copy>(values: &mut [T], bitmask: &[u32], fill: T) {
    for (index, chunk) in values.chunks_mut(32).enumerate() {
        let mut refused = !bitmask.get(index).unwrap_or(&0);
        if refused == u32::MAX {
            chunk.fill(fill);
            continue;
        }
        refused &= u32::MAX >> (32 - chunk.len());
        while refused != 0 {
            chunk[refused.trailing_zeros() as usize] = fill;
            refused &= refused - 1;
        }
    }
}
