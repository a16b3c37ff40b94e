//! The text tokens as a trie, so that a prefix that many share is classified once.

/// Nodes are in depth-first order, so a parent comes before its children. Node 0 is the root.
#[derive(Debug)]
pub(crate) struct Trie {
    pub parents: Vec<u32>,
    /// The byte that leads to each node.
    pub bytes: Vec<u8>,
    /// The node of each id: the root for an id that is not text.
    pub nodes: Vec<u32>,
    /// How good each id is as the representative of a class; the least is the best.
    pub ranks: Vec<u16>,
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

        // XGrammar, which can run on the representatives, refuses a token that holds a NUL.
        let rank = |bytes: &[u8]| bytes.len() as u16 | u16::from(bytes.contains(&0)) << 15;
        let ranks = (0..size as u32).map(|id| rank(text(id))).collect();
        let mut trie = Self { parents: vec![0], bytes: vec![0], nodes: vec![0; size], ranks };
        let (mut path, mut previous) = (vec![0], &[][..]);
        for (_, id) in sorted {
            let bytes = text(id);
            let shared = bytes.iter().zip(previous).take_while(|(a, b)| a == b).count();
            path.truncate(shared + 1);
            for &byte in &bytes[shared..] {
                trie.parents.push(path[path.len() - 1]);
                path.push(trie.bytes.len() as u32);
                trie.bytes.push(byte);
            }
            trie.nodes[id as usize] = path[bytes.len()];
            previous = bytes;
        }
        trie
    }
}
