//! Tables and matchers that own their buffers.

use std::sync::Arc;
use std::vec;
use std::vec::Vec;

use self_cell::{MutBorrow, self_cell};

use crate::matcher::MAX_BUFFER_WORDS;
use crate::matcher::memory::Access;
use crate::{LoadError, LoadOptions, MatchError, Matcher, MatcherOptions, Memory, Tables};

self_cell!(
    struct Loaded {
        // The file, the buffer that it is loaded into, and that buffer's length.
        owner: (Vec<u8>, MutBorrow<Vec<u8>>, usize),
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
        let owner = (file, MutBorrow::new(vec![0; len]), len);
        let loaded = Loaded::try_new(owner, |(file, buffer, _)| {
            Tables::load(file, buffer.borrow_mut(), options)
        })?;
        Ok(Self(Arc::new(loaded)))
    }

    /// The tables.
    #[inline]
    pub fn tables(&self) -> &Tables<'_> {
        self.0.borrow_dependent()
    }

    /// The bytes that the tables were loaded from.
    pub fn file(&self) -> &[u8] {
        &self.0.borrow_owner().0
    }

    /// The bytes of the file and of the buffer that it is loaded into.
    #[doc(hidden)]
    pub fn memory_bytes(&self) -> usize {
        self.file().len() + self.0.borrow_owner().2
    }

    /// A matcher at the start of the text.
    pub fn matcher(&self, options: &MatcherOptions<'_>) -> Result<OwnedMatcher, MatchError> {
        let max_words = (options.max_bytes / 4).min(MAX_BUFFER_WORDS);
        let too_large = MatchError::TooLarge(options.max_bytes);
        if options.rollback_window > max_words {
            return Err(too_large);
        }
        let buffer = vec![0; Matcher::buffer_len(self.tables(), options).min(max_words)];
        match Matcher::with_memory(Owned { tables: self.clone(), buffer, max_words }, options) {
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
    fn split(&mut self) -> (&Tables<'_>, &mut [u32]) {
        (self.tables.tables(), &mut self.buffer)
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
