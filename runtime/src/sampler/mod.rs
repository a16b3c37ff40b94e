//! Masks logits and draws constrained tokens on the CPU, without allocating.
//!
//! The mask comes first, then temperature, top-k, top-p, min-p and typical-p, then the draw. The
//! `cuda` module gives the same parameters and uniforms the same meaning.

#[cfg(target_arch = "x86_64")]
mod avx2;
mod candidates;
mod error;
mod generation;
mod lanes;
mod logits;
mod params;
mod random;
#[cfg(test)]
mod tests;

pub use error::SampleError;
pub use generation::{Finish, Generation};
pub use logits::{Logits, LogitsMut};
pub use params::SamplingParams;
pub use random::Random;

use crate::Mask;
use candidates::Candidates;

/// The most logits that a row may have.
pub const MAX_WIDTH: usize = 1 << 21;

/// The tokens that may be drawn.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Allowed<'a> {
    /// Every token.
    All,
    /// What a matcher allows.
    Mask(Mask<'a>),
    /// A standard token bitmask: lowest bit first, 1 = allowed. Tokens past its end are refused.
    Bitmask(&'a [u32]),
}

impl<'a> From<Mask<'a>> for Allowed<'a> {
    fn from(mask: Mask<'a>) -> Self {
        Self::Mask(mask)
    }
}

/// Sets the logits of refused tokens to minus infinity, and leaves the others' bits as they are.
///
/// `bitmask` is what [`Mask::fill_bitmask`] writes. Logits past its end are padding, and refused.
/// A row so short that a whole word of the bitmask has no logit is an error.
pub fn apply_bitmask<'a>(
    logits: impl Into<LogitsMut<'a>>,
    bitmask: &[u32],
) -> Result<(), SampleError> {
    let logits = logits.into();
    check_bitmask(logits.len(), bitmask.len())?;
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = avx2::Avx2::detect() {
        avx2.apply_bitmask(logits, bitmask);
        return Ok(());
    }
    logits.refuse_portably(bitmask);
    Ok(())
}

/// Draws tokens from rows of `width` logits. `B` is its scratch: a slice, an array or a `Vec`.
#[derive(Clone, Debug)]
pub struct Sampler<B> {
    buffer: B,
    width: usize,
    random: Random,
    pending: Option<Result<u32, SampleError>>,
}

/// How many words of scratch a [`Sampler`] needs for rows of `width` logits.
pub const fn buffer_len(width: usize) -> usize {
    // A width that `Sampler::new` refuses needs none.
    if width > MAX_WIDTH { 0 } else { width.div_ceil(32) + Candidates::buffer_len(width) }
}

impl<B: AsMut<[u32]>> Sampler<B> {
    /// Makes a sampler that works in `buffer`, which holds at least [`buffer_len`] words.
    pub fn new(width: usize, mut buffer: B, seed: u64) -> Result<Self, SampleError> {
        check_width(width)?;
        check_len("scratch words", buffer.as_mut().len(), buffer_len(width))?;
        Ok(Self { buffer, width, random: Random::new(seed), pending: None })
    }

    /// Starts the random sequence again, as if the sampler had been made with `seed`.
    pub fn reseed(&mut self, seed: u64) {
        self.random = Random::new(seed);
    }

