//! The quickest way out of a state, which completes a prefix to a text of the language.

use super::Recognizer;
use super::walk::{Move, moves};
use crate::show::{oddness, plainest_byte};

impl Recognizer {
    /// The fewest moves from `state` to the end of its module; `u64::MAX` if that needs a token.
    pub(crate) fn distance(&self, state: u32) -> u64 {
        self.distances().0[state as usize]
    }

    /// Appends the bytes of those moves, the plainest where there is a choice. The distance must
    /// be finite.
    pub(crate) fn push_ending(&self, state: u32, text: &mut Vec<u8>) {
        let (automaton, mut stack) = (self.automaton(), vec![state]);
        let byte = |step: Move| match step {
            Move::Read(edge) => plainest_byte(edge.lo, edge.hi),
            _ => None,
        };
        while let Some(state) = stack.pop() {
            let rank = |&step: &Move| (self.distances().of(step), byte(step).map(oddness));
            match moves(&automaton, state).min_by_key(rank) {
                Some(step @ Move::Read(edge)) => {
                    text.extend(byte(step));
                    stack.push(edge.to);
                }
                Some(Move::Call { start, to }) => stack.extend([to, start]),
                Some(Move::Return) | None => {}
            }
        }
    }
}
