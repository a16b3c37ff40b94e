//! How a matcher's buffer is divided: a mask's exceptions, caches, scratch, history, records, and the
//! lists of one step.
//!
//! Records are named by their offsets among the records, so the buffer can grow at its end, and the
//! caches before them can be made larger.

use core::ops::Range;

use bytemuck::cast_slice_mut;

use super::MatcherOptions;
use super::mask::{Mask, MaskCache};
use super::patches::{PATCH_WORDS, Patches};
use super::step::{List, Memo, Stepper};
use super::store::{PositionId, Sharing, Store};
use super::visits::{VISIT_WORDS, Visit};
use crate::tables::Tables;

/// The least room for records and lists that a matcher starts with.
const MIN_ROOM: usize = 256;
/// Room for a few hundred levels of nesting.
pub(super) const DEFAULT_ROOM: usize = 1 << 14;
/// The words before the token bitmask of the refused tokens.
pub(super) const REFUSED_HEADER: usize = 2;

/// The sizes of the caches. Each number of slots is a power of two.
#[derive(Debug, PartialEq)]
struct Caches {
    visits: usize,
    masks: usize,
    steps: usize,
    covers: usize,
    records: usize,
    patches: usize,
    bases: usize,
    /// The words for flips. Those for the patches' classes come on top.
    flips: usize,
}

/// Enough for a schema's text. The matchers of a batch then crowd less out of the processor's caches.
static SMALL: Caches = Caches {
    visits: 32,
    masks: 4,
    steps: 32,
    covers: 32,
    records: 64,
    patches: 8,
    bases: 16,
    flips: 2048,
};
static LARGE: Caches = Caches {
    visits: 512,
    masks: 64,
    steps: 1024,
    covers: 256,
    records: 2048,
    patches: 64,
    bases: 256,
    flips: 4096,
};

#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    /// The positions that can be rolled back to: a ring.
    history_len: usize,
    caches: &'static Caches,
    fixed_len: usize,
    class_words: u32,
    refused_words: u32,
    scratch_words: u32,
    has_budget: bool,
    pub has_parts: bool,
}

/// The words that have been handed out.
#[derive(Clone, Copy, Default)]
pub(super) struct Used {
    pub records: usize,
    pub patches: u32,
}

pub(super) struct Parts<'s> {
    pub history: &'s mut [PositionId],
    pub visits: &'s mut [Visit],
    pub patches: Patches<'s>,
    pub masks: MaskCache<'s>,
    pub refused: &'s mut [u32],
    pub narrowed: &'s mut [u32],
    pub stepper: Stepper<'s>,
}

/// A mask, and the caches to expand it with.
pub(super) struct Expandable<'s> {
    pub mask: Mask<'s>,
    pub patches: Patches<'s>,
    pub visits: &'s mut [Visit],
}

impl Layout {
    /// With small caches.
    pub fn new(tables: &Tables<'_>, options: &MatcherOptions<'_>) -> Self {
        let layout = Self {
            history_len: options.rollback_window,
            caches: &SMALL,
            fixed_len: 0,
            class_words: tables.class_words() as u32,
            refused_words: match tables.core.spellings.is_empty() {
                true => 0,
                false => (REFUSED_HEADER + tables.bitmask_words()) as u32,
            },
            scratch_words: 2 * tables.core.automaton.registers.widest() as u32,
            has_budget: options.max_tokens.is_some(),
            has_parts: tables.core.automaton.registers.has_parts(),
        };
        layout.with_caches(&SMALL)
    }

    fn with_caches(self, caches: &'static Caches) -> Self {
        let layout = Self { caches, ..self };
        let lens = layout.mask_lens().into_iter().chain(layout.cache_lens());
        let lens = lens.chain([self.scratch_words as usize]);
        Self { fixed_len: self.history_len.saturating_add(lens.sum()), ..layout }
    }

    pub fn with_large_caches(self) -> Self {
        self.with_caches(&LARGE)
    }

    /// The same with large caches, if those are not there yet and leave `used` words of records ample
    /// room in a buffer of `len`.
    pub fn enlarged(self, len: usize, used: usize) -> Option<Self> {
        let large = self.with_large_caches();
        let room = len.saturating_sub(large.fixed_len);
        (*self.caches == SMALL && room >= DEFAULT_ROOM && room / 4 >= used).then_some(large)
    }

