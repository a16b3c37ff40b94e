//! A state's *card* has its moves and its guard, found ahead of time.
//!
//! [`Move::find`] reads many of the automaton's arrays, which lie far apart. From cards, a token
//! reads one or two cache lines.

use super::{Kind, Move, Needs, Tables};

#[derive(Clone, Copy)]
pub(crate) struct Card {
    /// Of the state's guard.
    pub(super) needs: Needs,
    /// The state's moves, in order and without those that die. If `count` is zero, as inside a
    /// literal, the byte `at` goes to the next state and no other goes anywhere.
    pub(super) at: u16,
    pub(super) count: u8,
    /// Whether a text that ends in the state is complete.
    pub(super) completes: bool,
}

/// Both are empty if the automaton has no cards.
#[derive(Clone, Copy, Default)]
pub(crate) struct Cards<'a> {
    pub of_state: &'a [Card],
    pub(super) moves: &'a [Move],
}

impl<'a> Cards<'a> {
    /// Follows a literal from `state` along the leading `bytes`.
    #[inline(always)]
    pub fn spell(&self, mut state: u32, bytes: &mut &[u8]) -> u32 {
        while let Some((&byte, rest)) = bytes.split_first()
            && let Some(card) = self.of_state.get(state as usize)
            && (card.count, card.at) == (0, byte.into())
        {
            (state, *bytes) = (state + 1, rest);
        }
        state
    }

    #[inline(always)]
    pub fn moves_of(&self, card: Card) -> &'a [Move] {
        // A literal's empty list still has an address that can be prefetched.
        let at = if card.count == 0 { 0 } else { card.at.into() };
        &self.moves[at..at + usize::from(card.count)]
    }
}

impl Tables<'_> {
    /// Of the guard of `state`.
    #[inline(always)]
    pub(crate) fn needs_of(&self, state: u32) -> Needs {
        self.cards.of_state.get(state as usize).map_or(Needs::UNKNOWN, |card| card.needs)
    }

    #[inline(always)]
    pub(crate) fn completes_in(&self, state: u32) -> bool {
        let card = self.cards.of_state.get(state as usize);
        card.map_or_else(|| self.core.automaton.completes_in(state), |card| card.completes)
    }

    #[inline(always)]
    pub(crate) fn move_on(&self, state: u32, byte: u8) -> Move {
        let Some(&card) = self.cards.of_state.get(state as usize) else {
            return Move::find(self, state, byte);
        };
        let only = |kind| Move { kind, first: byte, last: byte, to: state + 1, by: 0, back: 0 };
        if card.count == 0 {
            return only(if card.at == byte.into() { Kind::Goes } else { Kind::Dies });
        }
        let found = self.cards.moves_of(card).iter().find(|it| it.last >= byte);
        found.filter(|it| it.first <= byte).copied().unwrap_or(only(Kind::Dies))
    }
}
