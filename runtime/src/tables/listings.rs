//! The tokens of the rows' sets, listed when the tables are loaded.
//!
//! A schema's mask is mostly one small set, or a few beside a large one. It is then written from
//! these lists, without a class mask. A row's *plan* names its sets side by side, each with what
//! decides whether it counts: those of the row, of what that includes, and of its branches.

use bytemuck::{Pod, Zeroable, cast_slice};

use super::{Base, Needs};

/// A short list is copied with so many words, since a copy of its own length takes longer.
pub(crate) const SHORT: usize = 8;
pub(super) const ENTRY_WORDS: usize = size_of::<Entry>() / 4;

#[derive(Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Form(u8);

impl Form {
    pub(super) const UNTRIED: Self = Self(0);
    pub const UNLISTED: Self = Self(1);
    /// The list is a plan, none of whose entries has a condition.
    pub const PLAN: Self = Self(2);
    pub const PLAN_THAT_ASKS: Self = Self(3);
    /// The set's tokens are the base, with those of the list flipped.
    pub const FLIPS: Self = Self(4);
    /// The list is just the set's tokens, which can then be added to those of another.
    pub const MEMBERS: Self = Self(5);
}

/// Where a list is.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Listing {
    pub(super) at: u32,
    pub(super) len: u16,
    pub base: Base,
    pub form: Form,
}

impl Listing {
    #[inline(always)]
    pub fn has_tokens(self) -> bool {
        self.form.0 >= Form::FLIPS.0
    }

    #[inline(always)]
    pub fn is_plan(self) -> bool {
        matches!(self.form, Form::PLAN | Form::PLAN_THAT_ASKS)
    }
}

/// A set in a plan. If one that is not listed counts, the plan does not give the mask.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Entry {
    pub needs: Needs,
    /// The number of the branch that the set is in, if `needs` leave a doubt.
    pub branch: u16,
    /// What must hold of the stack.
    pub condition: u16,
    /// In a state's plan, the set's listing. In a return's, a word's number and its part of the set.
    pub items: [u32; 2],
}

impl Entry {
    pub const NO_CONDITION: u16 = u16::MAX;

    #[inline(always)]
    pub fn set(self) -> Listing {
        bytemuck::cast(self.items)
    }
}

/// The plan of the row for a return from `module`. All zeros are none, since module 0 never returns.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct ReturnPlan {
    pub(super) at: u32,
    pub(super) len: u16,
    pub(super) module: u16,
}

/// What the buffer has no room for is not listed.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Listings<'a> {
    /// A plan, or the tokens that the state allows on any stack if it allows no others. There is
    /// then at least one.
    pub of_state: &'a [Listing],
    /// With [`SHORT`] words after the last.
    pub(super) lists: &'a [u32],
    /// Most states are returned to by one module at most.
    pub of_return: &'a [ReturnPlan],
}

impl<'a> Listings<'a> {
    #[inline(always)]
    pub fn list(&self, listing: Listing) -> &'a [u32] {
        &self.lists[listing.at as usize..][..listing.len.into()]
    }

    /// The number of a set's members and some words that start with them, if it has so few.
    #[inline(always)]
    pub fn short_list(&self, set: Listing) -> Option<(usize, &'a [u32; SHORT])> {
        let is_short = (set.form == Form::MEMBERS) & (usize::from(set.len) <= SHORT);
        Some((set.len.into(), self.lists[set.at as usize..].first_chunk().filter(|_| is_short)?))
    }

    #[inline(always)]
    pub fn return_plan(&self, module: u32, state: u32) -> Option<Listing> {
        let plan =
            self.of_return.get(state as usize).filter(|it| u32::from(it.module) == module)?;
        Some(Listing { at: plan.at, len: plan.len, base: Base::EMPTY, form: Form::PLAN_THAT_ASKS })
    }

    #[inline(always)]
    pub fn entries(&self, plan: Listing) -> &'a [Entry] {
        cast_slice(self.list(plan).as_chunks::<ENTRY_WORDS>().0)
    }
}
