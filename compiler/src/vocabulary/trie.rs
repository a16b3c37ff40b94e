//! The text tokens as a trie, so that a prefix that many share is classified once.

use std::ops::Range;

use super::MAX_TOKEN_BYTES;
use crate::intern::{Id, Lists, id, ids};

id!(
    /// A node of the trie: some bytes that a token starts with.
    NodeId
);

/// Nodes are in breadth-first order: neighbours then do not wait for each other's results, so the
/// processor works on several at once, and the children of a run of nodes are a run.
#[derive(Debug)]
pub(crate) struct Trie {
    pub parents: Vec<NodeId>,
    /// The byte that leads to each node.
    pub bytes: Vec<u8>,
    /// For each node and one more: its first child, and its first entry of `ends`.
    firsts: Vec<[u32; 2]>,
    /// Each text token with its node, in the order of the nodes.
    ends: Vec<(u32, NodeId)>,
    /// The node of each id: the root for an id that is not text.
    pub nodes: Vec<NodeId>,
    /// The ids that are text, in the order of their bytes.
    pub sorted: Vec<u32>,
    /// Where each id comes in that order, with the ids that are not text first.
    pub places: Vec<u32>,
    /// The length of each id. The shortest token of a class represents it.
    pub ranks: Vec<u16>,
    /// The tokens that are one byte long.
    pub single_bytes: Vec<(u8, u32)>,
}

/// A token while the trie is built. Most need only this, and so no look into the vocabulary.
struct Sorted {
    /// The first eight bytes, as a number that sorts as they do.
    leading: u64,
    id: u32,
    len: u16,
    /// The bytes that it has in common with the token before.
    shared: u16,
}

fn sort<'t>(size: usize, text: impl Fn(u32) -> &'t [u8]) -> Vec<Sorted> {
    let token = |id| {
        let bytes = text(id);
        let leading = bytes.iter().zip((0..64).step_by(8).rev());
        let leading = leading.fold(0, |all, (&byte, shift)| all | u64::from(byte) << shift);
        Sorted { leading, id, len: bytes.len() as u16, shared: 0 }
    };
    let mut sorted: Vec<_> = (0..size as u32).map(token).collect();
    sorted.sort_unstable_by_key(|token| token.leading);
    for tied in sorted.chunk_by_mut(|a, b| a.leading == b.leading) {
        tied.sort_unstable_by_key(|token| (text(token.id), token.id));
    }
    for at in 1..size {
        let [a, b] = [&sorted[at - 1], &sorted[at]];
        sorted[at].shared = match a.leading ^ b.leading {
            0 => text(a.id).iter().zip(text(b.id)).take_while(|(a, b)| a == b).count() as u16,
            differing => a.len.min(b.len).min(differing.leading_zeros() as u16 / 8),
        };
    }
    sorted
}

/// The first node at each depth below the root. The last depth is empty.
fn first_nodes(sorted: &[Sorted]) -> Vec<usize> {
    // Each token adds a node at every depth from what it shares up to its length.
    let mut changes = vec![0; MAX_TOKEN_BYTES + 1];
    for token in sorted {
        changes[usize::from(token.shared)] += 1;
        changes[usize::from(token.len)] -= 1;
    }
    let (mut next, mut at_depth) = (1usize, 0);
    let first = |change: isize| {
        let first = next;
        at_depth += change;
        next = next.strict_add_signed(at_depth);
        first
    };
    changes.into_iter().map(first).collect()
}

impl Trie {
    pub const ROOT: NodeId = NodeId(0);

    pub fn new<'t>(size: usize, text: impl Fn(u32) -> Option<&'t [u8]>) -> Self {
        let text = |id: u32| text(id).unwrap_or_default();
        let sorted = sort(size, text);
        let mut next_at_depth = first_nodes(&sorted);
        let node_count = next_at_depth[MAX_TOKEN_BYTES];

        let mut trie = Self {
            parents: vec![Self::ROOT; node_count],
            bytes: vec![0; node_count],
            firsts: Vec::new(),
            ends: Vec::new(),
            nodes: vec![Self::ROOT; size],
            sorted: sorted.iter().filter(|token| token.len > 0).map(|token| token.id).collect(),
            places: vec![0; size],
            ranks: (0..size as u32).map(|id| text(id).len() as u16).collect(),
            single_bytes: Vec::new(),
        };
        sorted.iter().zip(0..).for_each(|(token, place)| trie.places[token.id as usize] = place);
        let mut path = vec![Self::ROOT; MAX_TOKEN_BYTES + 1];
        for Sorted { leading, id, len, shared } in sorted {
            let leading = leading.to_be_bytes();
            let bytes = leading.get(..len.into()).unwrap_or_else(|| text(id));
            for (depth, &byte) in bytes.iter().enumerate().skip(shared.into()) {
                let node = next_at_depth[depth];
                next_at_depth[depth] += 1;
                (trie.parents[node], trie.bytes[node]) = (path[depth], byte);
                path[depth + 1] = NodeId(node as u32);
            }
            trie.nodes[id as usize] = path[bytes.len()];
            if let [byte] = *bytes {
                trie.single_bytes.push((byte, id));
            }
        }
        let ends =
            trie.sorted.iter().map(|&id| (trie.nodes[id as usize], (id, trie.nodes[id as usize])));
        let ends = Lists::grouped(node_count, ends);
        let children = Lists::grouped(node_count, trie.parents[1..].iter().map(|&it| (it, ())));
        let firsts = children.starts().iter().zip(ends.starts());
        trie.firsts = firsts.map(|(&child, &end)| [child + 1, end]).collect();
        trie.ends = ends.items().to_vec();
        trie
    }

    #[inline]
    pub fn children_of(&self, nodes: Range<NodeId>) -> Range<NodeId> {
        let [start, end] = [nodes.start, nodes.end].map(|node| self.firsts[node.index()][0]);
        NodeId(start)..NodeId(end)
    }

    /// The sorted bytes that lead on from `node`.
    #[inline]
    pub fn next_bytes(&self, node: NodeId) -> &[u8] {
        let Range { start, end } = self.children_of(node.alone());
        &self.bytes[start.index()..end.index()]
    }

    /// Where the byte with this index among the [next](Self::next_bytes) leads.
    #[inline]
    pub fn child(&self, node: NodeId, index: usize) -> NodeId {
        NodeId(self.firsts[node.index()][0] + index as u32)
    }

    #[inline]
    pub fn children(&self, node: NodeId) -> impl Iterator<Item = (u8, NodeId)> {
        let Range { start, end } = self.children_of(node.alone());
        self.next_bytes(node).iter().copied().zip(ids(start.0..end.0))
    }

    /// The tokens that end at these nodes, each with its own.
    #[inline]
    pub fn ends_at(&self, nodes: Range<NodeId>) -> &[(u32, NodeId)] {
        let [start, end] = [nodes.start, nodes.end].map(|node| self.firsts[node.index()][1]);
        &self.ends[start as usize..end as usize]
    }

    #[inline]
    pub fn tokens_at(&self, node: NodeId) -> impl Iterator<Item = u32> {
        self.ends_at(node.alone()).iter().map(|end| end.0)
    }
}

impl NodeId {
    #[inline]
    pub fn alone(self) -> Range<Self> {
        self..Self(self.0 + 1)
    }
}
