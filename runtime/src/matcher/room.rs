//! Making room for records: first by dropping those that nothing reaches, then by growing.

use super::layout::{DEFAULT_ROOM, Parts};
use super::step::Halt;
use super::{Matcher, Memory};
use crate::MatchError;

impl<M: Memory> Matcher<M> {
    /// Runs `attempt` until its records fit. Records move in between, so it holds on to none.
    #[inline(always)]
    pub(super) fn making_room<T>(
        &mut self,
        attempt: impl Fn(&mut Self) -> Result<T, Halt>,
    ) -> Result<T, MatchError> {
        let mut is_tidy = false;
        loop {
            match attempt(self) {
                Ok(done) => return Ok(done),
                Err(Halt::WorkSpent) => return Err(MatchError::WorkLimit(self.progress.max_work)),
                Err(Halt::Full) if !is_tidy => self.tidy(),
                Err(Halt::Full) if self.memory.grow() => {}
                Err(Halt::Full) => return Err(MatchError::BufferFull),
            }
            is_tidy = true;
        }
    }

    #[cold]
    fn tidy(&mut self) {
        self.compact();
        let wanted = self.progress.layout.with_large_caches().fixed_len() + DEFAULT_ROOM;
        let store = self.parts().0.stepper.store;
        // Growing before the buffer is full keeps compactions rare.
        if *store.used > store.words.len() / 2 || self.memory.buffer().len() < wanted {
            self.memory.grow();
        }
        let (progress, buffer) = (&mut self.progress, self.memory.split().1);
        let (old, used) = (progress.layout, progress.used.records);
        if let Some(layout) = old.enlarged(buffer.len(), used) {
            buffer.copy_within(old.caches().end..old.fixed_len() + used, layout.caches().end);
            buffer[layout.caches()].fill(0);
            (progress.layout, progress.used.patches) = (layout, 0);
            // This fills the new index.
            self.compact();
        }
    }

    fn compact(&mut self) {
        self.forget_narrowed();
        let mut roots = [self.progress.position, self.progress.cursor];
        let Parts { history, visits, masks, refused, mut stepper, .. } = self.parts().0;
        // These name positions, which are about to move. So does the refused tokens' first word.
        bytemuck::fill_zeroes(visits);
        bytemuck::fill_zeroes(stepper.steps.0);
        bytemuck::fill_zeroes(stepper.covers.0);
        masks.words.fill(0);
        refused.iter_mut().take(1).for_each(|word| *word = 0);
        stepper.store.compact([history, &mut roots]);
        [self.progress.position, self.progress.cursor] = roots;
    }
}
