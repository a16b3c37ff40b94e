//! The matcher's records: the nodes of its graph-structured stack, and its positions.
//!
//! Both are sorted lists of (state, node) pairs. A *node* is a set of stacks: each pair is a
//! return state and the node below it. A *position* is where the matcher can be after some text:
//! each pair is a head. Records never change and refer only to older ones, so a position is one
//! word, and going back to it costs nothing.
//!
//! In a module that has a register, a [`Frame`] stands in for the node.

mod compaction;
mod summaries;

use bytemuck::{Pod, Zeroable};

use crate::bits::{self, slot_among, words_for};
use crate::format::register::{Bounds, LENGTH, Word};
use crate::tables::Tables;

/// A node, a frame, or a record of `items.rs`, by its offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct RecordId(pub u32);

/// A position, by the offset of its record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct PositionId(pub u32);

impl RecordId {
    #[inline(always)]
    fn at(self) -> usize {
        self.0 as usize
    }
}

impl PositionId {
    #[inline(always)]
    const fn record(self) -> RecordId {
        RecordId(self.0)
    }
}

/// A state, and the node or frame that it stands on. In a trie, a symbol and its child.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Pair(pub u32, pub RecordId);

/// The position without heads.
pub(super) const DEAD: PositionId = PositionId(0);
/// The position after a stop token.
pub(super) const TERMINATED: PositionId = PositionId(HEADER as u32);
/// The position before any text.
pub(super) const START: PositionId = PositionId(2 * HEADER as u32);

// The first two have no pairs, and so serve as other records too.
/// The node of the empty stack.
pub(super) const BOTTOM: RecordId = DEAD.record();
/// The chain between items, and the trie that no item is in.
pub(super) const NO_ITEM: RecordId = DEAD.record();
/// The trie of which every ending is an earlier item.
pub(super) const USED_UP: RecordId = TERMINATED.record();

/// The kinds of positions. A node's kind is the module that runs on top of it.
const INCOMPLETE: u32 = u32::MAX - 1;
const COMPLETE: u32 = u32::MAX;
const FRAME: u32 = u32::MAX - 2;
/// The kind of the records that `items.rs` makes.
const TEXT: u32 = u32::MAX - 3;

// A record is these words, its pairs, and a tail. That of a node is its summary, the conditions that
// hold, and then its deadline if the grammar has parts. That of a frame is its register.
const PAIR_COUNT: usize = 0;
const KIND: usize = 1;
/// Zero, except during a walk over the records, which keeps its stack here.
const LINK: usize = 2;
/// The tail's words, with [`PENDING`] until a summary has been computed.
const TAIL_LEN: usize = 3;
pub(super) const HEADER: usize = 4;

/// The deadline of a node that is in no part with a budget.
pub(super) const NO_DEADLINE: u32 = u32::MAX;

const PENDING: u32 = 1 << 31;
const END_OF_WALK: RecordId = RecordId(u32::MAX);
/// The three fixed positions are never moved.
const FIXED: usize = 3 * HEADER + 2;

/// The records do not fit.
pub(super) struct Full;

/// Whether a record is first looked for among the earlier ones.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sharing {
    Shared,
    New,
}

/// A frame, but for its register.
#[derive(Clone, Copy)]
pub(super) struct Frame {
    pub node: RecordId,
    /// The trie of the distinct items so far, their number, and the chain of the one being read.
    pub earlier: RecordId,
    pub items: u32,
    pub item: RecordId,
    pub register_len: usize,
}

pub(super) struct Store<'s> {
    pub words: &'s mut [u32],
    pub used: &'s mut usize,
    /// Finds a record by its hash. It forgets, which costs only a duplicate.
    pub index: &'s mut [RecordId],
    /// Room for one register.
    pub scratch: &'s mut [Word],
    /// A string that owes more characters can take fewer tokens, so a budget must see both.
    pub has_budget: bool,
    pub has_parts: bool,
    /// For the records of a lone head. In a schema's text few come twice, and looking costs more than
    /// the caches then save.
    pub lone: Sharing,
}

