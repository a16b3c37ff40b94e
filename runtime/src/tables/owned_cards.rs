//! Makes the [`Cards`] of a schema's automaton.

use std::vec::Vec;

use super::cards::{Card, Cards};
use super::{Kind, Move, Needs, Tables};
use crate::bits;

/// A text visits so little of a larger automaton that its cards cost more than they save.
const MAX_STATES: usize = 1 << 13;
/// The literal of a state that reads no byte.
const NO_BYTE: u16 = 256;

#[derive(Default)]
pub(crate) struct OwnedCards {
    of_state: Vec<Card>,
    moves: Vec<Move>,
}

impl OwnedCards {
    /// Nothing if the automaton is too large.
    pub fn new(tables: &Tables<'_>) -> Option<Self> {
        let (automaton, registers) = (&tables.core.automaton, &tables.core.automaton.registers);
        let states = Some(automaton.state_count()).filter(|&count| count <= MAX_STATES)?;
        let (mut of_state, mut moves) = (Vec::with_capacity(states), Vec::with_capacity(states));
        for state in 0..states as u32 {
            let start = moves.len();
            push_moves(tables, state, &mut moves);
            let (at, count) = match moves[start..] {
                [] => (NO_BYTE, 0),
                [Move { kind: Kind::Goes, first, last, to, .. }]
                    if first == last && to == state + 1 =>
                {
                    moves.pop();
                    (first.into(), 0)
                }
                ref own => (start.try_into().ok()?, own.len().try_into().ok()?),
            };
            let needs = Needs::of(registers.guard_of(state), registers.pool);
            of_state.push(Card { needs, at, count, completes: automaton.completes_in(state) });
        }
        moves.shrink_to_fit();
        Some(Self { of_state, moves })
    }

    pub fn view(&self) -> Cards<'_> {
        Cards { of_state: &self.of_state, moves: &self.moves }
    }

    pub fn heap_bytes(&self) -> usize {
        size_of_val(&*self.of_state) + size_of_val(&*self.moves)
    }
}

#[inline(always)]
fn push_moves(tables: &Tables<'_>, state: u32, moves: &mut Vec<Move>) {
    let automaton = &tables.core.automaton;
    let (edges, calls) = (automaton.edges_of(state), automaton.calls_of(state));
    if calls.is_empty() {
        let firsts = edges.iter().map_while(|edge| u8::try_from(edge.lo).ok());
        return moves.extend(firsts.map(|byte| Move::find(tables, state, byte)));
    }
    let (start, mut bytes) = (moves.len(), [0; bits::words_for(256)]);
    for call in calls {
        bits::insert_all(&mut bytes, tables.first_symbols(call.module));
    }
    for byte in edges.iter().flat_map(|edge| edge.lo..=edge.hi.min(255)) {
        bits::insert(&mut bytes, byte);
    }
    for next in bits::members(&bytes).map(|byte| Move::find(tables, state, byte as u8)) {
        let leads_up =
            |known: &Move| *known == Move { first: known.first, last: next.first - 1, ..next };
        match moves[start..].last_mut() {
            Some(known) if leads_up(known) => known.last = next.last,
            _ => moves.push(next),
        }
    }
}
