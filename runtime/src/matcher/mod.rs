//! The matcher: follows one sequence of tokens through the grammar.

mod budget;
pub(crate) mod distances;
mod fill;
mod forced;
mod frames;
mod glide;
mod items;
mod layout;
mod lookahead;
mod mask;
pub(crate) mod memory;
mod need;
mod parts;
mod patches;
mod prefetch;
mod proposal;
mod read;
mod repeats;
mod room;
mod step;
mod stops;
mod store;
mod visits;

use budget::Budget;
use layout::{DEFAULT_ROOM, Expandable, Layout, Parts, REFUSED_HEADER, Used};
pub use mask::Mask;
pub use memory::{Borrowed, Memory};
use proposal::Proposal;
use stops::Stops;
use store::{DEAD, Pair, PositionId, START, TERMINATED};

use crate::tables::Tables;
use crate::{MatchError, bits};

/// Records are named by their offsets, in 32 bits with a few values to spare.
pub(crate) const MAX_BUFFER_WORDS: usize = 1 << 30;
/// Room for some thousands of bytes of distinct items.
const ITEM_ROOM: usize = 1 << 17;

/// The options of a [`Matcher`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct MatcherOptions<'a> {
    /// The ids that end the text, in place of the artifact's.
    pub stop_ids: Option<&'a [u32]>,
    /// How many steps [`Matcher::rollback`] can undo. The default is 256.
    pub rollback_window: usize,
    /// The most elementary operations for one token or byte. The default, 20 million, is a few
    /// tenths of a second; only a grammar with unbounded ambiguity comes near it.
    pub max_work: u64,
    /// The bytes that an owned matcher may grow to. The default is 1 GiB.
    pub max_bytes: usize,
    /// A budget: only those tokens are allowed after which the text can be finished within so many
    /// in all, a stop token included. It is at least [`Matcher::tokens_to_finish`] at the start.
    pub max_tokens: Option<usize>,
}

impl Default for MatcherOptions<'_> {
    fn default() -> Self {
        Self {
            stop_ids: None,
            rollback_window: 256,
            max_work: 20_000_000,
            max_bytes: 1 << 30,
            max_tokens: None,
        }
    }
}

/// Follows one sequence of tokens, and tells which may come next.
///
/// A call that refuses or fails leaves the matcher as it was. Queries take `&mut self` because
/// they use the matcher's buffer.
#[derive(Clone)]
#[repr(C)]
pub struct Matcher<M: Memory> {
    memory: M,
    progress: Progress,
}

/// All of a matcher that is not in its buffer. Most steps read no further than the first stop ids.
#[derive(Clone, Copy)]
#[repr(C)]
struct Progress {
    layout: Layout,
    /// Whether the grammar names a stop id. Only then may those of a mask be fewer.
    names_a_stop: bool,
    /// Whether a stop id is in a live class, which it may be the only member of.
    has_live_stop: bool,
    /// Whether a position's classes alone decide its mask, which is empty only if they are.
    is_plain: bool,
    max_work: u64,
    used: Used,
    /// Where the accepted text has led.
    position: PositionId,
    /// Where the call in progress has got to. It becomes the position only if all of it succeeds.
    cursor: PositionId,
    /// The next slot of the history, and how many before it can be rolled back to.
    history_next: usize,
    history_count: usize,
    /// The steps from the start to the position, and the tokens from there to the cursor.
    steps: usize,
    ahead: usize,
    budget: Option<Budget>,
    stops: Stops,
    mask_stops: Stops,
}

impl<'a> Matcher<Borrowed<'a>> {
    /// The words of a buffer that holds a few hundred levels of nesting, and any length of flat
    /// text, or some thousands of bytes of items that must be distinct. A longer one holds more; a
    /// somewhat shorter one works too. With a budget, it also has room for that one's tables.
    pub fn buffer_len(tables: &Tables<'_>, options: &MatcherOptions<'_>) -> usize {
        let distances = options.max_tokens.map_or(0, |_| distances::buffer_len(tables));
        Self::own_len(tables, options).saturating_add(distances)
    }