impl Store<'_> {
    /// Writes the fixed positions.
    pub fn init(&mut self, tables: &Tables<'_>) {
        let start_kind = if tables.core.automaton.accepts_in(0) { COMPLETE } else { INCOMPLETE };
        self.words[..FIXED].fill(0);
        self.words[DEAD.record().at() + KIND] = INCOMPLETE;
        self.words[TERMINATED.record().at() + KIND] = COMPLETE;
        self.words[START.record().at() + KIND] = start_kind;
        self.words[START.record().at() + PAIR_COUNT] = 1;
        *self.used = FIXED;
    }

    #[inline]
    pub fn pairs(&self, record: RecordId) -> &[Pair] {
        pairs(self.words, record)
    }

    #[inline]
    pub fn heads(&self, position: PositionId) -> &[Pair] {
        heads(self.words, position)
    }

    #[inline]
    pub fn is_complete(&self, position: PositionId) -> bool {
        is_complete(self.words, position)
    }

    #[inline]
    fn kind(&self, record: RecordId) -> u32 {
        kind(self.words, record)
    }

    #[inline(always)]
    pub fn add_position(&mut self, is_complete: bool, heads: &[Pair]) -> Result<PositionId, Full> {
        let kind = if is_complete { COMPLETE } else { INCOMPLETE };
        let sharing = if heads.len() > 1 { Sharing::Shared } else { self.lone };
        Ok(if heads.is_empty() {
            DEAD
        } else {
            PositionId(self.add(kind, heads, 0, None, sharing)?.0)
        })
    }

    #[inline]
    pub fn add_node(
        &mut self,
        tables: &Tables<'_>,
        module: u32,
        edges: &[Pair],
        deadline: u32,
        sharing: Sharing,
    ) -> Result<RecordId, Full> {
        debug_assert!(self.has_parts || deadline == NO_DEADLINE, "only parts have deadlines");
        let conditions = tables.derived.modules[module as usize].conditions;
        self.add(
            module,
            edges,
            words_for(conditions as usize),
            self.has_parts.then_some(deadline),
            sharing,
        )
    }

    #[inline]
    pub fn deadline(&self, frame_or_node: RecordId) -> u32 {
        if !self.has_parts || frame_or_node == BOTTOM {
            return NO_DEADLINE;
        }
        let node = self.node_of(frame_or_node).at();
        self.words[node + self.len(node) - 1]
    }

    /// A word for a walk over the nodes, which must put it back to zero.
    #[inline]
    pub fn link_mut(&mut self, node: RecordId) -> &mut u32 {
        &mut self.words[node.at() + LINK]
    }

    #[inline]
    pub fn is_frame(&self, record: RecordId) -> bool {
        // Without registers there is no scratch, and the record need not be fetched.
        !self.scratch.is_empty() && self.kind(record) == FRAME
    }

    #[inline]
    pub fn node_of(&self, frame_or_node: RecordId) -> RecordId {
        node_of(self.words, frame_or_node)
    }

    #[inline]
    pub fn register(&self, frame: RecordId) -> &[Word] {
        tail(self.words, frame).as_chunks().0
    }

    #[inline]
    pub fn item_of(&self, frame: RecordId) -> RecordId {
        frame_at(self.words, frame).map_or(NO_ITEM, |(parts, _)| parts.item)
    }

    #[inline]
    pub fn items_of(&self, frame: RecordId) -> u32 {
        frame_at(self.words, frame).map_or(0, |(parts, _)| parts.items)
    }

    /// A frame's parts. Its register is copied to the scratch.
    #[inline]
    pub fn open_frame(&mut self, frame: RecordId) -> Frame {
        let (parts, register) = frame_at(self.words, frame).expect("the caller has a frame");
        self.scratch[..register.len()].copy_from_slice(register);
        parts
    }

    /// The frame of these parts and of the register in the scratch.
    #[inline]
    pub fn add_frame(&mut self, parts: Frame, sharing: Sharing) -> Result<RecordId, Full> {
        let pairs = [Pair(0, parts.node), Pair(parts.items, parts.earlier), Pair(0, parts.item)];
        let pairs = &pairs[..if [parts.earlier, parts.item] == [NO_ITEM; 2] { 1 } else { 3 }];
        let register = &self.scratch[..parts.register_len];
        let slot = (sharing == Sharing::Shared)
            .then(|| slot_among(self.index.len(), frame_hash(pairs, register)));
        if let Some(known) = slot.map(|slot| self.index[slot])
            && self.is_frame(known)
            && self.pairs(known) == pairs
            && self.register(known) == &self.scratch[..parts.register_len]
        {
            return Ok(known);
        }
        let (new, body) =
            append(self.words, self.used, FRAME, pairs.len(), 2 * parts.register_len)?;
        let (own, register) = body.as_chunks_mut().0.split_at_mut(pairs.len());
        own.copy_from_slice(words_of(pairs));
        register.copy_from_slice(&self.scratch[..parts.register_len]);
        slot.inspect(|&slot| self.index[slot] = new);
        Ok(new)
    }

    /// What a call on `node` starts on: a frame of `register`, unless that is empty.
    #[inline(always)]
    pub fn first_frame(
        &mut self,
        node: RecordId,
        register: &[Word],
        sharing: Sharing,
    ) -> Result<RecordId, Full> {
        if register.is_empty() {
            return Ok(node);
        }
        self.scratch[..register.len()].copy_from_slice(register);
        let register_len = register.len();
        self.add_frame(
            Frame { node, earlier: NO_ITEM, items: 0, item: NO_ITEM, register_len },
            sharing,
        )
    }

    /// Whether both are frames that differ at most in their nodes.
    pub fn remember_the_same(&self, a: RecordId, b: RecordId) -> bool {
        self.allows_no_less(a, b) && self.register(a) == self.register(b)
    }

    /// Whether both are frames, and what `wide` remembers allows all that `narrow` does.
    pub fn allows_no_less(&self, wide: RecordId, narrow: RecordId) -> bool {
        let Some(((a, first), (b, second))) =
            frame_at(self.words, wide).zip(frame_at(self.words, narrow))
        else {
            return false;
        };
        let [outer, inner] = [first, second].map(|register| Bounds::read(register, LENGTH));
        (a.earlier, a.item, &first[2..]) == (b.earlier, b.item, &second[2..])
            && outer.min <= inner.min
            && (!self.has_budget || inner.min == 0 || outer == inner)
            && outer.max >= inner.max
    }

    pub fn add_link(&mut self, pairs: [Pair; 2]) -> Result<RecordId, Full> {
        self.add(TEXT, &pairs, 0, None, Sharing::Shared)
    }

    /// A copy of the sorted `record`, in which `child` replaces any pair with the same first word.
    pub fn add_with_child(&mut self, record: RecordId, child: Pair) -> Result<RecordId, Full> {
        let count = self.pairs(record).len();
        let place = self.pairs(record).binary_search_by_key(&child.0, |pair| pair.0);
        let (before, after) = place.map_or_else(|at| (at, at), |at| (at, at + 1));
        let (new, _) = append(self.words, self.used, TEXT, before + 1 + count - after, 0)?;
        let (from, to) = (record.at() + HEADER, new.at() + HEADER);
        self.words.copy_within(from..from + 2 * before, to);
        self.words[to + 2 * before..][..2].copy_from_slice(&[child.0, child.1.0]);
        self.words.copy_within(from + 2 * after..from + 2 * count, to + 2 * before + 2);
        Ok(new)
    }

    #[inline(always)]
    fn add(
        &mut self,
        kind: u32,
        pairs: &[Pair],
        summary_len: usize,
        deadline: Option<u32>,
        sharing: Sharing,
    ) -> Result<RecordId, Full> {
        debug_assert!(pairs.iter().all(|pair| pair.1.at() < *self.used), "only older records");
        debug_assert!(kind == TEXT || pairs.is_sorted_by_key(|pair| pair.0), "sorted by state");
        let slot = (sharing == Sharing::Shared)
            .then(|| slot_among(self.index.len(), hash(kind, words_of(pairs))));
        if let Some(known) = slot.map(|slot| self.index[slot])
            && self.kind(known) == kind
            && self.pairs(known).iter().eq(pairs)
            && deadline.is_none_or(|it| it == self.deadline(known))
        {
            return Ok(known);
        }
        let (new, body) =
            append(self.words, self.used, kind, pairs.len(), summary_len + deadline.iter().len())?;
        if let Some(deadline) = deadline {
            body[2 * pairs.len() + summary_len] = deadline;
        }
        body[..2 * pairs.len()].copy_from_slice(words_of(pairs).as_flattened());
        if summary_len > 0 {
            self.words[new.at() + TAIL_LEN] |= PENDING;
        }
        slot.inspect(|&slot| self.index[slot] = new);
        Ok(new)
    }

    fn len(&self, at: usize) -> usize {
        let tail_len = self.words[at + TAIL_LEN] & !PENDING;
        HEADER + 2 * self.words[at + PAIR_COUNT] as usize + tail_len as usize
    }
}

