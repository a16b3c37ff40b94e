//! Moving the cursor over a token or a byte.

use super::step::{Halt, Stepper};
use super::store::{self, DEAD, PositionId, TERMINATED};
use super::{Matcher, Memory};
use crate::MatchError;

/// With more heads, a class's shortest member and its remembered steps beat a token's own bytes.
const FEW_HEADS: usize = 2;

impl<M: Memory> Matcher<M> {
    #[inline]
    pub(super) fn read_token(&mut self, token: u32) -> Result<bool, MatchError> {
        if self.progress.budget.is_some()
            && self.apply_budget()?.is_some()
            && !self.mask_at_cursor()?.mask.allows(token)
        {
            self.progress.cursor = DEAD;
            return Ok(false);
        }
        if self.stop_ids().contains(&token) {
            let complete = store::is_complete(self.records(), self.progress.cursor)
                || self.is_completed_by(token)?;
            self.progress.cursor = if complete { TERMINATED } else { DEAD };
            self.progress.ahead += 1;
            return Ok(complete);
        }
        self.progress.cursor = self.making_room(
            #[inline(always)]
            |this| this.after_token(token),
        )?;
        let is_read = self.progress.cursor != DEAD;
        self.progress.ahead += 1;
        if is_read && self.progress.layout.has_parts {
            self.end_parts()?;
        }
        Ok(is_read)
    }

    /// Where `token` leads from the cursor. One that glides builds no stepper.
    #[inline(always)]
    fn after_token(&mut self, token: u32) -> Result<PositionId, Halt> {
        let cursor = self.progress.cursor;
        let Stepper { tables, mut store, .. } = self.parts().0.stepper;
        let mut rest = tables.texts.of(token);
        if rest.is_empty() || store.heads(cursor).len() > FEW_HEADS {
            return self.after_class(token);
        }
        let (position, left) = (store.glide(tables, cursor, &mut rest)?, rest.len());
        if left == 0 { Ok(position) } else { self.after_rest(position, token, left) }
    }

    #[inline(never)]
    fn after_class(&mut self, token: u32) -> Result<PositionId, Halt> {
        let cursor = self.progress.cursor;
        self.parts().0.stepper.read_token(cursor, token)
    }

    /// Reads the last bytes of `token`, which a glide to `from` has left.
    #[inline(never)]
    fn after_rest(
        &mut self,
        from: PositionId,
        token: u32,
        left: usize,
    ) -> Result<PositionId, Halt> {
        let mut stepper = self.parts().0.stepper;
        let text = stepper.tables.texts.of(token);
        stepper.read_after_glide(from, &text[text.len() - left..])
    }

    pub(super) fn read_byte(&mut self, byte: u8) -> Result<bool, MatchError> {
        self.advance(|stepper, position| stepper.read_symbol(position, byte.into()))
    }

    /// Moves the cursor by `read`. False when that leads nowhere.
    #[inline]
    pub(super) fn advance(
        &mut self,
        read: impl Fn(&mut Stepper<'_>, PositionId) -> Result<PositionId, Halt>,
    ) -> Result<bool, MatchError> {
        self.progress.cursor = self.after_cursor(read)?;
        Ok(self.progress.cursor != DEAD)
    }

    /// Where `read` leads from the cursor, making room as needed.
    #[inline(always)]
    pub(super) fn after_cursor(
        &mut self,
        read: impl Fn(&mut Stepper<'_>, PositionId) -> Result<PositionId, Halt>,
    ) -> Result<PositionId, MatchError> {
        self.making_room(
            #[inline(always)]
            |this| {
                let cursor = this.progress.cursor;
                read(&mut this.parts().0.stepper, cursor)
            },
        )
    }
}
