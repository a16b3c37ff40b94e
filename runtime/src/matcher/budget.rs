//! A budget for the whole text: only those tokens are allowed after which it can still be finished.
//!
//! Some allowed token always lowers a position's need, so a text whose need stays within the budget
//! ends in time. While the budget is far, nothing is checked. Near it, one token of each allowed class
//! is read for real.

use super::distances::{Distances, NEVER};
use super::layout::{Expandable, Parts, REFUSED_HEADER};
use super::need::Reading;
use super::step::{Halt, Stepper};
use super::store::{self, DEAD, PositionId, TERMINATED};
use super::{Matcher, Memory, mask, repeats};
use crate::{MatchError, bits};

#[derive(Clone, Copy)]
pub(super) struct Budget {
    max_tokens: usize,
    /// The step of the first mask that lost a token.
    pub first_change: Option<usize>,
    /// The position and the tokens left that the buffer has a mask for, and what became of that.
    pub known: Option<(PositionId, u32, Narrowing)>,
}

/// What a look at each class did to a mask.
#[derive(Clone, Copy, Default)]
pub(super) struct Narrowing {
    pub is_changed: bool,
    /// Whether single tokens are left out beside whole classes.
    pub has_refused: bool,
}

impl Budget {
    pub fn new(max_tokens: usize) -> Self {
        Self { max_tokens, first_change: None, known: None }
    }
}

/// With this key, `covers` remembers the greatest need that one token leaves after a position.
const WORST: u32 = u32::MAX - 2;

impl<M: Memory> Matcher<M> {
    /// A number of tokens that is sure to be enough to finish the text from here, a stop token
    /// included. At the start, it is the least [`max_tokens`](super::MatcherOptions::max_tokens).
    ///
    /// The first call for an artifact works out tables. A borrowed matcher without a budget takes
    /// their room from the end of its buffer, and reports if that is too short.
    pub fn tokens_to_finish(&mut self) -> Result<usize, MatchError> {
        let Self { memory, progress } = self;
        if memory.split_with_distances().2.is_empty() {
            memory.find_distances(
                progress.stops.ids(),
                progress.layout.len_for(progress.used.records),
            )?;
        }
        self.rewind();
        match self.need_after(|_, position| Ok(position), Reading::Exact)? {
            Some(NEVER) | None => Err(MatchError::NoSureEnd),
            Some(need) => Ok(need as usize),
        }
    }

    /// Whether the budget has taken a token out of a mask, here or before an accepted token. If so,
    /// the text may be shorter than the model meant it to be. Drafts and steps that were rolled back
    /// do not count.
    pub fn budget_changed_a_mask(&self) -> bool {
        self.progress.budget.is_some_and(|budget| budget.first_change.is_some())
    }

    pub(super) fn check_budget(&mut self, max_tokens: usize) -> Result<(), MatchError> {
        let needed = self.tokens_to_finish()?;
        if needed > max_tokens { Err(MatchError::BudgetTooSmall { needed }) } else { Ok(()) }
    }

    /// Lowers the budget so that only `left` more tokens may come, or else as far as the text can
    /// still be finished. It is for engines that spend tokens which the matcher does not see.
    #[doc(hidden)]
    pub fn limit_tokens_left(&mut self, left: usize) -> Result<(), MatchError> {
        let steps = self.progress.steps;
        if let Some(budget) =
            self.progress.budget.filter(|it| it.max_tokens > steps.saturating_add(left))
        {
            let max_tokens = budget.max_tokens.min(steps + left.max(self.tokens_to_finish()?));
            self.progress.budget =
                self.progress.budget.map(|budget| Budget { max_tokens, ..budget });
        }
        Ok(())
    }

    /// After the cursor. It is below any need that is unknown.
    #[inline]
    fn tokens_left(&self) -> u32 {
        let max_tokens = self.progress.budget.map_or(usize::MAX, |budget| budget.max_tokens);
        let left = max_tokens.saturating_sub(self.progress.steps + self.progress.ahead);
        left.min(NEVER as usize - 1) as u32
    }

