//! The automata of both grammars as one machine, in which states that behave alike are the same.

use std::collections::BTreeMap;

use cfgzip_runtime::format::{Automaton, FIRST_LETTER};

use crate::dfa::{Edge, push_joined};
use crate::error::Error;
use crate::intern::Lists;
use crate::limits::Budget;

pub(super) type StateId = u32;

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct State {
    pub accepting: bool,
    /// Sorted.
    pub edges: Vec<Edge>,
    /// (the callee's start, where to go on).
    pub calls: Vec<(StateId, StateId)>,
}

pub(super) struct Machine {
    pub states: Vec<State>,
    /// The old grammar's start, and the new one's.
    pub starts: [StateId; 2],
    /// For each state, one that it stands for: the grammar's index, and the state in its automaton.
    pub origins: Vec<(usize, u32)>,
}

impl Machine {
    /// `same_letters` tells whether token terminals with equal numbers match the same tokens.
    pub fn new(
        automata: [&Automaton<'_>; 2],
        same_letters: bool,
        budget: &Budget,
    ) -> Result<Self, Error> {
        let mut states = Vec::new();
        let new_letters = if same_letters { 0 } else { automata[0].symbol_count };
        let starts =
            [append(&mut states, automata[0], 0), append(&mut states, automata[1], new_letters)];
        let blocks = bisimulation(&states, budget)?;
        let mut merged =
            vec![State::default(); blocks.iter().max().map_or(0, |&last| last as usize + 1)];
        let mut origins = vec![(0, 0); merged.len()];
        for ((id, state), &block) in (0..).zip(&states).zip(&blocks) {
            let side = usize::from(id >= starts[1]);
            merged[block as usize] = state.renamed(&blocks);
            origins[block as usize] = (side, id - starts[side]);
        }
        Ok(Self { states: merged, origins, starts: starts.map(|start| blocks[start as usize]) })
    }
}

impl State {
    pub fn only_returns(&self) -> bool {
        self.accepting && self.edges.is_empty() && self.calls.is_empty()
    }

    /// The state with blocks for targets, in a form in which equal behaviour compares equal.
    fn renamed(&self, blocks: &[StateId]) -> Self {
        let block = |state: StateId| blocks[state as usize];
        let mut edges = Vec::with_capacity(self.edges.len());
        for edge in &self.edges {
            push_joined(&mut edges, 0, Edge { to: block(edge.to), ..*edge });
        }
        let mut calls: Vec<_> =
            self.calls.iter().map(|&(callee, to)| (block(callee), block(to))).collect();
        calls.sort_unstable();
        calls.dedup();
        Self { accepting: self.accepting, edges, calls }
    }
}

/// Adds the states of `automaton`, with its letters moved up by `letter_shift`, and returns its start.
fn append(states: &mut Vec<State>, automaton: &Automaton<'_>, letter_shift: u32) -> StateId {
    let base = states.len() as StateId;
    let shifted = |symbol: u32| symbol + if symbol < FIRST_LETTER { 0 } else { letter_shift };
    for id in 0..automaton.state_count() as u32 {
        let mut edges = Vec::new();
        for edge in automaton.edges_of(id) {
            let bytes = (edge.lo, edge.hi.min(FIRST_LETTER - 1));
            let letters = (edge.lo.max(FIRST_LETTER), edge.hi);
            let parts = [bytes, letters].into_iter().filter(|(lo, hi)| lo <= hi);
            edges.extend(parts.map(|(lo, hi)| Edge {
                lo: shifted(lo),
                hi: shifted(hi),
                to: base + edge.to,
            }));
        }
        let calls = automaton.calls_of(id).iter();
        let calls =
            calls.map(|call| (base + automaton.modules[call.module as usize], base + call.to));
        states.push(State { accepting: automaton.accepts_in(id), edges, calls: calls.collect() });
    }
    base
}

/// Numbers the states so that two share a number exactly when they are bisimilar: their edges and
/// calls lead to bisimilar states. Such states accept the same texts.
fn bisimulation(states: &[State], budget: &Budget) -> Result<Vec<StateId>, Error> {
    let names = (0..).zip(states).flat_map(|(id, state)| {
        let targets = state.edges.iter().map(|edge| edge.to);
        targets
            .chain(state.calls.iter().flat_map(|&(callee, to)| [callee, to]))
            .map(move |named| (named, id))
    });
    let users = Lists::grouped(states.len(), names);
    let mut blocks = vec![0; states.len()];
    let mut sizes = vec![states.len()];
    // Only a state that names one which has just moved can differ from the rest of its block.
    let mut suspects: Vec<StateId> = (0..states.len() as StateId).collect();
    while !suspects.is_empty() {
        let mut split: BTreeMap<StateId, BTreeMap<State, Vec<StateId>>> = BTreeMap::new();
        for id in suspects.drain(..) {
            let state = &states[id as usize];
            budget.spend(20 + state.edges.len() + state.calls.len())?;
            let groups = split.entry(blocks[id as usize]).or_default();
            groups.entry(state.renamed(&blocks)).or_default().push(id);
        }
        for (block, groups) in split {
            let mut groups: Vec<_> = groups.into_values().collect();
            if groups.iter().map(Vec::len).sum::<usize>() == sizes[block as usize] {
                // No member is left over to keep the block's number, so the largest group does.
                groups.sort_by_key(Vec::len);
                groups.pop();
            }
            for group in groups {
                sizes[block as usize] -= group.len();
                for &id in &group {
                    blocks[id as usize] = sizes.len() as StateId;
                    suspects.extend(users.get(id));
                }
                sizes.push(group.len());
            }
        }
        suspects.sort_unstable();
        suspects.dedup();
    }
    Ok(blocks)
}