    /// Draws a token from the last row of `logits`, which are not changed.
    ///
    /// Every call whose arguments are in order takes one uniform, even if it is greedy or the
    /// logits turn out to have no token to give.
    pub fn sample<'a>(
        &mut self,
        logits: impl Into<Logits<'a>>,
        allowed: impl Into<Allowed<'a>>,
        params: &SamplingParams,
    ) -> Result<u32, SampleError> {
        let allowed = allowed.into();
        let row = self.checked_row(logits.into(), allowed, params)?;
        let uniform = self.random.uniform();
        self.draw_row(row, allowed, params, uniform)
    }

    /// Like [`sample`](Self::sample), but with the caller's uniform from `[0, 1)`, so that one
    /// sampler can serve many requests that each have a [`Random`] of their own.
    pub fn draw<'a>(
        &mut self,
        logits: impl Into<Logits<'a>>,
        allowed: impl Into<Allowed<'a>>,
        params: &SamplingParams,
        uniform: f64,
    ) -> Result<u32, SampleError> {
        let allowed = allowed.into();
        let row = self.checked_row(logits.into(), allowed, params)?;
        check_uniform(uniform)?;
        self.draw_row(row, allowed, params, uniform)
    }

    /// The CPU's counterpart of the GPU's pipelined call, with other arguments. It draws at once
    /// and writes `token`, which is left as it was if the logits have no token to give.
    pub fn enqueue_sample<'a>(
        &mut self,
        logits: impl Into<Logits<'a>>,
        allowed: impl Into<Allowed<'a>>,
        params: &SamplingParams,
        token: &mut i32,
    ) -> Result<(), SampleError> {
        if self.pending.is_some() {
            return Err(SampleError::AlreadyEnqueued);
        }
        let result = self.sample(logits, allowed, params);
        match result {
            Ok(drawn) => *token = drawn as i32,
            Err(SampleError::NotFinite | SampleError::NothingAllowed) => {}
            Err(bad_argument) => return Err(bad_argument),
        }
        self.pending = Some(result);
        Ok(())
    }

    /// The outcome of the last [`enqueue_sample`](Self::enqueue_sample).
    pub fn await_token(&mut self) -> Result<u32, SampleError> {
        self.pending.take().unwrap_or(Err(SampleError::NothingEnqueued))
    }

    fn checked_row<'a>(
        &self,
        logits: Logits<'a>,
        allowed: Allowed<'_>,
        params: &SamplingParams,
    ) -> Result<Logits<'a>, SampleError> {
        params.validate()?;
        match allowed {
            Allowed::All => {}
            Allowed::Mask(mask) => check_len("logits", self.width, mask.tables().vocab_size())?,
            Allowed::Bitmask(bitmask) => check_bitmask(self.width, bitmask.len())?,
        }
        logits.last_row(self.width)
    }

    fn draw_row(
        &mut self,
        row: Logits<'_>,
        allowed: Allowed<'_>,
        params: &SamplingParams,
        uniform: f64,
    ) -> Result<u32, SampleError> {
        let (words, columns) = self.buffer.as_mut().split_at_mut(self.width.div_ceil(32));
        let bitmask = match allowed {
            Allowed::All => {
                words.fill(u32::MAX);
                words
            }
            Allowed::Mask(mask) => {
                let words = &mut words[..mask.tables().bitmask_words()];
                mask.fill_bitmask(words)?;
                words
            }
            Allowed::Bitmask(bitmask) => bitmask,
        };
        let candidates = Candidates::new(columns, self.width);
        #[cfg(target_arch = "x86_64")]
        if let Some(avx2) = avx2::Avx2::detect() {
            return avx2.draw(candidates, row, bitmask, params, uniform);
        }
        candidates.draw::<lanes::Portable>(row, bitmask, params, uniform)
    }
}

pub(crate) fn check_width(width: usize) -> Result<(), SampleError> {
    if (1..=MAX_WIDTH).contains(&width) {
        return Ok(());
    }
    Err(SampleError::BadParameter { name: "width", expected: "from 1 to 2097152" })
}

pub(crate) fn check_uniform(uniform: f64) -> Result<(), SampleError> {
    if (0.0..1.0).contains(&uniform) {
        return Ok(());
    }
    Err(SampleError::BadParameter { name: "uniform", expected: "at least 0 and below 1" })
}

pub(crate) fn check_len(what: &'static str, len: usize, needed: usize) -> Result<(), SampleError> {
    if len < needed { Err(SampleError::BufferTooShort { what, len, needed }) } else { Ok(()) }
}

/// The last word of a bitmask may be partly padding, but it must reach into the row.
pub(crate) fn check_bitmask(width: usize, words: usize) -> Result<(), SampleError> {
    check_len("logits", width, words.saturating_mul(32).saturating_sub(31))
}
