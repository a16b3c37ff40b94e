//! Finite automata whose edges are ranges of `u32` labels: bytes and calls, or code points.

mod determinize;
mod minimize;
#[cfg(test)]
mod tests;

use crate::intern::Lists;

/// An edge on every label in `lo..=hi`. Labels are below `u32::MAX`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Edge {
    pub lo: u32,
    pub hi: u32,
    pub to: u32,
}

/// A deterministic automaton that starts in state 0. A missing edge rejects.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Dfa {
    accepting: Vec<bool>,
    edges: Lists<Edge>,
}

impl Dfa {
    /// The automaton of the empty language, as [`minimize`](Self::minimize) gives it.
    pub fn nothing() -> Self {
        let mut dfa = Self::default();
        dfa.push_state(false, []);
        dfa
    }

    fn with_capacity(states: usize, edges: usize) -> Self {
        Self { accepting: Vec::with_capacity(states), edges: Lists::with_capacity(states, edges) }
    }

    /// Adds the next state. Its edges are sorted and disjoint, and may lead to later states.
    pub fn push_state(&mut self, accepting: bool, edges: impl IntoIterator<Item = Edge>) -> u32 {
        self.accepting.push(accepting);
        self.edges.push(edges)
    }

    pub fn len(&self) -> usize {
        self.accepting.len()
    }

    pub fn states(&self) -> std::ops::Range<u32> {
        0..self.len() as u32
    }

    pub fn accepts_in(&self, state: u32) -> bool {
        self.accepting[state as usize]
    }

    pub fn edges(&self, state: u32) -> &[Edge] {
        self.edges.get(state)
    }

    pub fn all_edges(&self) -> &[Edge] {
        self.edges.items()
    }

    pub fn next(&self, state: u32, label: u32) -> Option<u32> {
        let edges = self.edges(state);
        let edge = edges.get(edges.partition_point(|edge| edge.hi < label))?;
        (edge.lo <= label).then_some(edge.to)
    }
}

/// A nondeterministic automaton under construction. It starts in state 0.
#[derive(Clone, Debug, Default)]
pub(crate) struct Nfa {
    accepting: Vec<bool>,
    edges: Vec<(u32, Edge)>,
    skips: Vec<(u32, u32)>,
}

impl Nfa {
    /// Makes room for a copy of `dfa`.
    pub fn reserve(&mut self, dfa: &Dfa) {
        self.accepting.reserve(dfa.len());
        self.edges.reserve(dfa.all_edges().len());
    }

    pub fn add_state(&mut self, accepting: bool) -> u32 {
        self.accepting.push(accepting);
        self.accepting.len() as u32 - 1
    }

    pub fn add_edge(&mut self, from: u32, lo: u32, hi: u32, to: u32) {
        self.edges.push((from, Edge { lo, hi, to }));
    }

    /// Adds an edge that reads nothing.
    pub fn add_skip(&mut self, from: u32, to: u32) {
        self.skips.push((from, to));
    }

    pub fn len(&self) -> usize {
        self.accepting.len()
    }

    /// States and edges together.
    pub fn size(&self) -> usize {
        self.len() + self.edges.len() + self.skips.len()
    }
}

/// Appends an edge to the sorted edges from `edges[first]` on, joining it to an equal neighbour.
#[inline]
pub(crate) fn push_joined(edges: &mut Vec<Edge>, first: usize, edge: Edge) {
    match edges[first..].last_mut() {
        Some(last) if last.to == edge.to && last.hi + 1 == edge.lo => last.hi = edge.hi,
        _ => edges.push(edge),
    }
}
