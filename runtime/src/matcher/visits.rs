//! What happened at recent positions. Texts come back to them all the time: with each token of a
//! string, and with each object of a list. Such a step reads next to nothing of the tables.

use bytemuck::{Pod, Zeroable};

use super::patches::Patch;
use super::store::{DEAD, HEADER, PositionId};
use crate::bits::slot_among;

pub(super) const VISIT_WORDS: usize = size_of::<Visit>() / 4;

/// All zeros say nothing.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Visit {
    position: PositionId,
    /// The last token that was read there, and where it led.
    token: u32,
    next: PositionId,
    /// A listed one, which gives all of the mask but for the stop ids.
    patch: Patch,
}

pub(super) struct Visits<'s>(pub &'s mut [Visit]);

impl Visits<'_> {
    /// A position has at least one pair, so those that were made in a row get slots in a row.
    #[inline(always)]
    fn place(&self, position: PositionId) -> usize {
        slot_among(self.0.len(), position.0 as usize / (HEADER + 2))
    }

    #[inline(always)]
    pub fn slot(&self, position: PositionId) -> &Visit {
        &self.0[self.place(position)]
    }

    #[inline(always)]
    pub fn next(&self, position: PositionId, token: u32) -> Option<PositionId> {
        let visit = self.slot(position);
        ((visit.position, visit.token) == (position, token) && visit.next != DEAD)
            .then_some(visit.next)
    }

    #[inline(always)]
    pub fn patch(&self, position: PositionId) -> Option<Patch> {
        let visit = self.slot(position);
        (visit.position == position && visit.patch.is_some()).then_some(visit.patch)
    }

    #[inline(always)]
    pub fn set_next(&mut self, position: PositionId, token: u32, next: PositionId) {
        let visit = self.claim(position);
        (visit.token, visit.next) = (token, next);
    }

    #[inline(always)]
    pub fn set_patch(&mut self, position: PositionId, patch: Patch) {
        self.claim(position).patch = patch;
    }

    pub fn clear(&mut self) {
        self.0.fill(Visit::zeroed());
    }

    #[inline(always)]
    fn claim(&mut self, position: PositionId) -> &mut Visit {
        let visit = &mut self.0[self.place(position)];
        if visit.position != position {
            *visit = Visit { position, ..Visit::zeroed() };
        }
        visit
    }
}