    /// The same without what owned matchers share.
    pub(crate) fn own_len(tables: &Tables<'_>, options: &MatcherOptions<'_>) -> usize {
        let widest = tables.derived.modules.iter().map(|module| module.conditions).max();
        let registers = &tables.core.automaton.registers;
        let frame = if registers.is_empty() { 0 } else { 8 + 2 * registers.widest() };
        let level = bits::words_for(widest.unwrap_or(0) as usize) + frame;
        let items = if tables.has_items { ITEM_ROOM } else { 0 };
        let room = DEFAULT_ROOM + 256 * level + items;
        let history = options.rollback_window.saturating_mul(16 + frame);
        let fixed = Layout::new(tables, options).with_large_caches().fixed_len();
        fixed.saturating_add(room).saturating_add(history)
    }

    /// The words of a buffer that will grow.
    #[cfg(feature = "std")]
    pub(crate) fn short_buffer_len(tables: &Tables<'_>, options: &MatcherOptions<'_>) -> usize {
        Layout::new(tables, options).fixed_len().saturating_add(DEFAULT_ROOM / 4)
    }

    /// A matcher at the start of the text, with `buffer` as its only memory.
    pub fn new(
        tables: &'a Tables<'a>,
        buffer: &'a mut [u32],
        options: &MatcherOptions<'_>,
    ) -> Result<Self, MatchError> {
        let len = buffer.len().min(MAX_BUFFER_WORDS);
        Self::with_memory(Borrowed { tables, buffer: &mut buffer[..len], distances: &[] }, options)
    }

    /// An independent copy, history included, in a buffer that is no shorter than this one's.
    pub fn copy_into<'b>(&self, buffer: &'b mut [u32]) -> Result<Matcher<Borrowed<'b>>, MatchError>
    where
        'a: 'b,
    {
        let (needed, len) = (self.memory.buffer.len(), buffer.len().min(MAX_BUFFER_WORDS));
        if len < needed {
            return Err(MatchError::BufferTooShort { needed });
        }
        let live = self.progress.layout.fixed_len() + self.progress.used.records;
        buffer[..live].copy_from_slice(&self.memory.buffer[..live]);
        let memory = Borrowed { buffer: &mut buffer[..len], ..self.memory };
        Ok(Matcher { memory, progress: self.progress })
    }
}

impl<M: Memory> Matcher<M> {
    pub(crate) fn with_memory(
        mut memory: M,
        options: &MatcherOptions<'_>,
    ) -> Result<Self, MatchError> {
        let (tables, buffer) = memory.split();
        let given = options.stop_ids.unwrap_or(tables.stop_ids());
        if let Some(&id) = given.iter().find(|&&id| tables.class_of(id).is_none()) {
            return Err(MatchError::TokenOutOfRange(id));
        }
        let stops = Stops::new(given)?;
        let layout = Layout::new(tables, options);
        let layout = layout.enlarged(buffer.len(), 0).unwrap_or(layout);
        let needed = layout.len_for(0);
        if buffer.len() < needed {
            return Err(MatchError::BufferTooShort { needed });
        }
        // Writing all of it now also keeps page faults out of the first steps.
        buffer.fill(0);
        let mut used = Used::default();
        layout.split(tables, buffer, &mut used, 0).stepper.store.init(tables);
        let names_a_stop = given.iter().any(|&id| stops::own_letter(tables, id).is_some());
        let has_live_stop = given.iter().any(|&id| tables.class_of(id) != Some(0));
        let progress = Progress {
            layout,
            stops,
            names_a_stop,
            is_plain: !names_a_stop
                && !has_live_stop
                && options.max_tokens.is_none()
                && tables.core.spellings.is_empty(),
            mask_stops: stops,
            has_live_stop,
            max_work: options.max_work,
            used,
            position: START,
            cursor: START,
            history_next: 0,
            history_count: 0,
            steps: 0,
            ahead: 0,
            budget: options.max_tokens.map(Budget::new),
        };
        let mut matcher = Self { memory, progress };
        if let Some(max_tokens) = options.max_tokens {
            matcher.check_budget(max_tokens)?;
        }
        Ok(matcher)
    }

