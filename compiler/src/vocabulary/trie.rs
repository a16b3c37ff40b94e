//! The text tokens as a trie, so that a prefix that many share is classified once.

use super::MAX_TOKEN_BYTES;

/// Nodes are in breadth-first order: neighbours then do not wait for each other's results, so the
/// processor works on several at once. Node 0 is the root.
#[derive(Debug)]
pub(crate) struct Trie {
    pub parents: Vec<u32>,
    /// The byte that leads to each node.
    pub bytes: Vec<u8>,
    /// The node of each id: the root for an id that is not text.
    pub nodes: Vec<u32>,
    /// How good each id is as the representative of a class; the least is the best.
    pub ranks: Vec<u16>,
    /// The tokens that are one byte long.
    pub single_bytes: Vec<(u8, u32)>,
}

impl Trie {
    pub fn new<'t>(size: usize, text: impl Fn(u32) -> Option<&'t [u8]>) -> Self {
        let text = |id: u32| text(id).unwrap_or_default();
        // Most tokens differ within eight bytes, and numbers sort much faster than slices.
        let key = |bytes: &[u8]| {
            let leading = bytes.iter().take(8).zip((0..64).step_by(8).rev());
            leading.fold(0u64, |key, (&byte, shift)| key | u64::from(byte) << shift)
        };
        let mut sorted: Vec<(u64, u32)> = (0..size as u32).map(|id| (key(text(id)), id)).collect();
        sorted.sort_unstable_by_key(|entry| entry.0);
        for tied in sorted.chunk_by_mut(|a, b| a.0 == b.0) {
            tied.sort_unstable_by_key(|entry| text(entry.1));
        }

        // Each token adds a node at every depth past what it shares with the one before.
        let mut next_at_depth = vec![0; MAX_TOKEN_BYTES + 1];
        let mut previous = &[][..];
        for (shared, id) in &mut sorted {
            let bytes = text(*id);
            let len = bytes.iter().zip(previous).take_while(|(a, b)| a == b).count();
            next_at_depth[len..bytes.len()].iter_mut().for_each(|count| *count += 1);
            (*shared, previous) = (len as u64, bytes);
        }
        let mut node_count = 1;
        for next in &mut next_at_depth {
            node_count += std::mem::replace(next, node_count);
        }

        // XGrammar, which can run on the representatives, refuses a token that holds a NUL.
        let rank = |bytes: &[u8]| bytes.len() as u16 | u16::from(bytes.contains(&0)) << 15;
        let mut trie = Self {
            parents: vec![0; node_count],
            bytes: vec![0; node_count],
            nodes: vec![0; size],
            ranks: (0..size as u32).map(|id| rank(text(id))).collect(),
            single_bytes: Vec::new(),
        };
        let mut path = vec![0; MAX_TOKEN_BYTES + 1];
        for (shared, id) in sorted {
            let bytes = text(id);
            for (depth, &byte) in bytes.iter().enumerate().skip(shared as usize) {
                let node = next_at_depth[depth];
                next_at_depth[depth] += 1;
                (trie.parents[node], trie.bytes[node]) = (path[depth], byte);
                path[depth + 1] = node as u32;
            }
            trie.nodes[id as usize] = path[bytes.len()];
            if let [byte] = *bytes {
                trie.single_bytes.push((byte, id));
            }
        }
        trie
    }
}
