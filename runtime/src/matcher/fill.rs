//! Writing a matcher's token bitmask, by way of its caches.

use super::layout::{Expandable, Parts};
use super::mask::fill_row;
use super::{Matcher, Memory};
use crate::{MatchError, cpu};

impl<M: Memory> Matcher<M> {
    /// Writes the token bitmask of [`mask`](Self::mask); see [`Mask::fill_bitmask`].
    #[inline]
    pub fn fill_bitmask(&mut self, out: &mut [u32]) -> Result<(), MatchError> {
        let position = self.progress.position;
        let (Parts { visits, patches, stepper, .. }, stop_ids) = self.parts();
        let Some(patch) = visits.patch(position) else { return self.fill_anew(out) };
        let (tables, complete) = (stepper.tables, stepper.store.is_complete(position));
        fill_row(tables, stop_ids, complete, out, |out| {
            tables.expander.write(patch.base, patches.flips(patch), out)
        })
    }

    #[inline(never)]
    fn fill_anew(&mut self, out: &mut [u32]) -> Result<(), MatchError> {
        let (is_plain, position) = (self.progress.is_plain, self.progress.position);
        let Expandable { mask, mut patches, mut visits } = self.current_mask()?;
        let (classes, expander) = (mask.classes(), &mask.tables().expander);
        let patch = cpu::widened(
            #[inline(always)]
            || patches.of(classes, expander, || visits.clear()),
        );
        if !patch.is_listed() {
            return mask.fill_by(out, |out| expander.expand_from(patch.base, classes, out));
        }
        if is_plain {
            visits.set_patch(position, patch);
        }
        mask.fill_by(out, |out| expander.write(patch.base, patches.flips(patch), out))
    }
}
