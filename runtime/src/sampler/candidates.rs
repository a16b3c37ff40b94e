//! The filters and the draw, on a packed list of the tokens that are still in the running.
//!
//! Every filter keeps the tokens whose *key*, a distance between logits, is at most some
//! threshold. The threshold is found by bisection on a shrinking copy, so nothing is sorted.
//!
//! Everything is inlined, and no closure holds vector code, so that all of it is compiled with the
//! caller's target features.

use super::lanes::{LANES, Lanes};
use super::logits::{BF16_MINUS_INFINITY, F16_MINUS_INFINITY};
use super::{Logits, SampleError, SamplingParams};

/// A token more than this many halvings less likely than the likeliest is never drawn.
const MAX_DEPTH: f32 = 40.0;
/// How many terms are summed in single precision before they join a double.
const RUN: usize = 128;

/// Four columns. A column's last vector is padded with values that no comparison selects.
pub(super) struct Candidates<'a> {
    /// In order of id. Floats hold ids exactly, and move through the same lanes as the rest.
    tokens: &'a mut [f32],
    logits: &'a mut [f32],
    keys: &'a mut [f32],
    weights: &'a mut [f32],
    len: usize,
    peak: f32,
    scale: f32,
}

/// What a candidate adds towards a filter's target.
#[derive(Clone, Copy, PartialEq)]
enum Measure {
    Count,
    /// Its probability over that of the peak.
    Odds,
}

/// The least and the greatest key among some candidates.
#[derive(Clone, Copy)]
struct Range<L> {
    least: L,
    greatest: L,
}

impl<'a> Candidates<'a> {
    const fn column_len(width: usize) -> usize {
        width.next_multiple_of(32) + LANES
    }

    pub(super) const fn buffer_len(width: usize) -> usize {
        4 * Self::column_len(width) + LANES
    }

    pub(super) fn new(buffer: &'a mut [u32], width: usize) -> Self {
        let misalignment = buffer.as_ptr().addr().wrapping_neg() / 4 % LANES;
        let columns: &mut [f32] = bytemuck::cast_slice_mut(&mut buffer[misalignment..]);
        let (tokens, rest) = columns.split_at_mut(Self::column_len(width));
        let (logits, rest) = rest.split_at_mut(tokens.len());
        let (keys, weights) = rest.split_at_mut(tokens.len());
        Self { tokens, logits, keys, weights, len: 0, peak: 0.0, scale: 0.0 }
    }

    #[inline(always)]
    pub(super) fn draw<L: Lanes>(
        mut self,
        row: Logits<'_>,
        bitmask: &[u32],
        params: &SamplingParams,
        uniform: f64,
    ) -> Result<u32, SampleError> {
        match row {
            Logits::F32(values) => self.gather(values, bitmask, f32::NEG_INFINITY, L::load),
            Logits::F16(bits) => self.gather(bits, bitmask, F16_MINUS_INFINITY, L::load_f16),
            Logits::Bf16(bits) => self.gather(bits, bitmask, BF16_MINUS_INFINITY, L::load_high),
        }
        self.peak = self.find_peak::<L>()?;
        if params.is_greedy() {
            return Ok(self.first_at_peak::<L>());
        }
        self.scale = params.scale();
        if params.top_k != 0 && (params.top_k as usize) < self.len {
            let (_, range) = self.weigh::<L>(0.0, Measure::Count);
            let limit = self.bisect(range, f64::from(params.top_k));
            self.retain_near::<L>(0.0, limit);
        }
        if params.top_p < 1.0 {
            self.retain_share::<L>(0.0, params.top_p);
        }
        if params.min_p > 0.0 {
            self.retain_likely::<L>(params.min_p);
        }
        if params.typical_p < 1.0 {
            // Surprisal minus entropy is the token's gap below the peak minus the mean gap.
            let mean = self.mean_gap::<L>();
            self.retain_share::<L>(mean, params.typical_p);
        }
        Ok(self.pick::<L>(uniform))
    }

    /// Lists the allowed tokens whose logits are not minus infinity.
    #[inline(always)]
    fn gather<T: Copy, L: Lanes>(
        &mut self,
        row: &[T],
        bitmask: &[u32],
        minus_infinity: T,
        load: impl Fn(&[T; LANES]) -> L,
    ) {
        let (chunks, rest) = row.as_chunks::<32>();
        let mut last = [minus_infinity; 32];
        last[..rest.len()].copy_from_slice(rest);
        let offsets = L::load(&[0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]);
        let mut len = 0;
        for (index, &word) in bitmask.iter().enumerate() {
            if word == 0 {
                continue;
            }
            let mut tokens = offsets.add(L::splat((index as i32 * 32) as f32));
            let vectors = chunks.get(index).unwrap_or(&last).as_chunks().0;
            for (vector, allowed) in vectors.iter().zip(word.to_le_bytes()) {
                let logits = load(vector);
                let bits = allowed & !logits.at_most(L::splat(f32::NEG_INFINITY)).bits();
                store(self.tokens, len, tokens.compress(bits));
                store(self.logits, len, logits.compress(bits));
                len += bits.count_ones() as usize;
                tokens = tokens.add(L::splat(LANES as f32));
            }
        }
        self.truncate::<L>(len);
    }

