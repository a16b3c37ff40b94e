//! The matcher's records: the nodes of its graph-structured stack, and its positions.
//!
//! Both are sorted lists of (state, node) pairs. A *node* is a set of stacks: each pair is a
//! return state and the node below it. A *position* is where the matcher can be after some text:
//! each pair is a head. Records never change and refer only to older ones, so a position is one
//! word, and going back to it costs nothing.

use crate::bits::{self, words_for};
use crate::tables::Tables;

/// (state, node).
pub(super) type Pair = [u32; 2];

/// The position without heads. It also serves as the node of the empty stack.
pub(super) const DEAD: u32 = 0;
/// The position after a stop token.
pub(super) const TERMINATED: u32 = HEADER as u32;
/// The position before any text.
pub(super) const START: u32 = 2 * HEADER as u32;

/// The kinds of positions. A node's kind is the module that runs on top of it.
pub(super) const INCOMPLETE: u32 = u32::MAX - 1;
pub(super) const COMPLETE: u32 = u32::MAX;

// A record is these words, its pairs, and for a node its summary: the conditions that hold.
const PAIR_COUNT: usize = 0;
const KIND: usize = 1;
/// Zero, except during a walk over the records, which keeps its stack here.
const LINK: usize = 2;
/// The summary's words, with [`PENDING`] until it has been computed.
const SUMMARY_LEN: usize = 3;
pub(super) const HEADER: usize = 4;

pub(super) const INDEX_SLOTS: usize = 2048;

const PENDING: u32 = 1 << 31;
const END_OF_WALK: u32 = u32::MAX;
/// The three fixed positions are never moved.
const FIXED: usize = 3 * HEADER + 2;

/// The records do not fit.
pub(super) struct Full;

pub(super) struct Store<'s> {
    pub words: &'s mut [u32],
    pub used: &'s mut usize,
    /// Finds a record by its hash. It forgets, which costs only a duplicate.
    pub index: &'s mut [u32; INDEX_SLOTS],
}