    /// The tables that this matcher runs on.
    pub fn tables(&self) -> &Tables<'_> {
        self.memory.tables()
    }

    /// The ids that end the text. They never match as text, and as a token terminal only at its end.
    pub fn stop_ids(&self) -> &[u32] {
        self.progress.stops.ids()
    }

    /// Whether the text so far is in the language, so that a stop token is allowed.
    pub fn is_complete(&self) -> bool {
        store::is_complete(self.records(), self.progress.position)
    }

    /// Whether a stop token has been accepted. From then on only stop tokens are allowed.
    pub fn is_terminated(&self) -> bool {
        self.progress.position == TERMINATED
    }

    /// The tokens that may come next. If there are none, that is [`MatchError::DeadEnd`].
    #[inline]
    pub fn mask(&mut self) -> Result<Mask<'_>, MatchError> {
        self.current_mask().map(|it| it.mask)
    }

    /// Whether `token` may come next. None may where [`mask`](Self::mask) fails.
    pub fn allows(&mut self, token: u32) -> bool {
        self.mask().is_ok_and(|mask| mask.allows(token))
    }

    /// Advances over `token` if it is allowed. An id outside the vocabulary never is.
    #[inline]
    pub fn accept(&mut self, token: u32) -> Result<bool, MatchError> {
        Ok(self.propose(token)?.map(Proposal::accept).is_some())
    }

    /// Advances over all of `bytes`, or none. It counts as one step for a rollback, and as one
    /// token for budgets, though it never ends a part that has one.
    pub fn accept_bytes(&mut self, bytes: &[u8]) -> Result<bool, MatchError> {
        self.rewind();
        self.progress.ahead = 1;
        for &byte in bytes {
            if !self.read_byte(byte)? {
                return Ok(false);
            }
        }
        if self.progress.budget.is_some() && !self.is_within_after(|_, position| Ok(position))? {
            return Ok(false);
        }
        self.commit();
        Ok(true)
    }

    /// How many of the leading `tokens` would be accepted. The matcher does not advance.
    pub fn validate(&mut self, tokens: &[u32]) -> Result<usize, MatchError> {
        self.rewind();
        for (accepted, &token) in tokens.iter().enumerate() {
            if !self.read_token(token)? {
                return Ok(accepted);
            }
        }
        Ok(tokens.len())
    }

    /// For speculative decoding: visits the mask before each token of `draft`, and the one after
    /// the last. It ends early at a refused token or a stop token, and returns how many masks it
    /// visited. The matcher does not advance.
    pub fn draft_masks(
        &mut self,
        draft: &[u32],
        mut visit: impl FnMut(Mask<'_>),
    ) -> Result<usize, MatchError> {
        visit(self.mask()?);
        for (accepted, &token) in draft.iter().enumerate() {
            if !self.read_token(token)? || self.progress.cursor == TERMINATED {
                return Ok(accepted + 1);
            }
            visit(self.nonempty_mask_at_cursor()?.mask);
        }
        Ok(draft.len() + 1)
    }

    /// Undoes the last `steps` accepts, stop tokens included.
    pub fn rollback(&mut self, steps: usize) -> Result<(), MatchError> {
        let progress = &mut self.progress;
        if steps > progress.history_count {
            return Err(MatchError::RollbackTooFar { available: progress.history_count });
        }
        let history = progress.layout.history(self.memory.split().1);
        for _ in 0..steps {
            progress.history_next =
                progress.history_next.checked_sub(1).unwrap_or(history.len() - 1);
            progress.position = core::mem::replace(&mut history[progress.history_next], DEAD);
        }
        progress.history_count -= steps;
        progress.steps -= steps;
        if let Some(budget) = &mut progress.budget {
            budget.first_change = budget.first_change.filter(|&step| step <= progress.steps);
        }
        Ok(())
    }

    /// Goes back to the start of the text.
    pub fn reset(&mut self) {
        self.progress.layout.history(self.memory.split().1).fill(DEAD);
        (self.progress.position, self.progress.history_count, self.progress.steps) = (START, 0, 0);
        if let Some(budget) = &mut self.progress.budget {
            budget.first_change = None;
        }
    }

    /// The states that the text so far can be in, each with the number of ways in which it can return.
    #[doc(hidden)]
    pub fn ways(&self) -> impl Iterator<Item = (u32, usize)> {
        let heads = self.heads(self.progress.position).iter();
        heads.map(|&Pair(state, below)| {
            let node = store::node_of(self.records(), below);
            (state, store::pairs(self.records(), node).len().max(1))
        })
    }

    fn records(&self) -> &[u32] {
        &self.memory.buffer()[self.progress.layout.fixed_len()..]
    }

    fn heads(&self, position: PositionId) -> &[Pair] {
        store::heads(self.records(), position)
    }

    #[inline(always)]
    fn parts(&mut self) -> (Parts<'_>, &[u32]) {
        let (tables, buffer) = self.memory.split();
        let Progress {
            layout, used, max_work, names_a_stop, stops, mask_stops, steps, ahead, ..
        } = &mut self.progress;
        let mut parts = layout.split(tables, buffer, used, *max_work);
        parts.stepper.now = (*steps + *ahead) as u32;
        (parts, if *names_a_stop { mask_stops.ids() } else { stops.ids() })
    }

    /// Every call starts with the cursor at the position.
    #[inline(always)]
    fn rewind(&mut self) {
        (self.progress.cursor, self.progress.ahead) = (self.progress.position, 0);
    }

    #[inline(always)]
    fn current_mask(&mut self) -> Result<Expandable<'_>, MatchError> {
        self.rewind();
        self.nonempty_mask_at_cursor()
    }

    #[inline(always)]
    fn nonempty_mask_at_cursor(&mut self) -> Result<Expandable<'_>, MatchError> {
        let has_live_stop = self.progress.has_live_stop;
        let found = self.mask_at_cursor()?;
        found.mask.check_not_empty(has_live_stop)?;
        Ok(found)
    }

    #[inline(always)]
    fn mask_at_cursor(&mut self) -> Result<Expandable<'_>, MatchError> {
        if self.progress.names_a_stop {
            self.sift_stops()?;
        }
        if self.progress.budget.is_some()
            && let Some(narrowing) = self.apply_budget()?
        {
            return Ok(self.narrowed_mask(narrowing));
        }
        let refuses = !self.tables().core.spellings.is_empty() && self.find_repeats()?;
        let cursor = self.progress.cursor;
        let (Parts { masks, stepper, .. }, _) = self.parts();
        if *masks.slot(stepper.tables, cursor).0 != cursor {
            self.cache_mask();
        }
        let (Parts { masks, patches, visits, refused, stepper, .. }, stop_ids) = self.parts();
        let classes = masks.slot(stepper.tables, cursor).1;
        let mask = Mask::new(stepper.tables, classes, stop_ids, stepper.store.is_complete(cursor));
        let mask = if refuses { mask.without(&refused[REFUSED_HEADER..]) } else { mask };
        Ok(Expandable { mask, patches, visits })
    }

    /// Out of line, so that a mask which the cache has builds no stepper.
    #[inline(never)]
    fn cache_mask(&mut self) {
        let cursor = self.progress.cursor;
        let (Parts { masks, mut stepper, .. }, stop_ids) = self.parts();
        mask::mask_at(stepper.tables, &mut stepper.store, masks, stop_ids, cursor);
    }

    #[inline]
    fn commit(&mut self) {
        let progress = &mut self.progress;
        debug_assert_ne!(progress.cursor, DEAD, "a refusal leaves the position as it was");
        progress.steps += 1;
        let history = progress.layout.history(self.memory.split().1);
        if let Some(slot) = history.get_mut(progress.history_next) {
            *slot = progress.position;
            let next = progress.history_next + 1;
            progress.history_next = if next == history.len() { 0 } else { next };
            progress.history_count = history.len().min(progress.history_count + 1);
        }
        progress.position = progress.cursor;
    }
}

impl<M: Memory> core::fmt::Debug for Matcher<M> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Matcher")
            .field("complete", &self.is_complete())
            .field("terminated", &self.is_terminated())
            .finish_non_exhaustive()
    }
}
