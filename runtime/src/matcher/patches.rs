//! The patches of recent masks. A *patch* is a base, a list of tokens to flip in it, and one of
//! tokens to add.
//!
//! Working one out can read the members of a hundred classes, which lie far apart. But a text has few
//! such masks: in most of an object's strings, say, the mask is the same.

use bytemuck::{Pod, Zeroable};

use crate::bits::{self, slot_among};
use crate::tables::{Base, Expander, Form, Listing, Listings, SHORT};

pub(super) const PATCH_WORDS: usize = size_of::<Patch>() / 4;
/// The length of a list that is too long to be kept.
const UNLISTED: u16 = u16::MAX;

/// All zeros are none.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Patch {
    /// Where its flips start. If it is in the index, its classes lie before them.
    at: u32,
    flips: u16,
    /// The tokens after the flips, which are allowed whatever those gave.
    adds: u16,
    pub base: Base,
    padding: [u8; 3],
}

impl Patch {
    #[inline(always)]
    pub fn is_listed(self) -> bool {
        self.flips != UNLISTED
    }

    /// The flips and the added tokens of a listed patch.
    #[inline(always)]
    pub fn tokens(self, words: &[u32]) -> &[u32] {
        &words[self.at as usize..][..usize::from(self.flips) + usize::from(self.adds)]
    }

    #[inline(always)]
    pub fn write(self, words: &[u32], expander: &Expander<'_>, out: &mut [u32]) {
        let (flips, adds) = self.tokens(words).split_at(self.flips.into());
        expander.write(self.base, flips, out);
        adds.iter().for_each(|&token| bits::insert(out, token));
    }
}

/// When the patches have filled their words, all are forgotten.
pub(super) struct Patches<'s> {
    /// By the hash of their classes. A sparse mask's patch is quicker to make than to find.
    pub index: &'s mut [Patch],
    /// The memo of [`Expander::nearest`].
    pub bases: &'s mut [u32],
    pub words: &'s mut [u32],
    pub used: &'s mut u32,
}

impl Patches<'_> {
    /// The patch of `classes`. If the others are dropped to make room for it, `forget` is called.
    #[inline(always)]
    pub fn of(&mut self, classes: &[u32], expander: &Expander<'_>, forget: impl FnOnce()) -> Patch {
        if expander.is_sparse(classes) {
            let (at, flips) = self.make_room(&[], forget);
            let len = expander.list_sparse(classes, flips);
            return self.keep(at, Base::EMPTY, Some(len));
        }
        let slot = slot_among(self.index.len(), hash(classes));
        if !self.is_of(self.index[slot], classes) {
            let base = expander.nearest(classes, self.bases);
            let ((at, flips), mut fits) = (self.make_room(classes, forget), true);
            let len = expander.list_flips(base, classes, flips, |_| fits = false);
            self.index[slot] = self.keep(at, base, fits.then_some(len));
        }
        self.index[slot]
    }

    /// The patch of the union of the sets that `find` adds, unless it gives up or they are all empty.
    #[inline(always)]
    pub fn of_union(
        &mut self,
        forget: impl FnOnce(),
        find: impl FnOnce(&mut Union<'_>) -> Option<()>,
    ) -> Option<Patch> {
        let (at, room) = self.make_room(&[], forget);
        let mut union = Union { room, len: 0, flips: None, base: Base::EMPTY };
        find(&mut union)?;
        let Union { len, flips, base, .. } = union;
        let flips = flips.or((len > 0).then_some(0))?;
        let (flips, adds) = (flips as u16, (len - flips) as u16);
        Some(Patch { flips, adds, ..self.keep(at, base, Some(len)) })
    }

    #[inline(always)]
    fn is_of(&self, patch: Patch, classes: &[u32]) -> bool {
        let Some(start) = (patch.at as usize).checked_sub(classes.len()) else { return false };
        self.words[start..].iter().zip(classes).fold(0, |any, (a, b)| any | a ^ b) == 0
    }

    /// Writes `key`, and returns the place and the room after it.
    #[inline(always)]
    fn make_room(&mut self, key: &[u32], forget: impl FnOnce()) -> (u32, &mut [u32]) {
        let room = (self.words.len() / 4).min(usize::from(UNLISTED) - 1);
        if *self.used as usize + key.len() + room > self.words.len() {
            *self.used = 0;
            self.index.fill(Patch::zeroed());
            forget();
        }
        let (own, rest) = self.words[*self.used as usize..].split_at_mut(key.len());
        own.copy_from_slice(key);
        (*self.used + key.len() as u32, &mut rest[..room])
    }

    #[inline(always)]
    fn keep(&mut self, at: u32, base: Base, len: Option<usize>) -> Patch {
        *self.used = at + len.unwrap_or(0) as u32;
        Patch { at, flips: len.map_or(UNLISTED, |len| len as u16), base, ..Patch::zeroed() }
    }
}

/// The list of a patch that is being made of listings: one's flips, then the others' tokens.
pub(super) struct Union<'u> {
    room: &'u mut [u32],
    len: usize,
    flips: Option<usize>,
    base: Base,
}

impl Union<'_> {
    /// Most sets are short, and no branch predictor knows whether they count.
    #[inline(always)]
    pub fn add_if(&mut self, counts: bool, listings: &Listings<'_>, set: Listing) -> Option<()> {
        let Some((len, words)) = listings.short_list(set) else {
            return if counts { self.add(listings, set) } else { Some(()) };
        };
        *self.room[self.len..].first_chunk_mut::<SHORT>()? = *words;
        self.len += len * usize::from(counts);
        Some(())
    }

    /// Fails if `set` is not listed, or is a second one with flips, or does not fit.
    #[inline(always)]
    pub fn add(&mut self, listings: &Listings<'_>, set: Listing) -> Option<()> {
        let list = listings.list(set);
        let room = self.room.get_mut(..self.len + list.len())?;
        if set.form == Form::MEMBERS {
            room[self.len..].copy_from_slice(list);
        } else if set.form == Form::FLIPS && self.flips.is_none() {
            room.copy_within(..self.len, list.len());
            room[..list.len()].copy_from_slice(list);
            (self.flips, self.base) = (Some(list.len()), set.base);
        } else {
            return None;
        }
        self.len = room.len();
        Some(())
    }
}

/// A sum, so that the words are mixed side by side.
#[inline(always)]
fn hash(classes: &[u32]) -> usize {
    let mix = |(&word, at): (&u32, u32)| {
        (word ^ word >> 15).wrapping_mul(at.wrapping_mul(0x3c6e_f372) ^ 0x9e37_79b9)
    };
    classes.iter().zip(0..).map(mix).fold(0, u32::wrapping_add) as usize >> 24
}