    /// Of the refused tokens, and under a budget of a class mask and a set of classes.
    #[inline(always)]
    fn mask_lens(&self) -> [usize; 2] {
        let narrowed = 2 * self.class_words * u32::from(self.has_budget);
        [self.refused_words, narrowed].map(|len| len as usize)
    }

    /// The first lie nearest to the records: they are the most used, and the cheapest to find.
    #[inline(always)]
    fn cache_lens(&self) -> [usize; 8] {
        let Caches { visits, masks, steps, covers, records, patches, bases, flips } = *self.caches;
        let class_words = self.class_words as usize;
        [
            visits * VISIT_WORDS,
            records,
            3 * steps,
            flips + patches * class_words,
            3 * covers,
            masks * (1 + class_words),
            patches * PATCH_WORDS,
            bases,
        ]
    }

    /// The words before the records.
    #[inline]
    pub fn fixed_len(&self) -> usize {
        self.fixed_len
    }

    /// The words of a buffer that holds `used` words of records, and a little more.
    pub fn len_for(&self, used: usize) -> usize {
        self.fixed_len.saturating_add(used + used / 4 + MIN_ROOM)
    }

    #[inline(always)]
    pub fn history<'s>(&self, buffer: &'s mut [u32]) -> &'s mut [PositionId] {
        cast_slice_mut(&mut buffer[self.fixed_len - self.history_len..self.fixed_len])
    }

    /// Zeroed, they are empty.
    pub fn caches(&self) -> Range<usize> {
        let start = self.mask_lens().iter().sum();
        start..start + self.cache_lens().iter().sum::<usize>()
    }

    #[inline(always)]
    pub fn split<'s>(
        &self,
        tables: &'s Tables<'s>,
        buffer: &'s mut [u32],
        used: &'s mut Used,
        work_left: u64,
    ) -> Parts<'s> {
        let (fixed, room) = buffer.split_at_mut(self.fixed_len);
        let ([history, scratch], rest) =
            cut(fixed, [self.history_len, self.scratch_words as usize]);
        let ([visits, index, steps, flips, covers, masks, patches, bases], rest) =
            cut(rest, self.cache_lens());
        let ([refused, narrowed], _) = cut(rest, self.mask_lens());
        let list_len = room.len() / 16;
        let (words, lists) = room.split_at_mut(room.len() - 3 * list_len);
        let ([heads, edges], calls) = cut(lists, [list_len; 2]);
        let stepper = Stepper {
            tables,
            store: Store {
                words,
                used: &mut used.records,
                index: cast_slice_mut(index),
                scratch: scratch.as_chunks_mut().0,
                has_budget: self.has_budget,
                has_parts: self.has_parts,
                lone: if tables.texts.is_empty() { Sharing::Shared } else { Sharing::New },
            },
            steps: Memo(steps.as_chunks_mut().0),
            covers: Memo(covers.as_chunks_mut().0),
            heads: List::new(heads),
            edges: List::new(edges),
            calls: List::new(calls),
            work_left,
            now: 0,
            depends_on_now: false,
        };
        Parts {
            history: cast_slice_mut(history),
            visits: cast_slice_mut(visits.as_chunks_mut::<VISIT_WORDS>().0),
            patches: Patches {
                index: cast_slice_mut(patches.as_chunks_mut::<PATCH_WORDS>().0),
                bases,
                words: flips,
                used: &mut used.patches,
            },
            masks: MaskCache { words: masks, slots: self.caches.masks },
            refused,
            narrowed,
            stepper,
        }
    }
}

/// Pieces of these lengths from the end on, and the rest. It cannot panic, so a piece that is not
/// used costs nothing.
#[inline(always)]
fn cut<const N: usize>(mut rest: &mut [u32], lens: [usize; N]) -> ([&mut [u32]; N], &mut [u32]) {
    let mut pieces = [(); N].map(|()| Default::default());
    for (piece, len) in pieces.iter_mut().zip(lens) {
        debug_assert!(len <= rest.len());
        (rest, *piece) = rest.split_at_mut(rest.len().saturating_sub(len));
    }
    (pieces, rest)
}
