//! The automata of both grammars as one machine, in which states that behave alike are the same.

use std::collections::BTreeMap;

use cfgzip_runtime::format::register::Word;
use cfgzip_runtime::format::{Automaton, FIRST_LETTER, Mark};

use crate::dfa::{Edge, push_joined};
use crate::error::Error;
use crate::intern::{Interner, Lists};
use crate::limits::Budget;

pub(super) type StateId = u32;

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct State {
    pub accepting: bool,
    /// Sorted.
    pub edges: Vec<Edge>,
    /// (the callee's start, its first register, where to go on). Registers, actions and guards are
    /// numbered by their content.
    pub calls: Vec<(StateId, u32, StateId)>,
    pub marks: Vec<(u32, StateId)>,
    guard: u32,
}

pub(super) struct Machine {
    pub states: Vec<State>,
    /// The old grammar's start, and the new one's.
    pub starts: [StateId; 2],
    /// For each state, one that it stands for: the grammar's index, and the state in its automaton.
    pub origins: Vec<(usize, u32)>,
    /// For each state, whether its module can read nothing once it may end.
    pub is_closed: Vec<bool>,
    /// The inverse of `origins`, and where the new grammar's part of it starts.
    blocks: Vec<StateId>,
    first_new: u32,
}

impl Machine {
    /// `same_letters` tells whether token terminals with equal numbers match the same tokens.
    pub fn new(
        automata: [&Automaton<'_>; 2],
        same_letters: bool,
        budget: &Budget,
    ) -> Result<Self, Error> {
        let (mut states, mut contents) = (Vec::new(), Interner::default());
        let new_letters = if same_letters { 0 } else { automata[0].symbol_count };
        let starts = [(automata[0], 0), (automata[1], new_letters)]
            .map(|(automaton, shift)| append(&mut states, &mut contents, automaton, shift));
        let blocks = bisimulation(&states, budget)?;
        let mut merged =
            vec![State::default(); blocks.iter().max().map_or(0, |&last| last as usize + 1)];
        let mut origins = vec![(0, 0); merged.len()];
        for ((id, state), &block) in (0..).zip(&states).zip(&blocks) {
            let side = usize::from(id >= starts[1]);
            merged[block as usize] = state.renamed(&blocks);
            origins[block as usize] = (side, id - starts[side]);
        }
        let closed = automata.map(closed_states);
        let is_closed = origins.iter().map(|&(side, state)| closed[side][state as usize]).collect();
        let (first_new, starts) = (starts[1], starts.map(|start| blocks[start as usize]));
        Ok(Self { states: merged, starts, origins, is_closed, blocks, first_new })
    }

    pub fn id_of(&self, side: usize, state: u32) -> StateId {
        self.blocks[side * self.first_new as usize + state as usize]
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
        let mut calls: Vec<_> = self
            .calls
            .iter()
            .map(|&(callee, first, to)| (block(callee), first, block(to)))
            .collect();
        calls.sort_unstable();
        calls.dedup();
        let mut marks = Vec::from_iter(self.marks.iter().map(|&(action, to)| (action, block(to))));
        marks.sort_unstable();
        Self { edges, calls, marks, ..*self }
    }
}

fn closed_states(automaton: &Automaton<'_>) -> Vec<bool> {
    let is_last =
        |state| !automaton.can_go_on(state) && automaton.registers.marks_of(state).is_empty();
    let of_module = |module| {
        let states = automaton.states_of(module);
        let is_closed = states.clone().all(|state| !automaton.accepts_in(state) || is_last(state));
        states.map(move |_| is_closed)
    };
    (0..automaton.module_count() as u32).flat_map(of_module).collect()
}

/// Adds the states of `automaton`, with its letters moved up by `letter_shift`, and returns its start.
fn append(
    states: &mut Vec<State>,
    contents: &mut Interner<Word>,
    automaton: &Automaton<'_>,
    letter_shift: u32,
) -> StateId {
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
        let registers = &automaton.registers;
        let mut number = |head: Word, words: &[Word]| contents.intern(&[&[head], words].concat());
        let calls = Vec::from_iter(automaton.calls_of(id).iter().map(|call| {
            let (body, first) = registers.setup(call.module);
            (base + automaton.modules[body as usize], number([0, 0], first), base + call.to)
        }));
        let marks = Vec::from_iter(registers.marks_of(id).iter().map(|&Mark { action, to }| {
            (number([action.kind, action.number], action.piece.of(registers.pool)), base + to)
        }));
        let guard = registers.guard_of(id);
        let guard = number([guard.kind, guard.number], guard.piece.of(registers.pool));
        states.push(State { accepting: automaton.accepts_in(id), edges, calls, marks, guard });
    }
    base
}

/// Numbers the states so that two share a number exactly when they are bisimilar: their edges and
/// calls lead to bisimilar states. Such states accept the same texts.
fn bisimulation(states: &[State], budget: &Budget) -> Result<Vec<StateId>, Error> {
    let names = (0..).zip(states).flat_map(|(id, state)| {
        let targets = state.edges.iter().map(|edge| edge.to);
        targets
            .chain(state.calls.iter().flat_map(|&(callee, _, to)| [callee, to]))
            .chain(state.marks.iter().map(|mark| mark.1))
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
