//! A loaded artifact.

mod cards;
mod directory;
mod expand;
mod lister;
mod listings;
mod moves;
mod needs;
#[cfg(feature = "std")]
mod owned_cards;

use core::mem::offset_of;

use crate::LoadError;
use crate::bits::{self, words_for};
use crate::format::{
    Call, Container, Core, DERIVED_VERSION, Derived, Header, Spellings, TokenClasses, Unpacker,
};
use cards::Cards;
pub(crate) use directory::Base;
use expand::Counts;
pub(crate) use expand::Expander;
pub(crate) use listings::{Entry, Form, Listing, Listings, SHORT};
pub(crate) use moves::{Kind, Move};
pub(crate) use needs::{Needs, Offers};
#[cfg(feature = "std")]
pub(crate) use owned_cards::OwnedCards;

/// The options of [`Tables::load`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct LoadOptions {
    /// The largest artifact to load, in bytes after decompression. The default is 1 GiB.
    pub max_bytes: u64,
    /// The bytes to spend on ready token bitmasks, and again on ready lists of tokens. They make
    /// filling a bitmask several times faster. Zero suits a caller that uses class masks alone.
    /// The default is 4 MiB.
    pub base_bytes: usize,
}

impl Default for LoadOptions {
    fn default() -> Self {
        Self { max_bytes: 1 << 30, base_bytes: 4 << 20 }
    }
}

/// A loaded and validated artifact. It never changes, so threads can share it.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Tables<'a> {
    /// The vocabulary's own bytes, if it shares them and they alone decide a token's step. Those of
    /// common tokens are in the processor's caches, where a grammar's classes may not be.
    pub(crate) texts: Spellings<'a>,
    /// Empty unless there are `texts`.
    pub(crate) cards: Cards<'a>,
    pub(crate) has_items: bool,
    /// Beside the listings and the expander's first fields, since every bitmask needs these too.
    pub(crate) class_words: usize,
    pub(crate) bitmask_words: usize,
    pub(crate) listings: Listings<'a>,
    pub(crate) expander: Expander<'a>,
    pub(crate) core: Core<'a>,
    pub(crate) derived: Derived<'a>,
}

impl<'a> Tables<'a> {
    /// The bytes of buffer that [`load`](Self::load) needs for `file`, where it now lies. An
    /// uncompressed file that is aligned to four bytes is used in place, and needs the least.
    pub fn buffer_len(file: &[u8], options: &LoadOptions) -> Result<usize, LoadError> {
        Ok(Self::open(file, options)?.1)
    }

    /// Validates `file` and loads it, with `buffer` as its only memory.
    pub fn load(
        file: &'a [u8],
        buffer: &'a mut [u8],
        options: &LoadOptions,
    ) -> Result<Self, LoadError> {
        let (container, needed) = Self::open(file, options)?;
        if buffer.len() < needed {
            return Err(LoadError::BufferTooShort { needed });
        }
        let header = &container.header;
        let mut unpacker = Unpacker::new(&container, buffer);
        let core = Core::read(unpacker.unpack(container.core)?, header)?;
        let derived = Derived::read(unpacker.unpack(container.derived)?, header, &core)?;
        let buffers = lens_of(counts_of(header), container.derived.len, options)
            .map(|bytes| bytemuck::cast_slice_mut(unpacker.take(bytes)));
        Ok(Self::of_parts(core, derived, buffers))
    }

    /// The parts must be valid.
    pub(crate) fn of_parts(
        core: Core<'a>,
        derived: Derived<'a>,
        [listings, buffers @ ..]: [&'a mut [u32]; 5],
    ) -> Self {
        let expander = Expander::new(&core, derived.bases, buffers);
        let unlisted = Self { expander, ..Self::for_class_masks(core, derived) };
        Self { listings: lister::list(&unlisted, listings).unwrap_or_default(), ..unlisted }
    }

    fn open<'f>(
        file: &'f [u8],
        options: &LoadOptions,
    ) -> Result<(Container<'f>, usize), LoadError> {
        let container = Container::open(file, options.max_bytes)?;
        if container.header.derived_version != DERIVED_VERSION {
            return Err(LoadError::NeedsUpgrade);
        }
        let pieces = lens_of(counts_of(&container.header), container.derived.len, options);
        let needed =
            Unpacker::buffer_len(&container, &[container.core, container.derived], &pieces);
        Ok((container, needed))
    }

    /// The bytes of each buffer that [`of_parts`](Self::of_parts) takes.
    #[cfg(feature = "std")]
    pub(crate) fn buffer_lens(core: &Core<'_>, derived: &Derived<'_>) -> [usize; 5] {
        let (classes, tokens) = (core.class_count(), core.token_classes.len());
        let shared_bases = match core.token_classes {
            TokenClasses::Grouped(it) => it.groups.bases.len() / crate::format::base_stride(tokens),
            _ => 0,
        };
        let (listed, bases) =
            (core.token_classes.max_own(), derived.bases.len() / words_for(classes));
        let counts = Counts { classes, tokens, listed, bases, shared_bases };
        let mut derived_bytes = 0;
        derived.write(&mut |bytes| derived_bytes += bytes.len());
        lens_of(counts, derived_bytes, &LoadOptions::default())
    }