    #[inline(always)]
    fn truncate<L: Lanes>(&mut self, len: usize) {
        self.len = len;
        store(self.logits, len, L::splat(f32::NEG_INFINITY));
    }

    #[inline(always)]
    fn find_peak<L: Lanes>(&self) -> Result<f32, SampleError> {
        let (mut peaks, mut finite) = (L::splat(f32::NEG_INFINITY), L::splat_bits(u32::MAX));
        for vector in vectors(self.logits, self.len) {
            let logits = L::load(vector);
            peaks = logits.max(peaks);
            finite = finite.and(logits.at_most(L::splat(f32::MAX)));
        }
        match (self.len, finite.bits()) {
            (0, _) => Err(SampleError::NothingAllowed),
            (_, u8::MAX) => Ok(peaks.to_array().into_iter().fold(f32::MIN, f32::max)),
            _ => Err(SampleError::NotFinite),
        }
    }

    #[inline(always)]
    fn first_at_peak<L: Lanes>(&self) -> u32 {
        let mut at = 0;
        loop {
            let bits = L::splat(self.peak).at_most(load(self.logits, at)).bits();
            if bits != 0 {
                return self.tokens[at + bits.trailing_zeros() as usize] as u32;
            }
            at += LANES;
        }
    }

    /// The odds of logits `gaps` below the peak, and the condition that they can be drawn.
    #[inline(always)]
    fn odds<L: Lanes>(&self, gaps: L) -> (L, L) {
        let depths = gaps.mul(L::splat(self.scale));
        let live = depths.at_most(L::splat(MAX_DEPTH));
        (depths.and(live).halvings().and(live), live)
    }

    /// Fills in keys, as distances from the gap `center`, and weights. Gives the weights' sum.
    #[inline(always)]
    fn weigh<L: Lanes>(&mut self, center: f32, measure: Measure) -> (f64, Range<L>) {
        let (mut total, mut range) = (0.0, Range::empty());
        for start in (0..self.len).step_by(RUN) {
            let mut run = L::splat(0.0);
            for at in (start..self.len.min(start + RUN)).step_by(LANES) {
                let gaps = L::splat(self.peak).sub(load(self.logits, at));
                let (odds, live) = self.odds(gaps);
                let weights = if measure == Measure::Odds { odds } else { live.and(L::splat(1.0)) };
                let keys = nan_unless(live, gaps.sub(L::splat(center)).abs());
                store(self.keys, at, keys);
                store(self.weights, at, weights);
                range.include(keys);
                run = run.add(weights);
            }
            total += sum(run);
        }
        (total, range)
    }

    /// The least key at or below which the weights reach `needed`, or the greatest if none does.
    /// Each round halves the range of keys and drops those outside it, which spoils both columns.
    #[inline(always)]
    fn bisect<L: Lanes>(&mut self, mut range: Range<L>, mut needed: f64) -> f32 {
        let mut len = self.len;
        loop {
            let (least, greatest) = range.bounds();
            if least >= greatest {
                return least;
            }
            let pivot = (least + (greatest - least) / 2.0).min(greatest.next_down());
            let below = self.weight_up_to::<L>(pivot, len);
            let (low, high) = if below >= needed { (-1.0, pivot) } else { (pivot, greatest) };
            if below < needed {
                needed -= below;
            }
            let mut kept = 0;
            range = Range::empty();
            for at in (0..len).step_by(LANES) {
                let (keys, weights): (L, L) = (load(self.keys, at), load(self.weights, at));
                let inside = keys.above(L::splat(low)).and(keys.at_most(L::splat(high)));
                let bits = inside.bits();
                range.include(nan_unless(inside, keys));
                store(self.keys, kept, keys.compress(bits));
                store(self.weights, kept, weights.compress(bits));
                kept += bits.count_ones() as usize;
            }
            store(self.keys, kept, L::splat(f32::NAN));
            len = kept;
        }
    }

    #[inline(always)]
    fn weight_up_to<L: Lanes>(&self, limit: f32, len: usize) -> f64 {
        let keys = vectors(self.keys, len).chunks(RUN / LANES);
        let mut total = 0.0;
        for (keys, weights) in keys.zip(vectors(self.weights, len).chunks(RUN / LANES)) {
            let mut run = L::splat(0.0);
            for (keys, weights) in keys.iter().zip(weights) {
                run = run.add(L::load(weights).and(L::load(keys).at_most(L::splat(limit))));
            }
            total += sum(run);
        }
        total
    }