impl Store<'_> {
    /// Writes the fixed positions.
    pub fn init(&mut self, tables: &Tables<'_>) {
        let start_kind = if tables.core.automaton.accepts_in(0) { COMPLETE } else { INCOMPLETE };
        self.words[..FIXED].fill(0);
        self.words[DEAD as usize + KIND] = INCOMPLETE;
        self.words[TERMINATED as usize + KIND] = COMPLETE;
        self.words[START as usize + KIND] = start_kind;
        self.words[START as usize + PAIR_COUNT] = 1;
        *self.used = FIXED;
    }

    #[inline]
    pub fn pairs(&self, record: u32) -> &[Pair] {
        pairs(self.words, record)
    }

    #[inline]
    pub fn kind(&self, record: u32) -> u32 {
        kind(self.words, record)
    }

    #[inline]
    pub fn add_position(&mut self, kind: u32, heads: &[Pair]) -> Result<u32, Full> {
        if heads.is_empty() { Ok(DEAD) } else { self.add(kind, heads, 0) }
    }

    #[inline]
    pub fn add_node(
        &mut self,
        tables: &Tables<'_>,
        module: u32,
        edges: &[Pair],
    ) -> Result<u32, Full> {
        let conditions = tables.derived.modules[module as usize].conditions;
        self.add(module, edges, words_for(conditions as usize))
    }

    #[inline(always)]
    fn add(&mut self, kind: u32, pairs: &[Pair], summary_len: usize) -> Result<u32, Full> {
        let slot = hash(kind, pairs) % self.index.len();
        let known = self.index[slot];
        if self.kind(known) == kind && self.pairs(known).iter().eq(pairs) {
            return Ok(known);
        }
        let (at, len) = (*self.used, HEADER + 2 * pairs.len() + summary_len);
        let record = self.words.get_mut(at..at + len).ok_or(Full)?;
        let pending = if summary_len == 0 { 0 } else { PENDING };
        record[..HEADER].copy_from_slice(&[
            pairs.len() as u32,
            kind,
            0,
            summary_len as u32 | pending,
        ]);
        record[HEADER..][..2 * pairs.len()].copy_from_slice(pairs.as_flattened());
        *self.used += len;
        self.index[slot] = at as u32;
        Ok(at as u32)
    }

    /// The conditions that the stacks of `node` meet. Most nodes are gone before a mask needs
    /// this, so it is computed on first use, for the nodes below first.
    #[inline(always)]
    pub fn summary(&mut self, tables: &Tables<'_>, node: u32) -> &[u32] {
        if self.is_pending(node) {
            self.summarize(tables, node);
        }
        summary(self.words, node)
    }

    fn is_pending(&self, node: u32) -> bool {
        self.words[node as usize + SUMMARY_LEN] & PENDING != 0
    }

    #[inline(always)]
    fn summarize(&mut self, tables: &Tables<'_>, mut node: u32) {
        self.words[node as usize + LINK] = END_OF_WALK;
        while node != END_OF_WALK {
            if let Some(&[_, below]) = self.pairs(node).iter().find(|e| self.is_pending(e[1])) {
                self.words[below as usize + LINK] = node;
                node = below;
                continue;
            }
            self.words[node as usize + SUMMARY_LEN] &= !PENDING;
            let summary_at = node as usize + HEADER + 2 * self.pairs(node).len();
            let (older, rest) = self.words.split_at_mut(summary_at);
            let out = &mut rest[..older[node as usize + SUMMARY_LEN] as usize];
            out.fill(0);
            let returns = tables.derived.returns_of(kind(older, node));
            for &[state, below] in pairs(older, node) {
                if let Ok(at) = returns.binary_search_by_key(&state, |entry| entry.state) {
                    tables.derived.apply(returns[at].row, summary(older, below), out);
                }
            }
            node = core::mem::take(&mut self.words[node as usize + LINK]);
        }
    }

    /// Drops the records that no root reaches, slides the others down, and updates the roots.
    pub fn compact(&mut self, mut roots: [&mut [u32]; 2]) {
        let mut top = END_OF_WALK;
        roots.iter().flat_map(|list| list.iter()).for_each(|&root| self.mark(root, &mut top));
        while top != END_OF_WALK {
            let record = top;
            top = self.words[record as usize + LINK];
            for edge in 0..self.pairs(record).len() {
                self.mark(self.pairs(record)[edge][1], &mut top);
            }
        }

        // Each live record's link becomes its new place, before anything moves.
        let (mut at, mut to) = (FIXED, FIXED);
        while at < *self.used {
            let len = self.len(at);
            if self.words[at + LINK] != 0 {
                self.words[at + LINK] = to as u32;
                to += len;
                for edge in 0..self.words[at + PAIR_COUNT] as usize {
                    let below = at + HEADER + 2 * edge + 1;
                    self.words[below] = self.new_place(self.words[below]);
                }
            }
            at += len;
        }
        for root in roots.iter_mut().flat_map(|list| list.iter_mut()) {
            *root = self.new_place(*root);
        }

        self.index.fill(DEAD);
        at = FIXED;
        while at < *self.used {
            let len = self.len(at);
            let place = core::mem::take(&mut self.words[at + LINK]);
            if place != 0 {
                self.words.copy_within(at..at + len, place as usize);
                self.index[hash(self.kind(place), self.pairs(place)) % self.index.len()] = place;
            }
            at += len;
        }
        *self.used = to;
    }

    fn mark(&mut self, record: u32, top: &mut u32) {
        if record as usize >= FIXED && self.words[record as usize + LINK] == 0 {
            self.words[record as usize + LINK] = core::mem::replace(top, record);
        }
    }

    fn new_place(&self, record: u32) -> u32 {
        if (record as usize) < FIXED { record } else { self.words[record as usize + LINK] }
    }

    fn len(&self, at: usize) -> usize {
        let summary_len = self.words[at + SUMMARY_LEN] & !PENDING;
        HEADER + 2 * self.words[at + PAIR_COUNT] as usize + summary_len as usize
    }
}

#[inline]
pub(super) fn kind(words: &[u32], record: u32) -> u32 {
    words[record as usize + KIND]
}

#[inline]
pub(super) fn pairs(words: &[u32], record: u32) -> &[Pair] {
    let count = words[record as usize + PAIR_COUNT] as usize;
    words[record as usize + HEADER..][..2 * count].as_chunks().0
}

#[inline]
fn summary(words: &[u32], node: u32) -> &[u32] {
    let header = &words[node as usize..][..HEADER];
    let at = node as usize + HEADER + 2 * header[PAIR_COUNT] as usize;
    &words[at..at + header[SUMMARY_LEN] as usize]
}

#[inline]
pub(super) fn hash(seed: u32, pairs: &[Pair]) -> usize {
    (bits::hash(seed, pairs) >> 44) as usize
}
