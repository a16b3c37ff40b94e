//! The patches of recent positions. A text comes back to them all the time, as with each token of a
//! string.

use bytemuck::{Pod, Zeroable};

use super::patches::Patch;
use super::store::{HEADER, PositionId};
use crate::bits::slot_among;

pub(super) const VISIT_WORDS: usize = size_of::<Visit>() / 4;

/// All zeros say nothing, since no matcher is at the dead position.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Visit {
    pub position: PositionId,
    /// A listed one, which gives all of the mask but for the stop ids.
    pub patch: Patch,
}

/// A position has at least one pair, so those that were made in a row get slots in a row.
#[inline(always)]
pub(super) fn slot_of(visits: &[Visit], position: PositionId) -> usize {
    slot_among(visits.len(), position.0 as usize / (HEADER + 2))
}