    /// Keeps the fewest candidates, nearest to `center` first, that hold `share` of the weight.
    #[inline(always)]
    fn retain_share<L: Lanes>(&mut self, center: f32, share: f32) {
        let (total, range) = self.weigh::<L>(center, Measure::Odds);
        let limit = self.bisect(range, f64::from(share) * total);
        self.retain_near::<L>(center, limit);
    }

    #[inline(always)]
    fn retain_near<L: Lanes>(&mut self, center: f32, limit: f32) {
        let mut kept = 0;
        for at in (0..self.len).step_by(LANES) {
            let gaps = L::splat(self.peak).sub(load(self.logits, at));
            kept += self.keep(at, kept, gaps.sub(L::splat(center)).abs().at_most(L::splat(limit)));
        }
        self.truncate::<L>(kept);
    }

    #[inline(always)]
    fn retain_likely<L: Lanes>(&mut self, min_odds: f32) {
        let mut kept = 0;
        for at in (0..self.len).step_by(LANES) {
            let (odds, _) = self.odds(L::splat(self.peak).sub(load(self.logits, at)));
            kept += self.keep(at, kept, L::splat(min_odds).at_most(odds));
        }
        self.truncate::<L>(kept);
    }

    /// Moves the candidates at `from` that meet `condition` down to `to`, and counts them.
    #[inline(always)]
    fn keep<L: Lanes>(&mut self, from: usize, to: usize, condition: L) -> usize {
        let bits = condition.bits();
        let (tokens, logits): (L, L) = (load(self.tokens, from), load(self.logits, from));
        store(self.tokens, to, tokens.compress(bits));
        store(self.logits, to, logits.compress(bits));
        bits.count_ones() as usize
    }

    #[inline(always)]
    fn mean_gap<L: Lanes>(&self) -> f32 {
        let (mut weight, mut depth) = (0.0, 0.0);
        for run in vectors(self.logits, self.len).chunks(RUN / LANES) {
            let (mut weights, mut depths) = (L::splat(0.0), L::splat(0.0));
            for logits in run {
                let gaps = L::splat(self.peak).sub(L::load(logits));
                let (odds, live) = self.odds(gaps);
                weights = weights.add(odds);
                depths = depths.add(gaps.mul(L::splat(self.scale)).and(live).mul(odds));
            }
            weight += sum(weights);
            depth += sum(depths);
        }
        (depth / weight) as f32 / self.scale
    }

    /// The first candidate at which the running weight passes `uniform` of the whole.
    #[inline(always)]
    fn pick<L: Lanes>(&mut self, uniform: f64) -> u32 {
        let (total, _) = self.weigh::<L>(0.0, Measure::Odds);
        let (mut rest, mut start) = (uniform * total, 0);
        for run in vectors(self.weights, self.len).chunks(RUN / LANES) {
            let mut weights = L::splat(0.0);
            for vector in run {
                weights = weights.add(L::load(vector));
            }
            if sum(weights) > rest {
                break;
            }
            rest -= sum(weights);
            start += RUN;
        }
        let weights = &self.weights[..self.len];
        let passes = |&at: &usize| {
            rest -= f64::from(weights[at]);
            rest < 0.0
        };
        // Rounding can leave the target just out of reach. Every filter keeps some weight.
        let last = || weights.iter().rposition(|&weight| weight > 0.0);
        self.tokens[(start..self.len).find(passes).or_else(last).unwrap_or(0)] as u32
    }
}

impl<L: Lanes> Range<L> {
    #[inline(always)]
    fn empty() -> Self {
        Self { least: L::splat(f32::INFINITY), greatest: L::splat(0.0) }
    }

    /// Ignores NaN.
    #[inline(always)]
    fn include(&mut self, keys: L) {
        *self = Self { least: keys.min(self.least), greatest: keys.max(self.greatest) };
    }

    #[inline(always)]
    fn bounds(self) -> (f32, f32) {
        let least = self.least.to_array().into_iter().fold(f32::INFINITY, f32::min);
        (least, self.greatest.to_array().into_iter().fold(0.0, f32::max))
    }
}

#[inline(always)]
fn vectors(column: &[f32], len: usize) -> &[[f32; LANES]] {
    &column.as_chunks().0[..len.div_ceil(LANES)]
}

#[inline(always)]
fn load<L: Lanes>(column: &[f32], at: usize) -> L {
    L::load(&column[at..at + LANES].as_chunks().0[0])
}

#[inline(always)]
fn store<L: Lanes>(column: &mut [f32], at: usize, lanes: L) {
    column[at..at + LANES].copy_from_slice(&lanes.to_array());
}

#[inline(always)]
fn nan_unless<L: Lanes>(condition: L, values: L) -> L {
    // A true lane is NaN, which is at most nothing; so this is the opposite condition.
    values.or(condition.at_most(L::splat(0.0)))
}

#[inline(always)]
fn sum<L: Lanes>(lanes: L) -> f64 {
    let [a, b, c, d, e, f, g, h] = lanes.to_array();
    f64::from(((a + e) + (c + g)) + ((b + f) + (d + h)))
}
