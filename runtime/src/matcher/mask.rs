//! What a matcher allows at one position.

use super::store::{Pair, PositionId, Store, hash};
use crate::bits::{self, slot_among};
use crate::tables::Tables;
use crate::{MatchError, cpu};

/// The tokens that may come next.
#[derive(Clone, Copy, Debug)]
pub struct Mask<'m> {
    tables: &'m Tables<'m>,
    classes: &'m [u32],
    /// A token bitmask, or nothing.
    refused: &'m [u32],
    stop_ids: &'m [u32],
    complete: bool,
}

impl<'m> Mask<'m> {
    pub(super) fn new(
        tables: &'m Tables<'m>,
        classes: &'m [u32],
        stop_ids: &'m [u32],
        complete: bool,
    ) -> Self {
        Self { tables, classes, refused: &[], stop_ids, complete }
    }

    /// The tables whose classes this mask is over.
    pub fn tables(&self) -> &'m Tables<'m> {
        self.tables
    }

    /// The allowed classes, as a bitset with the lowest bit first. It does not speak for stop ids,
    /// nor for the tokens in [`refused`](Self::refused).
    pub fn classes(&self) -> &'m [u32] {
        self.classes
    }

    /// The ids that are refused although their class is allowed: they would repeat an item, as
    /// under `uniqueItems`, or leave a budget too short to avoid that. In most grammars there never
    /// are any.
    pub fn refused(&self) -> impl Iterator<Item = u32> + 'm {
        bits::members(self.refused)
    }

    pub(super) fn without(self, refused: &'m [u32]) -> Self {
        Self { refused, ..self }
    }

    /// The ids that are allowed exactly when the text is complete, whatever their classes: the
    /// matcher's stop ids, but for those that the grammar ends with here.
    pub fn stop_ids(&self) -> &'m [u32] {
        self.stop_ids
    }

    /// Whether the text so far is in the language.
    pub fn is_complete(&self) -> bool {
        self.complete
    }

    /// Whether `token` may come next.
    pub fn allows(&self, token: u32) -> bool {
        if self.stop_ids.contains(&token) {
            return self.complete;
        }
        self.tables.class_of(token).is_some_and(|class| bits::contains(self.classes, class))
            && !bits::contains(self.refused, token)
    }

    /// Writes the standard token bitmask: lowest bit first, 1 for allowed. `out` may be wider than
    /// [`Tables::bitmask_words`]; the ids past the vocabulary are masked.
    pub fn fill_bitmask(&self, out: &mut [u32]) -> Result<(), MatchError> {
        self.fill_by(out, |out| self.tables.expander.expand(self.classes, out))
    }

    /// `expand` writes the members of the classes.
    #[inline(always)]
    pub(super) fn fill_by(
        &self,
        out: &mut [u32],
        expand: impl FnOnce(&mut [u32]),
    ) -> Result<(), MatchError> {
        fill_row(self.tables, self.stop_ids, self.complete, out, |out| {
            expand(out);
            out.iter_mut().zip(self.refused).for_each(|(word, refused)| *word &= !refused);
        })
    }

    #[inline(always)]
    pub(super) fn check_not_empty(&self, has_live_stop: bool) -> Result<(), MatchError> {
        // No class is empty, so one is enough unless some members do not count.
        let all_count = !has_live_stop && self.refused.is_empty();
        let has_text = all_count && self.classes.iter().any(|&word| word != 0);
        if has_text || self.allows_any() { Ok(()) } else { Err(MatchError::DeadEnd) }
    }

    #[inline(never)]
    pub(super) fn allows_any(self) -> bool {
        let mut members =
            bits::members(self.classes).flat_map(|class| self.tables.members_of(class));
        let is_text = |id| !self.stop_ids.contains(&id) && !bits::contains(self.refused, id);
        self.complete && !self.stop_ids.is_empty() || members.any(is_text)
    }
}

/// Writes a whole row, in which `write_text` decides the ids of the vocabulary that are no stop ids.
#[inline(always)]
pub(super) fn fill_row(
    tables: &Tables<'_>,
    stop_ids: &[u32],
    complete: bool,
    out: &mut [u32],
    write_text: impl FnOnce(&mut [u32]),
) -> Result<(), MatchError> {
    let needed = tables.bitmask_words();
    let (out, padding) =
        out.split_at_mut_checked(needed).ok_or(MatchError::BufferTooShort { needed })?;
    // Most rows have none, and filling nothing still costs a call.
    if !padding.is_empty() {
        padding.fill(0);
    }
    write_text(out);
    for &id in stop_ids {
        if complete { bits::insert(out, id) } else { bits::remove(out, id) }
    }
    Ok(())
}

/// The class masks of recent positions. A slot is a position and its classes.
pub(super) struct MaskCache<'m> {
    pub words: &'m mut [u32],
    pub slots: usize,
}

impl<'m> MaskCache<'m> {
    /// The slot that the mask at `position` goes to: whose it has now, and its classes.
    #[inline(always)]
    pub fn slot(
        self,
        tables: &Tables<'_>,
        position: PositionId,
    ) -> (&'m mut PositionId, &'m mut [u32]) {
        let len = 1 + tables.class_words();
        let slot = slot_among(self.slots, hash(0, &[[position.0, 0]]));
        let (key, classes) = self.words[slot * len..][..len].split_at_mut(1);
        (bytemuck::cast_mut(&mut key[0]), classes)
    }
}

/// The union of each head's row, applied to what holds of the stacks below it. So the cost does
/// not depend on how deep they are.
#[inline]
pub(super) fn mask_at<'m>(
    tables: &'m Tables<'m>,
    store: &mut Store<'_>,
    cache: MaskCache<'m>,
    stop_ids: &'m [u32],
    position: PositionId,
) -> Mask<'m> {
    let (key, classes) = cache.slot(tables, position);
    if *key != position {
        cpu::widened(
            #[inline(always)]
            || {
                classes.fill(0);
                for at in 0..store.heads(position).len() {
                    let Pair(state, node) = store.heads(position)[at];
                    let row = tables.derived.states[state as usize].row;
                    store.apply(tables, row, node, classes);
                }
            },
        );
        *key = position;
    }
    Mask::new(tables, classes, stop_ids, store.is_complete(position))
}
