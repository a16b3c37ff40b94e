//! A loaded artifact.

mod directory;
mod expand;

use crate::LoadError;
use crate::bits::words_for;
use crate::format::{Container, Core, DERIVED_VERSION, Derived, Header, TokenClasses, Unpacker};
pub(crate) use directory::Base;
use expand::Counts;
pub(crate) use expand::Expander;

/// The options of [`Tables::load`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct LoadOptions {
    /// The largest artifact to load, in bytes after decompression. The default is 1 GiB.
    pub max_bytes: u64,
    /// The bytes to spend on ready token bitmasks, which make filling a bitmask several times
    /// faster. Zero suits a caller that uses class masks alone. The default is 4 MiB.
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
    pub(crate) core: Core<'a>,
    pub(crate) derived: Derived<'a>,
    /// Beside the expander's first fields, since every bitmask needs these too.
    class_words: usize,
    bitmask_words: usize,
    pub(crate) expander: Expander<'a>,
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
        let buffers = Expander::buffer_lens(counts_of(header), options.base_bytes)
            .map(|bytes| bytemuck::cast_slice_mut(unpacker.take(bytes)));
        Ok(Self::new(core, derived, Expander::new(&core, derived.bases, buffers)))
    }

    fn new(core: Core<'a>, derived: Derived<'a>, expander: Expander<'a>) -> Self {
        let [class_words, bitmask_words] = [core.class_count(), core.vocab_size()].map(words_for);
        Self { core, derived, class_words, bitmask_words, expander }
    }

    fn open<'f>(
        file: &'f [u8],
        options: &LoadOptions,
    ) -> Result<(Container<'f>, usize), LoadError> {
        let container = Container::open(file, options.max_bytes)?;
        if container.header.derived_version != DERIVED_VERSION {
            return Err(LoadError::NeedsUpgrade);
        }
        let pieces = Expander::buffer_lens(counts_of(&container.header), options.base_bytes);
        let needed =
            Unpacker::buffer_len(&container, &[container.core, container.derived], &pieces);
        Ok((container, needed))
    }

    /// The bytes of each buffer that [`of_parts`](Self::of_parts) takes.
    #[cfg(feature = "std")]
    pub(crate) fn buffer_lens(core: &Core<'_>, derived: &Derived<'_>) -> [usize; 4] {
        let (classes, tokens) = (core.class_count(), core.token_classes.len());
        let shared_bases = match core.token_classes {
            TokenClasses::Grouped(it) => it.groups.bases.len() / crate::format::base_stride(tokens),
            _ => 0,
        };
        let (listed, bases) =
            (core.token_classes.max_own(), derived.bases.len() / words_for(classes));
        let counts = Counts { classes, tokens, listed, bases, shared_bases };
        Expander::buffer_lens(counts, LoadOptions::default().base_bytes)
    }

    /// Tables that the compiler has just made, which need no checking.
    #[cfg(feature = "std")]
    pub(crate) fn of_parts(
        core: Core<'a>,
        derived: Derived<'a>,
        buffers: [&'a mut [u32]; 4],
    ) -> Self {
        Self::new(core, derived, Expander::new(&core, derived.bases, buffers))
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
        Self::new(core, derived, Expander::default())
    }

    #[doc(hidden)]
    pub fn core(&self) -> &Core<'a> {
        &self.core
    }

    /// Fetches the fields that writing a known patch reads.
    #[inline(always)]
    pub(crate) fn prefetch_for_write(&self) {
        crate::cpu::prefetch(&self.bitmask_words);
        self.expander.prefetch_for_write();
    }

    /// The symbols that `module` can start with.
    #[inline]
    pub(crate) fn first_symbols(&self, module: u32) -> &'a [u32] {
        let words = words_for(self.core.automaton.symbol_count as usize);
        &self.derived.firsts[module as usize * words..][..words]
    }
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
