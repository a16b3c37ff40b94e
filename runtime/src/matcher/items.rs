//! Distinct items. A frame keeps its earlier items as a trie, and the item being read as a chain.
//!
//! Each value has one spelling, so equal texts are equal values. A node of the trie is *used up*
//! when every way onward from it is: after `"US"`, so is `"US`, and with 25 more, `"U`. A byte that
//! leads to such a node is refused, which is what leaves no dead end when the items run out.

use super::step::{Halt, Stepper};
use super::store::{Full, NO_ITEM, Pair, RecordId, Sharing, Store, USED_UP};
use crate::format::Spellings;
use crate::format::register::{Bounds, LENGTH};

/// The symbol that ends an item.
pub(super) const END: u32 = u32::MAX;
/// A longer token is rechecked if it gets this far along earlier items.
const MAX_SEARCH_DEPTH: usize = 64;

/// A link of a chain is these two pairs.
struct Link {
    symbol: u32,
    before: RecordId,
    /// In how many ways the item could go on here if there were no earlier ones.
    ways: u32,
    /// The earlier items that start like this one.
    trie: RecordId,
}

impl Store<'_> {
    fn link(&self, item: RecordId) -> Option<Link> {
        let &[Pair(symbol, before), Pair(ways, trie)] = self.pairs(item) else { return None };
        Some(Link { symbol, before, ways, trie })
    }

    /// A node of a trie is a list of (symbol, child), sorted.
    pub(super) fn child(&self, trie: RecordId, symbol: u32) -> RecordId {
        let children = self.pairs(trie);
        children.binary_search_by_key(&symbol, |pair| pair.0).map_or(NO_ITEM, |at| children[at].1)
    }

    /// The earlier items that started like `item` so many bytes ago, if it had begun by then.
    pub(super) fn trie_before(&self, item: RecordId, bytes: usize) -> Option<RecordId> {
        let chain = core::iter::successors(self.link(item), |link| self.link(link.before));
        chain.map(|link| link.trie).nth(bytes)
    }

    pub(super) fn begin_item(&mut self, earlier: RecordId, ways: u32) -> Result<RecordId, Full> {
        self.add_link([Pair(0, NO_ITEM), Pair(ways, earlier)])
    }

    /// Visits runs of tokens that hold every one which takes `item` to a node that is used up.
    pub(super) fn visit_repeats(
        &self,
        item: RecordId,
        spellings: &Spellings<'_>,
        visit: &mut dyn FnMut(&[u32]),
    ) {
        if let Some(link) = self.link(item) {
            self.search(link.trie, spellings, spellings.sorted, 0, visit);
        }
    }

    fn search<'t>(
        &self,
        trie: RecordId,
        spellings: &Spellings<'t>,
        tokens: &'t [u32],
        depth: usize,
        visit: &mut dyn FnMut(&[u32]),
    ) {
        // An end that is refused before any byte has already left no head.
        let may_end_here = depth > 0 && self.child(trie, END) == USED_UP;
        if trie == USED_UP || may_end_here || depth == MAX_SEARCH_DEPTH {
            return visit(tokens);
        }
        for &Pair(symbol, child) in self.pairs(trie) {
            let tokens = u8::try_from(symbol).map(|byte| spellings.narrow(tokens, depth, byte));
            if let Ok(tokens @ [_, ..]) = tokens {
                self.search(child, spellings, tokens, depth + 1, visit);
            }
        }
    }
}

/// The bytes that would take `item` to a node that is used up.
pub(super) fn used_up_bytes(records: &[u32], item: RecordId) -> impl Iterator<Item = u32> {
    let trie = super::store::pairs(records, item).get(1).map_or(NO_ITEM, |pair| pair.1);
    let children = super::store::pairs(records, trie).iter();
    children.filter(|pair| pair.0 < 256 && pair.1 == USED_UP).map(|pair| pair.0)
}

impl Stepper<'_> {
    /// The frame after `symbol` has led to `to`, unless that leaves only earlier items.
    #[inline(never)]
    pub(super) fn extend_item(
        &mut self,
        frame: RecordId,
        symbol: u32,
        to: u32,
    ) -> Result<Option<RecordId>, Full> {
        let Some(link) = self.store.link(self.store.item_of(frame)) else { return Ok(Some(frame)) };
        let trie = self.store.child(link.trie, symbol);
        if trie == USED_UP {
            return Ok(None);
        }
        let length = Bounds::read(self.store.register(frame), LENGTH);
        let ways = self.tables.core.automaton.ways_onward(to, length);
        let mut parts = self.store.open_frame(frame);
        parts.item = self.store.add_link([Pair(symbol, parts.item), Pair(ways, trie)])?;
        self.store.add_frame(parts, Sharing::Shared).map(Some)
    }

    /// The trie with `item` added, unless it is there already.
    pub(super) fn end_item(&mut self, mut item: RecordId) -> Result<Option<RecordId>, Halt> {
        if self.store.link(item).is_none_or(|link| self.store.child(link.trie, END) == USED_UP) {
            return Ok(None);
        }
        let (mut symbol, mut child) = (END, USED_UP);
        while let Some(link) = self.store.link(item) {
            let siblings = self.store.pairs(link.trie);
            let used_up = siblings.iter().filter(|pair| pair.1 == USED_UP).count();
            self.spend(1 + siblings.len())?;
            if child != USED_UP || used_up + 1 < link.ways as usize {
                child = self.store.add_with_child(link.trie, Pair(symbol, child))?;
            }
            (symbol, item) = (link.symbol, link.before);
        }
        Ok(Some(child))
    }
}
