//! The bytes of every token, in one buffer.

use once_cell::race::OnceBox;
use sha2::{Digest, Sha256};

use super::invalid;
use crate::error::Error;
use crate::limits::{self, Limits};

/// The longest token. Real ones stay far below, and the later stages rely on a bound.
pub(crate) const MAX_TOKEN_BYTES: usize = 1024;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Kind {
    #[default]
    Unused,
    Text,
    Special,
}

#[derive(Clone, Copy, Default)]
struct Entry {
    start: u32,
    len: u16,
    kind: Kind,
}

/// Tokens by id. They may be set in any order, and the ids that are never set are unused.
pub(super) struct Table {
    bytes: Vec<u8>,
    entries: Vec<Entry>,
    max_tokens: u64,
    /// Without and with the special tokens. A reader may need the first before the table is done.
    fingerprints: [OnceBox<[u8; 32]>; 2],
}

impl Table {
    pub fn new(limits: &Limits) -> Self {
        let max_tokens = limits.tokens.min(u32::MAX.into());
        Self {
            bytes: Vec::new(),
            entries: Vec::new(),
            max_tokens,
            fingerprints: Default::default(),
        }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Pads with unused ids, or drops the last ones.
    pub fn resize(&mut self, len: u64) -> Result<(), Error> {
        limits::check("tokens", self.max_tokens, len, "the number of token ids")?;
        if len < self.len() as u64 {
            self.fingerprints = Default::default();
        }
        self.entries.resize(len as usize, Entry::default());
        Ok(())
    }

    /// Defines `id`, in place of any earlier definition.
    #[inline]
    pub fn set(&mut self, id: u64, kind: Kind, bytes: &[u8]) -> Result<(), Error> {
        let len = bytes.len();
        if len > MAX_TOKEN_BYTES {
            return Err(invalid(format!(
                "token {id} has {len} bytes, and a token may have at most {MAX_TOKEN_BYTES}"
            )));
        }
        let start = u32::try_from(self.bytes.len())
            .map_err(|_| invalid("the tokens have more than 4 GB in all"))?;
        self.bytes.extend_from_slice(bytes);
        self.fingerprints[1] = OnceBox::new();
        if kind == Kind::Text || self.kind(id as u32) == Kind::Text {
            self.fingerprints[0] = OnceBox::new();
        }
        let entry = Entry { start, len: len as u16, kind };
        if id == self.len() as u64 && id < self.max_tokens {
            self.entries.push(entry);
        } else {
            self.resize(id.saturating_add(1).max(self.len() as u64))?;
            self.entries[id as usize] = entry;
        }
        Ok(())
    }

    #[inline]
    pub fn kind(&self, id: u32) -> Kind {
        self.entries.get(id as usize).map_or(Kind::Unused, |entry| entry.kind)
    }

    #[inline]
    pub fn spelling(&self, id: u32) -> Option<&[u8]> {
        let entry = self.entries.get(id as usize).filter(|entry| entry.kind != Kind::Unused)?;
        Some(&self.bytes[entry.start as usize..][..entry.len.into()])
    }

    #[inline]
    pub fn text(&self, id: u32, special_as_text: bool) -> Option<&[u8]> {
        let matches = special_as_text || self.kind(id) == Kind::Text;
        self.spelling(id).filter(|bytes| matches && !bytes.is_empty())
    }

    pub fn ids_spelled<'a>(&'a self, spelling: &'a [u8]) -> impl Iterator<Item = u32> + 'a {
        (0..self.len() as u32).filter(move |&id| self.spelling(id) == Some(spelling))
    }

    pub fn fingerprint(&self, special_as_text: bool) -> [u8; 32] {
        *self.fingerprints[usize::from(special_as_text)]
            .get_or_init(|| Box::new(self.hash(special_as_text)))
    }

    /// Hashes each text token as its id (4 bytes), its length (2 bytes) and its bytes.
    fn hash(&self, special_as_text: bool) -> [u8; 32] {
        // Feeding the hash a few bytes at a time costs more than the hashing.
        const BATCH_BYTES: usize = 8192;
        let mut hash = Sha256::new();
        let mut batch = Vec::with_capacity(2 * BATCH_BYTES);
        for id in 0..self.len() as u32 {
            let Some(text) = self.text(id, special_as_text) else { continue };
            batch.extend_from_slice(&id.to_le_bytes());
            batch.extend_from_slice(&(text.len() as u16).to_le_bytes());
            batch.extend_from_slice(text);
            if batch.len() >= BATCH_BYTES {
                hash.update(&batch);
                batch.clear();
            }
        }
        hash.chain_update(&batch).finalize().into()
    }
}
