//! Tables and matchers that own their buffers.

use std::borrow::Cow;
use std::boxed::Box;
use std::sync::{Arc, OnceLock};
use std::vec;
use std::vec::Vec;

use self_cell::{MutBorrow, self_cell};

use crate::format::{Core, Derived, Spellings, Unpacker};
use crate::matcher::MAX_BUFFER_WORDS;
use crate::matcher::distances::SharedDistances;
use crate::matcher::memory::Access;
use crate::tables::OwnedCards;
use crate::{LoadError, LoadOptions, MatchError, Matcher, MatcherOptions, Memory, Tables};

/// The compiler's own output, which is used where it lies.
pub trait Compiled: Send + Sync {
    /// The tables, which must be valid.
    fn parts(&self) -> (Core<'_>, Derived<'_>);
    /// The bytes of each token, or nothing. It must be nothing if there are letters or parts.
    fn texts(&self) -> Spellings<'_>;
    /// The same as an artifact's bytes.
    fn to_file(&self) -> Vec<u8>;
    /// The bytes that it shares with no other.
    fn own_bytes(&self) -> usize;
}

enum Origin {
    File(Vec<u8>),
    /// With its file, once that has been asked for.
    Compiled(Box<dyn Compiled>, OnceLock<Vec<u8>>),
}

struct Backing {
    origin: Origin,
    buffer: MutBorrow<Vec<u8>>,
    buffer_len: usize,
    cards: OwnedCards,
    distances: SharedDistances,
}

impl Backing {
    fn new(origin: Origin, buffer_len: usize, cards: OwnedCards) -> Self {
        let buffer = MutBorrow::new(vec![0; buffer_len]);
        Self { origin, buffer, buffer_len, cards, distances: SharedDistances::default() }
    }
}

impl Origin {
    fn file(&self) -> &[u8] {
        match self {
            Self::File(file) => file,
            Self::Compiled(compiled, file) => file.get_or_init(|| compiled.to_file()),
        }
    }
}

self_cell!(
    struct Loaded {
        owner: Backing,
        #[covariant]
        dependent: Tables,
    }
);

/// [`Tables`] with their memory. Clones share it.
#[derive(Clone)]
pub struct OwnedTables(Arc<Loaded>);

impl OwnedTables {
    /// Validates and loads the bytes of an artifact.
    pub fn load(file: impl Into<Vec<u8>>, options: &LoadOptions) -> Result<Self, LoadError> {
        let file = file.into();
        let len = Tables::buffer_len(&file, options)?;
        let loaded = Loaded::try_new(
            Backing::new(Origin::File(file), len, OwnedCards::default()),
            |backing| Tables::load(backing.origin.file(), backing.buffer.borrow_mut(), options),
        )?;
        Ok(Self(Arc::new(loaded)))
    }

    #[doc(hidden)]
    pub fn compiled(compiled: Box<dyn Compiled>) -> Self {
        let (core, derived) = compiled.parts();
        let lens = Tables::buffer_lens(&core, &derived);
        let bare = (!compiled.texts().is_empty()).then(|| Tables::for_class_masks(core, derived));
        let cards = bare.and_then(|tables| OwnedCards::new(&tables)).unwrap_or_default();
        let backing = Backing::new(
            Origin::Compiled(compiled, OnceLock::new()),
            Unpacker::len_of_pieces(&lens),
            cards,
        );
        Self(Arc::new(Loaded::new(backing, |backing| {
            let Origin::Compiled(compiled, _) = &backing.origin else {
                unreachable!("it was just made")
            };
            let (core, derived) = compiled.parts();
            let mut pieces = Unpacker::of_pieces(backing.buffer.borrow_mut());
            let buffers = lens.map(|len| bytemuck::cast_slice_mut(pieces.take(len)));
            let (texts, cards) = (compiled.texts(), backing.cards.view());
            Tables { texts, cards, ..Tables::of_parts(core, derived, buffers) }
        })))
    }

    /// The tables.
    #[inline]
    pub fn tables(&self) -> &Tables<'_> {
        self.0.borrow_dependent()
    }

    /// The bytes that the tables were loaded from, or that they would be saved as.
    pub fn file(&self) -> &[u8] {
        self.0.borrow_owner().origin.file()
    }

    /// The same, and not kept if they have to be made.
    #[doc(hidden)]
    pub fn to_file(&self) -> Cow<'_, [u8]> {
        match &self.0.borrow_owner().origin {
            Origin::File(file) => file.into(),
            Origin::Compiled(compiled, _) => compiled.to_file().into(),
        }
    }

    /// The bytes that these tables share with no others.
    #[doc(hidden)]
    pub fn memory_bytes(&self) -> usize {
        let Backing { origin, buffer_len, cards, .. } = self.0.borrow_owner();
        match origin {
            Origin::File(file) => buffer_len + file.len(),
            Origin::Compiled(compiled, _) => buffer_len + cards.heap_bytes() + compiled.own_bytes(),
        }
    }

    /// A matcher at the start of the text.
    pub fn matcher(&self, options: &MatcherOptions<'_>) -> Result<OwnedMatcher, MatchError> {
        let max_words = (options.max_bytes / 4).min(MAX_BUFFER_WORDS);
        let too_large = MatchError::TooLarge(options.max_bytes);
        if options.rollback_window > max_words {
            return Err(too_large);
        }
        // Beside tables that share most of their memory, a whole buffer would be the larger part.
        let len = match self.tables().texts.is_empty() {
            false => Matcher::short_buffer_len(self.tables(), options),
            true => Matcher::own_len(self.tables(), options),
        };
        let buffer = vec![0; len.min(max_words)];
        match Matcher::with_memory(
            Owned { tables: self.clone(), buffer, max_words, distances: None },
            options,
        ) {
            Err(MatchError::BufferTooShort { .. }) => Err(too_large),
            made => made,
        }
    }
}

impl core::fmt::Debug for OwnedTables {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        self.tables().fmt(f)
    }
}

/// A matcher that keeps its tables alive and grows its own buffer. `clone` makes an independent
/// copy, history included.
pub type OwnedMatcher = Matcher<Owned>;

/// The memory of an [`OwnedMatcher`].
#[derive(Clone)]
pub struct Owned {
    tables: OwnedTables,
    buffer: Vec<u32>,
    max_words: usize,
    distances: Option<Arc<[u32]>>,
}

impl Memory for Owned {}

impl Access for Owned {
    #[inline]
    fn tables(&self) -> &Tables<'_> {
        self.tables.tables()
    }

    #[inline]
    fn buffer(&self) -> &[u32] {
        &self.buffer
    }

    #[inline]
    fn split_with_distances(&mut self) -> (&Tables<'_>, &mut [u32], &[u32]) {
        (self.tables.tables(), &mut self.buffer, self.distances.as_deref().unwrap_or(&[]))
    }

    fn find_distances(&mut self, stop_ids: &[u32], _kept: usize) -> Result<(), MatchError> {
        let shared = &self.tables.0.borrow_owner().distances;
        self.distances = Some(shared.get(self.tables.tables(), stop_ids, self.max_words)?);
        Ok(())
    }

    fn grow(&mut self) -> bool {
        let len = self.buffer.len();
        let more = len.min(self.max_words - len);
        let grown = more > 0 && self.buffer.try_reserve_exact(more).is_ok();
        if grown {
            self.buffer.resize(len + more, 0);
        }
        grown
    }
}
