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
        let store = self.parts().0.stepper.store;
        // Growing before the buffer is full keeps compactions rare.
        if *store.used > store.words.len() / 2 || self.records().len() < DEFAULT_ROOM {
            self.memory.grow();
        }
        let (progress, buffer) = (&mut self.progress, self.memory.split().1);
        let (start, used) = (progress.layout.fixed_len(), progress.used.records);
        if let Some(layout) = progress.layout.enlarged(buffer.len(), used) {
            buffer.copy_within(start..start + used, layout.fixed_len());
            buffer[layout.caches()].fill(0);
            (progress.layout, progress.used.patches) = (layout, 0);
            // This fills the new index.
            self.compact();
        }
    }

    fn compact(&mut self) {
        self.progress.layout.forget_positions(self.memory.split().1);
        self.forget_narrowed();
        let mut roots = [self.progress.position, self.progress.cursor];
        let Parts { history, mut stepper, .. } = self.parts().0;
        stepper.store.compact([history, &mut roots]);
        [self.progress.position, self.progress.cursor] = roots;
    }
}
