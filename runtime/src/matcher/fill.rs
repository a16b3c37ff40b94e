//! Writing a matcher's token bitmask. The ways are tried from the quickest on: a lone head's
//! listing, the patch of an earlier visit, a union of listings, and the class mask.

use super::layout::{Expandable, Parts};
use super::mask::fill_row;
use super::patches::Patch;
use super::store::Pair;
use super::visits::{Visit, slot_of};
use super::{Matcher, Memory};
use crate::tables::Listing;
use crate::{MatchError, cpu};

impl<M: Memory> Matcher<M> {
    /// Writes the token bitmask of [`mask`](Self::mask); see
    /// [`Mask::fill_bitmask`](super::Mask::fill_bitmask).
    #[inline]
    pub fn fill_bitmask(&mut self, out: &mut [u32]) -> Result<(), MatchError> {
        if !self.progress.is_plain {
            return self.fill_by_classes(out);
        }
        if let Some(own) = self.whole_listing() {
            let tables = self.tables();
            return fill_row(tables, self.stop_ids(), self.is_complete(), out, |out| {
                tables.expander.write(own.base, tables.listings.list(own), out)
            });
        }
        let Some(patch) = self.visited().or_else(|| self.unite_listings()) else {
            return self.fill_by_classes(out);
        };
        let complete = self.is_complete();
        let (Parts { patches, stepper, .. }, stop_ids) = self.parts();
        fill_row(stepper.tables, stop_ids, complete, out, |out| {
            patch.write(patches.words, &stepper.tables.expander, out)
        })
    }

    #[inline(always)]
    fn whole_listing(&self) -> Option<Listing> {
        let &[Pair(state, _)] = self.heads(self.progress.position) else { return None };
        self.tables().listings.of_state.get(state as usize).copied().filter(|it| it.has_tokens())
    }

    #[inline(always)]
    pub(super) fn visited(&mut self) -> Option<Patch> {
        let (position, visits) = (self.progress.position, self.parts().0.visits);
        let visit = visits[slot_of(visits, position)];
        (visit.position == position).then_some(visit.patch)
    }

    #[inline(never)]
    fn unite_listings(&mut self) -> Option<Patch> {
        let position = self.progress.position;
        let Parts { visits, mut patches, stepper, .. } = self.parts().0;
        let (tables, mut store) = (stepper.tables, stepper.store);
        let listings = &tables.listings;
        let patch = patches.of_union(
            || bytemuck::fill_zeroes(visits),
            #[inline(always)]
            |union| {
                for at in 0..store.heads(position).len() {
                    let Pair(state, below) = store.heads(position)[at];
                    let own = *listings.of_state.get(state as usize)?;
                    match own.is_plan() {
                        true => store.judge(
                            tables,
                            own,
                            below,
                            #[inline(always)]
                            |entry, counts| union.add_if(counts, listings, entry.set()),
                        )?,
                        false => union.add(listings, own)?,
                    }
                }
                Some(())
            },
        )?;
        visits[slot_of(visits, position)] = Visit { position, patch };
        Some(patch)
    }

    #[inline(never)]
    fn fill_by_classes(&mut self, out: &mut [u32]) -> Result<(), MatchError> {
        let (is_plain, position) = (self.progress.is_plain, self.progress.position);
        let Expandable { mask, mut patches, visits } = self.current_mask()?;
        let (classes, expander) = (mask.classes(), &mask.tables().expander);
        let patch = cpu::widened(
            #[inline(always)]
            || patches.of(classes, expander, || bytemuck::fill_zeroes(visits)),
        );
        if !patch.is_listed() {
            return mask.fill_by(out, |out| expander.expand_from(patch.base, classes, out));
        }
        if is_plain {
            visits[slot_of(visits, position)] = Visit { position, patch };
        }
        mask.fill_by(out, |out| patch.write(patches.words, expander, out))
    }
}
