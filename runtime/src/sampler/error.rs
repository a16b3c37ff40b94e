//! Why a row could not be masked or sampled.

use core::fmt;

use crate::MatchError;

/// Why a row could not be masked or sampled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SampleError {
    /// The logit of an allowed token is NaN or plus infinity.
    NotFinite,
    /// Every token is refused or has a logit of minus infinity.
    NothingAllowed,
    /// A parameter is outside its range.
    #[non_exhaustive]
    BadParameter {
        /// The parameter.
        name: &'static str,
        /// Its range, in words.
        expected: &'static str,
    },
    /// A buffer is too short.
    #[non_exhaustive]
    BufferTooShort {
        /// What the buffer holds.
        what: &'static str,
        /// How many it holds.
        len: usize,
        /// How many it must hold.
        needed: usize,
    },
    /// The logits are not a whole number of rows.
    #[non_exhaustive]
    PartialRow {
        /// How many logits were given.
        len: usize,
        /// How many make a row.
        width: usize,
    },
    /// `enqueue_sample` was called again before `await_token`.
    AlreadyEnqueued,
    /// A token was awaited for which no draw had been enqueued.
    NothingEnqueued,
    /// The token given to a [`Generation`](super::Generation) is outside the mask.
    Refused(u32),
    /// The matcher failed.
    Match(MatchError),
}

impl fmt::Display for SampleError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotFinite => write!(f, "the logit of an allowed token is NaN or plus infinity"),
            Self::NothingAllowed => write!(f, "no allowed token has a logit above minus infinity"),
            Self::BadParameter { name, expected } => write!(f, "{name} must be {expected}"),
            Self::BufferTooShort { what, len, needed } => {
                write!(f, "{len} {what} were given, but {needed} are needed")
            }
            Self::PartialRow { len, width } => {
                write!(f, "{len} logits are not a whole number of rows of {width}")
            }
            Self::AlreadyEnqueued => write!(f, "the token enqueued before has not been awaited"),
            Self::NothingEnqueued => write!(f, "no draw was enqueued"),
            Self::Refused(token) => write!(f, "token {token} is outside the mask"),
            Self::Match(error) => error.fmt(f),
        }
    }
}

impl core::error::Error for SampleError {}

impl From<MatchError> for SampleError {
    fn from(error: MatchError) -> Self {
        Self::Match(error)
    }
}
