//! The tokens of the rows' sets, listed when the tables are loaded.
//!
//! A schema's mask is mostly one small set, or a few beside a large one. It is then written from
//! these lists, without a class mask.

use bytemuck::{Pod, Zeroable};

use super::{Base, Expander};
use crate::cpu;
use crate::format::Derived;

/// The most tokens of a list without a base, and of one with a base.
const MAX_MEMBERS: usize = 160;
const MAX_FLIPS: usize = 512;
/// A row with more sets is quicker to apply to a class mask.
const MAX_SETS: usize = 64;
/// The sets with too many flips, after which no large one is tried. It bounds the time of a load.
const MAX_FAILURES: usize = 64;
/// A text visits so little of a larger grammar that listing it costs more than it saves.
const MAX_DERIVED_BYTES: usize = 512 << 10;
/// The lists of JSON's strings and numbers are long beside a small schema's tables.
const SPARE_BYTES: usize = 16 << 10;

/// Where a set's tokens are. All zeros are a set that is not listed.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Listing {
    at: u32,
    len: u16,
    pub base: Base,
    flags: u8,
}

impl Listing {
    const TRIED: u8 = 1;
    const LISTED: u8 = 2;
    const MEMBERS: u8 = 4;
    // Only the first set of a state's row has these.
    const JUDGED: u8 = 8;
    const USABLE: u8 = 16;
    const WHOLE: u8 = 32;
    const ASKS: u8 = 64;

    /// Whether the set's tokens are the base, with those of the list flipped.
    #[inline(always)]
    pub fn is_listed(self) -> bool {
        self.flags & Self::LISTED != 0
    }

    /// Whether the list is just the set's tokens, which can then be added to those of another.
    #[inline(always)]
    pub fn lists_members(self) -> bool {
        self.flags & Self::MEMBERS != 0
    }

    /// Whether a state's mask is worth trying as a union of listings.
    #[inline(always)]
    pub fn is_usable(self) -> bool {
        self.flags & Self::USABLE != 0
    }

    /// Whether it is not empty, and all that a state allows on any stack.
    #[inline(always)]
    pub fn is_whole(self) -> bool {
        self.flags & Self::WHOLE != 0
    }

    /// Whether some of what a state allows has a condition.
    #[inline(always)]
    pub fn asks(self) -> bool {
        self.flags & Self::ASKS != 0
    }
}

/// What the buffer has no room for is not listed.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Listings<'a> {
    /// The first set of each state's row.
    pub of_state: &'a [Listing],
    lists: &'a [u32],
    pub of_set: &'a [Listing],
}

impl<'a> Listings<'a> {
    /// The bytes of the buffer, for a derived part of so many.
    pub fn buffer_len(derived_bytes: usize, base_bytes: usize) -> usize {
        match derived_bytes {
            ..=MAX_DERIVED_BYTES => (derived_bytes + SPARE_BYTES).min(base_bytes) / 4 * 4,
            _ => 0,
        }
    }

    pub fn new(
        derived: &Derived<'_>,
        expander: &Expander<'_>,
        class_words: usize,
        buffer: &'a mut [u32],
    ) -> Self {
        let (states, sets) = (derived.states.len(), derived.sets.len());
        let Some((fixed, lists)) = buffer.split_at_mut_checked(2 * (states + sets) + class_words)
        else {
            return Self::default();
        };
        fixed.fill(0);
        let (classes, listings) = fixed.split_at_mut(class_words);
        let (of_state, of_set) = bytemuck::cast_slice_mut(listings).split_at_mut(states);
        let mut lister = Lister { derived, expander, of_set, classes, lists, used: 0, failures: 0 };
        for (listing, state) in of_state.iter_mut().zip(derived.states) {
            let first = derived.sets_of(state.row).start;
            if lister.of_set[first].flags & Listing::JUDGED == 0 {
                let verdict = lister.list_with_parts(state.row);
                lister.of_set[first].flags |= Listing::JUDGED | verdict;
            }
            *listing = lister.of_set[first];
        }
        Self { of_state, lists: lister.lists, of_set: lister.of_set }
    }

    #[inline(always)]
    pub fn list(&self, listing: Listing) -> &'a [u32] {
        &self.lists[listing.at as usize..][..listing.len.into()]
    }
}

struct Lister<'l, 'a> {
    derived: &'l Derived<'l>,
    expander: &'l Expander<'l>,
    of_set: &'a mut [Listing],
    classes: &'l mut [u32],
    lists: &'a mut [u32],
    used: usize,
    failures: usize,
}

impl Lister<'_, '_> {
    /// Lists the sets of a state's row, of what that includes, and of its branches. Returns the
    /// flags that speak of them all.
    fn list_with_parts(&mut self, row: u32) -> u8 {
        let derived = self.derived;
        let branches = derived.branches.of(row).iter().map(|branch| branch.row);
        let rows = [row].into_iter().chain(derived.part_of(row)).chain(branches);
        let lens = rows.clone().map(|row| derived.sets_of(row).len());
        let (count, most) = lens.fold((0, 0), |(count, most), len| (count + 1, len.max(most)));
        if most > MAX_SETS {
            return 0;
        }
        for set in rows.flat_map(|row| derived.sets_of(row)) {
            if self.of_set[set].flags & Listing::TRIED == 0 {
                let mut listing = self.list_set(set).unwrap_or(Listing::zeroed());
                listing.flags |= self.of_set[set].flags | Listing::TRIED;
                (self.of_set[set], self.used) = (listing, self.used + usize::from(listing.len));
            }
        }
        match (count, most) {
            _ if !self.of_set[derived.sets_of(row).start].is_listed() => 0,
            (1, 1) if derived.sure_items(row).next().is_some() => Listing::USABLE | Listing::WHOLE,
            (_, 1) => Listing::USABLE,
            _ => Listing::USABLE | Listing::ASKS,
        }
    }

    fn list_set(&mut self, set: usize) -> Option<Listing> {
        let Self { derived, expander, used, .. } = *self;
        let room = self.lists[used..].get_mut(..MAX_FLIPS)?;
        let listing = |base, len, flags| Listing { at: used as u32, len: len as u16, base, flags };
        if let Some(len) = expander.list_members(derived.items_of(set), &mut room[..MAX_MEMBERS]) {
            return Some(listing(Base::EMPTY, len, Listing::LISTED | Listing::MEMBERS));
        }
        if self.failures == MAX_FAILURES {
            return None;
        }
        cpu::widened(
            #[inline(always)]
            || {
                self.classes.fill(0);
                derived.insert(set, self.classes);
                let (base, mut fits) = (expander.nearest(self.classes, &mut [0]), true);
                let len = expander.list_flips(base, self.classes, room, |_| fits = false);
                self.failures += usize::from(!fits);
                fits.then(|| listing(base, len, Listing::LISTED))
            },
        )
    }
}