#[inline]
pub(super) fn heads(words: &[u32], position: PositionId) -> &[Pair] {
    debug_assert!(kind(words, position.record()) >= INCOMPLETE, "it has not moved");
    pairs(words, position.record())
}

#[inline]
pub(super) fn is_complete(words: &[u32], position: PositionId) -> bool {
    kind(words, position.record()) == COMPLETE
}

#[inline]
pub(super) fn kind(words: &[u32], record: RecordId) -> u32 {
    words[record.at() + KIND]
}

#[inline]
pub(super) fn pairs(words: &[u32], record: RecordId) -> &[Pair] {
    let count = words[record.at() + PAIR_COUNT] as usize;
    bytemuck::cast_slice::<Word, _>(words[record.at() + HEADER..][..2 * count].as_chunks().0)
}

#[inline(always)]
fn words_of(pairs: &[Pair]) -> &[Word] {
    bytemuck::cast_slice(pairs)
}

#[inline]
pub(super) fn node_of(words: &[u32], frame_or_node: RecordId) -> RecordId {
    let is_frame = kind(words, frame_or_node) == FRAME;
    if is_frame { RecordId(words[frame_or_node.at() + HEADER + 1]) } else { frame_or_node }
}

/// The parts and the register of a record that is a frame.
#[inline]
pub(super) fn frame_at(words: &[u32], record: RecordId) -> Option<(Frame, &[Word])> {
    (kind(words, record) == FRAME).then(|| {
        let (pairs, register) = (pairs(words, record), tail(words, record).as_chunks().0);
        let [node, earlier, item] =
            [0, 1, 2].map(|at| pairs.get(at).map_or(NO_ITEM, |pair| pair.1));
        let items = pairs.get(1).map_or(0, |pair| pair.0);
        (Frame { node, earlier, items, item, register_len: register.len() }, register)
    })
}