    /// Whether the text can be finished in time from where `change`, which takes no token, leads.
    pub(super) fn is_within_after(
        &mut self,
        change: impl Fn(&mut Stepper<'_>, PositionId) -> Result<PositionId, Halt>,
    ) -> Result<bool, MatchError> {
        let need = self.need_after(change, Reading::Exact)?;
        Ok(need.is_some_and(|need| need <= self.tokens_left()))
    }

    /// Unless the budget is sure to allow every token at the cursor, puts that mask in the buffer.
    #[inline(never)]
    pub(super) fn apply_budget(&mut self) -> Result<Option<Narrowing>, MatchError> {
        if self.progress.cursor == TERMINATED {
            return Ok(None);
        }
        let left = self.tokens_left();
        debug_assert!(self.progress.cursor != DEAD, "only a text that goes on has a mask");
        let most = self.with_distances(|stepper, distances, cursor| {
            let worst = stepper.covers.get([cursor.0, WORST]).unwrap_or(NEVER);
            let ceiling = stepper.below_heads(distances, cursor)?.saturating_add(distances.rise());
            Ok(worst.min(ceiling.saturating_add(1)))
        })?;
        if most < left {
            return Ok(None);
        }
        let known = self.progress.budget.and_then(|budget| budget.known);
        let narrowing =
            match known.filter(|known| (known.0, known.1) == (self.progress.cursor, left)) {
                Some((.., narrowing)) => narrowing,
                None => self.narrow(left)?,
            };
        let super::Progress { budget, cursor, steps, ahead, .. } = &mut self.progress;
        let budget = budget.as_mut().expect("the caller has one");
        budget.known = Some((*cursor, left, narrowing));
        if narrowing.is_changed && *ahead == 0 {
            budget.first_change.get_or_insert(*steps);
        }
        Ok(Some(narrowing))
    }

    /// Writes the mask at the cursor without the tokens that leave a need of `left` or more.
    fn narrow(&mut self, left: u32) -> Result<Narrowing, MatchError> {
        self.forget_narrowed();
        let has_suspects = !self.tables().core.spellings.is_empty() && self.mark_suspects();
        let cursor = self.progress.cursor;
        let (Parts { masks, narrowed, mut stepper, .. }, stop_ids) = self.parts();
        let mask = mask::mask_at(stepper.tables, &mut stepper.store, masks, stop_ids, cursor);
        let (classes, pending) = narrowed.split_at_mut(mask.classes().len());
        classes.copy_from_slice(mask.classes());
        pending.copy_from_slice(mask.classes());
        // A class of nothing but stop ids allows no token, and so loses none.
        for class in stop_ids.iter().filter_map(|&id| stepper.tables.class_of(id)) {
            if class != 0 && stepper.tables.members_of(class).all(|id| stop_ids.contains(&id)) {
                bits::remove(pending, class);
            }
        }

        // A class is judged by a member that no earlier item is in the way of, and the rest singly.
        let (mut narrowing, mut worst) = (Narrowing::default(), 0);
        let mut fits = |this: &mut Self, token: u32, reading| {
            let read = |stepper: &mut Stepper<'_>, position| stepper.read_token(position, token);
            let Some(need) = this.need_after(read, reading)? else { return Ok(false) };
            (worst, narrowing.is_changed) = (need.max(worst), narrowing.is_changed || need >= left);
            Ok(need < left)
        };
        let mut at = 0;
        while let Some((token, class)) = self.next_witness(&mut at, has_suspects) {
            let len = self.tables().core.spellings.of(token).len();
            if !fits(self, token, Reading::Class(len))? {
                bits::remove(self.parts().0.narrowed, class);
            }
        }
        if has_suspects {
            let has_refused = self.acquit(|this, token| fits(this, token, Reading::Exact))?;
            narrowing.has_refused = has_refused;
        }
        let cursor = self.progress.cursor;
        self.parts().0.stepper.covers.set([cursor.0, WORST], worst);
        if !self.tables().core.spellings.is_empty()
            && !self.narrowed_mask(narrowing).mask.allows_any()
        {
            self.allow_single_tokens(left)?;
            narrowing.has_refused = true;
        }
        Ok(narrowing)
    }

    /// The next token that can speak for a class that is still pending, which it then no longer is.
    /// `at` counts through the representatives, and then through all ids.
    fn next_witness(&mut self, at: &mut usize, has_suspects: bool) -> Option<(u32, u32)> {
        let Parts { narrowed, refused, stepper, .. } = self.parts().0;
        let (tables, classes) = (stepper.tables, stepper.tables.class_count());
        let pending = &mut narrowed[tables.class_words()..];
        let suspects = if has_suspects { &refused[REFUSED_HEADER..] } else { &[] };
        while *at != classes || pending.iter().any(|&word| word != 0) {
            let (token, class) = match at.checked_sub(classes) {
                None => (tables.core.classes[*at].token, *at as u32),
                Some(token) => (token as u32, tables.class_of(token as u32)?),
            };
            *at += 1;
            if bits::contains(pending, class) && !bits::contains(suspects, token) {
                bits::remove(pending, class);
                return Some((token, class));
            }
        }
        None
    }

    /// Inside an item, the budget may be too short for a whole class and still do for the token that
    /// the need was counted with: a representative, or a single byte. Allows just those that fit.
    #[cold]
    fn allow_single_tokens(&mut self, left: u32) -> Result<(), MatchError> {
        let (Parts { narrowed, refused, stepper, .. }, _) = self.parts();
        let (tables, (header, refused)) = (stepper.tables, refused.split_at_mut(REFUSED_HEADER));
        header[repeats::HAS_ANY] = 1;
        narrowed.fill(0);
        refused.fill(0);
        let representatives =
            tables.core.classes[1..tables.class_count()].iter().map(|it| it.token);
        let bytes = tables.core.spellings.single_bytes().map(|(_, token)| token);
        representatives.chain(bytes).for_each(|token| bits::insert(refused, token));
        // Those that are left set are the ones that fit.
        self.acquit(|this, token| {
            let read = |stepper: &mut Stepper<'_>, position| stepper.read_token(position, token);
            let fits = this.need_after(read, Reading::Exact)?.is_some_and(|need| need < left);
            Ok(!fits || this.stop_ids().contains(&token))
        })?;
        let Parts { narrowed, refused, stepper, .. } = self.parts().0;
        let (tables, refused) = (stepper.tables, &mut refused[REFUSED_HEADER..]);
        let class_of = |token| tables.class_of(token).unwrap_or(0);
        bits::members(refused).for_each(|token| bits::insert(narrowed, class_of(token)));
        for token in bits::members(narrowed).flat_map(|class| tables.members_of(class)) {
            refused[token as usize / 32] ^= 1 << (token % 32);
        }
        Ok(())
    }

    /// The mask that [`narrow`](Self::narrow) wrote.
    pub(super) fn narrowed_mask(&mut self, narrowing: Narrowing) -> Expandable<'_> {
        let complete = store::is_complete(self.records(), self.progress.cursor);
        if complete {
            // The class of a stop id that the grammar names may be gone, and that id ends the text.
            self.progress.mask_stops = self.progress.stops;
        }
        let (Parts { narrowed, refused, patches, visits, stepper, .. }, stop_ids) = self.parts();
        let classes = &narrowed[..stepper.tables.class_words()];
        let mask = mask::Mask::new(stepper.tables, classes, stop_ids, complete);
        let mask =
            if narrowing.has_refused { mask.without(&refused[REFUSED_HEADER..]) } else { mask };
        Expandable { mask, patches, visits }
    }

