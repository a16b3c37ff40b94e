//! The parameters of a draw.

use super::SampleError;

/// How a token is drawn. The default draws from the model's own distribution over the allowed tokens.
///
/// The filters run in the order of the fields, each on the renormalised survivors of the one
/// before. Tokens that tie at a filter's threshold are all kept.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct SamplingParams {
    /// Divides the logits. 0 is greedy: the allowed token with the largest logit, and the lowest
    /// id among equals.
    pub temperature: f32,
    /// Keeps the `top_k` likeliest tokens. 0 is off.
    pub top_k: u32,
    /// Keeps the fewest likeliest tokens whose probabilities add up to `top_p`. 1 is off.
    pub top_p: f32,
    /// Keeps the tokens that are at least `min_p` times as likely as the likeliest. 0 is off.
    pub min_p: f32,
    /// Keeps the fewest tokens whose probabilities add up to `typical_p`, taking first those whose
    /// surprisal is nearest to the entropy. 1 is off.
    pub typical_p: f32,
}

impl Default for SamplingParams {
    fn default() -> Self {
        Self { temperature: 1.0, top_k: 0, top_p: 1.0, min_p: 0.0, typical_p: 1.0 }
    }
}

impl SamplingParams {
    /// Names the first parameter that is out of range.
    pub(crate) fn validate(&self) -> Result<(), SampleError> {
        let is_share = |value: f32| value > 0.0 && value <= 1.0;
        let checks = [
            ((0.0..=f32::MAX).contains(&self.temperature), "temperature", "finite and at least 0"),
            (is_share(self.top_p), "top_p", "above 0 and at most 1"),
            ((0.0..=1.0).contains(&self.min_p), "min_p", "from 0 to 1"),
            (is_share(self.typical_p), "typical_p", "above 0 and at most 1"),
        ];
        match checks.into_iter().find(|(holds, ..)| !holds) {
            Some((_, name, expected)) => Err(SampleError::BadParameter { name, expected }),
            None => Ok(()),
        }
    }

    pub(crate) fn is_greedy(&self) -> bool {
        self.temperature == 0.0
    }

    /// Turns a difference of logits into halvings of probability. Finite, so that 0 stays 0.
    pub(crate) fn scale(&self) -> f32 {
        (core::f32::consts::LOG2_E / self.temperature).min(f32::MAX)
    }
}