/// Writes a record's header, and returns its place and the room for its pairs and tail.
#[inline(always)]
fn append<'w>(
    words: &'w mut [u32],
    used: &mut usize,
    kind: u32,
    pairs: usize,
    tail_len: usize,
) -> Result<(RecordId, &'w mut [u32]), Full> {
    let (at, len) = (*used, HEADER + 2 * pairs + tail_len);
    let (header, body) = words.get_mut(at..at + len).ok_or(Full)?.split_at_mut(HEADER);
    header.copy_from_slice(&[pairs as u32, kind, 0, tail_len as u32]);
    *used += len;
    Ok((RecordId(at as u32), body))
}

#[inline]
fn frame_hash(pairs: &[Pair], register: &[Word]) -> usize {
    hash((bits::hash(FRAME, words_of(pairs)) >> 32) as u32, register)
}

#[inline]
fn tail(words: &[u32], record: RecordId) -> &[u32] {
    let header = &words[record.at()..][..HEADER];
    let at = record.at() + HEADER + 2 * header[PAIR_COUNT] as usize;
    &words[at..at + header[TAIL_LEN] as usize]
}

#[inline]
pub(super) fn hash(seed: u32, pairs: &[Word]) -> usize {
    (bits::hash(seed, pairs) >> 44) as usize
}