    /// The number of token ids, which is the model's number of logits.
    pub fn vocab_size(&self) -> usize {
        self.core.token_classes.len()
    }

    /// The number of token classes, with the dead class 0.
    pub fn class_count(&self) -> usize {
        self.core.class_count()
    }

    /// The number of the automaton's states.
    pub fn state_count(&self) -> usize {
        self.core.automaton.state_count()
    }

    /// The words of a class mask.
    pub fn class_words(&self) -> usize {
        self.class_words
    }

    /// The words of a token bitmask.
    pub fn bitmask_words(&self) -> usize {
        self.bitmask_words
    }

    /// The stop ids of a matcher that is given none.
    pub fn stop_ids(&self) -> &'a [u32] {
        self.core.stop_ids
    }

    /// The fingerprint of the vocabulary that the artifact was compiled for.
    pub fn fingerprint(&self) -> [u8; 32] {
        self.core.fingerprint
    }

    /// The class of every token.
    #[doc(hidden)]
    pub fn token_classes(&self) -> TokenClasses<'a> {
        self.core.token_classes
    }

    /// The class of `token`, or `None` outside the vocabulary.
    #[inline]
    pub fn class_of(&self, token: u32) -> Option<u32> {
        self.core.token_classes.get(token)
    }

    /// The tokens of a live `class`.
    pub(crate) fn members_of(&self, class: u32) -> impl Iterator<Item = u32> {
        let candidates = self.expander.candidates_of(class).iter().copied();
        candidates.filter(move |&token| self.class_of(token) == Some(class))
    }

    /// The id and bytes of a shortest member of `class`, or `None` for the dead class and past the
    /// last one. A class that only token terminals match has no bytes.
    pub fn representative(&self, class: u32) -> Option<(u32, &'a [u8])> {
        let live = (1..self.class_count()).contains(&(class as usize));
        live.then(|| (self.core.classes[class as usize].token, self.core.bytes_of(class)))
    }

    /// Tables that give class masks only, from parts that are not yet in a file.
    #[doc(hidden)]
    pub fn for_class_masks(core: Core<'a>, derived: Derived<'a>) -> Self {
        let [class_words, bitmask_words] = [core.class_count(), core.vocab_size()].map(words_for);
        let (texts, cards, listings, expander) = Default::default();
        let has_items = core.automaton.registers.has_items();
        Self {
            texts,
            cards,
            has_items,
            core,
            derived,
            class_words,
            bitmask_words,
            listings,
            expander,
        }
    }

    #[doc(hidden)]
    pub fn core(&self) -> &Core<'a> {
        &self.core
    }

    /// Fetches the fields that writing a listing or a patch reads.
    #[inline(always)]
    pub(crate) fn prefetch_for_write(&self) {
        let bytes = offset_of!(Self, expander) - offset_of!(Self, bitmask_words);
        crate::cpu::prefetch_start(&self.bitmask_words, bytes + Expander::WRITE_BYTES);
    }

    /// Fetches the fields that a glide reads.
    #[inline(always)]
    pub(crate) fn prefetch_for_read(&self) {
        crate::cpu::prefetch_start(self, offset_of!(Self, bitmask_words));
    }

    /// The calls of `state` that can start with `symbol`.
    #[inline(always)]
    pub(crate) fn calls_on(&self, state: u32, symbol: u32) -> impl Iterator<Item = &Call> {
        let calls = self.core.automaton.calls_of(state).iter();
        calls.filter(move |call| bits::contains(self.first_symbols(call.module), symbol))
    }

    /// The symbols that `module` can start with.
    #[inline]
    pub(crate) fn first_symbols(&self, module: u32) -> &'a [u32] {
        let words = words_for(self.core.automaton.symbol_count as usize);
        &self.derived.firsts[module as usize * words..][..words]
    }
}

fn lens_of(counts: Counts, derived_bytes: usize, options: &LoadOptions) -> [usize; 5] {
    let [starts, lists, directory, bases] = Expander::buffer_lens(counts, options.base_bytes);
    [lister::buffer_len(derived_bytes, options.base_bytes), starts, lists, directory, bases]
}

fn counts_of(header: &Header) -> Counts {
    let (classes, tokens) = (header.class_count as usize, header.vocab_size as usize);
    Counts { classes, tokens, listed: tokens, bases: header.base_count as usize, shared_bases: 0 }
}

impl core::fmt::Debug for Tables<'_> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Tables")
            .field("vocab_size", &self.vocab_size())
            .field("classes", &self.class_count())
            .field("states", &self.state_count())
            .finish()
    }
}
