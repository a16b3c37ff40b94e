//! The streaming loop.

use super::SampleError;
use crate::{Mask, MatchError, Matcher, Memory};

/// Why a [`Generation`] ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Finish {
    /// The text is a whole sentence of the grammar: a stop token was drawn, or nothing could follow.
    Complete,
    /// The token limit came first.
    OutOfTokens,
}

/// Yields tokens one at a time until the grammar ends. A stop token ends it and is not yielded.
///
/// `choose` gets the mask and the token yielded before, if any. It runs the model one step, on any
/// device, and samples. After an error the iterator ends, with the matcher just before that step.
pub struct Generation<'m, M: Memory, F> {
    matcher: &'m mut Matcher<M>,
    choose: F,
    tokens_left: usize,
    previous: Option<u32>,
    finish: Option<Finish>,
    failed: bool,
}

impl<'m, M: Memory, F, E> Generation<'m, M, F>
where
    F: FnMut(Mask<'_>, Option<u32>) -> Result<u32, E>,
    E: From<SampleError>,
{
    /// Goes on from the matcher's state, for at most `max_tokens` calls of `choose`.
    pub fn new(matcher: &'m mut Matcher<M>, max_tokens: usize, choose: F) -> Self {
        Self {
            matcher,
            choose,
            tokens_left: max_tokens,
            previous: None,
            finish: None,
            failed: false,
        }
    }

    /// Why the iterator ended. `None` before it has, and after an error.
    pub fn finish(&self) -> Option<Finish> {
        self.finish
    }

    fn end(&mut self, finish: Finish) -> Result<Option<u32>, E> {
        self.finish = Some(finish);
        Ok(None)
    }

    fn step(&mut self) -> Result<Option<u32>, E> {
        let is_complete = self.matcher.is_complete();
        let mask = match self.matcher.mask() {
            Err(MatchError::DeadEnd) if is_complete => return self.end(Finish::Complete),
            result => result.map_err(SampleError::from)?,
        };
        if mask.is_complete() && mask.classes().iter().all(|&word| word == 0) {
            return self.end(Finish::Complete);
        }
        if self.tokens_left == 0 {
            return self.end(Finish::OutOfTokens);
        }
        self.tokens_left -= 1;
        let token = (self.choose)(mask, self.previous)?;
        if !self.matcher.accept(token).map_err(SampleError::from)? {
            return Err(SampleError::Refused(token).into());
        }
        if self.matcher.is_terminated() {
            return self.end(Finish::Complete);
        }
        self.previous = Some(token);
        Ok(Some(token))
    }
}

impl<M: Memory, F, E> Iterator for Generation<'_, M, F>
where
    F: FnMut(Mask<'_>, Option<u32>) -> Result<u32, E>,
    E: From<SampleError>,
{
    type Item = Result<u32, E>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.failed || self.finish.is_some() {
            return None;
        }
        let step = self.step();
        self.failed = step.is_err();
        step.transpose()
    }
}
