//! The AVX2 paths.

use core::arch::x86_64::*;

use bytemuck::{Pod, cast};

use super::candidates::Candidates;
use super::lanes::{LANES, Lanes};
use super::logits::{BF16_MINUS_INFINITY, F16_MINUS_INFINITY, refuse};
use super::{Logits, LogitsMut, SampleError, SamplingParams};

cpufeatures::new!(features, "avx2", "popcnt");

/// Proof that the processor has AVX2 and POPCNT.
#[derive(Clone, Copy)]
pub(super) struct Avx2(());

impl Avx2 {
    pub(super) fn detect() -> Option<Self> {
        features::get().then_some(Self(()))
    }

    pub(super) fn apply_bitmask(self, logits: LogitsMut<'_>, bitmask: &[u32]) {
        // SAFETY: `self` proves that the features are there.
        unsafe {
            match logits {
                LogitsMut::F32(values) => blend(values, bitmask, f32::NEG_INFINITY),
                LogitsMut::F16(bits) => blend(bits, bitmask, F16_MINUS_INFINITY),
                LogitsMut::Bf16(bits) => blend(bits, bitmask, BF16_MINUS_INFINITY),
            }
        }
    }

    pub(super) fn draw(
        self,
        candidates: Candidates<'_>,
        row: Logits<'_>,
        bitmask: &[u32],
        params: &SamplingParams,
        uniform: f64,
    ) -> Result<u32, SampleError> {
        // SAFETY: `self` proves that the features are there.
        unsafe { draw(candidates, row, bitmask, params, uniform) }
    }
}

#[target_feature(enable = "avx2,popcnt")]
fn draw(
    candidates: Candidates<'_>,
    row: Logits<'_>,
    bitmask: &[u32],
    params: &SamplingParams,
    uniform: f64,
) -> Result<u32, SampleError> {
    candidates.draw::<Vector>(row, bitmask, params, uniform)
}

/// [`refuse`] for elements of two or four bytes. Words that allow everything touch no logit.
#[target_feature(enable = "avx2,popcnt")]
fn blend<T: Pod>(values: &mut [T], bitmask: &[u32], fill: T) {
    let words = bitmask.len().min(values.len() / 32);
    let (whole, rest) = values.split_at_mut(words * 32);
    let fills: __m256i = bytemuck::pod_read_unaligned(&bytemuck::bytes_of(&[fill; 16])[..32]);
    let lanes = 32 / size_of::<T>();
    let lane_bits: __m256i = match lanes {
        8 => cast(core::array::from_fn::<u32, 8, _>(|lane| 1 << lane)),
        _ => cast(core::array::from_fn::<u16, 16, _>(|lane| 1 << lane)),
    };
    for (chunk, &word) in whole.as_chunks_mut::<32>().0.iter_mut().zip(bitmask) {
        if word == u32::MAX {
            continue;
        }
        let vectors = bytemuck::cast_slice_mut::<T, u8>(chunk).as_chunks_mut::<32>().0;
        if word == 0 {
            vectors.fill(cast(fills));
            continue;
        }
        for (index, vector) in vectors.iter_mut().enumerate() {
            let bits = word >> (index * lanes);
            let allowed = if lanes == 8 {
                let spread = _mm256_and_si256(_mm256_set1_epi32(bits as i32), lane_bits);
                _mm256_cmpeq_epi32(spread, lane_bits)
            } else {
                let spread = _mm256_and_si256(_mm256_set1_epi16(bits as i16), lane_bits);
                _mm256_cmpeq_epi16(spread, lane_bits)
            };
            *vector = cast(_mm256_blendv_epi8(fills, cast(*vector), allowed));
        }
    }
    refuse(rest, &bitmask[words..], fill);
}

/// For each set of lanes, its members in order.
static MEMBERS: [[u32; LANES]; 256] = {
    let mut table = [[0; LANES]; 256];
    let mut bits = 0;
    while bits < 256 {
        let (mut rest, mut len) = (bits as u32, 0);
        while rest != 0 {
            table[bits][len] = rest.trailing_zeros();
            rest &= rest - 1;
            len += 1;
        }
        bits += 1;
    }
    table
};

#[derive(Clone, Copy)]
struct Vector(__m256);

/// Defines methods whose bodies are intrinsics.
macro_rules! intrinsics {
    ($(fn $name:ident($($parameter:tt)*) -> $result:ty { $body:expr })*) => {$(
        #[inline(always)]
        fn $name($($parameter)*) -> $result {
            // SAFETY: `Vector` is private, and only `draw`, which has AVX2, uses it.
            unsafe { $body }
        }
    )*};
}

impl Lanes for Vector {
    #[inline(always)]
    fn load(values: &[f32; LANES]) -> Self {
        Self(cast(*values))
    }

    #[inline(always)]
    fn to_array(self) -> [f32; LANES] {
        cast(self.0)
    }

    intrinsics! {
        fn splat(value: f32) -> Self { Self(_mm256_set1_ps(value)) }
        fn load_high(halves: &[u16; LANES]) -> Self {
            Self(cast(_mm256_slli_epi32::<16>(_mm256_cvtepu16_epi32(cast(*halves)))))
        }
        fn add(self, other: Self) -> Self { Self(_mm256_add_ps(self.0, other.0)) }
        fn sub(self, other: Self) -> Self { Self(_mm256_sub_ps(self.0, other.0)) }
        fn mul(self, other: Self) -> Self { Self(_mm256_mul_ps(self.0, other.0)) }
        fn min(self, other: Self) -> Self { Self(_mm256_min_ps(self.0, other.0)) }
        fn max(self, other: Self) -> Self { Self(_mm256_max_ps(self.0, other.0)) }
        fn and(self, other: Self) -> Self { Self(_mm256_and_ps(self.0, other.0)) }
        fn or(self, other: Self) -> Self { Self(_mm256_or_ps(self.0, other.0)) }
        fn at_most(self, other: Self) -> Self { Self(_mm256_cmp_ps::<_CMP_LE_OQ>(self.0, other.0)) }
        fn above(self, other: Self) -> Self { Self(_mm256_cmp_ps::<_CMP_GT_OQ>(self.0, other.0)) }
        fn shift_into_exponent(self) -> Self { Self(cast(_mm256_slli_epi32::<23>(cast(self.0)))) }
        fn shift_exponent_down(self) -> Self { Self(cast(_mm256_srli_epi32::<3>(cast(self.0)))) }
        fn bits(self) -> u8 { _mm256_movemask_ps(self.0) as u8 }
        fn compress(self, bits: u8) -> Self {
            Self(_mm256_permutevar8x32_ps(self.0, cast(MEMBERS[usize::from(bits)])))
        }
    }
}
