//! A lazy DFA's transitions, with one slot for each range of bytes that a node treats alike.
//!
//! Inside a string there are about ten such ranges, however many the whole grammar has. So a step
//! that has been worked out for one letter is known for all of them.

use cfgzip_runtime::format::{Automaton, FIRST_LETTER};

/// A transition that has not been worked out.
const UNKNOWN: u32 = u32::MAX;

/// A bit for each byte that may act differently from the byte below it.
#[derive(Clone, Copy, Default)]
pub(super) struct Cuts([u64; 4]);

impl Cuts {
    #[inline]
    pub fn add(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(word, other)| *word |= other);
    }

    /// The cuts of each state: those of its edges, and of the modules that it calls.
    pub fn of_states(automaton: &Automaton<'_>) -> Vec<Self> {
        let mut all = vec![Self::default(); automaton.state_count()];
        let starts = automaton.modules[..automaton.module_count()].iter().copied();
        // A start calls only higher modules, so going down finds every callee's start done.
        for state in starts.rev().chain(0..all.len() as u32) {
            let mut cuts = Self::default();
            let bounds = automaton.edges_of(state).iter().flat_map(|edge| [edge.lo, edge.hi + 1]);
            for byte in bounds.filter(|&bound| bound < FIRST_LETTER) {
                cuts.0[byte as usize / 64] |= 1 << (byte % 64);
            }
            for call in automaton.calls_of(state) {
                cuts.add(&all[automaton.states_of(call.module).start as usize]);
            }
            all[state as usize] = cuts;
        }
        all
    }
}

#[derive(Clone, Copy)]
struct Node {
    cuts: Cuts,
    /// 0 until the node's first step, which many never take. The slots there stay unknown.
    first_slot: u32,
    /// The cuts before each word.
    before: [u8; 4],
}

impl Node {
    #[inline(always)]
    fn slot(&self, byte: u32) -> usize {
        let word = byte as usize / 64;
        let within = (self.cuts.0[word] << (63 - byte % 64)).count_ones();
        (self.first_slot + u32::from(self.before[word]) + within) as usize
    }
}

/// Letters are read only at the start of a token, and once, so their steps are not kept.
pub(super) struct Steps {
    nodes: Vec<Node>,
    slots: Vec<u32>,
}

impl Steps {
    pub fn new() -> Self {
        Self { nodes: Vec::new(), slots: vec![UNKNOWN; FIRST_LETTER as usize + 1] }
    }

    /// Adds the next node.
    #[inline]
    pub fn push(&mut self, cuts: Cuts) {
        let (mut before, mut count) = ([0; 4], 0);
        for (before, word) in before.iter_mut().zip(cuts.0) {
            *before = count as u8;
            count += word.count_ones();
        }
        self.nodes.push(Node { cuts, first_slot: 0, before });
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    #[inline]
    pub fn cuts(&self, node: u32) -> &Cuts {
        &self.nodes[node as usize].cuts
    }

    #[inline(always)]
    pub fn get(&self, node: u32, symbol: u32) -> Option<u32> {
        let slot = (symbol < FIRST_LETTER).then(|| self.nodes[node as usize].slot(symbol))?;
        Some(self.slots[slot]).filter(|&next| next != UNKNOWN)
    }

    #[inline(always)]
    pub fn set(&mut self, node: u32, symbol: u32, next: u32) {
        if symbol >= FIRST_LETTER {
            return;
        }
        let node = &mut self.nodes[node as usize];
        if node.first_slot == 0 {
            node.first_slot = self.slots.len() as u32;
            self.slots.resize(node.slot(FIRST_LETTER - 1) + 1, UNKNOWN);
        }
        self.slots[node.slot(symbol)] = next;
    }

    pub fn heap_bytes(&self) -> usize {
        size_of_val(&self.nodes[..]) + size_of_val(&self.slots[..])
    }
}
