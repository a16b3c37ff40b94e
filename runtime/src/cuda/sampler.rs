//! Samples one sequence.

use super::{Allowed, Batch, Device, Logits, Result, Stream};
use crate::sampler::{Random, SampleError, SamplingParams};

/// Draws the tokens of one sequence, with the meaning and the random sequence of the CPU's
/// [`Sampler`](crate::sampler::Sampler). Like a [`Batch`], it belongs to one stream at a time.
#[derive(Debug)]
pub struct Sampler {
    batch: Batch,
    random: Random,
}

impl Sampler {
    /// Sets up for rows of exactly `width` logits.
    pub fn new(device: &Device, width: usize, seed: u64) -> Result<Self> {
        Ok(Self { batch: Batch::new(device, 1, width)?, random: Random::new(seed) })
    }

    /// Starts the random sequence again, as if the sampler had been made with `seed`.
    pub fn reseed(&mut self, seed: u64) {
        self.random = Random::new(seed);
    }

    /// Draws a token from the last row of `logits`, and waits for it.
    ///
    /// # Safety
    /// As for [`Batch::sample`].
    pub unsafe fn sample(
        &mut self,
        logits: &Logits,
        allowed: Allowed<'_>,
        params: &SamplingParams,
        stream: Stream,
    ) -> Result<u32> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.enqueue(logits, allowed, params, None, stream)? };
        self.await_token()
    }

    /// Enqueues the same draw as [`sample`](Self::sample) and returns at once. The kernel writes
    /// the token to the 32-bit integer at the device address `token`, so the next forward pass can
    /// be enqueued before [`await_token`](Self::await_token). If there is no token to give, the
    /// integer is left as it was.
    ///
    /// # Safety
    /// As for [`Batch::sample`].
    pub unsafe fn enqueue_sample(
        &mut self,
        logits: &Logits,
        allowed: Allowed<'_>,
        params: &SamplingParams,
        token: u64,
        stream: Stream,
    ) -> Result<()> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.enqueue(logits, allowed, params, Some(token), stream) }
    }

    /// Waits for the enqueued draw, but not for work enqueued after it.
    pub fn await_token(&mut self) -> Result<u32> {
        self.batch.await_tokens()?.next().ok_or(SampleError::NothingEnqueued)?
    }

    unsafe fn enqueue(
        &mut self,
        logits: &Logits,
        allowed: Allowed<'_>,
        params: &SamplingParams,
        token: Option<u64>,
        stream: Stream,
    ) -> Result<()> {
        if self.batch.has_request() {
            return Err(SampleError::AlreadyEnqueued.into());
        }
        // A call that is refused takes no uniform.
        let mut random = self.random.clone();
        let mut rows = self.batch.stage(stream)?;
        rows.push_draw(logits.0.rows as usize - 1, allowed, params, random.uniform())?;
        rows.upload()?;
        // SAFETY: the caller's promise is the same.
        unsafe { self.batch.sample(logits, token, stream)? };
        self.batch.request_tokens(stream)?;
        self.random = random;
        Ok(())
    }
}
