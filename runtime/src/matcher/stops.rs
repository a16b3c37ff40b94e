//! Stop ids that the grammar names, such as the token that ends a tool call. Such an id is also
//! allowed where it is the last token of a complete text.

use super::{Matcher, Memory, store};
use crate::format::{FIRST_LETTER, NO_LETTER};
use crate::tables::Tables;
use crate::{MAX_STOP_IDS, MatchError};

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Stops {
    count: usize,
    ids: [u32; MAX_STOP_IDS],
}

impl Stops {
    pub fn new(given: &[u32]) -> Result<Self, MatchError> {
        let mut stops = Self { count: given.len(), ..Self::default() };
        stops.ids.get_mut(..given.len()).ok_or(MatchError::TooManyStopIds)?.copy_from_slice(given);
        Ok(stops)
    }

    #[inline]
    pub fn ids(&self) -> &[u32] {
        &self.ids[..self.count]
    }
}

/// The letter of a token that some terminal lists. The first letter is that of all others.
pub(super) fn own_letter(tables: &Tables<'_>, token: u32) -> Option<u32> {
    let letter = tables.core.classes[tables.class_of(token)? as usize].letter;
    (letter != NO_LETTER && letter != FIRST_LETTER).then_some(letter)
}

impl<M: Memory> Matcher<M> {
    /// Whether the text at the cursor is complete once `stop` is read as a token terminal.
    pub(super) fn is_completed_by(&mut self, stop: u32) -> Result<bool, MatchError> {
        let Some(letter) = own_letter(self.tables(), stop) else { return Ok(false) };
        let next = self.after_cursor(|stepper, position| stepper.read_symbol(position, letter))?;
        Ok(store::is_complete(self.records(), next))
    }

    /// Leaves those that complete the text out of the next mask's stop ids: their classes allow them.
    #[cold]
    pub(super) fn sift_stops(&mut self) -> Result<(), MatchError> {
        let (all, mut kept) = (self.progress.stops, Stops::default());
        for &id in all.ids() {
            kept.ids[kept.count] = id;
            kept.count += usize::from(!self.is_completed_by(id)?);
        }
        self.progress.mask_stops = kept;
        Ok(())
    }
}