    pub(super) fn forget_narrowed(&mut self) {
        if let Some(budget) = &mut self.progress.budget {
            budget.known = None;
        }
    }

    /// The need, with a stop token, where `read` leads from the cursor. None if that is nowhere.
    fn need_after(
        &mut self,
        read: impl Fn(&mut Stepper<'_>, PositionId) -> Result<PositionId, Halt>,
        reading: Reading,
    ) -> Result<Option<u32>, MatchError> {
        let stop = u32::from(!self.stop_ids().is_empty());
        self.with_distances(|stepper, distances, cursor| match read(stepper, cursor)? {
            DEAD => Ok(None),
            TERMINATED => Ok(Some(0)),
            next => Ok(Some(stepper.need(distances, next, reading)?.saturating_add(stop))),
        })
    }

    #[inline(always)]
    fn with_distances<T>(
        &mut self,
        run: impl Fn(&mut Stepper<'_>, &Distances<'_>, PositionId) -> Result<T, Halt>,
    ) -> Result<T, MatchError> {
        self.making_room(|this| {
            let (tables, buffer, words) = this.memory.split_with_distances();
            let super::Progress { layout, used, max_work, cursor, steps, ahead, .. } =
                &mut this.progress;
            let mut stepper = layout.split(tables, buffer, used, *max_work).stepper;
            stepper.now = (*steps + *ahead) as u32;
            run(&mut stepper, &Distances::new(&tables.core.automaton, words), *cursor)
        })
    }
}
