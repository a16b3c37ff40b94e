//! What a matcher allows at one position.

use super::store::{COMPLETE, MULTIPLIER, Store};
use crate::tables::Tables;
use crate::{MatchError, bits, cpu};

/// The tokens that may come next.
#[derive(Clone, Copy, Debug)]
pub struct Mask<'m> {
    tables: &'m Tables<'m>,
    classes: &'m [u32],
    stop_ids: &'m [u32],
    base: u32,
    complete: bool,
}

impl<'m> Mask<'m> {
    /// The tables whose classes this mask is over.
    pub fn tables(&self) -> &'m Tables<'m> {
        self.tables
    }

    /// The allowed classes, as a bitset with the lowest bit first. It does not speak for stop ids.
    pub fn classes(&self) -> &'m [u32] {
        self.classes
    }

    /// The ids that are allowed exactly when the text is complete, whatever their classes.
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
    }

    /// Writes the standard token bitmask: lowest bit first, 1 for allowed. `out` may be wider than
    /// [`Tables::bitmask_words`]; the ids past the vocabulary are masked.
    pub fn fill_bitmask(&self, out: &mut [u32]) -> Result<(), MatchError> {
        let needed = self.tables.bitmask_words();
        let (out, padding) =
            out.split_at_mut_checked(needed).ok_or(MatchError::BufferTooShort { needed })?;
        padding.fill(0);
        cpu::widened(
            #[inline(always)]
            || self.tables.expander.expand(self.classes, self.base, out),
        );
        let write = if self.complete { bits::insert } else { bits::remove };
        self.stop_ids.iter().for_each(|&id| write(out, id));
        Ok(())
    }

    pub(super) fn unless_empty(self) -> Result<Self, MatchError> {
        let is_text = |id: &u32| !self.stop_ids.contains(id);
        let has_text = |class| {
            is_text(&self.tables.core.classes[class as usize].token)
                || self.tables.expander.members_of(class).iter().any(is_text)
        };
        let can_stop = self.complete && !self.stop_ids.is_empty();
        let allows_any = can_stop || bits::members(self.classes).any(has_text);
        if allows_any { Ok(self) } else { Err(MatchError::DeadEnd) }
    }
}

/// The masks of recent positions. A slot is a position, its base, and its class mask.
const MASK_SLOTS: usize = 64;
/// The bases of recent masks. A slot is a hash of the largest classes, with the base in its low byte.
const BASE_SLOTS: usize = 256;
const HASHED_WORDS: usize = 8;

/// The words of both caches.
pub(super) fn cache_len(tables: &Tables<'_>) -> usize {
    BASE_SLOTS + MASK_SLOTS * (2 + tables.class_words())
}

/// Masks that agree on the largest classes share a base, which saves most searches for one.
#[inline(always)]
fn nearest_base(tables: &Tables<'_>, known: &mut [u32], classes: &[u32]) -> u32 {
    let mix =
        |hash: u64, &word: &u32| (hash.rotate_left(26) ^ u64::from(word)).wrapping_mul(MULTIPLIER);
    let hash = classes.iter().take(HASHED_WORDS).fold(1, mix);
    let (slot, tag) = (&mut known[(hash >> 56) as usize % BASE_SLOTS], (hash >> 24) as u32 & !0xff);
    if *slot & !0xff != tag {
        *slot = tag | tables.expander.nearest_base(classes);
    }
    *slot & 0xff
}

/// The union of each head's row, applied to what holds of the stacks below it. So the cost does
/// not depend on how deep they are.
#[inline]
pub(super) fn mask_at<'m>(
    tables: &'m Tables<'m>,
    store: &mut Store<'_>,
    cache: &'m mut [u32],
    stop_ids: &'m [u32],
    position: u32,
) -> Mask<'m> {
    let (bases, cache) = cache.split_at_mut(BASE_SLOTS);
    let len = 2 + tables.class_words();
    let slot = super::store::hash(0, &[[position, 0]]) % MASK_SLOTS;
    let (key, classes) = cache[slot * len..][..len].split_at_mut(2);
    if key[0] != position {
        let base = cpu::widened(
            #[inline(always)]
            || {
                classes.fill(0);
                for at in 0..store.pairs(position).len() {
                    let [state, node] = store.pairs(position)[at];
                    let row = tables.derived.states[state as usize].row;
                    tables.derived.apply(row, store.summary(tables, node), classes);
                }
                nearest_base(tables, bases, classes)
            },
        );
        key.copy_from_slice(&[position, base]);
    }
    Mask { tables, classes, stop_ids, base: key[1], complete: store.kind(position) == COMPLETE }
}
